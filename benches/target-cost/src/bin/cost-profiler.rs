//! What a profiler's hit costs on the Cortex-M55, from the first instruction of its handler to the
//! last. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::arch::asm;
use core::num::NonZeroU32;

use cortex_m::peripheral::SCB;
use pmu_profile::{Histogram, Hits, Period, Profiler, Stacks, SysTick, profiler_handler, ring};
use pmu_traits::{Counted, Error, Mmio, OverflowTrigger, RegisterAccess};
use target_cost::cortex_m::{report_above, start_timing};
use target_cost::{CALLS, RamClock, RamDevice};

const RANGES: usize = 4096;

ring!(#[unsafe(link_section = ".sram")] static RING: 524288 words);
static HISTOGRAM: Histogram<RANGES> = Histogram::new();
static TIMER: RamDevice<4> = RamDevice::new();

static BY_HITS: Profiler<RamSysTick, Hits> = Profiler::new();
static BY_HISTOGRAM: Profiler<RamSysTick, &Histogram<RANGES>> = Profiler::new();
profiler_handler!(SVCall => BY_HITS);
profiler_handler!(PendSV => BY_HISTOGRAM);

/// The real SysTick times the benchmark, so its driver is pointed at RAM, where it cannot start.
struct RamSysTick(SysTick);

impl OverflowTrigger for RamSysTick {
    type BusError = <Mmio as RegisterAccess>::Error;

    fn counted(&self) -> Counted {
        self.0.counted()
    }

    fn longest_period(&self) -> u32 {
        self.0.longest_period()
    }

    fn start(&mut self, _: u32) -> Result<(), Error> {
        Ok(())
    }

    #[inline(always)]
    fn rearm(&mut self, period: u32) {
        self.0.rearm(period);
    }

    fn stop(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

fn trigger() -> RamSysTick {
    // SAFETY: the block is as large as SysTick, and is only accessed through cells.
    RamSysTick(SysTick::new(unsafe { Mmio::new(TIMER.base()) }, NonZeroU32::MAX))
}

#[inline(always)]
fn supervisor_call() {
    // SAFETY: its handler is a profiler's, which changes nothing that this code sees.
    unsafe { asm!("svc 0") };
}

#[inline(always)]
fn one_instruction() {
    // SAFETY: it does nothing.
    unsafe { asm!("nop") };
}

#[inline(never)]
fn nested(depth: u32) {
    if depth == 0 {
        supervisor_call()
    } else {
        nested(depth - 1)
    }
    core::hint::black_box(());
}

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    let period = Period::about(32_000);
    let recorder = RING.open(RamClock);
    BY_HITS.start(trigger(), period, Hits::new(&recorder).unwrap()).unwrap();
    report_above("pc_sample_instructions", one_instruction, supervisor_call);
    BY_HITS.stop().unwrap();
    assert_eq!(recorder.hits(), CALLS);

    // SAFETY: this is the data TCM, all of which can be read.
    let stacks = unsafe { Stacks::in_memory(0x2000_0000..0x2008_0000, 8) };
    BY_HITS.start(trigger(), period, Hits::with_stacks(&recorder, stacks).unwrap()).unwrap();
    // The few instructions of each call are in this figure too.
    report_above("pc_stack8_sample_instructions", one_instruction, || nested(8));
    BY_HITS.stop().unwrap();

    // The ranges cover all the code, so each hit searches the whole map.
    let bounds: [usize; RANGES + 1] = core::array::from_fn(|index| 16 * index);
    HISTOGRAM.set_map(&bounds).unwrap();
    BY_HISTOGRAM.start(trigger(), period, &HISTOGRAM).unwrap();
    let pend = |set: fn()| {
        move || {
            set();
            cortex_m::asm::isb();
        }
    };
    report_above("pc_histogram_instructions", pend(SCB::clear_pendsv), pend(SCB::set_pendsv));
    let inside: u64 = HISTOGRAM.read().map(|(_, total)| total.exact().unwrap()).sum();
    assert_eq!(inside, u64::from(CALLS));
    semihosting::process::exit(0)
}
