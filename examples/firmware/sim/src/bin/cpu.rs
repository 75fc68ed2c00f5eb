//! Counts loops of known length on Renode's DWT and on our model of the PMU: `cargo xtask sim cpu`.
#![no_std]
#![no_main]

use core::convert::Infallible;
use core::hint::black_box;
use core::num::NonZeroU32;

use armv8_pmu::cortex_m::events::{CPU_CYCLES, INST_RETIRED, STALL_BACKEND};
use armv8_pmu::cortex_m::{BASE, Dwt, Pauses, Pmu, SysTickClock};
use armv8_pmu::{Clock, Count, Counters, Mmio, PmuCounters, Timing};
use cortex_m::peripheral::{DWT, SCB};
use fvp::{Failure, expect, finish};
use semihosting::println;
use workload::spin;

const CORE_HZ: NonZeroU32 = NonZeroU32::new(25_000_000).unwrap();
const PASSES: u32 = 100_000;
const INSTRUCTIONS: u64 = 2 * PASSES as u64 + 2;

// SAFETY: this is the private peripheral bus, and nothing else drives SysTick.
static CLOCK: SysTickClock<Mmio> =
    SysTickClock::new(unsafe { Mmio::new(BASE) }, CORE_HZ, Pauses::Never);

#[cortex_m_rt::exception]
fn SysTick() {
    CLOCK.tick();
}

/// Every routine is measured by this one copy of the code, so that its own cost is constant.
#[inline(never)]
fn count<P: PmuCounters<BusError = Infallible>, const N: usize>(
    counters: &mut Counters<P, N>,
    routine: fn(),
) -> Result<[Count; N], Failure> {
    Ok(counters.measure(black_box(routine))?.1.to_array())
}

/// What [`count`] adds to a loop, learnt from one of four instructions.
fn overhead<P: PmuCounters<BusError = Infallible>, const N: usize>(
    counters: &mut Counters<P, N>,
) -> Result<[Count; N], Failure> {
    // The first call also programs the counters.
    count(counters, spin::<1>)?;
    Ok(count(counters, spin::<1>)?.map(|count| count - Count::Exact(4)))
}

fn expect_loop(what: &'static str, count: Count, overhead: Count) -> Result<(), Failure> {
    let count = count - overhead;
    println!("{what}: {count}");
    expect(what, count, INSTRUCTIONS..=INSTRUCTIONS)
}

fn measure() -> Result<(), Failure> {
    let mut core = cortex_m::Peripherals::take().expect("it is called once");
    // The driver leaves a running counter where it is, so the third loop meets the wrap.
    core.DCB.enable_trace();
    core.DWT.set_cycle_count((5 * PASSES).wrapping_neg());
    core.DWT.enable_cycle_counter();
    CLOCK.start()?;
    let timing = Timing { clock: &CLOCK, max_core_hz: CORE_HZ };
    // SAFETY: this is the private peripheral bus, and one driver uses it at a time.
    let bus = || unsafe { Mmio::new(BASE) };

    let mut dwt = Dwt::probe(bus(), timing)?;
    dwt.self_test()?;
    let mut counters = dwt.count([CPU_CYCLES])?;
    let [own_cycles] = overhead(&mut counters)?;
    let mut wraps = 0;
    for _ in 0..4 {
        let before = DWT::cycle_count();
        let [cycles] = count(&mut counters, spin::<PASSES>)?;
        let has_wrapped = DWT::cycle_count() < before;
        wraps += u64::from(has_wrapped);
        let what = if has_wrapped { "DWT cycles across its wrap" } else { "DWT cycles" };
        expect_loop(what, cycles, own_cycles)?;
    }
    expect("wraps", Count::Exact(wraps), 1..=1)?;
    drop(counters);

    let mut pmu = Pmu::probe(bus(), timing)?;
    pmu.self_test()?;
    // Nothing on the board causes the last of these, which `pmu sim` must say.
    let mut counters = pmu.count([CPU_CYCLES, INST_RETIRED, STALL_BACKEND])?;
    let [own_cycles, own_instructions, _] = overhead(&mut counters)?;
    let [cycles, instructions, _] = count(&mut counters, spin::<PASSES>)?;
    expect_loop("PMU cycles", cycles, own_cycles)?;
    expect_loop("PMU instructions", instructions, own_instructions)?;
    drop(counters);

    check_clock()
}

/// Holds the clock to the DWT over two periods of SysTick, one of them with interrupts masked.
fn check_clock() -> Result<(), Failure> {
    // The cycles come first, since the clock does more after its reading if SysTick has wrapped.
    let both = || (DWT::cycle_count(), (&CLOCK).now());
    let start = both();
    cortex_m::asm::wfi();
    let end = cortex_m::interrupt::free(|_| {
        cortex_m::asm::wfi();
        assert!(SCB::is_pendst_pending(), "the tick that ended the sleep is pending");
        both()
    });
    let (cycles, ticks) = (u64::from(end.0.wrapping_sub(start.0)), end.1 - start.1);
    println!("SysTickClock: {ticks} ticks in {cycles} cycles");
    expect("the clock's ticks", Count::Exact(ticks), cycles - 50..=cycles + 50)?;
    expect("its gaps", Count::Exact(CLOCK.gaps().into()), 0..=0)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    finish(measure())
}
