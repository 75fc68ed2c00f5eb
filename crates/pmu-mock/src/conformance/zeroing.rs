//! Other software zeroes event counters in the middle of a measurement.

use std::vec;
use std::vec::Vec;

use pmu_traits::{CounterSet, PmuCounters};

use super::judge::{Due, Judge, brief};
use super::player::{Holding, play};
use super::sequences::{steps, sweep};
use super::{Bench, Check, Outcome, Rig};
use crate::Action;
use crate::strategies::Operation::{Begin, End, Measure, Poll, Read, Recover, Suffer, Work};

pub fn checks<R: Rig>() -> Vec<Check<R>> {
    vec![
        ("a counter that is zeroed inside `measure` gives no wrong count", inside_measure),
        ("a counter that is zeroed inside a span gives no wrong count", inside_a_span),
        ("the counters may be zeroed before any access of a reading", before_each_access),
    ]
}

/// The zeroing of all the event counters, and then of each alone, which may be half of a pair.
fn zeroings<R: Rig>(bench: &Bench<'_, R>) -> Vec<Action> {
    let rig = bench.rig();
    if !rig.starts_high() || rig.injector().is_none() {
        return Vec::new();
    }
    let all = CounterSet::first_events(rig.pmu().capabilities().event_counters);
    [all].into_iter().chain(all.iter().map(CounterSet::of)).map(Action::Zero).collect()
}

/// The cycles of work before and after a zeroing. In the second, a counter that had started from
/// zero would overtake the value that it had.
const WORK: [(u64, u64); 2] = [(1200, 300), (300, 1200)];

fn inside_measure<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    for (zeroing, (before, after)) in
        zeroings(bench).into_iter().flat_map(|it| WORK.map(|work| (it, work)))
    {
        let rig = bench.rig();
        let injector = rig.injector().ok_or("the rig has lost its injector")?;
        let (judge, mut counters) = Judge::of(&rig)?;
        let work = || {
            judge.work(brief(before));
            injector.apply(zeroing);
            judge.work(brief(after));
        };
        // A driver may stay programmed, and take another path the second time.
        for _ in 0..2 {
            let (measured, outer) =
                judge.call(|| -> Outcome<_> { Ok(counters.measure(|| judge.call(work).1)?) });
            let (inner, counts) = measured?;
            let (began, ended) = outer.around(inner);
            judge
                .counts(&counts, began, ended, Due::Honesty)
                .map_err(|why| std::format!("after {zeroing:?}, {}", why.0))?;
            judge.brief_measurement(|work| Ok(counters.measure(work)?.1))?;
        }
    }
    Ok(())
}

fn inside_a_span<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    for zeroing in zeroings(bench) {
        for (before, after) in WORK.map(|(before, after)| (Work(brief(before)), Work(brief(after))))
        {
            let unread = [Begin(0), before, Suffer(zeroing), after, End(0)];
            let read = [Begin(0), before, Read(0), Suffer(zeroing), after, Poll, after, End(0)];
            let uses = steps(&[&unread[..], &read, &[Recover, Measure(brief(100))]].concat());
            play(&bench.rig(), Holding::Exclusive, &uses)?;
            play(&bench.rig(), Holding::Shared, &uses)?;
        }
    }
    Ok(())
}

fn before_each_access<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let Some(&zeroing) = zeroings(bench).first() else { return Ok(()) };
    let scenario = [Begin(0), Work(brief(300)), Read(0)];
    let aftermath = [Work(brief(1200)), End(0)];
    sweep(bench, Holding::Exclusive, (&scenario, &aftermath), zeroing)?;
    sweep(bench, Holding::Shared, (&scenario, &aftermath), zeroing)
}
