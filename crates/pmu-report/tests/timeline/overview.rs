//! Downsampling.

use pmu_capture::decode::{Item, Origin, Source};
use pmu_report::timeline::{Cell, Flags, Overview, Stretch};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::Reason;

use crate::scene::{ORIGIN, Take, npu, run, span};

const CAPACITY: usize = 200;
const SAMPLES: u64 = 50_000;

fn overview(scene: impl Fn(Take<'_>)) -> Overview {
    let mut overview = Overview::with_capacity(CAPACITY);
    scene(&mut |item| {
        overview.add(item);
        let cells = overview.lanes().iter().flat_map(|lane| &lane.depths).map(Vec::len);
        assert!(cells.sum::<usize>() <= CAPACITY);
    });
    overview
}

/// Those of the first track.
fn cells(overview: &Overview) -> &[Cell] {
    &overview.lanes()[0].depths[0]
}

fn cell_at(overview: &Overview, tick: u64) -> Option<&Cell> {
    cells(overview).iter().find(|cell| (cell.time.start..cell.time.end).contains(&(tick * 1000)))
}

#[test]
fn a_short_capture_keeps_every_sample() {
    let overview = overview(|take| run(&npu(), 5, [3, 0, 7].map(|n| (1, Exact(n), false)), take));
    let rates: Vec<_> = cells(&overview).iter().map(|cell| cell.high.round()).collect();
    assert_eq!((rates, overview.resolution()), (vec![3e6, 0.0, 7e6], 0));
    assert_eq!(cells(&overview)[2].time, Stretch { start: 7000, end: 8000 });
}

#[test]
fn one_sample_in_many_keeps_its_peak_its_dip_or_its_kind() {
    let steps = (0..SAMPLES).map(|tick| match tick {
        1234 => (1, Exact(900), false),
        11_111 => (1, Exact(1), false),
        22_222 => (1, AtLeast(10), false),
        33_333 => (1, Unavailable(Reason::StateLost), false),
        44_444 => (1, Exact(5000), true),
        _ => (1, Exact(10), false),
    });
    let overview = overview(|take| run(&npu(), 0, steps.clone(), take));
    let at = |tick| cell_at(&overview, tick).unwrap();
    assert_eq!((at(1234).high.round(), at(11_111).low.round()), (900e6, 1e6));
    assert_eq!(at(22_222).flags, Flags::AT_LEAST);
    assert_eq!(
        (at(33_333).flags, at(33_333).reason),
        (Flags::UNAVAILABLE, Some(Reason::StateLost))
    );
    assert_eq!(at(44_444).flags, Flags::LOST);
    for gap in [at(33_333), at(44_444)] {
        assert_eq!(gap.covered, gap.time.length() - 1000);
        assert_eq!((gap.low.round(), gap.high.round()), (10e6, 10e6), "a gap has no rate");
    }

    let cells = cells(&overview);
    assert_eq!(cells.iter().filter(|cell| cell.flags != Flags::default()).count(), 3);
    assert_eq!(cells.iter().map(|cell| cell.total).sum::<f64>(), (SAMPLES * 10 + 861) as f64);
    assert!(cells.len() > CAPACITY / 3, "only {} cells", cells.len());
}

#[test]
fn the_time_between_runs_stays_empty() {
    let overview = overview(|take| {
        for start in [0, SAMPLES + 3000] {
            run(&npu(), start, (0..SAMPLES).map(|_| (1, Exact(10), false)), take);
        }
    });
    assert!(overview.resolution() > 0);
    let drawn = [0, 1, 3000, 3001].map(|after| cell_at(&overview, SAMPLES - 1 + after).is_some());
    assert_eq!(drawn, [true, false, false, true]);
}

#[test]
fn a_count_in_no_time_joins_the_next_interval() {
    let steps = [(0, AtLeast(4), false), (2, Exact(6), false)];
    let overview = overview(|take| run(&npu(), 0, steps, take));
    let [cell] = cells(&overview) else { panic!("{overview:?}") };
    assert_eq!((cell.high.round(), cell.flags), (5e6, Flags::AT_LEAST));
}

#[test]
fn cores_that_restart_together_carry_on_together_after_a_gap() {
    let overview = overview(|take| {
        for (restarts, core) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let source = Source { origin: Origin { restarts, core, ..ORIGIN }, ..npu() };
            run(&source, 0, [(100, Exact(1), false)], take);
        }
    });
    let (&[restart], [before, after]) = (overview.restarts(), cells(&overview)) else {
        panic!("{overview:?}")
    };
    assert!(before.time.end < restart && restart < after.time.start);
    let other = overview.lanes().iter().find(|lane| lane.track.group.core == 1).unwrap();
    assert_eq!(other.depths[0], cells(&overview));
}

#[test]
fn merged_spans_keep_their_number_and_the_longest() {
    let overview = overview(|take| {
        for call in 0..SAMPLES {
            let (name, length) = if call == 777 { ("slow", 9) } else { ("quick", 2) };
            take(Item::Span(&span(name, 1, 0, [call * 10, call * 10 + length], Exact(1))));
        }
    });
    let slow = cell_at(&overview, 7770).unwrap();
    assert_eq!((slow.name.as_deref(), slow.high), (Some("slow"), 9000.0));
    assert_eq!(cells(&overview).iter().map(|cell| cell.values).sum::<u64>(), SAMPLES);
}

#[test]
fn times_in_any_order_stay_within_the_capacity() {
    let overview = overview(|take| {
        for call in 0..2000u64 {
            let time = |salt: u64| call.wrapping_mul(0x9E37_79B9_7F4A_7C15 ^ salt) >> (call % 64);
            take(Item::Span(&span("any", 1, 0, [time(0), time(6)], Exact(1))));
        }
    });
    assert_eq!(cells(&overview).iter().map(|cell| cell.values).sum::<u64>(), 2000);
}
