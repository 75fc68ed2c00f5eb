//! Exclusive measurement, and which counter each event gets.

mod support;
#[path = "support/toy.rs"]
mod toy;

use armv8_pmu::events::{BR_PRED, CPU_CYCLES, EXC_TAKEN, INST_RETIRED};
use pmu_mock::Action;
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::driver::expect_count;
use pmu_traits::{
    Counter, CounterSet, Counters, Error, Health, Placement, PmuCounters, Reason, Sampled,
};
use support::{driver, narrow_core};
use toy::{TICKS, Timer, Toy};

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
fn counts_come_in_the_order_of_the_events() {
    let model = narrow_core(6);
    let work = || model.run(90, &[(INST_RETIRED, 40), (EXC_TAKEN, 3), (BR_PRED, 7)]);
    let truth = [(CPU_CYCLES, 90), (INST_RETIRED, 40), (EXC_TAKEN, 3), (BR_PRED, 7)];
    // Every list of up to three, with duplicates and with cycles at each position.
    for (len, number) in (1..=3).flat_map(|len| (0..64).map(move |number| (len, number))) {
        let chosen = [0, 2, 4].map(|shift| truth[number >> shift & 3]);
        let events = &chosen.map(|(event, _)| event)[..len];
        let mut expected = chosen.map(|(_, count)| Exact(count));
        expected[len..].fill(Unavailable(Reason::NotMeasured));
        for placement in [Placement::Packed, Placement::Separate] {
            let mut counters = Counters::<_, 3>::placed(driver(&model), events, placement).unwrap();
            assert_eq!(counters.measure(work).unwrap().1.to_array(), expected, "{events:?}");
            counters.begin().unwrap();
            work();
            assert_eq!(counters.end().unwrap().to_array(), expected, "{events:?}");
        }
    }
}

#[test]
fn a_sum_follows_the_events_when_they_change() {
    let model = narrow_core(6);
    let mut counters = Counters::new(driver(&model), [INST_RETIRED, CPU_CYCLES]).unwrap();
    let work = || model.run(90, &[(INST_RETIRED, 40)]);
    let mut total = counters.measure(work).unwrap().1;
    counters.reconfigure(&[CPU_CYCLES, INST_RETIRED], Placement::Packed).unwrap();
    total += counters.measure(work).unwrap().1;
    counters.begin().unwrap();
    work();
    total += counters.end().unwrap();
    assert_eq!(total.to_array(), [Exact(120), Exact(270)]);
}

