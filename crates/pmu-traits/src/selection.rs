//! Which counter each event gets, and which column holds its count.
//!
//! Each event counter has the column of its number. If an event names the cycle counter, that
//! leaves the last column free for it.

use crate::counts::NOT_MEASURED;
use crate::driver::{ensure_fit, keep_rolled, rolled};
use crate::{Count, Counter, CounterSet, PmuCounters, PmuEvent, PmuResult};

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

/// The most columns that a PMU can use.
const MOST_COLUMNS: usize = Counter::MAX_EVENT_COUNTERS + 1;
const NO_COLUMN: u8 = u8::MAX;

/// How a full list of events lies on the columns, where each has its own and takes no look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    CyclesFirst,
    CyclesLast,
    NoCycles,
    Other,
}

/// The counters that run, and what is known of their zeros.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Columns {
    /// The cycle counter runs as a witness even if no event names it.
    pub in_use: CounterSet,
    /// The counters whose zero proves nothing yet.
    pub unconfirmed: CounterSet,
    events: u16,
    /// One if an event names the cycle counter.
    cycles: u16,
}

impl Columns {
    /// The column of the cycle counter, among `columns`.
    #[inline]
    pub const fn of_cycles(columns: usize) -> usize {
        (if columns < MOST_COLUMNS { columns } else { MOST_COLUMNS }).wrapping_sub(1)
    }

    /// Those in use, as a constant for a device that has only a cycle counter.
    #[inline]
    pub fn counters(&self, pmu: &impl PmuCounters) -> CounterSet {
        if pmu.capabilities().event_counters == 0 { CounterSet::CYCLES } else { self.in_use }
    }

    /// How many event counters are in use.
    #[inline]
    pub fn events(&self) -> usize {
        self.events.into()
    }

    /// A bit for each of `columns` that has an event.
    #[inline]
    pub fn named(&self, columns: usize) -> u32 {
        let cycles = u32::from(self.cycles).wrapping_shl(Self::of_cycles(columns) as u32);
        (self.in_use - CounterSet::CYCLES).bits() | cycles
    }

    /// The column of `counter` among `columns`. It is out of range for a mere witness.
    #[inline(always)]
    pub fn place(&self, counter: Counter, columns: usize) -> usize {
        match counter {
            Counter::CYCLES if self.cycles != 0 => Self::of_cycles(columns),
            Counter::CYCLES => columns,
            _ => counter.index(),
        }
    }

    /// The counter of a column that is in use.
    #[inline(always)]
    pub fn counter(&self, column: usize) -> Counter {
        Counter::event(column).filter(|_| column < self.events()).unwrap_or(Counter::CYCLES)
    }

    /// Confirms each event whose column has risen.
    #[inline(always)]
    pub fn confirm(&mut self, rises: &[u32]) {
        for counter in self.unconfirmed.iter() {
            if rises.get(counter.index()).is_some_and(|&rise| rise != 0) {
                self.unconfirmed = self.unconfirmed - CounterSet::of(counter);
            }
        }
    }

    /// A device with no cycle counter shows that it is alive only by counting, so it must do that
    /// again in each measurement.
    #[inline(always)]
    pub fn doubt_again(&mut self, pmu: &impl PmuCounters) {
        if !pmu.capabilities().cycle_counter {
            self.unconfirmed = self.in_use;
        }
    }
}

/// Up to `N` events, each with its counter. It is for code that drives a [`PmuCounters`] itself;
/// [`Counters`](crate::Counters) has one inside.
#[derive(Clone, Copy, Debug)]
pub struct Selection<E, const N: usize> {
    pub(crate) columns: Columns,
    /// The column of the event at each position, or [`NO_COLUMN`].
    places: [u8; N],
    pub(crate) list: List<E, N>,
}

/// Up to `N` events, in the order that they were given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct List<E, const N: usize> {
    pub len: usize,
    /// The first is repeated after the last.
    pub events: Option<[E; N]>,
}

