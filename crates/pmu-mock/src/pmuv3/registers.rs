//! PMUv3's registers, and which of their bits each version has.

use pmu_traits::Counter;
use pmu_traits::access::SystemRegister as Register;

use crate::PmuVersion::{V2, V3, V3p1, V3p4, V3p5, V3p7, V3p9};
use crate::bank::{Bank, CYCLES, INSTRUCTIONS, Mask, ones};
use crate::{PmuV3, PmuV3Config};

pub mod pmcr {
    pub const D: usize = 3;
    pub const DP: usize = 5;
    pub const LC: usize = 6;
    pub const LP: usize = 7;
    pub const FZO: usize = 9;
}

pub mod mdcr_el2 {
    pub const HPMN: u64 = 0x1F;
    pub const TPMCR: usize = 5;
    pub const TPM: usize = 6;
    pub const HPME: usize = 7;
    pub const HPMD: usize = 17;
    pub const HCCD: usize = 23;
    pub const HLP: usize = 26;
    pub const HPMFZO: usize = 29;
}

pub mod mdcr_el3 {
    pub const TPM: usize = 6;
    pub const ENPM2: usize = 7;
    pub const SPME: usize = 17;
    pub const SCCD: usize = 23;
    pub const MCCD: usize = 34;
    pub const MPMX: usize = 35;
}

pub mod filter {
    pub const SH: usize = 24;
    pub const M: usize = 26;
    pub const NSH: usize = 27;
    pub const NSU: usize = 28;
    pub const NSK: usize = 29;
    pub const U: usize = 30;
    pub const P: usize = 31;
}

pub const CHAIN: u32 = 0x1E;

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    pub bank: Bank,
    pub pmselr: u64,
    pub pmuserenr: u64,
    pub mdcr_el2: u64,
    pub mdcr_el3: u64,
}

/// The mask behind one of a SET and CLR pair, and whether writing ones to it sets bits.
pub fn mask_of(register: Register) -> Option<(Mask, bool)> {
    Some(match register {
        Register::Pmcntenset => (Mask::Enabled, true),
        Register::Pmcntenclr => (Mask::Enabled, false),
        Register::Pmovsset => (Mask::Overflow, true),
        Register::Pmovsclr => (Mask::Overflow, false),
        Register::Pmintenset => (Mask::Interrupts, true),
        Register::Pmintenclr => (Mask::Interrupts, false),
        _ => return None,
    })
}

fn when(present: bool, bits: u64) -> u64 {
    if present { bits } else { 0 }
}

impl PmuV3Config {
    pub(super) fn event_counters(&self) -> u64 {
        ones(self.counters.into())
    }

    pub(super) fn all_counters(&self) -> u64 {
        self.event_counters() | 1 << CYCLES | when(self.instruction_counter, 1 << INSTRUCTIONS)
    }

    pub(super) fn counter_bits(&self, index: usize) -> u32 {
        if index >= CYCLES && self.has(V3) || self.has(V3p5) { 64 } else { 32 }
    }

    pub(super) fn pmceid(&self) -> [u64; 2] {
        let [first, second] =
            self.pmceid.map(|ids| ids & ones(if self.has(V3p1) { 64 } else { 32 }));
        [first & !(1 << CHAIN) | when(self.chain, 1 << CHAIN), second]
    }

    pub(super) fn implements(&self, register: Register) -> bool {
        match register {
            Register::CurrentEl | Register::Midr | Register::Mpidr => true,
            Register::IdAa64Pfr0 | Register::IdAa64Dfr0 | Register::IdAa64Dfr1 => !self.aarch32,
            Register::IdPfr1 | Register::IdDfr0 => true,
            Register::MdcrEl2 => self.el2,
            Register::MdcrEl3 => self.el3,
            _ if !self.has(V2) => false,
            Register::Pmceid0 | Register::Pmceid1 => self.has(V3),
            Register::Pmovsset => self.has(V3) || self.el2,
            Register::Pmmir => self.has(V3p4),
            Register::Pmzr => self.has(V3p9) && !self.aarch32,
            Register::Pmicntr | Register::Pmicfiltr => self.instruction_counter,
            Register::Count(counter) | Register::Type(counter) => {
                counter == Counter::CYCLES || counter.index() < self.counters.into()
            }
            _ => true,
        }
    }

    fn selector_bits(&self, index: usize) -> u64 {
        use filter::{M, NSH, NSK, NSU, P, SH, U};
        let event_bits = if self.has(V3p1) {
            16
        } else if self.has(V3) {
            10
        } else {
            8
        };
        when(index < CYCLES, ones(event_bits))
            | (1 << P | 1 << U)
            | when(self.el3, 1 << NSK | 1 << NSU)
            | when(self.el3 && !self.aarch32, 1 << M)
            | when(self.el2, 1 << NSH)
            | when(self.el2 && self.el3 && self.has(V3p4), 1 << SH)
    }

