//! What the calls of one region that have ended add up to.

use core::mem::take;

use pmu_traits::driver::rolled;
use pmu_traits::lap::Sums;
use pmu_traits::{Count, Reason};

use super::nest::Held;

/// The columns of the table. Each but `Own` includes the regions inside.
#[derive(Clone, Copy)]
pub(super) enum Figure {
    Total,
    Own,
    Min,
    Max,
    Mean,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Row<const N: usize> {
    pub name: Option<&'static str>,
    pub calls: u64,
    /// Calls that are open, in all tasks.
    pub open: u32,
    /// Of every call. Its kinds are those of most figures.
    sum: Sums<N>,
    /// Its top bit is set once a sum has come near enough to 2^64 that it may have wrapped.
    high_bits: u32,
    own: Sums<N>,
    /// The part of `sum` that another call of the same region covers too, if `has_repeats`.
    repeated: [u64; N],
    has_repeats: bool,
    min: [u64; N],
    /// Whether no exact call has counted as little.
    min_is_bound: [bool; N],
    max: [u64; N],
}

impl<const N: usize> Row<N> {
    pub const EMPTY: Self = Self {
        name: None,
        calls: 0,
        open: 0,
        sum: Sums::ZERO,
        own: Sums::ZERO,
        repeated: [0; N],
        has_repeats: false,
        high_bits: 0,
        min: [0; N],
        min_is_bound: [false; N],
        max: [0; N],
    };

    /// Takes an empty row into use.
    pub fn assign(&mut self, name: &'static str) {
        (self.name, self.min) = (Some(name), [u64::MAX; N]);
    }

    /// Adds a call, and moves what it `held` to `outer`.
    #[inline(never)]
    pub fn end_call(&mut self, held: &mut Held<N>, outer: &mut Sums<N>) {
        if !(held.own.is_exact() && held.inside.is_exact() && self.sum.is_exact()) {
            self.take_kinds(held, outer);
        }
        self.calls = self.calls.wrapping_add(1);
        self.open = self.open.wrapping_sub(1);
        let mut high_bits = self.high_bits;
        #[allow(clippy::indexing_slicing, reason = "every array has `N` elements")]
        for column in 0..N {
            let own = take(&mut held.own.values[column]);
            self.own.values[column] = self.own.values[column].wrapping_add(own);
            let whole = own.wrapping_add(take(&mut held.inside.values[column]));
            outer.values[column] = outer.values[column].wrapping_add(whole);
            let sum = self.sum.values[column].wrapping_add(whole);
            self.sum.values[column] = sum;
            high_bits |= ((sum | whole) >> 32) as u32;
            // A new extreme is rare, so this is cheaper than always storing one.
            if whole < self.min[column] {
                self.min[column] = whole;
            }
            if whole > self.max[column] {
                self.max[column] = whole;
            }
        }
        self.high_bits = high_bits;
    }

    #[cold]
    #[inline(never)]
    fn take_kinds(&mut self, held: &mut Held<N>, outer: &mut Sums<N>) {
        let mut whole = held.own;
        whole.add(&held.inside);
        let least = self.min.iter().zip(&mut self.min_is_bound);
        for (column, (&value, (&min, is_bound))) in
            rolled(whole.values.iter().zip(least).enumerate())
        {
            let is_exact = whole.qualify(column, value).exact().is_some();
            if value < min || value == min && is_exact {
                *is_bound = !is_exact;
            }
        }
        self.sum.weaken_like(&whole);
        outer.weaken_like(&whole);
        self.own.weaken_like(&held.own);
        held.own.clear_kinds();
        held.inside.clear_kinds();
    }

    /// Notes a part of a call that is about to end, which another call will add to the total.
    pub fn repeat(&mut self, part: &Held<N>) {
        let parts = part.own.values.iter().zip(&part.inside.values);
        for (repeated, (own, inside)) in rolled(self.repeated.iter_mut().zip(parts)) {
            *repeated = repeated.wrapping_add(own.wrapping_add(*inside));
        }
        self.has_repeats = true;
    }

    /// Makes every count so far unavailable.
    pub fn spoil(&mut self, reason: Reason) {
        if self.calls != 0 {
            self.sum.spoil(reason);
            self.own.spoil(reason);
        }
    }

    #[inline(always)]
    pub fn figure(&self, figure: Figure, column: usize) -> Count {
        let at = |values: &[u64; N]| values.get(column).copied().unwrap_or(0);
        let sum = at(&self.sum.values);
        // What is left of a sum that wrapped is still a lower bound.
        let is_full = self.high_bits >> 31 != 0;
        let (kinds, value, is_short) = match figure {
            // Calls inside one that is still open, or was never ended, are not in the total yet.
            Figure::Total => {
                let is_short = is_full || self.has_repeats && self.open != 0;
                (&self.sum, sum.wrapping_sub(at(&self.repeated)), is_short)
            }
            Figure::Own => (&self.own, at(&self.own.values), is_full),
            Figure::Min => (&self.sum, at(&self.min), false),
            Figure::Max => (&self.sum, at(&self.max), false),
            Figure::Mean => (&self.sum, sum.checked_div(self.calls).unwrap_or(0), is_full),
        };
        match (kinds.qualify(column, value), figure) {
            (Count::Exact(value), _) if is_short => Count::AtLeast(value),
            (Count::AtLeast(value), Figure::Min)
                if self.min_is_bound.get(column) == Some(&false) =>
            {
                Count::Exact(value)
            }
            (count, _) => count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_past_64_bits_is_a_lower_bound() {
        const CALL: u64 = (1 << 63) - 1;
        let mut row = Row::<1>::EMPTY;
        for _ in 0..3 {
            let (mut held, mut outer) = (Held::ZERO, Sums::ZERO);
            held.own.values = [CALL];
            row.end_call(&mut held, &mut outer);
        }
        let figures = [Figure::Total, Figure::Mean, Figure::Max].map(|it| row.figure(it, 0));
        let left = CALL.wrapping_mul(3);
        assert_eq!(figures, [Count::AtLeast(left), Count::AtLeast(left / 3), Count::Exact(CALL)]);
        assert!(matches!(row.figure(Figure::Own, 0), Count::AtLeast(_)));
    }
}
