//! A capture as JSON lines, with its rings merged. docs/monitor.md lists the keys.

mod text;

use std::collections::BTreeMap;

use pmu_capture::decode::{Hit, Item, Merge, Origin, Run, Sample, Source, Span, Statistics};
use pmu_capture::record::{Charge, DeviceEvent, EventId};
use pmu_report::names;
use pmu_traits::Count;

use text::JsonText;

/// How much output may wait for the earlier lines of another core.
const WINDOW_BYTES: usize = 16 << 20;

pub struct JsonLines {
    /// The latest source under each core and source number.
    sources: BTreeMap<(u32, u8), SourceText>,
    /// Lines by restart and time.
    merge: Merge<(u32, u64), Vec<u8>>,
    /// The buffer for the next line.
    spare: Vec<u8>,
}

/// The parts of a line that are the same for all of a source's items.
struct SourceText {
    source: Source,
    is_npu: bool,
    keys: Vec<u8>,
    /// Each column's object, still open, after any comma that it needs.
    columns: Vec<Vec<u8>>,
}

impl JsonLines {
    pub fn new() -> Self {
        Self { sources: BTreeMap::new(), merge: Merge::new(WINDOW_BYTES), spare: Vec::new() }
    }

    /// Takes an item, and appends to `json` the lines whose turn has come.
    pub fn push(&mut self, item: Item<'_>, json: &mut Vec<u8>) {
        let mut line = std::mem::take(&mut self.spare);
        line.clear();
        let (origin, time) = match item {
            Item::Sample(sample) => {
                self.text_of(sample.source).put_sample(&sample, &mut line);
                (sample.source.origin, sample.time)
            }
            Item::Run(run) => {
                self.text_of(run.source).put_run(&run, &mut line);
                (run.source.origin, run.end)
            }
            Item::Span(span) => {
                put_span(span, &mut line);
                (span.origin, span.end)
            }
            // It has no time to be merged by.
            Item::Hit(hit) => return put_hit(&hit, json),
            _ => return,
        };
        let length = line.len();
        self.merge.push(origin.core, (origin.restarts, time), line.capacity(), line);
        self.put_due(json);
        if self.spare.capacity() == 0 {
            // The next line will be much like this one, and a buffer that grows wastes the window.
            self.spare.reserve_exact(length + 16);
        }
    }

    pub fn end_round(&mut self, json: &mut Vec<u8>) {
        self.merge.end_round();
        self.put_due(json);
    }

