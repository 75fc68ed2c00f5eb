//! Which counter each event gets.

use crate::driver::{ensure_fit, keep_rolled};
use crate::{Counter, Maybe, PmuCounters, PmuEvent, PmuResult};

/// How events are given to counters. Either way, they take event counters in order from 0, and the
/// first cycles event takes the cycle counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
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
    /// The ledger's column for the event at each position, or [`NO_COLUMN`].
    columns: [u8; N],
    /// The event of each column: those of `lanes` event counters, and last that of the cycle counter.
    events: Maybe<[E; N]>,
    lanes: usize,
    pub(crate) has_cycles: bool,
}

const NO_COLUMN: u8 = u8::MAX;
/// The most columns that a PMU can use.
const MOST: usize = Counter::MAX_EVENT_COUNTERS + 1;

/// The column of the cycle counter among `columns`. No event counter has it if an event names that.
#[inline(always)]
pub(crate) const fn cycles_column(columns: usize) -> usize {
    (if columns < MOST { columns } else { MOST }).wrapping_sub(1)
}

impl<E: PmuEvent, const N: usize> Selection<E, N> {
    /// Places `events`, and has `pmu` check and remember them.
    #[inline(always)]
    pub fn new<P: PmuCounters<Event = E>>(
        pmu: &mut P,
        events: &[E],
        placement: Placement,
    ) -> PmuResult<Self, P> {
        let mut selection = Self::empty();
        selection.fill(pmu, events, placement).map(|()| selection)
    }

    #[inline(always)]
    pub(crate) fn empty() -> Self {
        Self { columns: [NO_COLUMN; N], events: Maybe::Empty, lanes: 0, has_cycles: false }
    }

    /// [`new`](Self::new) for one that is empty, which saves copying it out of a `Result`.
    #[inline(always)]
    pub(crate) fn fill<P: PmuCounters<Event = E>>(
        &mut self,
        pmu: &mut P,
        events: &[E],
        placement: Placement,
    ) -> PmuResult<(), P> {
        ensure_fit(events.len(), N.min(MOST))?;
        self.place(events, placement, pmu.capabilities().cycle_counter);
        ensure_fit(self.lanes, Counter::MAX_EVENT_COUNTERS)?;
        self.apply(pmu)
    }

    #[inline(never)]
    fn place(&mut self, events: &[E], placement: Placement, has_cycle_counter: bool) {
        let Some(&filler) = events.first() else { return };
        self.events = Maybe::Full([filler; N]);
        let Maybe::Full(by_column) = &mut self.events else { return };
        for (position, event) in events.iter().enumerate() {
            keep_rolled();
            let earlier = events.get(..position).filter(|_| placement == Placement::Packed);
            let twin = earlier.unwrap_or_default().iter().position(|other| {
                keep_rolled();
                other == event
            });
            let column = match twin.and_then(|twin| self.columns.get(twin)) {
                Some(&shared) => shared,
                None => {
                    let takes_cycles = has_cycle_counter && !self.has_cycles && event.is_cycles();
                    let column = if takes_cycles { cycles_column(N) } else { self.lanes };
                    self.has_cycles |= takes_cycles;
                    self.lanes += usize::from(!takes_cycles);
                    by_column.get_mut(column).into_iter().for_each(|place| *place = *event);
                    column as u8
                }
            };
            self.columns.get_mut(position).into_iter().for_each(|place| *place = column);
        }
    }

    /// Gives the events to `pmu`, counter by counter.
    #[inline(never)]
    pub(crate) fn apply<P: PmuCounters<Event = E>>(&self, pmu: &mut P) -> PmuResult<(), P> {
        pmu.configure(self.event_on(Counter::CYCLES), self.lanes())
    }

    /// The events of the event counters, from 0 upwards.
    #[inline(always)]
    pub fn lanes(&self) -> &[E] {
        self.events.as_ref().and_then(|events| events.get(..self.lanes)).unwrap_or_default()
    }

    /// The event that `counter` counts.
    #[inline(always)]
    pub fn event_on(&self, counter: Counter) -> Option<E> {
        match counter {
            Counter::CYCLES if self.has_cycles => self.event_in(cycles_column(N)),
            _ => self.lanes().get(counter.index()).copied(),
        }
    }

    /// Each event with its counter.
    pub fn iter(&self) -> impl Iterator<Item = (E, Counter)> + '_ {
        (0..N).map_while(|position| {
            let (event, column) = self.get(position)?;
            Some((
                event,
                if column < self.lanes { Counter::event(column)? } else { Counter::CYCLES },
            ))
        })
    }

    /// The column of the event at `position`.
    #[inline(always)]
    pub(crate) fn column(&self, position: usize) -> Option<usize> {
        Some(usize::from(*self.columns.get(position)?)).filter(|&column| column < N.min(MOST))
    }

    /// The event at `position`, with its column.
    #[inline(always)]
    pub(crate) fn get(&self, position: usize) -> Option<(E, usize)> {
        let column = self.column(position)?;
        Some((self.event_in(column)?, column))
    }

    #[inline(always)]
    fn event_in(&self, column: usize) -> Option<E> {
        self.events.as_ref()?.get(column).copied()
    }
}
