//! Checks the source, which confirms or spoils what regions have counted, and gives their results.

use core::mem::{replace, take};

use pmu_capture::Exclusive;
use pmu_traits::driver::rolled;
use pmu_traits::ledger::{Lap, Mark};
use pmu_traits::source::RegionSource;
use pmu_traits::{Clock, Count, Health, Kind, Reason};

use super::nest::{Context, Frame};
use super::row::Row;
use super::state::State;
use super::{RegionLine, RegionStatus};
use crate::names::Entry;

const UNREAD: Health = Health::Unavailable(Reason::ReadFailed);

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> State<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    #[inline]
    pub fn count(&mut self, source: &'static S) {
        if let Some(earlier) = self.source.replace(source) {
            earlier.listen(None);
            self.spoil();
        }
        (self.mark, self.epoch) = (Mark::ORIGIN, 0);
    }

    /// Takes the reading that a fast path could not. A failure spoils the laps on both sides of it.
    #[inline(never)]
    pub fn read(&mut self, lock: Exclusive<'_>) {
        if !self.check(lock, true) {
            let (values, kinds, low_words) = ([0; N], [Kind::EXACT; N], [0; N]);
            let (health, epoch) = (UNREAD, self.epoch.wrapping_sub(1));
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
        self.settle();
        let health = if take(&mut self.unread) { UNREAD } else { lap.health };
        let verdict = Kind::of(health.limit(Count::Exact(0)));
        // A source whose counts need no later check has nothing waiting but the present lap.
        let check = if S::NEEDS_CHECKS { self.checks } else { self.checks.wrapping_sub(1 << 31) };
        self.nest.close_epoch(lap, verdict, check);
        if !S::NEEDS_CHECKS {
            self.nest.count(&lap.low_words, self.checks);
        }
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
            let open = replace(&mut entry.value, Row::EMPTY).open;
            (entry.value.open, entry.round) = (open, 0);
            if open == 0 {
                *entry = Entry::unnamed(Row::EMPTY);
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
    pub fn line(
        &mut self,
        lock: Exclusive<'_>,
        place: usize,
        position: usize,
    ) -> Option<RegionLine<S::Event>> {
        if self.table.entries.get(place)?.value.awaits == self.checks {
            self.check(lock, false);
        }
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
}
