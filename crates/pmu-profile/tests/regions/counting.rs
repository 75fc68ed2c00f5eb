//! Nesting, tasks, interrupts and limits.

use std::ptr::NonNull;

use pmu_mock::Action;
use pmu_traits::Count::{AtLeast, Exact};

use crate::{CYCLE, Rig};

#[test]
fn nested_calls_give_total_self_min_max_and_mean() {
    let rig: Rig = Rig::new();
    rig.work(1000);
    rig.regions.measure("outer", || {
        rig.work(5);
        [10, 40, 11].into_iter().for_each(|beats| rig.call("inner", beats));
        rig.work(2);
    });
    assert_eq!(rig.beats("outer"), [68, 7, 68, 68, 68].map(Exact));
    assert_eq!(rig.beats("inner"), [61, 61, 10, 40, 20].map(Exact));
    assert_eq!(rig.regions.get("inner").unwrap().calls(), 3);
}

#[test]
fn min_and_max_hold_for_long_and_short_calls_in_any_order() {
    const WORD: u64 = 1 << 32;
    // Some have the same low word, and some lie next to the end of a word.
    let lengths = [0, 5, 6, WORD - 2, WORD - 1, WORD, WORD + 5, 3 * WORD + 6];
    for case in 0..lengths.len().pow(3) {
        let calls = [1, 8, 64].map(|digit| lengths[case / digit % 8]);
        let rig: Rig = Rig::new();
        for beats in calls {
            rig.regions.measure("job", || {
                for _ in 0..beats >> 30 {
                    rig.work(1 << 30);
                    rig.shared.poll().unwrap();
                }
                rig.work(beats % (1 << 30));
            });
        }
        let (sum, min, max) = (calls.iter().sum(), calls.iter().min(), calls.iter().max());
        let truth = [sum, sum, *min.unwrap(), *max.unwrap(), sum / 3];
        assert_eq!(rig.beats("job"), truth.map(Exact), "{calls:?}");
    }
}

#[test]
fn equal_names_from_different_places_share_a_row() {
    let rig: Rig = Rig::new();
    rig.call("same", 1);
    rig.call(String::from("same").leak(), 2);
    assert_eq!((rig.regions.iter().count(), rig.beats("same")[0]), (1, Exact(3)));
}

#[test]
fn names_that_share_a_hint_keep_their_own_rows() {
    // A table of two names has eight hints, so two of nine addresses share one. So do two names
    // that start at the same address.
    const TEXT: &str = "abcdefghi";
    let letter = |place| &TEXT[place..=place];
    let pairs = (0..9).flat_map(|first| (0..first).map(move |second| [first, second].map(letter)));
    for [first, second] in pairs.chain([[&TEXT[..2], TEXT]]) {
        let rig = Rig::<2, 2>::new();
        for _ in 0..3 {
            rig.call(first, 1);
            rig.call(second, 20);
            rig.regions.measure(second, || rig.call(first, 300));
        }
        assert_eq!(rig.beats(first), [903, 903, 1, 300, 150].map(Exact));
        assert_eq!(rig.beats(second), [960, 60, 20, 300, 160].map(Exact));
    }
}

#[test]
fn calls_inside_one_that_never_ends_are_counted() {
    let rig: Rig = Rig::new();
    rig.call("model", 5);
    std::mem::forget(rig.regions.enter("model"));
    rig.call("model", 50);
    assert_eq!(rig.beats("model")[0], Exact(55));
}

#[test]
fn recursion_counts_nothing_twice() {
    let rig: Rig = Rig::new();
    rig.regions.measure("walk", || {
        rig.work(10);
        rig.regions.measure("visit", || {
            rig.work(1);
            rig.call("walk", 20);
        });
    });
    assert_eq!(rig.beats("walk"), [31, 30, 20, 31, 25].map(Exact));
}

#[test]
fn each_task_and_interrupt_reads_its_own_count() {
    let rig: Rig = Rig::new();
    rig.regions.switch_to(0x2000_0100);
    let first = rig.regions.enter("first");
    rig.work(1);
    rig.regions.switch_to(usize::MAX);
    rig.work(5000);
    let second = rig.regions.enter("second");
    rig.work(20);
    rig.regions.interrupt(|| {
        rig.call("tick", 300);
        rig.regions.switch_to(0x2000_0100);
        rig.work(7000);
    });
    rig.work(2);
    drop(first);
    rig.regions.switch_to(usize::MAX);
    rig.work(40);
    drop(second);
    assert_eq!(["first", "second", "tick"].map(|name| rig.beats(name)[0]), [3, 60, 300].map(Exact));
    assert!(!rig.regions.status().includes_preemption);
}

