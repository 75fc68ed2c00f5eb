//! Costs in guest instructions, each of which is one nanosecond of the guest's time.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use armv8_pmu::Event;
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use pmu_linux::{Counters, LinuxPmu, Snapshot, Target, TimedValue};

use crate::{perf_instructions, set_sysctl, shell};

const CALLS: u128 = 1000;
const BATCHES: usize = 20;

type Own = Counters<LinuxPmu<Event>, 2>;
type Reading = Snapshot<TimedValue, 2>;

pub fn run() -> Result<()> {
    set_sysctl("perf_event_paranoid", 2)?;
    set_sysctl("perf_user_access", 0)?;
    println!("figure linux_read_system_call_instructions {}", cost(snapshot, false)?);
    set_sysctl("perf_user_access", 1)?;
    println!("figure linux_read_instructions {}", cost(snapshot, true)?);
    println!("figure linux_counts_instructions {}", cost(counts, true)?);
    println!("figure papi_read_instructions {}", shell("papi_read", 0)?.trim());

    // Both count cycles and instructions on each of four CPUs, and write to a file.
    let ours = interval_cost("pmu record -i 10000 -e instructions -o log", 1)?;
    let theirs = interval_cost("perf stat -I 10 -a -A -x, -e cycles,instructions -o log", 8)?;
    println!("figure record_interval_instructions {ours}");
    println!("figure perf_stat_interval_instructions {theirs}");
    println!("figure record_interval_percent_of_perf {}", (100 * ours).div_ceil(theirs));
    Ok(())
}

#[inline(never)]
fn snapshot(counters: &mut Own, into: &mut Reading) -> bool {
    counters.snapshot_into(into).is_ok()
}

#[inline(never)]
fn counts(counters: &mut Own, _: &mut Reading) -> bool {
    black_box(counters.read()).is_ok()
}

/// What a call costs beyond an empty one. The fastest batch is one that no interrupt fell in.
fn cost(call: fn(&mut Own, &mut Reading) -> bool, direct: bool) -> Result<u128> {
    let mut counters = Own::new(LinuxPmu::new(Target::Thread)?, [CPU_CYCLES, INST_RETIRED])?;
    counters.begin()?;
    ensure!(counters.pmu().reads_directly() == direct, "direct reads should be {direct}");
    let (mut reading, mut succeeded) = (Reading::default(), true);
    let mut fastest = |call: fn(&mut Own, &mut Reading) -> bool| {
        let batch = |_| {
            let start = Instant::now();
            (0..CALLS).for_each(|_| succeeded &= black_box(call)(&mut counters, &mut reading));
            start.elapsed().as_nanos()
        };
        (0..BATCHES).map(batch).min().unwrap_or(0)
    };
    let taken = fastest(call) - fastest(|_, _| true);
    ensure!(succeeded && counters.end()?.all_exact(), "a read failed");
    Ok((taken + CALLS / 2) / CALLS)
}

/// The instructions that a longer run adds for each interval, those in the kernel included.
fn interval_cost(recorder: &str, lines_in_interval: usize) -> Result<u64> {
    let run = |seconds| -> Result<(u64, usize)> {
        let instructions = perf_instructions(&format!("{recorder} -- sleep {seconds}"))?;
        Ok((instructions, fs::read_to_string("log")?.lines().count()))
    };
    let (short, long) = (run(1)?, run(4)?);
    let intervals = (long.1 - short.1) / lines_in_interval;
    ensure!((250..=310).contains(&intervals), "`{recorder}` took {intervals} samples in 3 s");
    Ok((long.0 - short.0) / intervals as u64)
}
