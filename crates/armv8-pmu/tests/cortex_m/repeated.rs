//! `measure` leaves the device programmed, so each call must notice what has happened since the last.

use std::num::NonZeroU32;

use armv8_pmu::Placement::Separate;
use armv8_pmu::{CounterSet, Counters};

use crate::*;

const EVENTS: [Event; 3] = [CPU_CYCLES, STALL_BACKEND, STALL_FRONTEND];
const FIRST_SELECTION: usize = 0x3400;

/// What stops or resets both the PMU and the DWT.
const RESETS: [Action; 2] = [Action::Reset, Action::PowerLoss];

/// Ways in which other software changes the PMU.
const MEDDLING: [fn(&CortexMModel); 10] = [
    |model| model.apply(Action::Reset),
    |model| model.apply(Action::PowerLoss),
    |model| model.apply(Action::ResetAndEnable),
    |model| model.apply(Action::ResetAndRestore),
    |model| model.apply(Action::Scramble),
    |model| model.apply(Action::DisableCounters),
    |model| model.apply(Action::DisableGlobally),
    |model| model.apply(Action::Zero(CounterSet::first_events(8))),
    |model| model.poke(FIRST_SELECTION, 0x08),
    |model| model.poke(DEMCR, 0),
];

fn work(model: &CortexMModel, cycles: u64) {
    model.run(cycles, &[(STALL_BACKEND, cycles / 2), (STALL_FRONTEND, cycles / 5)]);
}

fn assert_exact(model: &CortexMModel, counters: &mut Counters<OnModel, 3>, cycles: u64) {
    let ((), counts) = counters.measure(|| work(model, cycles)).unwrap();
    assert_eq!(counts.to_array(), [cycles, cycles / 2, cycles / 5].map(Exact));
}

fn cycles_of(
    counters: &mut Counters<impl PmuCounters<Event = Event>, 1>,
    work: impl FnOnce(),
) -> Count {
    counters.measure(work).unwrap().1[CPU_CYCLES]
}

#[test]
fn the_pmu_stays_programmed_until_it_is_freed() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
    assert_exact(&model, &mut counters, 1000);
    let writes = model.writes();
    work(&model, 777);
    assert_exact(&model, &mut counters, 2000);
    assert_eq!(model.writes() - writes, 2, "only the gate opens and closes");
    assert_eq!(model.peek(DEMCR), TRCENA);

    let pmu = counters.free().unwrap();
    assert_eq!([DEMCR, CTRL, CNTENSET, FIRST_SELECTION].map(|at| model.peek(at)), [0; 4]);
    assert_exact(&model, &mut Counters::new(pmu, EVENTS).unwrap(), 1000);
    assert_eq!([DEMCR, CTRL, CNTENSET, FIRST_SELECTION].map(|at| model.peek(at)), [0; 4]);
}

#[test]
fn the_dwt_stays_enabled_until_it_is_freed() {
    let model = CortexMModel::m33();
    let mut counters = Counters::new(dwt(&model), [CPU_CYCLES]).unwrap();
    let first = cycles_of(&mut counters, || model.advance(1000));
    let writes = model.writes();
    assert_eq!((cycles_of(&mut counters, || model.advance(1000)), model.writes()), (first, writes));
    counters.free().unwrap();
    assert_eq!((model.peek(DEMCR), model.peek(DWT_CTRL) & 1), (0, 0));
}

#[test]
fn meddling_between_measurements_costs_the_pmu_nothing() {
    for meddle in MEDDLING {
        let model = CortexMModel::m55();
        let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
        for cycles in [1000, 200_000, 30] {
            assert_exact(&model, &mut counters, cycles);
            meddle(&model);
        }
    }
}

#[test]
fn meddling_during_a_later_measurement_spoils_only_that_one() {
    for (index, meddle) in MEDDLING.into_iter().enumerate() {
        let model = CortexMModel::m55();
        let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
        assert_exact(&model, &mut counters, 1000);
        let disturbed = || (work(&model, 300), meddle(&model), work(&model, 5000));
        let counts = counters.measure(disturbed).unwrap().1.to_array();
        let says_why =
            |count| matches!(count, Unavailable(Reason::StateLost | Reason::TraceDisabled));
        assert!(counts.into_iter().all(says_why), "{counts:?} after meddling {index}");
        assert_exact(&model, &mut counters, 1000);
    }
}

