//! One PMU shared through `&`.

mod support;

use armv8_pmu::Event;
use armv8_pmu::events::{EXC_TAKEN, INST_RETIRED};
use pmu_mock::{Action, PmuV3Model};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{Counters, Error, Placement, Reason, Shared};
use support::{Pmu, driver, narrow_core};

fn start<'a>(shared: &Shared<Pmu<'a>, 1>, model: &'a PmuV3Model) {
    shared.start(Counters::new(driver(model), [EXC_TAKEN]).unwrap()).unwrap();
}

fn started(model: &PmuV3Model) -> Shared<Pmu<'_>, 1> {
    let shared = Shared::new();
    start(&shared, model);
    shared
}

#[test]
fn every_call_needs_a_start() {
    let shared = Shared::<Pmu, 1>::new();
    let failure = shared.measure(|| 42).unwrap_err();
    assert_eq!(failure.output, 42);
    let errors = [
        Some(failure.error),
        shared.poll().err(),
        shared.begin().err(),
        shared.calibrate().err(),
        shared.reconfigure(&[], Placement::Packed).err(),
        shared.with_pmu(|_| ()).err(),
        shared.stop().err(),
    ];
    assert_eq!(errors, [Some(Error::NotStarted); 7]);
}

#[test]
fn entering_it_twice_is_an_error_and_no_panic() {
    let model = narrow_core(6);
    let shared = started(&model);
    assert_eq!(shared.with_pmu(|_| shared.poll()), Ok(Err(Error::Busy)));
    assert_eq!(shared.measure(|| shared.poll()).unwrap().0, Ok(()));
}

#[test]
fn a_span_may_end_in_another_thread() {
    static MODEL: PmuV3Model = narrow_core(6);
    static SHARED: Shared<Pmu, 1> = Shared::new();
    start(&SHARED, &MODEL);
    let span = SHARED.begin().unwrap();
    MODEL.occur(EXC_TAKEN, 3);
    let counts = std::thread::spawn(|| span.end()).join().unwrap();
    assert_eq!(counts.unwrap()[EXC_TAKEN], Exact(3));
}

#[test]
fn a_late_poll_spoils_only_the_spans_around_it() {
    let model = narrow_core(6);
    let shared = started(&model);
    let outer = shared.begin().unwrap();
    model.occur(EXC_TAKEN, 2 << 32);
    let (_, inner) = shared.measure(|| model.occur(EXC_TAKEN, 3)).unwrap();
    assert_eq!(inner[EXC_TAKEN], Exact(3));
    assert_eq!(outer.end().unwrap()[EXC_TAKEN], AtLeast((1 << 32) + 3));
}

#[test]
fn other_events_or_other_counters_invalidate_open_spans() {
    let model = narrow_core(6);
    let shared = started(&model);
    let span = shared.begin().unwrap();
    shared.reconfigure(&[Event::raw(0x1_0000)], Placement::Packed).unwrap_err();
    assert_eq!(span.read().unwrap().to_array(), [Exact(0)]);
    shared.reconfigure(&[INST_RETIRED], Placement::Packed).unwrap();
    assert_eq!(span.end().unwrap().to_array(), [Unavailable(Reason::Reconfigured)]);

    let span = shared.begin().unwrap();
    start(&shared, &model);
    assert_eq!(span.read().unwrap().to_array(), [Unavailable(Reason::Reconfigured)]);
    shared.stop().unwrap();
    assert_eq!(span.end(), Err(Error::NotStarted));
    assert!(model.running().is_empty());
}

#[test]
fn a_failed_read_loses_nothing() {
    let model = narrow_core(6);
    let shared = started(&model);
    let span = shared.begin().unwrap();
    model.occur(EXC_TAKEN, 3);
    model.apply(Action::FailOnce);
    assert!(matches!(span.read(), Err(Error::Bus { .. })));
    assert_eq!(span.end().unwrap()[EXC_TAKEN], Exact(3));
}

#[test]
fn no_span_outlives_its_counters_however_alike_the_next_are() {
    let model = narrow_core(6);
    let shared = started(&model);
    for _ in 0..2 {
        let span = shared.begin().unwrap();
        start(&shared, &model);
        assert_eq!(span.end().unwrap().to_array(), [Unavailable(Reason::Reconfigured)]);
    }
}

#[test]
fn late_polls_do_not_hide_a_change_of_events() {
    for late_polls in 0..8 {
        let model = narrow_core(6);
        let shared = started(&model);
        let span = shared.begin().unwrap();
        for _ in 0..late_polls {
            model.occur(EXC_TAKEN, 2 << 32);
            shared.poll().unwrap();
        }
        shared.reconfigure(&[INST_RETIRED], Placement::Packed).unwrap();
        assert_eq!(span.end().unwrap().to_array(), [Unavailable(Reason::Reconfigured)]);
    }
}

#[test]
fn the_first_span_after_a_reset_programs_the_device_again() {
    let model = narrow_core(6);
    let shared = started(&model);
    model.apply(Action::Reset);
    let ((), counts) = shared.measure(|| model.occur(EXC_TAKEN, 3)).unwrap();
    assert_eq!(counts[EXC_TAKEN], Exact(3));
}

#[test]
fn a_poll_that_fails_after_clearing_a_flag_does_not_hide_the_wrap() {
    let count_after_error = |access| {
        let model = narrow_core(6);
        let shared = started(&model);
        let span = shared.begin().unwrap();
        model.occur(EXC_TAKEN, (2 << 32) + 3);
        model.before_access(access, Action::FailOnce);
        shared.poll().is_err().then(|| span.end().unwrap()[EXC_TAKEN])
    };
    let mut counts = Vec::from_iter((0..).map_while(count_after_error));
    counts.dedup();
    assert!(matches!(counts[..], [AtLeast(0x1_0000_0003), Unavailable(_)]), "{counts:?}");
}

#[test]
fn a_failed_read_of_an_unconfirmed_event_loses_nothing() {
    let (model, event) = (narrow_core(6), Event::raw(0xC0));
    let shared = Shared::new();
    shared.start(Counters::new(driver(&model), [event]).unwrap()).unwrap();
    let span = shared.begin().unwrap();
    model.occur(event, 3);
    model.apply(Action::FailOnce);
    assert!(shared.poll().is_err());
    assert_eq!(span.end().unwrap()[event], Exact(3));
}

#[test]
fn a_span_gives_no_zero_for_an_unconfirmed_event() {
    let (model, event) = (narrow_core(6), Event::raw(0xC0));
    let shared = Shared::new();
    shared.start(Counters::new(driver(&model), [event]).unwrap()).unwrap();
    let ((), counts) = shared.measure(|| ()).unwrap();
    assert_eq!(counts[event], Unavailable(Reason::EventUnconfirmed));
}
