//! Which counter each event gets.

use crate::driver::ensure_fit;
use crate::{Count, Counter, CounterSet, Counts, PmuCounters, PmuEvent, PmuResult};

/// How events are given to counters. Either way, they take event counters in order from 0, and the
/// first cycles event takes the cycle counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Placement {
    /// Equal events share a counter.
    #[default]
    Packed,
    /// Every event has its own counter, duplicates included.
    Separate,
}

/// Up to `N` events, each with its counter. It is for code that drives a [`PmuCounters`] itself;
/// [`Counters`](crate::Counters) has one inside.
#[derive(Clone, Copy, Debug)]
pub struct Selection<E, const N: usize> {
    entries: [Option<(E, Counter)>; N],
    /// Every counter that runs, which includes the cycle counter even if no event names it.
    pub(crate) in_use: CounterSet,
}

impl<E: PmuEvent, const N: usize> Selection<E, N> {
    /// Places `events`, and has `pmu` check and remember them.
    #[inline(always)]
    pub fn new<P: PmuCounters<Event = E>>(
        pmu: &mut P,
        events: &[E],
        placement: Placement,
    ) -> PmuResult<Self, P> {
        ensure_fit(events.len(), N.min(Counter::MAX_EVENT_COUNTERS + 1))?;
        let has_cycle_counter = pmu.capabilities().cycle_counter;
        let mut cycle_counter_free = has_cycle_counter;
        let mut entries = [None; N];
        let mut taken = 0;
        for (position, &event) in events.iter().enumerate() {
            // Plain loops with no early exit are what the compiler folds away for constant events.
            let mut twin = None;
            for entry in &entries {
                twin = twin.or(Option::filter(*entry, |(other, _)| *other == event));
            }
            let counter = match twin {
                Some((_, counter)) if placement == Placement::Packed => Some(counter),
                _ if cycle_counter_free && event.is_cycles() => {
                    cycle_counter_free = false;
                    Some(Counter::CYCLES)
                }
                _ => {
                    taken += 1;
                    Counter::event(taken - 1)
                }
            };
            if let Some(entry) = entries.get_mut(position) {
                *entry = counter.map(|counter| (event, counter));
            }
        }
        ensure_fit(taken, Counter::MAX_EVENT_COUNTERS)?;

        let witness = if has_cycle_counter { CounterSet::CYCLES } else { CounterSet::EMPTY };
        let selection = Self { entries, in_use: CounterSet::first_events(taken) | witness };
        selection.apply(pmu)?;
        Ok(selection)
    }

    /// Gives the events to `pmu`, counter by counter.
    #[inline(always)]
    pub fn apply<P: PmuCounters<Event = E>>(&self, pmu: &mut P) -> PmuResult<(), P> {
        let Some(&Some((filler, _))) = self.entries.first() else {
            return pmu.configure(None, &[]);
        };
        let mut cycles = None;
        let mut events = [filler; N];
        let mut used = 0;
        for entry in &self.entries {
            let Some((event, counter)) = *entry else { continue };
            if counter == Counter::CYCLES {
                cycles = Some(event);
            } else if let Some(slot) = events.get_mut(counter.index()) {
                *slot = event;
                used = used.max(counter.index() + 1);
            }
        }
        pmu.configure(cycles, events.get(..used).unwrap_or_default())
    }

    /// Every counter that runs.
    #[inline(always)]
    pub fn in_use(&self) -> CounterSet {
        self.in_use
    }

    /// The event that `counter` counts.
    #[inline(always)]
    pub fn event_on(&self, counter: Counter) -> Option<E> {
        let mut found = None;
        for entry in &self.entries {
            found = found.or(entry.filter(|(_, own)| *own == counter));
        }
        found.map(|(event, _)| event)
    }

    /// Each event with its counter.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (E, Counter)> + '_ {
        self.entries.iter().flatten().copied()
    }

    /// The counter of the event at each position.
    #[inline(always)]
    pub(crate) fn counter(&self, position: usize) -> Option<Counter> {
        self.entries.get(position)?.map(|(_, counter)| counter)
    }

    /// One count for each event, from its position and its counter.
    #[inline(always)]
    pub(crate) fn counts(&self, mut count_of: impl FnMut(usize, Counter) -> Count) -> Counts<E, N> {
        let mut counts = Counts { entries: [None; N] };
        for (position, (slot, entry)) in counts.entries.iter_mut().zip(&self.entries).enumerate() {
            if let Some((event, counter)) = entry {
                *slot = Some((*event, count_of(position, *counter)));
            }
        }
        counts
    }
}
