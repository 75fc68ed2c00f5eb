//! Exclusive measurement, and which counter each event gets.

mod support;

use armv8_pmu::events::{CPU_CYCLES, EXC_TAKEN, INST_RETIRED};
use pmu_mock::Action;
use pmu_traits::Count::Exact;
use pmu_traits::{Counter, Counters, Error, Placement, PmuCounters};
use support::{driver, narrow_core};

#[test]
fn duplicates_share_a_counter_unless_placed_apart() {
    let model = narrow_core(6);
    let events = [INST_RETIRED, CPU_CYCLES, INST_RETIRED, CPU_CYCLES];
    for (placement, expected) in
        [(Placement::Packed, [0, 31, 0, 31]), (Placement::Separate, [0, 31, 1, 2])]
    {
        let mut counters = Counters::<_, 4>::placed(driver(&model), &events, placement).unwrap();
        let given: Vec<_> = counters.events().map(|(_, counter)| counter.index()).collect();
        assert_eq!(given, expected);
        let (_, counts) = counters.measure(|| model.run(90, &[(INST_RETIRED, 40)])).unwrap();
        assert_eq!(counts.to_array(), [40, 90, 40, 90].map(Exact));
    }
}

#[test]
fn cycles_are_counted_beside_31_event_counters() {
    let model = narrow_core(31);
    let mut events = [EXC_TAKEN; 32];
    events[31] = CPU_CYCLES;
    let mut counters =
        Counters::<_, 32>::placed(driver(&model), &events, Placement::Separate).unwrap();
    // The second run wraps the event counters, which takes another path through the ledger.
    for exceptions in [7, 1 << 32] {
        let work = || model.run(exceptions + 2, &[(EXC_TAKEN, exceptions)]);
        assert_eq!(counters.measure(work).unwrap().1[CPU_CYCLES], Exact(exceptions + 2));
    }
}

#[test]
fn more_events_than_places_are_refused() {
    let model = narrow_core(6);
    let refused = Counters::<_, 1>::placed(driver(&model), &[EXC_TAKEN; 2], Placement::Separate);
    assert_eq!(refused.unwrap_err(), Error::TooManyEvents { needed: 2, available: 1 });
}

#[test]
fn reading_needs_an_open_measurement() {
    let model = narrow_core(6);
    let mut counters = Counters::new(driver(&model), [EXC_TAKEN]).unwrap();
    assert_eq!(counters.poll(), Err(Error::NotStarted));
    counters.begin().unwrap();
    model.occur(EXC_TAKEN, 3);
    assert_eq!(counters.read().unwrap()[EXC_TAKEN], Exact(3));
    model.occur(EXC_TAKEN, 4);
    assert_eq!(counters.end().unwrap()[EXC_TAKEN], Exact(7));
    assert_eq!([counters.read(), counters.end()], [Err(Error::NotStarted); 2]);
}

#[test]
fn the_output_survives_an_error_and_the_counters_stop() {
    let model = narrow_core(6);
    let mut pmu = driver(&model);
    let mut counters = pmu.count([EXC_TAKEN]).unwrap();
    let failure = counters.measure(|| (model.apply(Action::FailOnce), 42).1).unwrap_err();
    assert_eq!(failure.output, 42);
    assert!(failure.to_string().starts_with("cannot access system register Pmcntenset"));
    assert!(!model.running().contains(Counter::FIRST));
}
