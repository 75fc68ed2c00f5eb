//! Reads a sample's words, and judges what two samples prove.

use alloc::vec::Vec;

use pmu_traits::wrap::{Flag, Width};
use pmu_traits::{Count, Counter, Reason};

use crate::record::{Column, Description, Fields, SAMPLE_FIXED_WORDS, SampleTag};

/// Below this, 47 bits of cycles cannot pass at any clock rate up to 10 GHz.
const WIDE_CYCLES_SECONDS: u64 = (1 << 47) / 10_000_000_000;

/// A sample's values, one for each column.
#[derive(Debug)]
pub(super) struct Reading {
    pub time: u64,
    tag: SampleTag,
    cycles: u64,
    pub values: Vec<u64>,
    /// Time running and time enabled, from a source that multiplexes.
    times: Vec<(u64, u64)>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { time: 0, tag: SampleTag(0), cycles: 0, values: Vec::new(), times: Vec::new() }
    }
}

impl Reading {
    pub fn is_lost(&self) -> bool {
        self.tag.lost()
    }
}

/// The layout of a source's samples, and the clocks that bound their intervals.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    context_words: usize,
    value_words: usize,
    lanes: usize,
    clock_hz: u32,
    peak_clock_hz: u32,
}

impl Rules {
    pub fn new(description: &Description, clock_hz: u32) -> Self {
        let Description { context_words, value_words, lanes, peak_clock_hz, .. } = *description;
        Self { context_words, value_words, lanes, clock_hz, peak_clock_hz }
    }

    /// The tag of a sample, if it has this layout.
    pub fn tag_of(&self, body: &[u32]) -> Option<SampleTag> {
        let words = SAMPLE_FIXED_WORDS + self.context_words + self.value_words * self.lanes;
        body.last().filter(|_| body.len() + 1 == words).copied().map(SampleTag)
    }

    /// Reads a sample that has this layout into `reading`, and returns its context words.
    pub fn read<'a>(
        &self,
        body: &'a [u32],
        columns: &[Column],
        time_high: u32,
        reading: &mut Reading,
    ) -> &'a [u32] {
        let mut fields = Fields(body);
        reading.time = u64::from(time_high) << 32 | u64::from(fields.word().unwrap_or(0));
        let context = fields.words(self.context_words).unwrap_or_default();
        let cycles_low = fields.word().unwrap_or(0);
        let lanes = fields.words(self.value_words * self.lanes).unwrap_or_default();
        let tag = fields.word().unwrap_or(0);
        reading.tag = SampleTag(tag);
        reading.cycles = u64::from(reading.tag.cycles_high()) << 32 | u64::from(cycles_low);
        reading.values.clear();
        reading.times.clear();
        for column in columns {
            let mut lane =
                Fields(lanes.get(column.counter.index() * self.value_words..).unwrap_or_default());
            let value = match (column.counter, self.value_words) {
                (Counter::CYCLES, _) => Some(reading.cycles),
                (_, 1) => lane.word().map(u64::from),
                _ => lane.wide(),
            };
            reading.values.push(value.unwrap_or(0));
            if self.value_words == 6 {
                let times =
                    lane.wide().zip(lane.wide()).filter(|_| column.counter != Counter::CYCLES);
                reading.times.push(times.unwrap_or_default());
            }
        }
        context
    }

    /// What each column counted between two readings.
    pub fn count(
        &self,
        columns: &[Column],
        earlier: &Reading,
        later: &Reading,
        spans_gap: bool,
        counts: &mut Vec<Count>,
    ) {
        counts.clear();
        if later.is_lost() {
            return counts.resize(columns.len(), Count::Unavailable(Reason::StateLost));
        }
        // A missing sample may have been one that found a flag and cleared it.
        let flags_prove = !(earlier.tag.wrap() || later.tag.wrap() || spans_gap);
        let flag = if flags_prove { Flag::Clear } else { Flag::Unknown };
        let ticks = later.time.saturating_sub(earlier.time);
        let cycle_counter = columns.iter().find(|column| column.counter == Counter::CYCLES);
        let wide_cycles = cycle_counter
            .filter(|column| column.spec.width >= Width::BITS_48)
            .map(|column| self.wide_cycles(column, earlier.cycles, later.cycles, flag, ticks));
        let bound = match self.peak_clock_hz {
            _ if flags_prove => None,
            0 => wide_cycles.and_then(Count::exact),
            hz => (u128::from(ticks) + 1)
                .checked_mul(hz.into())
                .and_then(|scaled| scaled.checked_div(self.clock_hz.into()))
                .and_then(|ticks| u64::try_from(ticks + 1).ok()),
        };

        let values = earlier.values.iter().zip(&later.values);
        counts.extend(columns.iter().zip(values).enumerate().map(
            |(index, (column, (&before, &after)))| {
                let width = column.spec.width;
                // The clock is not read at the same instant as the counter. With interrupts masked in
                // between, half a wrap is ample allowance for that.
                let at_most = bound
                    .and_then(|ticks| column.spec.peak?.most_in(ticks))
                    .and_then(|most| most.checked_add(width.max_value() / 2));
                let count = match wide_cycles {
                    Some(cycles) if column.counter == Counter::CYCLES => cycles,
                    _ => width.count_between(before, after, flag, at_most),
                };
                let count = if earlier.tag.paused() || later.tag.paused() {
                    count + Count::AtLeast(0)
                } else {
                    count
                };
                match (earlier.times.get(index), later.times.get(index)) {
                    (Some(a), Some(b)) => {
                        count.extrapolate(b.0.wrapping_sub(a.0), b.1.wrapping_sub(a.1))
                    }
                    _ => count,
                }
            },
        ));
    }

    /// A sample holds 48 bits of a wide cycle counter, which only a reset takes backwards.
    fn wide_cycles(
        &self,
        column: &Column,
        earlier: u64,
        later: u64,
        flag: Flag,
        ticks: u64,
    ) -> Count {
        let delta = Width::BITS_48.delta(earlier, later);
        let is_short = ticks < WIDE_CYCLES_SECONDS * u64::from(self.clock_hz);
        let unflagged_wrap =
            column.spec.width == Width::BITS_48 && flag == Flag::Clear && later < earlier;
        if unflagged_wrap || is_short && delta >= 1 << 47 {
            Count::Unavailable(Reason::StateLost)
        } else if is_short {
            Count::Exact(delta)
        } else {
            Count::AtLeast(delta)
        }
    }
}
