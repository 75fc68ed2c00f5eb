//! The real writer's stores, replayed one at a time between the real reader's loads.

mod stream;
mod writing;

extern crate std;

use core::cell::RefCell;
use core::convert::Infallible;
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU32;
use std::boxed::Box;
use std::vec::Vec;

use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as READS, NPU_ACTIVE};
use pmu_mock::EthosUModel;
use pmu_traits::source::Listener;
use pmu_traits::{Clock, Count, FnClock, Health, Outcome};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::decode::{Decoder, Item};
use crate::testing::Sampler;
use crate::track::{Call, CallCount, SpanTrack, Stage, Verdict};
use crate::{Options, Recorder, Ring, RingReader, TargetMemory, exclusively};

const STOP: Stage = Stage::Stop(Outcome::Whole, None);
const WORDS: usize = 128;
/// Where the NPU's event counters start.
const START: u64 = 1 << 30;

/// What the writer does to its ring, by address.
#[derive(Clone, Copy)]
enum Step {
    Store(usize, u32),
    Clean(usize, usize),
}

/// Which words reach memory only when they are cleaned. The others get there at once.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cached {
    Nothing,
    Control,
    Records,
}

std::thread_local! {
    static STEPS: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn note_store(word: &AtomicU32, value: u32) {
    STEPS.with_borrow_mut(|steps| steps.push(Step::Store(word.as_ptr().addr(), value)));
}

fn note_clean(address: usize, bytes: usize) {
    STEPS.with_borrow_mut(|steps| steps.push(Step::Clean(address, bytes)));
}

/// The index and value of each word that reaches memory, in order.
fn stores_to_memory(base: usize, cached: Cached) -> Vec<(usize, u32)> {
    let (mut cache, mut stores) = ([0; 16 + WORDS], Vec::new());
    for step in STEPS.take() {
        match step {
            Step::Store(address, value) => {
                let index = (address - base) / 4;
                cache[index] = value;
                if cached != if index < 16 { Cached::Control } else { Cached::Records } {
                    stores.push((index, value));
                }
            }
            // Downwards, since a cache line arrives whole and so never shows `head` before `claim`.
            Step::Clean(address, bytes) => {
                let cleaned = (address - base) / 4..(address + bytes - base) / 4;
                stores.extend(cleaned.rev().map(|index| (index, cache[index])));
            }
        }
    }
    stores
}

/// What sample `number` counts, so that a sample shows whether it is whole.
fn reads_before(number: u64) -> u64 {
    number * number
}

/// Writes spans that carry their names, and checks each at once.
struct Spans<C, const N: usize>(SpanTrack<C, N>);

impl<C: Clock, const N: usize> Spans<C, N> {
    fn new(recorder: Recorder<C>) -> Self {
        struct Deaf;
        impl Listener for Deaf {
            fn check(&self) -> bool {
                true
            }
        }

        let mut spans = Self(SpanTrack::reserve(recorder, &Deaf).unwrap()());
        let setup = spans.0.set_up(false);
        (0..N).for_each(|place| setup.push_judged(READS, place, None));
        spans.check();
        spans
    }

    fn write(&mut self, name: &str, counts: &[CallCount; N]) {
        let call = Call { start: self.0.now(), end: self.0.now(), ..Call::default() };
        exclusively(|lock| {
            self.0.span(lock, &call, Some(name), crate::track::Counted::Any(counts))
        });
        self.check();
    }

    fn check(&mut self) {
        let verdict = Verdict { health: Health::Counting, unconfirmed: 0, awaits_stream: false };
        exclusively(|lock| {
            self.0.describe_if_due(lock, false);
            self.0.check(lock, &verdict);
        });
    }
}

/// Writes `samples`, with a span after those that `spans` picks, and returns each store's word
/// index and value. The last sample is the run's stop, so there are two or more.
fn record(samples: u64, spans: u64, cached: Cached) -> Vec<(usize, u32)> {
    let ring: &Ring<WORDS> = Box::leak(Box::default());
    let model = EthosUModel::u55();
    STEPS.take();
    let clean_cache = (cached != Cached::Nothing).then_some(note_clean as _);
    let clock = FnClock::from_closure(NonZeroU32::MAX, || model.cycles() as u64);
    let recorder = ring.open_with(clock, Options { clean_cache, ..Options::default() });
    let mut regions = Spans::new(recorder);
    let mut sampler = Sampler::start(&model, [NPU_ACTIVE, READS], recorder);
    for number in 1..samples {
        if spans >> (number % 64) & 1 != 0 {
            regions.write("span", &[CallCount::default()]);
        }
        model.infer(1000, &[(READS, reads_before(number) - reads_before(number - 1))]);
        if number + 1 < samples {
            sampler.sample()
        } else {
            sampler.checkpoint(STOP, Health::Counting)
        }
    }
    stores_to_memory(core::ptr::from_ref(ring).addr(), cached)
}

/// Lets the writer make some stores before each word that the reader loads.
struct Racing<I> {
    memory: [u32; 16 + WORDS],
    stores: std::vec::IntoIter<(usize, u32)>,
    pace: I,
}

impl<I> Racing<I> {
    fn let_writer_run(&mut self, stores: usize) {
        self.stores.by_ref().take(stores).for_each(|(index, value)| self.memory[index] = value);
    }
}

impl<I: Iterator<Item = usize>> TargetMemory for Racing<I> {
    type Error = Infallible;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Infallible> {
        for (index, word) in (address as usize / 4..).zip(words) {
            let stores = self.pace.next().unwrap();
            self.let_writer_run(stores);
            *word = self.memory[index];
        }
        Ok(())
    }
}

#[test]
fn a_restart_during_a_read_leaves_the_core_and_size_known() {
    let (core, claim) = (4, 11);
    let mut stores = record(2, 0, Cached::Nothing);
    stores.push((core, 7));
    // The writer finishes before the control words are read, and restarts just after them.
    let pace = [stores.len()].into_iter().chain([0; 15]).chain(core::iter::repeat(1));
    stores.push((claim, 0));
    let mut target = Racing { memory: [0; 16 + WORDS], stores: stores.into_iter(), pace };
    let mut reader = RingReader::new(0);
    assert_eq!(reader.poll(&mut target, &mut [0; 255], |_| Ok(())), Ok(0));
    assert_eq!((reader.core(), reader.words()), (7, WORDS));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_sample_is_torn_doubled_reordered_or_invented(
        samples in 2..150u64,
        spans in any::<u64>(),
        cached in prop::sample::select(&[Cached::Nothing, Cached::Control, Cached::Records][..]),
        pace in prop::collection::vec(prop_oneof![60 => Just(0usize), 20 => 1..3usize, 1 => 0..400usize], 1..300),
    ) {
        let stores = record(samples, spans, cached).into_iter();
        let mut target = Racing { memory: [0; 16 + WORDS], stores, pace: pace.into_iter().cycle() };
        let (mut reader, mut stream) = (RingReader::new(0), Vec::new());
        let mut finished = false;
        while !finished {
            finished = target.stores.len() == 0;
            // It fails only until the ring is open.
            let polled = reader.poll(&mut target, &mut [0; 255], |words| {
                stream.extend(words.iter().flat_map(|word| word.to_le_bytes()));
                Ok(())
            });
            prop_assert!(polled.is_ok() || stream.is_empty());
            target.let_writer_run(1);
        }

        let mut numbers = Vec::new();
        let mut take = |item: Item<'_>| {
            let Item::Sample(sample) = item else { return };
            let number = (sample.values[1] - START) / 1000;
            assert_eq!(sample.values[1..], [START + 1000 * number, START + reads_before(number)]);
            assert_eq!(sample.time / 1000, number);
            if let (Some(interval), Some(&last)) = (sample.interval, numbers.last()) {
                assert_eq!(interval.counts[2], Count::Exact(reads_before(number) - reads_before(last)));
                assert!(interval.spans_gap || number == last + 1);
            }
            numbers.push(number);
        };
        let mut decoder = Decoder::new();
        decoder.push(&stream, &mut take).unwrap();
        let statistics = decoder.finish(&mut take).unwrap();
        prop_assert!(numbers.is_sorted_by(|a, b| a < b));
        prop_assert_eq!(numbers.last(), Some(&(samples - 1)));
        prop_assert_eq!(statistics.samples + statistics.lost_samples, samples);
        let spans_written = (1..samples).filter(|number| spans >> (number % 64) & 1 != 0).count();
        prop_assert_eq!(statistics.spans + statistics.lost_spans, spans_written as u64);
        prop_assert_eq!((statistics.damaged, statistics.restarts, statistics.unknown_records), (0, 0, 0));
    }
}
