//! What entries, exits and switches do, under the lock.

use core::mem::{ManuallyDrop, replace, take};

use pmu_capture::Exclusive;
use pmu_capture::track::{CallCount, Counted};
use pmu_traits::driver::{differences, keep_rolled};
use pmu_traits::ledger::Mark;
use pmu_traits::source::{Checked, Edge, Listener, RegionSource};
use pmu_traits::{Clock, Kind, Selection, TryCell};

use super::RegionStatus;
use super::nest::{Context, ContextKind, Frame, Leaf, Link, NO_KEY, Nest, UNRECORDED};
use super::recording::{Recording, call};
use super::row::Row;
use crate::RegionName;
use crate::names::{Entry, Names, is_same};

/// The key of a call that has no frame.
const FRAMELESS: usize = 1;
/// The key of a call that came in the middle of another, and was ignored.
pub(super) const IGNORED: usize = 2;

// The fields of the fast paths come first, so that short offsets reach them.
#[repr(C)]
pub(super) struct State<S, const N: usize, const NAMES: usize, const OPEN: usize, C>
where
    S: RegionSource<N> + 'static,
{
    /// What the fast paths read the source through, so that they take no lock of its own.
    pub hold: Option<S::Hold>,
    /// How many handlers are running. It is beside the leaf's key, so that a switch tests both at once.
    interrupts: usize,
    pub leaf: Leaf<N>,
    /// The task that runs, or that will when the interrupts return.
    pub task: Context,
    /// Only a `static` records, and so nothing need ever drop this.
    pub recording: ManuallyDrop<TryCell<Recording<S, N, NAMES, OPEN, C>>>,
    pub nest: Nest<S::Words, N, OPEN>,
    pub table: Names<Row<N>, NAMES>,
    pub source: Option<&'static S>,
    /// The regions that have this state.
    pub holder: Option<&'static dyn Listener>,
    /// The source's epoch in which the fast paths may read it.
    pub epoch: u32,
    /// The source's totals at the start of the epoch.
    pub mark: Mark<S::Value, N>,
    pub checked: Checked,
    /// The device's name and its events.
    pub described: TryCell<(&'static str, Selection<S::Event, N>)>,
    /// Whether the last reading failed, which also spoils the lap after it.
    pub unread: bool,
    pub status: RegionStatus,
    /// What an empty region counts, once that has been measured.
    pub overhead: TryCell<[Option<u32>; N]>,
}

/// What an exit did, in one word so that it takes one register.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Exit(usize);

impl Exit {
    pub const DONE: Self = Self(0);
    /// No open call has the key.
    pub const UNKNOWN: Self = Self(1);

    /// It wrote a span of the region at `row`, after which the ring needs tending.
    #[inline]
    pub fn recorded(row: usize) -> Self {
        Self(row.wrapping_add(2))
    }

    #[inline]
    pub fn row_to_tend(self) -> Option<usize> {
        self.0.checked_sub(2)
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> State<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    pub const fn new() -> Self {
        Self {
            hold: None,
            source: None,
            holder: None,
            epoch: 0,
            leaf: Leaf { key: NO_KEY, row: 0, time: 0, start: [0; N] },
            task: Context::ANY_TASK,
            recording: ManuallyDrop::new(TryCell::empty()),
            table: Names::new(Row::EMPTY),
            nest: Nest::new(),
            mark: Mark::ORIGIN,
            checked: Checked { epoch: 0, unconfirmed: 0, awaits_stream: false },
            described: TryCell::empty(),
            unread: false,
            interrupts: 0,
            status: RegionStatus::CLEAR,
            overhead: TryCell::empty(),
        }
    }

    /// A reading for a slow path. It takes the hold back, which a span inside a call takes away.
    #[inline(never)]
    fn peek_rarely(&mut self, edge: Edge) -> Option<[u32; N]> {
        if self.hold.is_none() {
            self.seize_source();
            self.resume_fast_paths();
        }
        S::peek(self.hold.as_mut()?, edge)
    }

    /// Counts up to `now` if the source vouches for that reading, and otherwise polls it.
    fn catch_up(&mut self, lock: Exclusive<'_>, now: Option<&[u32; N]>) {
        match now.filter(|_| self.hold.as_mut().is_some_and(S::rules_out_wraps)) {
            Some(now) if S::NEEDS_CHECKS => self.nest.count(now),
            Some(_) => {}
            None => self.read(lock),
        }
    }

    /// Takes the hold whatever the epoch, for a check.
    #[inline(never)]
    pub fn seize_source(&mut self) {
        if self.hold.is_none()
            && let Some((source, holder)) = self.source.zip(self.holder)
        {
            self.hold = source.hold(holder);
        }
    }

    /// Keeps the hold only if the fast paths may read through it.
    #[inline]
    pub fn resume_fast_paths(&mut self) {
        self.hold.take_if(|hold| !S::enter_epoch(hold, self.epoch));
    }

    #[inline]
    pub fn compare_clocks(&mut self) {
        if let Some(compare) = self.recording.get_mut().map(|it| it.compare_clocks) {
            compare(self);
        }
    }

    /// Gives the key by which the call is ended: `key`, or else one of its own. It is [`NO_KEY`]
    /// if `name` is not text.
    #[inline(always)]
    pub fn enter(
        &mut self,
        lock: Exclusive<'_>,
        name: impl RegionName,
        key: Option<usize>,
    ) -> usize {
        match self.table.recall(name.identity()) {
            Some((row, entry))
                if self.leaf.key | entry.value.obstacles() == 0 && self.nest.room() != 0 =>
            {
                self.leaf.row = row
            }
            _ => {
                if let Some(key) = self.make_way(name) {
                    return key;
                }
            }
        }
        // No caller's key can be an address inside this.
        let key = key.unwrap_or(core::ptr::from_mut(self).addr().wrapping_add(self.nest.room()));
        self.leaf.key = key;
        let mut edge = Edge::Entry;
        if let Some(recording) = self.recording.get_mut() {
            self.leaf.time = recording.track.now();
            if self.leaf.time < recording.source_deadline {
                edge = Edge::Untimed;
            }
        }
        // Little follows the reading, since the region counts that.
        match self.hold.as_mut().and_then(|hold| S::peek(hold, edge)) {
            Some(now) => self.leaf.start = now,
            None => self.enter_slowly(lock),
        }
        key
    }

    /// Gives a new leaf its row and a free frame, or else gives the key of a call that has none.
    #[cold]
    #[inline(never)]
    fn make_way(&mut self, name: impl RegionName) -> Option<usize> {
        self.settle();
        let (row, rowless) = match self.table.search(name.identity()) {
            Some(row) => (row, None),
            None => {
                let Some(text) = name.text() else { return Some(NO_KEY) };
                // A reset may have freed a row, but calls inside a rowless one must match it.
                let is_rowless = self.nest.open().any(|frame| is_same(frame.name, Some(text)));
                let row = if is_rowless { None } else { self.table.add(name.identity(), text) };
                row.map_or((NAMES, Some(text)), |row| (row, None))
            }
        };
        let needs_frame = self.table.entries.get(row).is_some_and(|Entry { value, .. }| {
            value.obstacles() != 0 && (value.is_wide() || self.nest.is_inside(row))
        });
        self.leaf.row = if needs_frame { NAMES } else { row };
        let Some(frame) = self.nest.make_room() else {
            self.enter_frameless(row);
            return Some(FRAMELESS);
        };
        (frame.row, frame.name) = (row, rowless);
        None
    }

    #[cold]
    #[inline(never)]
    fn enter_slowly(&mut self, lock: Exclusive<'_>) {
        self.leaf.start = self.peek_rarely(Edge::Entry).unwrap_or_else(|| {
            let key = take(&mut self.leaf.key);
            self.read(lock);
            self.leaf.key = key;
            // A second reading leaves the check out of the region.
            self.peek_rarely(Edge::Entry).unwrap_or(self.nest.last())
        });
    }

    /// Counts the call at once, since nothing will measure it.
    #[inline]
    fn enter_frameless(&mut self, row: usize) {
        self.nest.frameless = self.nest.frameless.saturating_add(1);
        self.status.calls_too_deep = self.status.calls_too_deep.saturating_add(1);
        self.nest.innermost().into_iter().for_each(|host| host.hides_call = true);
        self.recording.get_mut().into_iter().for_each(|recording| recording.track.lose());
        if let Some(entry) = self.table.entries.get_mut(row) {
            entry.value.add_unmeasured();
        }
    }

    /// Gives any leaf a frame.
    #[inline(never)]
    pub fn settle(&mut self) {
        if self.leaf.key == NO_KEY {
            return;
        }
        if S::NEEDS_CHECKS {
            self.nest.count(&self.leaf.start);
        }
        if let Some(frame) = self.nest.settle(&mut self.leaf) {
            if self.recording.get_mut().is_none() {
                frame.time = UNRECORDED;
            }
            if self.leaf.row < NAMES {
                (frame.row, frame.name) = (self.leaf.row, None);
            }
            if let Some(Entry { value: row, .. }) = self.table.entries.get_mut(frame.row) {
                row.note_frame();
            }
        }
    }

    #[inline(always)]
    pub fn exit(&mut self, lock: Exclusive<'_>, key: usize) -> Exit {
        let Some(now) = self.hold.as_mut().and_then(|hold| S::peek(hold, Edge::Untimed)) else {
            return self.exit_frame(lock, key, None);
        };
        let whole = if S::NEEDS_CHECKS { differences(&self.leaf.start, now) } else { [0; N] };
        self.exit_leaf(lock, key, &whole).unwrap_or_else(|| self.exit_frame(lock, key, Some(whole)))
    }

    /// It changes nothing unless the call is the leaf, and any span of it has a place ready.
    #[inline(always)]
    fn exit_leaf(&mut self, lock: Exclusive<'_>, key: usize, whole: &[u32; N]) -> Option<Exit> {
        let (place, hold) = (self.leaf.row, self.hold.as_mut()?);
        let entry = self.table.entries.get_mut(place).filter(|_| self.leaf.key == key)?;
        let mut exit = Exit::DONE;
        if let Some(recording) = self.recording.get_mut() {
            let times = self.leaf.time..recording.track.now();
            let is_timed = times.end < recording.source_deadline || S::rules_out_wraps(hold);
            let track = is_timed.then_some(&mut recording.track)?;
            let depth = self.nest.innermost().map_or(0, |outer| Frame::depth_inside(outer));
            let call = call(self.nest.running.number, self.task, place, depth, times);
            if track.try_short(lock, &call, whole)? || entry.round != track.round() {
                exit = Exit::recorded(place);
            }
        } else if !S::rules_out_wraps(hold) {
            return None;
        }
        (self.leaf.key, entry.value.awaits) = (NO_KEY, self.nest.check);
        if let Some(outer) = self.nest.innermost() {
            outer.add_leaf(whole);
        }
        entry.value.add_leaf(whole, &mut self.nest.leaps);
        Some(exit)
    }

    /// `counted` is what has been read, if anything, less the counters at the last leaf's entry.
    #[cold]
    #[inline(never)]
    fn exit_frame(&mut self, lock: Exclusive<'_>, key: usize, counted: Option<[u32; N]>) -> Exit {
        let mut now = counted;
        match &mut now {
            Some(now) => now.iter_mut().zip(&self.leaf.start).for_each(|(now, start)| {
                keep_rolled();
                *now = now.wrapping_add(*start);
            }),
            None => now = self.peek_rarely(Edge::Untimed),
        }
        self.settle();
        let Some(link) = self.nest.find(key) else {
            let frameless = self.nest.frameless.checked_sub(1).filter(|_| key != IGNORED);
            let Some(frameless) = frameless else { return Exit::UNKNOWN };
            self.nest.frameless = frameless;
            return Exit::DONE;
        };
        self.catch_up(lock, now.as_ref());
        self.close(lock, link).unwrap_or(Exit::DONE)
    }

    /// It is apart so that its counts are not on the stack during a check.
    #[inline(never)]
    fn close(&mut self, lock: Exclusive<'_>, link: Link) -> Option<Exit> {
        let overlaps = self.nest.close(link)?;
        let &mut Frame { row, time, .. } = self.nest.frame(link)?;
        let row = self.table.entries.get_mut(row).map(|entry| &mut entry.value);
        let is_alone = row.as_ref().is_some_and(|row| row.obstacles() == 1);
        let words = if S::NEEDS_CHECKS && is_alone && !overlaps {
            self.nest.take_words(link)
        } else {
            None
        };
        let mut counts;
        let counted = match (&words, row) {
            (Some(words), Some(row)) => {
                row.add_plain(words, self.nest.check);
                Counted::Words(words)
            }
            (_, row) => {
                counts = [CallCount::default(); N];
                self.nest.take_counts(link, [overlaps, is_alone], &mut counts)?;
                let without_row = &mut self.status.calls_without_row;
                match row {
                    Some(row) => row.add(&counts, self.nest.check),
                    None => *without_row = without_row.saturating_add(1),
                }
                Counted::Any(&counts)
            }
        };
        let write = self.recording.get_mut().filter(|_| time != UNRECORDED)?.write;
        Some(write(self, lock, link, overlaps, counted))
    }

    #[inline(always)]
    pub fn switch_to(&mut self, lock: Exclusive<'_>, number: usize) {
        let is_done = (self.leaf.key ^ NO_KEY) | self.interrupts == 0
            && self.nest.switch_quickly::<S>(number, &mut self.hold);
        if !is_done {
            self.switch_rarely(lock, number);
        }
    }

    #[cold]
    #[inline(never)]
    fn switch_rarely(&mut self, lock: Exclusive<'_>, number: usize) {
        let task = Context { number, kind: ContextKind::Task };
        if self.interrupts == 0 {
            self.resume(lock, task);
        }
        if replace(&mut self.task, task).kind == ContextKind::AnyTask {
            self.status.includes_preemption = self.table.has_names();
            // Their task may run again, and will not be recognised.
            let orphans = self.nest.open().filter(|frame| frame.context == Context::ANY_TASK);
            orphans.for_each(|frame| frame.weaken(Kind::AT_LEAST));
        }
    }

    pub fn enter_interrupt(&mut self, lock: Exclusive<'_>) {
        if self.interrupts == 0 {
            self.task = self.nest.running;
        }
        self.resume(lock, handler(self.interrupts));
        self.interrupts = self.interrupts.wrapping_add(1);
    }

    pub fn leave_interrupt(&mut self, lock: Exclusive<'_>) {
        self.interrupts = self.interrupts.wrapping_sub(1);
        self.resume(lock, self.interrupts.checked_sub(1).map_or(self.task, handler));
    }

    #[inline(never)]
    fn resume(&mut self, lock: Exclusive<'_>, context: Context) {
        self.settle();
        let top = self.nest.top_of(context);
        // Between two contexts that are in no region, the PMU is left alone.
        if !self.nest.is_innermost(top) {
            let now = self.peek_rarely(Edge::Untimed);
            self.catch_up(lock, now.as_ref());
        }
        self.nest.resume(context, top);
    }
}

/// The context of a handler that has interrupted this many others.
fn handler(level: usize) -> Context {
    Context { kind: ContextKind::Interrupt, number: !level }
}
