//! The inference hooks, called in the order of Arm's driver on the Ethos-U models.
#![cfg(not(feature = "off"))]

#[path = "support/captures.rs"]
mod captures;

use captures::{Capture, TestClock, ring};
use ethosu_pmu::events::{CYCLE, MAC_ACTIVE, MAC_STALLED_BY_W, NPU_ACTIVE, WD_ACTIVE};
use ethosu_pmu::{Count, Error, EthosU, Event, Reason, RegisterAccess};
use pmu_mock::{Action, Bus, EthosUConfig, EthosUModel};
use pmu_profile::{Inferences, Options, Recorder, Regions};
use pmu_traits::CounterSet;
use pmu_traits::Outcome::{Cancelled, CutShort, Failed, Whole};

type Npu = EthosU<Bus<'static, pmu_mock::EthosU>>;
type Hooks = Inferences<Npu, 3, TestClock>;

const EVENTS: [Event; 3] = [CYCLE, NPU_ACTIVE, MAC_ACTIVE];
const LOST: Count = Count::Unavailable(Reason::StateLost);
const STATUS: usize = 0x004;
const CMD: usize = 0x008;
const RESET: usize = 0x00C;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    Fault,
    Timeout,
}

/// A model, and what Arm's driver does to it.
struct Rig {
    model: &'static EthosUModel,
    hooks: &'static Hooks,
    recorder: Recorder<TestClock>,
}

impl Rig {
    fn new(config: EthosUConfig) -> Self {
        let rig = Self {
            model: Box::leak(Box::new(EthosUModel::new(config))),
            hooks: Box::leak(Box::default()),
            recorder: ring::<4096, _>(TestClock::new(), Options::default()),
        };
        rig.hooks.start(rig.npu(), &EVENTS, rig.recorder).unwrap();
        rig
    }

    fn npu(&self) -> Npu {
        EthosU::probe_beside_driver(self.model.bus()).unwrap()
    }

    fn soft_reset(&self, gating: u32) {
        let mut bus = self.model.bus();
        bus.write(RESET, 1).unwrap();
        while bus.read(STATUS).unwrap() & 8 != 0 {}
        bus.write(CMD, gating).unwrap();
    }

    fn stream(&self, outcome: Outcome, work: impl FnOnce()) {
        self.soft_reset(0);
        let _ = self.hooks.begin();
        self.model.start_inference(0x1000, 64, u64::MAX);
        work();
        match outcome {
            Outcome::Done => self.model.finish_inference(),
            Outcome::Fault => self.model.poke(STATUS, 0b110),
            Outcome::Timeout => {}
        }
        let _ = self.hooks.end();
        self.model.bus().write(CMD, 0xC).unwrap();
        if outcome != Outcome::Done {
            self.soft_reset(0xC);
        }
        // The CPU's operators run, and the NPU loses power.
        self.model.advance(5_000);
    }

    fn work(&self, outcome: Outcome, cycles: u64) {
        self.stream(outcome, || {
            self.model.run(cycles / 2, &[(MAC_ACTIVE, cycles / 10)]);
            self.hooks.sample();
            self.model.advance(cycles / 2);
        });
    }

    fn active(&self) -> (u32, Count) {
        let totals = self.hooks.totals().unwrap();
        (totals.streams, totals.counts[NPU_ACTIVE])
    }

    fn recorded_active(&self) -> Vec<Count> {
        Capture::of(&self.recorder).runs.iter().map(|run| run.totals[1]).collect()
    }

    fn recorded_outcomes(&self) -> Vec<pmu_traits::Outcome> {
        Capture::of(&self.recorder).runs.iter().map(|run| run.outcome).collect()
    }

    fn regions(&self) -> &'static Regions<Hooks, 3, 16, 8, TestClock> {
        let regions = Box::leak(Box::new(Regions::new()));
        regions.count(self.hooks);
        regions
    }
}

