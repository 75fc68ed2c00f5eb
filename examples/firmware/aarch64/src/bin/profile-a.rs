//! Profiles a known program from the PMU's overflow interrupt, in each way:
//! `cargo xtask qemu profile`.
//!
//! The trigger is the cycle counter, because QEMU notices late when other counters overflow.
#![no_std]
#![no_main]

use aarch64_firmware::{Interrupt, interrupted, on_interrupt, probe_pmu};
use aarch64_rt::entry;
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::{PmuCounters, PmuV3Trigger, ThisCore};
use pmu_profile::{Buckets, Hits, Period, Profiler, Stacks};
use semihosting::println;
use workload::tour::{Functions, Tour};
use workload::{ITERATION, heavy, iteration, light, medium};

type Trigger = PmuV3Trigger<ThisCore>;

static BY_HISTOGRAM: Profiler<Trigger, &Functions> = Profiler::new();
static BY_HITS: Profiler<Trigger, Hits> = Profiler::new();
static BY_WEIGHT: Profiler<Trigger, &Buckets<1>> = Profiler::new();

entry!(main);
fn main(_: u64, _: u64, _: u64, _: u64) -> ! {
    aarch64_firmware::init();
    count_independently();
    on_interrupt(Interrupt::Pmu, || {
        BY_HISTOGRAM.hit(interrupted());
        BY_HITS.hit(interrupted());
        BY_WEIGHT.hit(interrupted());
    });
    let tour = Tour {
        by_histogram: &BY_HISTOGRAM,
        by_hits: &BY_HITS,
        // A period starts before the handler has returned.
        near_iteration: ITERATION + 100..ITERATION + 420,
        // SAFETY: this is the image's RAM, all of which can be read.
        stacks: unsafe { Stacks::in_memory(0x4020_0000..0x40A0_0000, 8) },
        run: |work| work(),
    };
    tour.take(probe_pmu().into_trigger(CPU_CYCLES, None).unwrap());
    weights_add_up_to_the_work();
    semihosting::process::exit(0)
}

fn count_independently() {
    let mut pmu = probe_pmu();
    let mut counters = pmu.count([INST_RETIRED]).unwrap();
    let counted = [heavy, medium, light].map(|function: extern "C" fn()| {
        counters.measure(|| function()).unwrap().1[INST_RETIRED].exact().unwrap()
    });
    println!("ok: the PMU counts {counted:?} instructions in the three functions");
    assert_eq!(counted.map(|instructions| (instructions + 50) / 100), [600, 300, 100]);
}

fn weights_add_up_to_the_work() {
    static ALL: Buckets<1> = Buckets::new();
    ALL.set_range(0x4000_0000..0x5000_0000).unwrap();
    let trigger = probe_pmu().into_trigger(CPU_CYCLES, Some(INST_RETIRED)).unwrap();
    BY_WEIGHT.start(trigger, Period::about(ITERATION), &ALL).unwrap();
    (0..1000).for_each(|_| iteration());
    BY_WEIGHT.stop().unwrap();
    let weight = ALL.read().next().unwrap().1.exact().unwrap();
    println!("ok: {} hits carry a weight of {weight} instructions", ALL.hits());
    assert!(weight.abs_diff(1000 * u64::from(ITERATION)) < 10 * u64::from(ITERATION));
}
