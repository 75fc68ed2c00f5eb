//! Which counter each event gets.

use crate::driver::{ensure_fit, rolled};
use crate::{Counter, PmuCounters, PmuEvent, PmuResult};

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
    /// The counter of the event at each position.
    counters: [Option<Counter>; N],
    /// The event of the cycle counter, and those of the first `used` event counters.
    cycles: Option<E>,
    lanes: Option<[E; N]>,
    used: usize,
}

impl<E: PmuEvent, const N: usize> Selection<E, N> {
    /// Places `events`, and has `pmu` check and remember them.
    pub fn new<P: PmuCounters<Event = E>>(
        pmu: &mut P,
        events: &[E],
        placement: Placement,
    ) -> PmuResult<Self, P> {
        ensure_fit(events.len(), N.min(Counter::MAX_EVENT_COUNTERS + 1))?;
        let has_cycle_counter = pmu.capabilities().cycle_counter;
        let (mut counters, mut cycles, mut used) = ([None; N], None, 0);
        let mut lanes = events.first().map(|&filler| [filler; N]);
        for (&event, counter) in rolled(events.iter().zip(&mut counters)) {
            let shares = |other: E| placement == Placement::Packed && other == event;
            let takes_cycles = has_cycle_counter && cycles.is_none() && event.is_cycles();
            if takes_cycles || cycles.is_some_and(shares) {
                cycles.get_or_insert(event);
                *counter = Some(Counter::CYCLES);
            } else if let Some(lanes) = &mut lanes {
                let twin = rolled(lanes.iter().take(used)).position(|&other| shares(other));
                *counter = Counter::event(twin.unwrap_or(used));
                if let (None, Some(free)) = (twin, lanes.get_mut(used)) {
                    *free = event;
                    used += 1;
                }
            }
        }
        ensure_fit(used, Counter::MAX_EVENT_COUNTERS)?;

        let selection = Self { counters, cycles, lanes, used };
        selection.apply(pmu)?;
        Ok(selection)
    }

    /// Gives the events to `pmu`, counter by counter.
    #[inline(never)]
    pub(crate) fn apply<P: PmuCounters<Event = E>>(&self, pmu: &mut P) -> PmuResult<(), P> {
        pmu.configure(self.cycles, self.lanes())
    }

    /// The events of the event counters, from 0 upwards.
    #[inline(always)]
    pub fn lanes(&self) -> &[E] {
        match &self.lanes {
            Some(lanes) => lanes.get(..self.used).unwrap_or_default(),
            None => &[],
        }
    }

    /// Whether an event has the cycle counter.
    #[inline(always)]
    pub(crate) fn has_cycles(&self) -> bool {
        self.cycles.is_some()
    }

    /// The event that `counter` counts.
    #[inline(always)]
    pub fn event_on(&self, counter: Counter) -> Option<E> {
        match counter {
            Counter::CYCLES => self.cycles,
            _ => self.lanes().get(counter.index()).copied(),
        }
    }

    /// Each event with its counter.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (E, Counter)> + '_ {
        (0..N).map_while(|position| self.get(position))
    }

    /// The counter of the event at `position`.
    #[inline(always)]
    pub(crate) fn counter(&self, position: usize) -> Option<Counter> {
        *self.counters.get(position)?
    }

    /// The event at `position`, with its counter.
    #[inline(always)]
    pub(crate) fn get(&self, position: usize) -> Option<(E, Counter)> {
        let counter = self.counter(position)?;
        Some((self.event_on(counter)?, counter))
    }
}