#[test]
fn streams_add_up_across_resets_faults_and_timeouts() {
    for config in [EthosUConfig::U55, EthosUConfig::U65, EthosUConfig::U85] {
        let rig = Rig::new(config);
        let outcomes = [Outcome::Done, Outcome::Fault, Outcome::Timeout, Outcome::Done];
        outcomes.into_iter().zip(1..).for_each(|(outcome, step)| rig.work(outcome, step * 1000));

        assert_eq!(rig.active(), (4, Count::Exact(10_000)));
        assert_eq!(rig.hooks.totals().unwrap().counts[MAC_ACTIVE], Count::Exact(1000));
        assert_eq!(rig.recorded_active(), [1000, 2000, 3000, 4000].map(Count::Exact));
        let runs = Capture::of(&rig.recorder).runs;
        assert!(runs.iter().all(|run| run.inference && run.stream.unwrap().address == 0x1000));
        assert_eq!(rig.recorded_outcomes(), [Whole, Failed, Failed, Whole]);
        assert_eq!(rig.hooks.totals().unwrap().failed, 2);
        let cycles: Count = runs.iter().map(|run| run.totals[0]).sum();
        assert_eq!(rig.hooks.totals().unwrap().counts[CYCLE], cycles);
        assert_eq!(rig.model.commands().resets, 6, "only the driver resets");
    }
}

#[test]
fn the_hooks_leave_cmd_alone_and_a_tick_leaves_a_sleeping_npu_alone() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.model.poke(CMD, 0x4);
    rig.hooks.begin().and(rig.hooks.end()).unwrap();
    assert_eq!(rig.model.peek(CMD), 0x4);

    let accesses = rig.model.accesses();
    rig.hooks.sample();
    rig.hooks.end().unwrap();
    assert_eq!((rig.model.accesses(), rig.active().0), (accesses, 1));
}

#[test]
fn a_reset_inside_a_stream_spoils_it_and_not_the_next() {
    for tick_after in [false, true] {
        let rig = Rig::new(EthosUConfig::U55);
        rig.stream(Outcome::Timeout, || {
            rig.model.advance(700);
            rig.soft_reset(0);
            (0..2 * u8::from(tick_after)).for_each(|_| rig.hooks.sample());
            rig.model.advance(700);
        });
        assert_eq!((rig.active(), rig.recorded_outcomes()), ((1, LOST), vec![CutShort]));
        rig.hooks.reset().unwrap();
        rig.work(Outcome::Done, 1000);
        assert_eq!(rig.active(), (1, Count::Exact(1000)));
    }
}

#[test]
fn a_bus_error_anywhere_never_gives_a_wrong_total() {
    for access in 0.. {
        let rig = Rig::new(EthosUConfig::U55);
        rig.soft_reset(0);
        rig.model.before_access(access, Action::FailOnce);
        let _ = rig.hooks.begin();
        rig.model.infer(1000, &[(MAC_ACTIVE, 1)]);
        rig.hooks.sample();
        let _ = rig.hooks.end();
        let (streams, active) = rig.active();
        assert!(streams == 1 && matches!(active, Count::Exact(1000) | Count::Unavailable(_)));
        if rig.model.cancel().is_some() {
            return assert!(access > 50);
        }
        rig.hooks.reset().unwrap();
        rig.work(Outcome::Done, 600);
        assert_eq!(rig.active(), (1, Count::Exact(600)), "after a failure at access {access}");
    }
}

#[test]
fn a_stream_whose_end_hook_never_came_is_ended_by_the_next() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.soft_reset(0);
    for cycles in [300, 400] {
        rig.hooks.begin().unwrap();
        rig.model.infer(cycles, &[(MAC_ACTIVE, 1)]);
    }
    rig.hooks.end().unwrap();
    assert_eq!(rig.active(), (2, Count::Exact(700)));
}

