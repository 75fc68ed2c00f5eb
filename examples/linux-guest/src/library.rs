//! `pmu-linux` on a real kernel's PMUv3 driver.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use pmu_linux::{Count, Counters, LinuxPmu, Placement, PmuCounters, Target, TimedValue};

use crate::{percent_off, run_on_cpus, set_sysctl, spin};

pub fn check() -> Result<()> {
    LinuxPmu::<armv8_pmu::Event>::new(Target::Thread)?.self_test()?;
    eight_counts_on_six_counters()?;
    run_on_cpus(0b0010)?;
    reads_agree(false, 100_000_000)?;
    reads_agree(true, (1 << 32) + 100_000_000)
}

fn instructions<const N: usize>(passes: u64) -> Result<[Count; N]> {
    let pmu = LinuxPmu::new(Target::Thread)?;
    let mut counters = Counters::<_, N>::placed(pmu, &[INST_RETIRED; N], Placement::Separate)?;
    Ok(counters.measure(|| spin(passes))?.1.to_array())
}

fn eight_counts_on_six_counters() -> Result<()> {
    const PASSES: u64 = 50_000_000;
    let fitting = instructions::<6>(PASSES)?;
    ensure!(fitting.iter().all(|count| count.exact().is_some()), "six counts gave {fitting:?}");
    let truth = fitting[0].even_if_inexact()?;
    let seven = instructions::<7>(PASSES / 10)?;
    ensure!(
        seven.iter().all(|count| count.even_if_inexact().is_ok()),
        "a group never ran: {seven:?}"
    );
    let mut worst = 0_f64;
    for count in instructions::<8>(PASSES)? {
        ensure!(matches!(count, Count::Estimated { .. }), "one of eight counts is {count}");
        worst = worst.max(percent_off(count.even_if_inexact()?, truth));
    }
    println!("eight counts on six counters: all estimated, at most {worst:.4}% from {truth}");
    ensure!(worst <= 2.0, "that is over 2%");
    Ok(())
}

/// Every `read()` must lie between the snapshots on either side of it, while another thread takes
/// the CPU away again and again.
fn reads_agree(direct: bool, until: u64) -> Result<()> {
    set_sysctl("perf_user_access", direct.into())?;
    let mut pmu = LinuxPmu::new(Target::Thread)?;
    let mut counters = pmu.count([CPU_CYCLES, INST_RETIRED])?;
    counters.begin()?;
    ensure!(counters.pmu().reads_directly() == direct, "direct reads should be {direct}");
    let (done, switches_before) = (AtomicBool::new(false), context_switches()?);
    let (mut readings, mut widest) = (0, 0);
    let mut compare = || loop {
        let mut kernel = [TimedValue::default(); 2];
        let before = counters.snapshot()?.events;
        counters.pmu_mut().read_from_kernel(&mut kernel)?;
        let after = counters.snapshot()?.events;
        for [a, b, c] in [0, 1].map(|lane| [before[lane], kernel[lane], after[lane]]) {
            let fields: [fn(TimedValue) -> u64; 3] =
                [|it| it.value, |it| it.enabled, |it| it.running];
            ensure!(
                fields.iter().all(|field| [a, b, c].map(field).is_sorted()),
                "out of order: {a:?} {b:?} {c:?}"
            );
            widest = widest.max(c.value - a.value);
        }
        readings += 1;
        if kernel.iter().all(|reading| reading.value > until) {
            return Ok(());
        }
        spin(50_000);
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(3));
            }
        });
        let compared = compare();
        done.store(true, Ordering::Relaxed);
        compared
    })?;
    let switches = context_switches()? - switches_before;

    // Another thread must not read its own core's counters in their place.
    let before = counters.snapshot()?.events[1].value;
    let elsewhere = thread::scope(|scope| scope.spawn(|| counters.snapshot()).join());
    let elsewhere = elsewhere.ok().context("the reader panicked")??.events[1].value;
    ensure!(
        [before, elsewhere, counters.snapshot()?.events[1].value].is_sorted(),
        "another thread read {elsewhere}"
    );

    let [_, total] = counters.end()?.to_array();
    let way = if direct { "user-space read" } else { "fallback" };
    println!(
        "{way}: {readings} read() calls each lie between two of ours, at most {widest} apart, \
         over {switches} context switches and {total} instructions"
    );
    ensure!(total.exact() > Some(until) && switches > 10, "that proves too little");
    ensure!(widest < 1_000_000, "the readings are too far apart");
    Ok(())
}

fn context_switches() -> Result<u64> {
    let status = fs::read_to_string("/proc/thread-self/status")?;
    let count = status.lines().find_map(|line| line.strip_prefix("nonvoluntary_ctxt_switches:"));
    Ok(count.context("the kernel does not count context switches")?.trim().parse()?)
}
