//! What samples prove about intervals and runs.

use pmu_traits::Coverage;

use super::*;

// A sample's marks.
const WRAP: u32 = 1 << 16;
const PAUSED: u32 = 1 << 17;
const MEANINGLESS: u32 = 1 << 18;

// A description's health.
const MAY_PAUSE: u32 = 1 << 6;
const PROHIBITED: u32 = 3 << 8 | 1 << 7;

const LOST: Count = Unavailable(Reason::StateLost);

/// The counts of an interval with 11 events.
fn interval(pmu: Pmu, ticks: u32, cycles: [u64; 2], marks: [u32; 2]) -> Vec<Count> {
    let first = pmu.sample(0, 50, cycles[0], &[5], marks[0]);
    let second = pmu.sample(1, 50 + ticks, cycles[1], &[16], marks[1]);
    let (length, counts, _) = run(pmu, &[first, second], 2).intervals.remove(0);
    assert_eq!(length, ticks.into());
    counts
}

fn about(value: u64, parts_per_million: u32) -> Count {
    Count::Estimated { value, coverage: Coverage::from_parts_per_million(parts_per_million) }
}

#[test]
fn a_mark_on_either_sample_weakens_the_interval() {
    for (mark, expected) in [(PAUSED, [AtLeast(100), AtLeast(11)]), (MEANINGLESS, [LOST; 2])] {
        for marks in [[mark, 0], [0, mark]] {
            assert_eq!(interval(PMU, 10, [0, 100], marks), expected);
        }
    }
}

#[test]
fn a_clock_proves_an_interval_until_it_leaves_room_for_half_a_wrap() {
    // With a tick of each clock to spare, 16,388 ms hold 32,780 events: 2^15 + 1 more than seen.
    let pmu = Pmu { peak_hz: 2000, ..PMU };
    assert_eq!(interval(pmu, 16_387, [0, 100], [0, WRAP])[1], Exact(11));
    assert_eq!(interval(pmu, 16_388, [0, 100], [0, WRAP])[1], AtLeast(11));
}

#[test]
fn a_wide_cycle_counter_that_goes_back_has_wrapped_or_was_reset() {
    const TOP: u64 = (1 << 48) - 40;
    for (cycle_bits, ticks, cycles, mark, expected) in [
        (48, 10, [TOP, 60], WRAP, Exact(100)),
        (48, 10, [TOP, 60], 0, LOST),
        (64, 10, [TOP, 60], 0, Exact(100)),
        (48, 10, [500, 60], WRAP, LOST),
        (64, 10, [500, 60], 0, LOST),
        // 2^47 cycles take 14,073 seconds at 10 GHz.
        (64, 14_072_999, [0, 100], 0, Exact(100)),
        (64, 14_073_000, [0, 100], 0, AtLeast(100)),
        (64, 14_073_000, [0, 1 << 47], 0, AtLeast(1 << 47)),
    ] {
        let counts = interval(Pmu { cycle_bits, ..PMU }, ticks, cycles, [0, mark]);
        assert_eq!(counts[0], expected, "{cycles:x?} of {cycle_bits} bits in {ticks} ticks");
    }
}

#[test]
fn time_without_a_counter_makes_estimates() {
    let pmu = Pmu { value_words: 6, ..PMU };
    let readings = [(0, [0, 0, 0]), (1, [30, 10, 10]), (2, [30, 10, 20]), (3, [45, 15, 30])];
    let samples = readings.map(|(number, [count, running, enabled])| {
        let value = [count, 0, running, 0, enabled, 0];
        pmu.sample(number, 50 + 10 * number, (100 * number).into(), &value, 0)
    });
    let Decoded { intervals, totals, .. } = run(pmu, &samples, 4);
    let events = [Exact(30), Unavailable(Reason::NeverScheduled), about(30, 500_000)];
    assert_eq!(intervals, events.map(|count| (10, vec![Exact(100), count], false)));
    assert_eq!(totals, [[Exact(300), about(90, 500_000)]]);
}

