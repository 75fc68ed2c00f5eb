use pmu_mock::BusError::{Trapped, Undefined};
use pmu_mock::ExceptionLevel::{El0, El1, El2, El3};
use pmu_mock::{Action, PmuV3Config, PmuV3Model, PmuVersion};
use pmu_traits::Counter;
use pmu_traits::access::SystemRegister::{self, *};
use pmu_traits::access::SystemRegisterAccess;

use crate::code::Code;
use crate::{counter, counts};

const INSTRUCTIONS: Code = Code(0x08);
const CHAIN: u64 = 0x1E;

const E: u64 = 1;
const DP: u64 = 1 << 5;
const LP: u64 = 1 << 7;
const NSH: u64 = 1 << 27;

fn write(model: &PmuV3Model, register: SystemRegister, value: u64) {
    model.bus().write(register, value).unwrap();
}

/// A core that counts cycles and what `types` select.
fn counting(version: PmuVersion, types: &[u64]) -> PmuV3Model {
    let model = PmuV3Model::new(PmuV3Config::new(version));
    for (counter, &selector) in Counter::events().zip(types) {
        write(&model, Type(counter), selector);
    }
    write(&model, Pmcntenset, ((1 << types.len()) - 1) | 1 << 31);
    write(&model, Pmcr, E);
    model
}

#[test]
fn registers_exist_only_from_their_version() {
    for (version, register, exists) in [
        (PmuVersion::Absent, Pmcr, false),
        (PmuVersion::Vendor, Pmcr, false),
        (PmuVersion::Vendor, IdAa64Dfr0, true),
        (PmuVersion::V3p1, Pmmir, false),
        (PmuVersion::V3p4, Pmmir, true),
        (PmuVersion::V3p9, Pmicntr, false),
        (PmuVersion::V3, Count(counter(5)), true),
        (PmuVersion::V3, Count(counter(6)), false),
        (PmuVersion::V3, Pmswinc, false),
        (PmuVersion::V3, MdcrEl2, false),
    ] {
        let error = PmuV3Model::new(PmuV3Config::new(version)).bus().read(register).err();
        assert_eq!(error, (!exists).then_some(Undefined), "{version:?} {register:?}");
    }
}

#[test]
fn el0_reaches_what_pmuserenr_grants() {
    let registers = [Count(Counter::CYCLES), Count(counter(0)), Pmcr, Pmuserenr, Pmintenset];
    let (trap, never) = (Some(Trapped), Some(Undefined));
    for (grant, expected) in [
        (0b0000, [trap, trap, trap, None, never]),
        (0b0100, [None, trap, trap, None, never]),
        (0b1000, [trap, None, trap, None, never]),
        (0b0001, [None, None, None, None, never]),
    ] {
        let model = PmuV3Model::v3();
        write(&model, Pmuserenr, grant);
        model.set_level(El0);
        assert_eq!(registers.map(|register| model.bus().read(register).err()), expected);
    }
}

#[test]
fn higher_levels_can_trap_the_pmu() {
    for (control, bit, enables) in
        [(MdcrEl2, 5, Ok(0)), (MdcrEl2, 6, Err(Trapped)), (MdcrEl3, 6, Err(Trapped))]
    {
        let model = PmuV3Model::v3();
        model.poke(control, 1 << bit);
        assert_eq!((model.bus().read(Pmcr), model.bus().read(Pmcntenset)), (Err(Trapped), enables));
    }
}

#[test]
fn the_hypervisors_counters_are_hidden_and_have_their_own_enable() {
    let model = counting(PmuVersion::V3, &[8, 8]);
    model.poke(MdcrEl2, 1);
    model.occur(INSTRUCTIONS, 5);
    assert_eq!(counts(&model), [5, 0]);
    model.poke(MdcrEl2, 1 | 1 << 7);
    model.occur(INSTRUCTIONS, 5);
    write(&model, Pmcr, E | 0b10);
    assert_eq!(counts(&model), [0, 5]);
    let reads = [Pmcr, Pmcntenset, Count(counter(1))].map(|register| model.bus().read(register));
    assert_eq!(reads, [Ok(1 << 11 | E), Ok(0x8000_0001), Err(Trapped)]);
}

#[test]
fn filters_choose_the_levels() {
    let (p, u, m) = (1 << 31, 1 << 30, 1 << 26);
    let model = counting(PmuVersion::V3, &[8, 8 | NSH, 8 | p, 8 | p | m, 8 | u]);
    model.poke(MdcrEl3, 1 << 17);
    for (level, count) in [(El0, 1), (El1, 10), (El2, 100), (El3, 1000)] {
        model.set_level(level);
        model.occur(INSTRUCTIONS, count);
    }
    assert_eq!(counts(&model), [1011, 1111, 1, 1001, 1010]);
}