    fn pmcr_bits(&self) -> u64 {
        0b11_1001
            | when(self.has(V3), 1 << pmcr::LC)
            | when(self.has(V3p5), 1 << pmcr::LP)
            | when(self.has(V3p7), 1 << pmcr::FZO)
    }

    // The MDCRs also hold debug controls, so they keep all but the PMU bits of later versions.
    fn absent_mdcr_el2_bits(&self) -> u64 {
        use mdcr_el2::{HCCD, HLP, HPMD, HPMFZO};
        when(!self.has(V3p1), 1 << HPMD)
            | when(!self.has(V3p5), 1 << HCCD | 1 << HLP)
            | when(!self.has(V3p7), 1 << HPMFZO)
    }

    fn absent_mdcr_el3_bits(&self) -> u64 {
        use mdcr_el3::{ENPM2, MCCD, MPMX, SCCD};
        when(!self.has(V3p5), 1 << SCCD)
            | when(!self.has(V3p7), 1 << MCCD | 1 << MPMX)
            | when(!self.has(V3p9) && !self.instruction_counter, 1 << ENPM2)
    }
}

impl PmuV3 {
    /// The value of a register that exists, as EL3 would see it.
    pub(super) fn value(&self, register: Register) -> u64 {
        let (config, Registers { bank, .. }) = (&self.config, &self.registers);
        let [pmceid0, pmceid1] = config.pmceid();
        match register {
            Register::CurrentEl => (config.level as u64) << 2,
            Register::Midr => config.midr,
            Register::Mpidr => config.mpidr,
            Register::IdAa64Pfr0 => 0x11 | when(config.el2, 1 << 8) | when(config.el3, 1 << 12),
            Register::IdPfr1 => when(config.el3, 1 << 4) | when(config.el2, 1 << 12),
            Register::IdDfr0 => (config.version as u64) << 24 | 0x6,
            Register::IdAa64Dfr0 if config.version == V3 => 0x106,
            Register::IdAa64Dfr0 => (config.version as u64) << 8 | 0x6,
            Register::IdAa64Dfr1 => when(config.instruction_counter, 1 << 36),
            Register::MdcrEl2 => self.registers.mdcr_el2,
            Register::MdcrEl3 => self.registers.mdcr_el3,
            Register::Pmcr => u64::from(config.counters) << 11 | bank.control,
            Register::Pmselr => self.registers.pmselr,
            Register::Pmceid0 => pmceid0,
            Register::Pmceid1 => pmceid1,
            Register::Pmuserenr => self.registers.pmuserenr,
            Register::Pmmir => config.pmmir,
            Register::Pmicntr => bank.count(INSTRUCTIONS),
            Register::Pmicfiltr => bank.selector(INSTRUCTIONS),
            Register::Count(counter) => bank.count(counter.index()),
            Register::Type(counter) => bank.selector(counter.index()),
            _ => mask_of(register).map_or(0, |(mask, _)| bank.mask(mask)),
        }
    }

    /// Sets the bits that a register has, if it exists.
    pub(super) fn set_value(&mut self, register: Register, value: u64) {
        let (config, registers) = (&self.config, &mut self.registers);
        let bank = &mut registers.bank;
        match register {
            _ if !config.implements(register) => {}
            Register::MdcrEl2 => registers.mdcr_el2 = value & !config.absent_mdcr_el2_bits(),
            Register::MdcrEl3 => registers.mdcr_el3 = value & !config.absent_mdcr_el3_bits(),
            Register::Pmcr => bank.control = value & config.pmcr_bits(),
            Register::Pmselr => registers.pmselr = value & 0x1F,
            Register::Pmuserenr => {
                registers.pmuserenr = value & ones(if config.has(V3p9) { 7 } else { 4 });
            }
            Register::Pmicntr => bank.set_count(INSTRUCTIONS, value),
            Register::Pmicfiltr => {
                bank.set_selector(INSTRUCTIONS, value & config.selector_bits(INSTRUCTIONS));
            }
            Register::Count(counter) => {
                bank.set_count(counter.index(), value & ones(config.counter_bits(counter.index())));
            }
            Register::Type(counter) => {
                bank.set_selector(counter.index(), value & config.selector_bits(counter.index()));
            }
            _ => {
                if let Some((mask, _)) = mask_of(register) {
                    bank.replace(mask, value & config.all_counters());
                }
            }
        }
    }
}
