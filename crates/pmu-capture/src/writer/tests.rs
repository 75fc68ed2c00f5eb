//! What is written comes back from the decoder.

use alloc::{format, vec};

use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{Coverage, Reason, Unit};

use super::*;
use crate::decode::{Decoder, Item, Span, Statistics};

const ORIGIN: Origin = Origin { core: 3, clock_hz: 1000, simulated: true, restarts: 0 };
const LOST: Count = Unavailable(Reason::StateLost);

fn event(code: u32) -> EventId {
    EventId { code, variant: 0, unit: Unit::Events }
}

#[derive(Default)]
struct Decoded {
    runs: Vec<(u32, Outcome, Vec<Count>)>,
    spans: Vec<Span>,
    statistics: Statistics,
}

/// Nothing may wait for the end of the capture.
fn decode(bytes: &[u8]) -> Decoded {
    let (mut decoder, mut decoded) = (Decoder::new(), Decoded::default());
    let mut take = |item: Item<'_>| match item {
        Item::Run(run) => {
            decoded.runs.push((run.source.origin.core, run.outcome, run.totals.into()))
        }
        Item::Span(span) => decoded.spans.push(span.clone()),
        _ => {}
    };
    decoder.push(bytes, &mut take).unwrap();
    let statistics = decoder.finish(&mut |item| panic!("{item:?} was held")).unwrap();
    Decoded { statistics, ..decoded }
}

/// Two cores, each with an event that always has a counter and one that has it half the time.
fn sampled(samples: u64, health: Health) -> Vec<u8> {
    let mut writer = Writer::new();
    let events = [1, 2].map(|code| (event(code), JUDGED));
    let sources = [0, 1].map(|core| {
        writer.add_source(Origin { core, ..ORIGIN }, "linux", [0; 2], &events).unwrap()
    });
    for number in 0..=samples {
        let value = |running| TimedValue { value: 7 * number, enabled: 2 * number, running };
        let (time, values) = (number << 28, &[value(2 * number), value(number)]);
        let end = (number == samples).then_some(Outcome::Whole);
        let health = if end.is_some() { health } else { Health::Counting };
        sources.iter().for_each(|&id| writer.sample(id, &Reading { time, values, health, end }));
    }
    writer.take_bytes()
}

#[test]
fn readings_are_judged_by_the_decoder() {
    let Decoded { runs, statistics, .. } = decode(&sampled(500, Health::Counting));
    let totals = vec![Exact(3500), Count::Estimated { value: 7000, coverage: Coverage::of(1, 2) }];
    assert_eq!(runs, [0, 1].map(|core| (core, Outcome::Whole, totals.clone())));
    assert_eq!(statistics, Statistics { samples: 1002, ..Statistics::default() });
    let broken = decode(&sampled(3, Health::Unavailable(Reason::StateLost)));
    assert_eq!(broken.runs[0].2[0], AtLeast(14));
}

#[test]
fn a_reader_may_join_late() {
    let bytes = sampled(500, Health::Counting);
    let Decoded { runs, statistics, .. } = decode(&bytes[bytes.len() / 4 + 1..]);
    assert!(runs.iter().map(|run| matches!(run.2[0], AtLeast(2600..2640))).eq([true; 2]));
    assert_eq!(statistics.samples + statistics.lost_samples, 1002);
}

#[test]
fn an_inexact_total_spoils_no_other() {
    let estimate = Count::Estimated { value: 8, coverage: Coverage::of(1, 4) };
    let totals = [Exact(u64::MAX), AtLeast(5), estimate, LOST, Exact(0)];
    let mut writer = Writer::new();
    let counts = Vec::from_iter((0..).map(event).zip(totals));
    writer.totals(ORIGIN, "toy", [1, 2], 5..9, Outcome::Failed, &counts).unwrap();
    assert_eq!(decode(&writer.take_bytes()).runs, [(3, Outcome::Failed, totals.into())]);
}

fn span(name: &str, [start, end]: [u64; 2], [whole, own, added]: [Count; 3]) -> Span {
    Span {
        origin: ORIGIN,
        name: name.into(),
        device: "toy".into(),
        start,
        end,
        counts: vec![(event(1), whole), (event(2), Exact(1))],
        own: Some(vec![own, Exact(1)]),
        added: Some(vec![added, Exact(1)]),
        overhead: vec![(event(2), 1)],
        event_names: vec![(event(1), "BURSTS".into())],
        ..Span::default()
    }
}

#[test]
fn a_span_is_short_if_that_form_holds_it() {
    let plain = span("a", [1, 2], [Exact(9); 3]);
    let named = Span { task: 255, task_name: Some("idle".into()), ..plain.clone() };
    for (span, words) in [
        (Span { depth: 3, overlaps: true, includes_preemption: true, ..plain.clone() }, 6),
        (named, 7),
        (span("a", [(1 << 32) - 1, 1 << 32], [Exact(9), Exact(4), Exact(9)]), 8),
        (span("a", [0, 1 << 32], [Exact(9); 3]), 21),
        (span("a", [1, 2], [Exact(1 << 32); 3]), 21),
        (span("a", [1, 2], [Exact(9), Exact(9), Exact(0)]), 21),
        (span("a", [1, 2], [AtLeast(9), LOST, AtLeast(9)]), 21),
        (Span { own: None, added: None, ..plain.clone() }, 6),
        (Span { own: None, added: None, ..span("a", [1, 2], [LOST; 3]) }, 21),
    ] {
        let mut writer = Writer::new();
        writer.span(&span).unwrap();
        let first = writer.take_bytes();
        writer.span(&span).unwrap();
        let second = writer.take_bytes();
        assert_eq!(second[0], words, "{span:?}");
        assert_eq!(decode(&[first, second].concat()).spans, [span.clone(), span]);
    }
}

#[test]
fn more_regions_than_spans_can_number_keep_their_names() {
    let spans = (0..4200).map(|at| span(&format!("é{at}"), [at << 22, at << 22], [Exact(at); 3]));
    let mut writer = Writer::new();
    spans.clone().for_each(|span| writer.span(&span).unwrap());
    writer.span(&span(&format!("a{}", "é".repeat(70)), [0, 0], [Exact(0); 3])).unwrap();
    let mut decoded = decode(&writer.take_bytes());
    assert_eq!(decoded.spans.pop().unwrap().name, format!("a{}", "é".repeat(63)));
    assert!(decoded.spans.into_iter().eq(spans));
}

#[test]
fn what_a_capture_cannot_hold_is_refused() {
    let mut writer = Writer::new();
    let mut add =
        |events| writer.add_source(ORIGIN, "toy", [0; 2], &vec![(event(1), JUDGED); events]);
    assert_eq!(add(32), Err(WriteError::TooManyEvents(31)));
    assert!((0..16).all(|_| add(31).is_ok()));
    assert_eq!(add(1), Err(WriteError::TooManySources(3)));
    let wide = Span { counts: vec![(event(1), LOST); 31], ..Span::default() };
    assert_eq!(writer.span(&wide), Err(WriteError::TooManyEvents(30)));
}
