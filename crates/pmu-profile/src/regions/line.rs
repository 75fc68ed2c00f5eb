//! What the calls of one region that have ended add up to, in one event.

use pmu_traits::{Count, Kind, Reason};

/// One event's figures for one region: a line of the table.
///
/// One call that is a lower bound or unavailable makes the figures so, until
/// [`Regions::reset`](super::Regions::reset).
#[derive(Clone, Copy, Debug)]
pub struct RegionLine<E> {
    /// The region.
    pub name: &'static str,
    /// How many calls have ended, recursive ones included.
    pub calls: u64,
    /// The event, unless the PMU was not started.
    pub event: Option<E>,
    /// What each call includes of its own entry and exit, if that has been measured.
    pub overhead: Option<u32>,
    pub(super) sums: Sums,
    /// Whether a zero can be trusted.
    pub(super) confirmed: bool,
}

/// One column of a row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Sums {
    /// Of every call.
    pub whole: u64,
    /// The first and the number of the values that would change neither `min` nor `max`.
    usual: [u32; 2],
    /// The complements of the least exact call and of the least other one, so that none is zero.
    pub not_min: u64,
    pub max: u64,
    pub not_least_bound: u64,
    /// The part of `whole` in regions inside.
    pub inner: u64,
    /// The part of `whole` that two calls of this region cover.
    pub repeated: u64,
    pub kind: Kind,
    pub own_kind: Kind,
}

impl Sums {
    pub const NONE: Self = Self {
        whole: 0,
        usual: [0; 2],
        not_min: 0,
        max: 0,
        not_least_bound: 0,
        inner: 0,
        repeated: 0,
        kind: Kind::EXACT,
        own_kind: Kind::EXACT,
    };

    /// Whether an exact call of `whole` needs no [`note`](Self::note).
    #[inline(always)]
    pub fn is_usual(&self, whole: u32) -> bool {
        whole.wrapping_sub(self.usual[0]) < self.usual[1]
    }

    /// Notes a call among the least and the most.
    #[cold]
    #[inline(never)]
    pub fn note(&mut self, whole: u64, is_exact: bool) {
        let not_least = if is_exact { &mut self.not_min } else { &mut self.not_least_bound };
        (*not_least, self.max) = ((*not_least).max(!whole), self.max.max(whole));
        if let Ok(min) = u32::try_from(!self.not_min) {
            let max = u32::try_from(self.max).unwrap_or(u32::MAX);
            self.usual = [min, max.wrapping_sub(min).wrapping_add(1)];
        }
    }

    /// Makes every figure no better than `kind`.
    #[inline]
    pub fn weaken(&mut self, kind: Kind) {
        (self.kind, self.own_kind) = (kind.max(self.kind), kind.max(self.own_kind));
        self.not_least_bound = self.not_least_bound.max(self.not_min);
    }

    /// Makes every figure unavailable, unless it has a reason for that already.
    #[inline]
    pub fn spoil(&mut self, reason: Reason) {
        if self.kind < Kind::unavailable(Reason::Unknown) {
            self.weaken(Kind::unavailable(reason));
        }
    }
}

impl<E> RegionLine<E> {
    /// Counted in the region and in those inside it. Recursion counts nothing twice.
    #[inline]
    pub fn total(&self) -> Count {
        self.judged(self.sums.kind, self.sums.whole.wrapping_sub(self.sums.repeated))
    }

    /// Counted in the region and in none inside it: the table's `self`.
    pub fn own(&self) -> Count {
        self.judged(self.sums.own_kind, self.sums.whole.wrapping_sub(self.sums.inner))
    }

    /// The least that one call counted, with the regions inside it.
    pub fn min(&self) -> Count {
        let Sums { not_min, not_least_bound, kind, .. } = self.sums;
        // An exact call below every bound is the least, whatever the others really counted.
        let is_exact = kind == Kind::AT_LEAST && not_min > not_least_bound;
        self.judged(if is_exact { Kind::EXACT } else { kind }, !not_min.max(not_least_bound))
    }

    /// The most that one call counted, with the regions inside it.
    pub fn max(&self) -> Count {
        self.judged(self.sums.kind, self.sums.max)
    }

    /// What the average call counted, with the regions inside it, rounded down. With recursion
    /// that is more than the total divided by the calls.
    pub fn mean(&self) -> Count {
        self.judged(self.sums.kind, self.sums.whole.checked_div(self.calls).unwrap_or(0))
    }

    /// The same line with another type of event.
    #[inline]
    pub fn map_event<F>(self, map: impl FnOnce(E) -> F) -> RegionLine<F> {
        let Self { name, calls, event, overhead, sums, confirmed } = self;
        RegionLine { name, calls, event: event.map(map), overhead, sums, confirmed }
    }

    #[inline]
    fn judged(&self, kind: Kind, value: u64) -> Count {
        kind.with(value).confirmed_if(self.confirmed)
    }
}
