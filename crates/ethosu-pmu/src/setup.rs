//! What the PMU's registers hold during a measurement.

use pmu_traits::{Counter, CounterSet, unroll};

use crate::registers::{PMCLUT, PMCR};
use crate::{Event, Lut, Product, Register};

// Places in the settings. Those of a U55 or U65 come first.
const WINDOW: usize = 0;
const AXI_CHANNEL: usize = 1;
const SELECTORS: usize = 2;
const LUT: usize = SELECTORS + 8;

/// The register of each setting, in words from the base. One loop over this writes the settings
/// and another checks them, in a fraction of the flash that a line for each would take.
const REGISTERS: [u8; LUT + 1] = {
    const fn word(register: Register) -> u8 {
        (register.offset() / 4) as u8
    }
    let first = word(Register::Pmevtyper(Counter::FIRST));
    [
        word(Register::PmccntrCfg),
        word(Register::PmcaxiChan),
        first,
        first + 1,
        first + 2,
        first + 3,
        first + 4,
        first + 5,
        first + 6,
        first + 7,
        word(Register::Pmclut),
    ]
};

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Setup {
    pub pmcr: u32,
    pub in_use: CounterSet,
    /// How many of the settings this product has.
    pub count: u8,
    /// A selector is zero, which is no event, for a counter that is not in use.
    settings: [u32; REGISTERS.len()],
    pub assumed: CounterSet,
}

impl Setup {
    /// Counts no events, and has the default settings.
    #[inline(always)]
    pub fn new(product: Product) -> Self {
        Self {
            pmcr: PMCR::ENABLE::SET.value,
            in_use: CounterSet::EMPTY,
            count: (SELECTORS + product.event_counters()) as u8 + u8::from(product == Product::U85),
            settings: [0; REGISTERS.len()],
            assumed: CounterSet::EMPTY,
        }
    }

    /// The offset of a configuration register, and its value.
    #[inline(always)]
    pub fn setting(&self, index: usize) -> Option<(usize, u32)> {
        Some((4 * usize::from(*REGISTERS.get(index)?), *self.settings.get(index)?))
    }

    /// Takes events that the NPU can count together.
    #[inline(always)]
    pub fn choose(&mut self, cycles: Option<Event>, events: &[Event]) {
        let mut assumed = CounterSet::EMPTY;
        unroll!(index below 8, [0 1 2 3 4 5 6 7] => {
            let mut selector = 0;
            if let (Some(event), Some(counter)) = (events.get(index), Counter::event(index)) {
                selector = event.selector();
                assumed = if event.assumed { assumed.with(counter) } else { assumed };
            }
            if let Some(setting) = self.settings.get_mut(SELECTORS + index) {
                *setting = selector;
            }
        });
        self.in_use = CounterSet::first_events(events.len()).with(Counter::CYCLES);
        self.assumed = assumed;
        self.settings[WINDOW] = cycles.map_or(0, |cycles| cycles.window());
        (self.settings[AXI_CHANNEL], self.settings[LUT]) = (0, 0);
    }

    /// Adds their filter and truth table.
    pub fn shape(&mut self, events: &[Event]) {
        if let Some(filter) = events.iter().find_map(Event::filter) {
            self.settings[AXI_CHANNEL] = filter.register(events.iter().any(Event::filters_bus));
        }
        if let Some(Lut(table)) = events.first().and_then(Event::table) {
            self.settings[LUT] = (PMCLUT::ENABLE::SET + PMCLUT::TABLE.val(table.into())).value;
        }
    }

    #[inline(always)]
    pub fn selector(&self, counter: Counter) -> u32 {
        let selectors = self.settings.get(SELECTORS..LUT).unwrap_or_default();
        selectors.get(counter.index()).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn obeys_mask(&self) -> bool {
        PMCR::OBEY_MASK.is_set(self.pmcr)
    }

    pub fn obey_mask(&mut self, obey: bool) {
        self.pmcr = PMCR::OBEY_MASK.val(obey.into()).modify(self.pmcr);
    }

    /// Whether the cycle counter counts every cycle in which another counter can move.
    #[inline(always)]
    pub fn cycles_run_free(&self) -> bool {
        self.settings[WINDOW] == 0 && !self.obeys_mask()
    }
}
