//! The open calls of every task, and the rule for self and total.
//!
//! Most calls end before anything else happens. So the latest call is only a *leaf*, which notes the
//! counters at its entry. It is *settled* into a frame if another call, a switch or an epoch comes.
//!
//! Whatever is counted goes to the *segment* of the running context's innermost frame, and a call
//! that ends passes its segment to the frame around it. A call's whole count is then the sum of the
//! segments from it inwards, and its self count is the part of its segment that was not passed to it.

use core::mem::{replace, take};

use pmu_capture::track::CallCount;
use pmu_traits::driver::{differences, rolled};
use pmu_traits::ledger::Lap;
use pmu_traits::source::{Edge, RegionSource, Words};
use pmu_traits::{Kind, unroll};

use crate::names::is_same;

/// A thread of execution, whose regions nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Context {
    /// The task's number, or the complement of how many other handlers this one has interrupted.
    pub number: usize,
    pub kind: ContextKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum ContextKind {
    /// Every task, until the context-switch hook is first called.
    AnyTask = 0,
    Task,
    Interrupt,
}

impl Context {
    pub const ANY_TASK: Self = Self { number: 0, kind: ContextKind::AnyTask };
}

/// A frame's place in the pool, plus one, so that zero is none.
pub(super) type Link = usize;
const NO_FRAME: Link = 0;

/// The key of no call.
pub(super) const NO_KEY: usize = 0;

/// The time of a frame whose call is not being recorded.
pub(super) const UNRECORDED: u64 = u64::MAX;

/// The latest call, while nothing has happened inside it.
#[repr(C)]
pub(super) struct Leaf<const N: usize> {
    /// What its caller ends it by, or [`NO_KEY`].
    pub key: usize,
    /// Out of range if the call must end as a frame, which then has its row already.
    pub row: usize,
    /// When it was entered, if it is recorded.
    pub time: u64,
    pub start: [u32; N],
}

/// An open call. It is free while its key is [`NO_KEY`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Frame<W, const N: usize> {
    /// One more than its task's number if it is that task's innermost frame, and otherwise zero.
    ticket: usize,
    /// The check that its latest counts wait for.
    awaits: u32,
    /// What each segment has gained in this epoch, which fits in a word. The parts have the rest.
    recent: W,
    pub context: Context,
    /// Whether its counts are all exact and of this epoch, and so fit in words.
    is_plain: bool,
    /// Whether it is the innermost frame of its context.
    is_top: bool,
    /// Whether a call that has no frame was entered directly inside it, so that self is unknown.
    pub hides_call: bool,
    /// How many frames are around it.
    pub depth: u16,
    /// The [`Link`] to the frame around it.
    outer: u16,
    parts: [Part; N],
    key: usize,
    /// Out of range if it has no row, and it then has a `name`.
    pub row: usize,
    pub name: Option<&'static str>,
    /// When it was entered, or [`UNRECORDED`]. An `Option` would take another 8 bytes.
    pub time: u64,
}

/// One column of a frame.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Part {
    segment: u64,
    /// The part of the segment that was passed to it.
    inner: u64,
    /// What other calls of its region have added to the total, between its entry and that of the
    /// next open one inside it.
    covered: u64,
    kind: Kind,
    own_kind: Kind,
}

impl Part {
    const NONE: Self =
        Self { segment: 0, inner: 0, covered: 0, kind: Kind::EXACT, own_kind: Kind::EXACT };

    /// Takes the segment of a call that has ended inside it.
    #[inline]
    fn pass(&mut self, segment: u64) {
        (self.segment, self.inner) =
            (self.segment.wrapping_add(segment), self.inner.wrapping_add(segment));
    }

    #[inline]
    fn weaken(&mut self, kind: Kind) {
        (self.kind, self.own_kind) = (kind.max(self.kind), kind.max(self.own_kind));
    }
}

impl<W: Words, const N: usize> Frame<W, N> {
    const FREE: Self = Self {
        context: Context::ANY_TASK,
        is_top: false,
        hides_call: false,
        depth: 0,
        ticket: 0,
        awaits: 0,
        recent: W::ZERO,
        is_plain: false,
        parts: [Part::NONE; N],
        key: NO_KEY,
        outer: NO_FRAME as u16,
        row: 0,
        name: None,
        time: 0,
    };

