//! Turns raw snapshots into 64-bit totals, and keeps account of what could not be proved.
//!
//! Each [`Ledger::advance`] judges the interval since the one before. A span is as good as the
//! worst interval inside it, so the ledger counts bad intervals and a span compares those counts.

use crate::wrap::Flag;
use crate::{
    Count, Counter, CounterSet, Health, PmuCounters, PmuResult, RawValue, Reason, Snapshot,
};

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    total: u64,
    /// Intervals that gave only a lower bound.
    doubts: u32,
}

/// The ledger at one moment: the baseline of a span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark<V, const N: usize> {
    cycles: Tally,
    events: [Tally; N],
    raw: Snapshot<V, N>,
    /// Intervals that gave nothing.
    faults: u32,
}

impl<V, const N: usize> Mark<V, N> {
    fn tally(&self, counter: Counter) -> Tally {
        self.events.get(counter.index()).copied().unwrap_or(self.cycles)
    }

    fn tally_mut(&mut self, counter: Counter) -> &mut Tally {
        self.events.get_mut(counter.index()).unwrap_or(&mut self.cycles)
    }
}

#[derive(Debug)]
pub(crate) struct Ledger<V, const N: usize> {
    pub now: Mark<V, N>,
    /// The device's clock, read before `now.raw`.
    clock: Option<u64>,
    /// Flags seen since `now.raw`. Kept here because a bus error can follow their clearing.
    raised: CounterSet,
    /// Counters that have been seen to count their present event.
    moved: CounterSet,
    /// The device's health at `now`.
    health: Health,
    last_fault: Reason,
}

impl<V: RawValue, const N: usize> Ledger<V, N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            now: Mark {
                cycles: Tally::default(),
                events: [Tally::default(); N],
                raw: Snapshot::default(),
                faults: 0,
            },
            clock: None,
            raised: CounterSet::EMPTY,
            moved: CounterSet::EMPTY,
            health: Health::Unavailable(Reason::StateLost),
            last_fault: Reason::StateLost,
        }
    }

    /// Whether the device must be armed again before it can be trusted.
    pub fn state_lost(&self) -> bool {
        self.health == Health::Unavailable(Reason::StateLost)
    }

    /// Spoils every open span.
    pub fn fault(&mut self, reason: Reason) {
        self.now.faults = self.now.faults.wrapping_add(1);
        self.last_fault = reason;
    }

    /// Forgets the device's state, and spoils every open span with `reason`.
    pub fn invalidate(&mut self, reason: Reason) {
        self.fault(reason);
        self.health = Health::Unavailable(Reason::StateLost);
    }

    /// Forgets what was learnt about the events.
    pub fn forget_events(&mut self) {
        self.moved = CounterSet::EMPTY;
    }

    /// Takes the baseline of a device that has just been armed.
    pub fn open<P>(&mut self, pmu: &mut P, health: Health) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        self.clock = pmu.clock();
        self.now.raw = pmu.snapshot()?;
        self.raised = CounterSet::EMPTY;
        self.health = health;
        Ok(())
    }

    /// Reads the counters and adds what they counted since the last reading.
    pub fn advance<P>(&mut self, pmu: &mut P, in_use: CounterSet) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let has_flags = pmu.capabilities().overflow_flags;
        let mut clock = pmu.clock();
        let mut raw = pmu.snapshot::<N>()?;
        self.raised = self.raised | (raw.overflow & in_use);
        let mut elapsed = None;
        if !self.raised.is_empty() {
            // The next interval's proof needs flags that were cleared before its first values.
            pmu.clear_overflow(self.raised)?;
            clock = pmu.clock();
            raw = pmu.snapshot()?;
        }
        if !self.raised.is_empty() || !has_flags {
            elapsed = self.ticks_until_now(pmu)?;
        }

        // Checked last, so that it vouches for everything read above.
        let health = match pmu.check()? {
            _ if raw.state_lost || self.state_lost() => Health::Unavailable(Reason::StateLost),
            health => health,
        };
        let before = core::mem::replace(&mut self.health, health);
        match (before, health) {
            (_, Health::Unavailable(reason)) | (Health::Unavailable(reason), _) => {
                self.fault(reason);
            }
            _ => {
                let steady = before == Health::Counting && health == Health::Counting;
                for counter in in_use.iter() {
                    let spec = pmu.spec(counter);
                    let count = spec.width.count_between(
                        self.now.raw.value(counter).unwrap_or_default(),
                        raw.value(counter).unwrap_or_default(),
                        if has_flags { self.flag(counter, raw.overflow) } else { Flag::Unknown },
                        elapsed.and_then(|ticks| spec.peak?.most_in(ticks)),
                    );
                    self.add(counter, count, steady);
                }
            }
        }
        self.now.raw = raw;
        self.clock = clock;
        self.raised = CounterSet::EMPTY;
        Ok(())
    }

    /// Time from before the last reading until after the one just taken, which encloses both
    /// however long the code was held up between any two accesses.
    fn ticks_until_now<P: PmuCounters>(&self, pmu: &mut P) -> PmuResult<Option<u64>, P> {
        if let Some(earlier) = self.clock {
            return Ok(pmu.clock().and_then(|now| now.checked_sub(earlier)));
        }
        let after = pmu.snapshot::<0>()?;
        let wrapped = (self.raised | after.overflow).contains(Counter::CYCLES);
        Ok(after.cycles.checked_sub(self.now.raw.cycles).filter(|_| !wrapped))
    }

    fn flag(&self, counter: Counter, overflow: CounterSet) -> Flag {
        if (self.raised - self.now.raw.overflow).contains(counter) {
            Flag::RaisedBetween
        } else if (self.raised | overflow).contains(counter) {
            Flag::Unknown
        } else {
            Flag::Clear
        }
    }

    fn add(&mut self, counter: Counter, count: Count, steady: bool) {
        match count.even_if_inexact() {
            Ok(events) => {
                if events != 0 {
                    self.moved = self.moved.with(counter);
                }
                let doubtful = !steady || count.exact().is_none();
                let tally = self.now.tally_mut(counter);
                tally.total = tally.total.wrapping_add(events);
                tally.doubts = tally.doubts.wrapping_add(doubtful.into());
            }
            Err(reason) => self.invalidate(reason),
        }
    }

    /// What `counter` counted from `mark` to the last reading.
    pub fn since(&self, mark: &Mark<V, N>, counter: Counter, confirmed: bool) -> Count {
        if self.now.faults != mark.faults {
            return Count::Unavailable(self.last_fault);
        }
        if !confirmed && !self.moved.contains(counter) {
            return Count::Unavailable(Reason::EventUnconfirmed);
        }
        let (earlier, later) = (mark.tally(counter), self.now.tally(counter));
        let events = later.total.wrapping_sub(earlier.total);
        let count = if later.doubts == earlier.doubts {
            Count::Exact(events)
        } else {
            Count::AtLeast(events)
        };
        let reading = |mark: &Mark<V, N>| mark.raw.events.get(counter.index()).copied();
        match (reading(mark), reading(&self.now)) {
            (Some(earlier), Some(later)) => later.allow_for_multiplexing(earlier, count),
            _ => count,
        }
    }
}