#[test]
fn a_reset_before_any_access_of_a_later_measurement_gives_no_wrong_count() {
    fn sweep<P: PmuCounters<Event = Event>, const N: usize>(
        model: &CortexMModel,
        mut counters: Counters<P, N>,
        fault: Action,
    ) {
        for access in 0.. {
            counters.measure(|| ()).unwrap();
            model.before_access(access, fault);
            let ((), counts) = counters.measure(|| work(model, 1000)).unwrap();
            for (count, truth) in
                counts.to_array().into_iter().zip([1000..=1001, 500..=500, 200..=200])
            {
                let is_right = count.even_if_inexact().map_or(true, |value| truth.contains(&value));
                assert!(is_right, "{count:?} with {fault:?} before access {access}");
            }
            if model.cancel().is_some() {
                break;
            }
        }
    }
    let model = CortexMModel::m55();
    for fault in RESETS {
        sweep(&model, Counters::new(dwt(&model), [CPU_CYCLES]).unwrap(), fault);
    }
    for fault in RESETS.into_iter().chain([Action::ResetAndEnable, Action::ResetAndRestore]) {
        sweep(&model, Counters::new(pmu(&model), EVENTS).unwrap(), fault);
    }
}

#[test]
fn a_change_to_any_setting_spoils_a_later_measurement() {
    const VTOR: usize = 0xED08;
    let events = [STALL_BACKEND, STALL_FRONTEND, STALL_BACKEND, STALL_FRONTEND];
    let selections = (0..8).map(|counter| (FIRST_SELECTION + 4 * counter, 1));
    for (register, bit) in selections.chain([(VTOR, 1 << 28), (DWT_CTRL, 1 << 17), (CTRL, 1 << 9)])
    {
        let model = CortexMModel::m55();
        let mut counters = Counters::<_, 4>::placed(pmu(&model), &events, Separate).unwrap();
        counters.measure(|| work(&model, 1000)).unwrap();
        let change = || model.poke(register, model.peek(register) ^ bit);
        let counts = counters.measure(change).unwrap().1.to_array();
        assert_eq!(counts, [Unavailable(Reason::StateLost); 4], "{register:#x}");
    }
}

#[test]
fn a_change_that_does_not_concern_the_measurement_spoils_nothing() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
    assert_exact(&model, &mut counters, 1000);
    let select_elsewhere = || (model.poke(FIRST_SELECTION + 4 * 7, 0x08), work(&model, 1000));
    let counts = counters.measure(select_elsewhere).unwrap().1;
    assert_eq!(counts.to_array(), [1000, 500, 200].map(Exact));
    assert_exact(&model, &mut counters, 1000);
}

#[test]
fn settings_that_were_disturbed_while_the_pmu_was_programmed_are_not_kept() {
    for fault in [Action::Scramble, Action::DisableCounters, Action::DisableGlobally, Action::Gate]
    {
        for access in 0.. {
            let model = CortexMModel::m55();
            let mut counters = Counters::new(pmu(&model), [STALL_BACKEND]).unwrap();
            model.before_access(access, fault);
            let first = counters.measure(|| work(&model, 1000));
            let was_not_reached = model.cancel().is_some();
            for measured in [first, counters.measure(|| work(&model, 1000))] {
                let count = measured.ok().and_then(|((), counts)| counts[STALL_BACKEND].exact());
                assert!(matches!(count, None | Some(500)), "{count:?}: {fault:?} at {access}");
            }
            if was_not_reached {
                break;
            }
        }
    }
}

#[test]
fn new_events_are_programmed_even_if_the_last_were_never_released() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    for (event, count) in [(STALL_BACKEND, 500), (STALL_FRONTEND, 200)] {
        let mut counters = core::mem::ManuallyDrop::new(pmu.count([event]).unwrap());
        assert_eq!(counters.measure(|| work(&model, 1000)).unwrap().1[event], Exact(count));
    }
}

#[test]
fn a_cycle_counter_that_falls_silent_spoils_every_later_measurement() {
    fn check(model: &CortexMModel, pmu: impl PmuCounters<Event = Event>) {
        let mut counters = Counters::new(pmu, [CPU_CYCLES]).unwrap();
        cycles_of(&mut counters, || ());
        let silenced = cycles_of(&mut counters, || model.apply(Action::Silence));
        let still_silent = cycles_of(&mut counters, || ());
        // It moves again by the end, but did not at the start.
        let repaired = cycles_of(&mut counters, || model.apply(Action::Repair));
        assert!([silenced, still_silent, repaired].iter().all(|it| matches!(it, Unavailable(_))));
        assert!(matches!(cycles_of(&mut counters, || model.advance(9)), Exact(9 | 10)));
    }
    let model = CortexMModel::m55();
    check(&model, dwt(&model));
    check(&model, pmu(&model));
}

