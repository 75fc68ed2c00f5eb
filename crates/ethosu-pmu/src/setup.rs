//! What the PMU's registers hold during a measurement.

use pmu_traits::{Counter, CounterSet};

use crate::Event;
use crate::registers::PMCR;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Setup {
    pub pmcr: u32,
    pub in_use: CounterSet,
    /// PMCCNTR_CFG.
    pub window: u32,
    pub axi_channel: u32,
    /// A selector is zero, which is no event, for a counter that is not in use.
    pub selectors: [u32; 8],
    pub lut: u32,
    pub assumed: CounterSet,
}

impl Setup {
    /// Counts no events, and has the default settings.
    #[inline]
    pub fn new() -> Self {
        Self {
            pmcr: PMCR::ENABLE::SET.value,
            in_use: CounterSet::EMPTY,
            window: 0,
            axi_channel: 0,
            selectors: [0; 8],
            lut: 0,
            assumed: CounterSet::EMPTY,
        }
    }

    /// Takes events that the NPU can count together.
    #[inline(always)]
    pub fn choose(&mut self, cycles: Option<Event>, events: &[Event]) {
        *self = Self { pmcr: self.pmcr, ..Self::new() };
        for ((selector, event), counter) in
            self.selectors.iter_mut().zip(events).zip(Counter::events())
        {
            *selector = event.selector();
            self.assumed =
                if event.assumed != 0 { self.assumed.with(counter) } else { self.assumed };
        }
        self.in_use = CounterSet::first_events(events.len()).with(Counter::CYCLES);
        self.window = cycles.map_or(0, |cycles| cycles.window());
    }

    #[inline]
    pub fn selector(&self, counter: Counter) -> u32 {
        self.selectors.get(counter.index()).copied().unwrap_or(0)
    }

    #[inline]
    pub fn obeys_mask(&self) -> bool {
        PMCR::OBEY_MASK.is_set(self.pmcr)
    }

    pub fn obey_mask(&mut self, obey: bool) {
        self.pmcr = PMCR::OBEY_MASK.val(obey.into()).modify(self.pmcr);
    }

    /// Whether the cycle counter counts every cycle in which another counter can move.
    #[inline]
    pub fn cycles_run_free(&self) -> bool {
        self.window == 0 && !self.obeys_mask()
    }
}
