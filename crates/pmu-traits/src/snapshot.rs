//! Raw readings, which are cheap to take and are judged later.

use core::fmt::Debug;

use crate::{Count, Counter, CounterSet};

/// The counters as the hardware showed them. They start from no particular value and they wrap,
/// so only differences mean anything: see [`wrap`](crate::wrap).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Snapshot<V, const N: usize> {
    /// The cycle counter, read first; zero if there is none.
    pub cycles: u64,
    /// Event counters from 0 upwards. Those that were not configured hold nothing of use.
    pub events: [V; N],
    /// The overflow flags, read after the values.
    pub overflow: CounterSet,
    /// Whether the device's cheapest check shows that its state was lost. `false` proves nothing:
    /// [`PmuCounters::check`](crate::PmuCounters::check) is the full check.
    pub state_lost: bool,
}

impl<V: RawValue, const N: usize> Snapshot<V, N> {
    /// The raw value of `counter`, if the snapshot holds it.
    #[inline(always)]
    pub fn value(&self, counter: Counter) -> Option<u64> {
        match counter {
            Counter::CYCLES => Some(self.cycles),
            _ => self.events.get(counter.index()).map(|event| event.value()),
        }
    }
}

impl<V: RawValue, const N: usize> Default for Snapshot<V, N> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            cycles: 0,
            events: [V::default(); N],
            overflow: CounterSet::EMPTY,
            state_lost: false,
        }
    }
}

/// One event counter's reading: `u32`, `u64` or [`TimedValue`].
pub trait RawValue: Copy + Default + Debug {
    /// The counter's value.
    fn value(self) -> u64;

    /// Corrects `count`, taken from `earlier` to this reading, for time spent without a counter.
    #[inline(always)]
    fn allow_for_multiplexing(self, _earlier: Self, count: Count) -> Count {
        count
    }
}

impl RawValue for u32 {
    #[inline(always)]
    fn value(self) -> u64 {
        self.into()
    }
}

impl RawValue for u64 {
    #[inline(always)]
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
    fn value(self) -> u64 {
        self.value
    }

    fn allow_for_multiplexing(self, earlier: Self, count: Count) -> Count {
        count.extrapolate(
            self.running.wrapping_sub(earlier.running),
            self.enabled.wrapping_sub(earlier.enabled),
        )
    }
}
