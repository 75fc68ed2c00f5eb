//! A reading of the SysTick clock, on the emulator's own SysTick and with no cycle counter.
#![no_std]
#![no_main]

use core::num::NonZeroU32;

use armv8_pmu::cortex_m::{BASE, Pauses, SysTickClock};
use armv8_pmu::{Clock, Mmio};

const HZ: NonZeroU32 = NonZeroU32::new(32_000_000).unwrap();
// SAFETY: every Cortex-M has its private peripheral bus there.
static CLOCK: SysTickClock<Mmio> = SysTickClock::new(unsafe { Mmio::new(BASE) }, HZ, Pauses::Never);

calls::image!(|| {
    CLOCK.start().ok()?;
    let first = (&CLOCK).now();
    calls::trace_each(c"reading", 20, || _ = core::hint::black_box((&CLOCK).now()));
    ((&CLOCK).now() > first && CLOCK.gaps() == 0).then_some(())
});
