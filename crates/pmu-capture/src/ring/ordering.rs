//! The ring's fences under loom, with a drain on another core whose loads may see old values.
//!
//! Run it with `RUSTFLAGS="--cfg loom" cargo test -p pmu-capture --lib ordering`.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use pmu_mock::EthosUModel;
use pmu_traits::FnClock;

use super::{HitTrack, Recorder, Ring, exclusively};
use crate::Drain;
use crate::decode::{Decoder, Item};
use crate::record::{Charge, DeviceEvent, EventId, HitRecord, ProfileRecord};
use crate::testing::Sampler;

/// Each call writes a record whose time or address is its number.
type Writer = Box<dyn FnMut() + Send>;

/// A recorder, and its time.
fn recorder() -> (Recorder<impl pmu_traits::Clock + Copy + Send + 'static>, &'static AtomicU64) {
    let ring: &Ring<128> = Box::leak(Box::default());
    let time: &AtomicU64 = Box::leak(Box::default());
    (ring.open(FnClock::from_closure(NonZeroU32::MAX, move || time.load(Relaxed))), time)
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

/// A torn record would fail its check, which the decoder reports as damage.
fn numbers(bytes: &[u8]) -> Vec<u32> {
    let (mut decoder, mut numbers) = (Decoder::new(), Vec::new());
    let mut take = |item: Item<'_>| match item {
        Item::Sample(sample) => numbers.push(sample.time as u32),
        Item::Hit(hit) => numbers.push(hit.record.address as u32),
        _ => {}
    };
    decoder.push(bytes, &mut take).unwrap();
    let statistics = decoder.finish(&mut take).unwrap();
    assert_eq!((statistics.damaged, statistics.torn), (0, 0));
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
    let (recorder, _) = recorder();
    let mut track = HitTrack::<u32>::new(&recorder, 0).unwrap();
    let (trigger, charge) =
        (DeviceEvent { device: "timer", event: EventId::CYCLE_COUNTER }, Charge::Pc);
    track.start(&ProfileRecord {
        trigger,
        hz: 0,
        period: 1,
        jittered: false,
        charge,
        weight: None,
        anchor: 0,
    });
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
        let (recorder, time) = recorder();
        let model: &EthosUModel = Box::leak(Box::new(EthosUModel::u55()));
        let mut sampler = Sampler::start(model, [], recorder);
        // The start is sample 0, and so stands for one of the records before the race.
        let mut numbers = 0..;
        let write = move || {
            if let Some(number @ 1..) = numbers.next() {
                time.store(number, Relaxed);
                sampler.sample();
            }
        };
        // The sample that races is a plain one. A set-up has too many words for loom.
        race(recorder, Box::new(write), 46, 1);
    });
}
