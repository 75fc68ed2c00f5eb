//! Hits in a ring, their stacks, and events that software reports.

use pmu_profile::capture::record::HitRecord;
use pmu_profile::{
    Charge, EventFilter, Hits, Interrupted, Keep, Options, Period, Profiler, SoftwareEvents, Stacks,
};
use pmu_traits::Count::{AtLeast, Estimated, Exact, Unavailable};
use pmu_traits::{Coverage, Reason};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::captures::{Capture, Hit, TestClock, ring};
use crate::{Manual, PERIOD, at};

const WORD: usize = size_of::<usize>();

fn addresses(capture: &Capture) -> Vec<u64> {
    capture.hits.iter().map(|hit| hit.record.address).collect()
}

#[test]
fn a_full_ring_keeps_one_end_and_counts_the_rest() {
    let cached = Options { clean_cache: Some(|_, _| ()), ..Options::default() };
    for options in
        [Options::default(), cached, Options { keep: Keep::Oldest, ..Options::default() }]
    {
        for offered in (0..400).chain([100_000]) {
            let recorder = ring::<256, _>(TestClock::new(), options);
            let (trigger, profiler) = (Manual::default(), Profiler::new());
            profiler.start(&trigger, PERIOD, Hits::new(&recorder).unwrap()).unwrap();
            (0..offered).for_each(|pc| profiler.hit(at(pc as usize)));

            // It is read as it runs, so the last hits have no description after them.
            let capture = Capture::of(&recorder);
            let kept = capture.statistics.hits;
            let first = if options.keep == Keep::Oldest { 0 } else { offered - kept };
            assert_eq!(addresses(&capture), Vec::from_iter(first..first + kept));
            assert_eq!(kept + capture.statistics.lost_hits, offered, "{options:?}");
            assert!(kept >= offered.min(50), "{kept} of {offered}, {options:?}");
            assert_eq!(capture.statistics.damaged, 0);
        }
    }
}

#[test]
fn each_hit_has_its_own_profile_task_and_weight() {
    let recorder = ring::<1024, _>(TestClock::new(), Options::default());
    let estimate = Estimated { value: 8, coverage: Coverage::of(1, 4) };
    let weights = [Exact(1 << 40), AtLeast(3), estimate, Unavailable(Reason::StateLost)];
    let weighted = Manual { weights: Some(weights.to_vec().into()), ..Manual::default() };
    let (plain, profiler) = (Manual::default(), Profiler::new());
    profiler.start(&plain, Period::exactly(900), Hits::new(&recorder).unwrap()).unwrap();
    profiler.hit(at(2));
    let (_, hits) = profiler.stop().unwrap().unwrap();
    profiler.start(&plain, Period::about(4000), hits.and_task(|| 9)).unwrap();
    (0..2).for_each(|_| profiler.hit(at(4)));
    let (_, hits) = profiler.stop().unwrap().unwrap();
    profiler.start(&weighted, PERIOD, hits).unwrap();
    weights.iter().for_each(|_| profiler.hit(at(6)));

    let seen = |Hit { profile, record, .. }: Hit| {
        (profile.period, profile.jittered, record.address, record.task, record.weight)
    };
    let mut expected = vec![(900, false, 2, None, None)];
    expected.extend([(4000, true, 4, Some(9), None); 2]);
    expected.extend(weights.map(|weight| (100_000, true, 6, Some(9), Some(weight))));
    assert_eq!(Vec::from_iter(Capture::of(&recorder).hits.into_iter().map(seen)), expected);
}

/// The hit from a stack of `words`, whose frame pointers `link` makes from the stack's address.
#[allow(unsafe_code)]
fn walk(words: usize, frames: usize, start: isize, word: impl Fn(usize, usize) -> usize) -> Hit {
    // Words on both sides look like frames, and show if they are read.
    let mut memory = vec![0xBAD; words + 4];
    let base = memory.as_mut_ptr().expose_provenance() + 2 * WORD;
    (0..words).for_each(|index| memory[2 + index] = word(base, index));
    // SAFETY: `memory` outlives the profiler.
    let stacks = unsafe { Stacks::in_memory(base..base + words * WORD, frames) };
    let recorder = ring::<1024, _>(TestClock::new(), Options::default());
    let (trigger, profiler) = (Manual::default(), Profiler::new());
    profiler.start(&trigger, PERIOD, Hits::with_stacks(&recorder, stacks).unwrap()).unwrap();
    profiler.hit(Interrupted { pc: 1, link: 2, frame_pointer: base.wrapping_add_signed(start) });
    Capture::of(&recorder).hits.remove(0)
}

