//! The calls of regions in a ring, and the checks that vouch for them.

use pmu_traits::driver::rolled;
use pmu_traits::source::Listener;
use pmu_traits::{Clock, Health, Kind as CountKind};

use super::channel::{Channel, TrackError};
use super::setup::{Setup, Text};
use super::storage::FixedLength;
use super::words::{count, load};
use super::{Exclusive, Recorder};
use crate::format::{Kind, MAX_RECORD_WORDS};
use crate::record::halves;
use crate::record::layout::{Named, Role, SetupShape, SpanTag, State};

/// A span that ends this much of a second after the last check is followed by another. So all but
/// the end of a burst is checked at once, and checks take a small share of the time.
const CHECKS_PER_SECOND: u32 = 1000;

const CHECK_WORDS: usize = 6;

/// One call of a region, apart from its counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// The number under which its region is [named](SpanTrack::name).
    pub region: usize,
    /// The task that it ran in.
    pub task: u32,
    /// How many of that task's regions enclose it.
    pub depth: u8,
    /// Whether its counts may include other tasks and interrupts.
    pub includes_preemption: bool,
    /// Whether no overflow flag vouches for its counts. Only a trace says so.
    pub may_have_wrapped: bool,
    /// Whether it did not end in the order of its entry.
    pub overlaps: bool,
    /// When it was entered, on the ring's clock.
    pub start: u64,
    /// When it was left.
    pub end: u64,
}

/// What one call counted in one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallCount {
    /// With the regions inside it.
    pub whole: u64,
    /// Without them.
    pub own: u64,
    /// The part of `whole` that no other call of the region has added to its total.
    pub added: u64,
    /// The kind of `whole` and of `added`.
    pub kind: CountKind,
    /// The kind of `own`.
    pub own_kind: CountKind,
}

/// What one call counted in each of `N` columns.
#[derive(Clone, Copy, Debug)]
pub enum Counted<'a, const N: usize> {
    /// Exact counts that add to their region's totals, and then the parts of them in calls inside.
    Words(&'a [[u32; N]; 2]),
    /// Any counts.
    Any(&'a [CallCount; N]),
}

impl<const N: usize> Counted<'_, N> {
    #[inline]
    fn get(self, column: usize) -> Option<CallCount> {
        match self {
            Self::Any(counts) => counts.get(column).copied(),
            Self::Words([whole, inner]) => {
                let whole = u64::from(*whole.get(column)?);
                let own = whole.saturating_sub((*inner.get(column)?).into());
                Some(CallCount { whole, own, added: whole, ..CallCount::default() })
            }
        }
    }
}

/// Stores `counts` as [`Counted::Words`], and says whether nothing was lost by that.
#[inline]
fn narrow<const N: usize>(counts: &[CallCount; N], [wholes, inners]: &mut [[u32; N]; 2]) -> bool {
    rolled(counts.iter().zip(wholes.iter_mut().zip(inners))).all(|(count, (whole, inner))| {
        (*whole, *inner) = (count.whole as u32, count.whole.wrapping_sub(count.own) as u32);
        (count.kind, count.own_kind) == (CountKind::EXACT, CountKind::EXACT)
            && count.whole >> 32 == 0
            && count.added == count.whole
    })
}

/// What a check of a PMU's whole set-up found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Its health since the check before.
    pub health: Health,
    /// A bit for each column whose zero proves nothing yet.
    pub unconfirmed: u32,
    /// Whether no command stream has ended yet.
    pub awaits_stream: bool,
}

/// Writes the calls of regions that count `N` columns. `pmu_profile::Regions` and
/// `pmu_profile::Tracer` are built on it.
#[derive(Debug)]
#[repr(C)]
pub struct SpanTrack<C, const N: usize> {
    clock: C,
    /// The time after which a check is due. Its high word is that of the last check.
    deadline: u64,
    channel: Channel<Longest<N>>,
    /// The spans that the ring had been offered at the last check.
    checked: u32,
    checks: u32,
    /// Rises each time that the set-up is written, after which names are due again.
    round: u32,
    /// Whether the ring has taken the set-up. Until then, a span would be read under the one before.
    is_described: bool,
    setup: Setup<N>,
}

#[derive(Debug)]
struct Longest<const N: usize>;

impl<const N: usize> FixedLength for Longest<N> {
    const WORDS: usize = 5 + 2 * N;
}

impl<C: Clock, const N: usize> SpanTrack<C, N> {
    /// The most regions that spans can number.
    pub const MOST_REGIONS: usize = SpanTag::NAME_FOLLOWS as usize;

    /// A ring that keeps the oldest leaves room for a last check, and for padding before it.
    const KEPT_FREE: u32 = 2 * CHECK_WORDS as u32;

