//! The decoder, on records that are spelled from docs/capture-format.md and not by our writer.
//! These are of format 1, apart from those in `format_2`.

mod counts;
mod format_2;
mod losses;

use alloc::vec;

use pmu_traits::Count::{self, AtLeast, Exact, Unavailable};
use pmu_traits::{Outcome, Reason};

use super::*;

// A description's state.
const START: u32 = 0;
const REPEAT: u32 = 1;
const STOP: u32 = 2;
const BROKEN: u32 = 3;

// A ring record's flags.
const FRESH: u32 = 1 << 8;
const GAP: u32 = 1 << 9;
const TORN: u32 = 1 << 10;

const NOISE: [u32; 3] = [0; 3];

fn record(kind: u32, body: &[u32]) -> Vec<u32> {
    let low = kind << 12 | (body.len() as u32 + 1);
    let sum =
        body.iter().fold(0_u32, |sum, &word| sum.wrapping_add(word).wrapping_mul(0x9B9B_9B9B));
    [&[(sum >> 16).wrapping_sub(low) << 16 | low], body].concat()
}

/// A ring record with a clock of 1 kHz. `tallies` are its samples, spans, damaged words and hits.
fn ring_of(core: u32, flags: u32, tallies: [u32; 4]) -> Vec<u32> {
    record(1, &[&[0x554D_5089, 0x676E_6972, 1, flags, core, 1000][..], &tallies].concat())
}

fn ring(flags: u32) -> Vec<u32> {
    ring_of(0, flags, [0; 4])
}

/// A cycle counter, and a 16-bit event counter that rises at most once in a tick of `peak_hz`.
#[derive(Clone, Copy)]
struct Pmu {
    run: u32,
    run_tag: u32,
    time_high: u32,
    cycle_bits: u32,
    event: u32,
    confirmed: bool,
    value_words: u32,
    peak_hz: u32,
}

const PMU: Pmu = Pmu {
    run: 0,
    run_tag: 0,
    time_high: 0,
    cycle_bits: 48,
    event: 7,
    confirmed: true,
    value_words: 1,
    peak_hz: 0,
};

impl Pmu {
    fn describe(self, state: u32, next_sample: u32) -> Vec<u32> {
        let Self { run, time_high, .. } = self;
        let fixed = [state | self.run_tag << 3, run, next_sample, time_high, time_high];
        let device = [1 << 16 | self.value_words << 8, 0, 0, 0, 0, 0, self.peak_hz, 0, 0, 0, 0];
        let cycles = [0x180 | self.cycle_bits, u32::MAX, 0, 1 << 16, 0];
        let event = [u32::from(self.confirmed) << 7 | 16, self.event, 0, 1 << 16, 0];
        record(2, &[&fixed[..], &device, &cycles, &event].concat())
    }

    fn sample(self, number: u32, time: u32, cycles: u64, value: &[u32], marks: u32) -> Vec<u32> {
        let tag = number << 22 | self.run_tag << 19 | marks | (cycles >> 32) as u32;
        record(3, &[&[time, cycles as u32], value, &[tag]].concat())
    }

    /// Sample `number` of a run with 10 ticks, 100 cycles and 3 events in each interval.
    fn steady(self, number: u32) -> Vec<u32> {
        self.sample(number, 50 + 10 * number, (100 * number).into(), &[3 * number], 0)
    }
}

#[derive(Debug, Default)]
struct Decoded {
    /// Each one's length and counts, and whether it spans a gap.
    intervals: Vec<(u64, Vec<Count>, bool)>,
    totals: Vec<Vec<Count>>,
    outcomes: Vec<Outcome>,
    times: Vec<u64>,
    sources: Vec<Source>,
    spans: Vec<Span>,
    hits: Vec<u64>,
    before_the_end: Statistics,
    statistics: Statistics,
}

fn bytes_of(records: &[Vec<u32>]) -> Vec<u8> {
    records.iter().flatten().flat_map(|word| word.to_le_bytes()).collect()
}

fn decode(records: &[Vec<u32>]) -> Decoded {
    let (mut decoder, mut decoded) = (Decoder::new(), Decoded::default());
    let mut take = |item: Item<'_>| match item {
        Item::Sample(Sample { time, interval, .. }) => {
            decoded.times.push(time);
            decoded.intervals.extend(interval.map(|it| (it.ticks, it.counts.into(), it.spans_gap)));
        }
        Item::Run(run) => {
            decoded.totals.push(run.totals.into());
            decoded.outcomes.push(run.outcome);
            decoded.sources.push(run.source.clone());
        }
        Item::Span(span) => decoded.spans.push(span.clone()),
        Item::Hit(hit) => decoded.hits.push(hit.record.address),
    };
    decoder.push(&bytes_of(records), &mut take).unwrap();
    let before_the_end = decoder.statistics();
    let statistics = decoder.finish(&mut take).unwrap();
    Decoded { before_the_end, statistics, ..decoded }
}

/// Decodes `middle` between a start and a stop that expects sample `next`.
fn run(pmu: Pmu, middle: &[Vec<u32>], next: u32) -> Decoded {
    decode(&[ring(FRESH), pmu.describe(START, 0), middle.concat(), pmu.describe(STOP, next)])
}

#[test]
fn the_first_ring_record_does_not_depend_on_how_bytes_arrive() {
    let newer = [&MAGIC[..], &[3], &ring(0), &NOISE].concat();
    for (kind, expected) in [(1, Err(DecodeError::UnknownVersion(3))), (9, Ok(()))] {
        let bytes: Vec<_> = record(kind, &newer).into_iter().flat_map(u32::to_le_bytes).collect();
        for size in [1, bytes.len()] {
            let mut decoder = Decoder::new();
            let pushed = bytes.chunks(size).try_for_each(|piece| decoder.push(piece, &mut |_| ()));
            assert_eq!(pushed, expected);
        }
    }
}