impl<E, const N: usize> List<E, N> {
    #[inline]
    pub fn as_slice(&self) -> &[E] {
        self.events.as_ref().and_then(|all| all.get(..self.len)).unwrap_or_default()
    }
}

impl<E: PmuEvent, const N: usize> Selection<E, N> {
    /// No events, and no counters.
    #[inline(always)]
    pub fn empty() -> Self {
        let none = CounterSet::EMPTY;
        let columns = Columns { in_use: none, unconfirmed: none, events: 0, cycles: 0 };
        Self { columns, places: [NO_COLUMN; N], list: List { len: 0, events: None } }
    }

    /// Places `events`, and has `pmu` check and remember them.
    #[inline(always)]
    pub fn new<P: PmuCounters<Event = E>>(
        pmu: &mut P,
        events: &[E],
        placement: Placement,
    ) -> PmuResult<Self, P> {
        ensure_fit(events.len(), N.min(MOST_COLUMNS))?;
        let has_cycle_counter = pmu.capabilities().cycle_counter;
        let (mut places, mut used, mut cycles) = ([NO_COLUMN; N], 0, false);
        let mut listed = events.first().map(|&filler| [filler; N]);
        for (position, event) in events.iter().enumerate() {
            let earlier = events.get(..position).filter(|_| placement == Placement::Packed);
            let twin = earlier.unwrap_or_default().iter().position(|other| other == event);
            let column = twin.and_then(|twin| places.get(twin).copied()).unwrap_or_else(|| {
                let takes_cycles = has_cycle_counter && !cycles && event.is_cycles();
                let column = if takes_cycles { Columns::of_cycles(N) } else { used };
                (cycles, used) = (cycles | takes_cycles, used + usize::from(!takes_cycles));
                column as u8
            });
            if let Some((place, own)) =
                places.get_mut(position).zip(listed.as_mut().and_then(|all| all.get_mut(position)))
            {
                (*place, *own) = (column, *event);
            }
        }
        ensure_fit(used, Counter::MAX_EVENT_COUNTERS)?;
        let unconfirmed = CounterSet::first_events(used);
        let in_use = if has_cycle_counter { unconfirmed | CounterSet::CYCLES } else { unconfirmed };
        let columns = Columns { in_use, unconfirmed, events: used as u16, cycles: cycles.into() };
        let mut selection =
            Self { columns, places, list: List { len: events.len(), events: listed } };
        selection.apply(pmu)?;
        for counter in unconfirmed.iter() {
            if pmu.spec(counter).confirmed {
                selection.columns.unconfirmed =
                    selection.columns.unconfirmed - CounterSet::of(counter);
            }
        }
        Ok(selection)
    }

    /// Becomes the cycle counter and the first `count` event counters of a `pmu` that has its
    /// set-up already, as far as they fit.
    #[inline(always)]
    pub fn adopt(&mut self, pmu: &impl PmuCounters, count: usize, event_on: impl Fn(Counter) -> E) {
        let count = count.min(Columns::of_cycles(N));
        let events = self.list.events.insert([event_on(Counter::CYCLES); N]);
        let (places, mut unconfirmed) = (&mut self.places, CounterSet::EMPTY);
        *places = [NO_COLUMN; N];
        places.iter_mut().take(1).for_each(|place| *place = Columns::of_cycles(N) as u8);
        for column in 0..count {
            keep_rolled();
            let own = events.get_mut(column + 1).zip(places.get_mut(column + 1));
            if let Some(((event, place), counter)) = own.zip(Counter::event(column)) {
                (*event, *place) = (event_on(counter), column as u8);
                if !pmu.spec(counter).confirmed {
                    unconfirmed = unconfirmed.with(counter);
                }
            }
        }
        let in_use = CounterSet::first_events(count).with(Counter::CYCLES);
        self.columns = Columns { in_use, unconfirmed, events: count as u16, cycles: 1 };
        self.list.len = N.min(count + 1);
    }

