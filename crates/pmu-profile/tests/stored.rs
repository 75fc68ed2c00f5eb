//! Captures that released versions wrote, which every later version must read whole.
//!
//! The files are never rewritten. A new format version adds one.

use pmu_profile::capture::decode::{Decoder, Item, Statistics};
use pmu_traits::Outcome;

/// A line for each run, span and hit.
fn contents(capture: &[u8]) -> (Vec<String>, Statistics) {
    let mut lines = Vec::new();
    let mut take = |item: Item<'_>| match item {
        Item::Run(run) => lines.push(format!(
            "{} on core {} from {} to {}: {:?}, stream {:x?}",
            run.source.device,
            run.source.origin.core,
            run.start,
            run.end,
            run.totals,
            run.stream.map(|stream| (stream.address, stream.bytes)),
        )),
        Item::Span(span) => lines.push(format!(
            "{} in task {} at depth {}: {:?}",
            span.name, span.task, span.depth, span.counts[0].1
        )),
        Item::Hit(hit) => lines.push(format!(
            "{:#x} for {} in {} of {}, task {:?}",
            hit.record.address,
            hit.record.hits.unwrap_or(1),
            hit.profile.period,
            hit.profile.trigger.device,
            hit.record.task,
        )),
        _ => {}
    };
    let mut decoder = Decoder::new();
    decoder.push(capture, &mut take).unwrap();
    let statistics = decoder.finish(&mut take).unwrap();
    (lines, statistics)
}

/// It is simulated, and has every kind of record. Its read beats wrap.
#[test]
fn format_1_is_read_whole() {
    let (lines, statistics) = contents(include_bytes!("stored/format-1.pmu"));
    let expected = [
        "ethos-u55 on core 2 from 0 to 6000000000: \
         [Exact(6000000000), Exact(6000000000), Exact(4800000000)], stream Some((1000, 190))",
        "load in task 7 at depth 1: Exact(100)",
        "frame in task 7 at depth 0: Exact(120)",
        "0x8000 for 1 in 1 of software, task None",
        "0x8004 for 1 in 1 of software, task Some(7)",
    ];
    assert_eq!(lines, expected);
    assert_eq!(statistics, Statistics { samples: 8, spans: 2, hits: 2, ..Statistics::default() });
}

/// It is simulated. Its read beats wrap, its inferences end in each way, and one span is long.
#[test]
fn format_2_is_read_whole() {
    let capture = include_bytes!("stored/format-2.pmu");
    let (lines, statistics) = contents(capture);
    let expected = [
        "ethos-u55 on core 2 from 1000 to 6000001000: \
         [Exact(6000000000), Exact(6000000000), Exact(4800000000)], stream None",
        "ethos-u55 on core 2 from 6000001000 to 6300002000: \
         [Exact(1000), Exact(1000)], stream Some((1000, 190))",
        "ethos-u55 on core 2 from 6300002000 to 6600003000: \
         [Exact(1000), Exact(1000)], stream Some((2000, 190))",
        "ethos-u55 on core 2 from 6600003000 to 6900004000: \
         [AtLeast(1000), AtLeast(1000)], stream None",
        "ethos-u55 on core 2 from 6900004000 to 7200005000: \
         [AtLeast(1000), AtLeast(1000)], stream None",
        "load in task 7 at depth 1: Exact(100)",
        "frame in task 7 at depth 0: Exact(120)",
        "long in task 7 at depth 0: Exact(4500000000)",
        "0x8000 for 1 in 1 of software, task None",
        "0x8004 for 1 in 1 of software, task Some(7)",
    ];
    assert_eq!(lines, expected);
    assert_eq!(statistics, Statistics { samples: 30, spans: 3, hits: 2, ..Statistics::default() });

    let mut outcomes = Vec::new();
    let mut take = |item: Item<'_>| {
        if let Item::Run(run) = item {
            assert!(run.source.origin.simulated);
            outcomes.extend(run.inference.then_some(run.outcome));
        }
    };
    Decoder::new().push(capture, &mut take).unwrap();
    assert_eq!(outcomes, [Outcome::Whole, Outcome::Failed, Outcome::Cancelled, Outcome::CutShort]);
}
