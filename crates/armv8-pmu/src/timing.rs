//! What bounds an interval on a core whose cycle counter has 32 bits.

use core::num::NonZeroU32;

use pmu_traits::Clock;
use pmu_traits::wrap::Rate;

/// A clock, and the core's speed. Together they prove that no wrap was missed.
#[derive(Clone, Copy, Debug)]
pub struct Timing<C> {
    /// Any steady clock that does not wrap, such as an RTOS tick count or the generic timer.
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
