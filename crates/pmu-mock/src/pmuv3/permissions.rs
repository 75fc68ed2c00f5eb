//! Which PMUv3 registers and counters each exception level may reach.

use pmu_traits::Counter;
use pmu_traits::access::SystemRegister as Register;

use super::registers::{mdcr_el2, mdcr_el3};
use crate::ExceptionLevel::{El0, El1, El2, El3};
use crate::bank::{INSTRUCTIONS, bit, ones};
use crate::{BusError, PmuV3};

// The bits of PMUSERENR.
const EN: usize = 0;
const SW: usize = 1;
const CR: usize = 2;
const ER: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

fn is_identification(register: Register) -> bool {
    use Register::{CurrentEl, IdAa64Dfr0, IdAa64Dfr1, IdAa64Pfr0, Midr, Mpidr};
    matches!(register, CurrentEl | Midr | Mpidr | IdAa64Pfr0 | IdAa64Dfr0 | IdAa64Dfr1)
        || matches!(register, Register::IdPfr1 | Register::IdDfr0)
}

impl PmuV3 {
    pub(super) fn is_secure(&self) -> bool {
        self.config.el3 && (self.config.secure || self.config.level == El3)
    }

    fn is_below_hypervisor(&self) -> bool {
        self.config.el2 && self.config.level < El2 && !self.is_secure()
    }

    fn is_below_monitor(&self) -> bool {
        self.config.el3 && self.config.level < El3
    }

    fn newer_registers_trap(&self) -> bool {
        self.is_below_monitor() && !bit(self.registers.mdcr_el3, mdcr_el3::ENPM2)
    }

    /// The event counters from HPMN upwards.
    pub(super) fn hypervisor_counters(&self) -> u64 {
        let first = self.registers.mdcr_el2 & mdcr_el2::HPMN;
        self.config.event_counters() & !ones(first as u32)
    }

    /// The counters that the current level can see.
    pub(super) fn visible_counters(&self) -> u64 {
        let reserved = if self.is_below_hypervisor() { self.hypervisor_counters() } else { 0 };
        let trapped = u64::from(self.newer_registers_trap()) << INSTRUCTIONS;
        self.config.all_counters() & !reserved & !trapped
    }

    pub(super) fn check(&self, register: Register, direction: Direction) -> Result<(), BusError> {
        if self.is_undefined(register, direction) {
            Err(BusError::Undefined)
        } else if self.traps(register, direction) {
            Err(BusError::Trapped)
        } else {
            Ok(())
        }
    }

    fn is_undefined(&self, register: Register, direction: Direction) -> bool {
        let (lowest_level, only) = match register {
            _ if is_identification(register) => (El1, Some(Direction::Read)),
            Register::MdcrEl2 => (El2, None),
            Register::MdcrEl3 => (El3, None),
            Register::Pmintenset | Register::Pmintenclr => (El1, None),
            Register::Pmuserenr if direction == Direction::Write => (El1, None),
            Register::Pmmir => (El1, Some(Direction::Read)),
            Register::Pmceid0 | Register::Pmceid1 => (El0, Some(Direction::Read)),
            Register::Pmswinc | Register::Pmzr => (El0, Some(Direction::Write)),
            _ => (El0, None),
        };
        !self.config.implements(register)
            || self.config.level < lowest_level
            || only.is_some_and(|only| only != direction)
    }

    fn traps(&self, register: Register, direction: Direction) -> bool {
        if is_identification(register) || matches!(register, Register::MdcrEl2 | Register::MdcrEl3)
        {
            return false;
        }
        let (el2, el3) = (self.registers.mdcr_el2, self.registers.mdcr_el3);
        let by_name = match register {
            Register::Pmcr => self.is_below_hypervisor() && bit(el2, mdcr_el2::TPMCR),
            Register::Pmzr | Register::Pmicntr | Register::Pmicfiltr => self.newer_registers_trap(),
            Register::Count(counter) | Register::Type(counter) => {
                !bit(self.visible_counters(), counter.index())
            }
            _ => false,
        };
        by_name
            || (self.config.level == El0 && !self.is_open_to_el0(register, direction))
            || (self.is_below_hypervisor() && bit(el2, mdcr_el2::TPM))
            || (self.is_below_monitor() && bit(el3, mdcr_el3::TPM))
    }

    fn is_open_to_el0(&self, register: Register, direction: Direction) -> bool {
        let granted = |permission| bit(self.registers.pmuserenr, permission);
        granted(EN)
            || match (register, direction) {
                (Register::Pmuserenr, _) => true,
                (Register::Pmswinc, _) => granted(SW),
                (Register::Count(Counter::CYCLES), Direction::Read) => granted(CR),
                (Register::Count(_), Direction::Read) | (Register::Pmselr, _) => granted(ER),
                _ => false,
            }
    }
}
