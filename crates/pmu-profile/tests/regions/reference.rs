//! Random entries, exits, switches and work, against a reference that keeps no nest.

use std::collections::BTreeMap;

use pmu_traits::Count::{self, AtLeast, Exact};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::Rig;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Debug)]
enum Step {
    Enter(&'static str),
    /// Any open call, of any task.
    Exit(Index),
    Switch(usize),
    Work(u64),
    Interrupt(Vec<Step>),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let plain = prop_oneof![
        3 => prop::sample::select(&NAMES).prop_map(Step::Enter),
        2 => any::<Index>().prop_map(Step::Exit),
        1 => (0..3usize).prop_map(|task| Step::Switch(task * 0x1000)),
        2 => (0..100u64).prop_map(Step::Work),
        1 => (0..1u64 << 30).prop_map(Step::Work),
    ];
    let step = plain.prop_recursive(2, 8, 4, |step| {
        prop_oneof![3 => step.clone(), 1 => prop::collection::vec(step, 0..6).prop_map(Step::Interrupt)]
    });
    prop::collection::vec(step, 0..80)
}

/// The running task, or how many interrupts deep the code is.
type Context = Result<usize, usize>;

struct Call<G> {
    name: &'static str,
    context: Context,
    beats: u64,
    has_frame: bool,
    _guard: G,
}

#[derive(Default)]
struct Truth {
    total: u64,
    own: u64,
    calls: Vec<u64>,
    too_deep: bool,
}

struct Reference<'a, const OPEN: usize> {
    rig: &'a Rig<4, OPEN>,
    task: usize,
    interrupts: usize,
    open: Vec<Call<pmu_profile::Region<'a, pmu_traits::Shared<crate::Npu, 2>, 2, 4, OPEN>>>,
    truths: BTreeMap<&'static str, Truth>,
}

impl<const OPEN: usize> Reference<'_, OPEN> {
    fn context(&self) -> Context {
        if self.interrupts == 0 { Ok(self.task) } else { Err(self.interrupts) }
    }

    fn play(&mut self, step: &Step) {
        let (rig, context) = (self.rig, self.context());
        match *step {
            Step::Enter(name) => {
                let has_frame = self.open.iter().filter(|call| call.has_frame).count() < OPEN;
                let _guard = rig.regions.enter(name);
                self.open.push(Call { name, context, beats: 0, has_frame, _guard });
                self.truths.entry(name).or_default().too_deep |= !has_frame;
            }
            Step::Exit(index) if !self.open.is_empty() => self.exit(index.index(self.open.len())),
            Step::Exit(_) => {}
            Step::Switch(task) => {
                rig.regions.switch_to(task);
                self.task = task;
            }
            Step::Work(beats) => self.work(beats),
            Step::Interrupt(ref steps) => {
                self.interrupts += 1;
                rig.regions.interrupt(|| steps.iter().for_each(|step| self.play(step)));
                self.interrupts -= 1;
            }
        }
    }

    fn work(&mut self, beats: u64) {
        self.rig.work(beats);
        self.rig.shared.poll().unwrap();
        let context = self.context();
        let mut running = Vec::new();
        for call in self.open.iter_mut().filter(|call| call.context == context) {
            call.beats += beats;
            running.push(call.name);
        }
        for (name, truth) in &mut self.truths {
            truth.total += if running.contains(name) { beats } else { 0 };
            truth.own += if running.last() == Some(name) { beats } else { 0 };
        }
    }

    fn exit(&mut self, index: usize) {
        let call = self.open.remove(index);
        self.truths.entry(call.name).or_default().calls.push(call.beats);
    }
}

fn check<const OPEN: usize>(steps: &[Step]) {
    let rig = Rig::<4, OPEN>::new();
    rig.regions.switch_to(0);
    let mut reference =
        Reference { rig: &rig, task: 0, interrupts: 0, open: Vec::new(), truths: BTreeMap::new() };
    steps.iter().for_each(|step| reference.play(step));
    while !reference.open.is_empty() {
        reference.exit(0);
    }
    assert_eq!(rig.regions.status().open_calls, 0);
    for (name, Truth { total, own, calls, too_deep }) in reference.truths {
        assert_eq!(rig.regions.get(name).unwrap().calls(), calls.len() as u64);
        let (min, max) = (*calls.iter().min().unwrap(), *calls.iter().max().unwrap());
        let truth = [total, own, min, max, calls.iter().sum::<u64>() / calls.len() as u64];
        let holds = |(count, truth): (Count, u64)| match count {
            AtLeast(bound) => too_deep && bound <= truth,
            count => count == Exact(truth),
        };
        let counts = rig.beats(name);
        assert!(counts.into_iter().zip(truth).all(holds), "{name}: {counts:?}, not {truth:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_sequence_matches_the_reference(steps in steps()) {
        check::<64>(&steps);
    }

    #[test]
    fn with_too_few_frames_no_count_is_wrong(steps in steps()) {
        check::<3>(&steps);
    }
}