    #[inline]
    fn set_top(&mut self, is_top: bool) {
        let is_tasks = is_top && self.context.kind == ContextKind::Task;
        self.is_top = is_top;
        self.ticket = if is_tasks { self.context.number.wrapping_add(1) } else { 0 };
    }

    /// Adds its segments to the `counts` of a call that ends, which is this or one around it.
    ///
    /// Until the caller sets `own`, that holds the count since the last frame of the same region.
    #[inline(never)]
    fn fold_into(&mut self, counts: &mut [CallCount; N], is_same_region: bool) {
        for (part, count) in rolled(self.widen().iter_mut().zip(counts)) {
            count.whole = count.whole.wrapping_add(part.segment);
            count.own = count.own.wrapping_add(part.segment);
            count.kind = count.kind.max(part.kind);
            if is_same_region {
                // A segment that is a lower bound may be less than its parts.
                count.added = count.added.wrapping_add(count.own.saturating_sub(part.covered));
                part.covered = take(&mut count.own);
            }
        }
    }

    /// Adds what was counted since the last reading, which waits for `check`.
    #[inline(always)]
    fn add(&mut self, counted: &[u32; N], check: u32) {
        self.awaits = check;
        unroll!(column below N => {
            if let Some((word, &counted)) = self.recent.as_mut().get_mut(column).zip(counted.get(column)) {
                *word = word.wrapping_add(counted);
            }
        });
    }

    /// Moves the recent counts into the parts, which then have all.
    #[inline(never)]
    fn widen(&mut self) -> &mut [Part; N] {
        self.is_plain = false;
        for (part, word) in rolled(self.parts.iter_mut().zip(self.recent.as_mut())) {
            part.segment = part.segment.wrapping_add(take(word).into());
        }
        &mut self.parts
    }

    /// Makes its counts no better than `kind`.
    #[inline(never)]
    pub fn weaken(&mut self, kind: Kind) {
        self.is_plain = false;
        rolled(self.parts.iter_mut()).for_each(|part| part.weaken(kind));
    }

    /// Forgets what other calls of its region have added to the total. A ring still has those
    /// calls, so a recorded call adds only the rest, which is a lower bound for the table.
    pub fn uncover(&mut self) {
        for part in rolled(self.parts.iter_mut()).filter(|part| part.covered != 0) {
            if self.time != UNRECORDED {
                part.kind = part.kind.max(Kind::AT_LEAST);
            } else {
                part.covered = 0;
            }
        }
    }

    /// The depth of a call directly inside it.
    #[inline]
    pub fn depth_inside(&self) -> u16 {
        self.depth.wrapping_add(1)
    }

    /// Notes a leaf that has ended inside it. Its segment gets those counts with its own.
    #[inline(always)]
    pub fn add_leaf(&mut self, whole: &[u32; N]) {
        unroll!(column below N => {
            if let Some((part, &whole)) = self.parts.get_mut(column).zip(whole.get(column)) {
                part.inner = part.inner.wrapping_add(whole.into());
            }
        });
    }
}

#[repr(C)]
pub(super) struct Nest<W, const N: usize, const OPEN: usize> {
    /// The free frame that is kept for the leaf, if one is known.
    room: Link,
    /// How many checks have been made, which is the number of the next.
    pub check: u32,
    innermost: Link,
    pub running: Context,
    /// The ticket of the last switch that read the counters in this epoch without a clock, or zero.
    pub untimed_switch: usize,
    /// The counters up to which segments have been counted, and those at the start of the epoch.
    last: [u32; N],
    first: [u32; N],
    /// How many open calls have no frame.
    pub frameless: u32,
    frames: [Frame<W, N>; OPEN],
    /// The greatest [leap](note_leap) of each column since the last lap, or zero.
    pub leaps: [u32; N],
}

/// Notes a difference of two readings that is so great that the counter may have gone back. The
/// next check compares it with the lap.
#[inline]
pub(super) fn note_leap(greatest: &mut u32, difference: u32) {
    if difference >> 31 != 0 {
        *greatest = difference.max(*greatest);
    }
}

