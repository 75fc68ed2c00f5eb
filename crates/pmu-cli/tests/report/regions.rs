//! Regions, summed from spans.

use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::{Count, Event, Reason};
use pmu_capture::Writer;
use pmu_capture::decode::{Origin, Span};
use pmu_capture::record::EventId;
use pmu_traits::Clock;

use crate::firmware::Cycles;
use crate::support::Report;

/// A region's name, task, depth, start and end.
pub type Call<'a> = (&'a str, u32, u8, u64, u64);

const CHECK_BYTES: usize = 24;

/// A tick is a cycle, and retires two instructions.
fn span(&(name, task, depth, start, end): &Call<'_>, kind: fn(u64) -> Count) -> Span {
    let origin = Origin { clock_hz: Cycles(|| 0).hz().get(), simulated: true, ..Origin::default() };
    let count = |event: Event, rate: u64| (EventId::of(&event), kind(rate * (end - start)));
    let (name, device) = (name.into(), "pmuv3".into());
    let counts = vec![count(CPU_CYCLES, 1), count(INST_RETIRED, 2)];
    Span { origin, name, device, task, depth, start, end, counts, ..Span::default() }
}

/// The same from a target that nests its calls, with the cycles of its self and its total.
fn nested(call: &Call<'_>, own: u64, added: u64) -> Span {
    let counts = |cycles| Some(vec![Count::Exact(cycles), Count::Exact(2 * cycles)]);
    Span { own: counts(own), added: counts(added), ..span(call, Count::Exact) }
}

/// A capture that lacks the records of this many spans after the first, but not their checks.
fn lapped(spans: impl IntoIterator<Item = Span>, lost: usize) -> Vec<u8> {
    let (mut writer, mut capture) = (Writer::new(), Vec::new());
    for (number, span) in spans.into_iter().enumerate() {
        writer.span(&span).unwrap();
        let bytes = writer.take_bytes();
        let kept = if (1..=lost).contains(&number) { CHECK_BYTES } else { bytes.len() };
        capture.extend(&bytes[bytes.len() - kept..]);
    }
    capture
}