#[test]
fn a_cancelled_job_is_counted_apart_and_spoils_no_other() {
    for config in [EthosUConfig::U55, EthosUConfig::U65, EthosUConfig::U85] {
        for (has_checkpoint, tick_after) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let mut rig = Rig::new(config);
            let regions = rig.regions();
            let clock = *rig.recorder.clock();
            regions.measure("all", || {
                rig.work(Outcome::Done, 1000);
                rig.soft_reset(0);
                rig.hooks.begin().unwrap();
                rig.model.start_inference(0x1000, 64, u64::MAX);
                rig.model.advance(300);
                clock.pass(if has_checkpoint { TestClock::HZ.into() } else { 1 });
                rig.hooks.sample();
                // `ethosu_release_driver` resets the NPU, and calls no hook.
                rig.soft_reset(0xC);
                if tick_after {
                    rig.hooks.sample();
                    let accesses = rig.model.accesses();
                    clock.pass(TestClock::HZ.into());
                    (0..3).for_each(|_| rig.hooks.sample());
                    assert_eq!(rig.model.accesses(), accesses, "the NPU may be off");
                }
                assert_eq!(rig.active(), (1, Count::Exact(1000)));
                rig.work(Outcome::Done, 600);
            });

            let totals = rig.hooks.totals().unwrap();
            assert_eq!((totals.streams, totals.failed, totals.cancelled), (2, 0, 1));
            assert_eq!(totals.counts[NPU_ACTIVE], Count::Exact(1600));
            assert!(totals.to_string().contains("1 more were cancelled"));
            assert_eq!(regions.get("all").unwrap().total()[NPU_ACTIVE], Count::Exact(1600));
            assert_eq!(rig.recorded_outcomes(), [Whole, Cancelled, Whole]);
            let cancelled = if has_checkpoint { Count::AtLeast(300) } else { LOST };
            assert_eq!(rig.recorded_active(), [Count::Exact(1000), cancelled, Count::Exact(600)]);
        }
    }
}

#[test]
fn a_tick_that_comes_too_late_for_a_wrap_leaves_a_lower_bound() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(Outcome::Done, || {
        rig.model.advance((2 << 32) + 5);
        rig.hooks.sample();
    });
    let (_, active) = rig.active();
    for count in [active, rig.recorded_active()[0]] {
        assert!(matches!(count, Count::AtLeast(value) if (5..=(2 << 32) + 5).contains(&value)));
    }
}

#[test]
fn wraps_that_a_sample_acknowledged_are_not_forgotten() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(Outcome::Done, || {
        for _ in 0..10 {
            rig.model.advance(1 << 30);
            rig.hooks.sample();
        }
    });
    assert_eq!(rig.recorded_active(), [Count::Exact(10 << 30)]);
    assert_eq!(rig.active(), (1, Count::Exact(10 << 30)));
}

#[test]
fn a_region_counts_the_streams_that_end_inside_it() {
    let rig = Rig::new(EthosUConfig::U85);
    let regions = rig.regions();
    let active = |name| regions.get(name).unwrap().total()[NPU_ACTIVE];
    rig.work(Outcome::Done, 9000);
    regions.measure("model", || {
        rig.work(Outcome::Done, 1000);
        regions.measure("on the CPU", || rig.model.advance(50));
        rig.hooks.reset().unwrap();
        rig.work(Outcome::Fault, 200);
    });
    regions.measure("spoilt", || rig.stream(Outcome::Timeout, || rig.soft_reset(0)));
    regions.measure("after", || rig.work(Outcome::Done, 40));
    regions.measure("restarted", || rig.hooks.start(rig.npu(), &EVENTS, rig.recorder).unwrap());

    assert_eq!(["model", "on the CPU", "after"].map(active), [1200, 0, 40].map(Count::Exact));
    assert_eq!(
        ["spoilt", "restarted"].map(active),
        [LOST, Count::Unavailable(Reason::Reconfigured)]
    );
}