#[inline(always)]
pub(super) fn has_leap<const N: usize>(differences: &[u32; N]) -> bool {
    let mut bits = 0;
    unroll!(column below N => { bits |= differences.get(column).unwrap_or(&0) });
    bits >> 31 != 0
}

impl<W: Words, const N: usize, const OPEN: usize> Nest<W, N, OPEN> {
    pub const fn new() -> Self {
        const { assert!(OPEN <= u16::MAX as usize, "OPEN is at most 65,535") };
        Self {
            room: NO_FRAME,
            innermost: NO_FRAME,
            running: Context::ANY_TASK,
            last: [0; N],
            first: [0; N],
            check: 0,
            frameless: 0,
            untimed_switch: 0,
            frames: [Frame::FREE; OPEN],
            leaps: [0; N],
        }
    }

    /// A number from 1 to `OPEN` that no open call has, or zero if no frame is known to be free.
    #[inline]
    pub fn room(&self) -> usize {
        self.room
    }

    /// The frame that the next call will have, if any is free.
    #[inline(never)]
    pub fn make_room(&mut self) -> Option<&mut Frame<W, N>> {
        let place = rolled(self.frames.iter()).position(|frame| frame.key == NO_KEY)?;
        self.room = place + 1;
        self.frames.get_mut(place)
    }

    /// The running context's innermost frame.
    #[inline]
    pub fn innermost(&mut self) -> Option<&mut Frame<W, N>> {
        self.frame(self.innermost)
    }

    /// Every open frame.
    #[inline]
    pub fn open(&mut self) -> impl Iterator<Item = &mut Frame<W, N>> {
        rolled(self.frames.iter_mut()).filter(|frame| frame.key != NO_KEY)
    }

    /// Whether the running context is in a call of the region at `row`.
    #[inline]
    pub fn is_inside(&self, row: usize) -> bool {
        let frame = |link: Link| self.frames.get(link.wrapping_sub(1));
        core::iter::successors(frame(self.innermost), |it| frame(it.outer.into()))
            .any(|it| it.row == row)
    }

    /// The counters up to which segments have been counted.
    #[inline]
    pub fn last(&self) -> [u32; N] {
        self.last
    }

    /// Gives the innermost frame what was counted up to `now`.
    #[inline(never)]
    pub fn count(&mut self, now: &[u32; N]) {
        let check = self.check;
        let counted = differences(&replace(&mut self.last, *now), *now);
        if has_leap(&counted) {
            rolled(self.leaps.iter_mut().zip(counted)).for_each(|(leap, it)| note_leap(leap, it));
        }
        self.innermost().into_iter().for_each(|frame| frame.add(&counted, check));
    }

    /// Makes `leaf` the innermost frame, and gives that. Segments must be counted up to its start.
    #[inline]
    pub fn settle(&mut self, leaf: &mut Leaf<N>) -> Option<&mut Frame<W, N>> {
        let check = self.check;
        let depth = self.innermost().map_or(0, |outer| {
            outer.set_top(false);
            outer.depth_inside()
        });
        let link = take(&mut self.room);
        let frame = self.frames.get_mut(link.wrapping_sub(1))?;
        (frame.key, frame.time) = (replace(&mut leaf.key, NO_KEY), leaf.time);
        (frame.outer, frame.depth) = (replace(&mut self.innermost, link) as u16, depth);
        (frame.context, frame.awaits, frame.is_plain) = (self.running, check, true);
        frame.set_top(true);
        Some(frame)
    }

    /// The innermost frame of `context`.
    #[inline(never)]
    pub fn top_of(&self, context: Context) -> Link {
        let place = rolled(self.frames.iter()).position(|it| it.is_top && it.context == context);
        place.map_or(NO_FRAME, |place| place + 1)
    }

    #[inline]
    pub fn is_innermost(&self, link: Link) -> bool {
        link == self.innermost
    }

    /// Lets `context` run, whose innermost frame is `top`. Segments must be up to date.
    #[inline]
    pub fn resume(&mut self, context: Context, top: Link) {
        (self.innermost, self.running) = (top, context);
    }

