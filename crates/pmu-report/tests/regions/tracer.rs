//! Small programs with a `Tracer`, and their figures in a report.

use armv8_pmu::cortex_m::events::CPU_CYCLES;
use ethosu_pmu::events::AXI0_RD_DATA_BEAT_RECEIVED as BEATS;
use pmu_mock::{Action, EthosU, EthosUModel, ModelClock};
use pmu_profile::{Keep, Recorder, SamplerError, Tracer};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{CounterSet, Reason};

use crate::boards::{Board, M33, U55, leak, ring};
use crate::host::Host;

type Clock = ModelClock<'static, EthosU>;

/// A tracer that can number two names.
struct Rig {
    model: &'static EthosUModel,
    tracer: &'static Tracer<<U55 as Board<2>>::Pmu, 2, 2, Clock>,
    recorder: Recorder<Clock>,
}

impl Rig {
    fn new() -> Self {
        let (model, tracer) = (leak(U55::model()), leak(Tracer::new()));
        let recorder = ring::<1024, _>(model, Keep::Newest);
        tracer.measure("before the start", || ());
        tracer.start(U55::counters(model), recorder).unwrap();
        Self { model, tracer, recorder }
    }

    fn call(&self, name: &'static str, beats: u64) {
        self.tracer.measure(name, || self.model.occur(BEATS, beats));
    }
}

#[test]
fn the_host_nests_calls_and_a_drain_confirms_the_last() {
    let rig = Rig::new();
    rig.tracer.measure("outer", || {
        rig.model.occur(BEATS, 5);
        [10, 40, 11].into_iter().for_each(|beats| rig.call("inner", beats));
    });
    rig.call("inner", 3);
    let host = Host::drain(&rig.recorder);
    assert_eq!((host.statistics.spans, host.statistics.unchecked), (5, 0));
    assert_eq!(host.figures("outer")[1], [1, 66, 5, 66, 66, 66].map(Exact));
    assert_eq!(host.figures("inner")[1], [4, 64, 64, 3, 40, 16].map(Exact));
}

#[test]
fn a_call_whose_check_cannot_be_read_is_not_exact() {
    let rig = Rig::new();
    rig.call("job", 1);
    rig.call("job", 2);
    rig.model.apply(Action::FailAlways);
    let counts = Host::drain(&rig.recorder).spans.into_iter().map(|span| span.counts[1].1);
    assert_eq!(Vec::from_iter(counts), [Exact(1), Unavailable(Reason::ReadFailed)]);
}

#[test]
fn names_beyond_the_table_are_recorded_too() {
    let (rig, names) = (Rig::new(), ["one", "two", "three", "four"]);
    for _ in 0..2 {
        names.into_iter().zip(1..).for_each(|(name, beats)| rig.call(name, beats));
    }
    let host = Host::drain(&rig.recorder);
    assert_eq!(names.map(|name| host.beats(name)[1]), [2, 4, 6, 8].map(Exact));
}

#[test]
fn a_wrap_leaves_a_lower_bound_of_that_call_alone() {
    let rig = Rig::new();
    rig.call("before", 1);
    rig.call("long", (1 << 32) + 100);
    rig.call("after", 2);
    let host = Host::drain(&rig.recorder);
    let totals = ["before", "long", "after"].map(|name| host.beats(name)[1]);
    assert_eq!(totals, [Exact(1), AtLeast(100), Exact(2)]);
}

#[test]
fn the_clock_proves_a_short_call_across_a_wrap_of_the_dwt() {
    let (model, tracer) = (leak(M33::model()), leak(Tracer::<_, 1, 2, _>::new()));
    let recorder = ring::<1024, _>(model, Keep::Newest);
    tracer.start(M33::counters(model), recorder).unwrap();
    for _ in 0..5 {
        tracer.measure("lap", || model.occur(CPU_CYCLES, 1 << 30));
    }
    let total = Host::drain(&recorder).figures("lap")[0][1].exact().unwrap();
    // Each reading lets a cycle pass on the model.
    assert!((0..=5).contains(&(total - (5 << 30))), "{total}");
}

#[test]
fn a_reset_or_a_zeroing_spoils_its_call_and_the_tracer_recovers() {
    for action in [Action::Reset, Action::Zero(CounterSet::first_events(1))] {
        let rig = Rig::new();
        rig.call("before", 1);
        assert!(rig.tracer.poll());
        rig.tracer.measure("hit", || rig.model.apply(action));
        rig.call("after", 2);
        let host = Host::drain(&rig.recorder);
        let totals = ["before", "hit", "after"].map(|name| host.beats(name)[1]);
        assert_eq!(totals, [Exact(1), Unavailable(Reason::StateLost), Exact(2)], "{action:?}");
    }
}

#[test]
fn a_second_start_is_refused() {
    let rig = Rig::new();
    let started = rig.tracer.start(U55::counters(leak(U55::model())), rig.recorder);
    assert!(matches!(started, Err(SamplerError::Running)));
    rig.call("job", 4);
    assert_eq!(Host::drain(&rig.recorder).beats("job"), [1, 4, 4].map(Exact));
}

#[test]
fn a_pmu_that_could_not_be_restarted_gives_no_exact_zero() {
    for failing_access in 0..60 {
        let rig = Rig::new();
        rig.call("job", 5);
        rig.model.apply(Action::Zero(CounterSet::from_bits(u32::MAX)));
        rig.model.before_access(failing_access, Action::FailOnce);
        let outer = rig.tracer.enter("outer");
        (0..8).for_each(|_| rig.call("job", 5));
        drop(outer);
        let spans = Host::drain(&rig.recorder).spans;
        let beats = Vec::from_iter(spans.iter().map(|span| span.counts[1].1));
        assert!(!beats.contains(&Exact(0)) && beats[1..].contains(&Exact(5)), "{beats:?}");
    }
}
