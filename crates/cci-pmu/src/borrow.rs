//! Leaving the PMU as it was found.

use pmu_traits::{
    Borrowable, Clock, Counter, CounterSet, PmuCounters, PmuResult, RegisterAccess, SavedRegisters,
};

use crate::Register::{self, *};
use crate::registers::PMCR;
use crate::{Interconnect, Series};

impl<B: RegisterAccess, C: Clock, S: Series> Borrowable for Interconnect<B, C, S> {
    /// A CCI-500 or CCI-550 has the most: three for each of its 8 counters, and PMCR.
    type Saved = SavedRegisters<Register, 25>;

    fn is_in_use(&mut self) -> PmuResult<bool, Self> {
        Ok(PMCR::CEN.is_set(self.read_register(Pmcr)?))
    }

    fn save_registers(&mut self) -> PmuResult<Self::Saved, Self> {
        let capabilities = self.capabilities();
        let cycles = capabilities.cycle_counter.then_some(Counter::CYCLES);
        let registers = (CounterSet::first_events(capabilities.event_counters).iter())
            .flat_map(|own| [Select(own), Count(own), Control(own)])
            .chain(cycles.into_iter().flat_map(|own| [Count(own), Control(own)]))
            .chain([Pmcr]);
        SavedRegisters::read(registers, |register| self.read_register(register))
    }

    fn restore_registers(&mut self, saved: &Self::Saved) -> PmuResult<(), Self> {
        saved.write(|register, value| self.write_register(register, value))
    }
}
