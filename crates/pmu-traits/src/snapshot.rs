//! Raw readings, which are cheap to take and are judged later.

use core::fmt::Debug;

use crate::{Count, Counter, CounterSet};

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
    /// Whether the device's state is seen to be lost. `false` proves nothing:
    /// [`PmuCounters::check`](crate::PmuCounters::check) is the full check.
    #[inline(always)]
    pub const fn state_lost(&self) -> bool {
        self.control & 1 == 0
    }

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
        Self { cycles: 0, events: [V::default(); N], overflow: CounterSet::EMPTY, control: 1 }
    }
}

/// One event counter's reading: `u32`, `u64` or [`TimedValue`].
pub trait RawValue: Copy + Default + Debug {
    /// What a span must remember of a reading besides its value.
    type Times: Copy + Default + Debug;

    /// How many words a capture takes for it.
    const WORDS: usize;

    /// Passes each of those words to `put`, the least significant first.
    fn put_words(self, put: impl FnMut(u32));

    /// The counter's value, with no bit set above its width.
    fn value(self) -> u64;

    /// The rest of the reading.
    #[inline(always)]
    fn times(self) -> Self::Times {
        Self::Times::default()
    }

    /// Corrects a count between two readings for time spent without a counter.
    #[inline(always)]
    fn allow_for_multiplexing(count: Count, _earlier: Self::Times, _later: Self::Times) -> Count {
        count
    }
}

impl RawValue for u32 {
    type Times = ();
    const WORDS: usize = 1;

    #[inline(always)]
    fn put_words(self, mut put: impl FnMut(u32)) {
        put(self);
    }

    #[inline(always)]
    fn value(self) -> u64 {
        self.into()
    }
}

impl RawValue for u64 {
    type Times = ();
    const WORDS: usize = 2;

    #[inline(always)]
    fn put_words(self, mut put: impl FnMut(u32)) {
        put(self as u32);
        put((self >> 32) as u32);
    }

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
    /// Running, then enabled.
    type Times = (u64, u64);
    const WORDS: usize = 6;

    fn put_words(self, mut put: impl FnMut(u32)) {
        for field in [self.value, self.running, self.enabled] {
            field.put_words(&mut put);
        }
    }

    fn value(self) -> u64 {
        self.value
    }

    fn times(self) -> (u64, u64) {
        (self.running, self.enabled)
    }

    fn allow_for_multiplexing(count: Count, earlier: (u64, u64), later: (u64, u64)) -> Count {
        count.extrapolate(later.0.wrapping_sub(earlier.0), later.1.wrapping_sub(earlier.1))
    }
}
