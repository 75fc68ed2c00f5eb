//! What a measurement rests on: starting values, witnesses, and checks at both ends.

use armv8_pmu::traits::{CounterSet, Health, Snapshot};

use crate::*;

const LOST: Health = Health::Unavailable(Reason::StateLost);

fn started<'a>(model: &'a CortexMModel, events: &[Event]) -> OnModel<'a> {
    let mut pmu = pmu(model);
    pmu.configure(None, events).and_then(|()| pmu.arm()).and_then(|_| pmu.start()).unwrap();
    pmu
}

#[test]
fn counters_wait_for_the_start_at_a_quarter_of_their_range() {
    for (chained, enabled) in [(true, 0b1010), (false, 0)] {
        let model = CortexMModel::m55();
        let mut pmu = pmu(&model);
        pmu.set_chaining(chained);
        pmu.configure(None, &[STALL, BR_PRED]).and_then(|()| pmu.arm()).unwrap();
        assert_eq!([0x3000, 0x3004].map(|counter| model.peek(counter)), [0x4000; 2]);
        assert_eq!(model.peek(CNTENSET), 1 << 31 | enabled);
    }
}

#[test]
fn a_check_sees_a_restored_reset_with_or_without_a_spare_counter() {
    for events in [&[STALL][..], &[STALL, BR_PRED, LD_RETIRED, ST_RETIRED]] {
        let model = CortexMModel::m55();
        let mut pmu = started(&model, events);
        assert_eq!(pmu.check(), Ok(Health::Counting));
        model.apply(Action::ResetAndRestore);
        assert_eq!(pmu.check(), Ok(LOST));
    }
}

#[test]
fn a_change_of_debug_authentication_ends_the_proof() {
    let prohibited = Health::Unavailable(Reason::Prohibited);
    for (before, after, health) in
        [(Action::Ungate, Action::Gate, prohibited), (Action::Gate, Action::Ungate, LOST)]
    {
        let model = CortexMModel::m55();
        model.apply(before);
        let mut pmu = started(&model, &[STALL]);
        model.apply(after);
        assert_eq!(pmu.check(), Ok(health));
    }
}

#[test]
fn a_whole_wrap_of_cycles_is_not_taken_for_none() {
    for (cycles, expected) in [((1 << 32) + 10, AtLeast(10)), (4_000_000_000, Exact(4_000_000_000))]
    {
        let model = CortexMModel::m55();
        assert_eq!(measure(pmu(&model), [CPU_CYCLES], || model.advance(cycles)), [expected]);
    }
}

#[test]
fn an_interrupt_while_a_measurement_begins_hides_no_wrap() {
    for access in 0..100 {
        let model = CortexMModel::m55();
        let mut pmu = pmu(&model);
        let mut counters = pmu.count([CPU_CYCLES, STALL]).unwrap();
        model.before_access(access, Action::Advance(300));
        counters.begin().unwrap();
        model.cancel();
        model.advance((2 << 32) - 200);
        let count = counters.end().unwrap()[CPU_CYCLES];
        assert!(matches!(count, AtLeast(_) | Exact(0x1_FFFF_FF00..)), "{access}: {count:?}");
    }
}

#[test]
fn a_clear_flag_proves_cycles_that_the_clock_cannot() {
    let model = CortexMModel::m55();
    let timing = Timing { max_core_hz: std::num::NonZeroU32::MAX, ..timing(&model) };
    let pmu = Pmu::probe(model.bus(), timing).unwrap();
    assert_eq!(measure(pmu, [CPU_CYCLES], || model.advance(1 << 30)), [Exact(1 << 30)]);
}

#[test]
fn a_snapshot_of_any_length_reads_only_the_counters_that_the_core_has() {
    for counters in [2, 8] {
        let model = CortexMModel::new(CortexMConfig { counters, ..CortexMConfig::M55 });
        let mut pmu = started(&model, &[STALL_BACKEND]);
        model.occur(STALL_BACKEND, 0x1_0005);
        assert_eq!(Snapshot::<_, 8>::of(&mut pmu).unwrap().events[0], 0x4001_4005);
        pmu.stop().unwrap();
        let stopped = Snapshot::<_, 8>::of(&mut pmu).unwrap();
        model.advance(9);
        assert_eq!((stopped.events[0], Snapshot::of(&mut pmu)), (0x4001_4005, Ok(stopped)));
    }
}

#[test]
fn each_wrap_shows_in_its_own_flag_until_that_is_cleared() {
    let model = CortexMModel::m55();
    let mut pmu = started(&model, &[BR_PRED, STALL_BACKEND]);
    model.occur(STALL_BACKEND, 1 << 32);
    pmu.stop().unwrap();
    for (cleared, left) in [(0, 0x8000_0002), (0b10, 0x8000_0000), (1 << 31, 0)] {
        pmu.clear_overflow(CounterSet::from_bits(cleared)).unwrap();
        assert_eq!(Snapshot::<_, 2>::of(&mut pmu).unwrap().overflow.bits(), left);
    }
}

#[test]
fn with_no_counter_to_spare_no_single_has_its_flag_taken_as_a_witness() {
    let model = CortexMModel::m55();
    assert!(Snapshot::<_, 8>::of(&mut started(&model, &[STALL; 8])).unwrap().overflow.is_empty());
}

#[test]
fn a_halted_core_must_run_in_each_measurement() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    pmu.set_halted_for_access(true);
    assert_eq!(measure(&mut pmu, [STALL_BACKEND], || model.occur(STALL_BACKEND, 9)), [Exact(9)]);
    model.apply(Action::Silence);
    assert_eq!(measure(&mut pmu, [STALL_BACKEND], || ()), [Unavailable(Reason::Silent)]);
}

#[test]
fn a_dwt_that_someone_else_runs_is_not_armed() {
    let model = CortexMModel::m33();
    model.poke(DEMCR, TRCENA);
    model.poke(DWT_CTRL, 1);
    assert_eq!(dwt(&model).check().unwrap(), LOST);
}

#[test]
fn a_weight_is_unavailable_until_it_is_seen_and_a_lower_bound_if_it_wrapped() {
    let model = CortexMModel::m55();
    let mut trigger = pmu(&model).into_trigger(BR_PRED, Some(MVE_PRED)).unwrap();
    assert_eq!(trigger.weighed().unwrap().event.name, Some("MVE_PRED"));
    assert_eq!((trigger.shortest_period(), trigger.longest_period()), (500, 1 << 31));
    trigger.start(1000).unwrap();
    for (events, weight) in [
        (0, Unavailable(Reason::EventUnconfirmed)),
        ((1 << 32) + 5, AtLeast(5)),
        (5, Exact(5)),
        (0, Exact(0)),
    ] {
        model.occur(MVE_PRED, events);
        assert_eq!(trigger.weight(), Some(weight));
        trigger.rearm(1000);
    }
}
