//! One count for each event, with arithmetic that is quick while all is exact.

use pmu_traits::Count;

#[derive(Clone, Copy, Debug)]
pub(super) struct Amounts<const N: usize>(pub [Count; N]);

impl<const N: usize> Amounts<N> {
    pub const ZERO: Self = Self::all(Count::Exact(0));
    /// All that is known of work that was not observed.
    pub const UNOBSERVED: Self = Self::all(Count::AtLeast(0));

    pub const fn all(count: Count) -> Self {
        Self([count; N])
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.merge(other, u64::checked_add, |mine, theirs| mine + theirs);
    }

    #[inline(always)]
    pub fn keep_least(&mut self, other: &Self) {
        self.merge(other, |mine, theirs| Some(mine.min(theirs)), Count::min);
    }

    #[inline(always)]
    pub fn keep_most(&mut self, other: &Self) {
        self.merge(other, |mine, theirs| Some(mine.max(theirs)), Count::max);
    }

    #[inline(always)]
    fn merge(
        &mut self,
        other: &Self,
        exact: impl Fn(u64, u64) -> Option<u64>,
        any: fn(Count, Count) -> Count,
    ) {
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            if let (Count::Exact(left), Count::Exact(right)) = (&mut *mine, theirs)
                && let Some(merged) = exact(*left, *right)
            {
                *left = merged;
            } else {
                *mine = any(*mine, *theirs);
            }
        }
    }
}
