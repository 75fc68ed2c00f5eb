//! One count for each event, with arithmetic that is quick while all is exact.

use pmu_traits::{Count, Lap};

#[derive(Clone, Copy, Debug)]
pub(super) struct Amounts<const N: usize> {
    /// Stands for zeros, whatever `counts` holds. Clearing is then one store and not a library
    /// call, and the first addition is a copy.
    empty: bool,
    counts: Lap<N>,
}

impl<const N: usize> Amounts<N> {
    pub const ZERO: Self = Self { empty: true, counts: Lap::Exact([0; N]) };
    /// All that is known of work that was not observed.
    pub const UNOBSERVED: Self = Self::of([Count::AtLeast(0); N]);

    pub const fn of(counts: [Count; N]) -> Self {
        Self { empty: false, counts: Lap::Mixed(counts) }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.empty = true;
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.empty
    }

    /// The place for a lap to overwrite.
    #[inline(always)]
    pub fn as_lap(&mut self) -> &mut Lap<N> {
        self.empty = false;
        &mut self.counts
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        matches!(self.counts, Lap::Exact(_))
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<Count> {
        match &self.counts {
            _ if self.empty => Some(Count::Exact(0)),
            Lap::Exact(values) => values.get(position).copied().map(Count::Exact),
            Lap::Mixed(counts) => counts.get(position).copied(),
        }
    }

    pub fn to_array(self) -> [Count; N] {
        if self.empty { [Count::Exact(0); N] } else { self.counts.to_array() }
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        let exact = |mine: &mut u64, theirs| mine.checked_add(theirs).map(|sum| *mine = sum);
        self.merge(other, exact, |mine, theirs| mine + theirs);
    }

    /// Empty amounts take `other`.
    #[inline(always)]
    pub fn keep_least(&mut self, other: &Self) {
        self.merge(other, |mine, theirs| replace_if(theirs < *mine, mine, theirs), Count::min);
    }

    #[inline(always)]
    pub fn keep_most(&mut self, other: &Self) {
        self.merge(other, |mine, theirs| replace_if(theirs > *mine, mine, theirs), Count::max);
    }

    /// Uses `exact` for as long as it succeeds, and `any` for the rest.
    #[inline(always)]
    fn merge(
        &mut self,
        other: &Self,
        exact: impl Fn(&mut u64, u64) -> Option<()>,
        any: fn(Count, Count) -> Count,
    ) {
        let (Lap::Exact(mine), Lap::Exact(theirs), false) =
            (&mut self.counts, &other.counts, other.empty)
        else {
            return self.merge_from(0, other, any);
        };
        if self.empty {
            // One at a time, since copying the array would be a library call.
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine = *theirs);
            self.empty = false;
            return;
        }
        for (position, (mine, theirs)) in mine.iter_mut().zip(theirs).enumerate() {
            if exact(mine, *theirs).is_none() {
                return self.merge_from(position, other, any);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn merge_from(&mut self, first: usize, other: &Self, merge: fn(Count, Count) -> Count) {
        if self.empty {
            *self = if other.empty { Self { empty: false, ..Self::ZERO } } else { *other };
            return;
        }
        let mut counts = self.to_array();
        for (mine, theirs) in counts.iter_mut().zip(other.to_array()).skip(first) {
            *mine = merge(*mine, theirs);
        }
        *self = Self::of(counts);
    }
}

/// A new extreme is rare, so this is cheaper than always storing the `min` or `max`.
#[inline(always)]
fn replace_if(better: bool, mine: &mut u64, theirs: u64) -> Option<()> {
    if better {
        *mine = theirs;
    }
    Some(())
}