    /// Takes a source number in the ring, whose drain will call `listener`. What it gives makes the
    /// track where that is to stay. Give it a set-up and then a check before the first span.
    #[inline(always)]
    pub fn reserve(
        recorder: Recorder<C>,
        listener: &'static dyn Listener,
    ) -> Result<impl FnOnce() -> Self, TrackError> {
        const { assert!(N <= 32 && Setup::<N>::WORDS <= MAX_RECORD_WORDS) };
        let Recorder { storage, clock } = recorder;
        let channel = Channel::new(storage, Setup::<N>::WORDS + Longest::<N>::WORDS)?;
        storage.listen(listener);
        Ok(
            #[inline(always)]
            move || Self {
                clock,
                deadline: 0,
                channel,
                checked: 0,
                checks: 0,
                round: 0,
                is_described: false,
                setup: Setup::EMPTY,
            },
        )
    }

    /// Starts the description of the next spans, which the caller fills in and then
    /// [writes](Self::describe_if_due). The host judges and nests those of a trace.
    #[inline]
    pub fn set_up(&mut self, is_trace: bool) -> &mut Setup<N> {
        let mut shape = SetupShape(0);
        shape.set_role(if is_trace { Role::Trace } else { Role::Regions } as u32);
        shape.set_value_words(1);
        shape.set_values(N as u32);
        shape.set_setup(self.channel.storage.next_setup());
        (self.checks, self.is_described) = (0, false);
        self.channel.forget_description();
        self.setup.restart(shape)
    }

    /// The time on the ring's clock.
    #[inline]
    pub fn now(&mut self) -> u64 {
        self.clock.now()
    }

    /// The ring's clock.
    #[inline]
    pub fn clock(&mut self) -> &mut C {
        &mut self.clock
    }

    /// Names that were written in another round are due again. It is never zero.
    #[inline]
    pub fn round(&self) -> u32 {
        self.round
    }

    /// How many spans the ring has been offered, modulo 2^32.
    #[inline]
    pub fn offered(&self) -> u32 {
        load(&self.channel.storage.control().spans)
    }

    /// Counts a call that can have no span as lost, so that a reader's sums are lower bounds.
    #[inline]
    pub fn lose(&mut self) {
        count(&self.channel.storage.control().spans);
    }

    /// Whether any span may wait for a check.
    #[inline]
    pub fn has_unchecked(&self) -> bool {
        self.offered() != self.checked
    }

    /// Repeats the set-up if that is due, after which a check is. `with_names` says that the
    /// host's tables lack the events.
    #[inline]
    pub fn describe_if_due(&mut self, lock: Exclusive<'_>, with_names: bool) {
        // As a constant, so that other firmware does not link the writing of names.
        if with_names { self.describe::<true>(lock) } else { self.describe::<false>(lock) }
    }

    #[inline(never)]
    fn describe<const WITH_NAMES: bool>(&mut self, lock: Exclusive<'_>) {
        if self.channel.until_description() == 0 {
            self.round = self.round.wrapping_add(1).max(1);
            self.deadline &= !u64::from(u32::MAX);
            self.setup.write(lock, &mut self.channel);
            self.is_described |= self.channel.until_description() != 0;
            if WITH_NAMES {
                self.setup.write_names(lock, &self.channel);
            }
        }
    }

    /// Makes room for the next spans.
    #[inline]
    pub fn open(&mut self, lock: Exclusive<'_>) {
        self.channel.open(lock, Self::KEPT_FREE);
    }

    /// Names a region. Says whether the ring had room.
    pub fn name(&mut self, lock: Exclusive<'_>, region: usize, name: &str) -> bool {
        self.write_name(lock, Named::Region, region as u32, name)
    }

    /// Names a task.
    pub fn name_task(&mut self, lock: Exclusive<'_>, task: u32, name: &str) {
        self.write_name(lock, Named::Task, task, name);
    }

    fn write_name(&self, lock: Exclusive<'_>, named: Named, number: u32, name: &str) -> bool {
        self.setup.write_name(lock, &self.channel, named, number, name)
    }

    /// Whether a short span can hold the times of `call`.
    #[inline]
    fn fits(&self, call: &Call) -> bool {
        (call.start ^ self.deadline | call.end ^ self.deadline) >> 32 == 0
    }

    /// Writes a call that has no other inside it, and whose counts are these differences of words.
    /// It gives `None`, and writes nothing, unless that is quick.
    ///
    /// It says whether the set-up, room or a check may now be due.
    #[inline(always)]
    pub fn try_short(
        &mut self,
        lock: Exclusive<'_>,
        call: &Call,
        whole: &[u32; N],
    ) -> Option<bool> {
        if !self.fits(call) {
            return None;
        }
        // Apart, each has a constant length.
        match call.task < SpanTag::TASK_FOLLOWS {
            true => self.write_short(lock, call, whole, &[]),
            false => self.write_short(lock, call, whole, &[call.task]),
        }
    }

    #[inline(always)]
    fn write_short(
        &mut self,
        lock: Exclusive<'_>,
        call: &Call,
        whole: &[u32; N],
        task: &[u32],
    ) -> Option<bool> {
        let words = 4 + N + task.len();
        let mut draft = self.channel.begin(lock, words)?;
        count(&draft.control.spans);
        let (record, (first, others)) = (&mut draft.cursor, whole.split_at(N.min(1)));
        let [tag, end, ticks] = short_start(call, tag_of(call));
        record.put_pair(tag, end);
        match first {
            [first] => record.put_pair(ticks, *first),
            _ => record.put(ticks),
        }
        record.put_each(others);
        record.put_each(task);
        let is_last = !self.channel.window.has(draft.end);
        self.channel.publish(draft, self.channel.header(Kind::Span, words));
        Some(is_last || call.end as u32 >= self.deadline as u32)
    }

