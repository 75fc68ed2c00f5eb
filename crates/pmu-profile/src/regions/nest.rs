//! The open calls of every task, as linked frames in one pool, and the rule for self and total.
//!
//! Each context has counters of its own, which move with the PMU's only while it runs. A frame
//! notes them on entry, so its count is a difference of words. When an epoch ends, those differences
//! are folded into 64 bits and the contexts' counters start again from zero.
//!
//! A frame's *segment* lasts from its entry to that of the next frame inside it that is still open.
//! Its self count is its segment, less the segments of the calls that ended directly inside it.
//! What it adds to its region's total follows the same rule, among the calls of that region alone.

use core::mem::replace;

use pmu_capture::track::CallCount;
use pmu_traits::driver::rolled;
use pmu_traits::{Kind, unroll};

/// A thread of execution, whose regions nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct ContextId {
    /// The task's number, or how many other handlers this one has interrupted.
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

impl ContextId {
    pub const ANY_TASK: Self = Self { number: 0, kind: ContextKind::AnyTask };
}

/// A frame's place in the pool, plus one, so that zero is none.
type Link = usize;
const NO_FRAME: Link = 0;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Context<const N: usize> {
    pub id: ContextId,
    innermost: Link,
    /// The check that its last turn waits for, while it is suspended.
    awaits: u32,
    /// Its counters while it is suspended. While it runs, what to add to the PMU's to get them.
    words: [u32; N],
}

/// Bits of [`Frame::state`].
pub(super) mod state {
    /// Its span is to be recorded.
    pub const RECORDED: u32 = 1;
    /// `inner` is not zero.
    pub const HAS_INNER: u32 = 2;
    /// It needs the general way out: it has a past, or no row, or is inside a call of its region.
    pub const UNUSUAL: u32 = 4;
    /// A call that has no frame was entered directly inside it, so its self count is unknown.
    pub const HIDES_CALL: u32 = 8;
}

/// An open call. While it is free, `state`, `inner` and `past` are zero.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Frame<const N: usize> {
    /// What its caller ends it by.
    pub key: usize,
    /// Out of range if it has no row.
    pub row: usize,
    outer: Link,
    pub state: u32,
    /// While it is free, how far the next free frame lies beyond the next in the pool.
    skip: usize,
    /// Its context's counters at its entry, or at its last fold.
    start: [u32; N],
    /// Since then, the segments of the calls that ended directly inside it.
    pub inner: [u32; N],
    /// When it was entered, if it is recorded.
    pub time: u64,
    /// Its name, if it has no row.
    pub name: Option<&'static str>,
    past: [Past; N],
}

/// One column of a frame, up to its last fold.
#[derive(Clone, Copy, Debug)]
struct Past {
    whole: u64,
    inner: u64,
    /// The part of its segment, among the calls of its region, that others have added to the total.
    added: u64,
    kind: Kind,
    own_kind: Kind,
}

impl Past {
    const NONE: Self =
        Self { whole: 0, inner: 0, added: 0, kind: Kind::EXACT, own_kind: Kind::EXACT };
}

impl<const N: usize> Frame<N> {
    const FREE: Self = Self {
        key: 0,
        row: 0,
        outer: NO_FRAME,
        state: 0,
        skip: 0,
        start: [0; N],
        inner: [0; N],
        time: 0,
        name: None,
        past: [Past::NONE; N],
    };

    /// Moves what it has counted up to `words` into its past.
    #[inline(never)]
    fn fold(&mut self, words: &[u32; N]) {
        let columns = self.start.iter_mut().zip(&mut self.inner).zip(words);
        for (past, ((start, inner), &now)) in rolled(self.past.iter_mut().zip(columns)) {
            past.whole = past.whole.wrapping_add(now.wrapping_sub(replace(start, now)).into());
            past.inner = past.inner.wrapping_add(replace(inner, 0).into());
        }
        self.state |= state::UNUSUAL;
    }

    /// Makes its counts no better than `kind`.
    pub fn weaken(&mut self, kind: Kind) {
        for past in rolled(self.past.iter_mut()) {
            (past.kind, past.own_kind) = (kind.max(past.kind), kind.max(past.own_kind));
        }
        self.state |= state::UNUSUAL;
    }

    /// What calls of its region that have ended added to the total on its behalf.
    pub fn added(&self) -> [u64; N] {
        self.past.map(|past| past.added)
    }
}

