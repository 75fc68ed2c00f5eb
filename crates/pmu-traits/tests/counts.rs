//! Arithmetic on counts, and how they print.

use armv8_pmu::Event;
use armv8_pmu::events::{CPU_CYCLES, EXC_TAKEN, INST_RETIRED, SW_INCR};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{Count, Counts, Coverage, Reason, Unit};

const LOST: Count = Unavailable(Reason::StateLost);
const NO_BOUND: Count = Unavailable(Reason::NoBound);
const UNDEFINED: Count = Unavailable(Reason::Undefined);

fn about(value: u64, percent: u64) -> Count {
    Count::Estimated { value, coverage: Coverage::of(percent, 100) }
}

#[test]
fn a_sum_keeps_the_weakest_kind() {
    for (left, right, sum) in [
        (Exact(2), Exact(3), Exact(5)),
        (Exact(2), AtLeast(3), AtLeast(5)),
        (Exact(2), about(3, 50), about(5, 50)),
        (AtLeast(2), about(3, 50), about(5, 50)),
        (about(2, 25), about(3, 50), about(5, 25)),
        (about(2, 25), LOST, LOST),
        (Exact(u64::MAX), Exact(1), AtLeast(u64::MAX)),
    ] {
        assert_eq!([left + right, right + left, [left, right].into_iter().sum()], [sum; 3]);
    }
}

#[test]
fn a_difference_needs_a_known_subtrahend() {
    for (left, right, difference) in [
        (Exact(5), Exact(3), Exact(2)),
        (Exact(3), Exact(5), UNDEFINED),
        (AtLeast(5), Exact(3), AtLeast(2)),
        (AtLeast(3), Exact(5), AtLeast(0)),
        (Exact(5), AtLeast(3), NO_BOUND),
        (AtLeast(5), AtLeast(3), NO_BOUND),
        (Exact(3), about(5, 50), about(0, 50)),
        (LOST, AtLeast(3), LOST),
    ] {
        assert_eq!(left - right, difference, "{left} - {right}");
    }
}

#[test]
fn products_and_quotients_keep_the_kind() {
    let doubled = [Exact(4), AtLeast(4), about(4, 50), LOST, Exact(1 << 63)].map(|count| count * 2);
    assert_eq!(doubled, [Exact(8), AtLeast(8), about(8, 50), LOST, AtLeast(u64::MAX)]);
    let divisors = [Exact(2), Exact(0), AtLeast(2), about(2, 50), LOST];
    let quotients = [Exact(4), UNDEFINED, NO_BOUND, about(4, 50), LOST];
    assert_eq!(divisors.map(|divisor| Exact(9).div_floor(divisor)), quotients);
    assert_eq!(AtLeast(9) / 2, AtLeast(4));
}

#[test]
fn the_smaller_count_is_exact_only_if_no_bound_lies_below_it() {
    for (exact, smaller) in [(3, Exact(3)), (5, Exact(5)), (7, AtLeast(5))] {
        assert_eq!([Exact(exact).min(AtLeast(5)), AtLeast(5).min(Exact(exact))], [smaller; 2]);
    }
}

#[test]
fn a_count_from_part_of_the_time_is_an_estimate() {
    assert_eq!(Exact(10).extrapolate(100, 100), Exact(10));
    assert_eq!(Exact(10).extrapolate(25, 100), about(40, 25));
    assert_eq!(Exact(1 << 61).extrapolate(1 << 60, 1 << 62), about(1 << 63, 25));
    assert_eq!(AtLeast(10).extrapolate(25, 100), AtLeast(10));
    assert_eq!(Exact(0).extrapolate(0, 100), Unavailable(Reason::NeverScheduled));
}

#[test]
fn the_edge_of_a_turn_gives_no_estimate_of_an_interval() {
    const MS: u64 = 1_000_000;
    assert_eq!(Exact(10).extrapolate_interval(5_000, 2 * MS), Unavailable(Reason::NeverScheduled));
    // A short interval, and a whole turn among many groups.
    assert_eq!(Exact(10).extrapolate_interval(5_000, 20_000), about(40, 25));
    assert_eq!(Exact(10).extrapolate_interval(MS, 100 * MS), about(1_000, 1));
}

#[test]
fn only_an_explicit_call_gives_an_inexact_number() {
    let counts = [Exact(1), AtLeast(2), about(3, 50), LOST];
    assert_eq!(counts.map(Count::exact), [Some(1), None, None, None]);
    assert_eq!(counts.map(Count::even_if_inexact), [Ok(1), Ok(2), Ok(3), Err(Reason::StateLost)]);
}

