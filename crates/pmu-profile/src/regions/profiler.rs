//! What entries, exits and switches do, under the lock.

use pmu_capture::Recorder;
use pmu_capture::record::{DeviceName, EventId, SpanRecord};
use pmu_traits::{Clock, Count, PmuCounters, Reason, Shared, Span};

use super::amounts::Amounts;
use super::nest::{Context, Nest, Ticket};
use super::report::{RegionCounts, RegionStatus};
use super::table::Table;

const RECONFIGURED: Count = Count::Unavailable(Reason::Reconfigured);

// The large fields come last, so that short offsets reach the others.
#[repr(C)]
pub(super) struct Profiler<
    P: PmuCounters + 'static,
    const N: usize,
    const NAMES: usize,
    const OPEN: usize,
    C,
> {
    shared: &'static Shared<P, N>,
    /// Runs from the last entry, exit or switch, unless that could not read the PMU.
    span: Option<Span<'static, P, N>>,
    /// Kept here, where it needs no initialising.
    last_lap: Amounts<N>,
    /// The task that runs, or that will when the interrupts return.
    task: Context,
    interrupts: u32,
    recorder: Option<Recorder<C>>,
    status: RegionStatus,
    /// What the columns of `nest` and `table` count.
    events: [Option<P::Event>; N],
    device: &'static str,
    nest: Nest<N, OPEN>,
    pub table: Table<N, NAMES>,
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Profiler<P, N, NAMES, OPEN, C>
{
    pub const fn new(shared: &'static Shared<P, N>) -> Self {
        Self {
            shared,
            span: None,
            last_lap: Amounts::ZERO,
            events: [None; N],
            device: "",
            nest: Nest::new(),
            table: Table::new(),
            task: Context::AnyTask,
            interrupts: 0,
            recorder: None,
            status: RegionStatus::CLEAR,
        }
    }

    #[inline(never)]
    pub fn enter(&mut self, name: &'static str) -> Ticket {
        self.lap();
        let row = self.table.begin_call(name);
        self.nest.open(row, self.recorder.as_mut().map(Recorder::now))
    }

    #[inline(never)]
    pub fn exit(&mut self, name: &'static str, ticket: &Ticket) {
        self.lap();
        let slot = match *ticket {
            Ticket::Frame(slot) => slot,
            Ticket::Frameless { context, serial, row } => {
                self.nest.close_frameless(context, serial);
                return self.end_unobserved(row);
            }
        };
        let Some(frame) = self.nest.frame(slot) else { return };
        match self.table.row_mut(frame.row) {
            Some(row) if row.open == 1 && !frame.ends_early() => {
                row.total.add(&frame.held);
                row.end_call(&frame.held, &frame.own);
            }
            _ => self.end_any_call(slot),
        }
        if self.recorder.is_some() {
            self.record(name, slot);
        }
        self.nest.close(slot);
    }

    /// Allows for recursion, for exits out of order and for a full table.
    #[inline(never)]
    fn end_any_call(&mut self, slot: usize) {
        let Some(frame) = self.nest.frame(slot) else { return };
        let Some(row) = self.table.row_mut(frame.row) else {
            self.status.calls_without_row = self.status.calls_without_row.saturating_add(1);
            return;
        };
        // What another open call of this region also covers is left for that call to add.
        let mut covered = self.nest.around(slot).any(|outer| outer.row == frame.row);
        for (position, part) in self.nest.inwards_from(slot).enumerate() {
            covered |= position > 0 && part.row == frame.row;
            (if covered { &mut row.repeated } else { &mut row.total }).add(&part.held);
        }
        row.end_call(&self.nest.whole(slot), &frame.own);
    }

    #[cold]
    fn end_unobserved(&mut self, row: Option<usize>) {
        self.status.calls_too_deep = self.status.calls_too_deep.saturating_add(1);
        if let Some(row) = self.table.row_mut(row) {
            row.total.add(&Amounts::UNOBSERVED);
            row.end_call(&Amounts::UNOBSERVED, &Amounts::UNOBSERVED);
        }
    }

    #[inline(never)]
    fn record(&mut self, name: &str, slot: usize) {
        let (Some(recorder), Some(frame)) = (&mut self.recorder, self.nest.frame(slot)) else {
            return;
        };
        let Some(start) = frame.start else { return };
        let span = SpanRecord {
            name,
            device: DeviceName(self.device),
            task: match frame.context {
                Some(Context::Task(task)) => task as u32,
                Some(Context::Interrupt(level)) => u32::MAX - level,
                Some(Context::AnyTask) | None => 0,
            },
            depth: self.nest.around(slot).count().try_into().unwrap_or(u8::MAX),
            includes_preemption: self.task == Context::AnyTask
                || frame.context == Some(Context::AnyTask),
            start,
            end: recorder.now(),
        };
        let summed;
        let whole = if frame.ends_early() {
            summed = self.nest.whole(slot);
            &summed
        } else {
            &frame.held
        };
        let counts = self.events.iter().enumerate().map_while(|(position, event)| {
            Some((EventId::of(event.as_ref()?), whole.get(position)?))
        });
        recorder.span(&span, counts);
    }

    pub fn switch_to(&mut self, task: usize) {
        if self.task == Context::AnyTask {
            self.begin_telling_tasks_apart();
        }
        self.task = Context::Task(task);
        if self.interrupts == 0 {
            self.resume(self.task);
        }
    }

    #[cold]
    fn begin_telling_tasks_apart(&mut self) {
        self.status.includes_preemption = self.table.is_used();
        // Their task may run again, and will not be recognised.
        self.nest.weaken(&Amounts::UNOBSERVED, |context| context == Context::AnyTask);
    }

    pub fn enter_interrupt(&mut self) {
        self.resume(Context::Interrupt(self.interrupts));
        self.interrupts = self.interrupts.wrapping_add(1);
    }

    pub fn leave_interrupt(&mut self) {
        self.interrupts = self.interrupts.wrapping_sub(1);
        self.resume(self.interrupts.checked_sub(1).map_or(self.task, Context::Interrupt));
    }

    #[inline(never)]
    fn resume(&mut self, context: Context) {
        let next = self.nest.innermost_of(context);
        // Between two contexts that are in no region, the PMU is left alone.
        if self.nest.is_counting() || next.is_some() {
            self.lap();
        }
        self.nest.resume(context, next);
    }

    /// Reads the PMU, and gives what it counted since the last reading to the running context.
    #[inline(never)]
    fn lap(&mut self) {
        match self.span.as_mut().map(|span| span.lap_into(self.last_lap.as_lap())) {
            Some(Ok(())) if self.last_lap.is_plain() => self.nest.credit(&self.last_lap),
            Some(Ok(())) => self.credit_inexact(),
            Some(Err(_)) => self.credit_unread(false),
            None => self.credit_unread(true),
        }
    }

    #[cold]
    fn credit_inexact(&mut self) {
        let mut lap = self.last_lap.to_array();
        if lap.first() == Some(&RECONFIGURED) {
            self.learn_events();
        }
        for count in &mut lap {
            // The event may yet occur in this call, which an unavailable lap would hide.
            if *count == Count::Unavailable(Reason::EventUnconfirmed) {
                *count = Count::AtLeast(0);
            }
        }
        self.nest.credit(&Amounts::of(lap));
    }

    /// A failed reading spoils the laps on both sides of it, so only the next begins a new span.
    #[cold]
    fn credit_unread(&mut self, begin_again: bool) {
        self.span = if begin_again { self.shared.begin().ok() } else { None };
        self.nest.credit(&Amounts::of([Count::Unavailable(Reason::ReadFailed); N]));
        self.learn_events();
    }

    /// Counts of other events must not appear under the names of these.
    fn learn_events(&mut self) {
        let Ok(events) = self.shared.events() else { return };
        self.device = self.shared.with_pmu(|pmu| pmu.capabilities().device).unwrap_or_default();
        if self.events != events && self.events != [None; N] {
            self.table.spoil(Amounts::of([RECONFIGURED; N]));
            self.nest.weaken(&Amounts::of([RECONFIGURED; N]), |_| true);
        }
        self.events = events;
    }

    pub fn record_to(&mut self, recorder: Option<Recorder<C>>) {
        // Another ring may have another clock.
        self.nest.forget_starts();
        self.recorder = recorder;
    }

    pub fn note_pin_error(&mut self) {
        self.status.pin_errors = self.status.pin_errors.saturating_add(1);
    }

    pub fn reset(&mut self) {
        self.table.reset();
        let includes_preemption = self.nest.innermost_of(Context::AnyTask).is_some();
        self.status = RegionStatus { includes_preemption, ..RegionStatus::CLEAR };
    }

    pub fn status(&self) -> RegionStatus {
        RegionStatus {
            includes_preemption: self.status.includes_preemption || self.task == Context::AnyTask,
            open_calls: self.nest.open_calls(),
            ..self.status
        }
    }

    pub fn counts(&self, row: usize) -> Option<RegionCounts<P::Event, N>> {
        let (name, row) = self.table.get(row).filter(|(_, row)| row.calls != 0)?;
        let mut row = *row;
        // Calls inside one that is still open, or was never ended, are not in the total yet.
        if row.open != 0 && !row.repeated.is_empty() {
            row.total.add(&Amounts::UNOBSERVED);
        }
        Some(RegionCounts { name, events: self.events, row })
    }
}
