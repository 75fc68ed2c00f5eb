//! Turns raw snapshots into 64-bit totals, and keeps account of what could not be proved.
//!
//! Each [`Ledger::advance`] judges the interval since the one before. A span is as good as the
//! worst interval inside it, so the ledger numbers the bad intervals, and remembers the last that
//! touched each counter. A span with no bad interval costs one comparison.

use crate::wrap::Flag;
use crate::{
    Count, Counter, CounterSet, Health, PmuCounters, PmuResult, RawValue, Reason, Snapshot,
};

/// A value for the cycle counter and one for each event counter.
#[derive(Clone, Copy, Debug)]
struct PerCounter<T, const N: usize> {
    cycles: T,
    events: [T; N],
}

impl<T: Copy + Default, const N: usize> PerCounter<T, N> {
    #[inline(always)]
    fn new() -> Self {
        Self { cycles: T::default(), events: [T::default(); N] }
    }

    #[inline(always)]
    fn get(&self, counter: Counter) -> T {
        *self.events.get(Self::place(counter)).unwrap_or(&self.cycles)
    }

    #[inline(always)]
    fn get_mut(&mut self, counter: Counter) -> &mut T {
        self.events.get_mut(Self::place(counter)).unwrap_or(&mut self.cycles)
    }

    /// Past the end of `events` for the cycle counter, also when they are long enough to reach 31.
    #[inline(always)]
    fn place(counter: Counter) -> usize {
        if N > Counter::CYCLES.index() && counter == Counter::CYCLES { N } else { counter.index() }
    }
}

/// The ledger at one moment: the baseline of a span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark<V: RawValue, const N: usize> {
    totals: PerCounter<u64, N>,
    times: [V::Times; N],
    bad_intervals: u32,
}

#[derive(Debug)]
pub(crate) struct Ledger<V: RawValue, const N: usize> {
    pub now: Mark<V, N>,
    raw: Snapshot<V, N>,
    /// The device's clock, read before `raw`.
    clock: Option<u64>,
    /// Flags seen since `raw`. Kept here because a bus error can follow their clearing.
    raised: CounterSet,
    /// Counters whose zero cannot be trusted until they have moved.
    unconfirmed: CounterSet,
    /// The device's health at `raw`.
    health: Health,
    /// The last bad interval that left each counter with a lower bound.
    last_doubt: PerCounter<u32, N>,
    /// The last bad interval that left no counts at all, and why.
    last_fault: (u32, Reason),
}

const LOST: Health = Health::Unavailable(Reason::StateLost);