    /// Switches from one task to another without a clock, while no leaf or interrupt is open. It
    /// changes nothing, and returns false, in any unusual case.
    #[inline(always)]
    pub fn switch_quickly<S: RegionSource<N>>(
        &mut self,
        task: usize,
        hold: &mut Option<S::Hold>,
    ) -> bool {
        let ticket = task.wrapping_add(1);
        let Some(hold) = hold.as_mut().filter(|_| ticket != 0) else { return false };
        let top = match self.frames.iter().position(|frame| frame.ticket == ticket) {
            Some(place) => place + 1,
            // No frame has a ticket before the first switch.
            None if self.running.kind != ContextKind::Task => return false,
            None if self.innermost == NO_FRAME => {
                self.running.number = task;
                return true;
            }
            None => NO_FRAME,
        };
        let Some(now) = S::peek(hold, Edge::Untimed) else { return false };
        // With no flags, the epoch must end before the last column, of cycles, can lap it.
        let hides_wraps = S::hides_wraps(hold);
        let age = differences(&self.first, now).last().copied().filter(|_| hides_wraps);
        let counted = differences(&self.last, now);
        if has_leap(&counted) | has_leap(&[age.unwrap_or(0)]) {
            return false;
        }
        let (check, outgoing) = (self.check, self.innermost);
        self.last = now;
        if hides_wraps {
            self.untimed_switch = ticket;
        }
        if let Some(frame) = self.frame(outgoing) {
            frame.add(&counted, check);
        }
        (self.innermost, self.running.number) = (top, task);
        true
    }

    /// The deepest frame with this key.
    #[inline]
    pub fn find(&mut self, key: usize) -> Option<Link> {
        if self.innermost().is_some_and(|frame| frame.key == key) {
            return Some(self.innermost);
        }
        let (mut found, mut least_depth) = (None, 0);
        for (place, frame) in rolled(self.frames.iter().enumerate()) {
            if frame.key == key && frame.depth >= least_depth {
                (found, least_depth) = (Some(place + 1), frame.depth);
            }
        }
        found
    }

    /// The context and the depth of the frame with this key, if another is open inside it.
    pub fn place_if_outlived(&mut self, key: usize) -> Option<(Context, u16)> {
        let link = self.find(key)?;
        let frame = self.frames.get(link.wrapping_sub(1))?;
        (!frame.is_top).then_some((frame.context, frame.depth))
    }

    /// Makes the frames of `context` no better than `kind`, from `depth` inwards.
    #[cold]
    pub fn weaken_from(&mut self, context: Context, depth: u16, kind: Kind) {
        let inside = self.open().filter(|frame| frame.context == context && frame.depth >= depth);
        inside.for_each(|frame| frame.weaken(kind));
    }

    /// Frees the frame `link`, which keeps its description until another call has it. Says whether
    /// a call inside it is still open. Its counts must be taken next.
    #[inline]
    pub fn close(&mut self, link: Link) -> Option<bool> {
        let frame = self.frame(link)?;
        let (is_top, hides_call, outer) = (frame.is_top, frame.hides_call, Link::from(frame.outer));
        frame.key = NO_KEY;
        frame.set_top(false);
        if let Some(outer) = self.frames.get_mut(outer.wrapping_sub(1)) {
            outer.set_top(is_top);
            outer.awaits = self.check;
            outer.hides_call |= hides_call && self.frameless != 0;
        }
        if self.innermost == link {
            self.innermost = outer;
        }
        self.room = link;
        Some(!is_top)
    }

    /// The whole count of a call that was innermost, and the part in calls inside it, if they are
    /// exact and all of this epoch.
    #[inline]
    pub fn take_words(&mut self, link: Link) -> Option<[[u32; N]; 2]> {
        let frame = self.frame(link).filter(|frame| frame.is_plain && !frame.hides_call)?;
        let (mut words, outer) = ([[0; N]; 2], frame.outer.into());
        let [wholes, inners] = &mut words;
        let columns = frame.recent.as_mut().iter_mut().zip(&mut frame.parts);
        for ((whole, inner), (recent, part)) in rolled(wholes.iter_mut().zip(inners).zip(columns)) {
            (*whole, *inner, part.inner) = (take(recent), part.inner as u32, 0);
        }
        let check = self.check;
        if let Some(outer) = self.frame(outer) {
            outer.add(wholes, check);
            outer.add_leaf(wholes);
        }
        Some(words)
    }

