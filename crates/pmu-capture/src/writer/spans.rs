//! Writes spans, with their names and checks.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use pmu_traits::Count;

use super::{
    JUDGED, Setup, Stream, WriteError, Writer, event_words, kind_word, name_words, value_words,
};
use crate::decode::Span;
use crate::format::Kind;
use crate::record::layout::{Named, Role, SpanTag};
use crate::record::{EventId, halves};

/// The spans of one core that have the same device, events and role.
#[derive(Debug)]
pub(super) struct SpanSource {
    setup: Setup,
    device: String,
    events: Vec<EventId>,
    is_nested: bool,
    regions: BTreeMap<String, u32>,
    checks: u16,
    time_high: u32,
    /// Whether a span has been written since the last check.
    is_unchecked: bool,
}

impl Writer {
    /// Writes a span whose counts have been judged, in the short form if that holds it.
    ///
    /// One with no `own` counts becomes part of a trace, which a report nests by depth and time.
    /// The first span of each device and set of events gives their overhead.
    pub fn span(&mut self, span: &Span) -> Result<(), WriteError> {
        let events = || span.counts.iter().map(|(event, _)| *event);
        let is_its = |source: &&mut SpanSource| {
            (source.setup.core, source.is_nested) == (span.origin.core, span.own.is_some())
                && source.device == span.device
                && events().eq(source.events.iter().copied())
        };
        if let Some(source) = self.span_sources.iter_mut().find(is_its) {
            source.write(span, &mut self.stream);
            return Ok(());
        }
        let role = if span.own.is_some() { Role::Regions } else { Role::Trace };
        let words = events().map(|event| {
            let overhead = span.overhead.iter().find(|(own, _)| *own == event);
            event_words(event, JUDGED, overhead.and_then(|&(_, cost)| cost.try_into().ok()))
        });
        let mut source = SpanSource {
            setup: self.stream.add(span.origin, role, &span.device, [0; 2], words)?,
            device: span.device.clone(),
            events: events().collect(),
            is_nested: span.own.is_some(),
            regions: BTreeMap::new(),
            checks: 0,
            time_high: 0,
            is_unchecked: false,
        };
        source.write(span, &mut self.stream);
        self.span_sources.push(source);
        Ok(())
    }
}

impl SpanSource {
    /// Writes the check that the spans so far wait for.
    pub fn settle(&mut self, stream: &mut Stream) {
        if self.is_unchecked {
            self.check(self.time_high, stream);
        }
    }

    fn check(&mut self, time_high: u32, stream: &mut Stream) {
        let mut state = self.setup.state();
        state.set_same_high_words(time_high == self.time_high);
        let offered = stream.ring(self.setup.core).spans;
        stream.put(
            &self.setup,
            Kind::SpanCheck,
            [state.0, self.checks.into(), time_high, offered, 0],
        );
        (self.time_high, self.is_unchecked) = (time_high, false);
        self.checks = self.checks.wrapping_add(1);
    }

    fn write(&mut self, span: &Span, stream: &mut Stream) {
        let [_, time_high] = halves(span.end);
        let is_described = stream.describe(&mut self.setup);
        for (event, name) in &span.event_names {
            if let Some(place) = self.events.iter().position(|own| own == event) {
                stream.name(&mut self.setup, Named::Event, place as u32, name);
            }
        }
        if is_described || time_high != self.time_high {
            self.check(time_high, stream);
        }
        if let Some(name) = &span.task_name {
            stream.name(&mut self.setup, Named::Task, span.task, name);
        }
        let next = self.regions.len() as u32;
        let region = self.regions.get(&span.name).copied().unwrap_or(next);
        if region != SpanTag::NAME_FOLLOWS {
            if region == next {
                self.regions.insert(span.name.clone(), region);
            }
            stream.name(&mut self.setup, Named::Region, region, &span.name);
        }

        let mut tag = SpanTag(0);
        tag.set_name(region);
        tag.set_includes_preemption(span.includes_preemption);
        tag.set_overlaps(span.overlaps);
        tag.set_depth(span.depth.into());
        tag.set_task(span.task.min(SpanTag::TASK_FOLLOWS));
        match short_form(span, tag) {
            Some(body) => stream.put(&self.setup, Kind::Span, body),
            None => stream.put(&self.setup, Kind::LongSpan, long_form(span, tag)),
        }
        let ring = stream.ring(self.setup.core);
        ring.spans = ring.spans.wrapping_add(1);
        self.is_unchecked = true;
    }
}

/// For each event the whole count, self, and what the call adds to its region's total.
fn counts_of(span: &Span) -> impl Iterator<Item = [Count; 3]> {
    span.counts.iter().enumerate().map(|(place, &(_, whole))| {
        let [own, added] = [&span.own, &span.added]
            .map(|counts| counts.as_ref().and_then(|it| it.get(place).copied()).unwrap_or(whole));
        [whole, own, added]
    })
}

fn short_form(span: &Span, mut tag: SpanTag) -> Option<Vec<u32>> {
    let ticks = u32::try_from(span.end.checked_sub(span.start)?).ok()?;
    let word = |count: Count| u32::try_from(count.exact()?).ok();
    let values = counts_of(span).map(|[whole, own, added]| {
        Some((word(whole)?, word(whole - own)?)).filter(|_| added == whole)
    });
    let (wholes, mut inner): (Vec<_>, Vec<_>) = values.collect::<Option<_>>()?;
    tag.set_has_inner(inner.iter().any(|&value| value != 0));
    inner.retain(|_| tag.has_inner());
    inner.extend(Some(span.task).filter(|_| tag.task() == SpanTag::TASK_FOLLOWS));
    (tag.name() != SpanTag::NAME_FOLLOWS)
        .then(|| [&[tag.0, span.end as u32, ticks][..], &wholes, &inner].concat())
}

fn long_form(span: &Span, tag: SpanTag) -> Vec<u32> {
    let mut body = [[tag.0, span.task], halves(span.start), halves(span.end)].concat();
    for counts @ [whole, own, added] in counts_of(span) {
        body.push(kind_word(own) << 8 | kind_word(whole).max(kind_word(added)));
        body.extend(counts.into_iter().flat_map(value_words));
    }
    body.extend(name_words(&span.name).filter(|_| tag.name() == SpanTag::NAME_FOLLOWS));
    body
}
