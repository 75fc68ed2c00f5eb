//! The open calls of every task, as linked frames in one pool.
//!
//! Each lap of the counters is added to exactly one frame, and a frame that ends hands what it
//! holds to the one around it. No count is ever subtracted from another, so lower bounds stay valid.

use core::iter::successors;

use pmu_traits::driver::rolled;
use pmu_traits::lap::Sums;

use super::link::Link;

/// A thread of execution, whose regions nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Context {
    pub kind: ContextKind,
    /// The task's number, or how many other handlers this one has interrupted.
    pub id: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum ContextKind {
    AnyTask = 0,
    Task,
    Interrupt,
}

impl Context {
    /// Every task, until the context-switch hook is first called.
    pub const ANY_TASK: Self = Self { kind: ContextKind::AnyTask, id: 0 };
}

/// What a guard needs to end its call. It has no padding, since the C API reads all of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Ticket {
    /// [`Link::NONE`] if the pool was empty, and only then do the other fields mean anything.
    pub frame: Link,
    pub row: Link,
    pub kind: ContextKind,
    pub id: usize,
    pub serial: [u8; 8],
}

const _: () = assert!(
    size_of::<Ticket>()
        == 2 * size_of::<Link>() + size_of::<ContextKind>() + size_of::<usize>() + 8
);

impl Ticket {
    /// For a call that came in the middle of another.
    pub const IGNORED: Self = Self {
        frame: Link::FREE,
        row: Link::NONE,
        kind: ContextKind::AnyTask,
        id: 0,
        serial: [0; 8],
    };
}

/// What a call has counted, apart from the open frames inside it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Held<const N: usize> {
    /// Counted while it was innermost.
    pub own: Sums<N>,
    /// Counted by calls inside it that have ended or have no frame.
    pub inside: Sums<N>,
}

impl<const N: usize> Held<N> {
    pub const ZERO: Self = Self { own: Sums::ZERO, inside: Sums::ZERO };

    pub fn add_to(&self, sums: &mut Sums<N>) {
        sums.add(&self.own);
        sums.add(&self.inside);
    }
}

/// While it is free, `held` is zero: ending a call takes the counts out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame<const N: usize> {
    pub held: Held<N>,
    pub context: Context,
    pub row: Link,
    /// How many frames are around it.
    pub depth: u16,
    /// The name of its span and when it was entered, if it is to be recorded.
    pub span: Option<&'static str>,
    pub start: u64,
    /// The frame around this one, or the next free frame.
    outer: Link,
    /// The frame inside this one, or [`Link::FREE`].
    inner: Link,
    /// How many frameless calls there had been when it was entered.
    serial: u64,
    /// Frameless calls that are open directly inside it.
    frameless: u32,
}

impl<const N: usize> Frame<N> {
    const UNUSED: Self = Self {
        held: Held::ZERO,
        context: Context::ANY_TASK,
        row: Link::NONE,
        depth: 0,
        span: None,
        start: 0,
        outer: Link::NONE,
        inner: Link::NONE,
        serial: 0,
        frameless: 0,
    };

    /// Whether a call that was entered later is still open inside it.
    #[inline(always)]
    pub fn ends_early(&self) -> bool {
        self.inner != Link::NONE
    }
}

#[repr(C)]
pub(super) struct Nest<const N: usize, const OPEN: usize> {
    context: Context,
    /// The innermost frame of `context`.
    innermost: Link,
    /// The first of the frames that have been used and are free again.
    free: Link,
    /// How many frames have ever been used.
    used: usize,
    frameless_calls: u64,
    /// Takes what is counted in no region. Nobody reads it.
    outside: Sums<N>,
    frames: [Frame<N>; OPEN],
}

impl<const N: usize, const OPEN: usize> Nest<N, OPEN> {
    pub const fn new() -> Self {
        const { assert!(OPEN <= Link::MOST, "OPEN is at most 65,534") };
        Self {
            context: Context::ANY_TASK,
            innermost: Link::NONE,
            free: Link::NONE,
            used: 0,
            frameless_calls: 0,
            outside: Sums::ZERO,
            frames: [Frame::UNUSED; OPEN],
        }
    }

    pub fn open_frames(&mut self) -> impl Iterator<Item = &mut Frame<N>> {
        rolled(self.frames.iter_mut().take(self.used)).filter(|frame| frame.inner != Link::FREE)
    }

    #[inline(always)]
    pub fn frame(&self, link: Link) -> Option<&Frame<N>> {
        self.frames.get(link.index())
    }

    #[inline(always)]
    fn frame_mut(&mut self, link: Link) -> Option<&mut Frame<N>> {
        self.frames.get_mut(link.index())
    }

    /// The frames around `frame`, from the nearest outwards.
    pub fn around(&self, frame: &Frame<N>) -> impl Iterator<Item = &Frame<N>> {
        successors(self.frame(frame.outer), |frame| self.frame(frame.outer))
    }

    /// The frames inside `frame`, from the nearest inwards.
    pub fn inside(&self, frame: &Frame<N>) -> impl Iterator<Item = &Frame<N>> {
        successors(self.frame(frame.inner), |frame| self.frame(frame.inner))
    }