#[test]
fn end_gives_the_same_counts_whether_or_not_the_counters_were_polled() {
    let zero = Action::Zero(CounterSet::of(Counter::FIRST));
    for (events, fault, expected) in [
        (7, None, Exact(7)),
        // A counter starts a quarter of the way up, and at its peak rate could have wrapped again.
        (3 << 30, None, AtLeast(3 << 30)),
        (7, Some(zero), Unavailable(Reason::StateLost)),
        (7, Some(Action::ResetAndRestore), Unavailable(Reason::StateLost)),
    ] {
        let model = narrow_core(6);
        let mut counters = Counters::new(driver(&model), [EXC_TAKEN]).unwrap();
        for polls in [false, true, false] {
            counters.begin().unwrap();
            if polls {
                counters.poll().unwrap();
            }
            model.run(events + 2, &[(EXC_TAKEN, events)]);
            fault.into_iter().for_each(|fault| model.apply(fault));
            assert_eq!(counters.end().unwrap()[EXC_TAKEN], expected, "{fault:?}, {polls}");
        }
    }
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

#[test]
fn trouble_at_either_end_of_an_interval_shows() {
    let (lost, prohibited) = (Unavailable(Reason::StateLost), Unavailable(Reason::Prohibited));
    let troubles: [(fn(&mut Toy), _); 3] = [
        (|toy| toy.health = Health::MayPause, AtLeast(5)),
        (|toy| toy.health = Health::Unavailable(Reason::Prohibited), prohibited),
        (|toy| toy.control = 0, lost),
    ];
    for (trouble, expected) in troubles {
        let (sound, mut troubled) = (Toy::new(Timer::Cycles), Toy::new(Timer::Cycles));
        trouble(&mut troubled);
        let states = [sound, troubled].map(|toy| (toy.health, toy.control));
        for [(health, control), at_end] in [states, [states[1], states[0]]] {
            let mut toy = Toy { health, control, ..Toy::new(Timer::Cycles) };
            let mut counters = toy.count([TICKS]).unwrap();
            counters.begin().unwrap();
            let toy = counters.pmu_mut();
            (toy.now, (toy.health, toy.control)) = (5, at_end);
            assert_eq!(counters.end().unwrap()[TICKS], expected);
        }
    }
}

#[test]
fn a_cycle_counter_that_goes_back_spoils_every_count() {
    let mut toy = Toy { now: 50, ..Toy::new(Timer::Cycles) };
    let mut counters = toy.count([TICKS]).unwrap();
    counters.begin().unwrap();
    (counters.pmu_mut().now, counters.pmu_mut().cycles_from) = (55, 53);
    assert_eq!(counters.end().unwrap()[TICKS], Unavailable(Reason::StateLost));
}

#[test]
fn a_counter_that_is_not_in_use_adds_to_no_count() {
    let mut counters = Counters::new(Toy::new(Timer::Cycles), [CPU_CYCLES, TICKS]).unwrap();
    counters.begin().unwrap();
    counters.pmu_mut().now = 5;
    assert_eq!(counters.read().unwrap().to_array(), [Exact(5); 2]);
}

#[test]
fn counts_of_one_event_do_not_confirm_the_next() {
    let mut counters =
        Counters::new(Toy { confirmed: false, ..Toy::new(Timer::Clock) }, [TICKS]).unwrap();
    counters.begin().unwrap();
    counters.pmu_mut().now = 5;
    assert_eq!(counters.end().unwrap()[TICKS], Exact(5));
    counters.reconfigure(&[EXC_TAKEN], Placement::Packed).unwrap();
    let ((), counts) = counters.measure(|| ()).unwrap();
    assert_eq!(counts[EXC_TAKEN], Unavailable(Reason::EventUnconfirmed));
}

#[test]
fn a_self_test_fails_on_an_unexpected_number() {
    let results = [4, 5].map(|ticks| {
        expect_count(&mut Toy::new(Timer::Clock), [TICKS], 5..=5, |toy| {
            toy.now = ticks;
            Ok(())
        })
    });
    assert_eq!(results, [Err(Error::Unavailable(Reason::Silent)), Ok(())]);
}

#[test]
fn a_reference_passes_on_the_clock_and_the_identity() {
    fn check(mut pmu: impl Sampled) {
        assert_eq!(
            (pmu.clock(), pmu.capabilities().clock_hz.map(u32::from)),
            (Some(9), Some(1000))
        );
        assert_eq!(pmu.identification(), [0x70, 0x71]);
    }
    let mut toy = Toy { now: 9, ..Toy::new(Timer::Clock) };
    check(&mut toy);
}

#[test]
fn cycles_need_a_place_too() {
    let refusal =
        Counters::<_, 1>::placed(Toy::new(Timer::Cycles), &[CPU_CYCLES, TICKS], Placement::Packed);
    assert_eq!(refusal.unwrap_err(), Error::TooManyEvents { needed: 2, available: 1 });
}

#[test]
fn freeing_stops_the_counters_and_returns_the_driver() {
    let model = narrow_core(6);
    let mut counters = Counters::new(driver(&model), [EXC_TAKEN]).unwrap();
    counters.begin().unwrap();
    assert!(!model.running().is_empty());
    let mut pmu = counters.free().unwrap();
    assert!(model.running().is_empty());

    let work = || model.occur(INST_RETIRED, 8);
    let ((), counts) = pmu.count([INST_RETIRED]).unwrap().measure(work).unwrap();
    assert_eq!(counts[INST_RETIRED], Exact(8));
}

#[test]
fn freeing_idle_counters_writes_nothing() {
    let model = narrow_core(6);
    Counters::new(driver(&model), [EXC_TAKEN]).unwrap().free().unwrap();
    assert_eq!(model.writes(), 0);
}

#[test]
fn freeing_reports_a_release_that_failed() {
    let model = narrow_core(6);
    let mut counters = Counters::new(driver(&model), [EXC_TAKEN]).unwrap();
    counters.begin().unwrap();
    model.apply(Action::FailOnce);
    assert!(matches!(counters.free(), Err(Error::Bus { .. })));
    assert!(model.running().is_empty(), "dropping the driver tries again");
}

#[test]
fn there_are_31_event_counters_and_a_set_holds_each_once() {
    assert_eq!([30, 31].map(|index| Counter::event(index).map(Counter::index)), [Some(30), None]);
    assert_eq!(CounterSet::first_events(2).with(Counter::FIRST).bits(), 0b11);
}
