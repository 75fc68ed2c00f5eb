//! Adds calls to a region's row.

use pmu_capture::track::CallCount;
use pmu_traits::driver::{keep_rolled, rolled};
use pmu_traits::{Kind, unroll};

use super::line::Sums;

/// Marks a row whose least or most does not fit in a word, and so cannot take a leaf.
const WIDE: u32 = 1 << 31;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Row<const N: usize> {
    /// How many calls have frames, in all tasks, and [`WIDE`].
    obstacles: u32,
    /// The check that the last call waits for.
    pub awaits: u32,
    calls: Calls,
    pub columns: [Sums; N],
}

/// Aligned to 8 bytes, it would pad every row.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Calls(u64);

impl Calls {
    #[inline(always)]
    fn and_one(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

impl<const N: usize> Row<N> {
    pub const EMPTY: Self =
        Self { obstacles: 0, awaits: 0, calls: Calls(0), columns: [Sums::NONE; N] };

    /// Zero if a new call can end as a leaf, whatever else is open.
    #[inline]
    pub fn obstacles(&self) -> usize {
        self.obstacles as usize
    }

    #[inline]
    pub fn calls(&self) -> u64 {
        self.calls.0
    }

    pub fn is_wide(&self) -> bool {
        self.obstacles & WIDE != 0
    }

    /// Notes a call that has been given a frame, and will end in [`add`](Self::add).
    pub fn note_frame(&mut self) {
        self.obstacles = self.obstacles.wrapping_add(1);
    }

    /// Forgets the calls that have ended, and says whether any has a frame.
    #[inline(never)]
    pub fn clear(&mut self) -> bool {
        (self.calls, self.obstacles) = (Calls(0), self.obstacles & !WIDE);
        rolled(self.columns.iter_mut()).for_each(|sums| *sums = Sums::NONE);
        self.obstacles != 0
    }

    /// Adds an exact call that has no other inside it, and none of the region around it.
    #[inline(always)]
    pub fn add_leaf(&mut self, whole: &[u32; N], leaps: &mut [u32; N]) {
        self.calls = self.calls.and_one();
        unroll!(column below N => {
            if let Some((sums, &whole)) = self.columns.get_mut(column).zip(whole.get(column)) {
                sums.whole = sums.whole.wrapping_add(whole.into());
                if !sums.is_usual(whole) && let Some(leap) = leaps.get_mut(column) {
                    sums.note_leaf(whole, leap);
                }
            }
        });
    }

    /// Adds a call of which nothing is known.
    #[inline]
    pub fn add_unmeasured(&mut self) {
        self.calls = self.calls.and_one();
        for sums in rolled(self.columns.iter_mut()) {
            sums.weaken(Kind::AT_LEAST);
            sums.note(0, false);
        }
    }

    /// Adds an exact call that had the only frame, from its whole count and the part of that in
    /// calls inside it. It waits for `check`.
    #[inline]
    pub fn add_plain(&mut self, [whole, inner]: &[[u32; N]; 2], check: u32) {
        (self.obstacles, self.awaits, self.calls) = (0, check, self.calls.and_one());
        for (sums, (&whole, &inner)) in self.columns.iter_mut().zip(whole.iter().zip(inner)) {
            keep_rolled();
            sums.whole = sums.whole.wrapping_add(whole.into());
            sums.inner = sums.inner.wrapping_add(inner.into());
            if !sums.is_usual(whole) {
                sums.note(whole.into(), true);
            }
        }
    }

    /// Adds any call that had a frame, and that waits for `check`.
    #[cold]
    #[inline(never)]
    pub fn add(&mut self, call: &[CallCount; N], check: u32) {
        self.awaits = check;
        self.obstacles = self.obstacles.wrapping_sub(1);
        self.calls = self.calls.and_one();
        for (sums, count) in self.columns.iter_mut().zip(call) {
            keep_rolled();
            sums.whole = sums.whole.wrapping_add(count.whole);
            sums.note(count.whole, count.kind == Kind::EXACT);
            self.obstacles |= if count.whole >= u32::MAX.into() { WIDE } else { 0 };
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
        if self.calls() != 0 {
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
            row.add(
                &[CallCount { whole: CALL, own: CALL, added: CALL, ..CallCount::default() }],
                0,
            );
            (row.columns[0].kind, row.columns[0].own_kind)
        });
        assert_eq!(kinds, [Kind::EXACT, Kind::AT_LEAST, Kind::AT_LEAST].map(|kind| (kind, kind)));
    }

    #[test]
    fn so_is_a_sum_that_one_call_takes_there() {
        for calls in [&[1 << 63][..], &[1, u64::MAX]] {
            let mut row = Row::<1>::EMPTY;
            calls
                .iter()
                .for_each(|&whole| row.add(&[CallCount { whole, ..CallCount::default() }], 0));
            assert_eq!(row.columns[0].kind, Kind::AT_LEAST);
        }
    }
}
