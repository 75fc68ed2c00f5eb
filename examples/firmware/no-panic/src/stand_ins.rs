//! What firmware would supply, in forms that the compiler knows nothing about.

use core::num::NonZeroU32;

use pmu_traits::{Counter, CounterSet, FnClock, Mmio, PmuEvent};

use crate::any;

/// What a call gave, if it succeeded. The compiler must allow for both outcomes.
pub fn kept<T, E>(result: Result<T, E>) -> Option<T> {
    any(result).ok()
}

pub fn bus() -> Mmio {
    // SAFETY: the image is never run.
    unsafe { Mmio::new(any(0)) }
}

pub fn hz() -> NonZeroU32 {
    any(NonZeroU32::MIN)
}

pub fn clock() -> FnClock {
    FnClock::new(hz(), any(|| 0))
}

pub fn event<E: PmuEvent>() -> E {
    any(E::from_code(any(0)))
}

pub fn events<E: PmuEvent>() -> [E; 4] {
    any([event(); 4])
}

pub fn counter() -> Counter {
    any(Counter::FIRST)
}

pub fn counter_set() -> CounterSet {
    any(CounterSet::EMPTY)
}

/// A writer, a delay, a pin and a critical section that do nothing.
pub struct Discard;

impl embedded_io::ErrorType for Discard {
    type Error = embedded_io::ErrorKind;
}

impl embedded_io::Write for Discard {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        any(Ok(any(bytes).len()))
    }

    /// `embedded-io`'s own panics if a writer breaks its contract.
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Self::Error> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

impl embedded_hal::delay::DelayNs for Discard {
    fn delay_ns(&mut self, ns: u32) {
        any(ns);
    }
}

impl embedded_hal::digital::ErrorType for Discard {
    type Error = embedded_hal::digital::ErrorKind;
}

impl embedded_hal::digital::OutputPin for Discard {
    fn set_low(&mut self) -> Result<(), Self::Error> {
        any(Ok(()))
    }

    fn set_high(&mut self) -> Result<(), Self::Error> {
        any(Ok(()))
    }
}

critical_section::set_impl!(Discard);

// SAFETY: the image is never run.
unsafe impl critical_section::Impl for Discard {
    unsafe fn acquire() -> critical_section::RawRestoreState {}

    unsafe fn release(_: critical_section::RawRestoreState) {}
}
