//! Rings to sample into, and what they decode to.
// Each test file uses some of it.
#![allow(unused)]

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pmu_profile::capture::decode::{Decoder, Item, Profile, Source, Statistics};
use pmu_profile::capture::record::HitRecord;
use pmu_profile::{Drain, Options, Recorder, Ring};
use pmu_traits::{Clock, CommandStream, Count, Outcome};

/// A clock that a test moves.
#[derive(Clone, Copy)]
pub struct TestClock(&'static AtomicU64);

impl TestClock {
    pub const HZ: u32 = 1_000_000_000;

    pub fn new() -> Self {
        Self(Box::leak(Box::default()))
    }

    pub fn pass(self, nanoseconds: u64) {
        self.0.fetch_add(nanoseconds, Relaxed);
    }
}

impl Clock for TestClock {
    fn now(&mut self) -> u64 {
        self.0.load(Relaxed)
    }

    fn hz(&self) -> NonZeroU32 {
        NonZeroU32::new(Self::HZ).unwrap()
    }
}

pub fn ring<const WORDS: usize, C: Clock>(clock: C, options: Options) -> Recorder<C> {
    Box::leak(Box::<Ring<WORDS>>::default()).open_with(clock, options)
}

pub fn drained<C>(recorder: &Recorder<C>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Drain::new(recorder).write_to(&mut bytes).unwrap();
    bytes
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub device: String,
    pub time: u64,
    pub context: Vec<u32>,
    pub values: Vec<u64>,
    pub counts: Option<Vec<Count>>,
    pub spans_gap: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub source: Source,
    pub samples: u64,
    pub inference: bool,
    pub stream: Option<CommandStream>,
    pub outcome: Outcome,
    pub totals: Vec<Count>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub profile: Profile,
    pub record: HitRecord<u64>,
    pub frames: Vec<u64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Capture {
    pub hits: Vec<Hit>,
    pub samples: Vec<Sample>,
    pub runs: Vec<Run>,
    pub spans: Vec<pmu_profile::capture::decode::Span>,
    pub statistics: Statistics,
}

impl Capture {
    pub fn of<C>(recorder: &Recorder<C>) -> Self {
        Self::decode(&drained(recorder), usize::MAX)
    }

    /// Decodes `bytes`, given in pieces of `piece` bytes.
    pub fn decode(bytes: &[u8], piece: usize) -> Self {
        let mut capture = Self::default();
        let mut take = |item: Item<'_>| match item {
            Item::Sample(sample) => capture.samples.push(Sample {
                device: sample.source.device.clone(),
                time: sample.time,
                context: sample.context.to_vec(),
                values: sample.values.to_vec(),
                counts: sample.interval.map(|interval| interval.counts.to_vec()),
                spans_gap: sample.interval.is_some_and(|interval| interval.spans_gap),
            }),
            Item::Run(run) => capture.runs.push(Run {
                source: run.source.clone(),
                samples: run.samples,
                inference: run.inference,
                stream: run.stream,
                outcome: run.outcome,
                totals: run.totals.to_vec(),
            }),
            Item::Hit(hit) => capture.hits.push(Hit {
                profile: hit.profile.clone(),
                record: hit.record,
                frames: hit.frames.to_vec(),
            }),
            Item::Span(span) => capture.spans.push(span.clone()),
            _ => {}
        };
        let mut decoder = Decoder::new();
        bytes.chunks(piece).for_each(|bytes| decoder.push(bytes, &mut take).unwrap());
        capture.statistics = decoder.finish(&mut take).unwrap();
        capture
    }

    /// The counts of one column, interval by interval.
    pub fn column(&self, index: usize) -> Vec<Count> {
        self.samples.iter().filter_map(|sample| Some(sample.counts.as_ref()?[index])).collect()
    }
}
