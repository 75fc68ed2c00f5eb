//! The real writer, played back store by store under the real reader.

mod decoding;
mod finding;
mod foreign;
mod interleaving;
mod losses;
mod reading;
mod writing;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::cell::{Cell, RefCell};
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU32;

use pmu_traits::FnClock;

use super::*;
use crate::{TargetMemory, exclusively};

extern crate std;

std::thread_local! {
    static STORES: RefCell<VecDeque<(u32, u32)>> = const { RefCell::new(VecDeque::new()) };
    static TIME: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn note_store(word: &AtomicU32, value: u32) {
    STORES.with_borrow_mut(|stores| stores.push_back((word.as_ptr().addr() as u32, value)));
}

const CLOCK: FnClock = FnClock::new(NonZeroU32::new(32_000_000).unwrap(), || TIME.get());

/// Sample `number`, whose every word depends on it and has a top bit that varies.
fn readings<const COUNTERS: usize>(number: u32) -> Readings<COUNTERS> {
    let word = |place: usize| number.wrapping_mul(0x9E37_79B9).rotate_left(place as u32);
    Readings {
        cycles: u64::from(word(1)) << 32 | u64::from(word(2)),
        context: [number, word(3)],
        events: core::array::from_fn(|counter| word(4 + counter) as u16),
        counts: core::array::from_fn(|counter| word(12 + counter)),
    }
}

/// The number of a sample, which must be whole.
fn number_of(sample: &Sample) -> u32 {
    let Readings { cycles, context, events, counts } = readings::<8>(sample.qread);
    let pairs: Vec<_> =
        events.into_iter().zip(counts).map(|(e, count)| [e.into(), count]).collect();
    assert_eq!((sample.cycles, sample.status), (cycles, context[1]));
    assert_eq!(sample.counters(), &pairs[..sample.counters().len().max(4)]);
    sample.qread
}

/// A target's memory, which lags behind the writer until it is told to run.
struct Target {
    base: u32,
    words: Vec<u32>,
    /// How many stores happen before each word is read.
    pace: Box<dyn FnMut() -> usize>,
    transfers: usize,
}

impl Target {
    fn run(&mut self, count: usize) {
        STORES.with_borrow_mut(|stores| {
            for (address, value) in stores.drain(..count.min(stores.len())) {
                self.words[address.wrapping_sub(self.base) as usize / 4] = value;
            }
        });
    }

    fn catch_up(&mut self) {
        self.run(usize::MAX);
    }

    /// Stands still until this many more words have been read.
    fn catch_up_after(&mut self, words: usize) {
        let mut pace = core::iter::repeat_n(0, words);
        self.pace = Box::new(move || pace.next().unwrap_or(usize::MAX));
    }

    fn word(&mut self, address: u64) -> &mut u32 {
        &mut self.words[(address - u64::from(self.base)) as usize / 4]
    }
}

impl TargetMemory for Target {
    type Error = &'static str;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Self::Error> {
        self.transfers += 1;
        let first = address.checked_sub(self.base.into()).ok_or("unmapped")? as usize / 4;
        for (place, word) in words.iter_mut().enumerate() {
            let stores = (self.pace)();
            self.run(stores);
            *word = *self.words.get(first + place).ok_or("unmapped")?;
        }
        Ok(())
    }
}

struct Rig<const SLOTS: usize = 64, const COUNTERS: usize = 4> {
    ring: &'static Ring<SLOTS, COUNTERS>,
    writer: Writer<FnClock, SLOTS, COUNTERS>,
    target: Target,
    layout: Layout,
    reader: RingReader,
    written: u32,
    /// The time between samples.
    tick: u64,
    output: Vec<u8>,
}

impl<const SLOTS: usize, const COUNTERS: usize> Rig<SLOTS, COUNTERS> {
    fn new() -> Self {
        STORES.take();
        TIME.set(0);
        let memory: &Memory<SLOTS> = Box::leak(Box::default());
        let ring: &Ring<SLOTS, COUNTERS> = Box::leak(Box::new(Ring::new(memory)));
        let base = core::ptr::from_ref(memory).addr() as u32;
        let words = vec![0; size_of_val(memory) / 4];
        let mut target = Target { base, words, pace: Box::new(|| 0), transfers: 0 };
        let writer = ring.open(CLOCK);
        target.catch_up();
        let layout = Layout::from_info(&bytes_of(&ring.info())).unwrap();
        let reader = RingReader::attach(&mut target, layout).unwrap();
        Self { ring, writer, target, layout, reader, written: 0, tick: 1000, output: Vec::new() }
    }

    /// Writes samples, numbered from 1, that have yet to reach the target's memory.
    fn queue(&mut self, samples: u32) {
        for _ in 0..samples {
            self.written += 1;
            TIME.set(TIME.get() + self.tick);
            exclusively(|lock| self.writer.sample(lock, &readings(self.written)));
        }
    }

    fn write(&mut self, samples: u32) {
        self.queue(samples);
        self.target.catch_up();
    }

    fn slot(&mut self, slot: u64, word: u64) -> &mut u32 {
        self.target.word(self.layout.ring_address() + 16 * slot + 4 * word)
    }

    /// Gives the numbers of all samples received so far.
    fn poll(&mut self) -> Vec<u32> {
        self.reader.poll(&mut self.target, append_to(&mut self.output)).unwrap();
        numbers(Format::Records, &self.output)
    }

    fn finish(&mut self) -> Vec<u32> {
        self.reader.finish(&mut self.target, append_to(&mut self.output)).unwrap();
        numbers(Format::Records, &self.output)
    }
}

fn append_to(output: &mut Vec<u8>) -> impl FnMut(&[u8]) -> Result<(), &'static str> {
    |bytes| {
        output.extend(bytes);
        Ok(())
    }
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    samples: Vec<Sample>,
    events: Vec<(u16, Vec<u8>)>,
    damage: Damage,
    clock_hz: Option<NonZeroU32>,
}

fn decode_in_pieces(format: Format, bytes: &[u8], piece: usize) -> Decoded {
    let (mut decoder, mut decoded) = (Decoder::new(format), Decoded::default());
    let mut keep = |item: Item<'_>| match item {
        Item::Sample(sample) => decoded.samples.push(*sample),
        Item::Event(event) => decoded.events.push((event.id, event.data.into())),
    };
    bytes.chunks(piece).for_each(|piece| decoder.push(piece, &mut keep));
    decoder.finish(&mut keep);
    assert_eq!(decoder.samples(), decoded.samples.len() as u64);
    Decoded { damage: decoder.damage(), clock_hz: decoder.clock_hz(), ..decoded }
}

fn decode(format: Format, bytes: &[u8]) -> Decoded {
    decode_in_pieces(format, bytes, usize::MAX)
}

fn numbers(format: Format, bytes: &[u8]) -> Vec<u32> {
    decode(format, bytes).samples.iter().map(number_of).collect()
}

fn json(samples: &[Sample]) -> alloc::string::String {
    let mut lines = Vec::new();
    samples.iter().for_each(|sample| sample.append_json(&mut lines));
    lines.try_into().unwrap()
}

fn run_of(numbers: core::ops::RangeInclusive<u32>) -> Vec<u32> {
    numbers.collect()
}

fn reference(name: &str) -> Vec<u8> {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    std::fs::read(format!("{folder}/data/event-recorder/{name}")).unwrap()
}
