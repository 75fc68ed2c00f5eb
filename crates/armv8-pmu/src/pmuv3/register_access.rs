//! The register-level API, which refuses what would be undefined.

use core::marker::PhantomData;

use pmu_traits::access::{SystemRegister, SystemRegisterAccess};
use pmu_traits::driver::{Location, ensure_exists};
use pmu_traits::{Counter, Error, Registers};

use super::{CpuResult, Level, PmuV3, Version};
use crate::bank::Bank;

/// The [`registers`](crate::registers) of a [`PmuV3`], from [`PmuV3::registers`]. A write waits for
/// its effect.
///
/// The core is checked only when this is made, so drop it before the task can change core.
#[derive(Debug)]
pub struct PmuV3Registers<'a, R> {
    pmu: &'a mut PmuV3<R>,
    this_thread_only: PhantomData<*const ()>,
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Checks that this core's PMU can be reached, and gives its registers.
    ///
    /// Reading one that every PMU has, such as `PMCR` or the cycle counter, is then one instruction.
    /// For any other, it is first checked that the register exists at this level.
    #[inline]
    pub fn registers(&mut self) -> CpuResult<PmuV3Registers<'_, R>, R> {
        self.require_access()?;
        Ok(PmuV3Registers { pmu: self, this_thread_only: PhantomData })
    }

    /// Checks the core, and reads any register as a plain word.
    #[inline]
    pub fn read_register(&mut self, register: SystemRegister) -> CpuResult<u64, R> {
        self.registers()?.read_bits(register)
    }

    /// Checks the core, writes any register as a plain word, and waits for the effect.
    #[inline]
    pub fn write_register(&mut self, register: SystemRegister, value: u64) -> CpuResult<(), R> {
        self.registers()?.write_bits(register, value)
    }

    #[inline]
    pub(super) fn require_register(&self, register: SystemRegister) -> CpuResult<(), R> {
        use SystemRegister::*;
        let level = match register {
            MdcrEl3 => Level::El3,
            MdcrEl2 => Level::El2,
            CurrentEl | Midr | Mpidr | IdAa64Pfr0 | IdAa64Dfr0 | IdAa64Dfr1 => Level::El1,
            IdPfr1 | IdDfr0 => Level::El1,
            Pmintenset | Pmintenclr | Pmmir | Pmuserenr | Pmicntr | Pmicfiltr => Level::El1,
            _ => Level::El0,
        };
        self.require_level(level, "the level that accesses this register")?;
        let version = self.features.version;
        let exists = match register {
            Count(counter) | Type(counter) if counter != Counter::CYCLES => {
                return ensure_exists(counter, self.features.reachable_counters);
            }
            Pmmir => version >= Version::V3p4,
            Pmzr => version >= Version::V3p9 && !self.features.aarch32,
            IdAa64Pfr0 | IdAa64Dfr0 | IdAa64Dfr1 => !self.features.aarch32,
            Pmceid0 | Pmceid1 => version >= Version::V3,
            // Without the Virtualization Extensions, PMUv2 cannot raise a flag by writing.
            Pmovsset => version >= Version::V3 || self.features.has_el2,
            Pmicntr | Pmicfiltr => self.features.instruction_counter,
            MdcrEl2 => self.features.has_el2,
            _ => true,
        };
        if exists { Ok(()) } else { Err(Error::NoSuchRegister(Location::System(register))) }
    }
}

impl<R: SystemRegisterAccess> Registers<SystemRegister> for PmuV3Registers<'_, R> {
    type BusError = R::Error;

    #[inline]
    fn read_bits(&mut self, register: SystemRegister) -> CpuResult<u64, R> {
        self.pmu.require_register(register)?;
        if matches!(register, SystemRegister::Pmswinc | SystemRegister::Pmzr) {
            return Err(Error::WrongDirection(Location::System(register)));
        }
        self.pmu.registers.load(register)
    }

    #[inline]
    fn write_bits(&mut self, register: SystemRegister, value: u64) -> CpuResult<(), R> {
        use SystemRegister::*;
        self.pmu.require_register(register)?;
        match register {
            CurrentEl | Midr | Mpidr | IdAa64Pfr0 | IdAa64Dfr0 | IdAa64Dfr1 | Pmceid0 | Pmceid1
            | Pmmir | IdPfr1 | IdDfr0 => Err(Error::WrongDirection(Location::System(register))),
            _ => self.pmu.set_now(register, value),
        }
    }
}
