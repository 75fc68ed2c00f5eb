//! The table and the spans.

use std::fmt::{self, Write};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ethosu_pmu::events::{CYCLE, MAC_ACTIVE};
use pmu_mock::Action;
use pmu_profile::capture::decode::{Decoder, Item, Span};
use pmu_profile::{Drain, Recorder, Ring};
use pmu_traits::Count::Exact;
use pmu_traits::{FnClock, Placement, Reason};

use crate::Rig;

#[test]
fn the_table_has_a_line_for_each_region_and_event() {
    let rig: Rig = Rig::new();
    rig.regions.measure("inference", || {
        rig.model.advance(1000);
        rig.call("dma", 10);
        rig.call("dma", 30);
    });
    let table = rig.regions.to_string();
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(
        [lines[0], lines[2], lines[4], lines[5]],
        [
            "region       calls        total         self          min          max         mean  event",
            "                             40            0           40           40           40  AXI0_RD_DATA_BEAT_RECEIVED (beats)",
            "                             40           40           10           30           20  AXI0_RD_DATA_BEAT_RECEIVED (beats)",
            "Preemption is included; call `switch_to` at each context switch to leave it out.",
        ]
    );
    assert!(lines[3].starts_with("dma              2 ") && lines[3].ends_with("CYCLE (cycles)"));

    rig.regions.measure("dma", || rig.model.apply(Action::Reset));
    assert!(rig.regions.to_string().contains(&format!("unavailable: {}", Reason::StateLost)));
}

#[test]
fn the_writer_of_the_table_may_enter_regions() {
    struct Uart<'a>(&'a Rig);
    impl Write for Uart<'_> {
        fn write_str(&mut self, _: &str) -> fmt::Result {
            self.0.call("uart", 1);
            Ok(())
        }
    }
    let rig: Rig = Rig::new();
    write!(Uart(&rig), "{}", rig.regions).unwrap();
    assert_eq!(rig.beats("uart")[0], Exact(rig.regions.get("uart").unwrap().calls()));
    assert_eq!(rig.regions.status().reentered, 0);
}

#[test]
fn spans_carry_task_depth_time_and_counts() {
    static RING: Ring<1024> = Ring::new();
    static TIME: AtomicU64 = AtomicU64::new(0);
    let recorder = RING.open::<FnClock>(FnClock::new(NonZeroU32::MIN, || TIME.load(Relaxed)));
    let rig: Rig = Rig::new();
    rig.regions.measure("begun before recording", || rig.regions.record_spans(recorder));
    rig.call("unhooked", 1);
    rig.regions.switch_to(7);
    TIME.store(10, Relaxed);
    rig.regions.measure("outer", || {
        rig.call("inner", 20);
        TIME.store(25, Relaxed);
        rig.regions.interrupt(|| rig.call("handler", 300));
        rig.work(4000);
    });
    rig.regions.stop_recording();
    rig.call("unrecorded", 1);

    let summary = |span: Span| {
        assert_eq!(span.device, "ethos-u55");
        let place = (span.task, span.depth, span.includes_preemption);
        (span.name, place, span.start..span.end, span.counts[1].1)
    };
    let spans = Vec::from_iter(spans_of(&recorder).into_iter().map(summary));
    assert_eq!(
        spans,
        [
            ("unhooked".into(), (0, 0, true), 0..0, Exact(1)),
            ("inner".into(), (7, 1, false), 10..10, Exact(20)),
            ("handler".into(), (u32::MAX, 0, false), 25..25, Exact(300)),
            ("outer".into(), (7, 0, false), 10..25, Exact(4020)),
        ]
    );
}

#[test]
fn a_span_keeps_its_name_up_to_the_last_whole_character_that_fits() {
    static RING: Ring<1024> = Ring::new();
    let recorder = RING.open::<FnClock>(FnClock::new(NonZeroU32::MIN, || 0));
    let rig: Rig = Rig::new();
    rig.regions.record_spans(recorder);
    let long = &*"€".repeat(50).leak();
    let names = ["", "a", "ab", "abc", "abcd", "abcdé"];
    names.into_iter().chain([long]).for_each(|name| rig.call(name, 1));
    let stored = Vec::from_iter(spans_of(&recorder).into_iter().map(|span| span.name));
    assert_eq!(stored, Vec::from_iter(names.into_iter().chain([&long[..126]])));
}

#[test]
fn a_call_that_ends_early_leaves_those_inside_it_less_deep() {
    static RING: Ring<1024> = Ring::new();
    let recorder = RING.open::<FnClock>(FnClock::new(NonZeroU32::MIN, || 0));
    let rig: Rig = Rig::new();
    rig.regions.record_spans(recorder);
    let [outer, middle, inner] = ["outer", "middle", "inner"].map(|name| rig.regions.enter(name));
    for guard in [middle, inner, outer] {
        rig.work(10);
        drop(guard);
    }
    let spans = spans_of(&recorder).into_iter().map(|span| (span.depth, span.counts[1].1));
    assert_eq!(Vec::from_iter(spans), [(1, Exact(10)), (1, Exact(20)), (0, Exact(30))]);
}

#[test]
fn a_reset_that_cannot_check_the_pmu_confirms_no_span() {
    static RING: Ring<1024> = Ring::new();
    let recorder = RING.open::<FnClock>(FnClock::new(NonZeroU32::MIN, || 0));
    let rig: Rig = Rig::new();
    rig.regions.record_spans(recorder);
    rig.call("job", 1);
    rig.regions.measure("job", || {
        rig.model.apply(Action::DisableCounters);
        rig.work(500);
    });
    rig.model.apply(Action::FailAlways);
    rig.regions.reset();
    rig.model.apply(Action::Repair);
    let counts = Vec::from_iter(spans_of(&recorder).into_iter().map(|span| span.counts[1].1));
    assert_eq!(counts, [Exact(1), pmu_traits::Count::Unavailable(Reason::ReadFailed)]);
}

#[test]
fn spans_follow_a_change_of_events() {
    static RING: Ring<1024> = Ring::new();
    let recorder = RING.open::<FnClock>(FnClock::new(NonZeroU32::MIN, || 0));
    let rig: Rig = Rig::new();
    rig.regions.record_spans(recorder);
    rig.call("before", 5);
    rig.shared.reconfigure(&[CYCLE, MAC_ACTIVE], Placement::Packed).unwrap();
    rig.regions.measure("after", || rig.model.occur(MAC_ACTIVE, 8));
    let [before, after] = &spans_of(&recorder)[..] else { panic!("a span is missing") };
    assert_eq!([before.counts[1].1, after.counts[1].1], [5, 8].map(Exact));
    assert_ne!(before.counts[1].0, after.counts[1].0);
}

fn spans_of(recorder: &Recorder<FnClock>) -> Vec<Span> {
    let (mut bytes, mut spans) = (Vec::new(), Vec::new());
    Drain::new(recorder).write_to(&mut bytes).unwrap();
    let mut take = |item: Item<'_>| {
        if let Item::Span(span) = item {
            spans.push(span.clone());
        }
    };
    let mut decoder = Decoder::new();
    decoder.push(&bytes, &mut take).unwrap();
    decoder.finish(&mut take).unwrap();
    spans
}
