//! Each refusal names the value and the remedy, and writes nothing.

mod support;

use cci_pmu::events::{CYCLES, CYCLES_BY_64, r0, r1};
use cci_pmu::{Cci, Counter, Error, Event, Master, Model, PmuCounters, Register, Slave};
use pmu_mock::mocks::MockRegisters;
use pmu_mock::{Action, BusError, Cci400Model};
use support::{Driver, SNOOP_HITS, model_of, probe, timing};

#[track_caller]
fn assert_refused(
    model: &Cci400Model,
    [value, remedy]: [&str; 2],
    call: impl FnOnce(Driver) -> Option<Error<BusError>>,
) {
    let untouched = (model.dump(), 0);
    let message = call(probe(model)).expect("a refusal").to_string();
    assert_eq!((model.dump(), model.writes()), untouched);
    assert!(message.contains(value) && message.contains(remedy), "{message}");
}

#[test]
fn events_that_the_revision_lacks() {
    for (revision, event, value) in [
        (Model::Cci400R0, r1::MI_WRQ_STALL_WTQ_FULL.on(Master::M0), "MI_WRQ_STALL_WTQ_FULL"),
        (Model::Cci400R0, r1::SI_RRQ_STALL_SLAVE_ID_HAZARD.on(Slave::S1), "0x34"),
        (Model::Cci400R1, r0::MI_WRQ_STALL_TT_FULL.on(Master::M1), "cci-400-r1 cannot count"),
        (Model::Cci400R1, Event::raw(0x15), "0x15 is unknown"),
        (Model::Cci400R1, CYCLES_BY_64, "CYCLES_BY_64"),
    ] {
        let words = [value, "choose one"];
        assert_refused(&model_of(revision), words, |mut cci| cci.count([CYCLES, event]).err());
    }
}

#[test]
fn too_many_events() {
    let words = ["5 event counters are needed and 4", "count fewer"];
    let five = [0, 1, 2, 3, 4].map(Event::raw);
    assert_refused(&Cci400Model::r1(), words, |mut cci| cci.count(five).err());
}

#[test]
fn counters_that_do_not_exist() {
    for (register, value) in [
        (Register::Count(Counter::event(4).unwrap()), "event counter 4"),
        (Register::Select(Counter::CYCLES), "the cycle counter"),
    ] {
        let (model, words) = (Cci400Model::r1(), [value, "one of the 4 event counters"]);
        assert_refused(&model, words, |mut cci| cci.read_register(register).err());
        assert_refused(&model, words, |mut cci| cci.write_register(register, 1).err());
    }
}

#[test]
fn an_absent_interconnect() {
    let model = Cci400Model::r1();
    assert_refused(&model, ["PMCR reads 0x0", "its address"], |cci| {
        model.apply(Action::Vanish);
        Cci::new(cci.free().0, Model::Cci400R1, timing(&model)).err()
    });
}

#[test]
fn another_part_or_a_hidden_revision() {
    for (pid0, words) in [(0x22, "part number reads 0x422"), (0x20, "PID2 reads 0x0")] {
        let mut bus = MockRegisters::new();
        for (register, value) in [(0xFE0, pid0), (0xFE4, 0xB4), (0xFE8, 0)] {
            bus.expect_read().withf(move |&offset| offset == register).return_const(Ok(value));
        }
        let error = Cci::probe_secure(bus, timing(&Cci400Model::r1())).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_bus_error() {
    let model = Cci400Model::r1();
    assert_refused(&model, ["offset 0x100", "is powered"], |mut cci| {
        model.apply(Action::FailAlways);
        cci.count([SNOOP_HITS]).unwrap().begin().err()
    });
}
