//! The judge against 128-bit truth, and the operations on what it gives.

use pmu_traits::Count::{AtLeast, Estimated, Exact, Unavailable};
use pmu_traits::judge::{Evidence, Flag};
use pmu_traits::wrap::Width;
use pmu_traits::{Count, Coverage, Health, Kind, Reason};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const UNCONFIRMED: Count = Unavailable(Reason::EventUnconfirmed);
const LOST: Count = Unavailable(Reason::StateLost);
const PROHIBITED: Health = Health::Unavailable(Reason::Prohibited);

fn estimate(value: u64, parts_per_million: u32) -> Count {
    Estimated { value, coverage: Coverage::from_parts_per_million(parts_per_million) }
}

/// A width, and three numbers of up to four wraps that are mostly next to a half wrap.
fn interval() -> impl Strategy<Value = (Width, [u128; 3])> {
    prop_oneof![1..=64_u8, Just(16), Just(32), Just(64)].prop_flat_map(|bits| {
        let half = 1_u128 << (bits - 1);
        let near =
            (0..=8_u128, -2..=2_i128).prop_map(move |(n, by)| (n * half).saturating_add_signed(by));
        (Just(Width::new(bits).unwrap()), prop::array::uniform3(prop_oneof![near, 0..8 * half]))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8192,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn true_evidence_gives_the_strongest_true_count(
        (width, [start, events, spare]) in interval(),
        has_flag: bool,
        has_bound: bool,
        health in prop::sample::select(&[Health::Counting, Health::MayPause, PROHIBITED][..]),
    ) {
        let wrap = 1_u128 << width.bits();
        let flag = match (has_flag, start % wrap + events >= wrap) {
            (false, _) => Flag::Unknown,
            (true, false) => Flag::Clear,
            (true, true) => Flag::RaisedBetween,
        };
        let at_most = u64::try_from(events + spare).ok().filter(|_| has_bound);
        // The readings keep their bits above the width, which the judge must ignore.
        let (earlier, later) = (start as u64, (start + events) as u64);
        let count = Evidence { width, earlier, later, flag, at_most, health }.judge();

        // Every number of events that would have left the same evidence, the least first.
        let mut possible = (0..12).map(|wraps| events % wrap + wraps * wrap).filter(|&other| {
            let raises = start % wrap + other >= wrap;
            (flag == Flag::Unknown || raises == (flag == Flag::RaisedBetween))
                && at_most.is_none_or(|most| other <= most.into())
        });
        let least = possible.next().unwrap();
        let expected = match health {
            Health::Unavailable(reason) => Unavailable(reason),
            Health::Counting if possible.next().is_none() => Exact(events.try_into().unwrap()),
            _ => AtLeast(least.try_into().unwrap_or(u64::MAX)),
        };
        prop_assert!(least <= events);
        prop_assert_eq!(count, expected);
    }
}

#[test]
fn a_failed_check_is_named_before_impossible_readings() {
    let went_back = Evidence { flag: Flag::Clear, ..Evidence::new(Width::BITS_32, 9, 3) };
    assert_eq!(went_back.judge(), LOST);
    assert_eq!(Evidence { health: Health::MayPause, ..went_back }.judge(), LOST);
    assert_eq!(
        Evidence { health: PROHIBITED, ..went_back }.judge(),
        Unavailable(Reason::Prohibited)
    );
}

#[test]
fn a_zero_of_any_kind_needs_confirming() {
    for zero in [Exact(0), AtLeast(0), estimate(0, 500_000)] {
        assert_eq!([false, true].map(|it| zero.confirmed_if(it)), [UNCONFIRMED, zero]);
        assert!(!zero.is_positive());
    }
    for other in [Exact(1), AtLeast(1), estimate(1, 500_000), LOST] {
        assert_eq!([false, true].map(|it| other.confirmed_if(it)), [other; 2]);
        assert_eq!(other.is_positive(), other != LOST);
    }
}

#[test]
fn an_event_that_occurs_confirms_the_zeros_around_it() {
    for count in [Exact(5), AtLeast(5), estimate(5, 500_000), LOST, UNCONFIRMED] {
        assert_eq!([UNCONFIRMED.followed_by(count), count.followed_by(UNCONFIRMED)], [count; 2]);
    }
    assert_eq!(Exact(2).followed_by(Exact(3)), Exact(5));
    assert_eq!(Exact(2).followed_by(AtLeast(3)), AtLeast(5));
    assert_eq!([Exact(2).followed_by(LOST), LOST.followed_by(Exact(2))], [LOST; 2]);
}

#[test]
fn an_incomplete_count_keeps_its_number_and_loses_its_claim() {
    let counts = [Exact(5), AtLeast(5), estimate(5, 1_000_000), LOST];
    let unknown = Estimated { value: 5, coverage: Coverage::UNKNOWN };
    assert_eq!(counts.map(Count::incomplete), [AtLeast(5), AtLeast(5), unknown, LOST]);
    assert_eq!(unknown.to_string(), "about 5 (estimated, some is missing)");
}

#[test]
fn the_worse_health_holds_for_an_interval() {
    let best_first = [Health::Counting, Health::MayPause, PROHIBITED];
    for (i, earlier) in best_first.into_iter().enumerate() {
        for (j, later) in best_first.into_iter().enumerate() {
            assert_eq!(earlier.worse(later), best_first[i.max(j)]);
        }
    }
    assert_eq!(
        [PROHIBITED.worse(Health::LOST), Health::LOST.worse(PROHIBITED)],
        [Health::LOST, PROHIBITED]
    );
}

#[test]
fn health_limits_a_count() {
    for count in [Exact(5), AtLeast(5), estimate(5, 500_000), LOST] {
        assert_eq!(Health::Counting.limit(count), count);
        assert_eq!(Health::MayPause.limit(count), count.incomplete());
        assert_eq!(PROHIBITED.limit(count), Unavailable(Reason::Prohibited));
    }
}

#[test]
fn only_lost_state_needs_programming_again() {
    let healths =
        [Health::LOST, Health::Unavailable(Reason::TraceDisabled), PROHIBITED, Health::MayPause];
    assert_eq!(healths.map(Health::is_lost), [true, true, false, false]);
}

#[test]
fn a_kind_survives_its_byte_and_the_weaker_is_the_greater() {
    let estimates = (0..=100).rev().map(|percent| estimate(7, percent * 10_000));
    let reasons = (0..=14).map(|code| Unavailable(Reason::from_code(code)));
    let counts: Vec<_> =
        [Exact(7), AtLeast(7)].into_iter().chain(estimates).chain(reasons).collect();
    for &count in &counts {
        assert_eq!(Kind::from_code(Kind::of(count).code()).with(7), count);
    }
    assert!(counts.is_sorted_by(|stronger, weaker| Kind::of(*stronger) < Kind::of(*weaker)));
}

#[test]
fn the_bytes_of_kinds_never_change() {
    let counts = [Exact(7), AtLeast(7), estimate(7, 1_000_000), estimate(7, 0), LOST];
    assert_eq!(counts.map(|count| Kind::of(count).code()), [0, 1, 2, 102, 133]);
    assert_eq!(Kind::unavailable(Reason::TraceDisabled).code(), 142);
}

#[test]
fn a_kind_rounds_coverage_down() {
    assert_eq!(Kind::of(estimate(7, 999_999)).with(7), estimate(7, 990_000));
}

#[test]
fn a_byte_that_is_no_kind_gives_no_number() {
    for code in (103..=128).chain(143..=255) {
        assert_eq!(Kind::from_code(code).with(7), Unavailable(Reason::Unknown), "{code}");
    }
}
