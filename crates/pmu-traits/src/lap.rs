//! Counts from one reading to the next, in a form that is cheap to add up. Regions are made of them.

use critical_section::CriticalSection;

pub use crate::counters::LapCounts;
use crate::driver::rolled;
pub use crate::ledger::Mark;
use crate::{Count, Coverage, PmuEvent, RawValue, Reason};

/// Counters that any number of users can take laps of: a [`Shared`](crate::Shared) PMU, or the
/// command streams of an accelerator. It has `N` columns, and each event is counted in one.
pub trait LapSource<const N: usize> {
    /// The events that it counts.
    type Event: PmuEvent;
    /// The raw readings behind it.
    type Value: RawValue;

    /// Takes a reading, adds what was counted since `from` to `sums`, and moves `from` to it.
    fn add_lap(
        &self,
        section: CriticalSection<'_>,
        from: &mut Mark<Self::Value, N>,
        sums: &mut Sums<N>,
    ) -> Lap;

    /// The device that is counted. It is empty while there is none.
    fn device(&self) -> &'static str;

    /// The event at `position`, and its column.
    fn event(&self, position: usize) -> Option<(Self::Event, usize)>;

    /// Why the laps so far, which were all zero, cannot yet be told from a fault in the set-up.
    #[inline(always)]
    fn unproven(&self) -> Option<Reason> {
        None
    }
}

/// What came of taking a lap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Lap {
    /// It was added, with its kinds.
    Added,
    /// It is the first, or the events have been changed. It was added as unavailable.
    Reconfigured,
    /// There was no reading, so nothing was added and the next lap covers this one too.
    Failed,
}

/// A count for each of `N` columns. Numbers and kinds lie apart, so that exact counts add quickly.
///
/// An estimate's coverage is kept in whole percent, rounded down.
#[derive(Clone, Copy, Debug)]
pub struct Sums<const N: usize> {
    /// The numbers, modulo 2^64.
    pub values: [u64; N],
    kinds: [Kind; N],
    /// Whether any kind may be other than exact.
    doubtful: bool,
}

impl<const N: usize> Sums<N> {
    /// Exact zeros.
    pub const ZERO: Self = Self { values: [0; N], kinds: [Kind::EXACT; N], doubtful: false };

    /// Whether every count is known to be exact.
    #[inline(always)]
    pub fn is_exact(&self) -> bool {
        !self.doubtful
    }

    /// `value`, with the kind of the count in `column`.
    #[inline(always)]
    pub fn qualify(&self, column: usize, value: u64) -> Count {
        match self.kinds.get(column) {
            Some(kind) => kind.with(value),
            None => Count::Unavailable(Reason::NotMeasured),
        }
    }

    /// Adds `other`, column by column.
    #[inline(never)]
    pub fn add(&mut self, other: &Self) {
        for (mine, theirs) in rolled(self.values.iter_mut().zip(&other.values)) {
            *mine = mine.wrapping_add(*theirs);
        }
        self.weaken_like(other);
    }

    /// Takes on the kinds of `other` where they are weaker, and keeps the numbers.
    #[inline(never)]
    pub fn weaken_like(&mut self, other: &Self) {
        for (mine, theirs) in rolled(self.kinds.iter_mut().zip(&other.kinds)) {
            *mine = *theirs.max(mine);
        }
        self.doubtful |= other.doubtful;
    }

    /// Makes each count a lower bound at best.
    pub fn bound(&mut self) {
        self.weaken(Kind::AT_LEAST);
    }

    /// Makes each count unavailable.
    pub fn spoil(&mut self, reason: Reason) {
        self.weaken(Kind::unavailable(reason));
    }

    /// Makes each count exact, for sums whose numbers start again.
    pub fn clear_kinds(&mut self) {
        (self.kinds, self.doubtful) = ([Kind::EXACT; N], false);
    }

    #[cold]
    #[inline(never)]
    fn weaken(&mut self, to: Kind) {
        rolled(self.kinds.iter_mut()).for_each(|kind| *kind = to.max(*kind));
        self.doubtful = true;
    }

    pub(crate) fn add_count(&mut self, column: usize, count: Count) {
        if let (Some(value), Some(kind)) = (self.values.get_mut(column), self.kinds.get_mut(column))
        {
            *value = value.wrapping_add(count.even_if_inexact().unwrap_or(0));
            *kind = Kind::of(count).max(*kind);
            self.doubtful |= *kind != Kind::EXACT;
        }
    }
}

/// A count without its number. The weaker of two is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Kind(u8);

impl Kind {
    const EXACT: Self = Self(0);
    const AT_LEAST: Self = Self(1);
    /// An estimate is this, less its coverage in percent.
    const UNCOVERED: u8 = 102;
    /// This, and the number of the reason.
    const UNAVAILABLE: u8 = 128;
    const PERCENT: u32 = Coverage::FULL.parts_per_million() / 100;

    fn unavailable(reason: Reason) -> Self {
        Self(Self::UNAVAILABLE + reason as u8)
    }

    #[inline]
    fn of(count: Count) -> Self {
        match count {
            Count::Exact(_) => Self::EXACT,
            Count::AtLeast(_) => Self::AT_LEAST,
            Count::Estimated { coverage, .. } => {
                Self(Self::UNCOVERED - (coverage.parts_per_million() / Self::PERCENT) as u8)
            }
            Count::Unavailable(reason) => Self::unavailable(reason),
        }
    }

    #[inline(always)]
    fn with(self, value: u64) -> Count {
        match self {
            Self::EXACT => Count::Exact(value),
            Self::AT_LEAST => Count::AtLeast(value),
            Self(code @ ..=Self::UNCOVERED) => {
                let parts = u32::from(Self::UNCOVERED - code) * Self::PERCENT;
                Count::Estimated { value, coverage: Coverage::from_parts_per_million(parts) }
            }
            Self(code) => Count::Unavailable(Reason::from_code(code % Self::UNAVAILABLE)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(value: u64, parts: u32) -> Count {
        Count::Estimated { value, coverage: Coverage::from_parts_per_million(parts) }
    }

    fn sum(counts: [Count; 2]) -> Count {
        let mut sums = Sums::<1>::ZERO;
        counts.into_iter().for_each(|count| sums.add_count(0, count));
        sums.qualify(0, sums.values[0])
    }

    #[test]
    fn sums_keep_the_kind_that_adding_counts_does() {
        let counts = [
            Count::Exact(1),
            Count::AtLeast(20),
            estimate(300, 1_000_000),
            estimate(4000, 250_000),
            estimate(50_000, 0),
            Count::Unavailable(Reason::StateLost),
        ];
        for (left, right) in counts.iter().flat_map(|&left| counts.map(|right| (left, right))) {
            assert_eq!(sum([left, right]), left + right);
        }
    }

    #[test]
    fn sums_are_exact_until_a_count_is_not() {
        let mut sums = Sums::<2>::ZERO;
        let exact = [Count::Exact(1), Count::AtLeast(1)].map(|count| {
            sums.add_count(1, count);
            sums.is_exact()
        });
        assert_eq!(exact, [true, false]);
    }

    #[test]
    fn coverage_is_never_overstated() {
        assert_eq!(sum([estimate(1, 999_999), Count::Exact(1)]), estimate(2, 990_000));
    }
}
