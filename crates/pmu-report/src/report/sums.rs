//! Sums and extremes of counts, which keep their kinds.

use pmu_traits::{Count, Reason};

/// A sum in which a count that is unavailable leaves the others as a lower bound.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sum {
    known: Option<Count>,
    pub missing: Option<Reason>,
    /// Those of its parts that are exact, and of a whole run.
    pub exact: Option<Extremes>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    pub count: u64,
    pub sum: Count,
    pub min: Count,
    pub max: Count,
}

impl Sum {
    pub fn add(&mut self, count: Count, is_whole: bool) {
        let missing = count.even_if_inexact().err();
        let known = missing.is_none().then_some(count);
        let exact = (is_whole && count.exact().is_some()).then(|| Extremes::of(count));
        *self = self.merge(Self { known, missing, exact });
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            known: self.known.into_iter().chain(other.known).reduce(|sum, own| sum + own),
            missing: self.missing.or(other.missing),
            exact: self.exact.into_iter().chain(other.exact).reduce(Extremes::merge),
        }
    }

    pub fn count(self) -> Count {
        match (self.known, self.missing) {
            (Some(known), None) => known,
            (Some(known), Some(_)) => known.incomplete(),
            (None, reason) => Count::Unavailable(reason.unwrap_or(Reason::NotMeasured)),
        }
    }
}

impl Extremes {
    pub fn of(value: Count) -> Self {
        Self { count: 1, sum: value, min: value, max: value }
    }

    pub fn merge(self, other: Self) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { count: self.count + other.count, sum: self.sum + other.sum, min, max }
    }

    pub fn add(extremes: &mut Option<Self>, value: Count) {
        *extremes = Some(extremes.map_or(Self::of(value), |own| own.merge(Self::of(value))));
    }

    pub fn mean(&self) -> Count {
        self.sum / self.count
    }
}
