//! Saving and restoring, and which core a handle belongs to.

mod support;

use armv8_pmu::Count::Exact;
use armv8_pmu::SystemRegister::{MdcrEl2, Pmcntenset};
use armv8_pmu::events::{BR_PRED, CPU_CYCLES, LD_RETIRED};
use armv8_pmu::{CoreId, Error, SavedState};
use pmu_mock::{Action, ExceptionLevel, PmuV3Config, PmuV3Model};
use support::{CHAINED, NARROW, WIDE, core_at, counters, measure, probe};

#[test]
fn a_measurement_carries_on_after_another_task_has_used_the_pmu() {
    for config in [NARROW, CHAINED, WIDE] {
        let model = PmuV3Model::new(config);
        let mut ours = counters(&model, [CPU_CYCLES, BR_PRED]);
        ours.begin().unwrap();
        model.occur(BR_PRED, 5);
        let saved = ours.pmu_mut().save().unwrap();
        assert!(model.running().is_empty());
        let theirs =
            measure(&mut counters(&model, [LD_RETIRED]), || model.apply(Action::Burst(99)));
        ours.pmu_mut().restore(&saved).unwrap();
        model.occur(BR_PRED, 2);
        assert_eq!((ours.end().unwrap().to_array(), theirs), ([Exact(7); 2], [Exact(99)]));
    }
}

#[test]
fn every_register_is_restored_those_of_el2s_counters_included() {
    let level = ExceptionLevel::El2;
    for (seed, guest_counters) in [(1, 31), (2, 4), (3, 1)] {
        let model =
            PmuV3Model::new(PmuV3Config { level, counters: 31, instruction_counter: true, ..WIDE });
        model.poke(MdcrEl2, guest_counters);
        model.garbage_at_reset(seed);
        model.poke(Pmcntenset, model.peek(Pmcntenset) | 1 << 32);
        let (mut pmu, before) = (probe(&model), model.dump());
        let saved = pmu.save().unwrap();
        model.apply(Action::Scramble);
        pmu.restore(&saved).unwrap();
        assert_eq!(model.dump(), before);
    }
}

#[test]
fn a_state_survives_a_change_of_the_guests_counters() {
    let model = core_at(ExceptionLevel::El2, WIDE.version);
    model.garbage_at_reset(1);
    let (mut pmu, before) = (probe(&model), model.dump());
    let saved = pmu.save().unwrap();
    pmu.set_guest_counters(2).unwrap();
    pmu.restore(&saved).unwrap();
    pmu.set_guest_counters(6).unwrap();
    assert_eq!(model.dump(), before);
}

#[test]
fn the_state_of_a_core_with_other_counters_is_refused() {
    for other in
        [PmuV3Config { counters: 8, ..WIDE }, PmuV3Config { instruction_counter: true, ..WIDE }]
    {
        let (other, model) = (PmuV3Model::new(other), PmuV3Model::new(WIDE));
        other.poke(Pmcntenset, u64::MAX);
        let refusal = probe(&model).restore(&probe(&other).save().unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("restore it on the core"), "{refusal}");
        assert_eq!(model.writes(), 0);
    }
}

#[test]
fn a_state_that_was_not_wholly_saved_is_refused() {
    let model = PmuV3Model::new(WIDE);
    let mut pmu = probe(&model);
    let mut torn = pmu.save().unwrap();
    model.before_access(8, Action::FailOnce);
    assert!(pmu.save_into(&mut torn).is_err());
    for state in [SavedState::EMPTY, torn] {
        assert!(matches!(pmu.restore(&state), Err(Error::InvalidSetting { .. })));
    }
}

#[test]
fn a_handle_does_nothing_on_another_core() {
    let model = PmuV3Model::new(PmuV3Config { mpidr: 0x04_8103_0201, ..WIDE });
    let mut counters = counters(&model, [BR_PRED]);
    assert_eq!(counters.pmu().features().core, CoreId(0x0403_0201));
    counters.begin().unwrap();

    model.set_mpidr(0x8000_0100);
    let writes = model.writes();
    let errors = [
        counters.poll().err(),
        counters.pmu_mut().save().err(),
        counters.pmu_mut().write_register(Pmcntenset, 1).err(),
        counters.end().err(),
        counters.measure(|| ()).err().map(Error::from),
    ];
    drop(counters);
    assert_eq!(errors, [Some(Error::WrongCore { owner: 0x0403_0201, current: 0x100 }); 5]);
    assert_eq!(model.writes(), writes);
}

#[test]
fn moving_to_another_core_inside_the_closure_gives_no_counts() {
    let model = PmuV3Model::v3();
    let failure = counters(&model, [BR_PRED]).measure(|| model.set_mpidr(1)).unwrap_err();
    assert_eq!(failure.error, Error::WrongCore { owner: 0, current: 1 });
}
