//! Costs in AArch32 state. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use aarch32_firmware::probe_pmu;
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::{Clock, Counters, Cp15Timer, Placement, Snapshot, Version};
use semihosting::println;
use target_cost::{CALLS, repeat, snapshot};

#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    let pmu = probe_pmu();
    let name = if pmu.features().version == Version::V2 { "pmuv2" } else { "aarch32" };
    let mut events = [INST_RETIRED; 7];
    events[0] = CPU_CYCLES;
    let mut counters = Counters::<_, 7>::placed(pmu, &events, Placement::Separate).unwrap();
    counters.begin().unwrap();

    // The PMU is busy with the work, so this is timed: an instruction takes one nanosecond.
    let mut timer = Cp15Timer::new().unwrap();
    let mut taken = Snapshot::default();
    let start = timer.now();
    repeat(|| ());
    let middle = timer.now();
    repeat(|| snapshot(&mut counters, &mut taken));
    let extra = (timer.now() - middle) - (middle - start);
    assert!(taken.events[5] > u64::from(CALLS) && !taken.state_lost());
    let instructions = extra as f64 * 1e9 / f64::from(timer.hz().get()) / f64::from(CALLS);
    println!("{name}_snapshot_instructions {instructions:.2}");
    semihosting::process::exit(0)
}