#[test]
fn zeros_of_an_unconfirmed_event_count_only_once_it_has_moved() {
    const UNCONFIRMED: Count = Unavailable(Reason::EventUnconfirmed);
    for (confirmed, values, intervals, total) in [
        (false, [4, 4, 4], [UNCONFIRMED; 2], UNCONFIRMED),
        (false, [4, 4, 6], [UNCONFIRMED, Exact(2)], Exact(2)),
        (false, [4, 6, 6], [Exact(2), Exact(0)], Exact(2)),
        (true, [4, 4, 4], [Exact(0); 2], Exact(0)),
    ] {
        let samples = [0, 1, 2].map(|n| PMU.sample(n, n, n.into(), &[values[n as usize]], 0));
        let decoded = run(Pmu { confirmed, ..PMU }, &samples, 3);
        assert_eq!([0, 1].map(|index| decoded.intervals[index].1[1]), intervals);
        assert_eq!(decoded.totals[0][1], total);
    }
}

#[test]
fn totals_are_exact_only_between_a_healthy_start_and_a_healthy_stop() {
    let (bounds, prohibited) = ([AtLeast(100), AtLeast(3)], [Unavailable(Reason::Prohibited); 2]);
    for (start, end, next_sample, expected) in [
        (START, STOP, 2, [Exact(100), Exact(3)]),
        (REPEAT, STOP, 2, bounds),
        (START, REPEAT, 2, bounds),
        (START, STOP, 3, bounds),
        // The missing samples bring the sequence number round.
        (START, STOP, 2 + 1024, bounds),
        (START, STOP | MAY_PAUSE, 2, bounds),
        (START, BROKEN | PROHIBITED, 2, bounds),
        (START, STOP | PROHIBITED, 2, prohibited),
        (START | PROHIBITED, STOP, 2, prohibited),
    ] {
        let (first, last) = (PMU.describe(start, 0), PMU.describe(end, next_sample));
        let totals = decode(&[ring(FRESH), first, PMU.steady(0), PMU.steady(1), last]).totals;
        assert_eq!(totals, [expected], "{start:#x} to {end:#x} before sample {next_sample}");
    }
}

#[test]
fn two_runs_are_not_joined_when_the_stop_between_them_is_missing() {
    for (second, stage) in
        [(PMU, START), (Pmu { run: 2, ..PMU }, REPEAT), (Pmu { event: 8, ..PMU }, REPEAT)]
    {
        let first_run = [ring(FRESH), PMU.describe(START, 0), PMU.steady(0), PMU.steady(1)];
        let second_run = [second.describe(stage, 2), PMU.steady(2), PMU.steady(3)];
        let totals = decode(&[first_run.concat(), second_run.concat()]).totals;
        assert_eq!(totals, [[AtLeast(100), AtLeast(3)]; 2]);
    }
}

#[test]
fn clear_flags_prove_nothing_across_a_gap() {
    for gap in [ring(GAP), ring_of(0, 0, [0, 0, 5, 0]), NOISE.into()] {
        let later = PMU.sample(1, 60, 1 << 16, &[3], 0);
        let intervals = run(PMU, &[PMU.steady(0), gap, later], 2).intervals;
        assert_eq!(intervals, [(10, vec![Exact(1 << 16), AtLeast(3)], true)]);
    }
}

#[test]
fn an_interval_waits_for_the_check_in_the_next_description() {
    for (end, expected, outcome) in [
        (Some(STOP), Exact(3), Outcome::Whole),
        (Some(STOP | MAY_PAUSE), AtLeast(3), Outcome::Whole),
        (Some(STOP | PROHIBITED), Unavailable(Reason::Prohibited), Outcome::Whole),
        (Some(BROKEN), Exact(3), Outcome::CutShort),
        (None, about(3, 1_000_000), Outcome::CutShort),
    ] {
        let end = end.map(|state| PMU.describe(state, 2)).unwrap_or_default();
        let decoded =
            decode(&[ring(FRESH), PMU.describe(START, 0), PMU.steady(0), PMU.steady(1), end]);
        assert_eq!((decoded.intervals[0].1[1], decoded.outcomes[0]), (expected, outcome));
    }
}
