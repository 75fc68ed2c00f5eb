//! The inference hooks beside a framework that programs the PMU itself.
#![cfg(not(feature = "off"))]

#[path = "support/captures.rs"]
mod captures;

use captures::{Capture, TestClock, ring};
use ethosu_pmu::events::*;
use ethosu_pmu::{AxiFilter, Channel, Count, EthosU, Event, Lut, Ports, Reason, Route};
use ethosu_pmu::{Counter, PmuCounters, PmuEvent, RegisterAccess};
use pmu_mock::{Action, Bus, EthosUConfig, EthosUModel};
use pmu_profile::{Inferences, Options, Recorder, Regions};

type Hooks = Inferences<EthosU<Bus<'static, pmu_mock::EthosU>>, 6, TestClock>;

const CMD: usize = 0x008;
const PMCR: usize = 0x180;
const PMCNTENSET: usize = 0x184;
const PMCNTENCLR: usize = 0x188;
const PMOVSSET: usize = 0x18C;
const PMCCNTR_CFG: usize = 0x1A8;
const PMEVTYPER: usize = 0x380;
const CYCLES: u32 = 1 << 31;
const WHILE_ACTIVE: u32 = 0x0020_0023;

struct Rig {
    model: &'static EthosUModel,
    hooks: &'static Hooks,
    recorder: Recorder<TestClock>,
    shift: usize,
}

impl Rig {
    fn new(config: EthosUConfig) -> Self {
        let model = Box::leak(Box::new(EthosUModel::new(config)));
        let hooks: &Hooks = Box::leak(Box::default());
        let recorder = ring::<4096, _>(TestClock::new(), Options::default());
        let npu = EthosU::probe_beside_driver(model.bus()).unwrap();
        hooks.start(npu, &[CYCLE, AO_ACTIVE], recorder).unwrap();
        model.poke(CMD, 0);
        Self { model, hooks, recorder, shift: if config == EthosUConfig::U85 { 0x1000 } else { 0 } }
    }

    fn write(&self, offset: usize, value: u32) {
        self.model.bus().write(self.shift + offset, value).unwrap();
    }

    /// Programs and zeroes the counters, as a framework's begin hook does.
    fn program(&self, window: u32, events: &[Event]) {
        self.write(PMCR, 1);
        self.write(PMCNTENCLR, !0);
        self.write(PMCCNTR_CFG, window);
        for (counter, event) in events.iter().enumerate() {
            self.write(PMEVTYPER + 4 * counter, event.descriptor().code);
        }
        self.write(PMCNTENSET, CYCLES | ((1 << events.len()) - 1));
        self.write(PMCR, 7);
    }

    /// Runs both hooks and the tick round `work`, and sees that they write nothing.
    fn listen(&self, work: impl FnOnce()) {
        let writes = self.model.writes();
        self.hooks.begin().unwrap();
        self.hooks.sample();
        self.model.start_inference(0x1000, 64, u64::MAX);
        work();
        self.hooks.sample();
        self.model.finish_inference();
        self.hooks.end().unwrap();
        assert_eq!(self.model.writes(), writes);
    }

    fn stream(&self, window: u32, events: &[Event]) {
        self.program(window, events);
        self.listen(|| self.model.run(1000, &[(MAC_ACTIVE, 300), (WD_ACTIVE, 20)]));
    }

    fn totals(&self) -> Vec<(Event, Count)> {
        self.hooks.totals().unwrap().counts.iter().collect()
    }

    fn total(&self, event: Event) -> Count {
        self.hooks.totals().unwrap().counts[event]
    }
}

#[test]
fn a_gated_and_zeroed_set_up_is_totalled_and_recorded() {
    for config in [EthosUConfig::U55, EthosUConfig::U65, EthosUConfig::U85] {
        let rig = Rig::new(config);
        for _ in 0..3 {
            rig.stream(WHILE_ACTIVE, &[WD_ACTIVE, MAC_ACTIVE]);
            assert_eq!(rig.model.counter(Counter::CYCLES), 1000);
            rig.write(PMCR, 0);
        }
        let events = [Event::cycles_between(NPU_ACTIVE, NPU_IDLE), WD_ACTIVE, MAC_ACTIVE];
        let counts = [3000, 60, 900].map(Count::Exact);
        assert_eq!(rig.totals(), Vec::from_iter(events.into_iter().zip(counts)));
        assert!(rig.hooks.totals().unwrap().to_string().contains("WD_ACTIVE"));
        let runs = Capture::of(&rig.recorder).runs;
        assert_eq!(runs.len(), 3);
        assert!(runs.iter().all(|run| run.totals == [1000, 20, 300].map(Count::Exact)));
    }
}

