//! Each refusal names the value and the remedy, and writes nothing.

mod support;

use armv8_pmu::SystemRegister::*;
use armv8_pmu::events::{BR_PRED, CHAIN, CNT_CYCLES};
use armv8_pmu::{Counter, Error, Event, PmuCounters, PmuV3};
use pmu_mock::ExceptionLevel::{El0, El1, El2, El3};
use pmu_mock::{Action, BusError, PmuV3Config, PmuV3Model, PmuVersion};
use support::{NARROW, Pmu, WIDE, pmevcntr, probe};

#[track_caller]
fn assert_refused<T>(
    config: PmuV3Config,
    words: [&str; 2],
    call: impl FnOnce(&mut Pmu) -> Result<T, Error<BusError>>,
) {
    let model = PmuV3Model::new(config);
    model.garbage_at_reset(1);
    let garbage = model.dump();
    let Err(error) = call(&mut probe(&model)) else { panic!("{words:?} was accepted") };
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert!(model.dump() == garbage && model.writes() == 0);
}

#[test]
fn events_that_the_core_cannot_count() {
    for (config, event, value) in [
        (WIDE, CNT_CYCLES, "CNT_CYCLES (code 0x4004)"),
        (WIDE, CNT_CYCLES.assume_supported(), "CNT_CYCLES"),
        (WIDE, CHAIN, "0x1e"),
        // Cut to the width of the register's field, each of these would be CPU_CYCLES.
        (NARROW, Event::raw(0x411), "0x411"),
        (WIDE, Event::raw(0x1_0011), "0x10011"),
    ] {
        assert_refused(config, [value, "choose one"], |pmu| pmu.count([BR_PRED, event]).map(drop));
    }
}

#[test]
fn too_many_events() {
    let words = ["7 event counters are needed and 6", "count fewer"];
    assert_refused(WIDE, words, |pmu| pmu.count([1, 2, 3, 4, 5, 6, 7].map(Event::raw)).map(drop));
}

#[test]
fn controls_of_a_higher_level() {
    let words = ["cannot be 0x1", "do it at EL2 or EL3"];
    assert_refused(WIDE, words, |pmu| pmu.permit_counting());
    assert_refused(WIDE, words, |pmu| pmu.prohibit_counting());
    assert_refused(WIDE, words, |pmu| pmu.stop_trapping_lower_levels());
    assert_refused(WIDE, words, |pmu| pmu.set_guest_counters(1));
}

#[test]
fn an_impossible_number_of_guest_counters() {
    for (guests, value) in [(0, "0x0"), (7, "0x7"), (usize::MAX, "0xffffffff")] {
        let words = [value, "at least one, and no more than the core has"];
        assert_refused(PmuV3Config { level: El2, ..WIDE }, words, |pmu| {
            pmu.set_guest_counters(guests)
        });
    }
}

#[test]
fn registers_that_are_absent_or_one_way() {
    for (register, words) in [
        (pmevcntr(6), ["event counter 6", "one of the 6"]),
        (Pmmir, ["Pmmir", "check its product and version"]),
        (Pmswinc, ["Pmswinc", "only the other way"]),
    ] {
        assert_refused(NARROW, words, |pmu| pmu.read_register(register));
    }
    assert_refused(NARROW, ["Pmceid0", "only the other way"], |pmu| pmu.write_register(Pmceid0, 1));
}

#[test]
fn no_register_access_is_undefined_at_any_level_or_version() {
    let identification = [CurrentEl, Midr, Mpidr, IdAa64Pfr0, IdAa64Dfr0, IdAa64Dfr1, Pmmir];
    let masks = [Pmcntenset, Pmcntenclr, Pmovsset, Pmovsclr, Pmintenset, Pmintenclr, Pmswinc, Pmzr];
    let others = [MdcrEl2, MdcrEl3, Pmcr, Pmselr, Pmceid0, Pmceid1, Pmuserenr, Pmicntr, Pmicfiltr];
    let counters = Counter::events().chain([Counter::CYCLES]);
    let mut registers = [&identification[..], &masks, &others].concat();
    registers.extend(counters.flat_map(|counter| [Count(counter), Type(counter)]));

    let newest = PmuV3Config { instruction_counter: true, ..PmuV3Config::new(PmuVersion::V3p9) };
    for config in [PmuV3Config { el2: false, ..NARROW }, WIDE, newest] {
        for level in [El0, El1, El2, El3] {
            let model = PmuV3Model::new(PmuV3Config { level: level.max(El1), ..config });
            let mut pmu = probe(&model);
            if level == El0 {
                pmu = PmuV3::at_el0(model.bus(), pmu.grant_el0().unwrap()).unwrap();
                model.set_level(El0);
            }
            for &register in &registers {
                let read = pmu.read_register(register);
                let written = pmu.write_register(register, read.unwrap_or(0));
                let reached = [read.err(), written.err()]
                    .into_iter()
                    .find(|error| matches!(error, Some(Error::Bus { .. })));
                assert_eq!(reached, None, "at {level:?} on {:?}", config.version);
            }
        }
    }
}

#[test]
fn no_pmu_or_a_vendors_own() {
    for (version, value) in [(PmuVersion::Absent, 0), (PmuVersion::Vendor, 0xF)] {
        let model = PmuV3Model::new(PmuV3Config::new(version));
        let absent = Error::Absent { device: "PMUv3", register: "ID_AA64DFR0_EL1.PMUVer", value };
        assert_eq!(PmuV3::probe(model.bus()).unwrap_err(), absent);
        assert_eq!(model.accesses(), 1);
    }
}

#[test]
fn a_trapped_access() {
    let model = PmuV3Model::v3();
    let mut pmu = probe(&model);
    model.before_access(1, Action::FailOnce);
    let message = pmu.count([BR_PRED]).unwrap().begin().unwrap_err().to_string();
    assert!(message.contains("system register Pmcr") && message.contains("may reach it"));
    assert_eq!(model.writes(), 0);
}
