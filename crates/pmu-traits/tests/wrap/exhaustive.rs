//! Every case on a narrow counter, against one that never wraps.

use std::convert::Infallible;

use pmu_traits::PmuCounters;

use super::*;
use crate::toy::{TICKS, Timer, Toy};

/// Every pair of readings, with every state of the flag and every bound up to three wraps.
fn check_readings(width: Width) {
    let wrap = 1_u64 << width.bits();
    for (earlier, later) in (0..wrap).flat_map(|earlier| (0..wrap).map(move |to| (earlier, to))) {
        // The numbers of events that lead from one reading to the other, the least first.
        let truths = (later..).step_by(wrap as usize).filter_map(|end| end.checked_sub(earlier));
        let least = truths.clone().next().unwrap();
        assert_eq!(width.delta(earlier, later), least);
        assert_eq!(width.widen(5 * wrap + earlier, later), 5 * wrap + earlier + least);

        for flag in [Flag::Clear, Flag::RaisedBetween, Flag::Unknown] {
            let wraps = |events| earlier + events >= wrap;
            let mut truths = truths.clone().filter(|&n| flag != Flag::RaisedBetween || wraps(n));
            let (first, second) = (truths.next().unwrap(), truths.next().unwrap());
            let check = |bound: Option<u64>| {
                let expected = match (flag, bound) {
                    (Flag::Clear, _) if wraps(first) => Count::Unavailable(Reason::StateLost),
                    (Flag::Clear, _) => Count::Exact(first),
                    (_, Some(most)) if most < first => Count::Unavailable(Reason::RateExceeded),
                    (_, Some(most)) if most < second => Count::Exact(first),
                    _ => Count::AtLeast(first),
                };
                let count = judge(width, earlier, later, flag, bound);
                assert_eq!(count, expected, "{earlier} to {later}, {flag:?}, {bound:?}");
            };
            (0..=3 * wrap).for_each(|most| check(Some(most)));
            [None, Some(u64::MAX)].into_iter().for_each(check);
        }
    }
}

/// Every three values that a counter of two equal halves can have at the three accesses.
fn check_split_reads(width: Width) {
    let half = Width::new(width.bits() / 2).unwrap();
    let carry = 1 << half.bits();
    for last in 0..=width.max_value() {
        for (first, middle) in (0..=last).flat_map(|to| (0..=to).map(move |from| (from, to))) {
            let mut accesses = 0;
            let read = read_split::<Infallible>(half, |half| {
                let value = [first, middle, last][accesses];
                accesses += 1;
                Ok(if half == Half::Low { value % carry } else { value / carry } as u32)
            });
            assert!((first..=last).contains(&read.unwrap()), "{read:?}: {first} {middle} {last}");
        }
    }
}

/// Measures `step` events, and then one more, so that a flag that is left behind shows.
fn check_laps(mut toy: Toy, step: u64) {
    let (wrap, drift, start) = (1 << toy.width.bits(), toy.drift, toy.now);
    let (has_flag, timer) = (toy.has_flag, toy.timer);
    let mut counters = toy.count([TICKS]).unwrap();
    counters.begin().unwrap();
    for step in [step, 1] {
        let from = counters.pmu().read_at;
        counters.pmu_mut().now += step;
        let [count] = counters.lap().unwrap();
        let truth = counters.pmu().read_at - from;
        let provable = matches!(timer, Timer::Clock | Timer::Cycles) && truth < wrap
            || has_flag && drift == 0 && from % wrap + truth < wrap;
        let right = match count {
            Count::Exact(value) => value == truth,
            Count::AtLeast(value) => !provable && value <= truth && (truth - value) % wrap == 0,
            _ => false,
        };
        assert!(right, "{count:?} for {truth} from {start}: {has_flag} {timer:?} {drift}");
    }
}

/// Every start and every step up to three wraps, on each kind of PMU, at rest and on the move.
fn check_ledger(width: Width) {
    let wrap = 1 << width.bits();
    let flagged =
        [Timer::None, Timer::Clock, Timer::Cycles, Timer::NarrowCycles].map(|t| (true, t));
    for (has_flag, timer) in
        flagged.into_iter().chain([(false, Timer::Clock), (false, Timer::Cycles)])
    {
        for (start, step) in (0..wrap).flat_map(|at| (0..=3 * wrap).map(move |by| (at, by))) {
            for drift in [0, 1] {
                let toy = Toy { width, has_flag, drift, now: start, ..Toy::new(timer) };
                check_laps(toy, step);
            }
        }
    }
}

fn check_all(bits: u8) {
    for check in [check_readings, check_split_reads, check_ledger] {
        check(Width::new(bits).unwrap());
    }
}

#[test]
fn four_bits() {
    check_all(4);
}

#[test]
#[ignore = "needs about ten seconds; .ci/run runs it"]
fn eight_bits() {
    check_all(8);
}
