//! The private peripheral bus: where the registers are, and how they are reached.

use pmu_traits::access::{Barrier, SystemRegister};
use pmu_traits::driver::{self, Location, ensure_exists};
use pmu_traits::{Counter, Error, Health, RegisterAccess};
use tock_registers::fields::FieldValue;
use tock_registers::register_bitfields;

use super::BusResult;
use super::registers::{DEMCR, PMU_TYPE};
use crate::bank::Bank;

pub const DWT: usize = 0x1000;
pub const PMU: usize = 0x3000;

/// Offsets from [`DWT`] or [`PMU`], and of the system control block from the bus's start.
pub mod at {
    pub const DWT_CTRL: usize = 0x000;
    pub const DWT_CYCCNT: usize = 0x004;
    pub const DWT_LAR: usize = 0xFB0;
    pub const PMU_TYPE: usize = 0xE00;
    pub const PMU_AUTHSTATUS: usize = 0xFB8;
    pub const PMU_DEVARCH: usize = 0xFBC;
    pub const CPUID: usize = 0xED00;
    pub const VTOR: usize = 0xED08;
    pub const DFSR: usize = 0xED30;
    pub const DEMCR: usize = 0xEDFC;
}

register_bitfields![u32,
    pub DEVARCH [
        ARCHID OFFSET(0) NUMBITS(16) [Pmu = 0x0A06],
    ],
    pub DFSR [
        PMU OFFSET(5) NUMBITS(1) [],
    ],
];

/// The bus, seen from one of its blocks.
#[derive(Debug)]
// Keeps the fields together, so that one instruction loads both.
#[repr(C)]
pub struct Block<B> {
    pub bus: B,
    /// [`DWT`] or [`PMU`]. As a constant, the compiler would build each address separately.
    origin: usize,
}

impl<B: RegisterAccess> Block<B> {
    pub fn new(bus: B, origin: usize) -> Self {
        Self { bus, origin }
    }

    /// Reads at an offset within the block.
    #[inline]
    pub fn get(&mut self, offset: usize) -> BusResult<u32, B> {
        driver::read(&mut self.bus, self.origin.wrapping_add(offset))
    }

    #[inline]
    pub fn set(&mut self, offset: usize, value: u32) -> BusResult<(), B> {
        driver::write(&mut self.bus, self.origin.wrapping_add(offset), value)
    }

    pub fn cpuid(&mut self) -> BusResult<u32, B> {
        driver::read(&mut self.bus, at::CPUID)
    }

    /// The address of the vector table. No register numbers the cores of a Cortex-M system, and
    /// this is the one that usually tells them apart.
    #[inline]
    pub fn core_mark(&mut self) -> BusResult<u32, B> {
        driver::read(&mut self.bus, at::VTOR)
    }

    pub fn dwt_control(&mut self) -> BusResult<u32, B> {
        driver::read(&mut self.bus, DWT + at::DWT_CTRL)
    }

    pub fn demcr(&mut self) -> BusResult<u32, B> {
        driver::read(&mut self.bus, at::DEMCR)
    }

    /// Writes only if that changes something, since a debugger shares the register.
    pub fn change_demcr(&mut self, fields: FieldValue<u32, DEMCR::Register>) -> BusResult<(), B> {
        let demcr = self.demcr()?;
        if !fields.matches_all(demcr) {
            driver::write(&mut self.bus, at::DEMCR, fields.modify(demcr))?;
            self.order(Barrier::Instruction);
        }
        Ok(())
    }

    /// Takes the PMU off the list of reasons for DebugMonitor.
    #[inline]
    pub fn clear_debug_event(&mut self) -> BusResult<(), B> {
        driver::write(&mut self.bus, at::DFSR, DFSR::PMU::SET.value)
    }

    /// Without TRCENA, the DWT and the PMU may neither count nor keep what is written.
    pub fn trace_is_enabled(&mut self) -> BusResult<bool, B> {
        Ok(DEMCR::TRCENA.is_set(self.demcr()?))
    }

    /// Runs `access` with TRCENA set, and leaves that as it was.
    pub fn with_trace<T>(
        &mut self,
        access: impl FnOnce(&mut Self) -> BusResult<T, B>,
    ) -> BusResult<T, B> {
        let found = self.trace_is_enabled()?;
        self.change_demcr(DEMCR::TRCENA::SET)?;
        let result = access(self);
        let restored = self.change_demcr(DEMCR::TRCENA.val(found.into()));
        result.and_then(|output| restored.map(|()| output))
    }

