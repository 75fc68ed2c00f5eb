//! The PMUs of the CoreLink CCI-400, CCI-500 and CCI-550.

mod parts;

pub use parts::*;

use crate::BusError;
use crate::bank::{Bank, CYCLES, Mask, Size, bit, members};
use crate::device::Behaviour;
use crate::random::Random;
use crate::tally::Tally;

const SIZE: Size = Size::plain(32);

const SECURE_ACCESS: usize = 0x008;
const PMCR: usize = 0x100;
const PMCR_CCD: usize = 3;
const PMCR_DP: usize = 5;

// Offsets within a counter's block.
const SELECT: usize = 0x0;
const COUNT: usize = 0x4;
const CONTROL: usize = 0x8;
const OVERFLOW: usize = 0xC;

/// Software's name for cycles. Written to a select register, it counts nothing.
const CYCLES_CODE: u32 = 0xFF;

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    bank: Bank,
    secure_access: u64,
}

/// A [`Cci400`] or a [`Cci5xx`].
pub struct Cci<const IS_5XX: bool> {
    part: u32,
    config: Cci400Config,
    registers: Registers,
    niden: bool,
}

impl<const IS_5XX: bool> Cci<IS_5XX> {
    const EVENT_COUNTERS: u64 = if IS_5XX { 0xFF } else { 0xF };

    const fn new(part: u32, config: Cci400Config) -> Self {
        Self {
            part,
            config,
            registers: Registers { bank: Bank::ZERO, secure_access: 0 },
            niden: true,
        }
    }

    /// The counter whose block holds `offset`, and the offset within that block.
    fn counter_block(offset: usize) -> Option<(usize, usize)> {
        match (IS_5XX, offset >> 12, offset >> 16) {
            (false, 0x9, _) => Some((CYCLES, offset & 0xFFF)),
            (false, block @ 0xA..=0xD, _) => Some((block - 0xA, offset & 0xFFF)),
            (true, _, block @ 1..=8) => Some((block - 1, offset & 0xFFFF)),
            _ => None,
        }
    }

    fn implements(&self, event: u32) -> bool {
        if IS_5XX {
            return match event >> 5 {
                0..=6 => true,
                8..=0xD => event & 0x1F <= 0x06,
                0xE => event & 0x1F <= 0x06 && self.part == 0x423,
                0xF => event & 0x1F <= 0x0F,
                _ => false,
            };
        }
        let on_slave = event >> 5 <= 4;
        match (self.config.revision >= 5, on_slave) {
            (false, true) => 0x00..=0x13,
            (false, false) => 0x14..=0x1A,
            (true, true) => 0x00..=0x14,
            (true, false) => 0x00..=0x11,
        }
        .contains(&(event & 0x1F))
    }

    /// Whether an access reaches its register.
    fn admits(&self, offset: usize) -> Result<bool, BusError> {
        self.load(offset).ok_or(BusError::Unmapped)?;
        let pmu_closed = bit(self.registers.secure_access, 1);
        let in_pmu = offset == PMCR || Self::counter_block(offset).is_some();
        let opened = bit(self.registers.secure_access, 0) && offset != SECURE_ACCESS;
        match self.config.security {
            _ if in_pmu && !pmu_closed || opened => Ok(true),
            CciSecurity::Secure => Ok(true),
            CciSecurity::NonSecureFaults => Err(BusError::SecureOnly),
            CciSecurity::NonSecureReadsZero => Ok(false),
        }
    }

    fn fill_blocks(&mut self, registers: &[usize], random: &mut Random) {
        let blocks = match IS_5XX {
            true => (0x1_0000..=0x8_0000).step_by(0x1_0000),
            false => (0x9000..=0xD000).step_by(0x1000),
        };
        for block in blocks {
            for register in registers {
                self.store(block + register, random.garbage() as u32);
            }
        }
    }
}

impl<const IS_5XX: bool> Behaviour for Cci<IS_5XX> {
    type Address = usize;
    type Word = u32;
    type Registers = Registers;

    fn registers(&self) -> &Registers {
        &self.registers
    }

    fn bank(&mut self) -> &mut Bank {
        &mut self.registers.bank
    }

    fn counters(&self) -> u64 {
        if IS_5XX { Self::EVENT_COUNTERS } else { Self::EVENT_COUNTERS | 1 << CYCLES }
    }

    fn counter_bits(&self, _index: usize) -> u32 {
        SIZE.bits
    }

    fn cycle_counter(&self) -> usize {
        // A CCI-5xx has no register there.
        0x9004
    }

    fn interrupt(&self) -> bool {
        self.registers.bank.overflow != 0
    }

