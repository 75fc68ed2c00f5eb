//! All that firmware needs for `pmu profile`: `cargo xtask qemu profile`.
#![no_std]
#![no_main]

use pmu_profile::{Histogram, Period, Profiler, SysTick, histogram, profiler_handler};

histogram!(static FUNCTIONS: 512 ranges);
static PROFILER: Profiler<SysTick, &Histogram<512>> = Profiler::new();
profiler_handler!(SysTick => PROFILER);

#[cortex_m_rt::entry]
fn main() -> ! {
    PROFILER.start(cortex_m_firmware::systick_trigger(), Period::about(1000), &FUNCTIONS).unwrap();
    loop {
        workload::iteration();
    }
}