#[test]
fn the_pmu_is_exact_through_many_wraps_in_and_between_measurements() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
    for idle in [0, 1 << 16, (1 << 32) - 7, 5 << 32] {
        for cycles in [10, 70_000, 900_000_000, 3_000_000_000].repeat(6) {
            assert_exact(&model, &mut counters, cycles);
            work(&model, idle);
        }
    }
}

#[test]
fn a_later_measurement_that_is_too_long_for_the_pmu_is_a_lower_bound() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
    assert_exact(&model, &mut counters, 1000);
    let cycles = (40 << 32) + 1000;
    let ((), counts) = counters.measure(|| work(&model, cycles)).unwrap();
    for (count, truth) in counts.to_array().into_iter().zip([cycles, cycles / 2, cycles / 5]) {
        assert!(matches!(count, AtLeast(least) if least <= truth), "{count:?} for {truth}");
    }
    assert_exact(&model, &mut counters, 1000);
}

#[test]
fn the_dwt_is_exact_through_many_wraps_unless_one_measurement_holds_a_whole_one() {
    let model = CortexMModel::m33();
    let mut counters = Counters::new(dwt(&model), [CPU_CYCLES]).unwrap();
    // On a model, the second of two reads of the cycle counter takes a cycle.
    for idle in [0, (1 << 32) - 7, 5 << 32] {
        for cycles in [10, 900_000_000, 3_000_000_000].repeat(4) {
            assert_eq!(cycles_of(&mut counters, || model.advance(cycles)), Exact(cycles + 1));
            model.advance(idle);
        }
        assert_eq!(cycles_of(&mut counters, || model.advance((1 << 32) + 9)), AtLeast(10));
    }
}

#[test]
fn a_reset_spoils_only_the_dwt_measurement_that_holds_it() {
    for reset in RESETS {
        let model = CortexMModel::m33();
        let mut counters = Counters::new(dwt(&model), [CPU_CYCLES]).unwrap();
        for _ in 0..2 {
            assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1001));
            assert!(matches!(cycles_of(&mut counters, || model.apply(reset)), Unavailable(_)));
            assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1001));
            model.apply(reset);
        }
    }
}

#[test]
fn the_cycle_counter_starts_high_again_after_a_reset() {
    fn check(model: &CortexMModel, pmu: impl PmuCounters<Event = Event>, reset: Action) {
        let mut counters = Counters::new(pmu, [CPU_CYCLES]).unwrap();
        cycles_of(&mut counters, || ());
        model.apply(reset);
        let count = cycles_of(&mut counters, || {
            model.advance(900);
            model.set_counter(Counter::CYCLES, 0);
            model.advance(100);
        });
        assert!(matches!(count, Unavailable(_)), "{count:?} for 1000 after {reset:?}");
    }
    for reset in RESETS {
        let model = CortexMModel::m55();
        check(&model, dwt(&model), reset);
        check(&model, pmu(&model), reset);
    }
}

#[test]
fn a_dwt_that_is_enabled_between_measurements_outlives_the_counters() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
    assert_exact(&model, &mut counters, 1000);
    model.poke(DWT_CTRL, 1);
    // The wrap has the PMU programmed again.
    model.advance(1 << 32);
    assert_exact(&model, &mut counters, 1000);
    drop(counters);
    assert_eq!((model.peek(DEMCR), model.peek(DWT_CTRL) & 1), (TRCENA, 1));
}

#[test]
fn a_change_to_any_of_any_number_of_selections_is_seen() {
    for (events, chained) in (1..=8).flat_map(|events| [(events, false), (events, events <= 4)]) {
        for counter in 0..8 {
            let model = CortexMModel::m55();
            let mut pmu = pmu(&model);
            pmu.set_chaining(chained);
            let list = &[STALL_BACKEND; 8][..events];
            let mut counters = Counters::<_, 8>::placed(pmu, list, Separate).unwrap();
            counters.measure(|| ()).unwrap();
            let select = || model.poke(FIRST_SELECTION + 4 * counter, 0x08);
            let count = counters.measure(select).unwrap().1[STALL_BACKEND];
            let is_ours = counter < events << u8::from(chained);
            let expected = if is_ours { Unavailable(Reason::StateLost) } else { Exact(0) };
            assert_eq!(count, expected, "counter {counter} of {events}, chained: {chained}");
        }
    }
}

