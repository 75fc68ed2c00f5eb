//! A count, as C sees it.

use pmu_traits::{Count, Counts, PmuEvent, Reason};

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

impl CountResult {
    pub(crate) fn find<E: PmuEvent, const N: usize>(
        counts: &Counts<E, N>,
        name: &str,
    ) -> Option<Self> {
        let is_named =
            |event: &E| event.descriptor().name.is_some_and(|own| own.eq_ignore_ascii_case(name));
        let (kind, value) = match counts.iter().find(|(event, _)| is_named(event))?.1 {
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