#[test]
fn a_checkpoint_before_the_gate_opens_spoils_nothing() {
    let rig = Rig::new(EthosUConfig::U55);
    // With no plain samples, each tick is a checkpoint.
    rig.hooks.record(false).unwrap();
    rig.stream(WHILE_ACTIVE, &[MAC_ACTIVE]);
    assert_eq!(rig.total(MAC_ACTIVE), Count::Exact(300));
    assert!(Capture::of(&rig.recorder).runs.is_empty());
}

#[test]
fn a_wrap_leaves_its_flag_raised_and_later_streams_exact() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.program(0, &[MAC_ACTIVE]);
    rig.model.set_counter(Counter::event(0).unwrap(), u64::from(u32::MAX) - 100);
    (0..3).for_each(|_| rig.listen(|| rig.model.run(1000, &[(MAC_ACTIVE, 300)])));
    assert_eq!((rig.total(MAC_ACTIVE), rig.model.peek(PMOVSSET)), (Count::Exact(900), 1));
    assert!(Capture::of(&rig.recorder).runs.iter().all(|run| run.totals[1] == Count::Exact(300)));
}

#[test]
fn with_gated_cycles_a_wrap_gives_a_lower_bound() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.program(WHILE_ACTIVE, &[MAC_ACTIVE]);
    rig.listen(|| rig.model.run(1 << 34, &[(MAC_ACTIVE, (2 << 32) + 5)]));
    assert_eq!(rig.total(MAC_ACTIVE), Count::AtLeast((1 << 32) + 5));
}

#[test]
fn what_cannot_be_proved_is_unavailable() {
    let disturbances: [fn(&Rig); 4] = [
        |rig| rig.write(PMCNTENCLR, CYCLES),
        |rig| rig.model.before_access(rig.model.accesses() + 25, Action::Reset),
        |rig| rig.model.apply(Action::Silence),
        |rig| rig.write(PMCNTENCLR, !0),
    ];
    for (case, disturb) in disturbances.into_iter().enumerate() {
        for window in [0, WHILE_ACTIVE] {
            let rig = Rig::new(EthosUConfig::U55);
            rig.program(window, &[MAC_ACTIVE]);
            disturb(&rig);
            rig.listen(|| rig.model.run(1000, &[(MAC_ACTIVE, 300)]));
            let totals = rig.totals();
            assert!(totals.iter().all(|it| it.1.even_if_inexact().is_err()), "{case}: {totals:?}");
        }
    }
}

#[test]
fn other_events_make_the_totals_unavailable_until_a_reset() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(0, &[MAC_ACTIVE]);
    rig.stream(0, &[WD_ACTIVE]);
    assert_eq!(rig.total(WD_ACTIVE), Count::Unavailable(Reason::Reconfigured));
    rig.hooks.reset().unwrap();
    rig.stream(0, &[MAC_ACTIVE]);
    assert_eq!(rig.total(MAC_ACTIVE), Count::Exact(300));
    let recorded = Vec::from_iter(Capture::of(&rig.recorder).runs.iter().map(|run| run.totals[1]));
    assert_eq!(recorded, [300, 20, 300].map(Count::Exact));
}

#[test]
fn the_adopted_events_are_counted_on_when_the_framework_stops() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(WHILE_ACTIVE, &[MAC_ACTIVE]);
    rig.write(PMCR, 0);
    rig.hooks.begin().unwrap();
    rig.model.infer(1000, &[(MAC_ACTIVE, 7)]);
    rig.hooks.end().unwrap();
    assert_eq!((rig.total(MAC_ACTIVE), rig.model.peek(PMCR) & 1), (Count::Exact(307), 0));
}

#[test]
fn a_region_round_the_first_stream_counts_the_adopted_events() {
    let rig = Rig::new(EthosUConfig::U55);
    let regions: &Regions<Hooks, 6, 16, 8, TestClock> = Box::leak(Box::default());
    regions.count(rig.hooks);
    regions.measure("model", || rig.stream(WHILE_ACTIVE, &[MAC_ACTIVE]));
    assert_eq!(regions.get("model").unwrap().total()[MAC_ACTIVE], Count::Exact(300));

    regions.measure("model", || rig.stream(WHILE_ACTIVE, &[WD_ACTIVE]));
    let total = regions.get("model").unwrap().total();
    assert_eq!(total[WD_ACTIVE], Count::Unavailable(Reason::Reconfigured));
}

#[test]
fn counters_beyond_the_room_or_a_gap_are_left_out() {
    let rig = Rig::new(EthosUConfig::U85);
    rig.stream(0, &[MAC_ACTIVE; 7]);
    assert_eq!(rig.totals()[1..], [(MAC_ACTIVE, Count::Exact(300)); 5]);
    rig.hooks.reset().unwrap();
    rig.write(PMCNTENCLR, 0b10);
    rig.listen(|| rig.model.run(1000, &[(MAC_ACTIVE, 300)]));
    assert_eq!(rig.totals()[1..], [(MAC_ACTIVE, Count::Exact(300))]);
}

