//! Filters, EL0 access, and the controls of EL2 and EL3.

mod support;

use armv8_pmu::Count::{AtLeast, Exact, Unavailable};
use armv8_pmu::SystemRegister::{IdDfr0, MdcrEl2, MdcrEl3, Pmuserenr};
use armv8_pmu::events::{BR_PRED, CPU_CYCLES, LD_RETIRED};
use armv8_pmu::{Counters, El0Access, Error, Level, Levels, PmuV3, Reason};
use pmu_mock::ExceptionLevel::{self, El0, El1, El2, El3};
use pmu_mock::{Action, PmuV3Config, PmuV3Model, PmuVersion};
use support::{NARROW, WIDE, core_at, counters, measure, pmevcntr, pmevtyper, probe};

/// 1 event at EL0, 2 at EL1, 4 at EL2 and 8 at EL3, so a count is the set of levels that it saw.
fn visit_every_level(model: &PmuV3Model, home: ExceptionLevel) {
    for level in [El0, El1, El2, El3] {
        model.set_level(level);
        model.occur(BR_PRED, 1 << level as u8);
    }
    model.set_level(home);
}

#[test]
fn every_set_of_levels_counts_just_those() {
    for (secure, set) in [false, true].into_iter().flat_map(|a| (1..16).map(move |b| (a, b))) {
        let model = PmuV3Model::new(PmuV3Config { level: El3, secure, ..WIDE });
        let all = [Level::El0, Level::El1, Level::El2, Level::El3];
        let chosen: Vec<_> = all.into_iter().filter(|&at| set >> at as u8 & 1 != 0).collect();
        let mut counters = counters(&model, [CPU_CYCLES, BR_PRED]);
        counters.pmu_mut().permit_counting().unwrap();
        let levels = chosen.iter().copied().fold(Levels::only(chosen[0]), Levels::and);
        counters.pmu_mut().set_levels(levels);
        assert_eq!(measure(&mut counters, || visit_every_level(&model, El3)), [Exact(set); 2]);
    }
}

#[test]
fn the_default_is_this_level_and_those_below() {
    for (level, seen, pmevtyper0) in [(El1, 3, 0x0400_0012), (El2, 7, 0x0C00_0012)] {
        let model = core_at(level, PmuVersion::V3p5);
        let counts = measure(&mut counters(&model, [BR_PRED]), || visit_every_level(&model, level));
        assert_eq!((counts, model.peek(pmevtyper(0))), ([Exact(seen)], pmevtyper0));
    }
}

#[test]
fn filter_bits_of_absent_levels_are_not_set() {
    let model = PmuV3Model::new(PmuV3Config { el2: false, el3: false, ..WIDE });
    let mut counters = counters(&model, [BR_PRED]);
    counters.pmu_mut().set_levels(Levels::only(Level::El1).and(Level::El2));
    assert_eq!(measure(&mut counters, || model.occur(BR_PRED, 5)), [Exact(5)]);
    assert_eq!(model.peek(pmevtyper(0)), 0x4000_0012);
}

#[test]
fn another_level_that_may_be_gated_gives_a_lower_bound() {
    // EL2 is gated by HPMD, and EL3 by SPME unless the driver runs there and permits it.
    for (home, highest, seen) in [(El1, Level::El2, 3), (El1, Level::El3, 3), (El3, Level::El3, 11)]
    {
        let model = core_at(home, PmuVersion::V3p5);
        model.poke(MdcrEl2, 1 << 17 | 6);
        model.poke(MdcrEl3, u64::from(home == El3) << 17);
        let mut counters = counters(&model, [BR_PRED]);
        counters.pmu_mut().set_levels(Levels::up_to(highest));
        assert_eq!(measure(&mut counters, || visit_every_level(&model, home)), [AtLeast(seen)]);
    }
}

#[test]
fn counting_is_prohibited_and_permitted_with_the_versions_own_bits() {
    // A debug control, which must be left alone, and HPMN.
    const OTHERS: u64 = 1 << 9 | 6;
    for (level, version, mdcr, prohibited, permitted) in [
        (El2, PmuVersion::V3p1, MdcrEl2, 1 << 17, 0),
        (El2, PmuVersion::V3p5, MdcrEl2, 1 << 17 | 1 << 23, 0),
        (El3, PmuVersion::V3, MdcrEl3, 0, 1 << 17),
        (El3, PmuVersion::V3p5, MdcrEl3, 1 << 23, 1 << 17),
        (El3, PmuVersion::V3p7, MdcrEl3, 1 << 23 | 1 << 34, 1 << 17),
    ] {
        let model = core_at(level, version);
        model.poke(mdcr, OTHERS);
        let mut counters = counters(&model, [BR_PRED]);
        let work = || model.occur(BR_PRED, 5);
        counters.pmu_mut().prohibit_counting().unwrap();
        assert_eq!(measure(&mut counters, work), [Unavailable(Reason::Prohibited)]);
        assert_eq!(model.peek(mdcr), OTHERS | prohibited);
        counters.pmu_mut().permit_counting().unwrap();
        assert_eq!(measure(&mut counters, work), [Exact(5)]);
        assert_eq!(model.peek(mdcr), OTHERS | permitted);
    }
}

