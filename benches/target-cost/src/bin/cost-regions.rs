//! What regions cost on the Cortex-M55. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use ethosu_pmu::events::CYCLE;
use ethosu_pmu::{Counters, EthosU, Mmio, Shared};
use pmu_profile::{Regions, ring};
use target_cost::cortex_m::{NPU, ram_u55, report, start_timing};
use target_cost::{CALLS, RamClock, U55_EVENTS};

const OUTER: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

static PMU: Shared<EthosU<Mmio>, 5> = Shared::new();
static REGIONS: Regions<Shared<EthosU<Mmio>, 5>, 5, 16, 8, RamClock> = Regions::new();
ring!(static SPANS: 1024 words);

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    let [first, second, third, fourth] = U55_EVENTS;
    let events = [CYCLE, first, second, third, fourth];
    PMU.start(Counters::new(EthosU::probe(ram_u55()).unwrap(), events).unwrap()).unwrap();
    // RAM does not count by itself, and a PMU that has never counted is reported as silent.
    NPU.set(0x1A0, 1);
    REGIONS.count(&PMU);
    REGIONS.switch_to(0);

    report_region("region_instructions");
    let outer = OUTER.map(|name| REGIONS.enter(name));
    report_region("region_depth_8_instructions");
    drop(outer);
    REGIONS.reset();
    report_switch();
    REGIONS.record_spans(SPANS.open(RamClock));
    report_region("region_recorded_instructions");
    semihosting::process::exit(0)
}

#[inline(never)]
fn empty_region() {
    drop(REGIONS.enter("empty"));
}

#[inline(never)]
fn switch_to(task: usize) {
    REGIONS.switch_to(task);
}

fn report_region(key: &str) {
    report(key, empty_region);
    let counts = REGIONS.get("empty").unwrap();
    assert!(counts.calls() == CALLS.into() && counts.total().all_exact());
    REGIONS.reset();
}

/// Between two tasks that are both in a region.
fn report_switch() {
    let first = REGIONS.enter("task");
    switch_to(1);
    let second = REGIONS.enter("task");
    let mut task = 1;
    report("region_switch_instructions", || {
        task ^= 1;
        switch_to(task);
    });
    drop((first, second));
    assert!(REGIONS.get("task").unwrap().total().all_exact());
    REGIONS.reset();
}
