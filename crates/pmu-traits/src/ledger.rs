//! Adds readings up to 64-bit totals, and keeps account of what could not be proved.
//!
//! This is the slow path, which `poll` takes. Between polls, a fast path reads the low words of
//! the counters and subtracts them itself. That is sound within one *epoch*: the ledger starts a
//! new one when a counter wraps or passes a multiple of 2^32, and when a check finds anything amiss.

mod totals;

use crate::reading::Interval;
use crate::selection::Columns;
use crate::wrap::Width;
use crate::{
    Count, Counter, Health, PmuCounters, PmuResult, RawValue, Reading, Reason, Selection, Snapshot,
};
pub use totals::{Lap, Mark, Totals};

/// The totals of one PMU's `N` columns, and its last reading.
#[derive(Debug)]
pub struct Ledger<V: RawValue, const N: usize> {
    /// What has been counted.
    pub totals: Totals<V, N>,
    last: Reading<V, N>,
    /// Where the epoch ends on the clock of a device that has no overflow flags.
    deadline: u64,
}

impl<V: RawValue, const N: usize> Ledger<V, N> {
    /// Nothing counted yet, on a device that has not been programmed.
    #[inline(always)]
    pub fn new() -> Self {
        Self { totals: Totals::new(), last: Reading::default(), deadline: 0 }
    }

    /// The last reading.
    #[inline(always)]
    pub fn last(&self) -> &Reading<V, N> {
        &self.last
    }

    /// Whether the device must be programmed again before it can be trusted.
    #[inline(always)]
    pub fn state_lost(&self) -> bool {
        self.last.health.is_lost()
    }

    /// Forgets the device's state, and makes every open count unavailable for `reason`.
    #[inline]
    pub fn invalidate(&mut self, reason: Reason) {
        self.totals.note(Health::Unavailable(reason));
        self.last.health = Health::LOST;
    }