#[test]
fn lower_levels_can_be_freed_from_traps() {
    for (level, mdcr, before, after) in [(El2, MdcrEl2, 0x66, 0x06), (El3, MdcrEl3, 0x40, 0x80)] {
        let model = core_at(level, PmuVersion::V3p9);
        model.poke(mdcr, before);
        probe(&model).stop_trapping_lower_levels().unwrap();
        assert_eq!(model.peek(mdcr), after);
    }
}

#[test]
fn guests_see_only_their_counters() {
    let model = core_at(El2, PmuVersion::V3p5);
    probe(&model).set_guest_counters(2).unwrap();
    assert_eq!(model.peek(MdcrEl2), 2);
    for level in [El2, El1] {
        model.set_level(level);
        assert_eq!(probe(&model).features().event_counters, 2);
    }
}

#[test]
fn a_counter_that_el2_takes_after_the_probe_is_not_read_as_zero() {
    let model = PmuV3Model::new(PmuV3Config { level: El2, ..NARROW });
    let mut counters = counters(&model, [LD_RETIRED, BR_PRED]);
    let counts = measure(&mut counters, || {
        model.poke(MdcrEl2, 1);
        model.occur(BR_PRED, 5);
    });
    assert_eq!(counts, [Unavailable(Reason::StateLost); 2]);
    assert_eq!(counters.begin(), Err(Error::TooManyEvents { needed: 2, available: 1 }));
}

#[test]
fn el0_access_lasts_through_measurements() {
    let model = PmuV3Model::v3();
    let mut counters = counters(&model, [BR_PRED]);
    for (access, bits) in [(El0Access::Read, 0xC), (El0Access::Full, 0x1), (El0Access::None, 0)] {
        counters.pmu_mut().set_el0_access(access).unwrap();
        measure(&mut counters, || ());
        assert_eq!(model.peek(Pmuserenr), bits);
    }
}

#[test]
fn el0_measures_itself_with_a_grant() {
    let model = PmuV3Model::v3();
    let grant = probe(&model).grant_el0().unwrap();
    model.set_level(El0);
    let pmu = PmuV3::at_el0(model.bus(), grant).unwrap();
    let mut counters = Counters::new(pmu, [BR_PRED]).unwrap();
    assert_eq!(measure(&mut counters, || visit_every_level(&model, El0)), [Exact(1)]);

    let pmu = counters.pmu_mut();
    for refusal in
        [pmu.set_overflow_interrupts(true).err(), pmu.save().err(), pmu.grant_el0().err()]
    {
        assert!(refusal.unwrap().to_string().ends_with("0x0: do it at EL1 or higher"));
    }
    model.poke(Pmuserenr, 0xC);
    let denied = PmuV3::at_el0(model.bus(), grant).unwrap_err();
    assert_eq!(denied, Error::Unavailable(Reason::AccessDenied));
}

#[test]
fn only_the_gates_of_the_chosen_levels_weaken_a_count() {
    // EL1 and EL3 are chosen. HPMD gates neither, and EL2 cannot see what gates EL3.
    for (home, hpmd, expected) in [(El3, 1 << 17, Exact(10)), (El2, 0, AtLeast(2))] {
        let model = core_at(home, PmuVersion::V3p5);
        model.poke(MdcrEl2, hpmd | 6);
        model.poke(MdcrEl3, u64::from(home == El3) << 17);
        let mut counters = counters(&model, [BR_PRED]);
        counters.pmu_mut().set_levels(Levels::only(Level::El1).and(Level::El3));
        assert_eq!(measure(&mut counters, || visit_every_level(&model, home)), [expected]);
    }
}

#[test]
fn prohibiting_at_el3_clears_both_bits_that_let_secure_state_count() {
    let model = core_at(El3, PmuVersion::V3p7);
    model.poke(MdcrEl3, 1 << 17 | 1 << 35);
    probe(&model).prohibit_counting().unwrap();
    assert_eq!(model.peek(MdcrEl3), 1 << 23 | 1 << 34);
}

#[test]
fn a_silent_pmu_is_not_blamed_on_controls_that_permit_counting() {
    let model = core_at(El2, PmuVersion::V3p5);
    model.apply(Action::Silence);
    assert_eq!(measure(&mut counters(&model, [BR_PRED]), || ()), [Unavailable(Reason::Silent)]);
}

#[test]
fn a_grant_from_el2_reaches_neither_its_counters_nor_the_id_registers() {
    let model = core_at(El2, PmuVersion::V3p5);
    let mut hypervisor = probe(&model);
    let grant = hypervisor.set_guest_counters(2).and_then(|()| hypervisor.grant_el0()).unwrap();
    model.set_level(El0);
    let mut pmu = PmuV3::at_el0(model.bus(), grant).unwrap();
    assert!(matches!(pmu.read_register(pmevcntr(2)), Err(Error::NoSuchCounter { .. })));
    assert!(matches!(pmu.read_register(IdDfr0), Err(Error::InvalidSetting { .. })));
}