#[test]
fn a_lost_stream_spoils_no_region_that_ended_before_it() {
    let rig = Rig::new(EthosUConfig::U55);
    let regions = rig.regions();
    regions.measure("before", || rig.work(Outcome::Done, 1000));
    rig.stream(Outcome::Timeout, || rig.soft_reset(0));
    assert_eq!(regions.get("before").unwrap().total()[NPU_ACTIVE], Count::Exact(1000));
}

#[test]
fn until_a_stream_has_ended_no_zero_is_exact() {
    const UNSEEN: Count = Count::Unavailable(Reason::NoStream);
    let rig = Rig::new(EthosUConfig::U55);
    let regions = rig.regions();
    let active = |name| regions.get(name).unwrap().total()[NPU_ACTIVE];
    regions.record_spans(rig.recorder);
    regions.measure("unhooked", || rig.model.infer(1000, &[(MAC_ACTIVE, 1)]));
    assert_eq!((active("unhooked"), rig.active()), (UNSEEN, (0, UNSEEN)));
    assert!(regions.to_string().contains("hooks were not called"));

    // A stream shows that the hooks work, and so that the zeros before it were true.
    regions.measure("frame", || {
        regions.measure("on the CPU", || rig.model.advance(50));
        rig.work(Outcome::Done, 1000);
    });
    assert_eq!(["frame", "on the CPU"].map(active), [1000, 0].map(Count::Exact));
    let spans = Capture::of(&rig.recorder).spans;
    let recorded: Vec<_> = spans.iter().map(|span| span.counts[1].1).collect();
    assert_eq!(recorded, [UNSEEN, UNSEEN, Count::Exact(1000)]);
}

#[test]
fn a_span_that_has_no_count_is_not_recorded_as_waiting_for_a_stream() {
    let rig = Rig::new(EthosUConfig::U55);
    let regions = rig.regions();
    regions.record_spans(rig.recorder);
    regions.measure("boot", || rig.hooks.start(rig.npu(), &[MAC_ACTIVE], rig.recorder).unwrap());
    let spans = Capture::of(&rig.recorder).spans;
    assert_eq!(spans[0].counts[0].1, Count::Unavailable(Reason::Reconfigured));
}

#[test]
fn regions_follow_the_hooks_to_other_events() {
    let rig = Rig::new(EthosUConfig::U55);
    let regions = rig.regions();
    regions.measure("before", || rig.work(Outcome::Done, 1000));
    rig.hooks.start(rig.npu(), &[MAC_ACTIVE, WD_ACTIVE], rig.recorder).unwrap();
    regions.measure("after", || rig.work(Outcome::Done, 500));
    let macs = ["before", "after"].map(|name| regions.get(name).unwrap().total()[MAC_ACTIVE]);
    assert_eq!(macs, [Count::Unavailable(Reason::Reconfigured), Count::Exact(50)]);
}

#[test]
fn misuse_is_refused_and_changes_nothing() {
    let unstarted = Hooks::new();
    assert_eq!(unstarted.begin(), Err(Error::NotStarted));

    let rig = Rig::new(EthosUConfig::U55);
    assert!(rig.hooks.totals().unwrap().to_string().contains("weak hooks"));
    rig.work(Outcome::Done, 1000);
    assert!(rig.hooks.start(rig.npu(), &[NPU_ACTIVE; 4], rig.recorder).is_err());
    assert_eq!(rig.active(), (1, Count::Exact(1000)));
}