    /// Adds any call to the empty `counts`. `is_alone` says that its row has no other frame.
    #[cold]
    #[inline(never)]
    pub fn take_counts(
        &mut self,
        link: Link,
        [overlaps, is_alone]: [bool; 2],
        counts: &mut [CallCount; N],
    ) -> Option<()> {
        let (context, outer) = self.frame(link).map(|it| (it.context, Link::from(it.outer)))?;
        // The frames inside it count too, from the innermost, and then move outwards.
        let mut next = if overlaps { self.top_of(context) } else { link };
        let hides_call = loop {
            let (is_same_region, is_it) = (self.are_of_one_region(next, link), next == link);
            let frame = self.frame(next)?;
            frame.fold_into(counts, is_same_region);
            if is_it {
                break take(&mut frame.hides_call);
            }
            (next, frame.depth) = (frame.outer.into(), frame.depth.wrapping_sub(1));
            frame.outer = if next == link { outer } else { next } as u16;
        };
        let mut twin = if is_alone { NO_FRAME } else { outer };
        while twin != NO_FRAME && !self.are_of_one_region(twin, link) {
            twin = self.frame(twin)?.outer.into();
        }
        for (column, count) in rolled(counts.iter_mut().enumerate()) {
            let part = replace(self.frame(link)?.parts.get_mut(column)?, Part::NONE);
            (count.own, count.own_kind) = match hides_call {
                true => (0, part.own_kind.max(Kind::AT_LEAST)),
                false => (part.segment.saturating_sub(part.inner), part.own_kind),
            };
            if let Some(outer) = self.part(outer, column) {
                outer.pass(part.segment);
                outer.kind = outer.kind.max(part.kind);
            }
            if let Some(twin) = self.part(twin, column) {
                twin.covered = twin.covered.wrapping_add(part.covered);
            }
        }
        Some(())
    }

    #[inline(never)]
    fn are_of_one_region(&self, one: Link, other: Link) -> bool {
        let frame = |link: Link| self.frames.get(link.wrapping_sub(1));
        frame(one).zip(frame(other)).is_some_and(|(a, b)| a.row == b.row && is_same(a.name, b.name))
    }

    /// A part to which anything may be added.
    #[inline(never)]
    fn part(&mut self, link: Link, column: usize) -> Option<&mut Part> {
        let frame = self.frame(link)?;
        frame.is_plain = false;
        frame.parts.get_mut(column)
    }

    #[inline]
    pub fn frame(&mut self, link: Link) -> Option<&mut Frame<W, N>> {
        self.frames.get_mut(link.wrapping_sub(1))
    }

    /// Ends an epoch, with no leaf open. Fast paths have shared the lap out up to the last reading,
    /// and the rest is the running context's. `verdict` holds for all that waits for `check`.
    ///
    /// The lap `is_in_doubt` if it may hold a wrap that a reading with no clock has missed.
    #[inline]
    pub fn close_epoch(
        &mut self,
        lap: &Lap<N>,
        verdict: Kind,
        check: u32,
        is_in_doubt: bool,
    ) -> Option<()> {
        if let Some(frame) = self.frames.get_mut(self.innermost.wrapping_sub(1)) {
            frame.awaits = check;
            for (column, part) in rolled(frame.parts.iter_mut().enumerate()) {
                let shared_out = self.last.get(column)?.wrapping_sub(*self.first.get(column)?);
                let rest = lap.values.get(column)?.saturating_sub(shared_out.into());
                // Whole wraps may have been another frame's.
                let rest = if is_in_doubt { u64::from(rest as u32) } else { rest };
                part.segment = part.segment.wrapping_add(rest);
                part.weaken(*lap.kinds.get(column)?);
            }
        }
        (self.first, self.last) = (lap.low_words, lap.low_words);
        let verdict = if is_in_doubt { verdict.max(Kind::AT_LEAST) } else { verdict };
        for frame in self.open() {
            frame.widen();
            if frame.awaits == check && verdict != Kind::EXACT {
                frame.weaken(verdict);
            }
        }
        Some(())
    }
}