    pub fn finish(&mut self, statistics: &Statistics, json: &mut Vec<u8>) {
        self.merge.finish();
        self.put_due(json);
        json.number(r#"{"type":"summary","samples":"#, statistics.samples)
            .number(r#","lost_samples":"#, statistics.lost_samples)
            .number(r#","spans":"#, statistics.spans)
            .number(r#","lost_spans":"#, statistics.lost_spans)
            .number(r#","hits":"#, statistics.hits)
            .number(r#","lost_hits":"#, statistics.lost_hits)
            .number(r#","torn":"#, statistics.torn)
            .number(r#","damaged":"#, statistics.damaged)
            .number(r#","damaged_bytes":"#, statistics.damaged_bytes)
            .number(r#","unknown_records":"#, statistics.unknown_records)
            .number(r#","restarts":"#, statistics.restarts)
            .number(r#","out_of_order":"#, self.merge.late())
            .raw("}\n");
    }

    fn put_due(&mut self, json: &mut Vec<u8>) {
        while let Some(line) = self.merge.pop() {
            json.raw(&line);
            self.spare = line;
        }
    }

    fn text_of(&mut self, source: &Source) -> &SourceText {
        let known = self.sources.entry((source.origin.core, source.number));
        let text = known.or_insert_with(|| SourceText::new(source));
        if text.source != *source {
            *text = SourceText::new(source);
        }
        text
    }
}

impl SourceText {
    fn new(source: &Source) -> Self {
        let mut keys = Vec::new();
        put_origin(&source.origin, &source.device, &mut keys);
        keys.number(r#","source":"#, source.number);
        let columns = source.columns.iter().enumerate().map(|(index, column)| {
            let mut text = Vec::new();
            let event = names::identified(&source.device, source.identification, column.event);
            open_counter(index, &source.device, event, &mut text);
            text
        });
        let is_npu = names::npu(&source.device).is_some();
        Self { source: source.clone(), is_npu, keys, columns: columns.collect() }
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
            .flag(r#","inference":"#, run.inference);
        if let Some(stream) = run.stream {
            line.number(r#","qbase":"#, stream.address).number(r#","qsize":"#, stream.bytes);
        }
        line.raw(r#","counters":["#);
        for (column, &total) in self.columns.iter().zip(run.totals) {
            put_count(total, line.raw(column));
            line.push(b'}');
        }
        line.raw("]}\n");
    }
}

fn put_span(span: &Span, line: &mut Vec<u8>) {
    put_origin(&span.origin, &span.device, line.raw(r#"{"type":"span""#));
    line.string(r#","name":"#, &span.name)
        .number(r#","task":"#, span.task)
        .number(r#","depth":"#, span.depth)
        .flag(r#","includes_preemption":"#, span.includes_preemption)
        .number(r#","start":"#, span.start)
        .number(r#","end":"#, span.end)
        .raw(r#","counters":["#);
    for (index, &(event, count)) in span.counts.iter().enumerate() {
        open_counter(index, &span.device, event, line);
        put_count(count, line);
        line.push(b'}');
    }
    line.raw("]}\n");
}

fn put_hit(&Hit { origin, profile, record, frames }: &Hit<'_>, line: &mut Vec<u8>) {
    let DeviceEvent { device, event } = &profile.trigger;
    put_origin(&origin, device, line.raw(r#"{"type":"hit""#));
    open_counter(0, device, *event, line.raw(r#","trigger":"#));
    let charge = match profile.charge {
        Charge::Pc => "pc",
        Charge::First => "first",
        Charge::Second => "second",
    };
    line.number(r#"},"period":"#, profile.period).string(r#","charge":"#, charge);
    // Many readers of JSON round a number past 53 bits.
    let hex = |address: &u64| format!("\"{address:#x}\"");
    let address = if record.outside { "null".into() } else { hex(&record.address) };
    line.raw(r#","address":"#).raw(address).number(r#","hits":"#, record.hits.unwrap_or(1));
    if let Some(task) = record.task {
        line.number(r#","task":"#, task);
    }
    if let Some(link) = &record.link {
        let frames = frames.iter().map(hex).collect::<Vec<_>>().join(",");
        line.raw(r#","link":"#).raw(hex(link)).raw(r#","frames":["#).raw(frames);
        line.flag(r#"],"truncated":"#, record.truncated);
    }
    if let Some((DeviceEvent { device, event }, count)) = profile.weight.as_ref().zip(record.weight)
    {
        open_counter(0, device, *event, line.raw(r#","weight":"#));
        put_count(count, line);
        line.push(b'}');
    }
    line.raw("}\n");
}

fn put_origin(origin: &Origin, device: &str, line: &mut Vec<u8>) {
    line.number(r#","core":"#, origin.core)
        .string(r#","device":"#, device)
        .flag(r#","simulated":"#, origin.simulated)
        .number(r#","clock_hz":"#, origin.clock_hz)
        .number(r#","restarts":"#, origin.restarts);
}

fn open_counter(index: usize, device: &str, event: EventId, line: &mut Vec<u8>) {
    line.raw(if index == 0 { "{" } else { ",{" });
    line.string(r#""event":"#, &names::event_label(device, event));
    match event {
        EventId::CYCLE_COUNTER => line.raw(r#","code":null"#),
        EventId { code, .. } => line.number(r#","code":"#, code),
    };
    if event.variant != 0 {
        line.number(r#","variant":"#, event.variant);
    }
    line.string(r#","unit":"#, event.unit.name());
}

#[inline(always)]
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
