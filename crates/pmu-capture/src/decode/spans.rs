//! Judges one source's spans by the span checks on both sides of them.

use alloc::collections::VecDeque;
use alloc::format;
use alloc::vec::Vec;

use pmu_traits::judge::{Evidence, Flag};
use pmu_traits::wrap::Width;
use pmu_traits::{Count, CounterSpec, Health, Reason};

use super::Span;
use super::held::{Check, Held, Window};
use super::interval::{HighWords, most_events, unchecked};
use super::ledger::Output;
use super::setup::{Names, Setup};
use crate::format::{Kind, REPEAT_WORDS};
use crate::record::layout::{Named, Role, SpanTag, State};
use crate::record::{Column, Fields, text_from};

#[derive(Clone, Copy, Debug)]
pub(super) struct SpanCheck {
    check: Check,
    health: Health,
    no_stream: bool,
    /// How many of the ring's spans so far the capture lacks.
    missing: u32,
    /// A bit for each value whose zero proves nothing.
    unconfirmed: u32,
}

impl SpanCheck {
    /// `None` unless it is a check of `setup`. Word 4 holds `missing`, not the spans offered.
    pub fn parse(body: &[u32], setup: &Setup) -> Option<Self> {
        let [state, number, time, missing, unconfirmed] = Fields(body).array()?;
        let (state, number) = (State(state), number as u16);
        let (high, same_high_words) = (HighWords { time, cycles: 0 }, state.same_high_words());
        let check = Check { high, number, is_first: number == 0, same_high_words };
        let (health, no_stream) = (state.health(), state.no_stream());
        (setup.role != Role::Samples && state.setup() == setup.number).then_some(Self {
            check,
            health,
            no_stream,
            missing,
            unconfirmed,
        })
    }
}

/// What the records round a span say about it.
#[derive(Clone, Copy, Debug)]
struct Verdict {
    kind: Kind,
    time_high: u32,
    /// The check after it, or else the one before.
    by: SpanCheck,
    is_checked: bool,
    follows_gap: bool,
}

impl Verdict {
    fn limit(&self, count: Count) -> Count {
        let count = self.by.health.limit(count);
        if self.is_checked { count } else { unchecked(count) }
    }