#[test]
fn a_count_prints_its_kind() {
    assert_eq!(format!("{:4}|{:<4}|{:1}", Exact(12), Exact(12), Exact(12)), "  12|12  |12");
    assert_eq!(AtLeast(7).with_unit(Unit::Beats).to_string(), "at least 7 beats");
    let almost_all = Exact(9_999).extrapolate(9_999, 10_000);
    assert_eq!(almost_all.to_string(), "about 10000 (estimated, 99.9% coverage)");
    assert!(LOST.to_string().starts_with("unavailable: the PMU was reset"));
}

#[test]
fn counts_print_in_columns() {
    let counts = Counts::<_, 5>::new([
        (CPU_CYCLES, Exact(1200)),
        (INST_RETIRED, AtLeast(35)),
        (Event::raw(0xC0), about(8, 50)),
        (SW_INCR, Unavailable(Reason::NotMeasured)),
    ]);
    let expected = "\
CPU_CYCLES           1200 cycles
INST_RETIRED  at least 35 instructions
0xc0              about 8 events (estimated, 50.0% coverage)
SW_INCR       unavailable: the event was not measured; add it to the events";
    assert_eq!(counts.to_string(), expected);
    assert_eq!(Counts::<Event, 0>::new([]).to_string(), "");
}

#[test]
fn counts_add_event_by_event() {
    let missing = Unavailable(Reason::NotMeasured);
    let mut total =
        Counts::<_, 3>::new([(SW_INCR, Exact(1)), (EXC_TAKEN, Exact(2)), (CPU_CYCLES, Exact(3))]);
    assert!(total.all_exact());
    assert_eq!(total[INST_RETIRED], missing);
    total += Counts::new([(EXC_TAKEN, AtLeast(20)), (SW_INCR, Exact(10))]);
    assert_eq!(total.to_array(), [Exact(11), AtLeast(22), missing]);
    assert!(!total.all_exact());
}

#[test]
fn lists_that_differ_anywhere_are_not_added_by_position() {
    fn check<const N: usize>() {
        let list = |changed, event| {
            let event_at = |position| if position == changed { event } else { SW_INCR };
            Counts::<_, N>::new((0..N).map(|position| (event_at(position), Exact(1))))
        };
        let wide = |code: u32| Event::raw(0x1000 + code);
        let pairs = [
            (EXC_TAKEN, INST_RETIRED),
            (CPU_CYCLES, CPU_CYCLES.on_event_counter()),
            (wide(8), INST_RETIRED),
            (wide(8), wide(9)),
        ];
        for (own, theirs) in pairs {
            for changed in 0..N {
                let sum = list(changed, own) + list(changed, theirs);
                assert_eq!(sum[own], Unavailable(Reason::NotMeasured), "{own} at {changed} of {N}");
                assert_eq!((list(changed, own) + list(changed, own)).to_array(), [Exact(2); N]);
            }
        }
    }
    check::<1>();
    check::<5>();
    check::<6>();
    check::<12>();
}

#[test]
fn a_sum_of_equal_lists_keeps_each_kind() {
    let run = |middle| {
        Counts::<_, 3>::new([(SW_INCR, Exact(1)), (EXC_TAKEN, middle), (CPU_CYCLES, Exact(3))])
    };
    for (own, theirs, sum) in [
        (Exact(u64::MAX), Exact(1), AtLeast(u64::MAX)),
        (AtLeast(2), Exact(1), AtLeast(3)),
        (Exact(2), LOST, LOST),
    ] {
        assert_eq!((run(own) + run(theirs)).to_array(), [Exact(2), sum, Exact(6)]);
    }
}

#[test]
fn duplicates_on_separate_counters_add_up_apart() {
    let counts = Counts::<_, 2>::new([(SW_INCR, Exact(1)), (SW_INCR, AtLeast(20))]);
    let mut total = counts;
    total += counts;
    assert_eq!(total.to_array(), [Exact(2), AtLeast(40)]);
}

#[test]
fn what_a_capture_stores_keeps_its_meaning() {
    let units =
        ["events", "cycles", "x 64 cycles", "instructions", "beats", "bytes", "ns", "events"];
    assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(|code| Unit::from_code(code).name()), units);
    let shares = [250_000, 1_000_000, u32::MAX].map(Coverage::from_parts_per_million);
    assert_eq!(shares, [Coverage::of(1, 4), Coverage::FULL, Coverage::FULL]);
}

#[test]
fn a_sum_may_start_from_no_counts() {
    let run = |cycles| Counts::<_, 2>::new([(SW_INCR, Exact(1)), (CPU_CYCLES, cycles)]);
    let mut total = Counts::default();
    total += run(Exact(7));
    assert_eq!(total, run(Exact(7)));
    let sum: Counts<_, 2> = [Exact(7), AtLeast(30)].map(run).into_iter().sum();
    assert_eq!(Vec::from_iter(&sum), [(SW_INCR, Exact(2)), (CPU_CYCLES, AtLeast(37))]);
    assert_eq!((sum - total).to_array(), [Exact(1), AtLeast(30)]);
}
