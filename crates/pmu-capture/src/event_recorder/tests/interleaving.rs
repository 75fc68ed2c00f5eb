use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each step writes some samples and perhaps another event, and then polls. The writer's stores
/// fall between the words that the reader reads, as `pace` says.
fn race<const SLOTS: usize, const COUNTERS: usize>(
    steps: &[(u32, bool)],
    pace: &[usize],
    tick: u64,
) {
    let mut rig = Rig::<SLOTS, COUNTERS>::new();
    let mut pace = Vec::from(pace).into_iter().cycle();
    rig.target.pace = Box::new(move || pace.next().unwrap());
    rig.tick = tick;
    let mut records = 2;
    for &(samples, other_event) in steps {
        rig.queue(samples);
        if other_event {
            rig.writer.event(0x0A01, [1, 2]);
        }
        records += u64::from(samples) * (2 + COUNTERS as u64) + u64::from(other_event);
        rig.reader.poll(&mut rig.target, append_to(&mut rig.output)).unwrap();
    }
    rig.target.catch_up();
    let received = rig.poll();

    assert!(received.is_sorted_by(|earlier, later| earlier < later), "{received:?}");
    assert!(received.iter().all(|number| (1..=rig.written).contains(number)));
    let lost = u64::from(rig.written) - received.len() as u64;
    assert_eq!(rig.reader.lost_samples(), LostSamples::Exact(lost));
    let dropped_records = records - rig.output.len() as u64 / 16;
    assert_eq!(rig.reader.losses(), Losses { dropped_records, ..Losses::default() });
    assert!(SLOTS < 1024 || lost == 0);
    assert_eq!(decode(Format::Records, &rig.output).damage.torn_records, 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn no_sample_is_torn_doubled_reordered_or_invented(
        steps in prop::collection::vec((0..6_u32, prop::bool::weighted(0.2)), 1..30),
        pace in prop::collection::vec(
            prop_oneof![30 => 0..2_usize, 8 => 0..9_usize, 1 => 0..700_usize],
            1..90,
        ),
        tick in prop::sample::select(vec![0, 1, 0x3333_3333]),
    ) {
        race::<8, 4>(&steps, &pace, tick);
        race::<16, 8>(&steps, &pace, tick);
        race::<64, 4>(&steps, &pace, tick);
        race::<1024, 4>(&steps, &pace, tick);
    }
}

#[test]
fn a_burst_of_any_length_before_any_word_is_survived() {
    for word in 0..110 {
        for burst in (1..=45).chain([300, 2000]) {
            let mut pace = vec![0; 4000];
            (pace[0], pace[word + 1]) = (70, burst);
            race::<16, 4>(&[(50, false), (0, false)], &pace, 0);
        }
    }
}
