//! The line of each item. Naming an event is slow, so the text that items share is kept.

use std::collections::BTreeMap;

use pmu_capture::decode::{Hit, Item, Origin, Profile, Run, Sample, Source, Span};
use pmu_capture::record::{Charge, DeviceEvent, EventId};
use pmu_traits::{Count, Outcome};

use super::text::JsonText;
use crate::names;

#[derive(Default)]
pub struct Lines {
    /// For the latest run under each core and source number.
    sources: BTreeMap<(u32, u8), SourceText>,
    /// For the latest span and the latest hit of each core.
    spans: BTreeMap<u32, SpanText>,
    hits: BTreeMap<u32, HitText>,
}

impl Lines {
    pub fn put(&mut self, item: Item<'_>, line: &mut Vec<u8>) {
        let place = |source: &Source| (source.origin.core, source.number);
        match item {
            Item::Sample(sample @ Sample { source, interval, .. }) => {
                // A source changes only between runs, and a run's first sample has no interval.
                let fits = |text: &SourceText| interval.is_some() || text.source == *source;
                kept(&mut self.sources, place(source), fits, || SourceText::new(source))
                    .put_sample(&sample, line);
            }
            Item::Run(run @ Run { source, .. }) => {
                let fits = |text: &SourceText| text.source == *source;
                kept(&mut self.sources, place(source), fits, || SourceText::new(source))
                    .put_run(&run, line);
            }
            Item::Span(span) => {
                let fits = |text: &SpanText| text.fits(span);
                kept(&mut self.spans, span.origin.core, fits, || SpanText::new(span))
                    .put(span, line);
            }
            Item::Hit(hit @ Hit { origin, profile, .. }) => {
                let fits = |text: &HitText| text.origin == origin && text.profile == *profile;
                kept(&mut self.hits, origin.core, fits, || HitText::new(&hit)).put(&hit, line);
            }
            _ => {}
        }
    }
}

/// The text under `key`, which is made anew unless it `fits`.
fn kept<K: Ord, T>(
    texts: &mut BTreeMap<K, T>,
    key: K,
    fits: impl Fn(&T) -> bool,
    make: impl Fn() -> T,
) -> &T {
    let text = texts.entry(key).or_insert_with(&make);
    if !fits(text) {
        *text = make();
    }
    text
}

struct SourceText {
    source: Source,
    is_npu: bool,
    keys: Vec<u8>,
    columns: Vec<Vec<u8>>,
}

