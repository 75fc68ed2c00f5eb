//! The real writer's stores, replayed one at a time between the real reader's loads.

extern crate std;

use core::cell::RefCell;
use core::convert::Infallible;
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU32;
use std::boxed::Box;
use std::vec::Vec;

use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as READS, NPU_ACTIVE};
use ethosu_pmu::{EthosU, PmuCounters};
use pmu_mock::EthosUModel;
use pmu_traits::{Count, FnClock};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::decode::{Decoder, Item};
use crate::record::{DeviceName, Marks, SpanRecord};
use crate::{Attempt, Prepared, Ring, RingReader, TargetMemory, Track, exclusively};

const WORDS: usize = 128;

std::thread_local! {
    static STORES: RefCell<Vec<(usize, u32)>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn note_store(word: &AtomicU32, value: u32) {
    STORES.with_borrow_mut(|stores| stores.push((word.as_ptr().addr(), value)));
}

/// What sample `number` counts, so that a sample shows whether it is whole.
fn reads_before(number: u64) -> u64 {
    number * number
}

/// Writes `samples`, with a span after those that `spans` picks, and returns each store's word
/// index and value.
fn record(samples: u64, spans: u64) -> Vec<(usize, u32)> {
    let ring: &Ring<WORDS> = Box::leak(Box::default());
    let model = EthosUModel::u55();
    STORES.take();
    let recorder = ring.open(FnClock::new(NonZeroU32::MAX, || model.cycles() as u64));
    let mut npu = EthosU::probe(model.bus()).unwrap();
    let events = [NPU_ACTIVE, READS];
    npu.configure(None, &events).unwrap();
    let mut track = Track::<_, _, 2>::new(recorder, &npu, None, &events).unwrap();
    let health = npu.arm().unwrap();
    track.start(health, false);
    npu.start().unwrap();
    for number in 0..samples {
        exclusively(|lock| {
            loop {
                match track.sample(lock, &mut npu) {
                    Attempt::NotReady => assert_ne!(track.prepare(lock), Prepared::Full),
                    Attempt::Taken => break,
                    _ => break track.finish(lock, Marks::WRAP),
                }
            }
        });
        if spans >> (number % 64) & 1 != 0 {
            let (name, device) = ("span", DeviceName("none"));
            let span = SpanRecord {
                name,
                device,
                task: 0,
                depth: 0,
                includes_preemption: false,
                start: number,
                end: number,
            };
            recorder.span(&span, core::iter::empty());
        }
        model.infer(1000, &[(READS, reads_before(number + 1) - reads_before(number))]);
    }
    track.stop(health, None);
    let base = core::ptr::from_ref(ring).addr();
    STORES.take().into_iter().map(|(address, value)| ((address - base) / 4, value)).collect()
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

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_sample_is_torn_doubled_reordered_or_invented(
        samples in 1..150u64,
        spans in any::<u64>(),
        pace in prop::collection::vec(prop_oneof![60 => Just(0usize), 20 => 1..3usize, 1 => 0..400usize], 1..300),
    ) {
        let stores = record(samples, spans).into_iter();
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
            let number = sample.values[1] / 1000;
            assert_eq!(sample.values[1..], [1000 * number, reads_before(number)]);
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
        let spans_written = (0..samples).filter(|number| spans >> (number % 64) & 1 != 0).count();
        prop_assert_eq!(statistics.spans + statistics.lost_spans, spans_written as u64);
        prop_assert_eq!((statistics.damaged, statistics.restarts, statistics.unknown_records), (0, 0, 0));
    }
}
