//! The ring's fences under loom, with a drain on another core whose loads may see old values.
//!
//! Run it with `RUSTFLAGS="--cfg loom" cargo test -p pmu-capture --lib ordering`.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::num::NonZeroU32;

use ethosu_pmu::EthosU;
use pmu_mock::EthosUModel;
use pmu_traits::{FnClock, PmuCounters};

use super::{Attempt, HitTrack, Recorder, Ring, Track, exclusively, load};
use crate::Drain;
use crate::format::{Frame, Kind, frame};
use crate::record::{Fields, HitRecord, ProfileRecord, RingRecord};

/// Each call writes a record whose first word after the header is its number.
type Writer = Box<dyn FnMut() + Send>;

/// A recorder whose time is the number of the next sample.
fn recorder() -> Recorder<impl pmu_traits::Clock + Copy + Send + 'static> {
    let ring: &Ring<128> = Box::leak(Box::default());
    let samples = &ring.storage(super::Keep::Newest, None).control().samples;
    ring.open(FnClock::from_closure(NonZeroU32::MIN, move || load(samples).into()))
}

/// Laps the ring with `before` records, and then writes `during` more while it is drained.
fn race<C>(recorder: Recorder<C>, mut write: Writer, before: u32, during: u32) {
    (0..before).for_each(|_| write());
    let mut drain = Box::new(Drain::new(&recorder));
    let writer = spawn(move || (0..during).for_each(|_| write()));
    let reader = spawn(move || {
        let mut bytes = Vec::new();
        drain.write_to(&mut bytes).unwrap();
        (drain, bytes)
    });
    writer.join().unwrap();
    let (mut drain, mut bytes) = reader.join().unwrap();
    drain.write_to(&mut bytes).unwrap();
    let numbers = numbers(&bytes);
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{numbers:?}");
    assert!(numbers.len() > 5 && numbers.ends_with(&[before + during - 1]), "{numbers:?}");
}

/// A torn record would fail its check, which the reader reports as damage.
fn numbers(bytes: &[u8]) -> Vec<u32> {
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let (mut rest, mut numbers) = (&words[..], Vec::new());
    while let Frame::Whole(header) = frame(rest.iter().copied()) {
        let body = &rest.split_off(..header.words() as usize).unwrap()[1..];
        match header.kind().unwrap() {
            Kind::Ring => {
                assert_eq!(RingRecord::parse(Fields(body)).unwrap().unwrap().0.damaged_words, 0);
            }
            Kind::Setup | Kind::Profile => {}
            _ => numbers.push(body[0]),
        }
    }
    assert!(rest.is_empty());
    numbers
}

fn explore(scenario: fn()) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(1), 100_000);
    model.check(move || spawn(scenario).join().unwrap());
}

/// Loom's own stacks are too small for a ring of its atomics, or for a build that is not optimised.
fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}

fn race_hits(in_place: bool) {
    let recorder = recorder();
    let mut track = HitTrack::<u32>::new(&recorder, 0).unwrap();
    track.start_encoded([0; ProfileRecord::WORDS]);
    let write = move || {
        let hit = HitRecord { address: recorder.hits(), ..HitRecord::default() };
        exclusively(|lock| {
            if !(in_place && track.try_plain(lock, hit.address)) {
                track.write(lock, &hit, &[]);
            }
        });
    };
    race(recorder, Box::new(write), 70, 2);
}

#[test]
fn records_that_are_appended() {
    explore(|| race_hits(false));
}

#[test]
fn hits_that_are_written_in_place() {
    explore(|| race_hits(true));
}

#[test]
fn samples() {
    explore(|| {
        let recorder = recorder();
        let model: &EthosUModel = Box::leak(Box::new(EthosUModel::u55()));
        let mut npu = EthosU::probe(model.bus()).unwrap();
        let mut track = Track::<_, _, 0>::new(recorder, &npu, None, &[]).unwrap();
        let health = npu.arm().unwrap();
        exclusively(|lock| track.start(lock, health, false));
        let write = move || {
            exclusively(|lock| {
                while !matches!(track.sample(lock, &mut npu), Attempt::Taken) {
                    assert!(track.repeat(lock));
                }
            });
        };
        race(recorder, Box::new(write), 24, 1);
    });
}
