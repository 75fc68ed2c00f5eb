//! Sweeps, which interrupt a scenario before each access in turn, and random sequences.

use std::vec;
use std::vec::Vec;

use pmu_traits::wrap::Width;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};

use super::judge::{Judge, brief};
use super::player::{CARRY_MARGIN, Holding, play};
use super::{Bench, Check, Outcome, Problem, Rig};
use crate::Action;
use crate::strategies::Operation::{
    self, ApproachCarry, ApproachWrap, Begin, End, Measure, Read, Recover, Suffer, Work,
};
use crate::strategies::{self, Step};

const CASES: u32 = 24;

pub fn checks<R: Rig>() -> Vec<Check<R>> {
    vec![
        ("counters may move before any access", move_before_each_access),
        ("a fault may come before any access", fault_before_each_access),
        ("a reset is not taken for a sign of life", reset_while_gated),
        ("short measurements are exact", |bench| {
            random_sequences(bench, strategies::steps(Widths::of(bench)?.narrowest))
        }),
        ("no sequence of faults gives a wrong count", |bench| {
            let steps =
                strategies::hostile_steps(Widths::of(bench)?.narrowest, &bench.rig().faults());
            random_sequences(bench, steps)
        }),
    ]
}

/// The widths at which a rig's counters can go wrong.
pub struct Widths {
    /// The first wrap, or the 32-bit carry if that comes sooner.
    pub narrowest: Width,
    /// The ways to every wrap that can be proved, and to the middle of what may be a pair of words.
    pub approaches: Vec<Operation>,
}

impl Widths {
    pub fn of<R: Rig>(bench: &Bench<'_, R>) -> Outcome<Self> {
        let rig = bench.rig();
        let mut widths: Vec<_> = Judge::of(&rig)?.0.channels.iter().map(|it| it.width).collect();
        let narrowest = widths.iter().copied().fold(Width::BITS_32, Width::min);
        widths.sort_unstable();
        widths.dedup();
        let mut approaches = Vec::new();
        for bits in widths.into_iter().map(Width::bits) {
            approaches.extend((bits > 16).then_some(ApproachCarry(if bits > 32 {
                32
            } else {
                16
            })));
            // A wider counter is what bounds the others, and nothing bounds its own wrap.
            approaches.extend((bits <= 32).then_some(ApproachWrap(bits)));
        }
        Ok(Self { narrowest, approaches })
    }

    pub fn wrap(&self) -> u64 {
        self.narrowest.max_value() + 1
    }
}

pub fn steps(operations: &[Operation]) -> Vec<Step> {
    operations.iter().copied().map(Step::from).collect()
}

/// Plays `scenario` and then `aftermath`, with `action` before each access of `scenario` in turn.
pub fn sweep<R: Rig>(
    bench: &Bench<'_, R>,
    holding: Holding,
    (scenario, aftermath): (&[Operation], &[Operation]),
    action: Action,
) -> Outcome {
    for (index, operation) in scenario.iter().enumerate() {
        if matches!(operation, Work(_) | ApproachWrap(_) | ApproachCarry(_)) {
            continue;
        }
        for access in 0.. {
            let mut steps = steps(&[scenario, aftermath].concat());
            if let Some(step) = steps.get_mut(index) {
                step.interruption = Some((access, action));
            }
            if !play(&bench.rig(), holding, &steps)? {
                break;
            }
        }
    }
    Ok(())
}

fn move_before_each_access<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let widths = Widths::of(bench)?;
    let (crossing, double_wrap) = (2 * CARRY_MARGIN, 2 * widths.wrap() + 5);
    let work = Work(brief(crossing));
    // Just below a carry, where a step of the counters tears a careless read.
    for &approach in &widths.approaches {
        let scenario = [approach, Begin(0), End(0)];
        sweep(bench, Holding::Shared, (&scenario, &[]), Action::Burst(crossing))?;
        // A quick reading that sees a carry is taken again. After a wrap, the careful one is torn.
        let scenario = [Begin(0), ApproachWrap(widths.narrowest.bits()), work, approach, End(0)];
        sweep(bench, Holding::Shared, (&scenario, &[]), Action::Burst(crossing))?;
    }
    // From a standing start, and then past a wrap, where there are flags to clear.
    let scenario = [Begin(0), ApproachWrap(widths.narrowest.bits()), work, Read(0), work, End(0)];
    for cycles in [7, double_wrap] {
        sweep(bench, Holding::Exclusive, (&scenario, &[]), Action::Burst(cycles))?;
    }
    sweep(bench, Holding::Exclusive, (&[Measure(brief(100))], &[]), Action::Burst(double_wrap))
}

fn fault_before_each_access<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let wrap = ApproachWrap(Widths::of(bench)?.narrowest.bits());
    // Later work is longer, so that counters that were zeroed overtake their earlier values.
    let (short, long) = (Work(brief(2 * CARRY_MARGIN)), Work(brief(3000)));
    let recovery = [Recover, Measure(brief(100))];
    for fault in bench.rig().faults() {
        sweep(bench, Holding::Exclusive, (&[Measure(brief(100))], &recovery), fault)?;
        let aftermath = [&[long, End(0)][..], &recovery].concat();
        sweep(bench, Holding::Shared, (&[Begin(0), wrap, short, Read(0)], &aftermath), fault)?;
        for holding in [Holding::Exclusive, Holding::Shared] {
            let between_calls = [Begin(0), short, Read(0), Suffer(fault)];
            play(&bench.rig(), holding, &steps(&[&between_calls[..], &aftermath].concat()))?;
        }
    }
    Ok(())
}

/// A gated cycle counter that is zeroed has changed, and has still not counted.
fn reset_while_gated<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let faults = bench.rig().faults();
    if !(faults.contains(&Action::Gate) && faults.contains(&Action::Reset)) {
        return Ok(());
    }
    let work = Work(brief(100));
    let scenario = [Begin(0), work, Suffer(Action::Gate), work, Read(0)];
    sweep(bench, Holding::Exclusive, (&scenario, &[]), Action::Reset)
}

fn random_sequences<R: Rig>(
    bench: &Bench<'_, R>,
    sequences: impl Strategy<Value = Vec<Step>>,
) -> Outcome {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 2000, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = CASES;
    }
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let case = |(seed, mut steps): (u64, Vec<Step>)| {
        // With a span open from the start, there is something to judge in every sequence.
        steps.insert(0, Begin(0).into());
        [Holding::Exclusive, Holding::Shared]
            .into_iter()
            .try_for_each(|holding| play(&bench.rig_from(seed), holding, &steps).map(drop))
    };
    let cases = (any::<u64>().no_shrink(), sequences);
    match TestRunner::new_with_rng(config, random)
        .run(&cases, |input| case(input).map_err(|Problem(why)| TestCaseError::fail(why)))
    {
        Ok(()) => Ok(()),
        Err(TestError::Fail(why, _) | TestError::Abort(why)) => Err(why.into()),
    }
}
