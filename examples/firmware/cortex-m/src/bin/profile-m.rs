//! Profiles a known program from SysTick, in each way: `cargo xtask qemu profile`.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cortex_m_firmware::{CORE_HZ, run_as_task, systick_trigger};
use pmu_profile::{Hits, Profiler, Stacks, SysTick, profiler_handler};
use workload::tour::{Functions, Tour};

static BY_HISTOGRAM: Profiler<SysTick, &Functions> = Profiler::new();
static BY_HITS: Profiler<SysTick, Hits> = Profiler::new();

// A profiler that is not running does nothing.
profiler_handler!(SysTick => BY_HISTOGRAM, BY_HITS);

#[cortex_m_rt::entry]
fn main() -> ! {
    // Under QEMU an instruction takes a nanosecond.
    let iteration = workload::ITERATION / 1000 * (CORE_HZ / 1_000_000);
    let tour = Tour {
        by_histogram: &BY_HISTOGRAM,
        by_hits: &BY_HITS,
        near_iteration: iteration..iteration + 12,
        // SAFETY: this is the data TCM, all of which can be read.
        stacks: unsafe { Stacks::in_memory(0x2000_0000..0x2008_0000, 8) },
        // Every other run is on the process stack, with the larger exception frame.
        run: |work| {
            static AS_TASK: AtomicBool = AtomicBool::new(false);
            if AS_TASK.fetch_not(Relaxed) { run_as_task(work) } else { work() }
        },
    };
    tour.take(systick_trigger());
    semihosting::process::exit(0)
}
