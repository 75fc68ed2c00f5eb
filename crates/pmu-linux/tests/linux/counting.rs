//! Groups, scaling and core types, with the faults that other tools have had.

use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED, L1D_CACHE, L1D_CACHE_REFILL, LD_RETIRED};
use pmu_linux::traits::Coverage;
use pmu_linux::{Count, Event, LinuxPmu, PmuCounters, Reason, Target, events};

use crate::fake::Fake;
use crate::sysfs::{BIG, CCI, LITTLE, board};

fn pmu<E>(kernel: &Fake, target: Target) -> LinuxPmu<E, &Fake> {
    LinuxPmu::on(kernel, board(&[]).0, target)
}

fn estimate(value: u64, observed: u64, total: u64) -> Count {
    Count::Estimated { value, coverage: Coverage::of(observed, total) }
}

/// <https://github.com/google/cadvisor/issues/2629>
#[test]
fn an_event_that_never_ran_is_unavailable() {
    let kernel = Fake::with_counters(6);
    kernel.0.borrow_mut().starved = true;
    let mut pmu = pmu(&kernel, Target::Thread);
    let (_, counts) = pmu.count([INST_RETIRED]).unwrap().measure(|| kernel.run(0, 100, 5)).unwrap();
    assert_eq!(counts.to_array(), [Count::Unavailable(Reason::NeverScheduled)]);
}

/// <https://github.com/JuliaPerf/LinuxPerf.jl/issues/54>
#[test]
fn each_interval_is_scaled_by_its_own_times() {
    let kernel = Fake::with_counters(6);
    let mut pmu = pmu(&kernel, Target::Thread);
    let mut counters = pmu.count([INST_RETIRED]).unwrap();
    counters.begin().unwrap();
    for (running, waiting) in [(100, 900), (500, 500)] {
        for (starved, time) in [(false, running), (true, waiting)] {
            kernel.0.borrow_mut().starved = starved;
            kernel.run(0, time, 3 * time);
        }
        assert_eq!(counters.lap().unwrap(), [estimate(3000, running, 1000)]);
    }
}

/// <https://github.com/google/benchmark/issues/1813>
#[test]
fn more_events_than_counters_are_estimated() {
    let kernel = Fake::with_counters(2);
    let mut pmu = pmu(&kernel, Target::Cpu(0));
    let mut counters = pmu.count([INST_RETIRED, L1D_CACHE, L1D_CACHE_REFILL]).unwrap();
    let (_, counts) = counters.measure(|| (0..10).for_each(|_| kernel.run(0, 100, 7))).unwrap();
    assert_eq!(counts.to_array(), [estimate(70, 1, 2); 3]);
}

/// <https://github.com/rr-debugger/rr/pull/3217>
#[test]
fn a_thread_is_counted_on_both_types_of_core_and_not_scaled() {
    let kernel = Fake::with_counters(6);
    let mut pmu = pmu(&kernel, Target::Thread);
    let mut counters = pmu.count([events::CYCLES, events::INSTRUCTIONS]).unwrap();
    counters.begin().unwrap();
    assert_eq!(kernel.groups(), [[(LITTLE, 0x11), (LITTLE, 8)], [(BIG, 0x11), (BIG, 8)]]);
    kernel.run(1, 100, 30);
    kernel.run(5, 300, 500);
    assert_eq!(counters.end().unwrap().to_array(), [Count::Exact(530); 2]);
}

#[test]
fn each_pmu_gets_one_group_and_one_read() {
    let kernel = Fake::with_counters(6);
    let snoops = cci_pmu::events::SI_R_DATA_LAST_HS_SNOOP.on(cci_pmu::Slave::S3);
    let events = [CPU_CYCLES.into(), events::TASK_CLOCK, snoops.into(), INST_RETIRED.into()];
    let mut pmu = pmu::<Event>(&kernel, Target::Cpu(4));
    let mut counters = pmu.count(events).unwrap();
    counters.begin().unwrap();
    let with_witness = vec![(1, 1), (1, 9)];
    assert_eq!(kernel.groups(), [vec![(BIG, 0x11), (BIG, 8)], with_witness, vec![(CCI, 0x6A)]]);
    kernel.0.borrow_mut().reads = 0;
    kernel.run(4, 10, 6);
    assert_eq!(counters.read().unwrap().to_array(), [Count::Exact(6); 4]);
    assert_eq!(kernel.0.borrow().reads, 3);
}

#[test]
fn a_cpu_that_was_offline_gives_no_count_and_then_counts_again() {
    let kernel = Fake::with_counters(6);
    let mut pmu = pmu(&kernel, Target::Cpu(4));
    let mut counters = pmu.count([INST_RETIRED]).unwrap();
    counters.begin().unwrap();
    kernel.run(4, 10, 6);
    kernel.0.borrow_mut().take_offline(4);
    kernel.0.borrow_mut().offline.clear();
    assert_eq!(counters.lap().unwrap(), [Count::Unavailable(Reason::StateLost)]);
    kernel.run(4, 10, 6);
    assert_eq!(counters.lap().unwrap(), [Count::Exact(6)]);
}

#[test]
fn zero_is_trusted_only_from_an_event_that_the_core_is_known_to_have() {
    let kernel = Fake::with_counters(6);
    let mut pmu = pmu(&kernel, Target::Cpu(0));
    let events = [LD_RETIRED.into(), Event::raw(0xC0), Event::raw(0xC1).assume_supported()];
    let (_, counts) = pmu.count(events).unwrap().measure(|| kernel.run(0, 10, 0)).unwrap();
    let unconfirmed = Count::Unavailable(Reason::EventUnconfirmed);
    assert_eq!(counts.to_array(), [Count::Exact(0), unconfirmed, Count::Exact(0)]);
}

#[test]
fn refusals_give_the_cause_and_the_remedy() {
    let cases = [
        (
            13,
            Target::Cpu(0),
            "is 2; run as root or with CAP_PERFMON, or use `sysctl kernel.perf_event_paranoid=0`",
        ),
        (13, Target::Thread, "although kernel.perf_event_paranoid allows it"),
        (24, Target::Thread, "ulimit -n"),
        (19, Target::Cpu(1), "CPU 1 is offline"),
    ];
    let (system, _files) = board(&[]);
    for (error, target, expected) in cases {
        let system = system.clone();
        let kernel = Fake::with_counters(6);
        kernel.0.borrow_mut().failing = Some(error);
        let message = LinuxPmu::on(&kernel, system, target)
            .count([INST_RETIRED])
            .unwrap()
            .begin()
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_ccis_zero_is_trusted_once_one_of_its_events_has_occurred() {
    let kernel = Fake::with_counters(6);
    let mut pmu = pmu(&kernel, Target::Cpu(0));
    let mut counters = pmu.count([0xFF, 0x6A, 0x8A].map(cci_pmu::Event::raw)).unwrap();
    let mut count = |moving: &[u64]| {
        let work = || kernel.0.borrow_mut().run(0, 10, |code| moving.contains(&code).into());
        counters.measure(work).unwrap().1.to_array()
    };
    // Gating stops the events and not the cycles.
    let unconfirmed = Count::Unavailable(Reason::EventUnconfirmed);
    assert_eq!(count(&[0xFF]), [Count::Exact(1), unconfirmed, unconfirmed]);
    assert_eq!(count(&[0xFF, 0x6A]), [1, 1, 0].map(Count::Exact));
}