#[test]
fn el2_and_el3_gate_events_and_cycles() {
    let (spme, hpmd, ccd) = (1 << 17, 1 << 17, 1 << 23);
    for (level, register, value, pmcr, expected) in [
        (El3, MdcrEl3, 0, E, (0, 1)),
        (El3, MdcrEl3, 0, E | DP, (0, 0)),
        (El3, MdcrEl3, spme, E | DP, (4, 1)),
        (El3, MdcrEl3, spme | ccd, E, (4, 0)),
        (El3, MdcrEl3, spme | 1 << 34, E, (4, 0)),
        (El3, MdcrEl3, spme | 1 << 35, E, (0, 1)),
        (El2, MdcrEl2, 6 | hpmd, E, (0, 1)),
        (El2, MdcrEl2, 6 | ccd, E, (4, 0)),
    ] {
        let model = counting(PmuVersion::V3p7, &[8 | NSH]);
        model.set_level(level);
        for (register, value) in [(Type(Counter::CYCLES), NSH), (register, value), (Pmcr, pmcr)] {
            write(&model, register, value);
        }
        model.occur(INSTRUCTIONS, 4);
        let seen = (model.counter(counter(0)), model.counter(Counter::CYCLES));
        assert_eq!(seen, expected, "{level:?} {value:#x} {pmcr:#x}");
    }
}

#[test]
fn width_flag_and_chain_depend_on_the_version_and_lp() {
    let events = (2 << 32) + 5;
    for (version, pmcr, expected, flags) in [
        (PmuVersion::V3, E | LP, [5, 2], 1),
        (PmuVersion::V3p5, E, [events, 2], 1),
        (PmuVersion::V3p5, E | LP, [events, 0], 0),
    ] {
        let model = counting(version, &[8, CHAIN]);
        write(&model, Pmcr, pmcr);
        model.occur(INSTRUCTIONS, events);
        assert_eq!((counts(&model), model.peek(Pmovsset) & 3), (expected, flags), "{version:?}");
    }
}

#[test]
fn an_event_that_pmceid_denies_counts_nothing() {
    let model = counting(PmuVersion::V3p1, &[0x4004, 0xC0]);
    model.apply(Action::Burst(3));
    assert_eq!(counts(&model), [0, 3]);
}

#[test]
fn the_divider_is_ignored_with_a_long_cycle_counter() {
    for (pmcr, count) in [(E | 1 << 3, 10), (E | 1 << 3 | 1 << 6, 640)] {
        let model = counting(PmuVersion::V3, &[]);
        write(&model, Pmcr, pmcr);
        model.advance(640);
        assert_eq!(model.counter(Counter::CYCLES), count);
    }
}

#[test]
fn an_overflow_freezes_the_event_counters_until_it_is_cleared() {
    let model = counting(PmuVersion::V3p7, &[0x11, 0x11]);
    write(&model, Pmcr, E | 1 << 9);
    model.set_counter(counter(0), 0xFFFF_FFF6);
    model.advance(100);
    assert_eq!(counts(&model), [1 << 32, 10]);
    write(&model, Pmovsclr, 1);
    model.advance(1);
    assert_eq!(model.counter(counter(1)), 11);
}

#[test]
fn a_software_increment_can_raise_the_interrupt() {
    let model = counting(PmuVersion::V3, &[0, 0, 8]);
    model.set_counter(counter(0), u64::MAX);
    write(&model, Pmswinc, 0b111);
    assert_eq!((counts(&model), model.interrupt()), ([0, 1, 0], false));
    write(&model, Pmintenset, 1);
    assert!(model.interrupt());
    write(&model, Pmcr, 0);
    assert!(!model.interrupt());
}

#[test]
fn the_instruction_counter_counts_and_pmzr_zeroes_it() {
    let config = PmuV3Config { instruction_counter: true, ..PmuV3Config::new(PmuVersion::V3p9) };
    let model = PmuV3Model::new(config);
    write(&model, Pmcntenset, 1 << 32);
    write(&model, Pmcr, E);
    model.occur(INSTRUCTIONS, 1 << 40);
    assert_eq!(model.bus().read(Pmicntr), Ok(1 << 40));
    write(&model, Pmzr, 1 << 32);
    assert_eq!(model.bus().read(Pmicntr), Ok(0));
    model.poke(MdcrEl3, 0);
    assert_eq!(model.bus().read(Pmicntr), Err(Trapped));
}

#[test]
fn a_restless_core_changes_pmselr() {
    let model = PmuV3Model::v3();
    model.move_before_every_access(1);
    let selections = [(); 8].map(|()| model.bus().read(Pmselr).unwrap());
    assert!(selections.iter().any(|&selection| selection != selections[0]));
}
