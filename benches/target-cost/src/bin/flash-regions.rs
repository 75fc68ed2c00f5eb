//! The least firmware that counts regions on an NPU. It is measured beside `flash`, and not run.
#![no_std]
#![no_main]

use cortex_m_firmware as _;
use ethosu_pmu::{Counters, EthosU, Mmio, Shared, platform};
use pmu_profile::Regions;
use semihosting as _;
use target_cost::cortex_m::CYCLES_AND_EVENTS;

static PMU: Shared<EthosU<Mmio>, 5> = Shared::new();
static REGIONS: Regions<Shared<EthosU<Mmio>, 5>, 5> = Regions::new();

fn start() -> Option<()> {
    // SAFETY: this is the NPU's address on Corstone-300, and nothing else drives it.
    let npu = EthosU::probe(unsafe { Mmio::new(platform::CORSTONE_300_SECURE) }).ok()?;
    REGIONS.count(&PMU);
    PMU.start(Counters::new(npu, CYCLES_AND_EVENTS).ok()?).ok()
}

#[cortex_m_rt::entry]
fn main() -> ! {
    start();
    loop {
        REGIONS.measure("sleep", cortex_m::asm::wfi);
        core::hint::black_box(REGIONS.get("sleep").map(|region| region.total()));
    }
}