    /// Programs `pmu` and starts it. The totals go on from where they were.
    #[inline(always)]
    pub fn begin<P>(&mut self, pmu: &mut P, events: &mut Selection<P::Event, N>) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        events.columns.doubt_again(pmu);
        self.last.begin(pmu)?;
        self.totals.take_times(&self.last.snapshot);
        self.set_deadline(pmu, &events.columns);
        Ok(())
    }

    /// Takes a reading, and adds what was counted since the last one.
    #[inline(always)]
    pub fn poll<P>(&mut self, pmu: &mut P, events: &mut Selection<P::Event, N>) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let columns = &mut events.columns;
        let is_steady = pmu.capabilities().overflow_flags
            && self.last.health == Health::Counting
            && columns.unconfirmed.is_empty()
            && !V::TAKES_TURNS;
        if is_steady {
            let before = pmu.clock().unwrap_or(0);
            if let Some(snapshot) = self.usual_snapshot(pmu, columns)? {
                let health = pmu.check()?;
                match snapshot.rises_since(&self.last.snapshot, columns) {
                    Some(values) if health == Health::Counting => {
                        self.totals.add(&values);
                        (self.last.snapshot, self.last.before) = (snapshot, before);
                        self.last.may_have_wrapped = false;
                    }
                    _ => self.add_unusual(
                        pmu,
                        columns,
                        &Reading { snapshot, health, before, ..Reading::default() },
                    ),
                }
                return Ok(());
            }
        }
        self.poll_unusual(pmu, columns)
    }

    #[inline]
    fn poll_unusual<P: PmuCounters<Value = V>>(
        &mut self,
        pmu: &mut P,
        columns: &mut Columns,
    ) -> PmuResult<(), P> {
        let mut reading = Reading::default();
        let taken = reading.take(pmu, columns.in_use);
        match taken {
            Ok(()) => self.add_unusual(pmu, columns, &reading),
            // The flags may have been cleared, and with them the proof of a wrap.
            Err(_) if !reading.raised.is_empty() => self.invalidate(Reason::ReadFailed),
            Err(_) => {}
        }
        taken
    }

    #[cold]
    #[inline(never)]
    fn add_unusual<P: PmuCounters>(&mut self, pmu: &P, columns: &mut Columns, now: &Reading<V, N>) {
        let capabilities = pmu.capabilities();
        let has_clock = capabilities.clock_hz.is_some();
        let start = if has_clock { self.last.before } else { self.last.snapshot.cycles };
        let (earlier, later) = (&self.last.snapshot, &now.snapshot);
        let ticks = now.after.and_then(|end| end.checked_sub(start));
        let mut health = self.last.health.worse(now.health);
        let mut counts = [Count::Exact(0); N];
        Interval { earlier, later, raised: now.raised, ticks, health }.judge(
            pmu,
            columns,
            &mut counts,
        );
        let found = self.last.health;
        let ends_epoch = !now.raised.is_empty()
            || !self.has_same_high_words(&now.snapshot)
            || !capabilities.overflow_flags && now.before >= self.deadline;
        self.last.follow(now);
        self.totals.take_times(&now.snapshot);
        if let (Some(&Count::Unavailable(reason)), false) =
            (counts.first(), matches!(health, Health::Unavailable(_)))
        {
            // The checks passed, so only the values show that the counters were disturbed.
            (health, self.last.health) = (Health::Unavailable(reason), Health::LOST);
        }
        if found.is_lost() {
            (health, self.last.health) = (found, found);
        }
        if self.totals.add_counts(&counts, health, ends_epoch) {
            self.set_deadline(pmu, columns);
        }
        if capabilities.event_counters != 0 {
            let has_moved = |column| counts.get(column).is_some_and(Count::is_positive);
            columns.confirm(pmu, has_moved);
        }
    }

    /// With no flags, an epoch lasts for at most a quarter of the fastest low word's wrap. A
    /// narrower counter wraps inside its word, and so has no fast path.
    #[inline(always)]
    fn set_deadline(&mut self, pmu: &impl PmuCounters, columns: &Columns) {
        if !pmu.capabilities().overflow_flags {
            let ticks = columns.counters(pmu).iter().fold(u32::MAX, |least, counter| {
                let spec = pmu.spec(counter);
                let peak = spec.peak.filter(|_| spec.width >= Width::BITS_32);
                least.min(peak.map_or(0, |peak| peak.ticks_below(30)))
            });
            self.deadline = self.last.before.saturating_add(ticks.into());
        }
    }

    #[inline(always)]
    fn has_same_high_words(&self, now: &Snapshot<V, N>) -> bool {
        let last = &self.last.snapshot;
        if size_of::<V>() == 4 {
            return (last.cycles ^ now.cycles) >> 32 == 0;
        }
        let changes = |earlier: &V, later: &V| earlier.value() ^ later.value();
        let events = last.events.iter().zip(&now.events);
        events.fold(last.cycles ^ now.cycles, |all, (a, b)| all | changes(a, b)) >> 32 == 0
    }

    /// The low word of each column, unless the running counters show a cause for doubt. It neither
    /// checks the set-up nor changes anything, so what it gives stands only once a poll has passed.
    #[inline(always)]
    pub fn peek<P>(&self, pmu: &mut P, events: &Selection<P::Event, N>) -> Option<[u32; N]>
    where
        P: PmuCounters<Value = V>,
    {
        let now = self.usual_snapshot(pmu, &events.columns).ok()??;
        let is_in_epoch = size_of::<V>() == 4 || self.has_same_high_words(&now);
        (is_in_epoch && !V::TAKES_TURNS).then(|| low_words(&now, &events.columns, pmu))
    }

    #[inline(always)]
    fn usual_snapshot<P: PmuCounters<Value = V>>(
        &self,
        pmu: &mut P,
        columns: &Columns,
    ) -> PmuResult<Option<Snapshot<V, N>>, P> {
        let is_wide =
            pmu.capabilities().cycle_counter && pmu.spec(Counter::CYCLES).width > Width::BITS_32;
        let high = if is_wide { (self.last.snapshot.cycles >> 32) as u32 } else { 0 };
        pmu.peek(columns.in_use, high)
    }

    /// Whether the epoch is young enough that no counter can have wrapped unseen. Only a device
    /// without overflow flags has to ask its clock.
    #[inline(always)]
    pub fn is_in_time(&self, pmu: &mut impl PmuCounters) -> bool {
        pmu.capabilities().overflow_flags || pmu.clock().is_some_and(|now| now < self.deadline)
    }

    /// The low word of each column at the last reading.
    #[inline]
    pub fn low_words<P: PmuCounters>(&self, pmu: &P, events: &Selection<P::Event, N>) -> [u32; N] {
        low_words(&self.last.snapshot, &events.columns, pmu)
    }

    /// Stores the lap from `mark` to the last reading, after which `mark` stands there.
    #[inline]
    pub fn lap<P>(
        &self,
        pmu: &P,
        events: &Selection<P::Event, N>,
        mark: &mut Mark<V, N>,
        lap: &mut Lap<N>,
    ) where
        P: PmuCounters<Value = V>,
    {
        self.totals.lap(mark, lap);
        lap.low_words = self.low_words(pmu, events);
        // A PMU that is not in good health has no fast path, which an epoch in the past ensures.
        lap.epoch = lap.epoch.wrapping_sub((self.last.health != Health::Counting).into());
    }
}

impl<V: RawValue, const N: usize> Default for Ledger<V, N> {
    fn default() -> Self {
        Self::new()
    }
}

#[inline(always)]
fn low_words<V: RawValue, const N: usize>(
    snapshot: &Snapshot<V, N>,
    columns: &Columns,
    pmu: &impl PmuCounters,
) -> [u32; N] {
    let mut words = [0; N];
    crate::unroll!(column below N => {
        if let Some((word, value)) = words.get_mut(column).zip(snapshot.events.get(column)) {
            let is_cycles = column == Columns::of_cycles(N)
                && (pmu.capabilities().event_counters == 0 || column >= columns.events());
            *word = if is_cycles { snapshot.cycles } else { value.value() } as u32;
        }
    });
    words
}
