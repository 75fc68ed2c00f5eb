//! Small programs with regions, and their figures on the target and in a report.

use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as BEATS, CYCLE};
use pmu_mock::{Action, EthosU, EthosUModel, ModelClock};
use pmu_profile::{Drain, Keep, Recorder, Regions};
use pmu_traits::Count::{self, AtLeast, Exact};
use pmu_traits::{Counters, Placement, PmuCounters, Shared};

use crate::boards::{Board, M55, U55, leak, ring};
use crate::host::Host;

type Pmu = Shared<<U55 as Board<2>>::Pmu, 2>;
type Clock = ModelClock<'static, EthosU>;

/// Regions with three rows and three frames, and a ring of 256 words.
struct Rig {
    model: &'static EthosUModel,
    pmu: &'static Pmu,
    regions: &'static Regions<Pmu, 2, 3, 3, Clock>,
    recorder: Recorder<Clock>,
}

impl Rig {
    fn new(keep: Keep) -> Self {
        Self::on(leak(U55::model()), keep)
    }

    fn on(model: &'static EthosUModel, keep: Keep) -> Self {
        let (pmu, regions) = (leak(Pmu::new()), leak(Regions::new()));
        let recorder = ring::<256, _>(model, keep);
        pmu.start(U55::counters(model)).unwrap();
        regions.count(pmu);
        regions.record_spans(recorder);
        Self { model, pmu, regions, recorder }
    }

    fn work(&self, beats: u64) {
        self.model.occur(BEATS, beats);
    }

    fn call(&self, name: &'static str, beats: u64) {
        self.regions.measure(name, || self.work(beats));
    }

    fn host(&self) -> Host {
        Host::drain(&self.recorder)
    }

    /// Calls, total and self.
    fn beats(&self, name: &str) -> [Count; 3] {
        let region = self.regions.get(name).unwrap();
        [Exact(region.calls()), region.total()[BEATS], region.own()[BEATS]]
    }
}

#[test]
fn guards_dropped_out_of_order_give_the_same_self_on_both_sides() {
    let rig = Rig::new(Keep::Newest);
    let first = rig.regions.enter("first");
    rig.work(7);
    let second = rig.regions.enter("second");
    rig.work(1000);
    drop(first);
    rig.work(30);
    drop(second);

    let host = rig.host();
    for (name, truth) in [("first", [1, 1007, 7]), ("second", [1, 1030, 1030])] {
        assert_eq!(rig.beats(name), truth.map(Exact));
        assert_eq!(host.beats(name), truth.map(Exact));
    }
}

#[test]
fn after_a_lap_self_is_a_lower_bound_like_the_total() {
    let rig = Rig::new(Keep::Newest);
    for _ in 0..200 {
        rig.regions.measure("outer", || {
            rig.work(10);
            rig.call("inner", 300);
        });
    }
    let host = rig.host();
    let kept = host.spans.iter().filter(|span| span.name == "outer").count() as u64;
    assert!((1..200).contains(&kept));
    assert_eq!(host.beats("outer"), [kept, 310 * kept, 10 * kept].map(AtLeast));
    assert_eq!(rig.beats("outer"), [200, 62_000, 2000].map(Exact));
}

#[test]
fn the_cost_of_an_empty_region_is_measured_recorded_and_shown() {
    let model = leak(U55::model());
    model.move_before_every_access(1);
    let rig = Rig::on(model, Keep::Newest);
    let before = model.cycles();
    rig.call("empty", 0);
    let whole_call = model.cycles() - before;

    let cycles = rig.regions.line(0, 0, drop).unwrap().overhead.unwrap();
    assert!((1..whole_call).contains(&cycles.into()), "{cycles} of {whole_call}");
    let table = rig.regions.to_string();
    assert!(table.contains(&format!("an empty region counts: {cycles} {CYCLE}")), "{table}");
    assert!(rig.regions.iter().map(|region| region.name()).eq(["empty"]));

    let host = rig.host();
    let [span] = &host.spans[..] else { panic!("{:?}", host.spans) };
    assert_eq!(span.overhead[0], (span.counts[0].0, cycles.into()));
    let notes = &host.report.table("regions").unwrap().notes;
    let note = format!("An empty region counts {cycles} {CYCLE}");
    assert!(notes.iter().any(|own| own.starts_with(&note)), "{notes:?}");
}

#[test]
fn tasks_keep_their_names_after_a_lap_and_after_a_reset() {
    for (rounds, resets) in [(1, false), (100, false), (1, true)] {
        let rig = Rig::new(Keep::Newest);
        rig.regions.name_tasks(&[(1, "audio"), (0x2000_0100, "network")]);
        if resets {
            rig.regions.reset();
        }
        for task in [1, 0x2000_0100, 3].repeat(rounds) {
            rig.regions.switch_to(task);
            rig.call("job", 1);
        }
        let spans = rig.host().spans;
        let names = spans.iter().rev().take(3).map(|span| span.task_name.as_deref());
        assert_eq!(Vec::from_iter(names), [None, Some("network"), Some("audio")], "{resets}");
    }
}