    /// Writes any call, which has its `name` with it if its region has no number. If it has no room,
    /// it is counted as lost. It says what [`try_short`](Self::try_short) does.
    #[inline]
    pub fn span(
        &mut self,
        lock: Exclusive<'_>,
        call: &Call,
        name: Option<&str>,
        counted: Counted<'_, N>,
    ) -> bool {
        count(&self.channel.storage.control().spans);
        let (tag, mut words) = (tag_of(call), [[0; N]; 2]);
        let short = match counted {
            _ if name.is_some() || !self.fits(call) => None,
            Counted::Words(words) => Some(words),
            Counted::Any(counts) => narrow(counts, &mut words).then_some(&words),
        };
        let is_written = self.is_described
            && match short {
                Some(words) => self.write_words(lock, call, tag, words),
                None => self.write_long(lock, call, tag, name, counted),
            };
        if !is_written {
            self.channel.storage.refuse();
        }
        let needs_room = if self.channel.storage.is_cached() {
            self.channel.until_description() == 0
        } else {
            !self.channel.is_open()
        };
        needs_room || call.end >= self.deadline
    }

    #[inline]
    fn write_words(
        &self,
        lock: Exclusive<'_>,
        call: &Call,
        mut tag: SpanTag,
        words: &[[u32; N]; 2],
    ) -> bool {
        let [whole, inner] = words;
        tag.set_has_inner(inner.iter().any(|&word| word != 0));
        let values = if tag.has_inner() { words.as_flattened() } else { whole };
        let length = 4 + values.len() + usize::from(call.task >= SpanTag::TASK_FOLLOWS);
        self.channel.write(lock, Kind::Span, length, Self::KEPT_FREE, |record| {
            record.put_all(&short_start(call, tag));
            record.put_all(values);
            // A record has no room for words that it does not need.
            record.put_all(&[call.task]);
        })
    }

    #[inline]
    fn write_long(
        &self,
        lock: Exclusive<'_>,
        call: &Call,
        mut tag: SpanTag,
        name: Option<&str>,
        counted: Counted<'_, N>,
    ) -> bool {
        let text = Text::of(name.unwrap_or_default());
        if name.is_some() {
            tag.set_name(SpanTag::NAME_FOLLOWS);
        }
        let length = 7 + 7 * N + text.words();
        length <= MAX_RECORD_WORDS
            && self.channel.write(lock, Kind::LongSpan, length, Self::KEPT_FREE, |record| {
                record.put_all(
                    [[tag.0, call.task], halves(call.start), halves(call.end)].as_flattened(),
                );
                for count in rolled(0..N).map_while(|column| counted.get(column)) {
                    let kinds =
                        u32::from(count.own_kind.code()) << 8 | u32::from(count.kind.code());
                    let [[a, b], [c, d], [e, f]] =
                        [count.whole, count.own, count.added].map(halves);
                    record.put_all(&[kinds, a, b, c, d, e, f]);
                }
                text.put(record);
            })
    }

    /// Writes what a check found, for the spans since the check before.
    #[inline(never)]
    pub fn check(&mut self, lock: Exclusive<'_>, verdict: &Verdict) {
        let time = self.clock.now();
        let time_high = (time >> 32) as u32;
        let mut state = State(self.setup.shape().0 & 0xFFFF_0000);
        state.worsen(verdict.health);
        state.set_no_stream(verdict.awaits_stream);
        state.set_same_high_words(time_high == (self.deadline >> 32) as u32);
        self.checked = self.offered();
        let body = [state.0, self.checks & 0xFFFF, time_high, self.checked, verdict.unconfirmed];
        self.checks = self.checks.wrapping_add(1);
        let written = self
            .channel
            .write(lock, Kind::SpanCheck, CHECK_WORDS, 0, |record| record.put_all(&body));
        // A reader has the high word only from a check that is in the ring.
        if written {
            let deadline =
                (time as u32).saturating_add(self.clock.hz().get() / CHECKS_PER_SECOND + 1);
            self.deadline = u64::from(time_high) << 32 | u64::from(deadline);
        }
    }
}

/// The words of a short span before its values.
#[inline]
fn short_start(call: &Call, tag: SpanTag) -> [u32; 3] {
    [tag.0, call.end as u32, call.end.wrapping_sub(call.start) as u32]
}

#[inline]
fn tag_of(call: &Call) -> SpanTag {
    let mut tag = SpanTag(call.region as u32);
    tag.set_includes_preemption(call.includes_preemption);
    tag.set_wrapped(call.may_have_wrapped);
    tag.set_overlaps(call.overlaps);
    tag.set_depth(call.depth.into());
    tag.set_task(call.task.min(SpanTag::TASK_FOLLOWS));
    tag
}
