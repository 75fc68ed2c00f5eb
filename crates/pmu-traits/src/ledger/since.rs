//! What the ledger has counted since a mark.

use core::mem::replace;

use super::{Ledger, unrolled};
use crate::lap::{Lap, Sums};
use crate::{Count, Counter, RawValue, Reason};

/// Counters at one moment: where a span or a lap begins. The default is before any events.
#[derive(Clone, Copy, Debug)]
pub struct Mark<V: RawValue, const N: usize> {
    pub(super) totals: [u64; N],
    pub(super) times: [V::Times; N],
    pub(super) bad_intervals: u32,
    /// Changes with the counters or their events, after which older marks mean nothing.
    pub(crate) generation: u32,
}

impl<V: RawValue, const N: usize> Default for Mark<V, N> {
    #[inline(always)]
    fn default() -> Self {
        Self { totals: [0; N], times: [V::Times::default(); N], bad_intervals: 0, generation: 0 }
    }
}

impl<V: RawValue, const N: usize> Ledger<V, N> {
    /// Whether every count from `mark` to the last reading is exact as it stands.
    #[inline(always)]
    pub fn is_plain_since(&self, mark: &Mark<V, N>) -> bool {
        let news = (self.now.bad_intervals ^ mark.bad_intervals)
            | (self.now.generation ^ mark.generation)
            | self.unconfirmed.bits();
        size_of::<V::Times>() == 0 && news == 0
    }

    /// How far `column` moved from `mark` to the last reading.
    #[inline(always)]
    pub fn moved_since(&self, mark: &Mark<V, N>, column: usize) -> u64 {
        let totals = self.now.totals.get(column).zip(mark.totals.get(column));
        totals.map_or(0, |(now, then)| now.wrapping_sub(*then))
    }

    /// What `column` counted from `mark` to the last reading.
    #[inline(never)]
    pub fn since(&self, mark: &Mark<V, N>, column: usize) -> Count {
        let lane = Counter::event(column).filter(|_| column < self.lanes);
        let age = |interval: u32| self.now.bad_intervals.wrapping_sub(interval);
        let inside = |interval: &u32| age(*interval) < age(mark.bad_intervals);
        let events = self.moved_since(mark, column);
        let count = if self.now.generation != mark.generation {
            Count::Unavailable(Reason::Reconfigured)
        } else if inside(&self.last_fault.0) {
            Count::Unavailable(self.last_fault.1)
        } else if self.unconfirmed.contains(lane.unwrap_or(Counter::CYCLES)) {
            Count::Unavailable(Reason::EventUnconfirmed)
        } else if self.last_doubt.get(column).is_some_and(inside) {
            Count::AtLeast(events)
        } else {
            Count::Exact(events)
        };
        match (lane, mark.times.get(column), self.now.times.get(column)) {
            (Some(_), Some(&earlier), Some(&later)) => {
                V::allow_for_multiplexing(count, earlier, later)
            }
            _ => count,
        }
    }

    /// Adds the counts from `from` to the last reading to `sums`, and moves `from` there.
    #[inline(always)]
    pub fn add_lap(&self, from: &mut Mark<V, N>, sums: &mut Sums<N>) -> Lap {
        if !self.is_plain_since(from) {
            return self.add_any_lap(from, sums);
        }
        unrolled(
            N,
            #[inline(always)]
            |column| {
                if let Some(sum) = sums.values.get_mut(column)
                    && let (Some(then), Some(&now)) =
                        (from.totals.get_mut(column), self.now.totals.get(column))
                {
                    *sum = sum.wrapping_add(now.wrapping_sub(replace(then, now)));
                }
            },
        );
        Lap::Added
    }

    #[cold]
    #[inline(never)]
    fn add_any_lap(&self, from: &mut Mark<V, N>, sums: &mut Sums<N>) -> Lap {
        for counter in self.in_use.iter() {
            let column = self.column(counter);
            let count = match self.since(from, column) {
                // The event may yet occur in a later lap, which an unavailable sum would hide.
                Count::Unavailable(Reason::EventUnconfirmed) => Count::AtLeast(0),
                count => count,
            };
            sums.add_count(column, count);
        }
        let is_current = replace(from, self.now).generation == self.now.generation;
        if is_current { Lap::Added } else { Lap::Reconfigured }
    }
}
