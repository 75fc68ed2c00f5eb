//! Reports on samples from a Cortex-M's PMU and DWT.

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::cores::cortex_m55::*;
use armv8_pmu::cortex_m::{Dwt, Event, Pmu};
use pmu_mock::CortexMModel;
use pmu_profile::Sampler;
use pmu_traits::Sampled;

use crate::firmware::{drained, ring};
use crate::support::Report;

fn report<const N: usize>(
    model: &CortexMModel,
    pmu: impl Sampled<Event = Event>,
    events: [Event; N],
) -> Report {
    let recorder = ring::<1024, _>(model.clock());
    let mut sampler = Sampler::new(pmu, events, recorder).unwrap();
    sampler.start().unwrap();
    for _ in 0..4 {
        let work = [(INST_RETIRED, 80_000), (MVE_INST_RETIRED, 20_000), (PF_LINEFILL, 3)];
        model.run(100_000, &work);
        sampler.sample();
    }
    sampler.stop().unwrap();
    Report::of(drained(&recorder), "")
}

#[test]
fn a_cortex_m55_has_its_own_names_and_helium_metrics() {
    let model = CortexMModel::m55();
    let timing = Timing { clock: model.clock(), max_core_hz: CortexMModel::CORE_HZ };
    let pmu = Pmu::probe(model.bus(), timing).unwrap();
    let bare_number = Event::raw(0xC200).assume_supported();
    let of_pmu = report(&model, pmu, [INST_RETIRED, MVE_INST_RETIRED, PF_LINEFILL, bare_number]);
    assert_eq!(
        [of_pmu.total("PF_LINEFILL"), of_pmu.total("NWAMODE_ENTER")],
        ["exact 12", "exact 0"]
    );
    assert_eq!(of_pmu.metric(&["helium_share"]), "exact 25.0");

    let of_dwt = report(&model, Dwt::probe(model.bus(), timing).unwrap(), []);
    let cycles = of_dwt.total("CPU_CYCLES");
    // Each check of the counter lets a cycle pass.
    assert!(matches!(cycles.strip_prefix("exact ").map(str::parse), Some(Ok(400_000..400_020))));
}