/// Once a stream has ended whole, the hooks take a shorter path for the next.
#[test]
fn no_disturbance_of_a_later_stream_gives_a_wrong_count() {
    let zero = Action::Zero(CounterSet::first_events(1));
    let disturbances = [
        Action::Reset,
        Action::ResetAndEnable,
        Action::ResetAndRestore,
        Action::PowerLoss,
        Action::DisableCounters,
        Action::DisableGlobally,
        Action::Gate,
        Action::FailOnce,
        zero,
    ];
    for config in [EthosUConfig::U55, EthosUConfig::U85] {
        for (action, access) in disturbances.iter().flat_map(|&it| (0..70).map(move |at| (it, at)))
        {
            let rig = Rig::new(config);
            rig.work(Outcome::Done, 1000);
            rig.hooks.reset().unwrap();
            rig.soft_reset(0);
            rig.model.before_access(access, action);
            let _ = rig.hooks.begin();
            rig.model.infer(1000, &[(MAC_ACTIVE, 1)]);
            let _ = rig.hooks.end();
            let totals = rig.hooks.totals().unwrap();
            assert_eq!(totals.streams, 1, "{action:?} at {access}");
            // A reset that leaves the PMU enabled can pass for a framework with other events.
            if totals.counts.iter().map(|it| it.0).eq(EVENTS) {
                for count in [totals.counts[NPU_ACTIVE], rig.recorded_active()[1]] {
                    let is_true = match count {
                        Count::Exact(value) => value == 1000,
                        _ => count.even_if_inexact().unwrap_or(0) <= 1000,
                    };
                    assert!(is_true, "{count:?} after {action:?} at {access}");
                }
            }
        }
    }
}

#[test]
fn a_pmu_that_has_fallen_silent_since_the_last_stream_is_found_out() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.work(Outcome::Done, 1000);
    rig.model.apply(Action::Silence);
    rig.stream(Outcome::Done, || rig.model.advance(1000));
    let silent = Count::Unavailable(Reason::Silent);
    assert_eq!((rig.active(), rig.recorded_active()[1]), ((2, silent), silent));
}

#[test]
fn what_happens_inside_a_later_stream_shows_in_its_count() {
    type Disturbance = fn(&Rig);
    let cases: [(Disturbance, Count); 5] = [
        (|rig| rig.model.bus().write(0x384, 0x50).unwrap(), LOST),
        (|rig| rig.model.apply(Action::Zero(CounterSet::first_events(2))), LOST),
        (|rig| rig.model.apply(Action::DisableCounters), LOST),
        (|rig| rig.model.apply(Action::Gate), Count::AtLeast(1000)),
        (|rig| rig.model.advance(7 << 29), Count::Exact(1000 + (7 << 29))),
    ];
    for (disturb, expected) in cases {
        let rig = Rig::new(EthosUConfig::U55);
        rig.work(Outcome::Done, 1000);
        rig.hooks.reset().unwrap();
        rig.stream(Outcome::Done, || {
            rig.model.advance(1000);
            disturb(&rig);
        });
        assert_eq!((rig.active(), rig.recorded_active()[1]), ((1, expected), expected));
    }
}

/// A record says only that some counter has wrapped, where the target sees which.
#[test]
fn a_counter_that_laps_its_start_in_a_later_stream_is_not_taken_to_have_risen() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.work(Outcome::Done, 1000);
    rig.stream(Outcome::Done, || rig.model.advance((1 << 32) + 1000));
    assert_eq!(rig.active(), (2, Count::Exact((1 << 32) + 2000)));
    assert_eq!(rig.recorded_active()[1], Count::AtLeast(1000));
}

#[test]
fn a_clock_that_may_stop_only_as_a_stream_begins_gives_a_lower_bound() {
    for earlier_streams in 0..2 {
        let rig = Rig::new(EthosUConfig::U55);
        (0..earlier_streams).for_each(|_| rig.work(Outcome::Done, 1000));
        rig.hooks.reset().unwrap();
        rig.soft_reset(0);
        rig.model.apply(Action::Gate);
        rig.hooks.begin().unwrap();
        rig.model.apply(Action::Ungate);
        rig.model.infer(1000, &[(MAC_ACTIVE, 1)]);
        rig.hooks.end().unwrap();
        assert_eq!(rig.active(), (1, Count::AtLeast(1000)));
    }
}

