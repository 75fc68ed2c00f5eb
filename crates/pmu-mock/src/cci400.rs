//! The CoreLink CCI-400's PMU.

use core::num::NonZeroU32;

use pmu_traits::Clock;

use crate::bank::{Bank, CYCLES, Mask, Size, bit, members};
use crate::device::Behaviour;
use crate::random::Random;
use crate::tally::Tally;
use crate::{BusError, Model};

const EVENT_COUNTERS: u64 = 0xF;
const COUNTERS: u64 = EVENT_COUNTERS | 1 << CYCLES;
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

/// A model of a CCI-400's PMU.
///
/// A write to a register that controls coherency is refused with [`BusError::Unmapped`].
pub type Cci400Model = Model<Cci400>;

/// What a CCI does when the driver reaches for a Secure-only register, which is every register
/// outside the PMU, the identification registers included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CciSecurity {
    /// The driver runs in Secure state, and the access works.
    Secure,
    /// It runs in Non-secure state, and the access fails.
    NonSecureFaults,
    /// It runs in Non-secure state; reads give zero and writes are dropped.
    NonSecureReadsZero,
}

/// Which CCI-400 to model. Start from a constant: `Cci400Config { revision: 6, ..Cci400Config::R1 }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cci400Config {
    /// The revision field of PID2. From 5 upwards the part has the r1 events.
    pub revision: u8,
    /// What becomes of accesses to Secure-only registers.
    pub security: CciSecurity,
    /// The interconnect's cycles in one second.
    pub interconnect_hz: NonZeroU32,
    /// The ticks of [`Cci400Model::clock`] in one second.
    pub clock_hz: NonZeroU32,
}

impl Cci400Config {
    /// An r0p3 at 500 MHz, seen from Secure state, with a 24 MHz clock.
    pub const R0: Self = Self {
        revision: 3,
        security: CciSecurity::Secure,
        interconnect_hz: NonZeroU32::new(500_000_000).unwrap(),
        clock_hz: NonZeroU32::new(24_000_000).unwrap(),
    };
    /// The same with the r1 events.
    pub const R1: Self = Self { revision: 5, ..Self::R0 };
}

impl Cci400Model {
    /// A CCI-400 just out of reset.
    pub const fn new(config: Cci400Config) -> Self {
        let registers = Registers { bank: Bank::ZERO, open_to_non_secure: false };
        Self::of(Cci400 { config, registers, niden: true })
    }

    /// A model of [`Cci400Config::R0`].
    pub const fn r0() -> Self {
        Self::new(Cci400Config::R0)
    }

    /// A model of [`Cci400Config::R1`].
    pub const fn r1() -> Self {
        Self::new(Cci400Config::R1)
    }

    /// A system timer that follows the model's time. Reading it is not an access.
    pub fn clock(&self) -> Cci400Clock<'_> {
        Cci400Clock { model: self, config: self.config() }
    }

    /// The interconnect's cycles in one second.
    pub fn interconnect_hz(&self) -> NonZeroU32 {
        self.config().interconnect_hz
    }

    fn config(&self) -> Cci400Config {
        self.try_with(|engine| engine.device.config).unwrap_or(Cci400Config::R0)
    }
}

/// A [`Clock`] on a model's time, from [`Cci400Model::clock`].
#[derive(Clone, Copy, Debug)]
pub struct Cci400Clock<'a> {
    model: &'a Cci400Model,
    config: Cci400Config,
}

impl Clock for Cci400Clock<'_> {
    fn now(&mut self) -> u64 {
        let scaled = self.model.cycles().saturating_mul(self.hz().get().into());
        u64::try_from(scaled / u128::from(self.config.interconnect_hz.get())).unwrap_or(u64::MAX)
    }

    fn hz(&self) -> NonZeroU32 {
        self.config.clock_hz
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    bank: Bank,
    open_to_non_secure: bool,
}

/// The [`Device`](crate::Device) in a [`Cci400Model`].
pub struct Cci400 {
    config: Cci400Config,
    registers: Registers,
    niden: bool,
}

