//! Maps, buckets and totals.

use std::ops::Range;

use pmu_profile::{Buckets, Histogram, Hits, MapError, Options, Period, Profiler};
use pmu_traits::Count::{self, AtLeast, Exact, Unavailable};
use pmu_traits::Reason;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::captures::{Capture, TestClock, ring};
use crate::{Manual, PERIOD, at};

fn hit_all<const N: usize, const MAP: usize>(
    histogram: &Histogram<N, MAP>,
    trigger: &Manual,
    pcs: &[usize],
) {
    let profiler = Profiler::new();
    profiler.start(trigger, PERIOD, histogram).unwrap();
    pcs.iter().for_each(|&pc| profiler.hit(at(pc)));
    profiler.stop().unwrap();
}

fn weighted(weights: &[Count]) -> Manual {
    Manual { weights: Some(weights.to_vec().into()), ..Manual::default() }
}

fn totals<const N: usize, const MAP: usize>(histogram: &Histogram<N, MAP>) -> Vec<Count> {
    histogram.read().map(|(_, total)| total).collect()
}

/// Hits `others`, and each bound and its neighbours, and compares with a linear search.
fn check<const N: usize, const MAP: usize>(
    histogram: &Histogram<N, MAP>,
    ranges: &[Range<usize>],
    others: &[usize],
) {
    let bounds = ranges.iter().flat_map(|range| [range.start, range.end]);
    let near = bounds.flat_map(|bound| [bound.wrapping_sub(1), bound, bound.wrapping_add(1)]);
    let pcs: Vec<_> = near.chain([0, usize::MAX]).chain(others.iter().copied()).collect();
    hit_all(histogram, &Manual::default(), &pcs);

    let within = |range: &Range<usize>| pcs.iter().filter(|pc| range.contains(pc)).count() as u64;
    let expected: Vec<_> =
        ranges.iter().map(|range| (range.clone(), Exact(within(range)))).collect();
    assert_eq!(histogram.read().collect::<Vec<_>>(), expected);
    assert_eq!(histogram.hits(), pcs.len() as u64);
    assert_eq!(
        histogram.outside(),
        Exact(histogram.hits() - ranges.iter().map(within).sum::<u64>())
    );
}

fn check_map<const N: usize>(earlier: &[usize], bounds: &[usize], pcs: &[usize]) {
    let histogram = Histogram::<N>::new();
    let fitted = |bounds: &[usize]| bounds[..bounds.len().min(N + 1)].to_vec();
    // Nothing of an earlier map or its totals may be left.
    histogram.set_map(&fitted(earlier)).unwrap();
    hit_all(&histogram, &Manual::default(), pcs);
    let bounds = fitted(bounds);
    histogram.set_map(&bounds).unwrap();
    let ranges: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
    check(&histogram, &ranges, pcs);
}

fn address() -> impl Strategy<Value = usize> {
    prop_oneof![0..300usize, usize::MAX - 40..=usize::MAX, any::<usize>()]
}

fn map() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::btree_set(address(), 2..80).prop_map(Vec::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_map_agrees_with_a_linear_search(
        earlier in map(),
        bounds in map(),
        pcs in prop::collection::vec(address(), 0..50),
    ) {
        check_map::<1>(&earlier, &bounds, &pcs);
        check_map::<2>(&earlier, &bounds, &pcs);
        check_map::<3>(&earlier, &bounds, &pcs);
        check_map::<32>(&earlier, &bounds, &pcs);
        check_map::<33>(&earlier, &bounds, &pcs);
        check_map::<100>(&earlier, &bounds, &pcs);
    }

    #[test]
    fn buckets_agree_with_a_linear_search(
        bounds in map(),
        pcs in prop::collection::vec(address(), 0..50),
    ) {
        let (start, end) = (bounds[0], bounds[1 + pcs.len() % (bounds.len() - 1)]);
        let buckets = Buckets::<12>::new();
        buckets.set_range(start..end).unwrap();
        let size = (end - start).div_ceil(12).next_power_of_two();
        let starts = (start..end).step_by(size);
        let ranges: Vec<_> = starts.map(|first| first..first.saturating_add(size).min(end)).collect();
        check(&buckets, &ranges, &pcs);
    }
}