impl<V: RawValue, const N: usize> Ledger<V, N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            now: Mark {
                totals: PerCounter::new(),
                times: [V::Times::default(); N],
                bad_intervals: 0,
            },
            raw: Snapshot::default(),
            clock: None,
            raised: CounterSet::EMPTY,
            unconfirmed: CounterSet::EMPTY,
            health: LOST,
            last_doubt: PerCounter::new(),
            last_fault: (0, Reason::StateLost),
        }
    }

    /// Whether the device must be armed again before it can be trusted.
    #[inline(always)]
    pub fn state_lost(&self) -> bool {
        self.health == LOST
    }

    /// Forgets the device's state, and spoils every open span with `reason`.
    pub fn invalidate(&mut self, reason: Reason) {
        self.fault(reason);
        self.health = LOST;
    }

    /// Takes note of flags that someone else is about to clear.
    pub fn note_raised(&mut self, counters: CounterSet) {
        self.raised = self.raised | counters;
    }

    /// Starts again for other events.
    pub fn reconfigured(&mut self) {
        self.invalidate(Reason::Reconfigured);
        self.now.totals = PerCounter::new();
    }

    /// Takes the baseline of a device that has just been armed.
    pub fn open<P>(&mut self, pmu: &mut P, in_use: CounterSet, health: Health) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        self.clock = pmu.clock();
        let raw = pmu.snapshot()?;
        self.rebase(&raw);
        self.health = if raw.state_lost() { LOST } else { health };
        self.unconfirmed = in_use;
        self.confirm(pmu);
        Ok(())
    }

    /// A device with no cycle counter confirms its zeros only once it has seen something counted.
    #[inline(never)]
    pub fn confirm<P: PmuCounters>(&mut self, pmu: &P) {
        self.unconfirmed = (self.unconfirmed.iter())
            .filter(|&counter| !pmu.spec(counter).confirmed)
            .fold(CounterSet::EMPTY, CounterSet::with);
    }

    /// Reads the counters and adds what they counted since the last reading.
    #[inline]
    pub fn advance<P>(&mut self, pmu: &mut P, in_use: CounterSet) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let clock = pmu.clock();
        let mut raw = self.raw;
        pmu.snapshot_into(&mut raw)?;
        self.raised = self.raised | (raw.overflow & in_use);
        // The rare paths take copies, so that `raw` can stay in registers on the usual one.
        if !(pmu.capabilities().overflow_flags && self.raised.is_empty()) {
            return self.advance_by_time(pmu, in_use, Snapshot { ..raw }, clock);
        }
        // Checked last, so that it vouches for everything read above.
        let health = pmu.check()?;
        let untroubled = health == Health::Counting && self.health == Health::Counting;
        if !(untroubled && !raw.state_lost() && self.add_if_rising(&raw)) {
            self.judge(pmu, in_use, &Snapshot { ..raw }, None, health);
        }
        self.rebase(&raw);
        self.clock = clock;
        Ok(())
    }

    /// The rest of an interval that clear flags do not vouch for.
    #[inline(never)]
    fn advance_by_time<P: PmuCounters<Value = V>>(
        &mut self,
        pmu: &mut P,
        in_use: CounterSet,
        mut raw: Snapshot<V, N>,
        mut clock: Option<u64>,
    ) -> PmuResult<(), P> {
        if !self.raised.is_empty() {
            // The next interval's proof needs flags that were cleared before its first values.
            pmu.clear_overflow(self.raised)?;
            clock = pmu.clock();
            pmu.snapshot_into(&mut raw)?;
        }
        let elapsed = self.ticks_until_now(pmu)?;
        let health = pmu.check()?;
        self.judge(pmu, in_use, &raw, elapsed, health);
        self.rebase(&raw);
        self.clock = clock;
        Ok(())
    }

    #[inline(always)]
    fn rebase(&mut self, raw: &Snapshot<V, N>) {
        self.raw = *raw;
        self.raised = CounterSet::EMPTY;
        for (times, value) in self.now.times.iter_mut().zip(&raw.events) {
            *times = value.times();
        }
    }

    /// The usual interval: with no wrap, widths and rates do not matter.
    #[inline(always)]
    fn add_if_rising(&mut self, raw: &Snapshot<V, N>) -> bool {
        let pairs = || self.raw.events.iter().zip(&raw.events).map(|(a, b)| (a.value(), b.value()));
        if raw.cycles < self.raw.cycles || pairs().any(|(earlier, later)| later < earlier) {
            return false;
        }
        let totals = &mut self.now.totals;
        totals.cycles = totals.cycles.wrapping_add(raw.cycles - self.raw.cycles);
        for (total, (earlier, later)) in totals.events.iter_mut().zip(pairs()) {
            *total = total.wrapping_add(later - earlier);
        }
        true
    }

    /// Any interval.
    #[cold]
    fn judge<P: PmuCounters>(
        &mut self,
        pmu: &P,
        in_use: CounterSet,
        raw: &Snapshot<V, N>,
        elapsed: Option<u64>,
        health: Health,
    ) {
        let health = if raw.state_lost() || self.state_lost() { LOST } else { health };
        let before = core::mem::replace(&mut self.health, health);
        if let (_, Health::Unavailable(reason)) | (Health::Unavailable(reason), _) =
            (before, health)
        {
            return self.fault(reason);
        }
        let steady = before == Health::Counting && health == Health::Counting;
        let has_flags = pmu.capabilities().overflow_flags;
        for counter in in_use.iter() {
            let spec = pmu.spec(counter);
            let count = spec.width.count_between(
                self.raw.value(counter).unwrap_or_default(),
                raw.value(counter).unwrap_or_default(),
                if has_flags { self.flag(counter, raw.overflow) } else { Flag::Unknown },
                elapsed.and_then(|ticks| spec.peak?.most_in(ticks)),
            );
            let events = match count.even_if_inexact() {
                Ok(events) => events,
                Err(reason) => return self.invalidate(reason),
            };
            let total = self.now.totals.get_mut(counter);
            *total = total.wrapping_add(events);
            if !steady || count.exact().is_none() {
                *self.last_doubt.get_mut(counter) = self.next_bad_interval();
            }
        }
    }

    /// Time from before the last reading until after the one just taken, which encloses both
    /// however long the code was held up between any two accesses.
    fn ticks_until_now<P: PmuCounters>(&self, pmu: &mut P) -> PmuResult<Option<u64>, P> {
        if let Some(earlier) = self.clock {
            return Ok(pmu.clock().and_then(|now| now.checked_sub(earlier)));
        }
        let after = pmu.snapshot::<0>()?;
        let wrapped = (self.raised | after.overflow).contains(Counter::CYCLES);
        Ok(after.cycles.checked_sub(self.raw.cycles).filter(|_| !wrapped))
    }

    fn flag(&self, counter: Counter, overflow: CounterSet) -> Flag {
        if (self.raised - self.raw.overflow).contains(counter) {
            Flag::RaisedBetween
        } else if (self.raised | overflow).contains(counter) {
            Flag::Unknown
        } else {
            Flag::Clear
        }
    }

    fn next_bad_interval(&mut self) -> u32 {
        self.now.bad_intervals = self.now.bad_intervals.wrapping_add(1);
        self.now.bad_intervals
    }

    fn fault(&mut self, reason: Reason) {
        self.last_fault = (self.next_bad_interval(), reason);
    }

    /// Whether every count from `mark` to the last reading is exact as it stands.
    #[inline(always)]
    pub fn is_plain_since(&self, mark: &Mark<V, N>) -> bool {
        size_of::<V::Times>() == 0
            && self.now.bad_intervals == mark.bad_intervals
            && self.unconfirmed.is_empty()
    }

    /// How far `counter` moved from `mark` to the last reading.
    #[inline(always)]
    pub fn moved_since(&self, mark: &Mark<V, N>, counter: Counter) -> u64 {
        self.now.totals.get(counter).wrapping_sub(mark.totals.get(counter))
    }

    /// What `counter` counted from `mark` to the last reading.
    #[inline(always)]
    pub fn since(&self, mark: &Mark<V, N>, counter: Counter) -> Count {
        let events = self.moved_since(mark, counter);
        let count = if self.is_plain_since(mark) {
            Count::Exact(events)
        } else {
            self.qualify(events, mark.bad_intervals, counter)
        };
        match (mark.times.get(counter.index()), self.now.times.get(counter.index())) {
            (Some(&earlier), Some(&later)) => V::allow_for_multiplexing(count, earlier, later),
            _ => count,
        }
    }

    #[cold]
    fn qualify(&self, events: u64, bad_before: u32, counter: Counter) -> Count {
        let age = |interval: u32| self.now.bad_intervals.wrapping_sub(interval);
        let inside = |interval| age(interval) < age(bad_before);
        if inside(self.last_fault.0) {
            Count::Unavailable(self.last_fault.1)
        } else if self.unconfirmed.contains(counter) && self.now.totals.get(counter) == 0 {
            Count::Unavailable(Reason::EventUnconfirmed)
        } else if inside(self.last_doubt.get(counter)) {
            Count::AtLeast(events)
        } else {
            Count::Exact(events)
        }
    }
}
