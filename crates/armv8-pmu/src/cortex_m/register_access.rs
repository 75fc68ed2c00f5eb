//! The register-level API, which needs no clock.

use pmu_traits::access::{Barrier, SystemRegister};
use pmu_traits::driver::{self, Location};
use pmu_traits::{Error, Mmio, RegisterAccess, Registers};

use super::BusResult;
use super::block::{Block, DWT, PMU, at, ensure_counter_of, offset_of};
use super::dwt::{UNLOCK, find_cycle_counter};
use super::registers::{DEMCR, DwtName, Place, PmuName};
use crate::bank::Bank;
use crate::core_table::core_id;

const CORTEX_M7: u32 = 0x41C27;

/// The [`registers`](super::registers) of a DWT that has a cycle counter, and `DEMCR`. A write waits
/// for its effect.
#[derive(Debug)]
pub struct DwtRegisters<B = Mmio>(Block<B>);

impl<B: RegisterAccess> DwtRegisters<B> {
    /// Finds the DWT on the bus that starts at [`BASE`](super::BASE), unlocks it, and leaves
    /// `DEMCR.TRCENA` on, without which it neither counts nor keeps what is written.
    pub fn enable(bus: B) -> BusResult<Self, B> {
        let mut block = Block::new(bus, DWT);
        block.with_trace(find_cycle_counter)?;
        block.change_demcr(DEMCR::TRCENA::SET)?;
        // If a debugger has started its counter, no write has yet shown that it is locked.
        if core_id(block.cpuid()?) == CORTEX_M7 {
            block.set(at::DWT_LAR, UNLOCK)?;
        }
        Ok(Self(block))
    }

    /// Gives the back end back, and leaves the registers as they are.
    pub fn free(self) -> B {
        self.0.bus
    }
}

impl<B: RegisterAccess> Registers<DwtName> for DwtRegisters<B> {
    type BusError = B::Error;

    #[inline]
    fn read_bits(&mut self, DwtName(offset): DwtName) -> BusResult<u64, B> {
        driver::read(&mut self.0.bus, offset).map(u64::from)
    }

    #[inline]
    fn write_bits(&mut self, DwtName(offset): DwtName, bits: u64) -> BusResult<(), B> {
        driver::write(&mut self.0.bus, offset, bits as u32)?;
        self.0.order(Barrier::Instruction);
        Ok(())
    }
}

/// The [`registers`](super::registers) of an Armv8.1-M PMU. A write waits for its effect. `DEMCR`
/// belongs to [`DwtRegisters`], which may be used beside this.
#[derive(Debug)]
pub struct PmuRegisters<B = Mmio> {
    block: Block<B>,
    counters: usize,
}

impl<B: RegisterAccess> PmuRegisters<B> {
    /// Finds the PMU on the bus that starts at [`BASE`](super::BASE), and leaves `DEMCR.TRCENA` on,
    /// without which it neither counts nor keeps what is written.
    pub fn enable(bus: B) -> BusResult<Self, B> {
        let mut block = Block::new(bus, PMU);
        let counters = block.with_trace(Block::find_pmu)?;
        block.change_demcr(DEMCR::TRCENA::SET)?;
        Ok(Self { block, counters })
    }

    /// Gives the back end back, and leaves the registers as they are.
    pub fn free(self) -> B {
        self.block.bus
    }
}

impl<B: RegisterAccess> Registers<PmuName> for PmuRegisters<B> {
    type BusError = B::Error;

    #[inline(always)]
    fn read_bits(&mut self, PmuName(place): PmuName) -> BusResult<u64, B> {
        let offset = match place {
            Place::ReadOnly(offset) => offset,
            Place::CounterpartOf(register @ SystemRegister::Pmswinc) => {
                return Err(Error::WrongDirection(Location::System(register)));
            }
            Place::CounterpartOf(register) => {
                ensure_counter_of(register, self.counters)?;
                offset_of(register)?
            }
        };
        driver::read(&mut self.block.bus, PMU + offset).map(u64::from)
    }

    #[inline]
    fn write_bits(&mut self, PmuName(place): PmuName, bits: u64) -> BusResult<(), B> {
        match place {
            Place::ReadOnly(offset) => Err(Error::WrongDirection(Location::Offset(PMU + offset))),
            Place::CounterpartOf(register) => {
                ensure_counter_of(register, self.counters)?;
                self.block.store_now(register, bits)
            }
        }
    }
}