#[test]
fn hooks_that_hold_the_power_give_it_back_after_every_stream() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.hooks.start(EthosU::probe(rig.model.bus()).unwrap(), &EVENTS, rig.recorder).unwrap();
    rig.soft_reset(0xC);
    for _ in 0..3 {
        rig.hooks.begin().unwrap();
        rig.model.infer(1000, &[(MAC_ACTIVE, 1)]);
        rig.hooks.end().unwrap();
        assert_eq!(rig.model.peek(CMD) & 0xC, 0xC);
    }
    assert_eq!(rig.active(), (3, Count::Exact(3000)));
}

#[test]
fn an_event_is_confirmed_by_a_later_stream_that_has_no_tick() {
    let (rig, reserved) = (Rig::new(EthosUConfig::U85), MAC_STALLED_BY_W);
    rig.hooks.start(rig.npu(), &[reserved], rig.recorder).unwrap();
    rig.stream(Outcome::Done, || rig.model.advance(1000));
    let total = || rig.hooks.totals().unwrap().counts[reserved];
    assert_eq!(total(), Count::Unavailable(Reason::EventUnconfirmed));
    rig.stream(Outcome::Done, || rig.model.run(1000, &[(reserved, 7)]));
    assert_eq!(total(), Count::Exact(7));
    rig.hooks.reset().unwrap();
    rig.stream(Outcome::Done, || rig.model.advance(1000));
    assert_eq!(total(), Count::Exact(0));
}

#[test]
fn the_stop_of_a_later_stream_has_its_whole_time_and_address() {
    for (ticks, address) in [(1 << 32, 0x1000), (100, 0x12_0000_1000)] {
        let mut rig = Rig::new(EthosUConfig::U65);
        let clock = *rig.recorder.clock();
        rig.work(Outcome::Done, 1000);
        rig.soft_reset(0);
        rig.hooks.begin().unwrap();
        rig.model.start_inference(address, 64, 1000);
        rig.model.advance(1000);
        clock.pass(ticks);
        rig.hooks.end().unwrap();
        let Capture { runs, samples, .. } = Capture::of(&rig.recorder);
        assert_eq!(runs[1].stream.unwrap().address, address);
        let [.., start, stop] = &samples[..] else { panic!("{samples:?}") };
        assert_eq!(stop.time - start.time, ticks);
    }
}

/// Their records meet the end of a window, and a change in the upper half of the time, at each hook.
#[test]
fn every_one_of_many_streams_is_counted_and_recorded_once() {
    let mut rig = Rig::new(EthosUConfig::U55);
    let clock = *rig.recorder.clock();
    let mut bytes = Vec::new();
    for stream in 0..600 {
        rig.stream(Outcome::Done, || {
            rig.model.advance(100);
            (0..stream % 3).for_each(|_| rig.hooks.sample());
            clock.pass(if stream % 50 == 7 { 1 << 32 } else { 100 });
        });
        assert_eq!(rig.model.peek(0x180) & 1, 0, "the PMU is released");
        if stream % 20 == 19 {
            bytes.extend(captures::drained(&rig.recorder));
        }
    }
    assert_eq!(rig.active(), (600, Count::Exact(60_000)));
    let runs = Capture::decode(&bytes, 4096).runs;
    assert_eq!(runs.len(), 600);
    assert!(runs.iter().all(|run| (run.outcome, run.totals[1]) == (Whole, Count::Exact(100))));
}

#[test]
fn recording_may_be_turned_off_and_on_between_streams() {
    let rig = Rig::new(EthosUConfig::U55);
    for (record, cycles) in [(true, 100), (false, 200), (false, 300), (true, 400), (true, 500)] {
        rig.hooks.record(record).unwrap();
        rig.work(Outcome::Done, cycles);
    }
    assert_eq!(rig.active(), (5, Count::Exact(1500)));
    assert_eq!(rig.recorded_active(), [100, 400, 500].map(Count::Exact));
}

