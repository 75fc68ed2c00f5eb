//! Writes what a profiler would: captures of given hits, and histograms.

use std::num::NonZeroU32;

use pmu_capture::record::{Charge, DeviceEvent, EventId, HitRecord, ProfileRecord};
use pmu_capture::track::HitTrack;
use pmu_capture::{Drain, Ring, exclusively};
use pmu_profile::histogram_layout as layout;
use pmu_traits::FnClock;

pub const TIMER: ProfileRecord<'static> = ProfileRecord {
    trigger: DeviceEvent { device: "systick", event: EventId::CYCLE_COUNTER },
    hz: 100_000_000,
    period: 100_000,
    jittered: true,
    charge: Charge::Pc,
    weight: None,
    anchor: 0,
};

/// A hit, and its return addresses.
pub type Hit = (HitRecord<u64>, Vec<u64>);

pub fn capture(profile: &ProfileRecord<'_>, hits: impl IntoIterator<Item = Hit>) -> Vec<u8> {
    drained_every(100, [(*profile, hits)])
}

/// Several profiles in turn, from a ring that is drained after each `interval` hits.
pub fn drained_every<'a>(
    interval: usize,
    profiles: impl IntoIterator<Item = (ProfileRecord<'a>, impl IntoIterator<Item = Hit>)>,
) -> Vec<u8> {
    let ring: &Ring<8192> = Box::leak(Box::default());
    let recorder = ring.open(FnClock::new(NonZeroU32::MIN, || 0));
    let mut track = HitTrack::new(&recorder, 8).unwrap();
    let (mut drain, mut capture) = (Drain::new(&recorder), Vec::new());
    for (profile, hits) in profiles {
        track.start(&profile);
        for (index, (hit, frames)) in hits.into_iter().enumerate() {
            if index % interval == 0 {
                drain.write_to(&mut capture).unwrap();
            }
            exclusively(|lock| track.write(lock, &hit, &frames));
        }
        track.stop();
    }
    drain.write_to(&mut capture).unwrap();
    capture
}

/// The words of a running histogram with no map.
pub fn histogram(capacity: u32, map: u32, address_words: u32) -> Vec<u32> {
    let length = layout::ADDRESSES + ((2 + map) * address_words + 2 * capacity) as usize;
    let mut words = vec![0; length.next_multiple_of(2)];
    words[..6].copy_from_slice(&[
        layout::MAGIC[0],
        layout::MAGIC[1],
        1,
        4 * address_words,
        capacity,
        map,
    ]);
    words[layout::ATTACHED] = 1;
    words[layout::PROFILE..][..ProfileRecord::WORDS].copy_from_slice(&TIMER.encode());
    words
}
