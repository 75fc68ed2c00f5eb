//! The open calls of every task, as linked frames in one pool.
//!
//! Each lap of the counters is added to exactly one frame, and a frame that ends hands what it
//! holds to the one around it. Nothing is ever subtracted, so lower bounds stay valid.

use super::amounts::Amounts;

/// No frame. It is out of range, so one bounds check also tests for it.
const NONE: usize = usize::MAX;

/// A thread of execution, whose regions nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    /// Every task, until the context-switch hook is first called.
    AnyTask,
    Task(usize),
    /// An interrupt handler, and how many others it has interrupted.
    Interrupt(u32),
}

/// What a guard needs to end its call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ticket {
    Frame(usize),
    /// The pool was empty.
    Frameless {
        context: Context,
        serial: u64,
        row: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Frame<const N: usize> {
    /// `None` while the frame is free.
    pub context: Option<Context>,
    pub row: Option<usize>,
    /// When it was entered, if it is to be recorded.
    pub start: Option<u64>,
    /// The frame around this one, or the next free frame.
    outer: usize,
    inner: usize,
    /// Its place in the order of entry.
    serial: u64,
    /// Frameless calls that are open directly inside it.
    frameless: u32,
    /// Counted while it was innermost.
    pub own: Amounts<N>,
    /// `own`, and the counts of calls inside it that have ended or have no frame.
    pub held: Amounts<N>,
}

impl<const N: usize> Frame<N> {
    /// Whether a call that was entered later is still open inside it.
    #[inline(always)]
    pub fn ends_early(&self) -> bool {
        self.inner != NONE
    }
}

pub(super) struct Nest<const N: usize, const OPEN: usize> {
    frames: [Frame<N>; OPEN],
    free: usize,
    context: Context,
    /// The innermost frame of `context`.
    innermost: usize,
    entries: u64,
}

impl<const N: usize, const OPEN: usize> Nest<N, OPEN> {
    pub const fn new() -> Self {
        let mut frames = [Frame {
            context: None,
            row: None,
            start: None,
            outer: NONE,
            inner: NONE,
            serial: 0,
            frameless: 0,
            own: Amounts::ZERO,
            held: Amounts::ZERO,
        }; OPEN];
        let (mut rest, mut next): (&mut [Frame<N>], _) = (&mut frames, 1);
        while let [frame, later @ ..] = rest {
            frame.outer = next;
            (rest, next) = (later, next + 1);
        }
        Self { frames, free: 0, context: Context::AnyTask, innermost: NONE, entries: 0 }
    }

    pub fn open_calls(&self) -> usize {
        self.frames.iter().filter(|frame| frame.context.is_some()).count()
    }

    #[inline(always)]
    pub fn frame(&self, slot: usize) -> Option<&Frame<N>> {
        self.frames.get(slot)
    }

    /// The frames around the one in `slot`, from the nearest outwards.
    pub fn around(&self, slot: usize) -> impl Iterator<Item = &Frame<N>> {
        core::iter::successors(self.frame(slot), |frame| self.frame(frame.outer)).skip(1)
    }

    /// The frame in `slot`, and then those inside it.
    pub fn inwards_from(&self, slot: usize) -> impl Iterator<Item = &Frame<N>> {
        core::iter::successors(self.frame(slot), |frame| self.frame(frame.inner))
    }

    /// All that the call in `slot` has counted.
    pub fn whole(&self, slot: usize) -> Amounts<N> {
        let mut whole = Amounts::ZERO;
        self.inwards_from(slot).for_each(|part| whole.add(&part.held));
        whole
    }

    pub fn forget_starts(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.start = None);
    }

    /// Whether the running context is in a region.
    #[inline(always)]
    pub fn is_counting(&self) -> bool {
        self.innermost < OPEN
    }

    /// Gives `lap` to the running context.
    #[inline(always)]
    pub fn credit(&mut self, lap: &Amounts<N>) {
        if let Some(frame) = self.frames.get_mut(self.innermost) {
            frame.held.add(lap);
            if frame.frameless == 0 {
                frame.own.add(lap);
            }
        }
    }

    /// Weakens the counts of the open frames that `affected` picks by their context.
    #[cold]
    pub fn weaken(&mut self, by: &Amounts<N>, affected: impl Fn(Context) -> bool) {
        for frame in self.frames.iter_mut().filter(|frame| frame.context.is_some_and(&affected)) {
            frame.own.add(by);
            frame.held.add(by);
        }
    }

    #[inline(always)]
    pub fn innermost_of(&self, context: Context) -> Option<usize> {
        self.frames.iter().position(|frame| frame.context == Some(context) && frame.inner == NONE)
    }

    #[inline(always)]
    pub fn resume(&mut self, context: Context, innermost: Option<usize>) {
        (self.context, self.innermost) = (context, innermost.unwrap_or(NONE));
    }

    #[inline(always)]
    pub fn open(&mut self, row: Option<usize>, start: Option<u64>) -> Ticket {
        self.entries = self.entries.wrapping_add(1);
        let (slot, outer, serial) = (self.free, self.innermost, self.entries);
        let Some(frame) = self.frames.get_mut(slot) else {
            if let Some(host) = self.frames.get_mut(outer) {
                host.frameless = host.frameless.saturating_add(1);
            }
            return Ticket::Frameless { context: self.context, serial, row };
        };
        (self.free, self.innermost) = (frame.outer, slot);
        (frame.context, frame.row, frame.start) = (Some(self.context), row, start);
        (frame.outer, frame.inner, frame.serial, frame.frameless) = (outer, NONE, serial, 0);
        frame.own.clear();
        frame.held.clear();
        if let Some(outer) = self.frames.get_mut(outer) {
            outer.inner = slot;
        }
        Ticket::Frame(slot)
    }

    #[inline(always)]
    pub fn close(&mut self, slot: usize) {
        let Some(frame) = self.frames.get_mut(slot) else { return };
        let (outer, inner) = (frame.outer, frame.inner);
        (frame.context, frame.outer, self.free) = (None, self.free, slot);
        if let Ok([frame, outer]) = self.frames.get_disjoint_mut([slot, outer]) {
            outer.held.add(&frame.held);
            outer.frameless = outer.frameless.saturating_add(frame.frameless);
            outer.inner = inner;
        }
        if let Some(inner) = self.frames.get_mut(inner) {
            inner.outer = outer;
        }
        if self.innermost == slot {
            self.innermost = outer;
        }
    }

    /// Its host is the last frame entered before it that is still open.
    #[cold]
    pub fn close_frameless(&mut self, context: Context, serial: u64) {
        let earlier =
            |frame: &&mut Frame<N>| frame.context == Some(context) && frame.serial < serial;
        if let Some(host) = self.frames.iter_mut().filter(earlier).max_by_key(|frame| frame.serial)
        {
            host.frameless = host.frameless.saturating_sub(1);
        }
    }
}