    fn load(&self, offset: usize) -> Option<u32> {
        let bank = &self.registers.bank;
        Some(match (offset, Self::counter_block(offset)) {
            (_, Some((index, SELECT))) if index != CYCLES => bank.selector(index) as u32,
            (_, Some((index, COUNT))) => bank.count(index) as u32,
            (_, Some((index, CONTROL))) => bit(bank.enabled, index).into(),
            (_, Some((index, OVERFLOW))) => bit(bank.overflow, index).into(),
            (PMCR, _) => (if IS_5XX { 0x4000 } else { 0x2000 }) | bank.control as u32,
            (SECURE_ACCESS, _) => self.registers.secure_access as u32,
            (0x000 | 0x004 | 0x00C | 0x010 | 0xFD4 | 0xFD8 | 0xFDC | 0xFEC, _) => 0,
            (0xFD0, _) => 0x44,
            (0xFE0, _) => self.part & 0xFF,
            (0xFE4, _) => 0xB4,
            (0xFE8, _) => u32::from(self.config.revision & 0xF) << 4 | 0xB,
            (0xFF0, _) => 0x0D,
            (0xFF4, _) => 0xF0,
            (0xFF8, _) => 0x05,
            (0xFFC, _) => 0xB1,
            _ => return None,
        })
    }

    fn store(&mut self, offset: usize, value: u32) {
        let (bank, value) = (&mut self.registers.bank, u64::from(value));
        match (offset, Self::counter_block(offset)) {
            (_, Some((index, SELECT))) if index != CYCLES => {
                bank.set_selector(index, value & if IS_5XX { 0x1FF } else { 0xFF })
            }
            (_, Some((index, COUNT))) => bank.set_count(index, value),
            (_, Some((index, CONTROL))) => bank.change(Mask::Enabled, 1 << index, bit(value, 0)),
            (_, Some((index, OVERFLOW))) => bank.change(Mask::Overflow, 1 << index, bit(value, 0)),
            (PMCR, _) => bank.control = value & if IS_5XX { 0b1_0001 } else { 0b11_1001 },
            (SECURE_ACCESS, _) => {
                self.registers.secure_access = value & if IS_5XX { 0b11 } else { 0b1 }
            }
            _ => {}
        }
    }

    fn read(&self, offset: usize) -> Result<u32, BusError> {
        let admitted = self.admits(offset)?;
        Ok(self.load(offset).filter(|_| admitted).unwrap_or(0))
    }

    fn write(&mut self, offset: usize, value: u32, _silent: bool) -> Result<(), BusError> {
        if !self.admits(offset)? {
            return Ok(());
        }
        match (offset, Self::counter_block(offset)) {
            (_, Some((index, OVERFLOW))) => {
                self.bank().change(Mask::Overflow, u64::from(value & 1) << index, false);
            }
            (_, Some((index, COUNT))) if IS_5XX && !bit(self.bank().running(), index) => {}
            (PMCR, _) => {
                let clocked = if IS_5XX { self.bank().running() } else { Self::EVENT_COUNTERS };
                self.bank().zero_as_asked(value.into(), clocked);
                self.store(offset, value);
            }
            (SECURE_ACCESS, _) | (_, Some(_)) => self.store(offset, value),
            _ => return Err(BusError::Unmapped),
        }
        Ok(())
    }

    fn occurrences(&self, code: u32, tally: &Tally) -> u128 {
        if code == CYCLES_CODE && !IS_5XX { tally.cycles } else { tally.total(code) }
    }

    fn elapse(&mut self, cycle: &mut Tally, cycles: u64, silent: bool) -> u64 {
        let running = if silent { 0 } else { self.bank().running() };
        let control = self.bank().control;
        if bit(running, CYCLES) && (self.niden || !bit(control, PMCR_DP)) {
            self.bank().add_cycles(cycles, bit(control, PMCR_CCD), SIZE);
        }
        for index in members(running & Self::EVENT_COUNTERS) {
            let event = self.bank().selector(index) as u32;
            if self.niden && self.implements(event) {
                self.bank().add(index, cycle.total(event) * u128::from(cycles), SIZE);
            }
        }
        cycles
    }

    fn reset(&mut self, garbage: Option<&mut Random>) {
        self.registers.bank = Bank::ZERO;
        if let Some(random) = garbage {
            self.fill_blocks(&[SELECT, COUNT, CONTROL], random);
        }
    }

    fn scramble(&mut self, random: &mut Random) {
        self.fill_blocks(&[SELECT, COUNT, CONTROL, OVERFLOW], random);
        self.store(PMCR, random.garbage() as u32);
    }

    fn gate(&mut self, gated: bool) {
        self.niden = !gated;
    }
}