/// A call that has ended.
pub(super) struct Ended<const N: usize> {
    pub counts: [CallCount; N],
    pub context: ContextId,
    pub depth: u8,
    pub row: usize,
    pub name: Option<&'static str>,
    /// When it was entered, if it is recorded.
    pub time: Option<u64>,
}

/// What the present lap adds at the end of an epoch, and what the check of it found.
pub(super) struct Closing<'a, const N: usize> {
    pub values: &'a [u64; N],
    pub kinds: &'a [Kind; N],
    /// It holds for all that waits for the check numbered `check`.
    pub verdict: Kind,
    pub check: u32,
}

#[repr(C)]
pub(super) struct Nest<const N: usize, const OPEN: usize> {
    pub running: Context<N>,
    /// The first free frame. The pool starts as one chain, since each `skip` is zero.
    free: usize,
    /// The PMU's counters at the last reading, and at the start of the epoch.
    last: [u32; N],
    first: [u32; N],
    /// Those that are in no region are free.
    suspended: [Context<N>; OPEN],
    /// How many open calls have no frame.
    pub frameless: u32,
    frames: [Frame<N>; OPEN],
}

#[inline(always)]
fn each<const N: usize>(mut word: impl FnMut(usize) -> Option<u32>) -> [u32; N] {
    let mut words = [0; N];
    unroll!(column below N => {
        if let Some((place, word)) = words.get_mut(column).zip(word(column)) {
            *place = word;
        }
    });
    words
}

#[inline(always)]
fn sum<const N: usize>(left: &[u32; N], right: &[u32; N]) -> [u32; N] {
    each(
        #[inline(always)]
        |column| Some(left.get(column)?.wrapping_add(*right.get(column)?)),
    )
}

#[inline(always)]
fn difference<const N: usize>(left: &[u32; N], right: &[u32; N]) -> [u32; N] {
    each(
        #[inline(always)]
        |column| Some(left.get(column)?.wrapping_sub(*right.get(column)?)),
    )
}

impl<const N: usize, const OPEN: usize> Nest<N, OPEN> {
    const IDLE: Context<N> =
        Context { id: ContextId::ANY_TASK, innermost: NO_FRAME, awaits: 0, words: [0; N] };

    pub const fn new() -> Self {
        Self {
            running: Self::IDLE,
            free: 0,
            last: [0; N],
            first: [0; N],
            suspended: [Self::IDLE; OPEN],
            frameless: 0,
            frames: [Frame::FREE; OPEN],
        }
    }

    /// The frame that the next call will have, if any is free.
    #[inline(always)]
    pub fn next_frame(&mut self) -> Option<&mut Frame<N>> {
        self.frames.get_mut(self.free)
    }

    /// The running context's innermost frame.
    #[inline(always)]
    pub fn innermost(&mut self) -> Option<&mut Frame<N>> {
        self.frames.get_mut(self.running.innermost.wrapping_sub(1))
    }

    /// The frames from `link` outwards, each with its link.
    #[inline(always)]
    fn outwards(&self, mut link: Link) -> impl Iterator<Item = (Link, &Frame<N>)> {
        core::iter::from_fn(move || {
            let frame = self.frames.get(link.wrapping_sub(1))?;
            Some((replace(&mut link, frame.outer), frame))
        })
    }

    /// Calls `visit` on the frames from `link` outwards, for as long as it returns true.
    #[inline(always)]
    fn visit(
        frames: &mut [Frame<N>],
        mut link: Link,
        mut visit: impl FnMut(&mut Frame<N>) -> bool,
    ) {
        while let Some(frame) = frames.get_mut(link.wrapping_sub(1)) {
            link = if visit(frame) { frame.outer } else { NO_FRAME };
        }
    }

    /// The running context, and then the suspended ones.
    #[inline(always)]
    fn contexts(&self) -> impl Iterator<Item = &Context<N>> {
        rolled(0..OPEN + 1)
            .map(|place| self.suspended.get(place.wrapping_sub(1)).unwrap_or(&self.running))
    }

    /// Calls `visit` on every open frame, with its context.
    pub fn for_each_open(&mut self, mut visit: impl FnMut(ContextId, &mut Frame<N>)) {
        for place in rolled(0..OPEN + 1) {
            let context = self.suspended.get(place).unwrap_or(&self.running);
            Self::visit(&mut self.frames, context.innermost, |frame| {
                visit(context.id, frame);
                true
            });
        }
    }

    /// Whether the running context is in a call of the region at `row`.
    #[inline(never)]
    pub fn is_inside(&self, row: usize) -> bool {
        self.outwards(self.running.innermost).any(|(_, frame)| frame.row == row)
    }

