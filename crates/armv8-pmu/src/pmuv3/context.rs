//! Saving and restoring the PMU, for context switches and power-down.

use pmu_traits::access::SystemRegister::{
    Count, Pmcntenclr, Pmcntenset, Pmcr, Pmicfiltr, Pmicntr, Pmintenclr, Pmintenset, Pmovsclr,
    Pmovsset, Pmselr, Pmuserenr, Type,
};
use pmu_traits::access::{SystemRegister, SystemRegisterAccess};
use pmu_traits::{Counter, CounterSet, Error};

use super::fields::{MASK, PMCR};
use super::{CpuResult, Level, PmuV3};

/// A value and a type for each of 32 counters and the instruction counter, and five more.
const MOST_REGISTERS: usize = 2 * 33 + 5;

/// All of a core's PMU that this level can reach, from [`PmuV3::save`]. MDCR_EL2, MDCR_EL3 and an
/// instruction counter that is disabled are not part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedState {
    pmcr: u64,
    event_counters: usize,
    instruction_counter: bool,
    values: [u64; MOST_REGISTERS],
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Pauses the PMU and copies its state, at EL1 or higher.
    ///
    /// An open measurement carries on after [`restore`](Self::restore), without the time between.
    pub fn save(&mut self) -> CpuResult<SavedState, R> {
        let pmcr = self.pause()?;
        // EL3 may trap the instruction counter, and its enable bit then reads zero.
        let instruction_counter = MASK::INSTRUCTION_COUNTER.is_set(self.get(Pmcntenset)?);
        let event_counters = self.features.reachable_counters;
        let mut state =
            SavedState { pmcr, event_counters, instruction_counter, values: [0; MOST_REGISTERS] };
        for (value, register) in state.values.iter_mut().zip(self.context(instruction_counter)) {
            *value = self.get(register)?;
        }
        Ok(state)
    }

    /// Puts back a state that was saved on this core, whatever the PMU holds now.
    pub fn restore(&mut self, state: &SavedState) -> CpuResult<(), R> {
        // The values would land in the wrong registers, or in one that is undefined.
        if state.event_counters != self.features.reachable_counters
            || state.instruction_counter && !self.features.instruction_counter
        {
            return Err(Error::InvalidSetting {
                setting: "the number of counters in a saved state",
                value: state.event_counters as u32 + u32::from(state.instruction_counter),
                remedy: "restore it on the core and at the level that saved it",
            });
        }
        self.pause()?;
        for register in [Pmcntenclr, Pmintenclr, Pmovsclr] {
            self.set(register, u64::MAX)?;
        }
        for (&value, register) in state.values.iter().zip(self.context(state.instruction_counter)) {
            self.set(register, value)?;
        }
        self.synchronise();
        self.write_register(Pmcr, state.pmcr)
    }

    /// Clears the global enable, and returns PMCR as it was.
    fn pause(&mut self) -> CpuResult<u64, R> {
        self.require_level(Level::El1, "the level that saves or restores the PMU")?;
        self.require_register(Pmovsset)?;
        let pmcr = self.read_register(Pmcr)?;
        self.write_register(Pmcr, PMCR::E::CLEAR.modify(pmcr))?;
        Ok(pmcr)
    }

    /// The registers that hold state, with the enables last.
    fn context(&self, instruction_counter: bool) -> impl Iterator<Item = SystemRegister> + use<R> {
        let counters =
            CounterSet::first_events(self.features.reachable_counters).with(Counter::CYCLES);
        counters
            .iter()
            .flat_map(|counter| [Type(counter), Count(counter)])
            .chain([Pmicfiltr, Pmicntr].into_iter().filter(move |_| instruction_counter))
            .chain([Pmselr, Pmuserenr, Pmovsset, Pmintenset, Pmcntenset])
    }
}