    /// Identifies the PMU, with TRCENA set, and says how many event counters it has.
    #[inline(always)]
    pub fn find_pmu(&mut self) -> BusResult<usize, B> {
        let absent = |register, value| Error::Absent { device: "Armv8.1-M PMU", register, value };
        let (kind, architecture) = (self.get(at::PMU_TYPE)?, self.get(at::PMU_DEVARCH)?);
        match PMU_TYPE::N.read(kind) as usize {
            0 | 32.. => Err(absent("PMU_TYPE", kind)),
            counters if DEVARCH::ARCHID::Pmu.matches_all(architecture) => Ok(counters),
            _ => Err(absent("PMU_DEVARCH", architecture)),
        }
    }

    #[inline(always)]
    pub fn store_now(&mut self, register: SystemRegister, value: u64) -> BusResult<(), B> {
        self.store(register, value)?;
        self.order(Barrier::Instruction);
        Ok(())
    }
}

/// What an access gives in place of an error that is not the bus's, which none should have.
pub trait Fallback {
    const FALLBACK: Self;
}

impl Fallback for () {
    const FALLBACK: () = ();
}

impl Fallback for Health {
    const FALLBACK: Self = Self::LOST;
}

/// Runs an `access` that only the bus can fail, out of line. The caller still sees that a bus with
/// no errors gives none, and gets the output in a register.
#[inline(always)]
pub fn out_of_line<P, T: Fallback, B>(
    pmu: &mut P,
    access: impl FnOnce(&mut P) -> Result<T, Error<B>>,
) -> Result<T, Error<B>> {
    #[inline(never)]
    fn call<P, T: Fallback, B>(
        pmu: &mut P,
        access: impl FnOnce(&mut P) -> Result<T, Error<B>>,
        failed_at: &mut usize,
    ) -> Result<T, B> {
        access(pmu).or_else(|error| match error {
            Error::Bus { register: Location::Offset(offset), cause } => {
                *failed_at = offset;
                Err(cause)
            }
            _ => Ok(T::FALLBACK),
        })
    }
    let mut offset = 0;
    call(pmu, access, &mut offset)
        .map_err(|cause| Error::Bus { register: Location::Offset(offset), cause })
}

/// The value of a pair from its two registers, whose upper halves are not part of the count.
#[inline(always)]
pub fn join(low: u32, high: u32) -> u32 {
    #[cfg(mainline)]
    #[allow(unsafe_code)]
    // SAFETY: it is only arithmetic, for which the compiler takes two instructions.
    unsafe {
        let mut pair = low;
        core::arch::asm!(
            "bfi {}, {}, #16, #16",
            inout(reg) pair,
            in(reg) high,
            options(pure, nomem, nostack, preserves_flags),
        );
        pair
    }
    #[cfg(not(mainline))]
    {
        high << 16 | low & 0xFFFF
    }
}

/// Refuses a register of an event counter that is not among the PMU's `counters`.
#[inline(always)]
pub fn ensure_counter_of<B>(register: SystemRegister, counters: usize) -> Result<(), Error<B>> {
    use SystemRegister::{Count, Type};
    match register {
        Count(counter) | Type(counter) if counter != Counter::CYCLES => {
            ensure_exists(counter, counters)
        }
        _ => Ok(()),
    }
}

/// The PMU's counterpart of a PMUv3 register.
#[inline(always)]
pub fn offset_of<B>(register: SystemRegister) -> Result<usize, Error<B>> {
    use SystemRegister::*;
    Ok(match register {
        Count(counter) => 4 * counter.index(),
        Type(counter) if counter != Counter::CYCLES => 0x400 + 4 * counter.index(),
        Pmcntenset => 0xC00,
        Pmcntenclr => 0xC20,
        Pmintenset => 0xC40,
        Pmintenclr => 0xC60,
        Pmovsclr => 0xC80,
        Pmswinc => 0xCA0,
        Pmovsset => 0xCC0,
        Pmcr => 0xE04,
        _ => return Err(Error::NoSuchRegister(Location::System(register))),
    })
}

impl<B: RegisterAccess> Bank for Block<B> {
    type BusError = B::Error;

    #[inline]
    fn load(&mut self, register: SystemRegister) -> BusResult<u64, B> {
        Ok(self.get(offset_of(register)?)?.into())
    }

    #[inline]
    fn store(&mut self, register: SystemRegister, value: u64) -> BusResult<(), B> {
        self.set(offset_of(register)?, value as u32)
    }

    /// These registers are memory, so a write must be complete before an ISB can wait for it.
    #[inline(always)]
    fn order(&mut self, barrier: Barrier) {
        self.bus.barrier();
        if barrier == Barrier::Instruction {
            #[cfg(mainline)]
            crate::barrier::execute(barrier);
        }
    }
}
