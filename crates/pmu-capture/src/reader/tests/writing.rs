//! What the writers store or refuse, as a drain and a decoder see it.

use pmu_traits::{Coverage, Kind, Reason, Unit};

use super::*;
use crate::decode::Statistics;
use crate::record::{Charge, DeviceEvent, EventId, HitRecord, ProfileRecord};
use crate::track::HitTrack;
use crate::{Drain, Keep, TrackError};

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

/// Whether a span with `N` counts and a name of `name_bytes` is stored.
fn is_stored<const N: usize>(recorder: Recorder<FnClock>, name_bytes: usize) -> bool {
    let count = Count::Estimated { value: 7, coverage: Coverage::of(1, 4) };
    let kind = Kind::of(count);
    let counts = [CallCount { whole: 7, own: 7, added: 7, kind, own_kind: kind }; N];
    let mut spans = Spans::new(recorder);
    STEPS.take();
    spans.write(&"n".repeat(name_bytes), &counts);
    let name = u32::from_le_bytes(*b"nnnn");
    let has_name =
        STEPS.take().iter().any(|step| matches!(*step, Step::Store(_, it) if it == name));
    let (stored, statistics) = decoded(&recorder);
    assert_eq!((statistics.lost_spans, statistics.damaged), ((!has_name).into(), 0));
    assert_eq!(stored, [count].repeat(if has_name { N } else { 0 }));
    has_name
}

#[test]
fn a_span_is_stored_whole_or_counted_as_lost() {
    // A long span has seven words, seven for each count, and its name. A record has at most 255.
    assert_eq!(
        [96, 97].map(|bytes| is_stored::<32>(open::<1024>(Keep::Newest), bytes)),
        [true, false]
    );
    // The set-up takes 39 words, its check 6, and 12 are kept for a last check.
    assert_eq!(
        [88, 89].map(|bytes| is_stored::<6>(open::<128>(Keep::Oldest), bytes)),
        [true, false]
    );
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
    // After four more descriptions and some padding, the stop takes the place of the first.
    let mut other = HitTrack::<u32>::new(&recorder, 0).unwrap();
    (0..4).for_each(|_| other.start(&profile()));
    track.stop();
    assert_eq!(decoded(&recorder).1.hits, 10);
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
fn a_check_that_finds_another_health_says_so_of_the_samples_before_it() {
    let [silent, prohibited] = [Reason::Silent, Reason::Prohibited].map(Health::Unavailable);
    for (found, total) in [
        (Health::Counting, Count::Exact(100)),
        (Health::MayPause, Count::AtLeast(100)),
        (prohibited, Count::Unavailable(Reason::Prohibited)),
        (silent, Count::Unavailable(Reason::Silent)),
    ] {
        let (recorder, model) = (open::<512>(Keep::Newest), EthosUModel::u55());
        let mut sampler = Sampler::start(&model, [NPU_ACTIVE], recorder);
        model.infer(100, &[(READS, 1)]);
        sampler.sample();
        sampler.checkpoint(Stage::Middle, found);
        sampler.checkpoint(STOP, Health::Counting);
        assert_eq!(decoded(&recorder).0[1], total, "{found:?}");
    }
}
