//! Regions, summed from spans.

use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::{Count, Event, Reason};
use pmu_capture::record::{DeviceName, EventId, SpanRecord};

use crate::firmware::{Cycles, drained, ring};
use crate::support::Report;

/// A region's name, task, depth, start and end.
pub type Call<'a> = (&'a str, u32, u8, u64, u64);

/// Calls in the order in which they end. A tick is a cycle, and retires two instructions.
pub fn spans(calls: &[Call<'_>], kind: fn(u64) -> Count) -> Vec<u8> {
    let recorder = ring::<1024, _>(Cycles(|| 0));
    for &(name, task, depth, start, end) in calls {
        let (device, includes_preemption) = (DeviceName("pmuv3"), false);
        let span = SpanRecord { name, device, task, depth, includes_preemption, start, end };
        let count = |event: Event, rate: u64| (EventId::of(&event), kind(rate * (end - start)));
        recorder.span(&span, [count(CPU_CYCLES, 1), count(INST_RETIRED, 2)].into_iter());
    }
    drained(&recorder)
}

fn cycles(report: &Report, region: &str) -> String {
    let columns = ["calls", "total", "self", "min", "mean", "max"];
    let cells = columns.map(|column| report.cell("regions", &[region, "CPU_CYCLES"], column));
    cells.join(", ").replace("exact ", "")
}

#[test]
fn self_leaves_out_the_regions_inside_and_not_those_of_other_tasks() {
    let calls = [
        ("load", 1, 1, 10, 30),
        ("other task", 2, 0, 30, 35),
        ("load", 1, 1, 40, 100),
        ("frame", 1, 0, 0, 200),
        ("frame", 1, 0, 300, 400),
    ];
    let report = Report::of(spans(&calls, Count::Exact), "");
    assert_eq!(cycles(&report, "frame"), "2, 300, 220, 100, 150, 200");
    assert_eq!(cycles(&report, "load"), "2, 80, 80, 20, 40, 60");
    assert_eq!(report.cell("regions", &["frame", "time"], "total"), "exact 3.0");
    assert_eq!(report.metric(&["frame", "ipc"]), "exact 2.0");
}

#[test]
fn spans_before_the_first_stream_are_zeros_only_if_one_follows() {
    let unproven = |value| match value {
        0 => Count::Unavailable(Reason::NoStream),
        _ => Count::Exact(value),
    };
    let calls = [("prepare", 0, 0, 5, 5), ("model", 0, 0, 10, 30)];
    assert_eq!(cycles(&Report::of(spans(&calls, unproven), ""), "prepare"), "1, 0, 0, 0, 0, 0");
    let alone = Report::of(spans(&calls[..1], unproven), "");
    let rebooted = [spans(&calls[..1], unproven), spans(&calls[1..], unproven)].concat();
    for report in [alone, Report::of(rebooted, "")] {
        let total = report.cell("regions", &["prepare", "CPU_CYCLES"], "total");
        assert!(total.starts_with("unavailable"), "{total}");
    }
}

#[test]
fn recursion_counts_nothing_twice() {
    let calls = [("walk", 0, 2, 20, 30), ("visit", 0, 1, 10, 50), ("walk", 0, 0, 0, 100)];
    let report = Report::of(spans(&calls, Count::Exact), "");
    assert_eq!(cycles(&report, "walk"), "2, 100, 70, 10, 55, 100");
}

#[test]
fn calls_whose_parent_never_ended_are_not_given_to_the_next_parent() {
    let calls = [("load", 0, 1, 10, 30), ("frame", 0, 0, 100, 200), ("load", 0, 1, 210, 215)];
    let report = Report::of(spans(&calls, Count::Exact), "");
    assert_eq!(cycles(&report, "frame"), "1, 100, 100, 100, 100, 100");
    assert_eq!(cycles(&report, "load"), "2, 25, 25, 5, 12, 20");

    // An orphan, then a frame with this many calls of its own.
    let own = |calls: u64| {
        let inside = (0..calls).map(|call| ("load", 0, 1, 100 + call, 101 + call));
        let all =
            [("load", 0, 1, 10, 30)].into_iter().chain(inside).chain([("frame", 0, 0, 100, 200)]);
        let report = Report::of(spans(&Vec::from_iter(all), Count::Exact), "");
        report.cell("regions", &["frame", "CPU_CYCLES"], "self")
    };
    assert_eq!(own(3), "exact 97");
    assert!(own(30).starts_with("estimated "));
}

#[test]
fn lost_spans_and_lower_bounds_keep_figures_from_being_exact() {
    let calls: Vec<_> = (0..200).map(|call| ("tick", 0, 0, 10 * call, 10 * call + 5)).collect();
    let report = Report::of(spans(&calls, Count::Exact), "");
    assert!(report.says("Spans lost: "));
    assert!(report.cell("regions", &["CPU_CYCLES"], "calls").starts_with("at_least "));
    assert!(report.cell("regions", &["CPU_CYCLES"], "mean").starts_with("estimated 5 0."));

    let calls = [("inner", 0, 1, 10, 30), ("outer", 0, 0, 0, 100)];
    let report = Report::of(spans(&calls, Count::AtLeast), "");
    assert_eq!(report.cell("regions", &["outer", "CPU_CYCLES"], "total"), "at_least 100");
    assert_eq!(report.cell("regions", &["outer", "CPU_CYCLES"], "self"), "unavailable");
}
