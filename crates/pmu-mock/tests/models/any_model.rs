//! What every model does, shown on the CCI.

use pmu_mock::{Action, BusError, Cci400Model};
use pmu_traits::{Counter, CounterSet, RegisterAccess};

use crate::cci400::{READS, counting};
use crate::code::{CCI_CYCLES, Code};
use crate::counts;

#[test]
fn a_model_can_be_a_static_whose_bus_goes_to_another_thread() {
    static MODEL: Cci400Model = Cci400Model::r0();
    let mut bus = MODEL.bus();
    std::thread::spawn(move || bus.write(0xA004, 7)).join().unwrap().unwrap();
    assert_eq!(bus.read(0xA004), Ok(7));
}

#[test]
fn only_a_repeated_read_of_the_cycle_counter_takes_time() {
    let model = counting();
    let reads = [0x9004, 0xA004, 0xA004, 0x9004, 0x9004, 0x9004, 0x100, 0x9004];
    assert_eq!(reads.map(|at| model.bus().read(at).unwrap()), [0, 0, 0, 0, 1, 2, 0x2001, 2]);
}

#[test]
fn events_take_the_time_that_they_need() {
    let model = counting();
    model.run(100, &[(READS, 30)]);
    model.run(100, &[(READS, 250), (Code(1), 20)]);
    assert_eq!((model.cycles(), counts(&model)), (350, [280]));
}

#[test]
fn truth_outgrows_64_bits_and_includes_what_was_not_counted() {
    let model = Cci400Model::r1();
    model.occur(READS, u64::MAX);
    model.apply(Action::Burst(u64::MAX));
    let twice = Some(2 * u128::from(u64::MAX));
    assert_eq!((model.truth(READS), model.truth(CCI_CYCLES), counts(&model)), (twice, twice, [0]));
}

#[test]
fn truth_is_withheld_once_it_is_incomplete_and_counting_goes_on() {
    let model = counting();
    let events: Vec<_> = (0..64).map(|code| (Code(code), 2)).collect();
    model.run(100, &events);
    assert_eq!((model.truth(Code(63)), model.cycles()), (Some(2), 100));
    model.occur(READS, 5);
    assert_eq!((model.truth(READS), counts(&model)), (None, [5]));
}

#[test]
fn a_scripted_action_comes_before_its_access_and_only_once() {
    let model = counting();
    model.before_access(2, Action::occur(READS, 9));
    assert_eq!([(); 4].map(|()| model.bus().read(0xA004).unwrap()), [0, 0, 9, 9]);
    assert_eq!(model.cancel(), None);
    model.before_access(0, Action::Reset);
    assert_eq!((model.cancel(), model.bus().read(0xA004)), (Some(Action::Reset), Ok(9)));
}

#[test]
fn a_failed_access_is_counted_and_has_no_effect() {
    let model = Cci400Model::r1();
    let (mut bus, before) = (model.bus(), model.dump());
    model.apply(Action::FailOnce);
    assert_eq!((bus.write(0xA004, 1), bus.read(0xA004)), (Err(BusError::Injected), Ok(0)));
    model.apply(Action::FailAlways);
    assert_eq!([bus.read(0x100), bus.read(0x100)], [Err(BusError::Injected); 2]);
    model.apply(Action::Repair);
    model.apply(Action::Vanish);
    assert_eq!((bus.write(0xA004, 1), bus.read(0x100)), (Ok(()), Ok(0)));
    model.apply(Action::Repair);
    assert_eq!(bus.read(0x100), Ok(0x2000));
    assert_eq!((model.dump(), model.accesses(), model.writes()), (before, 7, 2));
}

#[test]
fn each_fault_leaves_its_own_trace() {
    let in_use = CounterSet::from_bits(0x8000_0001);
    for (fault, running, select, count) in [
        (Action::Reset, CounterSet::EMPTY, 0, 0),
        (Action::ResetAndEnable, CounterSet::from_bits(0x8000_000F), 0, 0),
        (Action::ResetAndRestore, in_use, READS.0, 1),
        (Action::DisableCounters, CounterSet::EMPTY, READS.0, 5),
        (Action::DisableGlobally, CounterSet::EMPTY, READS.0, 5),
        (Action::Silence, in_use, READS.0, 5),
    ] {
        let model = counting();
        model.occur(READS, 5);
        model.apply(fault);
        model.occur(READS, 1);
        let trace = (model.running(), model.peek(0xA000), model.peek(0xA004));
        assert_eq!(trace, (running, select, count), "{fault:?}");
    }
}

#[test]
fn garbage_follows_its_seed_and_leaves_the_pmu_off() {
    let [one, same, other] = [1, 1, 2].map(|seed| {
        let model = Cci400Model::r1();
        model.garbage_at_reset(seed);
        assert_eq!(model.peek(0x100), 0x2000);
        model.dump()
    });
    assert!(one == same && one != other);
}

#[test]
fn a_restless_model_moves_before_every_access_and_keeps_the_truth() {
    let model = counting();
    model.move_before_every_access(3);
    for _ in 0..50 {
        let before = model.cycles();
        let count = model.bus().read(0xA004).unwrap();
        assert!(model.cycles() > before);
        assert_eq!(model.truth(READS), Some(count.into()));
    }
    assert!((1..model.cycles()).contains(&model.truth(READS).unwrap()));
    model.stand_still();
    let cycles = model.counter(Counter::CYCLES);
    assert_eq!(model.bus().read(0x9004).map(u64::from), Ok(cycles));
}