#[test]
fn without_the_hook_overlapping_calls_include_each_other() {
    let rig: Rig = Rig::new();
    let first = rig.regions.enter("first");
    rig.work(1);
    let second = rig.regions.enter("second");
    rig.work(20);
    drop(first);
    rig.work(300);
    drop(second);
    assert_eq!(rig.beats("first")[..2], [21, 1].map(Exact));
    assert_eq!(rig.beats("second")[..2], [320, 320].map(Exact));
    rig.regions.switch_to(1);
    assert!(rig.regions.status().includes_preemption);
    rig.regions.reset();
    assert!(!rig.regions.status().includes_preemption);
}

#[test]
fn overlapping_calls_of_one_region_count_nothing_twice_in_any_order() {
    let orders = (0..256).map(|case| [0, 2, 4, 6].map(|shift| case >> shift & 3));
    let orders = orders.filter(|order| (0..4).all(|call| order.contains(&call)));
    for (order, other) in orders.flat_map(|order| (0..=4).map(move |other| (order, other))) {
        let rig: Rig = Rig::new();
        let names = [0, 1, 2, 3].map(|call| if call == other { "other" } else { "job" });
        // Each piece of work is one bit, so that the union of calls is their bitwise or.
        let (mut guards, mut whole, mut own) = ([const { None }; 4], [0_u64; 4], [0; 4]);
        let mut ended = Vec::new();
        for (step, call) in (0..4).chain(order).enumerate() {
            if guards[call].take().is_none() {
                guards[call] = Some(rig.regions.enter(names[call]));
            } else {
                ended.push(call);
                let same = ended.iter().filter(|&&it| names[it] == names[call]);
                let truth = [whole, own].map(|of| same.clone().fold(0, |all, &it| all | of[it]));
                assert_eq!(rig.beats(names[call])[..2], truth.map(Exact), "{names:?} {ended:?}");
            }
            rig.work(1 << step);
            let open = (0..4).filter(|&it| guards[it].is_some());
            open.clone().for_each(|it| whole[it] |= 1 << step);
            open.max().into_iter().for_each(|innermost| own[innermost] |= 1 << step);
        }
    }
}

#[test]
fn a_call_that_is_open_at_the_first_switch_is_a_lower_bound() {
    let rig: Rig = Rig::new();
    rig.regions.measure("early", || {
        rig.work(4);
        rig.regions.switch_to(1);
        rig.work(50);
    });
    assert_eq!(rig.beats("early"), [AtLeast(4); 5]);
}

#[test]
fn a_switch_between_tasks_in_no_region_reads_nothing() {
    let rig: Rig = Rig::new();
    let accesses = rig.model.accesses();
    rig.regions.switch_to(1);
    rig.regions.interrupt(|| rig.regions.switch_to(2));
    assert_eq!(rig.model.accesses(), accesses);
}

#[test]
fn with_overflow_flags_a_switch_reads_no_more_as_the_counters_near_a_wrap() {
    let rig: Rig = Rig::new();
    rig.regions.switch_to(1);
    let _open = rig.regions.enter("task");
    let accesses = [0, 1 << 30, 1 << 30, 1 << 30].map(|cycles| {
        rig.regions.switch_to(2);
        rig.model.run(cycles, &[(CYCLE, 0); 0]);
        let before = rig.model.accesses();
        rig.regions.switch_to(1);
        rig.model.accesses() - before
    });
    assert_eq!(accesses, [accesses[0]; 4]);
}

#[test]
fn what_does_not_fit_is_shown_and_is_nobodys_self() {
    let rig = Rig::<2, 2>::new();
    rig.call("deep", 9);
    rig.regions.measure("outer", || {
        rig.work(1);
        rig.regions.measure("rowless", || rig.call("deep", 20));
        rig.regions.measure("outer", || {
            rig.call("deep", 300);
            rig.work(4000);
        });
    });
    assert_eq!(rig.beats("outer")[..2], [Exact(4321), AtLeast(1)]);
    assert_eq!(rig.beats("deep"), [9, 9, 0, 9, 3].map(AtLeast));
    let table = rig.regions.to_string();
    assert!(table.contains("(raise NAMES): 1") && table.contains("(raise OPEN): 2"), "{table}");
}

