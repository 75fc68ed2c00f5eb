//! What entries, exits, switches and checks do, under the lock.

use core::mem::{replace, take};

use pmu_capture::Exclusive;
use pmu_capture::track::CallCount;
use pmu_traits::driver::rolled;
use pmu_traits::ledger::{Lap, Mark};
use pmu_traits::source::{Checked, Described, Edge, RegionSource};
use pmu_traits::{Clock, Count, Health, Kind, Reason, TryCell};

use super::nest::{Closing, ContextId, ContextKind, Nest, state as frame};
use super::recording::{Recording, Tend};
use super::row::Row;
use super::{RegionLine, RegionStatus};
use crate::RegionName;
use crate::names::{Entry, Names};

/// The key of a call that has no frame.
pub(super) const FRAMELESS: usize = 1;

// The fields of the fast paths come first, so that short offsets reach them.
#[repr(C)]
pub(super) struct State<S, const N: usize, const NAMES: usize, const OPEN: usize, C>
where
    S: RegionSource<N> + 'static,
{
    source: Option<&'static S>,
    /// The source's epoch in which the fast paths may read it.
    epoch: u32,
    /// How many checks have been made, which is the number of the next.
    checks: u32,
    pub recording: TryCell<Recording<S, N, NAMES, OPEN, C>>,
    pub nest: Nest<N, OPEN>,
    pub table: Names<Row<N>, NAMES>,
    /// The source's totals at the start of the epoch.
    mark: Mark<S::Value, N>,
    pub checked: Checked,
    pub described: TryCell<Described<S::Event, N>>,
    /// Whether the last reading failed, which also spoils the lap after it.
    unread: bool,
    /// The task that runs, or that will when the interrupts return.
    pub task: ContextId,
    interrupts: usize,
    pub status: RegionStatus,
    /// What an empty region counts, once that has been measured.
    pub overhead: TryCell<[Option<u32>; N]>,
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> State<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    pub const fn new() -> Self {
        Self {
            source: None,
            epoch: 0,
            checks: 0,
            recording: TryCell::empty(),
            nest: Nest::new(),
            table: Names::new(Row::EMPTY),
            mark: Mark::ORIGIN,
            checked: Checked { epoch: 0, unconfirmed: 0, awaits_stream: false },
            described: TryCell::empty(),
            unread: false,
            task: ContextId::ANY_TASK,
            interrupts: 0,
            status: RegionStatus::CLEAR,
            overhead: TryCell::empty(),
        }
    }

    #[inline]
    pub fn count(&mut self, source: &'static S) {
        if let Some(earlier) = self.source.replace(source) {
            earlier.listen(None);
            self.spoil();
        }
        (self.mark, self.epoch) = (Mark::ORIGIN, 0);
    }

    /// Gives the key by which the call is ended: `key`, or else one of its own. `None` if `name` is
    /// not text.
    #[inline(always)]
    pub fn enter(
        &mut self,
        lock: Exclusive<'_>,
        name: impl RegionName,
        key: Option<usize>,
    ) -> Option<usize> {
        let (row, mut state) = match self.table.recall(name.identity()) {
            Some((place, Entry { value: row, .. })) if row.open == 0 => {
                row.open = 1;
                (place, 0)
            }
            _ => self.find_row(name)?,
        };
        let Some(frame) = self.nest.next_frame() else { return Some(self.enter_frameless(row)) };
        if let Some(recording) = self.recording.get_mut() {
            (frame.time, state) = (recording.track.now(), state | frame::RECORDED);
        }
        // No caller's key can be the address of a frame.
        let key = key.unwrap_or(core::ptr::from_mut(frame).addr());
        (frame.key, frame.row, frame.state) = (key, row, state);
        let (source, epoch) = (self.source, self.epoch);
        if !self.nest.open(
            #[inline(always)]
            || source?.peek(epoch, Edge::Entry),
        ) {
            self.open_after_check(lock);
        }
        Some(key)
    }

    /// The row of a name that is new, or from a new address, or open already; and its frame's state.
    #[cold]
    #[inline(never)]
    fn find_row(&mut self, name: impl RegionName) -> Option<(usize, u32)> {
        let known = self.table.recall(name.identity()).map(|(place, _)| place);
        let place = match known {
            Some(place) => place,
            None => self.table.add(name.identity(), name.text()?).unwrap_or(NAMES),
        };
        let Some(Entry { value: row, .. }) = self.table.entries.get_mut(place) else {
            self.nest.next_frame().into_iter().for_each(|frame| frame.name = name.text());
            return Some((NAMES, frame::UNUSUAL));
        };
        row.open = row.open.wrapping_add(1);
        Some((place, if self.nest.is_inside(place) { frame::UNUSUAL } else { 0 }))
    }

    #[cold]
    #[inline(never)]
    fn open_after_check(&mut self, lock: Exclusive<'_>) {
        self.read(lock);
        // A second reading leaves the check out of the region.
        let (source, epoch, last) = (self.source, self.epoch, self.nest.last());
        self.nest.open(|| source.and_then(|it| it.peek(epoch, Edge::Entry)).or(Some(last)));
    }

    /// Counts the call at once, since nothing will measure it.
    #[cold]
    #[inline(never)]
    fn enter_frameless(&mut self, row: usize) -> usize {
        self.nest.frameless = self.nest.frameless.saturating_add(1);
        self.status.calls_too_deep = self.status.calls_too_deep.saturating_add(1);
        if let Some(host) = self.nest.innermost() {
            host.state |= frame::UNUSUAL | frame::HIDES_CALL;
        }
        let unknown =
            CallCount { kind: Kind::AT_LEAST, own_kind: Kind::AT_LEAST, ..CallCount::default() };
        self.add_call(row, &[unknown; N], false);
        FRAMELESS
    }

    /// Gives what must follow outside the lock, or `Err` if no open call has this key.
    #[inline(always)]
    pub fn exit(
        &mut self,
        lock: Exclusive<'_>,
        key: usize,
    ) -> Result<Option<Tend<S, N, NAMES, OPEN, C>>, ()> {
        let Some(now) = self.peek(Edge::Exit) else { return self.exit_unusually(lock, key, false) };
        let mut end = None;
        let is_usual = self.nest.innermost().is_some_and(
            #[inline(always)]
            |frame| {
                if frame.key != key || frame.state & frame::UNUSUAL != 0 {
                    return false;
                }
                if frame.state & frame::RECORDED != 0
                    && let Some(recording) = self.recording.get_mut()
                {
                    let now = *end.insert(recording.track.now());
                    return recording.track.fits(frame.time, now);
                }
                true
            },
        );
        if !is_usual {
            self.nest.note_reading(now);
            return self.exit_unusually(lock, key, true);
        }
        let Some((frame, whole)) = self.nest.close_usual(now) else { return Ok(None) };
        let (place, start) = (frame.row, frame.time);
        let inner = (replace(&mut frame.state, 0) & frame::HAS_INNER != 0)
            .then(|| replace(&mut frame.inner, [0; N]));
        let Some(Entry { value: row, round, .. }) = self.table.entries.get_mut(place) else {
            return Ok(None);
        };
        (row.open, row.awaits) = (row.open.wrapping_sub(1), self.checks);
        row.add_usual(&whole, inner.as_ref());
        let (Some(end), Some(recording)) = (end, self.recording.get_mut()) else { return Ok(None) };
        let call = super::recording::call(
            self.nest.running.id,
            self.task,
            place,
            self.nest.depth(),
            start..end,
        );
        let is_due = recording.track.short(lock, &call, &whole, inner.as_ref());
        Ok((is_due || *round != recording.track.round()).then(|| recording.tend(place)))
    }

    /// `is_read` says that the last reading is that of this exit.
    #[cold]
    #[inline(never)]
    fn exit_unusually(
        &mut self,
        lock: Exclusive<'_>,
        key: usize,
        is_read: bool,
    ) -> Result<Option<Tend<S, N, NAMES, OPEN, C>>, ()> {
        let Some(is_recorded) = self.nest.is_recorded(key) else {
            self.nest.frameless = self.nest.frameless.checked_sub(1).ok_or(())?;
            return Ok(None);
        };
        // A long span holds judged counts, so their check comes first.
        let is_checked = !is_read || is_recorded;
        if is_checked && !(is_read && self.check(lock, false)) {
            self.read(lock);
        }
        let ended = self.nest.close(key).ok_or(())?;
        if !self.add_call(ended.row, &ended.counts, !is_checked) {
            self.status.calls_without_row = self.status.calls_without_row.saturating_add(1);
        }
        let task = self.task;
        Ok(self.recording.get_mut().and_then(|recording| recording.write_long(lock, &ended, task)))
    }

    /// Says whether the call has a row.
    #[inline(never)]
    fn add_call(&mut self, place: usize, counts: &[CallCount; N], awaits_check: bool) -> bool {
        let Some(Entry { value: row, .. }) = self.table.entries.get_mut(place) else {
            return false;
        };
        row.open = row.open.wrapping_sub(1);
        if awaits_check {
            row.awaits = self.checks;
        }
        row.add(counts);
        true
    }

    #[inline(always)]
    fn peek(&self, edge: Edge) -> Option<[u32; N]> {
        self.source?.peek(self.epoch, edge)
    }

    #[inline(always)]
    pub fn switch_to(&mut self, lock: Exclusive<'_>, number: usize) {
        let (source, epoch) = (self.source, self.epoch);
        let task = ContextId { number, kind: ContextKind::Task };
        let is_done = self.nest.running.id.kind == ContextKind::Task
            && self.nest.resume(
                task,
                self.checks,
                #[inline(always)]
                || source?.peek(epoch, Edge::Exit),
            );
        if !is_done {
            self.switch_unusually(lock, task.number);
        }
    }

    #[cold]
    #[inline(never)]
    fn switch_unusually(&mut self, lock: Exclusive<'_>, number: usize) {
        let task = ContextId { number, kind: ContextKind::Task };
        if replace(&mut self.task, task).kind == ContextKind::AnyTask {
            self.status.includes_preemption =
                rolled(self.table.entries.iter()).any(|entry| entry.name.is_some());
            // Their task may run again, and will not be recognised.
            self.nest.for_each_open(|context, frame| {
                if context == ContextId::ANY_TASK {
                    frame.weaken(Kind::AT_LEAST);
                }
            });
        }
        if self.interrupts == 0 {
            self.resume(lock, task);
        }
    }

    pub fn enter_interrupt(&mut self, lock: Exclusive<'_>) {
        if self.interrupts == 0 {
            self.task = self.nest.running.id;
        }
        self.resume(lock, ContextId { kind: ContextKind::Interrupt, number: self.interrupts });
        self.interrupts = self.interrupts.wrapping_add(1);
    }

    pub fn leave_interrupt(&mut self, lock: Exclusive<'_>) {
        self.interrupts = self.interrupts.wrapping_sub(1);
        let handler = |number| ContextId { kind: ContextKind::Interrupt, number };
        self.resume(lock, self.interrupts.checked_sub(1).map_or(self.task, handler));
    }

    #[inline(never)]
    fn resume(&mut self, lock: Exclusive<'_>, context: ContextId) {
        let mut last = None;
        loop {
            let (source, epoch) = (self.source, self.epoch);
            if self
                .nest
                .resume(context, self.checks, || last.or_else(|| source?.peek(epoch, Edge::Exit)))
            {
                return;
            }
            self.read(lock);
            last = Some(self.nest.last());
        }
    }

    /// Takes the reading that a fast path could not. A failure spoils the laps on both sides of it.
    #[inline(never)]
    fn read(&mut self, lock: Exclusive<'_>) {
        if !self.check(lock, true) {
            let (health, epoch) =
                (Health::Unavailable(Reason::ReadFailed), self.epoch.wrapping_sub(1));
            let (values, kinds, low_words) = ([0; N], [Kind::EXACT; N], [0; N]);
            self.close_epoch(
                lock,
                &Lap { values, kinds, health, reconfigured: false, low_words, epoch },
            );
            (self.unread, self.checks) = (true, self.checks.wrapping_add(1));
        }
    }

    /// Checks the source's whole set-up, which confirms or spoils all since the last check. It is
    /// the slow way to take a reading if it `is_reading`, and may then restart the source.
    #[inline(never)]
    pub fn check(&mut self, lock: Exclusive<'_>, is_reading: bool) -> bool {
        let Some(source) = self.source else { return false };
        let Some(checked) = source.check(is_reading) else { return false };
        self.checked = checked;
        if is_reading || checked.epoch != self.epoch {
            let Some(lap) = source.lap(&mut self.mark) else { return false };
            self.close_epoch(lock, &lap);
        }
        self.checks = self.checks.wrapping_add(1);
        true
    }

    #[inline(never)]
    fn close_epoch(&mut self, lock: Exclusive<'_>, lap: &Lap<N>) {
        let health = if take(&mut self.unread) {
            Health::Unavailable(Reason::ReadFailed)
        } else {
            lap.health
        };
        let verdict = Kind::of(health.limit(Count::Exact(0)));
        // A source whose counts need no later check has nothing waiting but the present lap.
        let check = if S::NEEDS_CHECKS { self.checks } else { self.checks.wrapping_add(1) };
        let closing = Closing { values: &lap.values, kinds: &lap.kinds, verdict, check };
        self.nest.close_epoch(&closing, lap.low_words);
        self.epoch = lap.epoch;
        if health != Health::Counting {
            let rows = rolled(self.table.entries.iter_mut()).map(|entry| &mut entry.value);
            rows.filter(|row| row.awaits == check).for_each(|row| row.weaken(verdict));
        }
        let is_new = lap.reconfigured && self.learn_events();
        if let Some(note) = self.recording.get_mut().map(|recording| recording.note_epoch) {
            note(self, lock, if S::NEEDS_CHECKS { health } else { Health::Counting }, is_new);
        }
    }

    /// Says whether they have changed. Counts of other events must not appear under their names.
    #[inline]
    fn learn_events(&mut self) -> bool {
        let Some(now) = self.source.and_then(S::describe) else { return false };
        let is_same = self.described.get_mut().map(|earlier| {
            rolled(0..N).all(|position| earlier.events.get(position) == now.events.get(position))
        });
        self.described.set(now);
        if is_same == Some(false) {
            self.spoil();
        }
        is_same != Some(true)
    }

    #[inline(never)]
    fn spoil(&mut self) {
        let kind = Kind::unavailable(Reason::Reconfigured);
        rolled(self.table.entries.iter_mut()).for_each(|entry| entry.value.weaken(kind));
        self.nest.for_each_open(|_, frame| frame.weaken(kind));
        self.overhead.clear();
    }

    /// Empties the rows, and frees those that no open call needs.
    pub fn reset(&mut self) {
        for entry in rolled(self.table.entries.iter_mut()) {
            let open = replace(&mut entry.value, Row::EMPTY).open;
            (entry.value.open, entry.round) = (open, 0);
            if open == 0 {
                *entry = Entry::unnamed(Row::EMPTY);
            }
        }
        self.status =
            RegionStatus { not_recording: self.status.not_recording, ..RegionStatus::CLEAR };
        self.nest.for_each_open(|context, frame| {
            self.status.includes_preemption |= context == ContextId::ANY_TASK;
            if let Some(entry) = self.table.entries.get_mut(frame.row) {
                entry.value.restore(&frame.added());
            }
        });
    }

    pub fn status(&mut self) -> RegionStatus {
        let mut status = self.status;
        status.includes_preemption |= self.task == ContextId::ANY_TASK;
        self.nest.for_each_open(|_, _| status.open_calls += 1);
        status
    }

    /// One event's figures for the region at `place`, if a call of it has ended.
    #[inline]
    pub fn line(&mut self, place: usize, position: usize) -> Option<RegionLine<S::Event>> {
        let Entry { name, value: row, .. } = self.table.entries.get(place)?;
        let placed = self.described.get_mut().and_then(|described| described.events.get(position));
        if row.calls == 0 || placed.is_none() && position != 0 {
            return None;
        }
        let column = placed.map_or(0, |(_, column)| column);
        let mut sums = *row.columns.get(column)?;
        if self.checked.awaits_stream {
            sums.spoil(Reason::NoStream);
        } else if row.awaits == self.checks {
            sums.spoil(Reason::ReadFailed);
        }
        Some(RegionLine {
            name: (*name)?,
            calls: row.calls,
            event: placed.map(|(event, _)| event),
            overhead: self.overhead.get_mut().and_then(|all| *all.get(column)?),
            sums,
            confirmed: self.checked.unconfirmed.wrapping_shr(column as u32) & 1 == 0,
        })
    }

    /// Checks the source, if the region at `place` has calls that wait for that.
    #[inline]
    pub fn check_row(&mut self, lock: Exclusive<'_>, place: usize) {
        if self.table.entries.get(place).is_some_and(|entry| entry.value.awaits == self.checks) {
            self.check(lock, false);
        }
    }
}
