//! Writes the calls of regions to a ring.
//!
//! The rest of `Regions` reaches the slow parts of this through pointers, so that firmware which
//! records nothing does not link them.

use core::ffi::CStr;
use core::ops::Range;

use pmu_capture::track::{Call, Counted, SpanTrack, Verdict};
use pmu_capture::{Exclusive, Recorder};
use pmu_traits::driver::rolled;
use pmu_traits::source::RegionSource;
use pmu_traits::{Clock, Health, PmuEvent};

use super::Regions;
use super::nest::{Context, ContextKind, Link, UNRECORDED};
use super::state::{Exit, State};

#[repr(C)]
pub(super) struct Recording<S, const N: usize, const NAMES: usize, const OPEN: usize, C>
where
    S: RegionSource<N> + 'static,
{
    /// The source's deadline while the ring's clock stands in for its own, and otherwise zero.
    pub source_deadline: u64,
    pub track: SpanTrack<C, N>,
    /// Whether the ring's clock has fallen behind in this epoch, after it had stood in.
    pub has_lagged: bool,
    pub compare_clocks: fn(&mut State<S, N, NAMES, OPEN, C>),
    tend: fn(&Regions<S, N, NAMES, OPEN, C>, usize),
    pub write:
        fn(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>, Link, bool, Counted<'_, N>) -> Exit,
    /// Takes the health of an epoch that has ended, and whether the events are new.
    pub note_epoch: fn(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>, Health, bool),
    task_names: &'static [(usize, &'static str)],
    /// The round of the ring in which they were last written.
    task_round: u32,
}

