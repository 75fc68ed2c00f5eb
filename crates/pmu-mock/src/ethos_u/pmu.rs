//! The Ethos-U's PMU registers, and how they count.

use super::events::Watch;
use crate::EthosUConfig;
use crate::bank::{Bank, CYCLES, ENABLE, Mask, Size, bit, members, ones};
use crate::tally::Tally;

pub const EVENT_SIZE: Size = Size::plain(32);
pub const CYCLE_SIZE: Size = Size::plain(48);

/// The bit of PMCR that makes the PMU obey mask commands.
const OBEY_MASK: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Register {
    Pmcr,
    Set(Mask),
    Clear(Mask),
    CyclesLow,
    CyclesHigh,
    CycleTriggers,
    Channel,
    Lut,
    Count(usize),
    Type(usize),
}

impl EthosUConfig {
    /// What is added to the offsets of a U55's PMU.
    pub(super) fn pmu_base(self) -> usize {
        if self.is_u85() { 0x1000 } else { 0 }
    }

    fn event_counters(self) -> usize {
        if self.is_u85() { 8 } else { 4 }
    }

    pub(super) fn counters(self) -> u64 {
        ones(self.event_counters() as u32) | 1 << CYCLES
    }

    pub(super) fn pmu_register(self, offset: usize) -> Option<Register> {
        let offset = offset.checked_sub(self.pmu_base())?;
        let counter = Some(offset % 0x80 / 4).filter(|&index| index < self.event_counters());
        Some(match offset {
            0x180 => Register::Pmcr,
            0x184 => Register::Set(Mask::Enabled),
            0x188 => Register::Clear(Mask::Enabled),
            0x18C => Register::Set(Mask::Overflow),
            0x190 => Register::Clear(Mask::Overflow),
            0x194 => Register::Set(Mask::Interrupts),
            0x198 => Register::Clear(Mask::Interrupts),
            0x1A0 => Register::CyclesLow,
            0x1A4 => Register::CyclesHigh,
            0x1A8 => Register::CycleTriggers,
            0x1AC => Register::Channel,
            0x1B0 if self.is_u85() => Register::Lut,
            0x300..0x380 => Register::Count(counter?),
            0x380..0x400 => Register::Type(counter?),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pmu {
    pub bank: Bank,
    cycle_triggers: u32,
    channel: u32,
    lut: u32,
    /// Whether the start event has come since the cycle counter was enabled or last stopped.
    cycles_started: bool,
    /// Whether the last mask command turned counting on.
    pub unmasked: bool,
}

impl Pmu {
    pub const RESET: Self = Self {
        bank: Bank::ZERO,
        cycle_triggers: 0,
        channel: 0,
        lut: 0,
        cycles_started: false,
        unmasked: false,
    };

    pub fn load(&self, register: Register, config: EthosUConfig) -> u32 {
        match register {
            Register::Pmcr => (config.event_counters() as u32) << 11 | self.bank.control as u32,
            Register::Set(mask) | Register::Clear(mask) => self.bank.mask(mask) as u32,
            Register::CyclesLow => self.bank.count(CYCLES) as u32,
            Register::CyclesHigh => (self.bank.count(CYCLES) >> 32) as u32,
            Register::CycleTriggers => self.cycle_triggers,
            Register::Channel => self.channel,
            Register::Lut => self.lut,
            Register::Count(index) => self.bank.count(index) as u32,
            Register::Type(index) => self.bank.selector(index) as u32,
        }
    }

    pub fn store(&mut self, register: Register, value: u32, config: EthosUConfig) {
        let (selector_bits, channel_bits) =
            if config.is_u85() { (0xF3FF, 0x50F) } else { (0x03FF, 0x70F) };
        let (bank, wide) = (&mut self.bank, u64::from(value));
        let cycles = bank.count(CYCLES);
        match register {
            Register::Pmcr => bank.control = wide & (ENABLE | 1 << OBEY_MASK),
            Register::Set(mask) | Register::Clear(mask) => {
                bank.replace(mask, wide & config.counters());
            }
            Register::CyclesLow => bank.set_count(CYCLES, cycles & !ones(32) | wide),
            Register::CyclesHigh => {
                bank.set_count(CYCLES, (wide & 0xFFFF) << 32 | cycles & ones(32));
            }
            Register::CycleTriggers => {
                self.cycle_triggers = value & (selector_bits << 16 | selector_bits);
            }
            Register::Channel => self.channel = value & channel_bits,
            Register::Lut => self.lut = value & 0xFFFF_0001,
            Register::Count(index) => bank.set_count(index, wide),
            Register::Type(index) => bank.set_selector(index, (value & selector_bits).into()),
        }
    }

    pub fn write(&mut self, register: Register, value: u32, config: EthosUConfig) {
        let wide = u64::from(value);
        match register {
            Register::Pmcr => {
                if self.bank.is_on() || wide & ENABLE != 0 {
                    self.bank.zero_as_asked(wide, config.counters() & !(1 << CYCLES));
                }
                self.unmasked &= bit(self.bank.control, OBEY_MASK);
                self.store(register, value, config);
            }
            _ if !self.bank.is_on() => {}
            Register::Set(mask) => self.bank.change(mask, wide & config.counters(), true),
            Register::Clear(mask) => self.bank.change(mask, wide, false),
            _ => self.store(register, value, config),
        }
        self.cycles_started &=
            bit(self.bank.running(), CYCLES) && register != Register::CycleTriggers;
    }

    /// Counts `cycles` cycles that are each like `cycle`.
    pub fn count(&mut self, cycle: &Tally, cycles: u64, config: EthosUConfig) {
        if bit(self.bank.control, OBEY_MASK) && !self.unmasked {
            return;
        }
        let channel = Some(self.channel);
        let rate = |selector: u32| {
            let watch = Watch { code: selector & 0x3FF, excluded_ports: selector >> 12, channel };
            if config.implements(watch.code) { config.occurrences(watch, cycle) } else { 0 }
        };
        for index in members(self.bank.running()) {
            if index == CYCLES {
                let (start, stop) = (self.cycle_triggers & 0xFFFF, self.cycle_triggers >> 16);
                let starts = start & 0x3FF == 0 || rate(start) != 0;
                self.cycles_started = (self.cycles_started || starts) && rate(stop) == 0;
                if self.cycles_started {
                    self.bank.add_cycles(cycles, false, CYCLE_SIZE);
                }
                continue;
            }
            let rate_of = |index: usize| rate(self.bank.selector(index) as u32);
            let events = if index == 0 && self.lut & 1 != 0 {
                let row: usize =
                    (0..4).map(|input| usize::from(rate_of(input) != 0) << input).sum();
                bit(self.lut.into(), 16 + row).into()
            } else {
                rate_of(index)
            };
            self.bank.add(index, events * u128::from(cycles), EVENT_SIZE);
        }
    }
}
