//! The totals, and what they prove since any mark.
//!
//! A count is as good as the worst interval inside it. Each interval that is not exact starts an
//! epoch, so it is enough to remember the last epoch that each kind of trouble started.

use crate::counts::one_by_one;
use crate::driver::keep_rolled;
use crate::{Count, Health, Kind, PmuEvent, RawValue, Reason, Selection, Snapshot};

/// The totals at one moment, from which a span or a lap counts.
#[derive(Clone, Copy, Debug)]
pub struct Mark<V: RawValue, const N: usize> {
    values: [u64; N],
    times: [V::Times; N],
    pub(crate) epoch: u32,
}

impl<V: RawValue, const N: usize> Mark<V, N> {
    /// A mark from before any events were chosen.
    pub const ORIGIN: Self = Self { values: [0; N], times: [V::NO_TIMES; N], epoch: 0 };
}

/// What `N` columns counted since a mark, with what a fast path needs to go on from there.
#[derive(Clone, Copy, Debug)]
pub struct Lap<const N: usize> {
    /// Each column's number.
    pub values: [u64; N],
    /// Each column's kind, as far as wraps and turns on the counters decide it.
    pub kinds: [Kind; N],
    /// The worst that a check found. It also holds for all that a fast path read in the lap.
    pub health: Health,
    /// Whether events were chosen in the lap.
    pub reconfigured: bool,
    /// The low words of the columns at the lap's end.
    pub low_words: [u32; N],
    /// A bit for each column that has an event. The words of the others may be anything.
    pub in_use: u32,
    /// The epoch in which a fast path may follow them.
    pub epoch: u32,
}

/// What `N` columns have counted, modulo 2^64.
#[derive(Clone, Copy, Debug)]
pub struct Totals<V: RawValue, const N: usize> {
    now: Mark<V, N>,
    /// The last epochs that began with new events, a pause, a fault, and a lower bound in a column.
    reconfigured: u32,
    paused: u32,
    faulted: u32,
    bounded: [u32; N],
    fault: Reason,
}

impl<V: RawValue, const N: usize> Totals<V, N> {
    /// Nothing counted yet.
    #[inline(always)]
    pub fn new() -> Self {
        // With a reason of zero, the whole would be cleared by a library call.
        let (now, fault) = (Mark::ORIGIN, Reason::StateLost);
        Self { now, reconfigured: 0, paused: 0, faulted: 0, bounded: [0; N], fault }
    }

    /// Becomes a copy of `other`, in parts that are too small for a slow call of `memcpy`.
    #[doc(hidden)]
    #[inline(never)]
    pub fn copy_from(&mut self, other: &Self) {
        let Self {
            now: Mark { values, times, epoch },
            reconfigured,
            paused,
            faulted,
            bounded,
            fault,
        } = other;
        (self.now.values, self.now.times, self.now.epoch) = (*values, *times, *epoch);
        (self.reconfigured, self.paused, self.faulted) = (*reconfigured, *paused, *faulted);
        (self.bounded, self.fault) = (*bounded, *fault);
    }

    /// A mark at the last reading.
    #[inline]
    pub fn mark(&self) -> Mark<V, N> {
        self.now
    }

    /// The present epoch.
    #[inline]
    pub fn epoch(&self) -> u32 {
        self.now.epoch
    }

    /// Notes new events, in the epoch after `earlier`. Older marks then give no counts.
    #[inline]
    pub fn reconfigure(&mut self, earlier: u32) {
        self.now.epoch = earlier.wrapping_add(1);
        self.reconfigured = self.now.epoch;
    }

