//! Adds readings up to 64-bit totals, and keeps account of what could not be proved.
//!
//! This is the slow path, which `poll` takes. Between polls, a fast path reads the low words of
//! the counters and subtracts them itself. That is sound within one *epoch*: the ledger starts a
//! new one when a counter wraps or passes a multiple of 2^32, and when a check finds anything amiss.

mod totals;

use crate::reading::Interval;
use crate::selection::Columns;
use crate::source::Edge;
use crate::wrap::Width;
use crate::{
    Clock, Counter, CounterSpec, Error, Health, PmuCounters, PmuResult, RawValue, Reading, Reason,
    Sampled, Selection, Snapshot,
};
pub use totals::{Lap, Mark, Totals};

/// Most PMUs have this many event counters. Paths that take no more need no test for each.
pub const USUAL_EVENTS: usize = 4;

/// The totals of one PMU's `N` columns, and its last reading.
#[derive(Debug)]
#[repr(C)]
pub struct Ledger<V: RawValue, const N: usize> {
    /// What has been counted.
    pub totals: Totals<V, N>,
    last: Reading<V, N>,
    /// When fast paths need another poll, in the ticks of the peak rates. Without overflow flags,
    /// the epoch ends then.
    deadline: u64,
    /// How far ahead the deadline is set, or zero until that is needed.
    ticks_to_deadline: u32,
}

impl<V: RawValue, const N: usize> Ledger<V, N> {
    /// Nothing counted yet, on a device that has not been programmed.
    #[inline(always)]
    pub fn new() -> Self {
        Self { totals: Totals::new(), last: Reading::default(), deadline: 0, ticks_to_deadline: 0 }
    }

    /// The last reading.
    #[inline]
    pub fn last(&self) -> &Reading<V, N> {
        &self.last
    }