#[test]
fn filters_ports_and_tables_are_part_of_an_adopted_event() {
    let filter = AxiFilter { channel: Channel::WeightReads, route: Route::Ext };
    let events = [
        MAC_ACTIVE.combined(Lut::from_fn(|[first, ..]| !first)),
        EXT_RD_DATA_BEAT_RECEIVED.filtered(filter),
        SRAM_RD_DATA_BEAT_RECEIVED.excluding(Ports::P1).filtered(filter),
        AXI_LATENCY_ANY.filtered(filter),
    ];
    let rig = Rig::new(EthosUConfig::U85);
    let mut other = EthosU::probe_beside_driver(rig.model.bus()).unwrap();
    let mut counters = other.count(events).unwrap();
    counters.begin().unwrap();
    rig.listen(|| rig.model.advance(1000));
    assert!(counters.end().unwrap().all_exact());
    assert_eq!(Vec::from_iter(rig.totals()[1..].iter().map(|it| it.0)), events);
}

#[test]
fn a_reset_in_either_hook_of_a_later_stream_gives_no_wrong_count() {
    for action in [Action::Reset, Action::ResetAndRestore, Action::FailOnce] {
        for access in 0..50 {
            let rig = Rig::new(EthosUConfig::U55);
            rig.stream(WHILE_ACTIVE, &[MAC_ACTIVE]);
            rig.hooks.reset().unwrap();
            rig.program(WHILE_ACTIVE, &[MAC_ACTIVE]);
            rig.model.before_access(access, action);
            let _ = rig.hooks.begin();
            rig.model.infer(1000, &[(MAC_ACTIVE, 300)]);
            let _ = rig.hooks.end();
            let count = rig.total(MAC_ACTIVE);
            let is_true = count.even_if_inexact().unwrap_or(300) == 300;
            assert!(is_true, "{count:?} after {action:?} at {access}");
        }
    }
}

#[test]
fn a_counter_that_is_off_in_a_later_stream_is_no_longer_counted() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(0, &[MAC_ACTIVE, WD_ACTIVE]);
    rig.stream(0, &[MAC_ACTIVE]);
    rig.hooks.reset().unwrap();
    rig.stream(0, &[MAC_ACTIVE]);
    assert_eq!(rig.totals()[1..], [(MAC_ACTIVE, Count::Exact(300))]);
    let runs = Capture::of(&rig.recorder).runs;
    assert_eq!(runs[1].totals[1..], [Count::Exact(300)]);
}

#[test]
fn cycles_that_carry_as_a_later_stream_begins_are_not_torn() {
    for access in 0..25 {
        let rig = Rig::new(EthosUConfig::U55);
        rig.stream(0, &[MAC_ACTIVE]);
        rig.hooks.reset().unwrap();
        rig.model.set_counter(Counter::CYCLES, (1 << 32) - 100);
        rig.model.before_access(access, Action::Advance(200));
        rig.listen(|| rig.model.advance(1000));
        let cycles = rig.total(CYCLE);
        assert!(matches!(cycles, Count::Exact(1000..1400)), "{cycles:?} at {access}");
    }
}

#[test]
fn counters_that_stand_still_in_a_later_stream_give_no_zero() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.stream(0, &[MAC_ACTIVE]);
    rig.hooks.reset().unwrap();
    rig.model.apply(Action::Silence);
    rig.hooks.begin().unwrap();
    rig.model.infer(1000, &[(MAC_ACTIVE, 300)]);
    rig.hooks.end().unwrap();
    assert_eq!(rig.total(MAC_ACTIVE), Count::Unavailable(Reason::Silent));
}

#[test]
fn a_bus_error_while_adopting_leaves_no_count_under_another_name() {
    for access in 0..20 {
        let rig = Rig::new(EthosUConfig::U55);
        rig.stream(0, &[MAC_ACTIVE]);
        rig.program(0, &[WD_ACTIVE]);
        rig.model.before_access(access, Action::FailOnce);
        let _ = (rig.hooks.begin(), rig.hooks.end());
        rig.hooks.reset().unwrap();
        rig.stream(0, &[WD_ACTIVE]);
        assert_eq!(rig.totals()[1], (WD_ACTIVE, Count::Exact(20)), "at {access}");
    }
}

#[test]
fn a_framework_that_follows_a_cancelled_stream_of_ours_keeps_its_set_up() {
    let rig = Rig::new(EthosUConfig::U55);
    rig.hooks.begin().unwrap();
    rig.model.advance(500);
    rig.model.apply(Action::Reset);
    rig.model.poke(CMD, 0);
    rig.stream(0, &[MAC_ACTIVE]);
    assert_eq!(rig.model.counter(Counter::CYCLES), 1000);
    assert_eq!(rig.hooks.totals().unwrap().cancelled, 1);
    assert_eq!(rig.total(MAC_ACTIVE), Count::Exact(300));
}
