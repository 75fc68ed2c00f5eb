//! Raw readings, which are cheap to take and are judged later.

use core::fmt::Debug;

use crate::ledger::USUAL_EVENTS;
use crate::selection::Columns;
use crate::{Count, Counter, CounterSet, Health, PmuCounters, PmuResult};

/// The counters as the hardware showed them. They start from no particular value and they wrap,
/// so only differences mean anything: see [`wrap`](crate::wrap).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Snapshot<V, const N: usize> {
    /// The cycle counter, read first; zero if there is none.
    pub cycles: u64,
    /// Event counters from 0 upwards. Those that were not configured hold nothing of use.
    pub events: [V; N],
    /// The overflow flags, read after the values.
    pub overflow: CounterSet,
    /// A word whose bit 0 is clear if the device's cheapest check shows that its state was lost:
    /// usually its control register. Ask [`state_lost`](Self::state_lost).
    pub control: u32,
}

impl<V: RawValue, const N: usize> Snapshot<V, N> {
    /// A snapshot of `pmu`.
    #[inline(always)]
    pub fn of<P: PmuCounters<Value = V> + ?Sized>(pmu: &mut P) -> PmuResult<Self, P> {
        let mut snapshot = Self::default();
        pmu.snapshot_into(&mut snapshot).map(|()| snapshot)
    }

    /// Whether the device's state is seen to be lost. `false` proves nothing:
    /// [`PmuCounters::check`](crate::PmuCounters::check) is the full check.
    #[inline]
    pub const fn state_lost(&self) -> bool {
        self.control & 1 == 0
    }

    /// The health that a check found, unless this shows that the state was lost.
    #[inline]
    pub fn limit(&self, health: Health) -> Health {
        if self.state_lost() && !health.is_lost() { Health::LOST } else { health }
    }

    /// How far each column has risen since `earlier`, unless one has gone back or passed a multiple
    /// of 2^32. With clear flags and a check that passed, the judge would call these exact.
    #[inline]
    pub(crate) fn rises_since(&self, earlier: &Self, events: usize) -> Option<[u32; N]> {
        let mut rises = [0; N];
        { *earlier }.rise_to(self, events, |column, rise| {
            rises.get_mut(column).into_iter().for_each(|place| *place = rise)
        })?;
        Some(rises)
    }

    /// Moves the cycles and the first `events` up to their `later` values, and gives `each` its
    /// column and its rise. It stops at the first that has no such rise. The cycles move last, so
    /// that they still bound the rest.
    #[inline(always)]
    pub(crate) fn rise_to<const M: usize>(
        &mut self,
        later: &Snapshot<V, M>,
        events: usize,
        mut each: impl FnMut(usize, u32),
    ) -> Option<()> {
        crate::unroll!(column below N => {
            // An idle counter seldom moves, so the first few are not asked whether they are in use.
            if column < Columns::of_cycles(N).min(USUAL_EVENTS) || column < events {
                let (own, later) = (self.events.get_mut(column)?, later.events.get(column)?);
                each(column, rise(own.value(), later.value())?);
                *own = *later;
            }
        });
        let cycles = rise(self.cycles, later.cycles)?;
        if Columns::of_cycles(N) >= events {
            each(Columns::of_cycles(N), cycles);
        }
        self.cycles = later.cycles;
        Some(())
    }

    /// The raw value of `counter`, if the snapshot holds it.
    #[inline]
    pub fn value(&self, counter: Counter) -> Option<u64> {
        match counter {
            Counter::CYCLES => Some(self.cycles),
            _ => self.events.get(counter.index()).map(|event| event.value()),
        }
    }
}

impl<V: RawValue, const N: usize> Default for Snapshot<V, N> {
    #[inline]
    fn default() -> Self {
        Self { cycles: 0, events: [V::default(); N], overflow: CounterSet::EMPTY, control: 1 }
    }
}

/// One event counter's reading: `u32`, `u64` or [`TimedValue`].
pub trait RawValue: Copy + Default + Debug {
    /// What a mark must remember of a reading besides its value.
    type Times: Copy + Debug;

    /// The times before any reading.
    const NO_TIMES: Self::Times;

    /// Whether events take turns on the counters, so that a count needs its times.
    const TAKES_TURNS: bool = size_of::<Self::Times>() != 0;

    /// The counter's value, with no bit set above its width.
    fn value(self) -> u64;

    /// The rest of the reading.
    #[inline]
    fn times(self) -> Self::Times {
        Self::NO_TIMES
    }

    /// The time for which the event has had a counter, and has been enabled.
    #[inline]
    fn running_and_enabled(_times: Self::Times) -> [u64; 2] {
        [0; 2]
    }

    /// Corrects a count between two readings for time spent without a counter.
    #[inline]
    fn allow_for_turns(count: Count, earlier: Self::Times, later: Self::Times) -> Count {
        if !Self::TAKES_TURNS {
            return count;
        }
        let [earlier, later] = [earlier, later].map(Self::running_and_enabled);
        count.extrapolate(later[0].wrapping_sub(earlier[0]), later[1].wrapping_sub(earlier[1]))
    }
}

impl RawValue for u32 {
    type Times = ();
    const NO_TIMES: () = ();

    #[inline]
    fn value(self) -> u64 {
        self.into()
    }
}

impl RawValue for u64 {
    type Times = ();
    const NO_TIMES: () = ();

    #[inline]
    fn value(self) -> u64 {
        self
    }
}

/// A reading from a source that takes turns on its counters, such as Linux perf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TimedValue {
    /// Events counted so far.
    pub value: u64,
    /// Time for which the event has been enabled.
    pub enabled: u64,
    /// The part of that time for which it had a counter.
    pub running: u64,
}

impl RawValue for TimedValue {
    type Times = [u64; 2];
    const NO_TIMES: [u64; 2] = [0; 2];

    fn value(self) -> u64 {
        self.value
    }

    fn times(self) -> [u64; 2] {
        [self.running, self.enabled]
    }

    fn running_and_enabled(times: [u64; 2]) -> [u64; 2] {
        times
    }
}

/// How far a value rose, unless it fell or passed a multiple of 2^32.
#[inline]
pub(crate) fn rise(earlier: u64, later: u64) -> Option<u32> {
    (later as u32).checked_sub(earlier as u32).filter(|_| (earlier ^ later) >> 32 == 0)
}