    /// How many frames the running context has.
    #[inline(always)]
    pub fn depth(&self) -> u8 {
        self.outwards(self.running.innermost).count().min(u8::MAX.into()) as u8
    }

    /// Opens the [next frame](Self::next_frame), with the counters that `read` gives. It changes
    /// nothing if there are none. Little follows `read`, since the region counts that.
    #[inline(always)]
    pub fn open(&mut self, read: impl FnOnce() -> Option<[u32; N]>) -> bool {
        let Some(frame) = self.frames.get_mut(self.free) else { return true };
        let (link, outer) = (self.free + 1, self.running.innermost);
        (self.running.innermost, self.free, frame.outer) =
            (link, link.wrapping_add(frame.skip), outer);
        let Some(now) = read() else {
            (self.running.innermost, self.free) = (outer, link - 1);
            return false;
        };
        (frame.start, self.last) = (sum(&now, &self.running.words), now);
        true
    }

    /// The counters at the last reading.
    #[inline(always)]
    pub fn last(&self) -> [u32; N] {
        self.last
    }

    #[inline(always)]
    pub fn note_reading(&mut self, now: [u32; N]) {
        self.last = now;
    }

    /// Ends the innermost call, which has no past, at the reading `now`. It gives the frame, whose
    /// `state` and `inner` the caller must clear, and the call's whole count.
    #[inline(always)]
    pub fn close_usual(&mut self, now: [u32; N]) -> Option<(&mut Frame<N>, [u32; N])> {
        let place = self.running.innermost.wrapping_sub(1);
        let frame = self.frames.get_mut(place)?;
        let whole = difference(&sum(&now, &self.running.words), &frame.start);
        (self.last, self.running.innermost) = (now, frame.outer);
        frame.skip = replace(&mut self.free, place).wrapping_sub(place + 1);
        if let Some(outer) = self.innermost() {
            outer.inner = sum(&outer.inner, &whole);
            outer.state |= state::HAS_INNER;
        }
        Some((self.frames.get_mut(place)?, whole))
    }

    /// Whether the open call with this key is recorded. `None` if there is no such call.
    #[inline]
    pub fn is_recorded(&self, key: usize) -> Option<bool> {
        self.find(key).map(|(.., frame)| frame.state & state::RECORDED != 0)
    }

    /// The latest open call with this key, with the place of its context in [`contexts`](Self::contexts).
    #[inline(never)]
    fn find(&self, key: usize) -> Option<(usize, Link, &Frame<N>)> {
        self.contexts().enumerate().find_map(|(place, context)| {
            let (link, frame) =
                self.outwards(context.innermost).find(|(_, frame)| frame.key == key)?;
            Some((place, link, frame))
        })
    }