#[test]
fn a_bad_map_is_refused_and_the_old_one_is_kept() {
    let histogram = Histogram::<2>::new();
    histogram.set_map(&[10, 20]).unwrap();
    hit_all(&histogram, &Manual::default(), &[15]);
    let refusals: [(&[usize], _); 5] = [
        (&[], MapError::Empty),
        (&[10], MapError::Empty),
        (&[10, 30, 20], MapError::Unsorted { index: 2, address: 20 }),
        (&[10, 10], MapError::Unsorted { index: 1, address: 10 }),
        (&[1, 2, 3, 4], MapError::TooLarge { ranges: 3, capacity: 2 }),
    ];
    for (bounds, error) in refusals {
        assert_eq!(histogram.set_map(bounds), Err(error));
    }
    assert_eq!(histogram.read().collect::<Vec<_>>(), [(10..20, Exact(1))]);
    assert_eq!(Buckets::<4>::new().set_range(8..8), Err(MapError::Empty));
}

#[test]
fn stop_keeps_the_totals_and_clear_keeps_the_map() {
    let (histogram, trigger) = (Histogram::<4>::new(), Manual::default());
    hit_all(&histogram, &trigger, &[15]);
    assert_eq!((histogram.outside(), totals(&histogram)), (Exact(1), vec![]));

    histogram.set_map(&[10, 20]).unwrap();
    hit_all(&histogram, &trigger, &[15]);
    histogram.stop();
    hit_all(&histogram, &trigger, &[15, 99]);
    histogram.start();
    hit_all(&histogram, &trigger, &[15]);
    assert_eq!((histogram.hits(), totals(&histogram)), (2, vec![Exact(2)]));

    histogram.clear();
    hit_all(&histogram, &trigger, &[19]);
    assert_eq!((histogram.outside(), totals(&histogram)), (Exact(0), vec![Exact(1)]));
}

#[test]
fn totals_of_different_periods_are_not_added() {
    let (histogram, trigger, profiler) =
        (Histogram::<1>::new(), Manual::default(), Profiler::new());
    hit_all(&histogram, &trigger, &[1, 2]);
    profiler.start(&trigger, Period::about(5000), &histogram).unwrap();
    profiler.hit(at(1));
    assert_eq!(histogram.hits(), 1);
}

#[test]
fn a_total_carries_into_its_high_word_and_then_says_that_it_is_full() {
    let histogram = Histogram::<2>::new();
    histogram.set_map(&[0, 1, 2]).unwrap();
    let weights = [u32::MAX.into(), 1, u64::MAX - 1, 2].map(Exact);
    hit_all(&histogram, &weighted(&weights), &[0, 0, 1, 1]);
    assert_eq!(totals(&histogram), [Exact(1 << 32), AtLeast(u64::MAX)]);
}

#[test]
fn a_weight_that_is_not_exact_makes_lower_bounds() {
    let histogram = Histogram::<2>::new();
    histogram.set_map(&[0, 1, 2]).unwrap();
    let weights = [Exact(5), AtLeast(7), Unavailable(Reason::StateLost)];
    hit_all(&histogram, &weighted(&weights), &[0, 1, 1]);
    assert_eq!(totals(&histogram), [AtLeast(5), AtLeast(7)]);
    histogram.clear();
    assert_eq!(totals(&histogram), [Exact(0); 2]);
}

#[test]
fn totals_go_into_a_capture() {
    let saved = |trigger: Manual| {
        let (histogram, recorder) =
            (Histogram::<3>::new(), ring::<256, _>(TestClock::new(), Options::default()));
        histogram.set_map(&[10, 20, 30, 40]).unwrap();
        hit_all(&histogram, &trigger, &[11, 12, 35, 99]);
        // The second time, nothing is left to be counted twice.
        (0..2).for_each(|_| histogram.move_to(&mut Hits::new(&recorder).unwrap()));
        let records = Capture::of(&recorder).hits.into_iter().map(|hit| hit.record);
        records
            .map(|hit| (hit.address, hit.outside, hit.hits.unwrap(), hit.weight))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        saved(Manual::default()),
        [(10, false, 2, None), (30, false, 1, None), (0, true, 1, None)]
    );
    assert_eq!(
        saved(weighted(&[1, 2, 4, 8].map(Exact))),
        [
            (10, false, 0, Some(Exact(3))),
            (30, false, 0, Some(Exact(4))),
            (0, true, 4, Some(Exact(8)))
        ]
    );
}