#[test]
fn reset_frees_rows_and_keeps_open_calls() {
    let rig = Rig::<2, 2>::new();
    rig.regions.measure("open", || {
        rig.call("ended", 5);
        rig.regions.reset();
        assert_eq!((rig.regions.iter().count(), rig.regions.status().open_calls), (0, 1));
        rig.call("new", 60);
    });
    assert_eq!(rig.beats("open")[..2], [65, 0].map(Exact));
    assert_eq!(rig.beats("new"), [Exact(60); 5]);
}

#[test]
fn a_recursive_call_that_is_open_at_a_reset_is_counted_whole() {
    let rig: Rig = Rig::new();
    rig.regions.measure("walk", || {
        rig.work(1);
        rig.call("walk", 20);
        rig.regions.reset();
    });
    assert_eq!(rig.beats("walk"), [21, 1, 21, 21, 21].map(Exact));
}

#[test]
fn a_reset_keeps_the_note_on_preemption_only_for_a_call_of_no_known_task() {
    for is_hooked in [false, true] {
        let rig: Rig = Rig::new();
        is_hooked.then(|| rig.regions.switch_to(1));
        let _open = rig.regions.enter("open");
        rig.regions.switch_to(2);
        rig.regions.reset();
        assert_eq!(rig.regions.status().includes_preemption, !is_hooked);
    }
}

#[test]
fn known_regions_keep_their_rows_when_a_poll_comes_inside_them() {
    let rig: Rig = Rig::new();
    rig.call("outer", 1);
    rig.call("inner", 20);
    rig.regions.measure("outer", || {
        rig.shared.poll().unwrap();
        rig.regions.measure("inner", || {
            rig.work(300);
            rig.shared.poll().unwrap();
        });
    });
    assert_eq!(rig.beats("outer")[..2], [301, 1].map(Exact));
    assert_eq!(rig.beats("inner")[..2], [320, 320].map(Exact));
}

#[test]
fn an_interrupt_returns_to_the_task_that_it_interrupted() {
    let rig: Rig = Rig::new();
    rig.regions.switch_to(1);
    rig.regions.switch_to(2);
    rig.regions.measure("job", || {
        rig.regions.interrupt(|| rig.regions.interrupt(|| rig.work(300)));
        rig.work(4);
    });
    assert_eq!(rig.beats("job"), [Exact(4); 5]);
}

#[test]
fn a_call_without_a_frame_is_not_the_self_of_one_that_it_comes_to_lie_in() {
    let rig = Rig::<4, 2>::new();
    let [outer, middle, deep] = ["outer", "middle", "deep"].map(|name| rig.regions.enter(name));
    drop(middle);
    rig.work(20);
    drop([deep, outer]);
    assert_eq!(rig.beats("outer")[..2], [Exact(20), AtLeast(0)]);
}

#[test]
fn a_key_may_equal_the_number_of_open_calls() {
    let rig: Rig = Rig::new();
    let key = NonNull::new(std::ptr::without_provenance_mut(3)).unwrap();
    let _open = ["job"; 3].map(|name| rig.regions.enter(name));
    assert!(rig.regions.begin("keyed", key));
    rig.call("job", 20);
    assert!(rig.regions.end(key));
    assert_eq!(rig.beats("keyed")[..2], [20, 0].map(Exact));
}

#[test]
fn an_entry_that_checks_the_pmu_leaves_the_check_out_of_the_region() {
    // How many accesses of an empty call lie inside it.
    let [with_check, without] = [false, true].map(|is_checked| {
        let is_inside = |access| {
            let rig: Rig = Rig::new();
            is_checked.then(|| rig.call("first", 0));
            rig.model.before_access(access, Action::Burst(1));
            rig.call("empty", 0);
            rig.model.cancel().is_none().then(|| rig.beats("empty")[0] == Exact(1))
        };
        (0..).map_while(is_inside).filter(|&it| it).count()
    });
    assert!(with_check == without && without > 0, "{with_check} and {without}");
}