/// Calls in the order in which they end.
pub fn spans(calls: &[Call<'_>], kind: fn(u64) -> Count) -> Vec<u8> {
    lapped(calls.iter().map(|call| span(call, kind)), 0)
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
    let report = Report::of(lapped(calls.iter().map(|call| span(call, Count::Exact)), 150), "");
    assert!(report.says("Spans lost: ") && report.says("raise OPEN (PMU_REGIONS_OPEN"));
    assert!(report.cell("regions", &["CPU_CYCLES"], "calls").starts_with("at_least "));
    assert!(report.cell("regions", &["CPU_CYCLES"], "mean").starts_with("estimated 5 0."));

    let calls = [("inner", 0, 1, 10, 30), ("outer", 0, 0, 0, 100)];
    let report = Report::of(spans(&calls, Count::AtLeast), "");
    assert_eq!(report.cell("regions", &["outer", "CPU_CYCLES"], "total"), "at_least 100");
    assert_eq!(report.cell("regions", &["outer", "CPU_CYCLES"], "self"), "unavailable");
}

#[test]
fn self_and_total_are_the_targets_where_it_gives_them() {
    // `b` is entered inside `a` and outlives it, and so is charged with everything.
    let calls = [nested(&("a", 0, 0, 0, 1000), 0, 1000), nested(&("b", 0, 1, 1, 1500), 1499, 1400)];
    let report = Report::of(lapped(calls, 0), "");
    assert_eq!(cycles(&report, "a"), "1, 1000, 0, 1000, 1000, 1000");
    assert_eq!(cycles(&report, "b"), "1, 1400, 1499, 1499, 1499, 1499");
    assert!(report.cell("regions", &["a", "time"], "self").starts_with("estimated "));
}

#[test]
fn nothing_derived_from_overlapping_calls_is_exact() {
    let kinds = |calls: &[Call<'_>], flagged: &str, figures: [(&str, &str); 4]| {
        let spans =
            calls.iter().map(|it| Span { overlaps: it.0 == flagged, ..span(it, Count::Exact) });
        let report = Report::of(lapped(spans, 0), "");
        figures.map(|(region, column)| {
            report.cell("regions", &[region, "CPU_CYCLES"], column).starts_with("exact ")
        })
    };
    let figures = [("a", "self"), ("b", "self"), ("frame", "self"), ("a", "total")];
    let (a, frame) = (("a", 0, 1, 10, 100), ("frame", 0, 0, 0, 160));
    for (b, flagged, exact) in [
        (("b", 0, 2, 20, 150), "", false),
        (("b", 0, 1, 20, 150), "", false),
        // The clock did not move between the entry of `b` and the end of `a`.
        (("b", 0, 2, 100, 150), "a", false),
        (("b", 0, 1, 100, 150), "", true),
    ] {
        assert_eq!(kinds(&[a, b, frame], flagged, figures), [exact, exact, exact, true], "{b:?}");
    }
    let twice = [a, ("a", 0, 2, 20, 150), ("b", 0, 1, 150, 155), frame];
    assert_eq!(kinds(&twice, "", figures), [false, true, false, false]);
}

#[test]
fn self_is_a_true_lower_bound_when_spans_are_lost() {
    let calls = [
        ("load", 0, 1, 10, 30),
        ("load", 0, 1, 40, 90),
        ("frame", 0, 0, 0, 100),
        ("load", 0, 1, 210, 230),
        ("frame", 0, 0, 200, 300),
        ("load", 0, 1, 410, 430),
        ("frame", 0, 0, 400, 500),
    ];
    let own = |capture| Report::of(capture, "").cell("regions", &["frame", "CPU_CYCLES"], "self");
    // The truth is 190. The first frame's self would be 80 without its second load.
    assert_eq!(own(lapped(calls.map(|call| span(&call, Count::Exact)), 1)), "at_least 160");
    let selves = calls.iter().zip([20, 50, 30, 20, 80, 20, 80]);
    let spans = selves.map(|(call, own)| nested(call, own, call.4 - call.3));
    assert_eq!(own(lapped(spans, 1)), "at_least 190");
}

#[test]
fn an_unconfirmed_zero_stands_once_its_event_has_occurred() {
    let call = |name, start, instructions| {
        let mut span = span(&(name, 0, 0, start, start + 10), Count::Exact);
        span.counts[1].1 = instructions;
        span
    };
    let idle = call("idle", 0, Count::Unavailable(Reason::EventUnconfirmed));
    for (later, expected) in [(Count::Exact(4), "exact 0"), (idle.counts[1].1, "unavailable")] {
        let report = Report::of(lapped([idle.clone(), call("work", 20, later)], 0), "");
        assert_eq!(report.cell("regions", &["idle", "INST_RETIRED"], "total"), expected);
        assert_eq!(report.cell("regions", &["idle", "CPU_CYCLES"], "total"), "exact 10");
    }
}

#[test]
fn the_overhead_and_the_names_of_outside_events_are_shown() {
    let mut call = nested(&("step", 0, 0, 0, 10), 10, 10);
    let event = EventId { code: 0x77, ..call.counts[1].0 };
    (call.device, call.counts[1].0) = ("dma".into(), event);
    (call.event_names, call.overhead) = (vec![(event, "BURSTS".into())], vec![(event, 3)]);
    call.overhead.insert(0, (call.counts[0].0, 0));
    let report = Report::of(lapped([call], 0), "");
    assert_eq!(report.cell("regions", &["step", "BURSTS"], "total"), "exact 20");
    assert!(report.says("An empty region counts 3 BURSTS on dma"));
}

#[test]
fn spans_that_no_check_follows_are_estimates_with_a_remedy() {
    let capture = spans(&[("step", 0, 0, 0, 10)], Count::Exact);
    let report = Report::of(&capture[..capture.len() - CHECK_BYTES], "");
    assert!(report.cell("regions", &["CPU_CYCLES"], "total").starts_with("estimated 10"));
    assert!(report.says("no check of the PMU followed: 1") && report.says("drain the ring"));
}
