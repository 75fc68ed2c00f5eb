//! Checks the source, which confirms or spoils what regions have counted, and gives their results.

use core::mem::{replace, take};

use pmu_capture::Exclusive;
use pmu_traits::driver::{keep_rolled, rolled};
use pmu_traits::ledger::{Lap, Mark};
use pmu_traits::source::{Listener, RegionSource};
use pmu_traits::{Clock, Count, Health, Kind, Reason, Selection};

use super::nest::{Context, Frame, has_leap};
use super::state::State;
use super::{RegionLine, RegionStatus};
use crate::names::Entry;

pub(super) const UNREAD: Health = Health::Unavailable(Reason::ReadFailed);

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> State<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    #[inline]
    pub fn count(&mut self, source: &'static S, holder: &'static dyn Listener) {
        (self.hold, self.holder) = (None, Some(holder));
        if let Some(earlier) = self.source.replace(source) {
            earlier.listen(None);
            self.spoil();
        }
        (self.mark, self.epoch) = (Mark::ORIGIN, 0);
    }

    /// Takes the reading that a fast path could not. A failure spoils the laps on both sides of it.
    #[inline]
    pub fn read(&mut self, lock: Exclusive<'_>) {
        self.check(lock, true);
    }

    /// Checks the source's whole set-up, which confirms or spoils all since the last check. It is
    /// the slow way to take a reading if it `is_reading`, and may then restart the source.
    #[inline(never)]
    pub fn check(&mut self, lock: Exclusive<'_>, is_reading: bool) -> bool {
        self.seize_source();
        let checked = self.hold.as_mut().and_then(|hold| S::check(hold, is_reading));
        let is_read = checked.map(|checked| self.checked = checked).is_some();
        if is_read || is_reading {
            let has_leapt = S::NEEDS_CHECKS && has_leap(&self.nest.leaps);
            if is_reading || has_leapt || self.checked.epoch != self.epoch {
                self.close_epoch(lock, is_read);
            }
            self.nest.check = self.nest.check.wrapping_add(1);
        }
        self.resume_fast_paths();
        is_read
    }

    #[inline(never)]
    fn close_epoch(&mut self, lock: Exclusive<'_>, is_read: bool) {
        let (values, kinds, low_words) = ([0; N], [Kind::EXACT; N], [0; N]);
        let (health, epoch) = (UNREAD, self.epoch.wrapping_sub(1));
        let lap =
            &mut Lap { values, kinds, health, reconfigured: false, low_words, in_use: 0, epoch };
        let hold = self.hold.as_mut().filter(|_| is_read);
        let is_read = hold.and_then(|hold| S::lap(hold, &mut self.mark, lap)).is_some();
        self.settle();
        // A part of the lap that exceeds the whole shows that a counter was taken back.
        if S::NEEDS_CHECKS {
            let mut in_use = lap.in_use;
            for (leap, &whole) in self.nest.leaps.iter_mut().zip(&lap.values) {
                keep_rolled();
                if u64::from(take(leap)) > whole && in_use & 1 != 0 {
                    lap.health = Health::LOST.worse(lap.health);
                }
                in_use >>= 1;
            }
        }
        let mut laps = lap.values.iter().zip(&lap.kinds);
        let may_hide_wrap = self.hold.as_mut().is_some_and(S::hides_wraps)
            && laps.any(|(value, &kind)| value >> 32 != 0 || kind != Kind::EXACT);
        self.compare_clocks();
        // A ring's clock that lost time has vouched for calls that may have had the wrap.
        let has_lagged = self.recording.get_mut().is_some_and(|it| take(&mut it.has_lagged));
        if has_lagged && may_hide_wrap {
            lap.health = lap.health.worse(Health::MayPause);
        }
        let health = if replace(&mut self.unread, !is_read) { UNREAD } else { lap.health };
        let verdict = Kind::of(health.limit(Count::Exact(0)));
        // A source whose counts need no later check has nothing waiting but the present lap.
        let check =
            if S::NEEDS_CHECKS { self.nest.check } else { self.nest.check.wrapping_sub(1 << 31) };
        let had_untimed_reading = take(&mut self.nest.untimed_switch) != 0 || has_lagged;
        self.nest.close_epoch(lap, verdict, check, may_hide_wrap && had_untimed_reading);
        self.epoch = lap.epoch;
        if health != Health::Counting {
            let rows = rolled(self.table.entries.iter_mut()).map(|entry| &mut entry.value);
            rows.filter(|row| row.awaits == check).for_each(|row| row.weaken(verdict));
        }
        // Command streams may adopt other events before they have counted anything.
        let is_new = (lap.reconfigured || !S::NEEDS_CHECKS) && self.learn_events(lap.reconfigured);
        if let Some(note) = self.recording.get_mut().map(|recording| recording.note_epoch) {
            note(self, lock, if S::NEEDS_CHECKS { health } else { Health::Counting }, is_new);
        }
    }

    /// Says whether they have changed. Counts of other events must not appear under their names.
    #[inline]
    fn learn_events(&mut self, has_counted_others: bool) -> bool {
        let described = &mut self.described;
        let learn = |device, now: &Selection<S::Event, N>| {
            let is_same = described.get_mut().map(|(_, earlier)| earlier.is_same(now));
            described.set((device, *now));
            is_same
        };
        let Some(is_same) = self.hold.as_mut().and_then(|hold| S::describe(hold, learn)) else {
            return false;
        };
        if is_same == Some(false) && has_counted_others {
            self.spoil();
        }
        is_same != Some(true)
    }

    #[inline(never)]
    fn spoil(&mut self) {
        self.settle();
        let kind = Kind::unavailable(Reason::Reconfigured);
        rolled(self.table.entries.iter_mut()).for_each(|entry| entry.value.weaken(kind));
        self.nest.open().for_each(|frame| frame.weaken(kind));
        self.overhead.clear();
    }

    /// Empties the rows, and frees those that no open call needs.
    pub fn reset(&mut self) {
        self.settle();
        for entry in rolled(self.table.entries.iter_mut()) {
            entry.round = 0;
            if !entry.value.clear() {
                entry.forget_name();
            }
        }
        self.status =
            RegionStatus { not_recording: self.status.not_recording, ..RegionStatus::CLEAR };
        let preempted = self.nest.open().any(|frame| frame.context == Context::ANY_TASK);
        self.status.includes_preemption = preempted;
        self.nest.open().for_each(Frame::uncover);
    }

    pub fn status(&mut self) -> RegionStatus {
        self.settle();
        let includes_preemption = self.status.includes_preemption || self.task == Context::ANY_TASK;
        RegionStatus { includes_preemption, open_calls: self.nest.open().count(), ..self.status }
    }

    /// One event's figures for the region at `place`, if a call of it has ended. It checks the
    /// source if any of them waits for that.
    #[inline]
    pub fn line<E>(
        &mut self,
        lock: Exclusive<'_>,
        place: usize,
        position: usize,
        convert: impl FnOnce(S::Event) -> E,
    ) -> Option<RegionLine<E>> {
        if self.table.entries.get(place)?.value.awaits == self.nest.check {
            self.check(lock, false);
        }
        let Entry { name, value: row, .. } = self.table.entries.get(place)?;
        let placed = self.described.get_mut().and_then(|(_, events)| events.get(position));
        if row.calls() == 0 || placed.is_none() && position != 0 {
            return None;
        }
        let column = placed.map_or(0, |(_, column)| column);
        let mut line = RegionLine {
            name: (*name)?,
            calls: row.calls(),
            event: placed.map(|(event, _)| convert(event)),
            overhead: self.overhead.get_mut().and_then(|all| *all.get(column)?),
            sums: *row.columns.get(column)?,
            confirmed: self.checked.unconfirmed.wrapping_shr(column as u32) & 1 == 0,
        };
        let awaits_stream = self.checked.awaits_stream;
        if awaits_stream || row.awaits == self.nest.check {
            line.sums.spoil(if awaits_stream { Reason::NoStream } else { Reason::ReadFailed });
        }
        Some(line)
    }
}