#[test]
fn a_tick_after_its_stream_was_cancelled_leaves_the_capture_whole() {
    // One of these ends just where the set-up is due again.
    for ticks in 0..320 {
        let rig = Rig::new(EthosUConfig::U55);
        rig.stream(Outcome::Done, || {
            (0..ticks).for_each(|_| rig.hooks.sample());
            rig.hooks.record(true).unwrap();
            rig.hooks.sample();
        });
        assert_eq!(Capture::of(&rig.recorder).statistics.unfinished, 0, "{ticks}");
    }
}

/// Four events or fewer have a path of their own, and more have another.
#[test]
fn ticks_sample_every_event_inside_a_stream_and_nothing_after_it() {
    let rig = Rig::new(EthosUConfig::U85);
    let hooks = Inferences::<Npu, 7, TestClock>::new();
    hooks.start(rig.npu(), &[], rig.recorder).unwrap();
    for events in [4, 5, 1, 7, 4] {
        let list = [[NPU_ACTIVE; 6].as_slice(), &[MAC_ACTIVE]].concat().split_off(7 - events);
        hooks.change_events(rig.npu(), &list).unwrap();
        let mut bytes = Vec::new();
        for is_cancelled in [false, false, true] {
            rig.soft_reset(0);
            hooks.begin().unwrap();
            rig.model.start_inference(0x1000, 64, u64::MAX);
            for _ in 0..3 {
                rig.model.run(100, &[(MAC_ACTIVE, 7)]);
                let accesses = rig.model.accesses();
                hooks.sample();
                assert!(rig.model.accesses() - accesses <= 12, "{events}: it is a plain sample");
            }
            rig.model.finish_inference();
            if is_cancelled { hooks.record(true) } else { hooks.end() }.unwrap();
            let accesses = rig.model.accesses();
            hooks.sample();
            assert_eq!(rig.model.accesses(), accesses, "{events}");
            bytes.extend(captures::drained(&rig.recorder));
        }
        let samples = Capture::decode(&bytes, 4096).samples;
        let last_stream = samples.iter().rev().skip(1).take(3);
        let counts: Vec<_> = last_stream.map(|it| it.counts.as_ref().unwrap()[events]).collect();
        assert_eq!(counts, [Count::Exact(7); 3], "{events}");
    }
}

#[test]
fn a_bus_error_in_a_tick_damages_no_record() {
    for access in 0..8 {
        let rig = Rig::new(EthosUConfig::U55);
        rig.stream(Outcome::Done, || {
            rig.model.run(300, &[(MAC_ACTIVE, 7)]);
            rig.model.before_access(access, Action::FailOnce);
            rig.hooks.sample();
            assert!(rig.model.cancel().is_none(), "a sample has {access} accesses or more");
            rig.model.run(300, &[(MAC_ACTIVE, 7)]);
            rig.hooks.sample();
        });
        let Capture { samples, statistics, runs, .. } = Capture::of(&rig.recorder);
        assert_eq!((samples.len(), statistics.damaged, statistics.torn), (4, 0, 0), "{access}");
        assert_eq!(runs[0].totals[2], Count::Exact(14));
    }
}

#[test]
fn the_first_recorded_stream_has_its_set_up_even_if_it_cannot_begin() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.hooks.record(false).unwrap();
    rig.stream(Outcome::Done, || rig.model.run(300, &[(MAC_ACTIVE, 7)]));
    rig.hooks.record(true).unwrap();
    rig.soft_reset(0);
    rig.model.before_access(5, Action::FailOnce);
    rig.hooks.begin().unwrap_err();
    rig.hooks.end().unwrap();
    let Capture { statistics, runs, .. } = Capture::of(&rig.recorder);
    assert_eq!((runs.len(), statistics.lost_samples), (1, 0));
}
