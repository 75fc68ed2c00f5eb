//! Adds calls to a region's row.

use pmu_capture::track::CallCount;
use pmu_traits::driver::rolled;
use pmu_traits::{Kind, unroll};

use super::line::Sums;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Row<const N: usize> {
    /// Calls that have frames, in all tasks.
    pub open: u32,
    /// The check that the last call waits for.
    pub awaits: u32,
    pub calls: u64,
    pub columns: [Sums; N],
}

impl<const N: usize> Row<N> {
    pub const EMPTY: Self = Self { open: 0, awaits: 0, calls: 0, columns: [Sums::NONE; N] };

    /// Adds an exact call that has no other inside it, and none of the region around it.
    #[inline(always)]
    pub fn add_leaf(&mut self, whole: &[u32; N]) {
        self.calls = self.calls.wrapping_add(1);
        unroll!(column below N => {
            if let Some((sums, &whole)) = self.columns.get_mut(column).zip(whole.get(column)) {
                sums.whole = sums.whole.wrapping_add(whole.into());
                if !sums.is_usual(whole) {
                    sums.note(whole.into(), true);
                }
            }
        });
    }

    /// Adds a call of which nothing is known.
    #[inline]
    pub fn add_unmeasured(&mut self) {
        self.calls = self.calls.wrapping_add(1);
        for sums in rolled(self.columns.iter_mut()) {
            sums.weaken(Kind::AT_LEAST);
            sums.not_least_bound = !0;
        }
    }

    /// Adds any call.
    #[inline]
    pub fn add(&mut self, call: &[CallCount; N]) {
        self.calls = self.calls.wrapping_add(1);
        for (sums, count) in rolled(self.columns.iter_mut().zip(call)) {
            sums.whole = sums.whole.wrapping_add(count.whole);
            sums.note(count.whole, count.kind == Kind::EXACT);
            sums.inner = sums.inner.wrapping_add(count.whole.wrapping_sub(count.own));
            sums.repeated = sums.repeated.wrapping_add(count.whole.wrapping_sub(count.added));
            // What is left of a sum that may wrap is still a lower bound.
            let room =
                if (sums.whole | count.whole) >> 63 != 0 { Kind::AT_LEAST } else { Kind::EXACT };
            sums.kind = count.kind.max(sums.kind).max(room);
            sums.own_kind = count.own_kind.max(sums.own_kind).max(room);
        }
    }

    /// Makes every count so far no better than `kind`.
    #[inline(never)]
    pub fn weaken(&mut self, kind: Kind) {
        if self.calls != 0 {
            rolled(self.columns.iter_mut()).for_each(|sums| sums.weaken(kind));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_that_nears_64_bits_is_a_lower_bound() {
        const CALL: u64 = (1 << 63) - 1;
        let mut row = Row::<1>::EMPTY;
        let kinds = [(); 3].map(|()| {
            row.add(&[CallCount { whole: CALL, own: CALL, added: CALL, ..CallCount::default() }]);
            (row.columns[0].kind, row.columns[0].own_kind)
        });
        assert_eq!(kinds, [Kind::EXACT, Kind::AT_LEAST, Kind::AT_LEAST].map(|kind| (kind, kind)));
    }
}
