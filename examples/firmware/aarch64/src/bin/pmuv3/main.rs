//! Measures real code on QEMU's PMUv3: `cargo xtask qemu pmuv3`.
#![no_std]
#![no_main]

mod checks;
mod sorts;

use aarch64_firmware::probe_pmu;
use aarch64_rt::entry;
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::{Error, Level, PmuCounters, PmuV3, ThisCore};
use semihosting::println;

type Pmu = PmuV3<ThisCore>;

entry!(main);
fn main(_: u64, _: u64, _: u64, _: u64) -> ! {
    aarch64_firmware::init();
    if let Err(error) = run() {
        panic!("{error}");
    }
    semihosting::process::exit(0)
}

fn run() -> Result<(), Error> {
    let mut pmu = probe_pmu();
    let features = *pmu.features();
    println!(
        "PMU {:?} of {} at {:?}: {} counters of {} bits",
        features.version,
        features.core,
        features.level,
        features.event_counters,
        features.counter_width().bits(),
    );
    if features.level == Level::El3 {
        checks::gating_is_reported(&mut pmu)?;
        pmu.permit_counting()?;
    }
    pmu.self_test()?;
    compare_sorts(&mut pmu)?;
    checks::all(pmu)
}

fn compare_sorts(pmu: &mut Pmu) -> Result<(), Error> {
    let mut counters = pmu.count([CPU_CYCLES, INST_RETIRED])?;
    counters.calibrate()?;

    let (mut first, mut second) = (sorts::shuffled(), sorts::shuffled());
    let ((), insertion) = counters.measure(|| sorts::insertion_sort(&mut first))?;
    let ((), library) = counters.measure(|| second.sort_unstable())?;
    assert!(first == second && first.is_sorted());

    println!("Insertion sort of {} numbers:\n{insertion}", first.len());
    println!("sort_unstable:\n{library}");
    let percent = (insertion[INST_RETIRED] * 100).div_floor(library[INST_RETIRED]);
    println!("Insertion sort runs {percent}% of the instructions of sort_unstable");
    Ok(())
}
