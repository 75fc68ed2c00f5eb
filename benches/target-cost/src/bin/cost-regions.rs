//! What regions cost on the Cortex-M55. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::fmt::Write;

use ethosu_pmu::{EthosU, Mmio, Shared};
use pmu_profile::{Regions, ring};
use target_cost::cortex_m::{NPU, report, report_stack, start_shared, start_timing};
use target_cost::{CALLS, Discard, RamClock};

type Pmu = Shared<EthosU<Mmio>, 5>;

const OUTER: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

static PMU: Pmu = Shared::new();
static REGIONS: Regions<Pmu, 5, 16, 8, RamClock> = Regions::new();
static LARGE: Regions<Pmu, 5, 64, 40, RamClock> = Regions::new();
ring!(static SPANS: 1024 words);

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    start_shared(&PMU);
    REGIONS.count(&PMU);
    REGIONS.switch_to(0);

    let outer = OUTER.map(|name| REGIONS.enter(name));
    report_region("region_depth_8_instructions");
    drop(outer);
    REGIONS.reset();
    REGIONS.record_spans(SPANS.open(RamClock));
    report_region("region_recorded_instructions");
    report_large_table();

    // With a flag raised and then a reset, a reading takes its longest paths.
    report_stack("region_stack_bytes", || {
        for (register, value) in [(0x18C, 1), (0x18C, 0), (0x180, 0)] {
            NPU.set(register, value);
            REGIONS.interrupt(empty_region);
        }
    });
    report_stack("region_table_stack_bytes", || write!(Discard, "{REGIONS}").unwrap());
    semihosting::process::exit(0)
}

#[inline(never)]
fn empty_region() {
    drop(REGIONS.enter("empty"));
}

fn report_region(key: &str) {
    report(key, empty_region);
    let counts = REGIONS.get("empty").unwrap();
    assert!(counts.calls() == CALLS.into() && counts.total().all_exact());
    REGIONS.reset();
}

#[inline(never)]
fn large_region(name: &'static str) {
    drop(LARGE.enter(name));
}

fn report_large_table() {
    const LETTERS: &str =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_ and more";
    let names: [_; 64] = core::array::from_fn(|index| &LETTERS[index..index + 8]);
    LARGE.count(&PMU);
    LARGE.switch_to(0);
    let mut turn = 0;
    report("region_64_names_instructions", || {
        turn += 1;
        large_region(names[turn % names.len()]);
    });
    assert!(LARGE.iter().map(|region| region.calls()).eq([u64::from(CALLS) / 64; 64]));

    let outer: [_; 31] = core::array::from_fn(|index| LARGE.enter(names[index]));
    report("region_depth_32_instructions", || large_region(names[31]));
    report("region_recursive_depth_32_instructions", || large_region(names[30]));
    LARGE.switch_to(1);
    let other = LARGE.enter(names[31]);
    report("region_switch_32_open_instructions", || {
        turn += 1;
        LARGE.switch_to(turn % 2);
    });
    drop((outer, other));
    assert!(LARGE.iter().all(|region| region.total().all_exact()));
}
