//! Which registers the drivers touch, and what they make of them.

use std::sync::mpsc::{self, Receiver};

use armv8_pmu::cortex_m::Core;
use pmu_mock::mocks::MockRegisters;

use crate::*;

/// A bus on which `forged` reads as given. It tells of each write, and of each barrier as `None`.
fn watched(
    model: &'static CortexMModel,
    forged: Option<(usize, u32)>,
) -> (MockRegisters, Receiver<Option<(usize, u32)>>) {
    let (log, steps) = mpsc::channel();
    let (barriers, mut bus) = (log.clone(), MockRegisters::new());
    bus.expect_barrier().returning(move || barriers.send(None).unwrap());
    bus.expect_read().returning(move |offset| match forged {
        Some((register, value)) if register == offset => Ok(value),
        _ => model.bus().read(offset),
    });
    bus.expect_write().returning(move |offset, value| {
        log.send(Some((offset, value))).unwrap();
        model.bus().write(offset, value)
    });
    (bus, steps)
}

#[test]
fn barriers_stand_on_both_sides_of_the_gate() {
    static MODEL: CortexMModel = CortexMModel::m55();
    let (bus, steps) = watched(&MODEL, None);
    let mut pmu = Pmu::probe(bus, timing(&MODEL)).unwrap();
    let mut counters = pmu.count([STALL]).unwrap();
    let (before, _) = counters.measure(|| Vec::from_iter(steps.try_iter())).unwrap();
    let after = Vec::from_iter(steps.try_iter());
    assert!(before.ends_with(&[None, Some((CNTENSET, 1)), None, None]), "{before:x?}");
    assert!(after.starts_with(&[None, Some((0x3C20, 1)), None]), "{after:x?}");
}

#[test]
fn only_a_dwt_that_drops_a_write_is_unlocked() {
    static CORES: [CortexMModel; 2] = [CortexMModel::m33(), CortexMModel::new(CortexMConfig::M7)];
    let unlocked = CORES.each_ref().map(|model| {
        let (bus, steps) = watched(model, None);
        Dwt::probe(bus, timing(model)).unwrap();
        steps.try_iter().any(|step| step == Some((0x1FB0, 0xC5AC_CE55)))
    });
    assert_eq!(unlocked, [false, true]);
}

#[test]
fn a_block_that_is_no_such_pmu_is_refused() {
    static MODEL: CortexMModel = CortexMModel::m55();
    for forged in [(0x3E00, 0x00A0_5F00), (0x3E00, 0x00A0_5F20), (0x3FBC, 0x4770_2A16)] {
        let (bus, _steps) = watched(&MODEL, Some(forged));
        let refusal = Pmu::probe(bus, timing(&MODEL)).err();
        assert!(matches!(refusal, Some(Error::Absent { value, .. }) if value == forged.1));
    }
}

#[test]
fn the_core_is_known_by_its_cpuid() {
    let model = CortexMModel::m55();
    assert_eq!([pmu(&model).identification(), dwt(&model).identification()], [[0x410F_D221, 0]; 2]);
    assert_eq!(Core::from_cpuid(pmu(&model).cpuid()).unwrap().name(), "cortex-m55");
}

#[test]
fn the_cycle_counter_has_a_value_and_no_type() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    pmu.write_register(SystemRegister::Count(Counter::CYCLES), 7).unwrap();
    assert_eq!(model.peek(0x307C), 7);
    let refusal = pmu.write_register(SystemRegister::Type(Counter::CYCLES), 7);
    assert!(matches!(refusal, Err(Error::NoSuchRegister(_))));
}

#[test]
fn other_counters_are_left_alone_only_on_a_pmu_that_was_enabled() {
    for (trace, control, left) in [(TRCENA, 1, 0x80), (TRCENA, 0, 0), (0, 1, 0)] {
        let model = CortexMModel::m55();
        for (register, value) in
            [(DEMCR, trace), (CTRL, control), (CNTENSET, 0x81), (INTENSET, 0x81)]
        {
            model.poke(register, value);
        }
        measure(pmu(&model), [STALL], || assert_eq!(model.peek(INTENSET), left));
        assert_eq!([CNTENSET, INTENSET].map(|register| model.peek(register)), [left; 2]);
    }
}

#[test]
fn a_trigger_with_no_weight_needs_only_one_pair() {
    let model = CortexMModel::new(CortexMConfig { counters: 2, ..CortexMConfig::M55 });
    let mut trigger = pmu(&model).into_trigger(CPU_CYCLES, None).unwrap();
    trigger.start(1000).unwrap();
    model.advance(1000);
    assert!(trigger.acknowledge());
}