/// The counter whose block holds `offset`, and the offset within that block.
fn counter_block(offset: usize) -> Option<(usize, usize)> {
    match offset >> 12 {
        0x9 => Some((CYCLES, offset & 0xFFF)),
        block @ 0xA..=0xD => Some((block - 0xA, offset & 0xFFF)),
        _ => None,
    }
}

impl Cci400 {
    fn implements(&self, event: u32) -> bool {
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
        let in_pmu = offset == PMCR || counter_block(offset).is_some();
        let opened = self.registers.open_to_non_secure && offset != SECURE_ACCESS;
        match self.config.security {
            _ if in_pmu || opened => Ok(true),
            CciSecurity::Secure => Ok(true),
            CciSecurity::NonSecureFaults => Err(BusError::SecureOnly),
            CciSecurity::NonSecureReadsZero => Ok(false),
        }
    }

    fn fill_blocks(&mut self, registers: &[usize], random: &mut Random) {
        for block in (0x9000..=0xD000).step_by(0x1000) {
            for register in registers {
                self.store(block + register, random.garbage() as u32);
            }
        }
    }
}

impl Behaviour for Cci400 {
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
        COUNTERS
    }

    fn counter_bits(&self, _index: usize) -> u32 {
        SIZE.bits
    }

    fn cycle_counter(&self) -> usize {
        0x9004
    }

    fn interrupt(&self) -> bool {
        self.registers.bank.overflow != 0
    }

    fn load(&self, offset: usize) -> Option<u32> {
        let bank = &self.registers.bank;
        Some(match (offset, counter_block(offset)) {
            (_, Some((index, SELECT))) if index != CYCLES => bank.selector(index) as u32,
            (_, Some((index, COUNT))) => bank.count(index) as u32,
            (_, Some((index, CONTROL))) => bit(bank.enabled, index).into(),
            (_, Some((index, OVERFLOW))) => bit(bank.overflow, index).into(),
            (PMCR, _) => 0x2000 | bank.control as u32,
            (SECURE_ACCESS, _) => self.registers.open_to_non_secure.into(),
            (0x000 | 0x004 | 0x00C | 0x010 | 0xFD4 | 0xFD8 | 0xFDC | 0xFEC, _) => 0,
            (0xFD0, _) => 0x44,
            (0xFE0, _) => 0x20,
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
        match (offset, counter_block(offset)) {
            (_, Some((index, SELECT))) if index != CYCLES => bank.set_selector(index, value & 0xFF),
            (_, Some((index, COUNT))) => bank.set_count(index, value),
            (_, Some((index, CONTROL))) => bank.change(Mask::Enabled, 1 << index, bit(value, 0)),
            (_, Some((index, OVERFLOW))) => bank.change(Mask::Overflow, 1 << index, bit(value, 0)),
            (PMCR, _) => bank.control = value & 0b11_1001,
            (SECURE_ACCESS, _) => self.registers.open_to_non_secure = bit(value, 0),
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
        match (offset, counter_block(offset)) {
            (_, Some((index, OVERFLOW))) => {
                self.bank().change(Mask::Overflow, u64::from(value & 1) << index, false);
            }
            (PMCR, _) => {
                self.bank().zero_as_asked(value.into(), EVENT_COUNTERS);
                self.store(offset, value);
            }
            (SECURE_ACCESS, _) | (_, Some(_)) => self.store(offset, value),
            _ => return Err(BusError::Unmapped),
        }
        Ok(())
    }

    fn occurrences(&self, code: u32, tally: &Tally) -> u128 {
        if code == CYCLES_CODE { tally.cycles } else { tally.total(code) }
    }

    fn elapse(&mut self, cycle: &mut Tally, cycles: u64, silent: bool) -> u64 {
        let running = if silent { 0 } else { self.bank().running() };
        let control = self.bank().control;
        if bit(running, CYCLES) && (self.niden || !bit(control, PMCR_DP)) {
            self.bank().add_cycles(cycles, bit(control, PMCR_CCD), SIZE);
        }
        for index in members(running & EVENT_COUNTERS) {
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
