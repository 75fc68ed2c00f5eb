//! What a profiler's hit costs on the Cortex-M55, from the first instruction of its handler to the
//! last. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::arch::asm;
use core::num::NonZeroU32;

use cortex_m::peripheral::SCB;
use ethosu_pmu::events::NPU_ACTIVE;
use ethosu_pmu::{EthosU, Shared};
use pmu_profile::{
    EventFilter, Histogram, Hits, Period, Profiler, SoftwareEvents, Stacks, SysTick, Weighted,
    profiler_handler, ring,
};
use pmu_traits::{Counted, Error, Mmio, OverflowTrigger, RegisterAccess};
use target_cost::cortex_m::{report, report_above, report_stack, start_shared, start_timing};
use target_cost::{CALLS, RamClock, RamDevice, repeat};

const RANGES: usize = 4096;

ring!(#[unsafe(link_section = ".sram")] static RING: 524288 words);
static HISTOGRAM: Histogram<RANGES> = Histogram::new();
static TIMER: RamDevice<4> = RamDevice::new();

static BY_HITS: Profiler<RamSysTick, Hits> = Profiler::new();
static BY_HISTOGRAM: Profiler<RamSysTick, &Histogram<RANGES>> = Profiler::new();
static BY_WEIGHT: Profiler<Weighted<RamSysTick, EthosU<Mmio>, 5>, Hits> = Profiler::new();
profiler_handler!(SysTick => BY_WEIGHT);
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
    report_stack("profiler_setup_stack_bytes", || {
        BY_HITS.start(trigger(), period, Hits::new(&recorder).unwrap()).unwrap();
    });
    report_above("pc_sample_instructions", one_instruction, supervisor_call);
    assert_eq!(recorder.hits(), CALLS);
    report_stack("pc_sample_stack_bytes", || repeat(supervisor_call));
    BY_HITS.stop().unwrap();

    // SAFETY: this is the data TCM, all of which can be read.
    let stacks = unsafe { Stacks::in_memory(0x2000_0000..0x2008_0000, 8) };
    BY_HITS.start(trigger(), period, Hits::with_stacks(&recorder, stacks).unwrap()).unwrap();
    // The few instructions of each call are in this figure too.
    report_above("pc_stack8_sample_instructions", one_instruction, || nested(8));
    report_stack("pc_stack8_sample_stack_bytes", || repeat(supervisor_call));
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
    report_stack("pc_histogram_stack_bytes", pend(SCB::set_pendsv));

    static PMU: Shared<EthosU<Mmio>, 5> = Shared::new();
    start_shared(&PMU);
    let (weighted, before) = (Weighted::new(trigger(), &PMU, NPU_ACTIVE).unwrap(), recorder.hits());
    BY_WEIGHT.start(weighted, period, Hits::new(&recorder).unwrap()).unwrap();
    report_above("pc_weighted_instructions", pend(SCB::clear_pendst), pend(SCB::set_pendst));
    assert_eq!(recorder.hits() - before, CALLS);
    report_stack("pc_weighted_stack_bytes", || repeat(pend(SCB::set_pendst)));

    static EVENTS: SoftwareEvents<Hits> = SoftwareEvents::new();
    let (filter, before) = (EventFilter { mask: 1, ..EventFilter::default() }, recorder.hits());
    EVENTS.start(filter, Period::exactly(1), Hits::new(&recorder).unwrap()).unwrap();
    report("software_event_instructions", || EVENTS.report(0, 1, 2));
    report("software_event_ignored_instructions", || EVENTS.report(1, 1, 2));
    assert_eq!(recorder.hits() - before, CALLS);
    semihosting::process::exit(0)
}
