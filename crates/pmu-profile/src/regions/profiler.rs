//! What entries, exits and switches do, under the lock.

use core::mem::replace;

use critical_section::CriticalSection;
use pmu_capture::Recorder;
use pmu_capture::record::{DeviceName, EventId, SpanRecord};
use pmu_traits::driver::rolled;
use pmu_traits::lap::{Lap, LapSource, Mark, Sums};
use pmu_traits::{Clock, Count, Maybe, Reason, Unit};

use super::link::Link;
use super::nest::{Context, ContextKind, Held, Nest, Ticket};
use super::report::{RegionCounts, RegionStatus};
use super::table::Table;

// The large fields come last, so that short offsets reach the others.
#[repr(C)]
pub(super) struct Profiler<S, const N: usize, const NAMES: usize, const OPEN: usize, C>
where
    S: LapSource<N> + ?Sized + 'static,
{
    /// What is counted, and its last reading.
    source: Maybe<(&'static S, Mark<S::Value, N>)>,
    /// Whether the last entry, exit or switch had no reading.
    unread: bool,
    /// The task that runs, or that will when the interrupts return.
    task: Context,
    interrupts: usize,
    recorder: Maybe<Recorder<C>>,
    pub status: RegionStatus,
    /// Each event with its column in `nest` and `table`, and the same for a span.
    events: [Maybe<(S::Event, usize)>; N],
    ids: [(EventId, usize); N],
    event_count: usize,
    device: Option<&'static str>,
    nest: Nest<N, OPEN>,
    pub table: Table<N, NAMES>,
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Profiler<S, N, NAMES, OPEN, C>
where
    S: LapSource<N> + ?Sized,
{
    pub const fn new() -> Self {
        Self {
            source: Maybe::Empty,
            unread: false,
            task: Context::ANY_TASK,
            interrupts: 0,
            recorder: Maybe::Empty,
            status: RegionStatus::CLEAR,
            events: [Maybe::Empty; N],
            ids: [(EventId { code: 0, variant: 0, unit: Unit::Events }, 0); N],
            event_count: 0,
            device: None,
            nest: Nest::new(),
            table: Table::new(),
        }
    }

    pub fn count(&mut self, source: &'static S) {
        if self.source.as_ref().is_some() {
            self.spoil();
        }
        self.source = Maybe::Full((source, Mark::default()));
    }

    #[inline(always)]
    pub fn enter(&mut self, section: CriticalSection<'_>, name: &'static str) -> Ticket {
        self.lap(section);
        let row = self.table.begin_call(name);
        let (span, start) = match &mut self.recorder {
            Maybe::Full(recorder) => (Some(name), recorder.now()),
            Maybe::Empty => (None, 0),
        };
        self.nest.open(row, span, start)
    }

    #[inline(always)]
    pub fn exit(&mut self, section: CriticalSection<'_>, ticket: &Ticket) {
        self.lap(section);
        let link = ticket.frame;
        let Some(frame) = self.nest.frame(link) else { return self.end_unobserved(ticket) };
        let (row, is_recorded) = (frame.row, frame.span.is_some());
        if frame.ends_early() || self.table.row(row).is_some_and(|row| row.open > 1) {
            self.allow_for_overlap(link);
        }
        if is_recorded {
            self.record(link);
        }
        let Some((held, outer)) = self.nest.close(link) else { return };
        match self.table.row(row) {
            Some(row) => row.end_call(held, outer),
            None => end_rowless(&mut self.status, held, outer),
        }
    }

    /// Allows for recursion, and for exits out of order.
    #[inline(never)]
    fn allow_for_overlap(&mut self, link: Link) {
        let Some(frame) = self.nest.frame(link) else { return };
        if let Some(row) = self.table.row(frame.row) {
            // What another open call of this region also covers is left for that call to add.
            let mut covered = self.nest.around(frame).any(|outer| outer.row == frame.row);
            if covered {
                row.repeat(&frame.held);
            }
            for part in self.nest.inside(frame) {
                covered |= part.row == frame.row;
                if covered {
                    row.repeat(&part.held);
                }
            }
        }
        if frame.ends_early() {
            self.nest.gather_inner(link);
        }
    }

    #[cold]
    #[inline(never)]
    fn end_unobserved(&mut self, ticket: &Ticket) {
        let &Ticket { kind, id, serial, row, .. } = ticket;
        self.nest.close_frameless(Context { kind, id }, u64::from_ne_bytes(serial));
        self.status.calls_too_deep = self.status.calls_too_deep.saturating_add(1);
        if let Some(row) = self.table.row(row) {
            let (mut held, mut nowhere) = (Held::ZERO, Sums::ZERO);
            held.own.bound();
            row.end_call(&mut held, &mut nowhere);
        }
    }

    #[inline(never)]
    fn record(&mut self, link: Link) {
        let unproven = self.unproven();
        let (Maybe::Full(recorder), Some(frame)) = (&mut self.recorder, self.nest.frame(link))
        else {
            return;
        };
        let span = SpanRecord {
            name: frame.span.unwrap_or_default(),
            device: DeviceName(self.device.unwrap_or_default()),
            task: match frame.context {
                Context { kind: ContextKind::Interrupt, id } => u32::MAX - id as u32,
                Context { id, .. } => id as u32,
            },
            depth: frame.depth.try_into().unwrap_or(u8::MAX),
            includes_preemption: self.task.kind == ContextKind::AnyTask
                || frame.context.kind == ContextKind::AnyTask,
            start: frame.start,
            end: recorder.now(),
        };
        let Held { own, inside } = &frame.held;
        let mut weakened;
        let kinds = if inside.is_exact() {
            own
        } else {
            weakened = *own;
            weakened.weaken_like(inside);
            &weakened
        };
        let count = |column: usize| -> Count {
            let parts = own.values.get(column).zip(inside.values.get(column));
            let value = parts.map_or(0, |(own, inside)| own.wrapping_add(*inside));
            match (kinds.qualify(column, value), unproven) {
                // A reader takes this reason for a zero once the proof has come.
                (Count::Exact(_), Some(reason)) => Count::Unavailable(reason),
                (count, _) => count,
            }
        };
        let ids = self.ids.get(..self.event_count).unwrap_or_default();
        recorder.span(&span, ids.iter().map(|&(id, column)| (id, count(column))));
    }

    #[inline(always)]
    fn unproven(&self) -> Option<Reason> {
        self.source.as_ref()?.0.unproven()
    }

    #[inline(always)]
    pub fn switch_to(&mut self, section: CriticalSection<'_>, task: usize) {
        if self.task.kind == ContextKind::AnyTask {
            self.begin_telling_tasks_apart();
        }
        self.task = Context { kind: ContextKind::Task, id: task };
        if self.interrupts == 0 {
            self.resume(section, self.task);
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_telling_tasks_apart(&mut self) {
        self.status.includes_preemption = self.table.rows().any(|row| row.name.is_some());
        // Their task may run again, and will not be recognised.
        for frame in self.nest.open_frames().filter(|frame| frame.context == Context::ANY_TASK) {
            frame.held.own.bound();
        }
    }

    pub fn enter_interrupt(&mut self, section: CriticalSection<'_>) {
        self.resume(section, Context { kind: ContextKind::Interrupt, id: self.interrupts });
        self.interrupts = self.interrupts.wrapping_add(1);
    }

    pub fn leave_interrupt(&mut self, section: CriticalSection<'_>) {
        self.interrupts = self.interrupts.wrapping_sub(1);
        let handler = |id| Context { kind: ContextKind::Interrupt, id };
        self.resume(section, self.interrupts.checked_sub(1).map_or(self.task, handler));
    }

    #[inline(never)]
    fn resume(&mut self, section: CriticalSection<'_>, context: Context) {
        let next = self.nest.innermost_of(context);
        // Between two contexts that are in no region, the PMU is left alone.
        if self.nest.is_counting() || next != Link::NONE {
            self.lap(section);
        }
        self.nest.resume(context, next);
    }

    /// Takes a reading, and gives what was counted since the last one to the running context.
    #[inline(never)]
    fn lap(&mut self, section: CriticalSection<'_>) {
        let lap = match &mut self.source {
            Maybe::Full((source, mark)) => source.add_lap(section, mark, self.nest.account()),
            Maybe::Empty => Lap::Failed,
        };
        if lap != Lap::Added || self.unread {
            self.allow_for_lap(lap);
        }
    }

    #[cold]
    #[inline(never)]
    fn allow_for_lap(&mut self, lap: Lap) {
        // A failed reading spoils the laps on both sides of it.
        if replace(&mut self.unread, lap == Lap::Failed) || lap == Lap::Failed {
            self.nest.account().spoil(Reason::ReadFailed);
        }
        if lap != Lap::Added {
            self.learn_events();
        }
    }

    /// Counts of other events must not appear under the names of these.
    #[inline(always)]
    fn learn_events(&mut self) {
        let &Maybe::Full((source, _)) = &self.source else { return };
        let device = source.device();
        if device.is_empty() {
            return;
        }
        let (mut changed, mut count) = (false, 0);
        for (position, (known, id)) in rolled(self.events.iter_mut().zip(&mut self.ids).enumerate())
        {
            let placed = source.event(position);
            changed |= known.as_ref() != placed.as_ref();
            *known = placed.map_or(Maybe::Empty, Maybe::Full);
            if let Some((event, column)) = placed {
                (*id, count) = ((EventId::of(&event), column), position + 1);
            }
        }
        self.event_count = count;
        if self.device.replace(device).is_some() && changed {
            self.spoil();
        }
    }

    #[cold]
    #[inline(never)]
    fn spoil(&mut self) {
        self.table.rows().for_each(|row| row.spoil(Reason::Reconfigured));
        self.nest.open_frames().for_each(|frame| frame.held.own.spoil(Reason::Reconfigured));
    }

    #[inline(always)]
    pub fn record_to(&mut self, recorder: Maybe<Recorder<C>>) {
        // Another ring may have another clock.
        self.nest.open_frames().for_each(|frame| frame.span = None);
        self.recorder = recorder;
    }

    pub fn reset(&mut self) {
        self.table.reset();
        let includes_preemption = self.nest.innermost_of(Context::ANY_TASK) != Link::NONE;
        self.status = RegionStatus { includes_preemption, ..RegionStatus::CLEAR };
    }

    pub fn status(&mut self) -> RegionStatus {
        RegionStatus {
            includes_preemption: self.status.includes_preemption || self.task == Context::ANY_TASK,
            open_calls: self.nest.open_frames().count(),
            ..self.status
        }
    }

    #[inline(never)]
    pub fn counts(&mut self, row: Link) -> Option<RegionCounts<S::Event, N>> {
        let unproven = self.unproven();
        let row = self.table.row(row).filter(|row| row.calls != 0)?;
        let mut counts = RegionCounts { events: self.events, row: *row };
        unproven.into_iter().for_each(|reason| counts.row.spoil(reason));
        Some(counts)
    }
}

#[cold]
#[inline(never)]
fn end_rowless<const N: usize>(status: &mut RegionStatus, held: &mut Held<N>, outer: &mut Sums<N>) {
    status.calls_without_row = status.calls_without_row.saturating_add(1);
    held.add_to(outer);
    *held = Held::ZERO;
}
