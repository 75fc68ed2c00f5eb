//! Saving and restoring the PMU, for context switches and power-down.

use pmu_traits::access::SystemRegister::{
    Count, Pmcntenclr, Pmcntenset, Pmcr, Pmicfiltr, Pmicntr, Pmintenclr, Pmintenset, Pmovsclr,
    Pmovsset, Pmselr, Pmuserenr, Type,
};
use pmu_traits::access::{SystemRegister, SystemRegisterAccess};
use pmu_traits::{Counter, Error};

use super::fields::MASK;
use super::{CpuResult, Level, PmuV3};
use crate::bank::Bank;
use crate::layout::for_each_event_counter;
use crate::registers::PMCR;

/// A value and a type for each of 32 counters and the instruction counter, and four more.
const MOST_REGISTERS: usize = 2 * 33 + 4;

/// All of a core's PMU that this level can reach, from [`PmuV3::save`]. MDCR_EL2, MDCR_EL3 and an
/// instruction counter that is disabled are not part of it.
#[derive(Clone, Debug)]
pub struct SavedState {
    pmcr: u64,
    pmselr: u64,
    event_counters: usize,
    instruction_counter: bool,
    values: [u64; MOST_REGISTERS],
}

impl SavedState {
    /// A place for [`PmuV3::save_into`]. Until then, restoring it is refused.
    pub const EMPTY: Self = Self {
        pmcr: 0,
        pmselr: 0,
        event_counters: usize::MAX,
        instruction_counter: false,
        values: [0; MOST_REGISTERS],
    };
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Pauses the PMU and copies its state, at EL1 or higher.
    ///
    /// An open measurement carries on after [`restore`](Self::restore), without the time between.
    pub fn save(&mut self) -> CpuResult<SavedState, R> {
        let mut state = SavedState::EMPTY;
        self.save_into(&mut state).map(|()| state)
    }

    /// [`save`](Self::save) in place, which suits a task's control block.
    // Inlined into `save`, every value would get a register of its own, and 4 KB of code.
    #[inline(never)]
    pub fn save_into(&mut self, state: &mut SavedState) -> CpuResult<(), R> {
        // A state that an error leaves half written cannot be restored.
        state.event_counters = SavedState::EMPTY.event_counters;
        state.pmcr = self.pause()?;
        // First, because on PMUv2 reaching a counter changes it.
        state.pmselr = self.registers.load(Pmselr)?;
        // EL3 may trap the instruction counter, and its enable bit then reads zero.
        state.instruction_counter =
            MASK::INSTRUCTION_COUNTER.is_set(self.registers.load(Pmcntenset)?);
        for_each_register(
            self.features.reachable_counters,
            state.instruction_counter,
            |place, register| match state.values.get_mut(place) {
                Some(value) => self.registers.load(register).map(|found| *value = found),
                None => Ok(()),
            },
        )?;
        state.event_counters = self.features.reachable_counters;
        Ok(())
    }

    /// Puts back a state that was saved on this core, whatever the PMU holds now.
    pub fn restore(&mut self, state: &SavedState) -> CpuResult<(), R> {
        // The values would land in the wrong registers, or in one that is undefined.
        if state.event_counters != self.features.reachable_counters
            || state.instruction_counter && !self.features.instruction_counter
        {
            return Err(Error::InvalidSetting {
                setting: "the number of counters in a saved state",
                value: (state.event_counters as u32)
                    .saturating_add(state.instruction_counter.into()),
                remedy: "restore it on the core and at the level that saved it",
            });
        }
        self.pause()?;
        // The counters that EL2 keeps run on until this, whatever PMCR says.
        self.set_now(Pmcntenclr, u64::MAX)?;
        self.set_now(Pmintenclr, u64::MAX)?;
        self.registers.store(Pmovsclr, u64::MAX)?;
        for_each_register(state.event_counters, state.instruction_counter, |place, register| {
            match state.values.get(place) {
                Some(&value) => self.registers.store(register, value),
                None => Ok(()),
            }
        })?;
        self.set_now(Pmselr, state.pmselr)?;
        self.set_now(Pmcr, state.pmcr)
    }

    /// Clears the global enable, and returns PMCR as it was.
    fn pause(&mut self) -> CpuResult<u64, R> {
        self.require_level(Level::El1, "the level that saves or restores the PMU")?;
        self.require_own_core()?;
        self.require_register(Pmovsset)?;
        let pmcr = self.registers.load(Pmcr)?;
        self.set_now(Pmcr, PMCR::E::CLEAR.modify(pmcr))?;
        Ok(pmcr)
    }
}

/// Calls `visit` with each register that holds state, and its place. The enables come last.
#[inline(always)]
fn for_each_register<E>(
    event_counters: usize,
    instruction_counter: bool,
    mut visit: impl FnMut(usize, SystemRegister) -> Result<(), E>,
) -> Result<(), E> {
    for_each_event_counter(
        event_counters,
        #[inline(always)]
        |counter| {
            visit(8 + 2 * counter.index(), Type(counter))?;
            visit(9 + 2 * counter.index(), Count(counter))
        },
    )?;
    if instruction_counter {
        visit(7, Pmicfiltr)?;
        visit(6, Pmicntr)?;
    }
    visit(5, Type(Counter::CYCLES))?;
    visit(4, Count(Counter::CYCLES))?;
    visit(3, Pmuserenr)?;
    visit(2, Pmovsset)?;
    visit(1, Pmintenset)?;
    visit(0, Pmcntenset)
}
