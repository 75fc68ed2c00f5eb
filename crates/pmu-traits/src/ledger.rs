//! Turns raw snapshots into 64-bit totals, and keeps account of what could not be proved.
//!
//! Each [`Ledger::advance`] judges the interval since the one before. A span is as good as the
//! worst interval inside it, so the ledger numbers the bad intervals, and remembers the last that
//! touched each counter. A span with no bad interval costs one comparison.
//!
//! Each event counter has the column of its number. If an event names the cycle counter, that
//! leaves the last column free for it.

mod since;

use core::mem::{replace, take};

use crate::selection::cycles_column;
use crate::wrap::Flag;
use crate::{
    Counter, CounterSet, CounterSpec, Health, PmuCounters, PmuResult, RawValue, Reason, Snapshot,
};
pub use since::Mark;

#[derive(Debug)]
pub(crate) struct Ledger<V: RawValue, const N: usize> {
    pub now: Mark<V, N>,
    raw: Snapshot<V, N>,
    /// The device's clock, read before `raw`.
    clock: Option<u64>,
    /// Every counter that runs. The cycle counter is a witness even if no event names it.
    in_use: CounterSet,
    lanes: usize,
    counts_cycles: bool,
    /// Flags seen since `raw`. Kept here because a bus error can follow their clearing.
    raised: CounterSet,
    /// Whether a counter went back with its flag clear. A bus error can follow that too.
    fell: bool,
    /// Counters that have moved, and those whose zero cannot be trusted until they do.
    moved: CounterSet,
    unconfirmed: CounterSet,
    /// The device's health at `raw`.
    health: Health,
    /// The last bad interval that left each column with a lower bound.
    last_doubt: [u32; N],
    /// The last bad interval that left no counts at all, and why.
    last_fault: (u32, Reason),
}

const LOST: Health = Health::Unavailable(Reason::StateLost);