/// Frame records side by side, with return addresses from 100.
fn chain(base: usize, index: usize) -> usize {
    if index.is_multiple_of(2) { base + (index + 2) * WORD } else { 100 + index / 2 }
}

#[test]
fn a_stack_is_followed_to_its_end_or_to_the_limit() {
    let whole = walk(6, 3, 0, chain);
    assert_eq!(whole.record, HitRecord { address: 1, link: Some(2), ..HitRecord::default() });
    assert_eq!(whole.frames, [100, 101, 102]);

    let cut = walk(6, 2, 0, chain);
    assert_eq!((cut.frames, cut.record.truncated), (vec![100, 101], true));
    let deep = walk(400, 1000, 0, chain);
    assert_eq!((deep.frames, deep.record.truncated), (Vec::from_iter(100..164), true));
}

#[test]
fn the_top_of_the_stack_is_not_a_caller() {
    let root = |base: usize, index| match index {
        4 => base - 64,
        5 => base + 6 * WORD,
        _ => chain(base, index),
    };
    let hit = walk(6, 2, 0, root);
    assert_eq!((hit.frames, hit.record.truncated), (vec![100, 101], false));
}

#[test]
fn a_record_that_loops_or_leaves_the_stack_ends_the_walk() {
    let word = WORD as isize;
    for bad in [-2 * word, -word, 1, 7 * word, 8 * word, isize::MAX] {
        assert_eq!(walk(8, 8, bad, chain).frames, [], "from {bad}");
    }
    for bad in [-2 * word, 0, 2 * word, 3 * word, 4 * word + 1, 7 * word, isize::MIN] {
        let broken = |base: usize, index| {
            if index == 2 { base.wrapping_add_signed(bad) } else { chain(base, index) }
        };
        assert_eq!(walk(8, 8, 0, broken).frames, [100, 101], "to {bad}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_stack_makes_the_walk_read_outside_it(places in prop::collection::vec(-2..20isize, 16)) {
        // The first record has a real return address, and every other word points at the stack.
        let hit = walk(16, 64, 0, |base, index| match index {
            1 => 100,
            _ => base.wrapping_add_signed(places[index] * WORD as isize),
        });
        prop_assert!((1..=8).contains(&hit.frames.len()) && !hit.frames.contains(&0xBAD));
    }
}

#[test]
fn software_events_are_filtered_and_charged_to_the_chosen_address() {
    for (charge, offset) in [(Charge::Pc, 0), (Charge::First, 1000), (Charge::Second, 2000)] {
        let (recorder, events) =
            (ring::<1024, _>(TestClock::new(), Options::default()), SoftwareEvents::new());
        let filter = EventFilter { mask: 0b11, value: 0b01, charge };
        events.start(filter, Period::exactly(2), Hits::new(&recorder).unwrap()).unwrap();
        (0..24).for_each(|id| events.report_from(at(id), id as u32, 1000 + id, 2000 + id));
        events.stop().unwrap();

        let capture = Capture::of(&recorder);
        assert_eq!(addresses(&capture), [5, 13, 21].map(|id| offset + id));
        assert_eq!(capture.hits[0].profile.charge, charge);
    }
}

#[test]
fn a_filter_that_nothing_can_match_is_refused() {
    let recorder = ring::<1024, _>(TestClock::new(), Options::default());
    let filter = EventFilter { mask: 1, value: 2, ..EventFilter::default() };
    let refused =
        SoftwareEvents::new().start(filter, Period::exactly(1), Hits::new(&recorder).unwrap());
    assert!(refused.unwrap_err().to_string().contains("no event can match"));
}
