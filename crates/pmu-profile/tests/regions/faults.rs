//! Wraps, resets, reconfiguration and bus errors inside regions.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as BEATS, CYCLE, MAC_ACTIVE};
use ethosu_pmu::{EthosU, Event};
use pmu_mock::{Action, EthosUModel};
use pmu_profile::{Regions, Ring};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{Counter, CounterSet, Counters, FnClock, Placement, Reason, Shared};

use crate::{Npu, Rig};

#[test]
fn polled_wraps_are_exact() {
    let rig: Rig = Rig::new();
    rig.regions.measure("long", || {
        for _ in 0..9 {
            rig.work(1 << 30);
            rig.shared.poll().unwrap();
        }
    });
    assert_eq!(rig.beats("long"), [Exact(9 << 30); 5]);
}

#[test]
fn a_poll_does_not_hide_that_the_cycle_counter_passed_a_word() {
    // After the second, the high word has no bit in common with what it was.
    for high_word in [0x4001, 0x7FFF] {
        let rig: Rig = Rig::new();
        rig.model.set_counter(Counter::CYCLES, high_word << 32);
        rig.regions.measure("job", || {
            rig.model.advance(1 << 32);
            rig.shared.poll().unwrap();
        });
        let cycles = rig.regions.get("job").unwrap().total()[CYCLE].exact().unwrap();
        assert!((1 << 32..(1 << 32) + 100).contains(&cycles), "{cycles}");
    }
}

#[test]
fn missed_wraps_weaken_only_what_they_touch() {
    let rig: Rig = Rig::new();
    rig.regions.measure("outer", || {
        rig.work(3);
        rig.call("inner", 7);
        rig.call("inner", (3 << 32) + 100);
    });
    let [total, own, min, max, _] = rig.beats("inner");
    let AtLeast(bound) = max else { panic!("{max}") };
    assert!((100..=(3 << 32) + 100).contains(&bound));
    assert_eq!([total, own, min], [AtLeast(bound + 7), AtLeast(bound + 7), Exact(7)]);
    assert_eq!(rig.beats("outer")[..2], [AtLeast(bound + 10), Exact(3)]);
}

#[test]
fn a_reset_spoils_the_calls_that_ran_since_the_last_check_and_no_others() {
    for action in [Action::Reset, Action::PowerLoss, Action::ResetAndEnable] {
        let rig: Rig = Rig::new();
        rig.regions.switch_to(1);
        let waiting = rig.regions.enter("waiting");
        rig.work(1);
        rig.regions.switch_to(2);
        rig.shared.poll().unwrap();
        rig.regions.measure("outer", || {
            rig.regions.measure("hit", || rig.model.apply(action));
            rig.work(20);
            rig.call("later", 300);
        });
        rig.regions.switch_to(1);
        drop(waiting);

        let lost = Unavailable(Reason::StateLost);
        assert_eq!(rig.beats("hit"), [lost; 5]);
        assert_eq!(rig.beats("outer")[..2], [lost, lost]);
        assert_eq!([rig.beats("waiting")[0], rig.beats("later")[0]], [1, 300].map(Exact));
        rig.regions.reset();
        rig.call("hit", 4);
        assert_eq!(rig.beats("hit"), [Exact(4); 5]);
    }
}

#[test]
fn a_reset_between_calls_spoils_only_those_that_were_not_checked() {
    let checks: [fn(&Rig); 2] = [|rig| rig.shared.poll().unwrap(), |rig| _ = rig.beats("job")];
    for check in checks {
        let rig: Rig = Rig::new();
        rig.call("job", 1);
        check(&rig);
        rig.call("unchecked", 1);
        rig.model.apply(Action::Reset);
        rig.call("job", 2);
        assert_eq!(rig.beats("job")[0], Exact(3));
        assert_eq!(rig.beats("unchecked")[0], Unavailable(Reason::StateLost));
    }
}

#[test]
fn zeroing_by_other_software_spoils_the_call() {
    let rig: Rig = Rig::new();
    rig.regions.measure("job", || {
        rig.work(1200);
        rig.model.apply(Action::Zero(CounterSet::first_events(1)));
        rig.work(300);
    });
    assert_eq!(rig.beats("job"), [Unavailable(Reason::StateLost); 5]);
    rig.call("later", 4);
    assert_eq!(rig.beats("later"), [Exact(4); 5]);
}

#[test]
fn zeroing_spoils_the_call_even_if_the_counter_has_caught_up_by_the_next_check() {
    let rig: Rig = Rig::new();
    rig.regions.measure("job", || {
        rig.work(1200);
        rig.model.apply(Action::Zero(CounterSet::first_events(1)));
        rig.work(300);
    });
    rig.work(1 << 30);
    assert_eq!(rig.beats("job"), [Unavailable(Reason::StateLost); 5]);
}

#[test]
fn zeroing_before_a_task_switch_spoils_the_call() {
    let rig: Rig = Rig::new();
    rig.regions.switch_to(1);
    rig.regions.measure("job", || {
        for is_zeroed in [false, true] {
            rig.work(1200);
            if is_zeroed {
                rig.model.apply(Action::Zero(CounterSet::first_events(1)));
            }
            rig.regions.switch_to(2);
            rig.regions.switch_to(1);
        }
    });
    rig.work(1 << 30);
    rig.work(1200);
    assert_eq!(rig.beats("job"), [Unavailable(Reason::StateLost); 5]);
}

