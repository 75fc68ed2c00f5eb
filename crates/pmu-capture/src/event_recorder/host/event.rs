//! What the decoders yield.

use crate::event_recorder::id;
use crate::event_recorder::layout::words_at;
use crate::event_recorder::record::sample_records;

/// The most data that an event can have.
pub(super) const MAX_DATA_BYTES: usize = 256;
/// The counters in a sample: a U55's or U65's, and a U85's.
pub(super) const SAMPLE_COUNTERS: [usize; 2] = [4, 8];

/// A sample, or any other event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// An Ethos-U PMU sample.
    Sample(&'a Sample),
    /// Anything else.
    Event(Event<'a>),
}

/// A whole event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    /// As [`Sample::time`].
    pub time: u64,
    /// The component, then the message: see [`id`].
    pub id: u16,
    /// Whether an exception handler recorded it.
    pub in_handler: bool,
    /// Its data, or its two or four values as little-endian words.
    pub data: &'a [u8],
}

/// An Ethos-U PMU sample. Counts run from the start of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// The recorder's time. The low half is as recorded, and the high half counts its wraps.
    pub time: u64,
    /// The NPU's cycle counter.
    pub cycles: u64,
    /// The offset reached in the command stream.
    pub qread: u32,
    /// The NPU's STATUS register.
    pub status: u32,
    counters: usize,
    pairs: [[u32; 2]; 8],
}

impl Sample {
    /// For each of the four or eight counters: its event's position in Arm's C enum, and its count.
    pub fn counters(&self) -> &[[u32; 2]] {
        self.pairs.get(..self.counters).unwrap_or_default()
    }

    /// From the two values of each of its records.
    pub(super) fn new(time: u64, counters: usize, values: impl Fn(usize) -> [u32; 2]) -> Self {
        let ([low, high], [qread, status]) = (values(0), values(1));
        let mut pairs = [[0; 2]; 8];
        for (counter, pair) in pairs.iter_mut().enumerate().take(counters) {
            *pair = values(sample_records(counter));
        }
        let cycles = u64::from(high) << 32 | u64::from(low);
        Self { time, cycles, qread, status, counters, pairs }
    }
}

/// The number of counters, if an event with this identifier and this much data is a sample.
pub(super) fn counters_in(event_id: u16, bytes: usize) -> Option<usize> {
    let fits = |&counters: &usize| event_id == id::SAMPLE && bytes == 8 * sample_records(counters);
    SAMPLE_COUNTERS.into_iter().find(fits)
}

impl Event<'_> {
    pub(super) fn to_sample(self) -> Option<Sample> {
        let values = |record| words_at(self.data, 8 * record).unwrap_or_default();
        Some(Sample::new(self.time, counters_in(self.id, self.data.len())?, values))
    }

    /// The clock rate, if this is one of the recorder's events that give it.
    pub fn clock_hz(self) -> Option<u32> {
        match (self.id, words_at(self.data, 0)?) {
            (id::INITIALISED, [_, hz]) | (id::CLOCK_CHANGED, [hz, _]) => Some(hz),
            _ => None,
        }
    }
}
