//! What bounds an interval on a core whose cycle counter has 32 bits.

use core::num::NonZeroU32;

use pmu_traits::Clock;
use pmu_traits::wrap::Rate;

/// A clock, and the core's speed. Together they prove that no wrap was missed.
#[derive(Clone, Copy, Debug)]
pub struct Timing<C> {
    /// On a Cortex-M, a reference to a [`SysTickClock`](crate::cortex_m::SysTickClock); in AArch32,
    /// `Cp15Timer`. An RTOS's tick count will not do: it stops while interrupts are masked.
    pub clock: C,
    /// The highest frequency that the core runs at. Too high a figure only means that polls must
    /// come sooner.
    pub max_core_hz: NonZeroU32,
}

/// A [`Timing`], with its one division done.
#[derive(Debug)]
pub(crate) struct Timer<C> {
    pub clock: C,
    cycles: Rate,
}

impl<C: Clock> Timer<C> {
    #[inline]
    pub fn new(Timing { clock, max_core_hz }: Timing<C>) -> Self {
        Self { cycles: Rate::per_second(max_core_hz.get(), clock.hz()), clock }
    }

    /// The most in one tick, of something that happens up to `per_cycle` times in a cycle.
    #[inline]
    pub fn peak(&self, per_cycle: u16) -> Rate {
        Rate::from_bits(self.cycles.to_bits().saturating_mul(per_cycle.into()))
    }
}

/// Whether `clock` is seen to move. The generic timer stands still until firmware enables the system
/// counter, and would then bound every interval at nothing.
#[cfg(any(target_arch = "aarch64", cp15))]
pub(crate) fn is_running(mut clock: impl Clock) -> bool {
    // Enough for a counter of 32 kHz, on a core of several gigahertz.
    const READS: u32 = 1 << 18;
    let first = clock.now();
    (0..READS).any(|_| clock.now() != first)
}
