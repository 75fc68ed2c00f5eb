//! When a PMUv3 counter advances, and by how much.

use super::registers::{CHAIN, filter, mdcr_el2, mdcr_el3, pmcr};
use crate::ExceptionLevel::{El0, El1, El2, El3};
use crate::PmuV3;
use crate::bank::{CYCLES, INSTRUCTIONS, Size, bit, members};
use crate::tally::Tally;

const SW_INCR: u32 = 0x00;
const INST_RETIRED: u32 = 0x08;
const CPU_CYCLES: u32 = 0x11;

/// The most that `code` happens in a cycle. Events that could be counts of cycles get 1.
pub fn peak(code: u32) -> u128 {
    match code {
        // Level 1 accesses, loads, stores, instructions, operations and slots.
        0x04 | 0x06..=0x08 | 0x13 | 0x14 | 0x1B | 0x3A | 0x3B | 0x3D..=0x3F => 4,
        _ => 1,
    }
}

pub fn occurrences(code: u32, tally: &Tally) -> u128 {
    match code {
        CPU_CYCLES => tally.cycles,
        SW_INCR => tally.listed(code),
        CHAIN => 0,
        _ => tally.total(code),
    }
}

impl PmuV3 {
    fn implements_event(&self, code: u32) -> bool {
        let [first, second] = self.config.pmceid();
        let ids = if code & 0x20 == 0 { first } else { second };
        match code {
            0x0000..=0x003F => bit(ids, code as usize % 32),
            0x4000..=0x403F => bit(ids, 32 + code as usize % 32),
            _ => true,
        }
    }

    /// The event that counter `index` counts, if the core has it.
    fn event(&self, index: usize) -> Option<u32> {
        match index {
            CYCLES => None,
            INSTRUCTIONS => Some(INST_RETIRED),
            _ => Some(self.registers.bank.selector(index) as u32 & 0xFFFF)
                .filter(|&code| self.implements_event(code)),
        }
    }

    /// A control that PMCR holds for most counters and MDCR_EL2 for the hypervisor's.
    fn control(&self, index: usize, pmcr_bit: usize, mdcr_bit: usize) -> bool {
        if bit(self.hypervisor_counters(), index) {
            bit(self.registers.mdcr_el2, mdcr_bit)
        } else {
            bit(self.registers.bank.control, pmcr_bit)
        }
    }

    pub(super) fn is_globally_enabled(&self, index: usize) -> bool {
        self.control(index, 0, mdcr_el2::HPME)
    }

    fn size(&self, index: usize) -> Size {
        let long = match index {
            CYCLES => bit(self.registers.bank.control, pmcr::LC),
            INSTRUCTIONS => true,
            _ => self.control(index, pmcr::LP, mdcr_el2::HLP),
        };
        Size { bits: self.config.counter_bits(index), flag_bits: if long { 64 } else { 32 } }
    }

    fn filter_passes(&self, index: usize) -> bool {
        use filter::{M, NSH, NSK, NSU, P, SH, U};
        let set = |field| bit(self.registers.bank.selector(index), field);
        match (self.config.level, self.is_secure()) {
            (El0, true) => !set(U),
            (El1, true) => !set(P),
            (El2, true) => set(SH) != set(NSH),
            (El0, false) => set(NSU) == set(U),
            (El1, false) => set(NSK) == set(P),
            (El2, false) => set(NSH),
            (El3, _) => set(M) == set(P),
        }
    }

    fn events_are_prohibited(&self, index: usize) -> bool {
        let of_hypervisor = bit(self.hypervisor_counters(), index);
        let spme = bit(self.registers.mdcr_el3, mdcr_el3::SPME);
        let mpmx = bit(self.registers.mdcr_el3, mdcr_el3::MPMX);
        let by_monitor = match self.config.level {
            El3 => !spme || (mpmx && !of_hypervisor),
            _ => !spme && !mpmx,
        };
        let hpmd = bit(self.registers.mdcr_el2, mdcr_el2::HPMD);
        self.gated
            || (self.is_secure() && by_monitor)
            || (self.config.level == El2 && hpmd && !of_hypervisor)
    }

    fn cycles_are_prohibited(&self) -> bool {
        let (el2, el3) = (self.registers.mdcr_el2, self.registers.mdcr_el3);
        (self.is_secure() && bit(el3, mdcr_el3::SCCD))
            || (self.config.level == El3 && bit(el3, mdcr_el3::MCCD))
            || (self.config.level == El2 && bit(el2, mdcr_el2::HCCD))
    }

    fn freezes_on_overflow(&self, index: usize) -> bool {
        self.control(index, pmcr::FZO, mdcr_el2::HPMFZO)
    }

    fn is_frozen(&self, index: usize) -> bool {
        let reserved = self.hypervisor_counters();
        let peers = if bit(reserved, index) { reserved } else { !reserved & !(1 << CYCLES) };
        self.freezes_on_overflow(index) && self.registers.bank.overflow & peers != 0
    }

    fn advances(&self, index: usize) -> bool {
        let held = self.events_are_prohibited(index) || self.is_frozen(index);
        let stopped = match index {
            CYCLES => {
                self.cycles_are_prohibited() || (held && bit(self.registers.bank.control, pmcr::DP))
            }
            _ => held,
        };
        self.is_globally_enabled(index) && self.filter_passes(index) && !stopped
    }

    /// The counters that count as things stand.
    fn advancing(&self) -> u64 {
        let enabled = members(self.registers.bank.enabled);
        enabled.filter(|&index| self.advances(index)).map(|index| 1 << index).sum()
    }

    /// Counts `events` on counter `index`, and its overflows on a `CHAIN` counter above it.
    fn add(&mut self, index: usize, events: u128, advancing: u64) {
        let (size, above) = (self.size(index), index + 1);
        let overflows = self.registers.bank.add(index, events, size);
        let can_chain = index.is_multiple_of(2) && size.flag_bits == 32 && bit(advancing, above);
        if can_chain && self.event(above) == Some(CHAIN) {
            self.add(above, overflows, advancing);
        }
    }

    pub(super) fn increment_by_software(&mut self, counters: u64) {
        let advancing = self.advancing();
        for index in members(counters & advancing) {
            if self.event(index) == Some(SW_INCR) {
                self.add(index, 1, advancing);
            }
        }
    }

    /// Counts up to `cycles` cycles like `cycle`, and returns how many: it stops after the one
    /// that freezes a counter.
    pub(super) fn count(&mut self, cycle: &Tally, cycles: u64) -> u64 {
        let advancing = self.advancing();
        let rate =
            |core: &Self, index| core.event(index).map_or(0, |code| occurrences(code, cycle));
        let cycles = members(advancing)
            .filter(|&index| self.freezes_on_overflow(index) && rate(self, index) != 0)
            .map(|index| {
                let events = self.registers.bank.until_overflow(index, self.size(index));
                events.div_ceil(rate(self, index))
            })
            .fold(cycles.into(), u128::min);

        for index in members(advancing) {
            if index == CYCLES {
                let (size, bank) = (self.size(CYCLES), &mut self.registers.bank);
                let divided = bit(bank.control, pmcr::D) && !bit(bank.control, pmcr::LC);
                bank.add_cycles(cycles as u64, divided, size);
            } else {
                self.add(index, rate(self, index) * cycles, advancing);
            }
        }
        cycles as u64
    }
}
