//! What the writers store or refuse, as a drain and a decoder see it.

use pmu_traits::{Coverage, Health, Reason, Unit};

use super::*;
use crate::decode::Statistics;
use crate::record::{Charge, DeviceEvent, EventId, HitRecord, ProfileRecord};
use crate::{Drain, HitTrack, Keep, Recorder, TrackError};

fn open<const SIZE: usize>(keep: Keep) -> Recorder<FnClock> {
    let ring: &Ring<SIZE> = Box::leak(Box::default());
    ring.open_with(FnClock::new(NonZeroU32::MAX, || 0), Options { keep, ..Options::default() })
}

fn drained(recorder: &Recorder<FnClock>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Drain::new(recorder).write_to(&mut bytes).unwrap();
    bytes
}

/// The counts of spans and the totals of runs.
fn decoded(recorder: &Recorder<FnClock>) -> (Vec<Count>, Statistics) {
    let (mut decoder, mut counts) = (Decoder::new(), Vec::new());
    let mut take = |item: Item<'_>| match item {
        Item::Span(span) => counts.extend(span.counts.iter().map(|(_, count)| *count)),
        Item::Run(run) => counts.extend(run.totals),
        _ => {}
    };
    decoder.push(&drained(recorder), &mut take).unwrap();
    let statistics = decoder.finish(&mut take).unwrap();
    (counts, statistics)
}

fn profile() -> ProfileRecord<'static> {
    let event = EventId { code: 0, variant: 0, unit: Unit::Cycles };
    let (trigger, charge) = (DeviceEvent { device: "timer", event }, Charge::Pc);
    ProfileRecord { trigger, hz: 0, period: 1, jittered: false, charge, weight: None, anchor: 0 }
}

#[test]
fn a_capture_says_whether_its_ring_keeps_the_oldest() {
    assert_eq!([Keep::Newest, Keep::Oldest].map(|keep| drained(&open::<128>(keep))[16]), [0, 2]);
}

#[test]
fn a_span_is_stored_whole_or_counted_as_lost() {
    let count = Count::Estimated { value: 7, coverage: Coverage::of(1, 4) };
    // A span has 12 words, its name, and five words for each count.
    for (recorder, name_bytes, counts, lost) in [
        (open::<512>(Keep::Newest), 12, 48, 0),
        (open::<512>(Keep::Newest), 13, 48, 1),
        (open::<128>(Keep::Oldest), 24, 22, 0),
        (open::<128>(Keep::Oldest), 25, 22, 1),
    ] {
        let (name, device) = (&"n".repeat(name_bytes), DeviceName("none"));
        let span = SpanRecord {
            name,
            device,
            task: 0,
            depth: 0,
            includes_preemption: false,
            start: 0,
            end: 0,
        };
        recorder.span(&span, core::iter::repeat_n((EventId::CYCLE_COUNTER, count), counts));
        let untouched =
            recorder.storage.memory()[16..].iter().all(|word| crate::ring::load(word) == 0);
        assert_eq!(untouched, lost == 1);
        let (stored, statistics) = decoded(&recorder);
        assert_eq!((statistics.lost_spans, statistics.damaged), (lost, 0));
        assert_eq!(stored, [count].repeat(if lost == 0 { counts } else { 0 }));
    }
}

#[test]
fn hits_fill_a_ring_to_its_last_word_with_a_description_in_each_half() {
    for (task, hits, stored) in [(None, None, 44), (Some(1), None, 22), (Some(1), Some(1), 14)] {
        let recorder = open::<128>(Keep::Oldest);
        let mut track = HitTrack::<u32>::new(&recorder, 0).unwrap();
        track.start(&profile());
        for address in 0..50 {
            exclusively(|lock| {
                track.write(lock, &HitRecord { address, task, hits, ..HitRecord::default() }, &[])
            });
        }
        // Two descriptions of 20 words leave 88, for hits of two, four or six.
        let Statistics { hits, lost_hits, .. } = decoded(&recorder).1;
        assert_eq!((hits, lost_hits, recorder.hits()), (stored, 50 - stored, 50));
    }
}

