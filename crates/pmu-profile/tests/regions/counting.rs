//! Nesting, tasks, interrupts and limits.

use pmu_traits::Count::{AtLeast, Exact};

use crate::Rig;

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
fn equal_names_from_different_places_share_a_row() {
    let rig: Rig = Rig::new();
    rig.call("same", 1);
    rig.call(String::from("same").leak(), 2);
    assert_eq!((rig.regions.iter().count(), rig.beats("same")[0]), (1, Exact(3)));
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
