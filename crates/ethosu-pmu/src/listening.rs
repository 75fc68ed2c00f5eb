//! Adopts a set-up that other software has programmed, without writing a register.

use core::mem::replace;

use pmu_traits::driver::rolled;
use pmu_traits::source::Adopted;
use pmu_traits::{Counter, CounterSet, Health, RegisterAccess, Selection};

use crate::counting::PMCR_SETTINGS;
use crate::device::{BusResult, LOST, Role};
use crate::{EthosU, Event, Register};

impl<B: RegisterAccess> EthosU<B> {
    /// The work of [`Sampled::listen`](crate::Sampled::listen), once `pmcr` has shown that the PMU
    /// is enabled.
    #[inline]
    pub(crate) fn adopt<const N: usize>(
        &mut self,
        pmcr: u32,
        events: &mut Selection<Event, N>,
    ) -> BusResult<Adopted, B> {
        (self.role, self.running) = (Role::Listener, LOST);
        let enabled = CounterSet::from_bits(self.get(Register::Pmcntenset)?);
        // The upper half comes first, so that a carry makes this too low and never too high.
        let high = u64::from(self.get(Register::PmccntrHi)? as u16);
        self.cycle_floor = high << 32 | u64::from(self.get(Register::Pmccntr)?);
        // Only the cycle counter can show that the PMU counts.
        let health =
            if enabled.contains(Counter::CYCLES) { self.steadiness(pmcr)? } else { Health::LOST };
        // Columns have no gaps, so this stops at the first counter that is off.
        let leading =
            (enabled.bits() & (self.counters - CounterSet::CYCLES).bits()).trailing_ones();
        let count = (leading as usize).min(N.saturating_sub(1));

        // After a bus error, the set-up must still be that of the events.
        let earlier = self.setup;
        let is_new = self.read_set_up(pmcr, count).inspect_err(|_| self.setup = earlier)?;
        self.running = self.setup.in_use;
        if is_new {
            self.setup.assumed = CounterSet::EMPTY;
            self.name_events(count, events);
        }
        Ok(Adopted { health, is_new })
    }

    /// Takes the registers' set-up, with `count` event counters, and says whether it is another.
    #[inline(always)]
    fn read_set_up(&mut self, pmcr: u32, count: usize) -> BusResult<bool, B> {
        let (window, axi_channel) =
            (self.get(Register::PmccntrCfg)?, self.get(Register::PmcaxiChan)?);
        let lut = if self.is_u85() { self.get(Register::Pmclut)? } else { 0 };
        let in_use = CounterSet::first_events(count).with(Counter::CYCLES);
        let setup = &mut self.setup;
        let mut changes = (replace(&mut setup.in_use, in_use).bits() ^ in_use.bits())
            | update(&mut setup.pmcr, pmcr & PMCR_SETTINGS)
            | update(&mut setup.window, window)
            | update(&mut setup.axi_channel, axi_channel)
            | update(&mut setup.lut, lut);
        for index in rolled(0..if self.is_u85() { 8 } else { 4 }) {
            let Some(counter) = Counter::event(index) else { break };
            let found = self.get(Register::Pmevtyper(counter))?;
            changes |=
                self.setup.selectors.get_mut(counter.index()).map_or(0, |it| update(it, found));
        }
        Ok(changes != 0)
    }

    /// Makes `events` those of the set-up's cycle counter and first `count` event counters.
    #[cold]
    #[inline(never)]
    pub(crate) fn name_events<const N: usize>(
        &self,
        count: usize,
        events: &mut Selection<Event, N>,
    ) {
        events.adopt(
            self,
            count,
            #[inline(always)]
            |counter| match counter {
                Counter::CYCLES => Event::programmed_cycles(self.is_u85(), &self.setup),
                _ => Event::programmed(self.is_u85(), &self.setup, counter),
            },
        )
    }
}

/// Stores `found`, and gives the bits that it changed.
#[inline]
fn update(setting: &mut u32, found: u32) -> u32 {
    replace(setting, found) ^ found
}