    /// Starts an epoch, after an interval of this health.
    #[inline]
    pub fn note(&mut self, health: Health) {
        self.now.epoch = self.now.epoch.wrapping_add(1);
        match health {
            Health::Counting => {}
            Health::MayPause => self.paused = self.now.epoch,
            Health::Unavailable(reason) => (self.faulted, self.fault) = (self.now.epoch, reason),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, column: usize, rise: u32) {
        if let Some(total) = self.now.values.get_mut(column) {
            *total = total.wrapping_add(rise.into());
        }
    }

    /// Says whether the count is a bound, for which the caller must start an epoch.
    #[inline(always)]
    pub(super) fn add_count(&mut self, column: usize, count: Count) -> bool {
        let Some((total, bounded)) =
            self.now.values.get_mut(column).zip(self.bounded.get_mut(column))
        else {
            return false;
        };
        *total = total.wrapping_add(count.even_if_inexact().unwrap_or(0));
        let is_bound = count.exact().is_none();
        if is_bound {
            *bounded = self.now.epoch.wrapping_add(1);
        }
        is_bound
    }

    #[inline]
    pub(super) fn take_times(&mut self, snapshot: &Snapshot<V, N>) {
        if V::TAKES_TURNS {
            self.now.times = snapshot.events.map(V::times);
        }
    }

    #[inline]
    fn began_since(&self, epoch: u32, since: u32) -> bool {
        self.now.epoch.wrapping_sub(epoch) < self.now.epoch.wrapping_sub(since)
    }

    /// Whether events have been chosen since the epoch `since`.
    #[inline]
    pub fn is_reconfigured_since(&self, since: u32) -> bool {
        self.began_since(self.reconfigured, since)
    }

    /// The worst that a check has found since the epoch `since`.
    #[inline]
    pub fn health_since(&self, since: u32) -> Health {
        if self.is_reconfigured_since(since) {
            Health::Unavailable(Reason::Reconfigured)
        } else if self.began_since(self.faulted, since) {
            Health::Unavailable(self.fault)
        } else if self.began_since(self.paused, since) {
            Health::MayPause
        } else {
            Health::Counting
        }
    }

    #[inline]
    fn moved_since(&self, mark: &Mark<V, N>, column: usize) -> u64 {
        let values = self.now.values.get(column).zip(mark.values.get(column));
        values.map_or(0, |(now, then)| now.wrapping_sub(*then))
    }

    /// What `column` counted since `mark`, if the checks passed.
    #[inline]
    fn count_since(&self, mark: &Mark<V, N>, column: usize) -> Count {
        let value = self.moved_since(mark, column);
        let is_bound =
            self.bounded.get(column).is_some_and(|&epoch| self.began_since(epoch, mark.epoch));
        let count = if is_bound { Count::AtLeast(value) } else { Count::Exact(value) };
        let times = mark.times.get(column).zip(self.now.times.get(column));
        times.map_or(count, |(&earlier, &later)| V::allow_for_turns(count, earlier, later))
    }

    /// What each of `events` counted since `mark`, in their order.
    #[inline]
    pub fn since<E: PmuEvent>(&self, events: &Selection<E, N>, mark: &Mark<V, N>) -> [Count; N] {
        if self.now.epoch != mark.epoch || !events.columns.unconfirmed.is_empty() || V::TAKES_TURNS
        {
            return one_by_one(&self.judged_since(events, mark));
        }
        events.exact(|column| self.moved_since(mark, column))
    }

    /// The same with no fast path for the usual case.
    #[inline(never)]
    pub fn judged_since<E: PmuEvent>(
        &self,
        events: &Selection<E, N>,
        mark: &Mark<V, N>,
    ) -> [Count; N] {
        events.arrange(|column| self.judged_column(events, mark, column))
    }

    /// What one `column` of `events` counted since `mark`.
    #[inline]
    pub fn judged_column<E: PmuEvent>(
        &self,
        events: &Selection<E, N>,
        mark: &Mark<V, N>,
        column: usize,
    ) -> Count {
        let confirmed = !events.columns.unconfirmed.contains(events.columns.counter(column));
        self.health_since(mark.epoch).limit(self.count_since(mark, column)).confirmed_if(confirmed)
    }

    /// Stores the lap from `mark` to the last reading, apart from its low words. `mark` then
    /// stands there.
    #[inline(always)]
    pub fn lap(&self, mark: &mut Mark<V, N>, lap: &mut Lap<N>) {
        for (column, (value, kind)) in lap.values.iter_mut().zip(&mut lap.kinds).enumerate() {
            keep_rolled();
            let count = self.count_since(mark, column);
            (*value, *kind) = (count.even_if_inexact().unwrap_or(0), Kind::of(count));
        }
        (lap.health, lap.reconfigured) =
            (self.health_since(mark.epoch), self.is_reconfigured_since(mark.epoch));
        if lap.reconfigured {
            // New counters start their totals again, so a difference across them means nothing.
            lap.values = [0; N];
        }
        (*mark, lap.epoch) = (self.now, self.now.epoch);
    }
}

impl<V: RawValue, const N: usize> Default for Totals<V, N> {
    fn default() -> Self {
        Self::new()
    }
}