#[test]
fn the_enable_of_a_free_counter_and_the_trace_of_overflows_spoil_nothing() {
    for (register, bit) in [(CNTENSET, 1 << 7), (CTRL, 1 << 11)] {
        let model = CortexMModel::m55();
        let mut counters = Counters::new(pmu(&model), EVENTS).unwrap();
        assert_exact(&model, &mut counters, 1000);
        let set = || (model.poke(register, model.peek(register) | bit), work(&model, 1000));
        assert_eq!(counters.measure(set).unwrap().1.to_array(), [1000, 500, 200].map(Exact));
    }
}

#[test]
fn events_that_were_allowed_only_while_they_were_tried_are_not_trusted() {
    const SWINC: usize = 0x3CA0;
    const AUTHSTATUS: usize = 0x3FB8;
    /// Allows events from a software increment until the authentication has been read.
    struct Flickering<'a>(&'a CortexMModel);
    impl RegisterAccess for Flickering<'_> {
        type Error = pmu_mock::BusError;

        fn read(&mut self, offset: usize) -> Result<u32, Self::Error> {
            let value = self.0.bus().read(offset);
            if offset == AUTHSTATUS {
                self.0.apply(Action::Gate);
            }
            value
        }

        fn write(&mut self, offset: usize, value: u32) -> Result<(), Self::Error> {
            if offset == SWINC {
                self.0.apply(Action::Ungate);
            }
            self.0.bus().write(offset, value)
        }
    }
    let model = CortexMModel::m55();
    model.apply(Action::Gate);
    let pmu = Pmu::probe(Flickering(&model), timing(&model)).unwrap();
    let counts = measure(pmu, [STALL_BACKEND], || work(&model, 1000));
    assert_eq!(counts, [Unavailable(Reason::StateLost)]);
}

#[test]
fn a_pmu_that_takes_over_the_dwts_counter_spoils_only_that_measurement() {
    let model = CortexMModel::m55();
    let mut counters = Counters::new(dwt(&model), [CPU_CYCLES]).unwrap();
    cycles_of(&mut counters, || ());
    let count = cycles_of(&mut counters, || {
        model.poke(DWT_CTRL, 0);
        model.advance(1000);
        model.poke(CTRL, 1);
        model.poke(CNTENSET, 1 << 31);
    });
    assert_eq!(count, Unavailable(Reason::StateLost));
    assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1001));
}

#[test]
fn the_dwt_is_bounded_by_the_clock_that_it_has_now() {
    let model = CortexMModel::m33();
    let timed_at = |hz| {
        let clock = model.clock_at(CortexMModel::CORE_HZ, NonZeroU32::new(hz).unwrap());
        Dwt::probe(model.bus(), Timing { clock, ..timing(&model) }).unwrap()
    };
    let mut counters = Counters::new(timed_at(400_000_000), [CPU_CYCLES]).unwrap();
    for hz in [32_768, 6_000, 1_000, 4_000_000_000] {
        *counters.pmu_mut() = timed_at(hz);
        assert_eq!(cycles_of(&mut counters, || model.advance(1_000_000)), Exact(1_000_001));
        assert_eq!(cycles_of(&mut counters, || model.advance((1 << 32) + 9)), AtLeast(10), "{hz}");
    }
}

#[test]
fn a_calibration_lasts_until_the_events_change() {
    let model = CortexMModel::m33();
    let mut counters = Counters::new(dwt(&model), [CPU_CYCLES]).unwrap();
    counters.calibrate().unwrap();
    assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1000));
    counters.pmu_mut();
    assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1000));
    counters.reconfigure(&[CPU_CYCLES], Separate).unwrap();
    assert_eq!(cycles_of(&mut counters, || model.advance(1000)), Exact(1001));
    counters.reconfigure(&[], Separate).unwrap();
    let ((), counts) = counters.measure(|| ()).unwrap();
    assert_eq!(counts.to_array(), [Unavailable(Reason::NotMeasured)]);
}
