//! A measurement's settings, and the hardware counters that it takes.
//!
//! The trait's event counter n is hardware counter n, or the pair 2n and 2n + 1 when chained.

use pmu_traits::{Counter, CounterSet};

use super::{El0Access, Levels};

pub(super) const EVEN_COUNTERS: CounterSet = CounterSet::from_bits(0x5555_5555);

/// What the PMU's registers hold during a measurement.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub codes: [u16; Counter::MAX_EVENT_COUNTERS],
    pub peaks: [u16; Counter::MAX_EVENT_COUNTERS],
    pub confirmed: CounterSet,
    pub events: usize,
    pub chained: bool,
    /// The hardware counters that start and stop. The upper half of a pair is always enabled, so
    /// that it cannot miss a carry.
    pub gate: CounterSet,
    /// `levels` as they were when armed, and their bits.
    pub armed_levels: Levels,
    pub filter: u64,
    pub levels: Levels,
    pub may_chain: bool,
    pub start_value: u32,
    pub interrupts: bool,
    pub el0_access: El0Access,
}

impl Setup {
    pub fn new(levels: Levels) -> Self {
        Self {
            codes: [0; Counter::MAX_EVENT_COUNTERS],
            peaks: [0; Counter::MAX_EVENT_COUNTERS],
            confirmed: CounterSet::EMPTY,
            events: 0,
            chained: false,
            gate: CounterSet::CYCLES,
            armed_levels: levels,
            filter: 0,
            levels,
            may_chain: true,
            start_value: 0,
            interrupts: false,
            el0_access: El0Access::None,
        }
    }

    /// How many of the hardware's event counters are in use.
    pub fn event_counters(&self) -> usize {
        self.events << u8::from(self.chained)
    }

    /// Every hardware counter in use.
    pub fn hardware(&self) -> CounterSet {
        CounterSet::first_events(self.event_counters()).with(Counter::CYCLES)
    }

    /// The hardware counters whose flags stand for those of `counters`.
    pub fn flags_of(&self, counters: CounterSet) -> CounterSet {
        if !self.chained {
            return counters;
        }
        let pairs = counters.iter().filter_map(halves);
        pairs.fold(counters & CounterSet::CYCLES, |flags, (_, high)| flags.with(high))
    }
}

/// The hardware counters of a chained pair.
#[inline(always)]
pub(super) const fn halves(pair: Counter) -> Option<(Counter, Counter)> {
    match (Counter::event(2 * pair.index()), Counter::event(2 * pair.index() + 1)) {
        (Some(low), Some(high)) => Some((low, high)),
        _ => None,
    }
}