#[test]
fn a_call_that_is_too_deep_leaves_lower_bounds_in_the_report() {
    let rig = Rig::new(Keep::Newest);
    rig.call("deep", 9);
    let outer = ["outer"; 3].map(|name| rig.regions.enter(name));
    rig.call("deep", 20);
    drop(outer);
    let host = rig.host();
    assert_eq!((host.beats("deep"), host.statistics.lost_spans), ([1, 9, 9].map(AtLeast), 1));
}

#[test]
fn a_reset_in_a_recursion_counts_nothing_twice_in_the_report() {
    let rig = Rig::new(Keep::Newest);
    rig.regions.measure("walk", || {
        rig.work(1);
        rig.call("walk", 20);
        rig.regions.reset();
    });
    assert_eq!(rig.host().beats("walk"), [Exact(2), AtLeast(21), Exact(21)]);
    assert_eq!(rig.beats("walk"), [Exact(1), AtLeast(1), Exact(1)]);
}

#[test]
fn polls_of_a_pmu_that_has_lost_its_state_do_not_fill_the_ring() {
    let rig = Rig::new(Keep::Newest);
    rig.call("job", 5);
    rig.pmu.poll().unwrap();
    rig.model.apply(Action::PowerLoss);
    (0..100).for_each(|_| rig.pmu.poll().unwrap());
    assert_eq!(rig.host().beats("job"), [1, 5, 5].map(Exact));
}

#[test]
fn a_reset_while_the_ring_is_full_gives_no_call_to_another_region() {
    let rig = Rig::new(Keep::Oldest);
    let (mut drain, mut capture) = (Drain::new(&rig.recorder), Vec::new());
    (0..100).for_each(|_| rig.call("before", 1));
    rig.regions.reset();
    drain.write_to(&mut capture).unwrap();
    (0..3).for_each(|_| rig.call("after", 50));
    drain.write_to(&mut capture).unwrap();

    let spans = Host::read(&capture).spans;
    for span in &spans {
        let truth = if span.name == "before" { 1 } else { 50 };
        assert_eq!(span.counts[1].1.even_if_inexact(), Ok(truth), "{span:?}");
    }
    assert_eq!(spans.last().unwrap().name, "after");
}

#[test]
fn spans_and_a_second_table_share_the_pmu_with_open_regions() {
    let (rig, other) = (Rig::new(Keep::Newest), leak(Regions::<Pmu, 2>::new()));
    other.count(rig.pmu);
    for _ in 0..3 {
        let region = rig.regions.enter("first");
        let span = rig.pmu.begin().unwrap();
        other.measure("second", || rig.call("inner", 5));
        assert_eq!(span.end().unwrap()[BEATS], Exact(5));
        rig.work(2);
        drop(region);
    }
    assert_eq!(rig.beats("first"), [Exact(3), Exact(21), Exact(6)]);
    assert_eq!(other.get("second").unwrap().total()[BEATS], Exact(15));
    rig.call("inner", 1);
    assert!(rig.pmu.stop().is_ok());
    assert_eq!((rig.regions.status().reentered, other.status().reentered), (0, 0));
}

/// A driver may put anything in the places of counters that are not in use.
fn spare_columns_change_nothing<B: Board<2, Pmu: PmuCounters<Value = u32>>, const N: usize>() {
    let model = leak(B::model());
    let pmu: &Shared<B::Pmu, N> = leak(Shared::new());
    let regions: &Regions<_, N> = leak(Regions::new());
    let driver = B::counters(model).free().unwrap();
    pmu.start(Counters::placed(driver, &B::EVENTS, Placement::Packed).unwrap()).unwrap();
    regions.count(pmu);
    for cycles in [1000, 9 << 28, 1000] {
        regions.measure("outer", || {
            regions.measure("inner", || model.run(cycles, &[(B::EVENTS[1], 10)]));
        });
        pmu.poll().unwrap();
    }
    for name in ["outer", "inner"] {
        let total = regions.get(name).unwrap().total();
        assert!(total.all_exact(), "{N} {name}: {total}");
    }
}

#[test]
fn long_calls_are_exact_with_room_for_more_events_than_the_pmu_has() {
    spare_columns_change_nothing::<U55, 5>();
    spare_columns_change_nothing::<M55, 5>();
    spare_columns_change_nothing::<U55, 7>();
    spare_columns_change_nothing::<M55, 7>();
}

#[test]
fn a_long_call_is_exact_where_cycles_are_only_a_witness() {
    let rig = Rig::new(Keep::Newest);
    rig.regions.stop_recording();
    rig.pmu.reconfigure(&[BEATS], Placement::Packed).unwrap();
    rig.regions.measure("long", || {
        rig.regions.measure("inner", || rig.model.run(9 << 28, &[(BEATS, 10)]));
        rig.model.run(1 << 31, &[(BEATS, 10)]);
    });
    assert_eq!(rig.beats("long"), [1, 20, 10].map(Exact));
}