    /// Gives the events to `pmu`, counter by counter.
    #[inline(always)]
    pub(crate) fn apply<P: PmuCounters<Event = E>>(&self, pmu: &mut P) -> PmuResult<(), P> {
        let Some(mut by_column) = self.list.events else { return pmu.configure(None, &[]) };
        for position in 0..N {
            if let Some((event, column)) = self.get(position) {
                by_column.get_mut(column).into_iter().for_each(|place| *place = event);
            }
        }
        let cycles = by_column.get(self.columns.place(Counter::CYCLES, N)).copied();
        pmu.configure(cycles, by_column.get(..self.columns.events()).unwrap_or_default())
    }

    /// The counters that run. The cycle counter is among them, as a witness, if there is one.
    #[inline]
    pub fn in_use(&self) -> CounterSet {
        self.columns.in_use
    }

    /// A bit for each column whose zero proves nothing yet.
    #[inline]
    pub fn unconfirmed(&self) -> u32 {
        self.columns.unconfirmed.bits()
    }

    /// The event that `counter` counts.
    #[inline]
    pub fn event_on(&self, counter: Counter) -> Option<E> {
        let column = self.columns.place(counter, N);
        let position = self.places.iter().position(|&place| usize::from(place) == column)?;
        self.list
            .events
            .as_ref()
            .filter(|_| self.in_use().contains(counter))?
            .get(position)
            .copied()
    }

    /// Each event with its counter.
    pub fn iter(&self) -> impl Iterator<Item = (E, Counter)> + '_ {
        let placed = rolled(0..N).map_while(|position| self.get(position));
        placed.map(|(event, column)| (event, self.columns.counter(column)))
    }

    /// The position of the first event that equals `event`.
    pub fn position_of(&self, event: E) -> Option<usize> {
        self.iter().position(|(own, _)| own == event)
    }

    /// For each event in order, the exact count that is the `value` of its column.
    #[inline(always)]
    pub(crate) fn exact(&self, value: impl Fn(usize) -> u64) -> [Count; N] {
        let mut counts = [NOT_MEASURED; N];
        crate::unroll!(position below N => {
            if let Some((count, &place)) = counts.get_mut(position).zip(self.places.get(position))
                && usize::from(place) < N.min(MOST_COLUMNS)
            {
                *count = Count::Exact(value(place.into()));
            }
        });
        counts
    }

    /// The same in a loop, for counts that take more work.
    #[inline(always)]
    pub(crate) fn arrange(&self, count: impl Fn(usize) -> Count) -> [Count; N] {
        let mut counts = [NOT_MEASURED; N];
        for (own, &place) in rolled(counts.iter_mut().zip(&self.places)) {
            if usize::from(place) < N.min(MOST_COLUMNS) {
                *own = count(place.into());
            }
        }
        counts
    }

    #[inline(always)]
    pub(crate) fn order(&self) -> Order {
        let Columns { events, cycles, .. } = self.columns;
        let is_last =
            |place: Option<&u8>| place.is_some_and(|&it| usize::from(it) == Columns::of_cycles(N));
        match cycles {
            _ if usize::from(events) + usize::from(cycles) != N => Order::Other,
            0 => Order::NoCycles,
            _ if is_last(self.places.first()) => Order::CyclesFirst,
            _ if is_last(self.places.last()) => Order::CyclesLast,
            _ => Order::Other,
        }
    }

    /// Whether `other` lists the same events on the same columns.
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        let lists = self.list.events.as_ref().zip(other.list.events.as_ref());
        self.list.len == other.list.len
            && lists.is_none_or(|(own, others)| {
                rolled(0..self.list.len).all(|position| {
                    own.get(position) == others.get(position)
                        && self.places.get(position) == other.places.get(position)
                })
            })
    }

    /// The event at `position` in the list that was given, with its column.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<(E, usize)> {
        let column = usize::from(*self.places.get(position)?);
        Some((*self.list.events.as_ref()?.get(position).filter(|_| column < MOST_COLUMNS)?, column))
    }
}