#[test]
fn stopping_a_profile_describes_the_hits_whose_description_was_overwritten() {
    let recorder = open::<128>(Keep::Newest);
    let mut track = HitTrack::<u32>::new(&recorder, 0).unwrap();
    track.start(&profile());
    (0..10).for_each(|_| exclusively(|lock| track.write(lock, &HitRecord::default(), &[])));
    // Five more descriptions and the stop take the place of the first, and of six hits.
    let mut other = HitTrack::<u32>::new(&recorder, 0).unwrap();
    (0..5).for_each(|_| other.start(&profile()));
    track.stop();
    assert_eq!(decoded(&recorder).1.hits, 4);
}

#[test]
fn the_short_cut_for_hits_is_shut_on_a_ring_whose_cache_needs_cleaning() {
    let taken = [None, Some(note_clean as _)].map(|clean_cache| {
        let ring: &Ring<128> = Box::leak(Box::default());
        let options = Options { clean_cache, ..Options::default() };
        let recorder = ring.open_with(FnClock::new(NonZeroU32::MAX, || 0), options);
        let mut track = HitTrack::<u32>::new(&recorder, 0).unwrap();
        track.start(&profile());
        exclusively(|lock| track.write(lock, &HitRecord::default(), &[]));
        exclusively(|lock| track.try_plain(lock, 4))
    });
    assert_eq!(taken, [true, false]);
}

#[test]
fn a_ring_must_hold_a_description_and_the_longest_hit_twice() {
    let refusal = HitTrack::<u64>::new(&open::<128>(Keep::Newest), 64).unwrap_err();
    assert_eq!(refusal, TrackError::RingTooSmall { needed: 2 * (20 + 139), words: 128 });
}

#[test]
fn a_source_number_is_free_again_once_its_track_is_dropped() {
    let recorder = open::<128>(Keep::Newest);
    let track = || HitTrack::<u32>::new(&recorder, 0).ok();
    let mut tracks = Vec::from_iter(core::iter::from_fn(track));
    assert_eq!(tracks.len(), 16);
    tracks.remove(3);
    assert_eq!([track(), track()].map(|track| track.is_some()), [true, false]);
}

#[test]
fn a_check_in_mid_run_that_finds_another_health_ends_the_run_and_says_why() {
    let [silent, prohibited] = [Reason::Silent, Reason::Prohibited].map(Health::Unavailable);
    for (found, just_started, total) in [
        (Health::Counting, false, Count::Exact(100)),
        (Health::MayPause, false, Count::AtLeast(100)),
        (prohibited, true, Count::Unavailable(Reason::Prohibited)),
        (silent, false, Count::Unavailable(Reason::Silent)),
        // A simulator's time may not have moved yet.
        (silent, true, Count::Exact(100)),
    ] {
        let (recorder, model) = (open::<512>(Keep::Newest), EthosUModel::u55());
        let mut npu = EthosU::probe(model.bus()).unwrap();
        npu.configure(None, &[]).unwrap();
        let mut track = Track::<_, _, 0>::new(recorder, &npu, None, &[]).unwrap();
        let health = npu.arm().unwrap();
        npu.start().unwrap();
        exclusively(|lock| {
            track.start(lock, health, false);
            for _ in 0..2 {
                assert!(matches!(track.sample(lock, &mut npu), Attempt::Taken));
                model.advance(100);
            }
            if track.confirm(lock, found, just_started) {
                track.stop(lock, health, None);
            }
        });
        assert_eq!(decoded(&recorder).0, [total], "{found:?}");
    }
}

#[test]
fn a_sample_can_have_several_marks() {
    assert_eq!((Marks::WRAP | Marks::PAUSED | Marks::LOST | Marks::WRAP).0, 0x7_0000);
}