/// A call in the context `number`. `task` shows whether the context-switch hook has been called.
#[inline(always)]
pub(super) fn call(
    number: usize,
    task: Context,
    region: usize,
    depth: u16,
    times: Range<u64>,
) -> Call {
    Call {
        region,
        task: number as u32,
        depth: depth.min(u8::MAX.into()) as u8,
        includes_preemption: task.kind == ContextKind::AnyTask,
        start: times.start,
        end: times.end,
        ..Call::default()
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> State<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    fn choose_clock(&mut self) {
        let Some((recording, hold)) = self.recording.get_mut().zip(self.hold.as_mut()) else {
            return;
        };
        let deadline = S::deadline_on(hold, recording.track.clock());
        recording.has_lagged |= recording.source_deadline != 0 && deadline.is_none();
        recording.source_deadline = deadline.unwrap_or(0);
    }

    /// Writes the call whose frame has just been freed.
    fn write_span(
        &mut self,
        lock: Exclusive<'_>,
        link: Link,
        overlaps: bool,
        counted: Counted<'_, N>,
    ) -> Exit {
        let Some((Recording { track, .. }, ended)) =
            self.recording.get_mut().zip(self.nest.frame(link))
        else {
            return Exit::DONE;
        };
        let task =
            if ended.context.kind == ContextKind::AnyTask { ended.context } else { self.task };
        let times = ended.time..track.now();
        let call =
            Call { overlaps, ..call(ended.context.number, task, ended.row, ended.depth, times) };
        let is_due = track.span(lock, &call, ended.name, counted);
        let is_named = self.table.entries.get(ended.row).is_none_or(|it| it.round == track.round());
        if is_due || !is_named { Exit::recorded(ended.row) } else { Exit::DONE }
    }

    fn write_check(&mut self, lock: Exclusive<'_>, health: Health) {
        let (unconfirmed, awaits_stream) = (self.checked.unconfirmed, self.checked.awaits_stream);
        if let Some(recording) = self.recording.get_mut() {
            recording.track.check(lock, &Verdict { health, unconfirmed, awaits_stream });
        }
    }

    /// A check that failed is written at once, before another span can come between.
    fn note_epoch(&mut self, lock: Exclusive<'_>, health: Health, has_new_events: bool) {
        // Each poll of a PMU that is off fails, and must not fill the ring with checks of nothing.
        let is_awaited = self.recording.get_mut().is_some_and(|it| it.track.has_unchecked());
        if health != Health::Counting && is_awaited || has_new_events {
            self.write_check(lock, health);
        }
        if has_new_events {
            self.describe(lock);
        }
    }

    /// Starts a new set-up in the ring, in which no name has a number yet.
    #[inline(never)]
    pub fn describe(&mut self, lock: Exclusive<'_>) {
        let Some(recording) = self.recording.get_mut() else { return };
        let (described, overhead) = (self.described.get_mut(), self.overhead.get_mut());
        let setup = recording.track.set_up(false);
        setup.name(described.as_ref().map_or("", |(device, _)| device));
        let events = rolled(0..N).map_while(|position| described.as_ref()?.1.get(position));
        for (event, column) in events {
            setup.push_judged(event, column, overhead.as_ref().and_then(|all| *all.get(column)?));
        }
        recording.track.describe_if_due(lock, !S::Event::IS_CATALOGUED);
        self.write_check(lock, Health::Counting);
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Regions<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    /// Also writes each call that begins from now on to a ring, as a span with its counts.
    ///
    /// If the ring is too small or has 16 sources already, [`status`](Self::status) says so.
    #[inline]
    pub fn record_spans(&'static self, recorder: Recorder<C>)
    where
        Self: Sync,
    {
        self.record_with(recorder, |name| drop(self.enter(name)));
    }

    /// The same, where `run_empty` makes the calls from which the overhead is measured.
    #[inline]
    pub(crate) fn record_with(
        &'static self,
        recorder: Recorder<C>,
        run_empty: impl Fn(&'static str),
    ) where
        Self: Sync,
    {
        self.stop_recording();
        self.measure_overhead(|name, _| run_empty(name));
        self.start_recording(recorder);
    }

    /// The same for a caller of [`begin`](Self::begin) and [`end`](Self::end), after
    /// [`stop_recording`](Self::stop_recording). `run_empty` makes one empty call of the region
    /// that it is given, from which the overhead is measured.
    #[inline]
    pub fn record_calls(&'static self, recorder: Recorder<C>, run_empty: impl Fn(&'static CStr))
    where
        Self: Sync,
    {
        self.measure_overhead(|_, name| run_empty(name));
        self.start_recording(recorder);
    }

    #[inline(never)]
    fn start_recording(&'static self, recorder: Recorder<C>)
    where
        Self: Sync,
    {
        self.lock_rarely(|state, lock| {
            let track = SpanTrack::reserve(recorder, self);
            state.status.not_recording = track.is_err();
            if let Ok(track) = track {
                // The ring's first check must not pass for that of calls from before it.
                state.check(lock, false);
                state.settle();
                state.recording.put(
                    #[inline(always)]
                    || Recording {
                        source_deadline: 0,
                        has_lagged: false,
                        track: track(),
                        compare_clocks: State::choose_clock,
                        tend: Self::tend,
                        write: State::write_span,
                        note_epoch: State::note_epoch,
                        task_names: &[],
                        task_round: 0,
                    },
                );
                state.compare_clocks();
                state.describe(lock);
            }
        });
    }

    /// Writes no more spans, after a check that confirms the last of them.
    #[inline]
    pub fn stop_recording(&self) {
        self.confirm();
        self.lock_rarely(|state, _| {
            // Another ring may have another clock.
            state.settle();
            state.nest.open().for_each(|frame| frame.time = UNRECORDED);
            rolled(state.table.entries.iter_mut()).for_each(|entry| entry.round = 0);
            state.recording.clear();
        });
    }

    /// Gives tasks names in the ring that [`record_spans`](Self::record_spans) was last given.
    /// Each is listed with the number that [`switch_to`](Self::switch_to) is given for it.
    pub fn name_tasks(&self, names: &'static [(usize, &'static str)]) {
        self.write_task_names(Some(names));
    }

    #[cold]
    #[inline(never)]
    pub(super) fn tend_after(&self, row: usize) {
        let tend = self.lock_rarely(|state, _| Some(state.recording.get_mut()?.tend));
        tend.flatten().into_iter().for_each(|tend| tend(self, row));
    }

    /// Does what is due after a span of the region at `row`. Each step masks interrupts apart, so
    /// that no masking is long.
    fn tend(&self, row: usize) {
        let (mut offered, mut is_checked) = (0, false);
        for step in rolled(0..6) {
            self.lock_rarely(|state, lock| {
                let track = &mut state.recording.get_mut()?.track;
                match step {
                    0 => track.describe_if_due(lock, !S::Event::IS_CATALOGUED),
                    1 => track.open(lock),
                    2 => state.table.write_if_due(lock, track, row)?,
                    3 => (offered, is_checked) = (track.offered(), state.check(lock, false)),
                    4 => state.compare_clocks(),
                    // A span that an interrupt has written meanwhile must wait for another check.
                    _ if is_checked && track.offered() == offered && track.has_unchecked() => {
                        state.write_check(lock, Health::Counting);
                    }
                    _ => {}
                }
                Some(())
            });
        }
    }

    fn tend_with_tasks(&self, row: usize) {
        self.with_track(|track, lock| track.describe_if_due(lock, !S::Event::IS_CATALOGUED));
        self.write_task_names(None);
        self.tend(row);
    }

    /// Writes `new` names, or else the earlier ones if the ring needs them again.
    #[inline(never)]
    fn write_task_names(&self, new: Option<&'static [(usize, &'static str)]>) {
        let names = self.lock_rarely(|state, _| {
            let Recording { track, task_names, task_round, tend, .. } =
                state.recording.get_mut()?;
            let is_due = core::mem::replace(task_round, track.round()) != track.round();
            (*task_names, *tend) = (new.unwrap_or(task_names), Self::tend_with_tasks);
            (is_due || new.is_some()).then_some(*task_names)
        });
        for &(task, name) in names.flatten().unwrap_or_default() {
            self.with_track(|track, lock| track.name_task(lock, task as u32, name));
        }
    }

    /// Checks the source, in the table and for the ring. Says whether it could be polled.
    #[inline(never)]
    pub(super) fn confirm(&self) -> bool {
        if self.with_track(|track, _| track.has_unchecked()) == Some(true) {
            self.tend_after(NAMES);
        }
        self.lock_rarely(|state, lock| state.check(lock, false)) == Some(true)
    }

    #[inline(always)]
    pub(super) fn with_track<R>(
        &self,
        access: impl FnOnce(&mut SpanTrack<C, N>, Exclusive<'_>) -> R,
    ) -> Option<R> {
        self.lock_rarely(|state, lock| Some(access(&mut state.recording.get_mut()?.track, lock)))?
    }
}
