//! Leaving the PMU as it was found.

use pmu_traits::{
    Borrowable, Counter, CounterSet, PmuCounters, PmuResult, RegisterAccess, SavedRegisters,
};

use crate::Register::{self, *};
use crate::registers::PMCR;
use crate::{EthosU, Product};

impl<B: RegisterAccess> Borrowable for EthosU<B> {
    /// A U85 has the most: two for each of its 8 counters, and 9 others.
    type Saved = SavedRegisters<Register, 25>;

    fn is_in_use(&mut self) -> PmuResult<bool, Self> {
        Ok(PMCR::ENABLE.is_set(self.read_register(Pmcr)?) && self.read_register(Pmcntenset)? != 0)
    }

    fn save_registers(&mut self) -> PmuResult<Self::Saved, Self> {
        let counters = CounterSet::first_events(self.capabilities().event_counters);
        let registers = (counters.iter().flat_map(|own| [Pmevtyper(own), Pmevcntr(own)]))
            .chain((self.identity().product() == Product::U85).then_some(Pmclut))
            .chain([Pmccntr, PmccntrHi, PmccntrCfg, PmcaxiChan])
            .chain([Pmovsset, Pmintset, Pmcntenset, Pmcr]);
        SavedRegisters::read(registers, |register| self.read_register(register))
    }

    fn restore_registers(&mut self, saved: &Self::Saved) -> PmuResult<(), Self> {
        let counters = CounterSet::first_events(self.capabilities().event_counters);
        // The NPU takes other writes only while its PMU is enabled.
        self.write_register(Pmcr, PMCR::ENABLE::SET.value)?;
        self.write_register(Pmovsclr, counters.with(Counter::CYCLES).bits())?;
        saved.write(|register, value| self.write_register(register, value))
    }
}