impl<V: RawValue, const N: usize> Ledger<V, N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            now: Mark::default(),
            raw: Snapshot::default(),
            clock: None,
            in_use: CounterSet::EMPTY,
            lanes: 0,
            counts_cycles: false,
            raised: CounterSet::EMPTY,
            fell: false,
            moved: CounterSet::EMPTY,
            unconfirmed: CounterSet::EMPTY,
            health: LOST,
            last_doubt: [0; N],
            last_fault: (0, Reason::StateLost),
        }
    }

    /// Starts again, for `lanes` event counters of `pmu`, and perhaps an event on its cycle counter.
    #[inline]
    pub fn reconfigure(&mut self, pmu: &impl PmuCounters, lanes: usize, counts_cycles: bool) {
        let has_witness = pmu.capabilities().cycle_counter;
        let witness = if has_witness { CounterSet::CYCLES } else { CounterSet::EMPTY };
        self.in_use = CounterSet::first_events(lanes) | witness;
        (self.lanes, self.counts_cycles) = (lanes, counts_cycles);
        (self.moved, self.unconfirmed, self.health) = (CounterSet::EMPTY, CounterSet::EMPTY, LOST);
        self.now.generation = self.now.generation.wrapping_add(1);
    }

    /// Out of range for a cycle counter that is only a witness.
    #[inline(always)]
    pub fn column(&self, counter: Counter) -> usize {
        match counter {
            Counter::CYCLES if self.counts_cycles => cycles_column(N),
            Counter::CYCLES => N,
            _ => counter.index(),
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

    /// Takes note of flags that are raised, or that someone else is about to clear.
    #[inline(always)]
    pub fn note_raised(&mut self, counters: CounterSet) {
        self.raised = self.raised | (counters & self.in_use);
    }

    /// Takes the baseline of a device that has just been armed.
    pub fn open<P>(&mut self, pmu: &mut P, health: Health) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let mut reading = Reading::default();
        reading.take(pmu)?;
        self.rebase(&reading);
        self.health = if reading.raw.state_lost() { LOST } else { health };
        self.fell = false;
        self.unconfirmed = self.in_use - self.moved;
        self.confirm(pmu);
        Ok(())
    }

    #[inline(never)]
    fn confirm<P: PmuCounters>(&mut self, pmu: &P) {
        for counter in self.unconfirmed.iter() {
            if spec(pmu, counter).confirmed {
                self.unconfirmed = self.unconfirmed - CounterSet::of(counter);
            }
        }
    }

    /// Reads the counters and adds what they counted since the last reading.
    #[inline(always)]
    pub fn advance<P>(&mut self, pmu: &mut P) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        if !(pmu.capabilities().overflow_flags && (self.raised | self.unconfirmed).is_empty()) {
            return self.advance_in_any_case(pmu);
        }
        let (clock, raw) = (pmu.clock(), pmu.snapshot()?);
        if !(raw.overflow & self.in_use).is_empty() {
            self.note_raised(raw.overflow);
            return self.advance_past_flags(pmu);
        }
        self.add_unwrapped(&raw);
        self.clock = clock;
        // Checked last, so that it vouches for everything read above.
        let health = pmu.check()?;
        if self.fell || health != Health::Counting || self.health != Health::Counting {
            self.take_health(health);
        }
        Ok(())
    }

    /// The usual interval: with no wrap, widths and rates do not matter.
    #[inline(always)]
    fn add_unwrapped(&mut self, raw: &Snapshot<V, N>) {
        let (cycles, fell) = raw.cycles.overflowing_sub(replace(&mut self.raw.cycles, raw.cycles));
        if fell {
            self.fell = true;
        }
        if self.counts_cycles
            && let Some(total) = self.now.totals.get_mut(cycles_column(N))
        {
            *total = total.wrapping_add(cycles);
        }
        unrolled(
            N,
            #[inline(always)]
            |lane| {
                if lane < self.lanes
                    && let Some(total) = self.now.totals.get_mut(lane)
                    && let (Some(last), Some(new)) =
                        (self.raw.events.get_mut(lane), raw.events.get(lane))
                {
                    match new.value().checked_sub(replace(last, *new).value()) {
                        Some(events) => *total = total.wrapping_add(events),
                        None => self.fell = true,
                    }
                }
            },
        );
        if raw.state_lost() {
            self.health = LOST;
        }
        self.raw.overflow = raw.overflow;
        self.take_times();
    }

    /// [`advance`](Self::advance) without its short cut, which is all that a rare reading needs.
    #[inline(never)]
    pub fn advance_in_any_case<P>(&mut self, pmu: &mut P) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let mut reading = Reading::default();
        reading.take(pmu)?;
        self.note_raised(reading.raw.overflow);
        if self.raised.is_empty() {
            self.judge(pmu, &reading)
        } else {
            self.advance_past_flags(pmu)
        }
    }

    #[inline(never)]
    fn advance_past_flags<P: PmuCounters<Value = V>>(&mut self, pmu: &mut P) -> PmuResult<(), P> {
        // The next interval's proof needs flags that were cleared before its first values.
        pmu.clear_overflow(self.raised)?;
        let mut reading = Reading::default();
        reading.take(pmu)?;
        self.judge(pmu, &reading)
    }

    #[inline(never)]
    fn judge<P>(&mut self, pmu: &mut P, reading: &Reading<V, N>) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        let flags_vouch = pmu.capabilities().overflow_flags && self.raised.is_empty();
        let elapsed = if flags_vouch { None } else { self.ticks_until_now(pmu)? };
        let health = check(pmu)?;
        if self.take_health(if reading.raw.state_lost() { LOST } else { health }) {
            self.add_each(pmu, &reading.raw, elapsed);
        }
        self.rebase(reading);
        if !pmu.capabilities().cycle_counter {
            // Such a device confirms its zeros only once it has seen something counted.
            self.confirm(pmu);
        }
        Ok(())
    }

    /// Judges the last interval by the health at both its ends, and says whether it has counts.
    #[cold]
    #[inline(never)]
    fn take_health(&mut self, health: Health) -> bool {
        let health = if self.state_lost() { LOST } else { health };
        match (replace(&mut self.health, health), health, take(&mut self.fell)) {
            (_, Health::Unavailable(reason), _) | (Health::Unavailable(reason), ..) => {
                self.fault(reason);
            }
            // Only a reset or a write takes a counter back without raising its flag.
            (.., true) => self.invalidate(Reason::StateLost),
            (Health::Counting, Health::Counting, _) => return true,
            _ => {
                self.last_doubt = [self.next_bad_interval(); N];
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn add_each<P: PmuCounters>(&mut self, pmu: &P, raw: &Snapshot<V, N>, elapsed: Option<u64>) {
        let has_flags = pmu.capabilities().overflow_flags;
        for counter in self.in_use.iter() {
            let spec = spec(pmu, counter);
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
            if events != 0 {
                self.moved = self.moved.with(counter);
                self.unconfirmed = self.unconfirmed - self.moved;
            }
            let column = self.column(counter);
            if let Some(total) = self.now.totals.get_mut(column) {
                *total = total.wrapping_add(events);
            }
            if count.exact().is_none() {
                let interval = self.next_bad_interval();
                self.last_doubt.get_mut(column).into_iter().for_each(|last| *last = interval);
            }
        }
    }

    #[inline(always)]
    fn rebase(&mut self, reading: &Reading<V, N>) {
        (self.raw, self.clock, self.raised) = (reading.raw, reading.clock, CounterSet::EMPTY);
        self.take_times();
    }

    #[inline(always)]
    fn take_times(&mut self) {
        if size_of::<V::Times>() == 0 {
            return;
        }
        for (times, value) in self.now.times.iter_mut().zip(&self.raw.events) {
            *times = value.times();
        }
    }

    /// Time from before the last reading until after the one just taken, which encloses both
    /// however long the code was held up between any two accesses.
    #[inline(always)]
    fn ticks_until_now<P: PmuCounters>(&self, pmu: &mut P) -> PmuResult<Option<u64>, P> {
        if let Some(now) = pmu.clock() {
            return Ok(self.clock.and_then(|earlier| now.checked_sub(earlier)));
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

    #[inline(always)]
    fn next_bad_interval(&mut self) -> u32 {
        self.now.bad_intervals = self.now.bad_intervals.wrapping_add(1);
        self.now.bad_intervals
    }

    /// Spoils every open span with `reason`.
    #[inline(always)]
    pub fn fault(&mut self, reason: Reason) {
        self.last_fault = (self.next_bad_interval(), reason);
    }
}

/// A loop whose first turns are unrolled even when optimising for size.
#[inline(always)]
fn unrolled(turns: usize, mut body: impl FnMut(usize)) {
    crate::unroll!(turn below turns, [0 1 2 3 4 5 6 7 8] => { body(turn) });
    (9..turns).for_each(body);
}

/// One copy of the driver's code, for the paths that are not in a hurry.
#[inline(never)]
pub(crate) fn spec(pmu: &impl PmuCounters, counter: Counter) -> CounterSpec {
    pmu.spec(counter)
}

/// As for [`spec`].
#[inline(never)]
pub(crate) fn check<P: PmuCounters>(pmu: &mut P) -> PmuResult<Health, P> {
    pmu.check()
}

#[derive(Default)]
struct Reading<V: RawValue, const N: usize> {
    clock: Option<u64>,
    raw: Snapshot<V, N>,
}

impl<V: RawValue, const N: usize> Reading<V, N> {
    /// In place, since a `Result` would be copied by a library call.
    #[inline(never)]
    fn take<P: PmuCounters<Value = V>>(&mut self, pmu: &mut P) -> PmuResult<(), P> {
        self.clock = pmu.clock();
        pmu.snapshot_into(&mut self.raw)
    }
}
