//! Splits events into groups that fit the counters.

use pmu_traits::{Count, Counters, Counts, Error, Placement, PmuCounters, PmuEvent, PmuResult};

/// When an event is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Turn {
    /// The cycle counter is there in every group.
    Always,
    Group(usize),
}

/// A PMU and its events, in groups that it has accepted.
#[derive(Debug)]
pub(super) struct Groups<P: PmuCounters, const N: usize> {
    pub counters: Counters<P, N>,
    pub events: [P::Event; N],
    /// `None` until the event has been placed.
    turns: [Option<Turn>; N],
    /// How many groups there are: one or more.
    pub count: usize,
}

impl<P: PmuCounters, const N: usize> Groups<P, N> {
    /// Fills each group until the driver says that it is full. It writes no register.
    pub fn new(pmu: P, events: [P::Event; N]) -> PmuResult<Self, P> {
        let has_cycle_counter = pmu.capabilities().cycle_counter;
        let counters = Counters::placed(pmu, &[], Placement::Packed)?;
        let mut groups = Self { counters, events, turns: [None; N], count: 1 };
        if let Some(cycles) =
            events.into_iter().find(|event| has_cycle_counter && event.is_cycles())
        {
            groups.place(cycles, Turn::Always)?;
        }
        for (position, event) in events.into_iter().enumerate() {
            if groups.turns.get(position) != Some(&None) {
                continue;
            }
            match groups.place(event, Turn::Group(groups.count - 1)) {
                Err(Error::TooManyEvents { .. }) => {
                    groups.count += 1;
                    groups.place(event, Turn::Group(groups.count - 1))?;
                }
                placed => placed?,
            }
        }
        Ok(groups)
    }

    /// Places `event` and its duplicates, and has the driver check the last group.
    fn place(&mut self, event: P::Event, turn: Turn) -> PmuResult<(), P> {
        for (_, own) in self.events.iter().zip(&mut self.turns).filter(|(own, _)| **own == event) {
            *own = Some(turn);
        }
        self.select(self.count - 1)
    }

    /// Whether each event is counted in `group`.
    pub fn members(&self, group: usize) -> [bool; N] {
        self.turns.map(|turn| turn == Some(Turn::Always) || turn == Some(Turn::Group(group)))
    }

    /// Gives the events of `group` to the counters.
    pub fn select(&mut self, group: usize) -> PmuResult<(), P> {
        let (mut chosen, mut count) = (self.events, 0);
        let members = self.events.into_iter().zip(self.members(group)).filter(|(_, is_in)| *is_in);
        for (slot, (event, _)) in chosen.iter_mut().zip(members) {
            (*slot, count) = (event, count + 1);
        }
        self.counters.reconfigure(chosen.get(..count).unwrap_or_default(), Placement::Packed)
    }

    /// Names one count for each event.
    pub fn label(&self, counts: [Count; N]) -> Counts<P::Event, N> {
        Counts::new(self.events.into_iter().zip(counts))
    }
}