    /// Ends any call, at the last reading.
    #[inline]
    pub fn close(&mut self, key: usize) -> Option<Ended<N>> {
        let (place, link, &Frame { row, name, outer, time, state, .. }) = self.find(key)?;
        let depth = self.outwards(outer).count().min(u8::MAX.into()) as u8;
        let (context, words) = match self.suspended.get_mut(place.wrapping_sub(1)) {
            Some(context) => (context, None),
            None => (&mut self.running, Some(self.last)),
        };
        let words = words.map_or(context.words, |last| sum(&last, &context.words));
        let hides_call = if self.frameless != 0 { state & state::HIDES_CALL } else { 0 };
        let mut counts = [CallCount::default(); N];
        // The whole counts of the nearest open frame inside, and of the nearest of the same region.
        let (mut inside, mut same_inside) = ([0u64; N], [0u64; N]);
        // This call's segments, which pass to the frame around it and to the nearest of its region.
        let (mut segments, mut same_segments) = ([0u64; N], [0u64; N]);
        let (mut next, mut is_past) = (context.innermost, false);
        while let Some(frame) = self.frames.get_mut(next.wrapping_sub(1)) {
            let current = replace(&mut next, frame.outer);
            let (is_it, is_outer) = (current == link, current == outer);
            let is_same = frame.row == row && crate::names::is_same(frame.name, name);
            if is_past && !is_outer && !is_same {
                continue;
            }
            frame.fold(&words);
            for (column, (past, count)) in
                rolled(frame.past.iter_mut().zip(&mut counts).enumerate())
            {
                let (Some(inside), Some(same_inside), Some(segment), Some(same_segment)) = (
                    inside.get_mut(column),
                    same_inside.get_mut(column),
                    segments.get_mut(column),
                    same_segments.get_mut(column),
                ) else {
                    break;
                };
                if is_past {
                    past.inner = past.inner.wrapping_add(if is_outer { *segment } else { 0 });
                    past.added = past.added.wrapping_add(if is_same { *same_segment } else { 0 });
                    continue;
                }
                *segment = past.whole.wrapping_sub(replace(inside, past.whole));
                if is_same {
                    *same_segment = past.whole.wrapping_sub(replace(same_inside, past.whole));
                    let new = same_segment.wrapping_sub(replace(&mut past.added, *same_segment));
                    count.added = count.added.wrapping_add(new);
                }
                if is_it {
                    (count.whole, count.own) = (past.whole, segment.wrapping_sub(past.inner));
                    (count.kind, count.own_kind) = (past.kind, past.own_kind);
                    if state & state::HIDES_CALL != 0 {
                        (count.own, count.own_kind) = (0, past.own_kind.max(Kind::AT_LEAST));
                    }
                    *past = Past::NONE;
                }
            }
            if is_outer {
                frame.state |= hides_call;
            }
            if is_past && is_same {
                break;
            }
            if frame.outer == link {
                frame.outer = outer;
            }
            if is_it {
                (frame.state, frame.name, is_past) = (0, None, true);
                frame.skip = replace(&mut self.free, link - 1).wrapping_sub(link);
            }
        }
        if context.innermost == link {
            context.innermost = outer;
        }
        let time = (state & state::RECORDED != 0).then_some(time);
        Some(Ended { counts, context: context.id, depth, row, name, time })
    }

    /// Lets the context `id` run, in which `read` gives the counters. If that fails it changes
    /// nothing. Between two contexts that are in no region, the PMU is left alone.
    #[inline(always)]
    pub fn resume(
        &mut self,
        id: ContextId,
        check: u32,
        read: impl FnOnce() -> Option<[u32; N]>,
    ) -> bool {
        let is_it = |context: &&mut Context<N>| context.id == id && context.innermost != NO_FRAME;
        let context = match self.suspended.iter_mut().find(is_it) {
            Some(context) => context,
            None if self.running.innermost == NO_FRAME || self.running.id == id => {
                self.running.id = id;
                return true;
            }
            // There is a free one, since each of the others and the running one holds a frame.
            None => match rolled(self.suspended.iter_mut()).find(|it| it.innermost == NO_FRAME) {
                Some(free) => free,
                None => return true,
            },
        };
        let Some(now) = read() else { return false };
        let (running, resumed) = (&mut self.running, difference(&context.words, &now));
        context.words = sum(&now, &replace(&mut running.words, resumed));
        (context.id, context.awaits, self.last) = (replace(&mut running.id, id), check, now);
        core::mem::swap(&mut context.innermost, &mut running.innermost);
        true
    }

    /// Ends an epoch: folds every open frame, and starts again from the PMU's `low_words`.
    ///
    /// Fast paths have shared the lap out up to the last reading. The rest is the running context's.
    #[inline]
    pub fn close_epoch(&mut self, lap: &Closing<'_, N>, low_words: [u32; N]) {
        let shared_out = difference(&self.last, &self.first);
        self.running.words = sum(&self.running.words, &self.last);
        self.running.awaits = lap.check;
        for place in rolled(0..OPEN + 1) {
            let context = self.suspended.get_mut(place).unwrap_or(&mut self.running);
            let verdict = if context.awaits == lap.check { lap.verdict } else { Kind::EXACT };
            let (words, mut is_innermost) = (replace(&mut context.words, [0; N]), true);
            Self::visit(&mut self.frames, context.innermost, |frame| {
                frame.fold(&words);
                frame.start = [0; N];
                frame.weaken(verdict);
                let rest = lap.values.iter().zip(&shared_out).zip(lap.kinds);
                for (past, ((value, shared_out), kind)) in rolled(frame.past.iter_mut().zip(rest)) {
                    if place == OPEN {
                        past.whole =
                            past.whole.wrapping_add(value.saturating_sub((*shared_out).into()));
                        past.kind = past.kind.max(*kind);
                        if is_innermost {
                            past.own_kind = past.own_kind.max(*kind);
                        }
                    }
                }
                is_innermost = false;
                true
            });
        }
        (self.first, self.last) = (low_words, low_words);
        self.running.words = difference(&[0; N], &low_words);
    }
}
