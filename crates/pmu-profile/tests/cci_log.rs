//! cci_pmu_logger's lines, from plain counts and from the CCI-400 model.

use std::fmt;

use cci_pmu::events::{CYCLES, CYCLES_BY_64};
use cci_pmu::{Cci, Event, Model, PmuCounters, Timing};
use pmu_mock::{Action, Cci400Model};
use pmu_profile::{CciLog, CciLogError};
use pmu_traits::Count::{AtLeast, Estimated, Exact, Unavailable};
use pmu_traits::{Coverage, Reason, Unit};

const CODES: [u32; 4] = [0x6A, 0x63, 0x8A, 0x83];

fn events(cycles: Event) -> [Event; 5] {
    let [a, b, c, d] = CODES.map(Event::raw);
    [cycles, a, b, c, d]
}

fn log() -> CciLog {
    CciLog::start_with_codes(&mut String::new(), Unit::Cycles, CODES).unwrap()
}

/// A column of every sample, read as Workload Automation reads it.
fn column(text: &str, name: &str) -> Vec<u64> {
    let samples = text.lines().filter(|line| line.starts_with("Cycles:"));
    let tokens = samples.map(|line| line.split(' ').skip_while(|word| *word != name).nth(1));
    tokens.map(|token| u64::from_str_radix(token.unwrap(), 16).unwrap()).collect()
}

#[test]
fn both_lines_are_the_modules() {
    for (cycles, count) in [(CYCLES, 50_000_000), (CYCLES_BY_64, 781_250)] {
        let mut text = String::new();
        let mut log = CciLog::start(&mut text, &events(cycles)).unwrap();
        log.write_sample(&mut text, [count, 0x10, 0x200, 3, 0x40].map(Exact)).unwrap();
        assert_eq!(
            text,
            "Counter_0: 6a Counter_1: 63 Counter_2: 8a Counter_3: 83\n\
             Cycles: 000bebc2 Counter_0: 00000010 Counter_1: 00000200 Counter_2: 00000003 \
             Counter_3: 00000040\n"
        );
    }
}

#[test]
fn the_remainder_of_cycles_is_carried_and_wide_values_are_whole() {
    let (mut log, mut text) = (log(), String::new());
    for cycles in [63, 63, 63, 3, 1, u64::MAX] {
        log.write_sample(&mut text, [cycles, u64::MAX, 0, 0, 0].map(Exact)).unwrap();
    }
    assert_eq!(column(&text, "Cycles:"), [0, 1, 1, 1, 0, 1 << 58]);
    assert_eq!(column(&text, "Counter_0:"), [u64::MAX; 6]);
}

#[test]
fn a_line_that_is_refused_or_fails_leaves_the_remainder_alone() {
    struct Full;
    impl fmt::Write for Full {
        fn write_str(&mut self, _: &str) -> fmt::Result {
            Err(fmt::Error)
        }
    }
    let (mut log, mut text) = (log(), String::new());
    let estimate = Estimated { value: 1, coverage: Coverage::FULL };
    for count in [AtLeast(1), estimate, Unavailable(Reason::Prohibited)] {
        let error = log.write_sample(&mut text, [Exact(1), Exact(0), Exact(0), Exact(0), count]);
        assert_eq!(error, Err(CciLogError::Inexact { column: "Counter_3", count }));
        assert!(error.unwrap_err().to_string().ends_with(&format!("Counter_3 is {count}")));
    }
    assert_eq!(log.write_sample(&mut Full, [Exact(1); 5]), Err(CciLogError::Write(fmt::Error)));
    assert_eq!(text, "");
    log.write_sample(&mut text, [Exact(63); 5]).unwrap();
    assert_eq!(column(&text, "Cycles:"), [0]);
}

#[test]
fn events_that_the_format_cannot_name_are_refused() {
    let mut text = String::new();
    let no_cycles = CciLog::start(&mut text, &events(Event::raw(0x09)));
    assert!(matches!(no_cycles, Err(CciLogError::NotCycleCounter(_))));
    let beats = CciLog::start_with_codes(&mut text, Unit::Beats, CODES);
    assert_eq!(beats.err(), Some(CciLogError::NotCycles(Unit::Beats)));
    let wide = CciLog::start_with_codes(&mut text, Unit::Cycles, [0, 0, 0x100, 0]);
    assert_eq!(wide.err(), Some(CciLogError::EventCode(0x100)));
    assert_eq!(text, "");
}

fn cci(model: &Cci400Model) -> impl PmuCounters<Event = Event> {
    let timing = Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
    Cci::new(model.bus(), Model::Cci400R1, timing).unwrap()
}

#[test]
fn laps_lose_nothing_across_wraps_or_at_the_stop() {
    let (model, events) = (Cci400Model::r1(), events(CYCLES));
    let (mut cci, mut text) = (cci(&model), String::new());
    let mut counters = cci.count(events).unwrap();
    let mut log = CciLog::start(&mut text, &events).unwrap();
    counters.begin().unwrap();
    let start = model.cycles();
    for _ in 0..20 {
        model.run(1_000_000_007, &[(events[1], 900_000_001)]);
        let lap = counters.lap().unwrap();
        model.occur(events[1], 5);
        log.write_sample(&mut text, lap).unwrap();
    }
    let cycles = (model.cycles() - start) as u64;
    log.write_sample(&mut text, counters.end().unwrap().to_array()).unwrap();
    assert_eq!(column(&text, "Counter_0:").iter().sum::<u64>(), 20 * 900_000_006);
    assert_eq!(column(&text, "Cycles:").iter().sum::<u64>(), cycles / 64);
}

#[test]
fn a_missed_wrap_a_reset_and_low_niden_are_errors_and_not_numbers() {
    for action in [Action::Advance(3 << 32), Action::Reset, Action::Gate] {
        let (model, mut log, mut text) = (Cci400Model::r1(), log(), String::new());
        let mut cci = cci(&model);
        let mut counters = cci.count(events(CYCLES)).unwrap();
        counters.begin().unwrap();
        model.apply(action);
        model.advance(6400);
        let refused = log.write_sample(&mut text, counters.lap().unwrap());
        assert!(matches!(refused, Err(CciLogError::Inexact { .. })), "{action:?}: {text}");

        // The interval in which NIDEN rises is not whole either.
        model.apply(Action::Ungate);
        model.advance(1);
        counters.lap().unwrap();
        model.advance(6400);
        log.write_sample(&mut text, counters.lap().unwrap()).unwrap();
        assert_eq!(column(&text, "Cycles:"), [100], "{action:?}");
    }
}