impl SourceText {
    fn new(source: &Source) -> Self {
        let Source { origin, device, identification, .. } = source;
        let mut keys = origin_keys(origin, device);
        keys.number(r#","source":"#, source.number);
        let events =
            source.columns.iter().map(|it| names::identified(device, *identification, it.event));
        let (columns, is_npu) =
            (open_counters(device, events, &source.event_names), names::npu(device).is_some());
        Self { source: source.clone(), is_npu, keys, columns }
    }

    fn put_sample(&self, sample: &Sample<'_>, line: &mut Vec<u8>) {
        line.raw(r#"{"type":"sample""#)
            .raw(&self.keys)
            .number(r#","run":"#, sample.run)
            .number(r#","time":"#, sample.time);
        if let (true, &[qread, status, ..]) = (self.is_npu, sample.context) {
            line.number(r#","qread":"#, qread).number(r#","status":"#, status);
        }
        if let Some(interval) = &sample.interval {
            line.number(r#","ticks":"#, interval.ticks)
                .flag(r#","spans_gap":"#, interval.spans_gap);
        }
        line.raw(r#","counters":["#);
        let mut counts = sample.interval.map_or(&[][..], |interval| interval.counts).iter();
        for (column, &value) in self.columns.iter().zip(sample.values) {
            line.raw(column).number(r#","raw":"#, value);
            if let Some(&count) = counts.next() {
                put_count(count, line);
            }
            line.push(b'}');
        }
        line.raw("]}\n");
    }

    fn put_run(&self, run: &Run<'_>, line: &mut Vec<u8>) {
        line.raw(r#"{"type":"run""#)
            .raw(&self.keys)
            .number(r#","run":"#, run.run)
            .number(r#","start":"#, run.start)
            .number(r#","end":"#, run.end)
            .number(r#","samples":"#, run.samples)
            .flag(r#","inference":"#, run.inference)
            .raw(match run.outcome {
                Outcome::Whole => r#","outcome":"whole""#,
                Outcome::Failed => r#","outcome":"failed""#,
                Outcome::Cancelled => r#","outcome":"cancelled""#,
                Outcome::CutShort => r#","outcome":"cut_short""#,
            });
        if let Some(stream) = run.stream {
            line.number(r#","qbase":"#, stream.address).number(r#","qsize":"#, stream.bytes);
        }
        put_counters(&self.columns, run.totals.iter().copied(), line);
    }
}

struct SpanText {
    /// The span that it was made for.
    span: Span,
    keys: Vec<u8>,
    columns: Vec<Vec<u8>>,
}

impl SpanText {
    fn new(span: &Span) -> Self {
        let keys = origin_keys(&span.origin, &span.device);
        let columns = open_counters(&span.device, Self::events(span), &span.event_names);
        Self { span: span.clone(), keys, columns }
    }

    fn events(span: &Span) -> impl Iterator<Item = EventId> {
        span.counts.iter().map(|(event, _)| *event)
    }

    fn fits(&self, span: &Span) -> bool {
        (self.span.origin, &self.span.device) == (span.origin, &span.device)
            && self.span.event_names == span.event_names
            && Self::events(&self.span).eq(Self::events(span))
    }

    fn put(&self, span: &Span, line: &mut Vec<u8>) {
        line.raw(r#"{"type":"span""#)
            .raw(&self.keys)
            .string(r#","name":"#, &span.name)
            .number(r#","task":"#, span.task)
            .number(r#","depth":"#, span.depth)
            .flag(r#","includes_preemption":"#, span.includes_preemption)
            .number(r#","start":"#, span.start)
            .number(r#","end":"#, span.end);
        put_counters(&self.columns, span.counts.iter().map(|(_, count)| *count), line);
    }
}

struct HitText {
    origin: Origin,
    profile: Profile,
    keys: Vec<u8>,
    weight: Option<Vec<u8>>,
}

impl HitText {
    fn new(&Hit { origin, profile, .. }: &Hit<'_>) -> Self {
        let open =
            |own: &DeviceEvent<String>| open_counters(&own.device, [own.event], &[]).concat();
        let charge = match profile.charge {
            Charge::Pc => "pc",
            Charge::First => "first",
            Charge::Second => "second",
        };
        let mut keys = origin_keys(&origin, &profile.trigger.device);
        keys.raw(r#","trigger":"#)
            .raw(open(&profile.trigger))
            .number(r#"},"period":"#, profile.period)
            .string(r#","charge":"#, charge);
        Self { origin, profile: profile.clone(), keys, weight: profile.weight.as_ref().map(open) }
    }

    fn put(&self, Hit { record, frames, .. }: &Hit<'_>, line: &mut Vec<u8>) {
        line.raw(r#"{"type":"hit""#).raw(&self.keys).raw(r#","address":"#);
        if record.outside {
            line.raw("null");
        } else {
            line.address("", record.address);
        }
        line.number(r#","hits":"#, record.hits.unwrap_or(1));
        if let Some(task) = record.task {
            line.number(r#","task":"#, task);
        }
        if let Some(link) = record.link {
            line.address(r#","link":"#, link).raw(r#","frames":["#);
            for (index, &frame) in frames.iter().enumerate() {
                line.address(if index == 0 { "" } else { "," }, frame);
            }
            line.flag(r#"],"truncated":"#, record.truncated);
        }
        if let Some((weight, count)) = self.weight.as_ref().zip(record.weight) {
            put_count(count, line.raw(r#","weight":"#).raw(weight));
            line.push(b'}');
        }
        line.raw("}\n");
    }
}

fn origin_keys(origin: &Origin, device: &str) -> Vec<u8> {
    let mut keys = Vec::new();
    keys.number(r#","core":"#, origin.core)
        .string(r#","device":"#, device)
        .flag(r#","simulated":"#, origin.simulated)
        .number(r#","clock_hz":"#, origin.clock_hz)
        .number(r#","restarts":"#, origin.restarts);
    keys
}

/// Each event's object, still open, after any comma that it needs.
fn open_counters(
    device: &str,
    events: impl IntoIterator<Item = EventId>,
    given: &[(EventId, String)],
) -> Vec<Vec<u8>> {
    let open = |(index, event): (usize, EventId)| {
        let mut text = Vec::with_capacity(128);
        text.raw(if index == 0 { "{" } else { ",{" });
        text.string(r#""event":"#, &names::label_among(device, event, given));
        match event {
            EventId::CYCLE_COUNTER => text.raw(r#","code":null"#),
            EventId { code, .. } => text.number(r#","code":"#, code),
        };
        if event.variant != 0 {
            text.number(r#","variant":"#, event.variant);
        }
        text.string(r#","unit":"#, event.unit.name());
        text
    };
    events.into_iter().enumerate().map(open).collect()
}

/// Ends a line with a count for each of `columns`.
fn put_counters(columns: &[Vec<u8>], counts: impl Iterator<Item = Count>, line: &mut Vec<u8>) {
    line.raw(r#","counters":["#);
    for (column, count) in columns.iter().zip(counts) {
        put_count(count, line.raw(column));
        line.push(b'}');
    }
    line.raw("]}\n");
}

fn put_count(count: Count, line: &mut Vec<u8>) {
    match count {
        Count::Exact(value) => line.number(r#","kind":"exact","count":"#, value),
        Count::AtLeast(value) => line.number(r#","kind":"at_least","count":"#, value),
        Count::Estimated { value, coverage } => line
            .number(r#","kind":"estimated","count":"#, value)
            .number(r#","coverage_ppm":"#, coverage.parts_per_million()),
        Count::Unavailable(reason) => line
            .number(r#","kind":"unavailable","reason_code":"#, reason as u8)
            .string(r#","reason":"#, &reason.to_string()),
    };
}
