//! A count, as C sees it.

use pmu_traits::{Count, EventDescriptor, Reason};

use crate::status::Status;

/// How far a count can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i32)]
pub enum CountKind {
    /// There is no number. `pmu_print_summary` or `pmu_print_regions` says why.
    #[default]
    PmuUnavailable = 0,
    /// Provably nothing was lost.
    PmuExact = 1,
    /// A wrap or a pause may have been missed, so the truth is this or more.
    PmuAtLeast = 2,
    /// Scaled from part of the time.
    PmuEstimated = 3,
}

/// A number of events. Check `kind` before you use `value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct CountResult {
    /// How far it can be trusted.
    pub kind: CountKind,
    /// The number, or zero if it is unavailable.
    pub value: u64,
}

/// Whether `event` has this name, in any letter case.
#[inline(never)]
pub(crate) fn is_named(event: &EventDescriptor, name: &[u8]) -> bool {
    // A loop of its own, since the library's is tuned for long text and takes far more flash.
    let own = event.name.unwrap_or_default().as_bytes();
    event.name.is_some()
        && own.len() == name.len()
        && own.iter().zip(name).all(|(own, typed)| *own == typed.to_ascii_uppercase())
}

impl CountResult {
    /// `None` while no command stream has ended.
    pub(crate) fn of(count: Count) -> Option<Self> {
        let (kind, value) = match count {
            Count::Exact(value) => (CountKind::PmuExact, value),
            Count::AtLeast(value) => (CountKind::PmuAtLeast, value),
            Count::Estimated { value, .. } => (CountKind::PmuEstimated, value),
            Count::Unavailable(Reason::NoStream) => return None,
            Count::Unavailable(_) => (CountKind::PmuUnavailable, 0),
        };
        Some(Self { kind, value })
    }

    /// # Safety
    ///
    /// `place` is null or valid for a write.
    pub(crate) unsafe fn store(place: *mut Self, found: Option<Self>) -> Result<(), Status> {
        let place = core::ptr::NonNull::new(place).ok_or(Status::PmuErrorNull)?;
        // SAFETY: the caller vouches for it.
        unsafe { place.write(found.unwrap_or_default()) };
        found.map(drop).ok_or(Status::PmuErrorNotCounted)
    }
}
