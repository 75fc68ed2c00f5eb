//! Spans on a `Shared` PMU.

use std::vec;
use std::vec::Vec;

use pmu_traits::{Count, Placement, Reason, Shared};

use super::judge::{Judge, brief};
use super::player::{CARRY_MARGIN, Holding, play};
use super::sequences::{Widths, steps};
use super::{Bench, Check, Outcome, Rig, ensure};
use crate::strategies::Operation::{Begin, End, Measure, Read, Work};

pub fn checks<R: Rig>() -> Vec<Check<R>> {
    vec![
        ("spans nest and overlap", overlapping_spans),
        ("a short span across a wrap is exact", span_across_wrap),
        ("reconfiguring spoils open spans and no later one", reconfiguring),
    ]
}

fn overlapping_spans<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let operations = [Begin(0), Begin(1), Measure(brief(50)), Read(0), Begin(2), End(0), End(2)];
    let with_work = operations.into_iter().zip(1..).map(|(it, n)| [it, Work(brief(100 * n))]);
    play(&bench.rig(), Holding::Shared, &steps(&with_work.flatten().collect::<Vec<_>>())).map(drop)
}

fn span_across_wrap<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    // Long enough for the least busy event to cross.
    let across = Measure(brief(6 * CARRY_MARGIN));
    Widths::of(bench)?.approaches.into_iter().try_for_each(|approach| {
        let operations = [approach, across, across];
        play(&bench.rig(), Holding::Shared, &steps(&operations)).map(drop)
    })
}

fn reconfiguring<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let reversed: Vec<_> = rig.events().into_iter().rev().collect();
    let (judge, _) = Judge::with_counters(&rig, &reversed, Placement::Packed)?;
    let shared = Shared::new();
    shared.start(Judge::of(&rig)?.1)?;
    let span = shared.begin()?;
    shared.reconfigure(&reversed, Placement::Packed)?;
    let counts = span.end()?;
    let spoiled = counts.iter().all(|(_, count)| count == Count::Unavailable(Reason::Reconfigured));
    ensure!(spoiled, "the open span gave:\n{counts}");
    judge.brief_measurement(|work| Ok(shared.measure(work)?.1))
}