    fn confirm(&self, count: Count, column: &Column) -> Count {
        let is_doubted = self.by.unconfirmed >> column.counter.index() & 1 != 0;
        match count.confirmed_if(!is_doubted && !self.by.no_stream) {
            judged if judged != count && self.by.no_stream => Count::Unavailable(Reason::NoStream),
            judged => judged,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Spans {
    latest: Option<SpanCheck>,
    /// Whether spans may be missing before the next that is judged.
    at_gap: bool,
    /// Judged spans, of which the first waits for its region's name. Their order shows the nesting.
    unnamed: VecDeque<(Verdict, Vec<u32>)>,
    unnamed_words: usize,
    /// Reused, so that a span takes no allocation.
    span: Span,
}

impl Spans {
    pub fn new(setup: &Setup, names: &Names) -> Self {
        let own = (setup.role == Role::Regions).then(Vec::new);
        let span = Span {
            origin: setup.source.origin,
            source: setup.source.number,
            device: setup.source.device.clone(),
            added: own.clone(),
            own,
            overhead: setup.overhead.clone(),
            event_names: names.of_events(setup),
            ..Span::default()
        };
        Self { span, ..Self::default() }
    }

    pub fn unnamed(&self) -> u64 {
        self.unnamed.len() as u64
    }

    pub fn unnamed_words(&self) -> usize {
        self.unnamed_words
    }

    pub fn drop_unnamed(&mut self) {
        self.at_gap |= !self.unnamed.is_empty();
        (self.unnamed, self.unnamed_words) = Default::default();
    }

    pub fn rename_events(&mut self, setup: &Setup, names: &Names) {
        self.span.event_names = names.of_events(setup);
    }

    /// Takes a check, and the spans that waited for it.
    pub fn check(
        &mut self,
        mut later: SpanCheck,
        held: &mut Held,
        described: (&Setup, &Names),
        out: &mut Output<'_>,
    ) {
        // The number comes round to zero, and a set-up has only one first check.
        later.check.is_first &= self.latest.is_none();
        let is_next =
            |earlier: SpanCheck| earlier.check.number.wrapping_add(1) == later.check.number;
        let missing =
            self.latest.map_or(0, |earlier| later.missing.wrapping_sub(earlier.missing) as i32);
        // Enough missing checks would bring their number round.
        let is_consecutive = self.latest.is_some_and(is_next) && missing <= u16::MAX.into();
        // A refused check leaves no mark, and spans keep the high word of the last stored one.
        if out.keeps_oldest && self.latest.is_some() && !is_consecutive {
            held.note_gap();
        }
        let window = Window {
            later: Some(later.check),
            is_joined: self.latest.is_some(),
            is_consecutive,
            ..Window::open(self.latest.map(|earlier| earlier.check), held)
        };
        // A loss that left no mark may be anywhere.
        let is_anywhere = missing > 0 && (held.breaks == 0 || out.keeps_oldest);
        // Spans of an earlier set-up may have arrived and then been dropped.
        let has_dropped = out.ledger.spans.received > out.ledger.spans.decoded + held.spans;
        self.at_gap |= self.latest.is_none() && (later.missing != 0 || has_dropped);
        self.judge(held, &window, (Some(later), is_anywhere), described, out);
        self.latest = Some(later);
        held.clear();
    }

    /// Passes on the spans after the latest check without waiting for the next.
    pub fn release(&mut self, held: &Held, described: (&Setup, &Names), out: &mut Output<'_>) {
        let window = Window::open(self.latest.map(|earlier| earlier.check), held);
        // No check says whether spans that left no mark were lost among these.
        let may_lack = out.keeps_oldest || out.ledger.spans.offered() > out.ledger.spans.received;
        self.judge(held, &window, (None, may_lack), described, out);
    }

    fn judge(
        &mut self,
        held: &Held,
        window: &Window,
        (later, loss_is_anywhere): (Option<SpanCheck>, bool),
        described @ (setup, _): (&Setup, &Names),
        out: &mut Output<'_>,
    ) {
        let Some(mut by) = later.or(self.latest) else { return };
        // Only regions know of a failed check within a call, and then write a long span.
        if let Some(earlier) = self.latest.filter(|_| setup.role == Role::Trace) {
            by.health = earlier.health.worse(by.health);
        }
        let mut previous = 0;
        for (stretch, kind, body) in held.records() {
            self.at_gap |=
                core::mem::replace(&mut previous, stretch) != stretch || loss_is_anywhere;
            let is_checked = window.precedes_later(stretch);
            let is_ours = is_checked || window.is_joined || window.follows_earlier(stretch);
            let time_high = match kind {
                Kind::Span => window.high_words(stretch).map(|high| high.time),
                Kind::LongSpan => is_ours.then_some(0),
                _ => None,
            };
            let follows_gap = core::mem::replace(&mut self.at_gap, time_high.is_none());
            let Some(time_high) = time_high else { continue };
            let verdict = Verdict { kind, time_high, by, is_checked, follows_gap };
            if self.unnamed.is_empty() && has_name(body, described) {
                self.at_gap = self.pass_on(verdict, body, described, out).is_none();
            } else {
                self.unnamed.push_back((verdict, body.to_vec()));
                self.unnamed_words += body.len() + 1;
                self.pass_on_named(false, described, out);
            }
        }
        self.at_gap |= previous != held.breaks || loss_is_anywhere;
    }

    /// Passes on the spans that need wait no longer for a name. `at_end`, no name is to come.
    pub fn pass_on_named(
        &mut self,
        at_end: bool,
        described: (&Setup, &Names),
        out: &mut Output<'_>,
    ) {
        while let Some((verdict, body)) = self.unnamed.pop_front() {
            let can_pass = at_end || has_name(&body, described);
            // A writer repeats a name sooner than this. Under its number, the span would be
            // missing from its region's total with nothing to show it, so it is counted as lost.
            if !can_pass && self.unnamed_words <= 2 * REPEAT_WORDS as usize {
                return self.unnamed.push_front((verdict, body));
            }
            self.unnamed_words -= body.len() + 1;
            if !can_pass || self.pass_on(verdict, &body, described, out).is_none() {
                let next = self.unnamed.front_mut().map(|(next, _)| &mut next.follows_gap);
                *next.unwrap_or(&mut self.at_gap) = true;
            }
        }
    }

    /// `None` if the record does not fit the set-up.
    fn pass_on(
        &mut self,
        verdict: Verdict,
        body: &[u32],
        (setup, names): (&Setup, &Names),
        out: &mut Output<'_>,
    ) -> Option<()> {
        let (span, mut fields) = (&mut self.span, Fields(body));
        let tag = SpanTag(fields.word()?);
        span.counts.clear();
        span.own.iter_mut().chain(&mut span.added).for_each(Vec::clear);
        match verdict.kind {
            Kind::Span => read_short(span, tag, &mut fields, setup, &verdict)?,
            _ => read_long(span, tag, &mut fields, setup, &verdict)?,
        }
        match names.get(setup, Named::Region, tag.name()) {
            _ if tag.name() == SpanTag::NAME_FOLLOWS => span.name = text_from(fields.0),
            Some(name) => span.name.clone_from(name),
            None => span.name = format!("region {}", tag.name()),
        }
        span.is_nameless = !has_name(body, (setup, names));
        span.task_name = names.get(setup, Named::Task, span.task).cloned();
        (span.depth, span.includes_preemption) = (tag.depth() as u8, tag.includes_preemption());
        (span.overlaps, span.follows_gap) = (tag.overlaps(), verdict.follows_gap);
        out.span(span, verdict.is_checked);
        Some(())
    }
}

fn has_name(body: &[u32], (setup, names): (&Setup, &Names)) -> bool {
    let region = body.first().map_or(0, |&tag| SpanTag(tag).name());
    region == SpanTag::NAME_FOLLOWS || names.get(setup, Named::Region, region).is_some()
}

/// What a difference of two words proves, in a call that lasted `ticks`.
fn judge_value(value: u64, tag: SpanTag, ticks: u64, column: &Column, setup: &Setup) -> Count {
    let may_have_wrapped = setup.role == Role::Trace && tag.wrapped();
    let flag = if may_have_wrapped { Flag::Unknown } else { Flag::Clear };
    let bound = (setup.role == Role::Trace).then(|| setup.rules.peak_ticks(ticks)).flatten();
    // A region's values have been widened, and a trace's are the counter's own.
    let width = match setup.role {
        Role::Trace => column.spec.width.min(Width::BITS_32),
        _ => Width::BITS_32,
    };
    let at_most = most_events(CounterSpec { width, ..column.spec }, bound);
    if flag == Flag::Clear && at_most.is_some_and(|most| value & width.max_value() > most) {
        // No flag shows a counter that was taken back, whose difference is then nearly a whole wrap.
        return Count::Unavailable(Reason::StateLost);
    }
    Evidence { flag, at_most, ..Evidence::new(width, 0, value) }.judge()
}

fn read_short(
    span: &mut Span,
    tag: SpanTag,
    fields: &mut Fields<'_>,
    setup: &Setup,
    verdict: &Verdict,
) -> Option<()> {
    let [end, ticks] = fields.array()?.map(u64::from);
    span.end = u64::from(verdict.time_high) << 32 | end;
    span.start = span.end.saturating_sub(ticks);
    let values = fields.words(setup.rules.values)?;
    let inner = if tag.has_inner() { fields.words(setup.rules.values)? } else { &[] };
    span.task = if tag.task() == SpanTag::TASK_FOLLOWS { fields.word()? } else { tag.task() };
    fields.0.is_empty().then_some(())?;

    for column in &setup.source.columns {
        let value = *values.get(column.counter.index())?;
        let judged = judge_value(value.into(), tag, ticks, column, setup);
        let whole = verdict.confirm(verdict.limit(judged), column);
        span.counts.push((column.event, whole));
        if let (Some(own), Some(added)) = (&mut span.own, &mut span.added) {
            let inner = inner.get(column.counter.index()).map_or(0, |&inner| inner.into());
            own.push(match whole {
                Count::Unavailable(_) => whole,
                _ => verdict.limit(judged - Count::Exact(inner)),
            });
            added.push(whole);
        }
    }
    Some(())
}

fn read_long(
    span: &mut Span,
    tag: SpanTag,
    fields: &mut Fields<'_>,
    setup: &Setup,
    verdict: &Verdict,
) -> Option<()> {
    (span.task, span.start, span.end) = (fields.word()?, fields.wide()?, fields.wide()?);
    let values = fields.words(7 * setup.rules.values)?;
    for column in &setup.source.columns {
        let mut fields = Fields(values.get(7 * column.counter.index()..)?);
        let [kind, own_kind, ..] = fields.word()?.to_le_bytes().map(pmu_traits::Kind::from_code);
        let mut whole = kind.with(fields.wide()?);
        if let (Role::Trace, Count::Exact(value) | Count::AtLeast(value)) = (setup.role, whole) {
            let judged =
                judge_value(value, tag, span.end.saturating_sub(span.start), column, setup);
            whole = if whole.exact().is_some() { judged } else { judged.incomplete() };
        }
        let whole = verdict.confirm(verdict.limit(whole), column);
        if let (Some(own), Some(added)) = (&mut span.own, &mut span.added) {
            // A count of the whole confirms the zeros of its parts.
            let part = |count| match whole {
                Count::Unavailable(_) => whole,
                _ => verdict.limit(count),
            };
            own.push(part(own_kind.with(fields.wide()?)));
            added.push(part(kind.with(fields.wide()?)));
        }
        span.counts.push((column.event, whole));
    }
    Some(())
}
