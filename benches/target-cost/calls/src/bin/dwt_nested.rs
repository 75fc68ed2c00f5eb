//! A region of cycles that has another inside it.
#![no_std]
#![no_main]

use ethosu_pmu::Shared;
use pmu_profile::Regions;

static PMU: Shared<calls::OnDwt, 1> = Shared::new();
static REGIONS: Regions<Shared<calls::OnDwt, 1>, 1> = Regions::new();

calls::image!(|| {
    let both = || {
        let _outer = REGIONS.enter("outer");
        drop(REGIONS.enter("inner"));
    };
    PMU.start(calls::dwt()?).ok()?;
    REGIONS.count(&PMU);
    calls::trace_each(c"first_pair", 1, both);
    calls::trace_each(c"pair", 50, both);
    REGIONS.get("outer")?.own().all_exact().then_some(())
});