    /// Whether the running context is in a region.
    #[inline(always)]
    pub fn is_counting(&self) -> bool {
        self.innermost != Link::NONE
    }

    /// Where the work of the running context is counted.
    #[inline(always)]
    pub fn account(&mut self) -> &mut Sums<N> {
        match self.frames.get_mut(self.innermost.index()) {
            Some(Frame { held, frameless: 0, .. }) => &mut held.own,
            Some(Frame { held, .. }) => &mut held.inside,
            None => &mut self.outside,
        }
    }

    #[inline(always)]
    pub fn innermost_of(&self, context: Context) -> Link {
        let is_it = |frame: &Frame<N>| frame.inner == Link::NONE && frame.context == context;
        // Backwards, since inner frames are usually taken later.
        let used = self.frames.get(..self.used).unwrap_or_default();
        used.iter().rposition(is_it).map_or(Link::NONE, Link::to)
    }

    #[inline(always)]
    pub fn resume(&mut self, context: Context, innermost: Link) {
        (self.context, self.innermost) = (context, innermost);
    }

    #[inline(always)]
    pub fn open(&mut self, row: Link, span: Option<&'static str>, start: u64) -> Ticket {
        if self.free == Link::NONE && !self.free_another() {
            return self.open_frameless(row);
        }
        let (link, outer) = (self.free, self.innermost);
        let depth = self.frame_mut(outer).map_or(0, |outer| {
            outer.inner = link;
            outer.depth.wrapping_add(1)
        });
        if let Some(frame) = self.frames.get_mut(link.index()) {
            (self.free, self.innermost) = (frame.outer, link);
            (frame.context, frame.row, frame.depth) = (self.context, row, depth);
            (frame.span, frame.start) = (span, start);
            (frame.outer, frame.inner) = (outer, Link::NONE);
            (frame.serial, frame.frameless) = (self.frameless_calls, 0);
        }
        Ticket { frame: link, ..Ticket::IGNORED }
    }

    #[inline(always)]
    fn free_another(&mut self) -> bool {
        let has_one = self.used < OPEN;
        if has_one {
            self.free = Link::to(self.used);
            self.used += 1;
        }
        has_one
    }

    #[inline(always)]
    fn open_frameless(&mut self, row: Link) -> Ticket {
        if let Some(host) = self.frame_mut(self.innermost) {
            host.frameless = host.frameless.saturating_add(1);
        }
        self.frameless_calls = self.frameless_calls.wrapping_add(1);
        let serial = self.frameless_calls.to_ne_bytes();
        Ticket { frame: Link::NONE, row, kind: self.context.kind, id: self.context.id, serial }
    }

    /// Lets a frame that ends early hold what the frames inside it have counted so far. They will
    /// hand that on themselves, so the frame around it is left owing as much, until the close.
    #[cold]
    pub fn gather_inner(&mut self, link: Link) {
        let Some(&Frame { outer, inner, .. }) = self.frame(link) else { return };
        let (mut gathered, mut next) = (Sums::ZERO, inner);
        while let Some(frame) = self.frame_mut(next) {
            frame.held.add_to(&mut gathered);
            frame.depth = frame.depth.wrapping_sub(1);
            next = frame.inner;
        }
        if let Some(frame) = self.frame_mut(link) {
            frame.held.inside.add(&gathered);
        }
        if let Some(inner) = self.frame_mut(inner) {
            inner.outer = outer;
        }
        if let Some(outer) = self.frame_mut(outer) {
            for (sum, owed) in rolled(outer.held.inside.values.iter_mut().zip(&gathered.values)) {
                *sum = sum.wrapping_sub(*owed);
            }
        }
    }

    /// Frees a frame. The caller must move what it held to the second part of the result.
    #[inline(always)]
    pub fn close(&mut self, link: Link) -> Option<(&mut Held<N>, &mut Sums<N>)> {
        let frame = self.frames.get_mut(link.index())?;
        let (outer, inner) = (frame.outer, frame.inner);
        (frame.outer, frame.inner, self.free) = (self.free, Link::FREE, link);
        if self.innermost == link {
            self.innermost = outer;
        }
        if outer == Link::NONE {
            return Some((&mut self.frames.get_mut(link.index())?.held, &mut self.outside));
        }
        let [frame, outer] = self.frames.get_disjoint_mut([link.index(), outer.index()]).ok()?;
        (outer.inner, outer.frameless) = (inner, outer.frameless.saturating_add(frame.frameless));
        Some((&mut frame.held, &mut outer.held.inside))
    }

    /// Its host is the last frame entered before it that is still open.
    #[inline(always)]
    pub fn close_frameless(&mut self, context: Context, serial: u64) {
        let mut host: Option<&mut Frame<N>> = None;
        for frame in self.open_frames() {
            let is_later = host.as_ref().is_none_or(|host| frame.depth > host.depth);
            if frame.context == context && frame.serial < serial && is_later {
                host = Some(frame);
            }
        }
        if let Some(host) = host {
            host.frameless = host.frameless.saturating_sub(1);
        }
    }
}
