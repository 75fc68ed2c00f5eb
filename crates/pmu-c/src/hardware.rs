//! The devices of an ordinary build.

pub(crate) use core::convert::Infallible as BusError;

pub(crate) use pmu_traits::Mmio as Bus;

pub(crate) const SIMULATED: bool = false;

/// # Safety
///
/// As for [`Bus::new`].
pub(crate) unsafe fn bus(base: usize) -> Bus {
    // SAFETY: the caller vouches for it.
    unsafe { Bus::new(base) }
}