#[test]
fn counts_never_appear_under_another_event() {
    let rig: Rig = Rig::new();
    rig.call("before", 5);
    rig.regions.measure("during", || {
        rig.shared.reconfigure(&[CYCLE, MAC_ACTIVE], Placement::Packed).unwrap();
        rig.model.apply(Action::Reset);
    });
    rig.regions.measure("after", || rig.model.occur(MAC_ACTIVE, 8));
    let totals = ["before", "during", "after"].map(|name| rig.regions.get(name).unwrap().total());
    let spoiled = Unavailable(Reason::Reconfigured);
    assert_eq!(totals.map(|total| total[MAC_ACTIVE]), [spoiled, spoiled, Exact(8)]);
}

#[test]
fn a_bus_error_at_any_access_gives_no_work_to_the_wrong_region() {
    let (truth, failed) = ([321, 301, 20].map(Exact), Unavailable(Reason::ReadFailed));
    for action in [Action::FailOnce, Action::FailAlways] {
        let (mut whole, mut spoiled) = (0, 0);
        for access in 0.. {
            let rig: Rig = Rig::new();
            rig.model.before_access(access, action);
            rig.regions.measure("outer", || {
                rig.work(1);
                rig.call("inner", 20);
                rig.work(300);
            });
            let was_reached = rig.model.cancel().is_none();
            rig.model.apply(Action::Repair);
            let counts = [rig.beats("outer")[0], rig.beats("outer")[1], rig.beats("inner")[0]];
            if !was_reached {
                assert!(counts == truth && access > 20);
                break;
            }
            assert!(counts.iter().zip(truth).all(|(count, truth)| [truth, failed].contains(count)));
            assert!(counts == truth || counts[0] == failed);
            *(if counts == truth { &mut whole } else { &mut spoiled }) += 1;
            rig.call("later", 4);
            assert_eq!(rig.beats("later"), [Exact(4); 5]);
        }
        // A fast reading that fails is tried again, which gets past a single error.
        assert!(spoiled > 0 && (whole > 0) == (action == Action::FailOnce));
    }
}

#[test]
fn regions_say_that_the_pmu_was_not_started_and_work_once_it_is() {
    let rig: Rig = Rig::stopped();
    rig.call("early", 1);
    assert!(rig.regions.to_string().contains("the PMU was not started"));
    rig.start();
    rig.call("late", 2);
    assert_eq!(rig.beats("early")[0], Unavailable(Reason::ReadFailed));
    assert_eq!(rig.beats("late")[0], Exact(2));
}

#[test]
fn an_unconfirmed_event_that_occurs_late_is_not_hidden() {
    static MODEL: EthosUModel = EthosUModel::u85();
    static PMU: Shared<Npu, 1> = Shared::new();
    static REGIONS: Regions<Shared<Npu, 1>, 1> = Regions::new();
    let (regions, event) = (&REGIONS, Event::raw(0x21));
    regions.count(&PMU);
    PMU.start(Counters::new(EthosU::probe(MODEL.bus()).unwrap(), [event]).unwrap()).unwrap();
    regions.measure("outer", || regions.measure("inner", || MODEL.occur(event, 6)));
    let totals = ["outer", "inner"].map(|name| regions.get(name).unwrap().total()[event]);
    assert_eq!(totals, [Exact(6); 2]);
}

#[test]
fn a_call_in_the_middle_of_another_is_ignored_and_counted() {
    static REGIONS: Regions<Shared<Npu, 1>, 1> = Regions::new();
    static RING: Ring<128> = Ring::new();
    static IS_ARMED: AtomicBool = AtomicBool::new(false);
    static NMIS: AtomicU32 = AtomicU32::new(0);
    // The clock is read under the lock, at entry and at exit, so it stands in for an NMI.
    let clock: FnClock = FnClock::new(NonZeroU32::MIN, || {
        if IS_ARMED.load(Relaxed) {
            REGIONS.measure("nmi", || NMIS.fetch_add(1, Relaxed));
        }
        0
    });
    REGIONS.record_spans(RING.open(clock));
    IS_ARMED.store(true, Relaxed);
    REGIONS.measure("task", || ());
    let reentered = REGIONS.status().reentered;
    assert_eq!(reentered, NMIS.load(Relaxed));
    assert!(reentered >= 2 && REGIONS.iter().map(|region| region.name()).eq(["task"]));
}

#[test]
fn choosing_the_same_events_again_keeps_the_counts_and_any_others_spoil_them() {
    let spoiled = Unavailable(Reason::Reconfigured);
    for (events, expected) in [([CYCLE, BEATS], Exact(5)), ([BEATS, MAC_ACTIVE], spoiled)] {
        let rig: Rig = Rig::new();
        rig.call("job", 5);
        rig.shared.reconfigure(&events, Placement::Packed).unwrap();
        assert_eq!(rig.beats("job")[0], expected);
    }
}

#[test]
fn any_line_is_checked_before_it_is_given() {
    let rig: Rig = Rig::new();
    rig.call("job", 5);
    assert_eq!(rig.regions.line(0, 1, drop).unwrap().total(), Exact(5));
}

#[test]
fn a_call_has_no_count_while_its_check_cannot_be_read() {
    let rig: Rig = Rig::new();
    rig.regions.measure("lost", || rig.model.apply(Action::Reset));
    rig.call("job", 5);
    rig.call("lost", 5);
    rig.model.apply(Action::FailAlways);
    assert_eq!(rig.beats("job"), [Unavailable(Reason::ReadFailed); 5]);
    assert_eq!(rig.beats("lost"), [Unavailable(Reason::StateLost); 5]);
    rig.model.apply(Action::Repair);
    assert_eq!(rig.beats("job"), [Exact(5); 5]);
}