    /// Whether the device must be programmed again before it can be trusted.
    #[inline]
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
    #[inline]
    pub fn begin<P>(&mut self, pmu: &mut P, events: &mut Selection<P::Event, N>) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        self.last.health = Health::LOST;
        let before = pmu.clock();
        let health = pmu.arm()?;
        self.start(pmu, events, before, health)
    }

    /// The same for a PMU that has been programmed, with this `health`. Its clock must be read
    /// `before` that, since a counter that cannot be stopped takes its baseline as it is armed.
    #[inline(always)]
    pub fn start<P>(
        &mut self,
        pmu: &mut P,
        events: &mut Selection<P::Event, N>,
        before: Option<u64>,
        health: Health,
    ) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        events.columns.doubt_again(pmu);
        self.last.start(pmu, before, health)?;
        self.totals.take_times(&self.last.snapshot);
        self.ticks_to_deadline = 0;
        if !pmu.capabilities().overflow_flags {
            self.set_deadline(pmu, &events.columns);
        }
        Ok(())
    }

    /// Whether clear overflow flags prove all that `pmu` counts of `events`.
    #[inline]
    fn flags_suffice<P: PmuCounters>(pmu: &P, events: &Selection<P::Event, N>) -> bool {
        pmu.capabilities().overflow_flags
            && events.columns.unconfirmed.is_empty()
            && !V::TAKES_TURNS
    }

    /// Whether a measurement of `events` may take [`begin_usual`](Self::begin_usual) and
    /// [`finish_usual`](Self::finish_usual).
    #[inline]
    pub fn may_be_usual<P: PmuCounters>(pmu: &P, events: &Selection<P::Event, N>) -> bool {
        Self::flags_suffice(pmu, events)
            && pmu.capabilities().clock_hz.is_none()
            && events.columns.events() <= USUAL_EVENTS
    }

    /// Begins again after a [`finish_usual`](Self::finish_usual) that succeeded. If it returns false,
    /// it has done nothing.
    #[inline(always)]
    pub fn begin_usual<P: Sampled<Value = V>>(&mut self, pmu: &mut P) -> PmuResult<bool, P> {
        let Some(now) = pmu.begin_usual()? else { return Ok(false) };
        let last = &mut self.last.snapshot;
        crate::unroll!(column below N => {
            if let Some((own, now)) = last.events.get_mut(column).zip(now.events.get(column)) {
                *own = *now;
            }
        });
        last.cycles = now.cycles;
        Ok(true)
    }

    /// Stops, polls and releases a PMU that was last found counting. If it returns false, each of
    /// those must still be done.
    #[inline]
    pub fn finish_usual<P>(
        &mut self,
        pmu: &mut P,
        events: &Selection<P::Event, N>,
    ) -> PmuResult<bool, P>
    where
        P: Sampled<Value = V>,
    {
        pmu.finish_usual(
            cycles_high(&self.last.snapshot, pmu),
            #[inline(always)]
            |now| self.add_rises(now, &events.columns),
        )
    }

    /// Takes a reading, and adds what was counted since the last one.
    #[inline(always)]
    pub fn poll<P>(&mut self, pmu: &mut P, events: &mut Selection<P::Event, N>) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let mut unusual = None;
        if !self.add_usual(pmu, events)? {
            let mut failure = None;
            self.read_unusual(pmu, &events.columns, &mut unusual, &mut failure);
            failure.map_or(Ok(()), Err)?;
        }
        // Last, so that it vouches for everything read above.
        let health = pmu.check().inspect_err(|_| self.drop_reading(&unusual))?;
        if unusual.is_some() || health != Health::Counting {
            self.conclude(pmu, &mut events.columns, &unusual, health);
        }
        Ok(())
    }

    /// Reads the counters and adds their rises, if clear flags prove those. Says whether it did.
    #[inline(always)]
    fn add_usual<P>(&mut self, pmu: &mut P, events: &Selection<P::Event, N>) -> PmuResult<bool, P>
    where
        P: PmuCounters<Value = V>,
    {
        if self.last.health != Health::Counting || !Self::flags_suffice(pmu, events) {
            return Ok(false);
        }
        let before = pmu.clock();
        let Some(now) = self.usual_snapshot(pmu, &events.columns)? else { return Ok(false) };
        if !self.add_rises(&now, &events.columns) {
            return Ok(false);
        }
        (self.last.snapshot.overflow, self.last.may_have_wrapped) = (now.overflow, false);
        if let Some(before) = before {
            self.last.before = before;
        }
        Ok(true)
    }

    /// Adds each counter's rise until `now`, when no flag was raised. Says whether all had one.
    #[inline]
    fn add_rises<const M: usize>(&mut self, now: &Snapshot<V, M>, columns: &Columns) -> bool {
        let add = |column, rise| self.totals.add(column, rise);
        self.last.snapshot.rise_to(now, columns.events().min(M), add).is_some()
    }

    /// The error is not returned, so that the caller sees when the device has none.
    #[cold]
    #[inline]
    fn read_unusual<P: PmuCounters<Value = V>>(
        &mut self,
        pmu: &mut P,
        columns: &Columns,
        into: &mut Option<Reading<V, N>>,
        failure: &mut Option<Error<P::BusError>>,
    ) {
        if let Err(error) = into.insert(Reading::default()).read(pmu, columns.in_use) {
            self.drop_reading(into);
            *failure = Some(error);
        }
    }

    /// A reading that cannot be finished may have cleared flags, and with them the proof of a wrap.
    #[inline]
    fn drop_reading(&mut self, reading: &Option<Reading<V, N>>) {
        if reading.as_ref().is_some_and(|reading| !reading.raised.is_empty()) {
            self.invalidate(Reason::ReadFailed);
        }
    }

    /// Adds any `unusual` reading, and notes what the check after it found. A check that fails
    /// spoils usual rises too, as it does all since the last good one.
    #[cold]
    #[inline(never)]
    fn conclude<P: PmuCounters>(
        &mut self,
        pmu: &P,
        columns: &mut Columns,
        unusual: &Option<Reading<V, N>>,
        checked: Health,
    ) {
        let (capabilities, found) = (pmu.capabilities(), self.last.health);
        let checked = unusual.as_ref().map_or(checked, |now| now.snapshot.limit(checked));
        let (mut health, mut ends_epoch) = (found.worse(checked), false);
        self.last.health = checked;
        if let Some(now) = unusual {
            let (earlier, later) = (&self.last.snapshot, &now.snapshot);
            let ticks = now.after.and_then(|end| end.checked_sub(self.last_time(pmu)));
            ends_epoch = !now.raised.is_empty()
                || !self.has_same_high_words(later)
                || !capabilities.overflow_flags && now.before >= self.deadline;
            let interval = Interval { earlier, later, raised: now.raised, ticks, health };
            let judged = interval.judge(pmu, columns, |column, count| {
                ends_epoch |= self.totals.add_count(column, count)
            });
            (self.last.snapshot, self.last.before) = (now.snapshot, now.before);
            self.last.may_have_wrapped = now.may_have_wrapped;
            self.totals.take_times(&now.snapshot);
            if let (Err(reason), false) = (judged, matches!(health, Health::Unavailable(_))) {
                // The checks passed, so only the values show that the counters were disturbed.
                (health, self.last.health) = (Health::Unavailable(reason), Health::LOST);
            }
        }
        if found.is_lost() {
            (health, self.last.health) = (found, found);
        }
        if ends_epoch || health != Health::Counting {
            self.totals.note(health);
            if !capabilities.overflow_flags {
                self.set_deadline(pmu, columns);
            }
        }
    }

    /// The time of the last reading, in the ticks of the peak rates.
    #[inline]
    fn last_time(&self, pmu: &impl PmuCounters) -> u64 {
        if pmu.capabilities().clock_hz.is_some() {
            self.last.before
        } else {
            self.last.snapshot.cycles
        }
    }

    /// Lets fast paths go on from the last reading, on a device that has overflow flags.
    #[inline]
    pub(crate) fn extend<P: PmuCounters>(&mut self, pmu: &P, events: &Selection<P::Event, N>) {
        if pmu.capabilities().overflow_flags {
            self.set_deadline(pmu, &events.columns);
        }
    }

    /// The deadline, if `clock` has the rate of the driver's and is not behind its last reading.
    #[inline]
    pub(crate) fn deadline_on(
        &self,
        pmu: &impl PmuCounters,
        clock: &mut impl Clock,
    ) -> Option<u64> {
        let has_same_rate = pmu.capabilities().clock_hz == Some(clock.hz());
        (has_same_rate && clock.now() >= self.last.before).then_some(self.deadline)
    }

    /// It is at most a quarter of the fastest wrap away. A flag shows only that a counter has
    /// wrapped, and it takes a recent poll to show that it did so once.
    #[inline(never)]
    fn set_deadline(&mut self, pmu: &impl PmuCounters, columns: &Columns) {
        if self.ticks_to_deadline == 0 {
            let has_flags = pmu.capabilities().overflow_flags;
            self.ticks_to_deadline =
                columns.counters(pmu).iter().fold(u32::MAX, |least, counter| {
                    let CounterSpec { width, peak, .. } = pmu.spec(counter);
                    least.min(match peak {
                        None if has_flags => u32::MAX,
                        Some(peak) if has_flags => {
                            peak.ticks_below(u32::from(width.bits()).saturating_sub(2))
                        }
                        // Fast paths subtract words, inside which a narrower counter would wrap unseen.
                        Some(peak) if width >= Width::BITS_32 => peak.ticks_below(30),
                        _ => 0,
                    })
                });
        }
        self.deadline = self.last_time(pmu).saturating_add(self.ticks_to_deadline.into());
    }

    #[inline]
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
    ///
    /// At the entry of a region, it also gives `None` if a poll is due.
    #[inline(always)]
    pub fn peek<P>(
        &self,
        pmu: &mut P,
        events: &Selection<P::Event, N>,
        edge: Edge,
    ) -> Option<[u32; N]>
    where
        P: PmuCounters<Value = V>,
    {
        let has_clock = pmu.capabilities().clock_hz.is_some();
        if edge == Edge::Entry && has_clock && !self.is_before_deadline(pmu) {
            return None;
        }
        let now = self.usual_snapshot(pmu, &events.columns).ok()??;
        let is_in_time = edge == Edge::Untimed || has_clock || now.cycles < self.deadline;
        let is_in_epoch = size_of::<V>() == 4 || self.has_same_high_words(&now);
        (is_in_time && is_in_epoch && !V::TAKES_TURNS)
            .then(|| low_words(&now, &events.columns, pmu))
    }

    /// Whether flags or the clock show that no [`peek`](Self::peek) so far has missed a wrap.
    #[inline]
    pub(crate) fn rules_out_wraps(&self, pmu: &mut impl PmuCounters) -> bool {
        pmu.capabilities().overflow_flags || self.is_before_deadline(pmu)
    }

    #[inline]
    fn is_before_deadline(&self, pmu: &mut impl PmuCounters) -> bool {
        pmu.clock().is_some_and(|now| now < self.deadline)
    }

    #[inline(always)]
    fn usual_snapshot<P: PmuCounters<Value = V>>(
        &self,
        pmu: &mut P,
        columns: &Columns,
    ) -> PmuResult<Option<Snapshot<V, N>>, P> {
        pmu.peek(columns.in_use, cycles_high(&self.last.snapshot, pmu))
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
        (lap.low_words, lap.in_use) = (self.low_words(pmu, events), events.columns.named(N));
        // A PMU that is not in good health has no fast path, which an epoch in the past ensures.
        lap.epoch = lap.epoch.wrapping_sub((self.last.health != Health::Counting).into());
    }
}

impl<V: RawValue, const N: usize> Default for Ledger<V, N> {
    fn default() -> Self {
        Self::new()
    }
}

#[inline]
fn cycles_high<V, const N: usize>(snapshot: &Snapshot<V, N>, pmu: &impl PmuCounters) -> u32 {
    let is_wide =
        pmu.capabilities().cycle_counter && pmu.spec(Counter::CYCLES).width > Width::BITS_32;
    if is_wide { (snapshot.cycles >> 32) as u32 } else { 0 }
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
