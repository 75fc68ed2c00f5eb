//! The registers of a Cortex-M's PMU and DWT, and when they count.

use crate::bank::{Bank, CYCLES, ENABLE, Mask, Size, bit, members, ones};
use crate::device::Behaviour;
use crate::random::Random;
use crate::tally::Tally;
use crate::{BusError, CortexMConfig};

const DWT_CTRL: usize = 0x1000;
const DWT_CYCCNT: usize = 0x1004;
const DWT_LAR: usize = 0x1FB0;
const CCNTR: usize = 0x307C;
const SWINC: usize = 0x3CA0;
const CTRL: usize = 0x3E04;
const VTOR: usize = 0xED08;
const DFSR: usize = 0xED30;
const DEMCR: usize = 0xEDFC;

const CTRL_DP: usize = 5;
const CTRL_FZO: usize = 9;
const DFSR_PMU: u32 = 1 << 5;
const MON_EN: u32 = 1 << 16;
const TRCENA: u32 = 1 << 24;

const SW_INCR: u32 = 0x00;
const CPU_CYCLES: u32 = 0x11;
const CHAIN: u32 = 0x1E;

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    bank: Bank,
    dwt_control: u32,
    vtor: u32,
    dfsr: u32,
    demcr: u32,
}

/// The [`Device`](crate::Device) in a [`CortexMModel`](crate::CortexMModel).
pub struct CortexM {
    config: CortexMConfig,
    registers: Registers,
    unlocked: bool,
    gated: bool,
    noise: u16,
}

/// The mask behind one of a SET and CLR pair, and whether writing ones to it sets bits.
fn mask_at(offset: usize) -> Option<(Mask, bool)> {
    Some(match offset {
        0x3C00 => (Mask::Enabled, true),
        0x3C20 => (Mask::Enabled, false),
        0x3C40 => (Mask::Interrupts, true),
        0x3C60 => (Mask::Interrupts, false),
        0x3C80 => (Mask::Overflow, false),
        0x3CC0 => (Mask::Overflow, true),
        _ => return None,
    })
}

impl CortexM {
    pub(super) const fn new(mut config: CortexMConfig) -> Self {
        if config.counters > 31 {
            config.counters = 31;
        }
        let registers = Registers { bank: Bank::ZERO, dwt_control: 0, vtor: 0, dfsr: 0, demcr: 0 };
        Self { config, registers, unlocked: false, gated: false, noise: 0xDEAD }
    }

    fn has_pmu(&self) -> bool {
        self.config.counters != 0
    }

    fn event_counters(&self) -> u64 {
        ones(self.config.counters.into())
    }

    /// The event counter whose register in the array at `first` is at `offset`.
    fn counter_at(&self, offset: usize, first: usize) -> Option<usize> {
        let index = offset.checked_sub(first).filter(|by| by % 4 == 0)? / 4;
        (index < self.config.counters.into()).then_some(index)
    }

    fn bits_of(&self, mask: Mask) -> u64 {
        let interrupts_only_on_cycles = mask == Mask::Interrupts && !self.config.event_interrupts;
        if interrupts_only_on_cycles { 1 << CYCLES } else { self.counters() }
    }

    fn is_reachable(&self, offset: usize) -> bool {
        offset >= 0xE000 || self.registers.demcr & TRCENA != 0
    }

    fn dwt_enables_cycles(&self) -> bool {
        match self.has_pmu() {
            true => self.registers.dwt_control & 1 != 0,
            false => bit(self.registers.bank.running(), CYCLES),
        }
    }

    fn advancing_events(&self) -> u64 {
        let bank = &self.registers.bank;
        let frozen = bit(bank.control, CTRL_FZO) && bank.overflow & self.event_counters() != 0;
        let prohibited = self.gated || (self.config.secure && !self.config.secure_debug);
        if frozen || prohibited { 0 } else { bank.running() & self.event_counters() }
    }

    fn event(&self, index: usize) -> u32 {
        self.registers.bank.selector(index) as u32
    }

    /// Counts `events` on counter `index`, and its overflows on a `CHAIN` counter above it.
    fn add(&mut self, index: usize, events: u128, advancing: u64) {
        let size = Size::plain(self.counter_bits(index));
        let overflows = self.bank().add(index, events, size);
        if overflows != 0 && bit(self.registers.bank.interrupts, index) {
            self.registers.dfsr |= DFSR_PMU;
        }
        if index.is_multiple_of(2) && bit(advancing, index + 1) && self.event(index + 1) == CHAIN {
            self.add(index + 1, overflows, advancing);
        }
    }

    fn count_cycles(&mut self, cycles: u64) {
        let bank = &self.registers.bank;
        if self.config.secure && bit(bank.control, CTRL_DP) {
            return;
        }
        if bit(bank.running(), CYCLES) {
            self.add(CYCLES, cycles.into(), 0);
        } else if self.dwt_enables_cycles() {
            let count = bank.count(CYCLES).wrapping_add(cycles) & ones(32);
            self.bank().set_count(CYCLES, count);
        }
    }
}

impl Behaviour for CortexM {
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
        self.event_counters() | u64::from(self.config.cycle_counter) << CYCLES
    }

    fn counter_bits(&self, index: usize) -> u32 {
        if index == CYCLES { 32 } else { 16 }
    }

    fn cycle_counter(&self) -> usize {
        DWT_CYCCNT
    }

    fn is_cycle_counter(&self, offset: usize) -> bool {
        matches!(offset, DWT_CYCCNT | CCNTR)
    }

    fn interrupt(&self) -> bool {
        self.registers.dfsr & DFSR_PMU != 0 && self.registers.demcr & MON_EN != 0
    }

    fn load(&self, offset: usize) -> Option<u32> {
        let Registers { bank, dwt_control, vtor, dfsr, demcr } = &self.registers;
        let debug = |allowed: bool| 0b10 | u32::from(allowed && !self.gated);
        Some(match offset {
            DWT_CTRL => {
                let missing = u32::from(!self.config.cycle_counter) << 25;
                0x4000_0000 | missing | dwt_control & !1 | u32::from(self.dwt_enables_cycles())
            }
            DWT_CYCCNT => bank.count(CYCLES) as u32,
            DWT_LAR => 0,
            0xED00 => self.config.cpuid,
            VTOR => *vtor,
            DFSR => *dfsr,
            DEMCR => *demcr,
            0x3000..0x4000 if !self.has_pmu() => 0,
            CCNTR => bank.count(CYCLES) as u32,
            0x347C | SWINC => 0,
            0x3E00 => 0x00A0_5F00 | u32::from(self.config.counters),
            CTRL => bank.control as u32,
            0x3FB8 => debug(true) << 2 | debug(self.config.secure_debug) << 6,
            0x3FBC => 0x4770_0A06,
            0x3FCC => 0x16,
            0x3000..0x3400 => bank.count(self.counter_at(offset, 0x3000)?) as u32,
            0x3400..0x3800 => bank.selector(self.counter_at(offset, 0x3400)?) as u32,
            _ => bank.mask(mask_at(offset)?.0) as u32,
        })
    }

    fn store(&mut self, offset: usize, value: u32) {
        let word = u64::from(value);
        match offset {
            DWT_CTRL => {
                let on = value & 1 != 0 && self.config.cycle_counter;
                self.registers.dwt_control = value & 0x00FF_1FFE | u32::from(on && self.has_pmu());
                if !self.has_pmu() {
                    self.bank().control = on.into();
                    self.bank().replace(Mask::Enabled, u64::from(on) << CYCLES);
                }
            }
            VTOR => self.registers.vtor = value & !0x7F,
            DFSR => self.registers.dfsr = value & 0x3F,
            DEMCR => self.registers.demcr = value & 0x01AF_0FF1,
            0x3000..0x4000 if !self.has_pmu() => {}
            DWT_CYCCNT | CCNTR if self.config.cycle_counter => self.bank().set_count(CYCLES, word),
            CTRL => self.bank().control = word & 0xA21,
            _ => {
                if let Some(index) = self.counter_at(offset, 0x3000) {
                    self.bank().set_count(index, word & 0xFFFF);
                } else if let Some(index) = self.counter_at(offset, 0x3400) {
                    self.bank().set_selector(index, word & 0xFFFF);
                } else if let Some((mask, _)) = mask_at(offset) {
                    let bits = word & self.bits_of(mask);
                    self.bank().replace(mask, bits);
                }
            }
        }
    }

    fn read(&self, offset: usize) -> Result<u32, BusError> {
        let value = self.load(offset).ok_or(BusError::Unmapped)?;
        let noise = self.counter_at(offset, 0x3000).map_or(0, |_| u32::from(self.noise) << 16);
        Ok(if self.is_reachable(offset) { value | noise } else { 0 })
    }

    fn write(&mut self, offset: usize, value: u32, silent: bool) -> Result<(), BusError> {
        self.load(offset).ok_or(BusError::Unmapped)?;
        let word = u64::from(value);
        match (offset, mask_at(offset)) {
            _ if !self.is_reachable(offset) => {}
            (DWT_LAR, _) => self.unlocked = value == 0xC5AC_CE55,
            (DWT_CTRL | DWT_CYCCNT, _) if self.config.dwt_lock && !self.unlocked => {}
            (0x3000..0x4000, _) if !self.has_pmu() => {}
            (DFSR, _) => self.registers.dfsr &= !value,
            (SWINC, _) => {
                let advancing = if silent { 0 } else { self.advancing_events() };
                for index in members(word & advancing) {
                    self.add(index, (self.event(index) == SW_INCR).into(), advancing);
                }
            }
            (CTRL, _) => {
                let events = self.event_counters();
                self.bank().zero_as_asked(word, events);
                self.store(offset, value);
            }
            (_, Some((mask, set))) => {
                let bits = word & self.bits_of(mask);
                self.bank().change(mask, bits, set);
            }
            _ => self.store(offset, value),
        }
        Ok(())
    }

    fn before_access(&mut self, random: Option<&mut Random>) {
        if let Some(random) = random
            && random.up_to(7) == 0
        {
            self.noise = random.next() as u16;
        }
    }

    /// Instructions, Helium's among them, can be issued in pairs.
    fn peak(&self, code: u32) -> u128 {
        if matches!(code, 0x08 | 0x1B | 0x200) { 2 } else { 1 }
    }

    fn occurrences(&self, code: u32, tally: &Tally) -> u128 {
        match code {
            CPU_CYCLES => tally.cycles,
            SW_INCR => tally.listed(code),
            CHAIN => 0,
            _ => tally.total(code),
        }
    }

    fn elapse(&mut self, cycle: &mut Tally, cycles: u64, silent: bool) -> u64 {
        if silent || self.registers.demcr & TRCENA == 0 {
            return cycles;
        }
        let advancing = self.advancing_events();
        let corrupt = u128::from(self.registers.dwt_control & 0x003E_0000 != 0);
        let rate = |core: &Self, index| core.occurrences(core.event(index), cycle) + corrupt;
        let freezes = bit(self.registers.bank.control, CTRL_FZO);
        let cycles = members(advancing)
            .filter(|&index| freezes && rate(self, index) != 0)
            .map(|index| {
                let events = self.registers.bank.until_overflow(index, Size::plain(16));
                events.div_ceil(rate(self, index))
            })
            .fold(cycles.into(), u128::min);
        self.count_cycles(cycles as u64);
        for index in members(advancing) {
            // When freezing, the upper half of a pair need not take the carry.
            self.add(index, rate(self, index) * cycles, if freezes { 0 } else { advancing });
        }
        cycles as u64
    }

    fn reset(&mut self, garbage: Option<&mut Random>) {
        self.registers = Registers { bank: Bank::ZERO, dwt_control: 0, ..self.registers };
        if let Some(random) = garbage {
            self.scramble(random);
            self.bank().control &= !ENABLE;
        }
    }

    fn lose_power(&mut self) {
        (self.registers.demcr, self.registers.dfsr, self.unlocked) = (0, 0, false);
    }

    fn wake(&mut self) {
        self.registers.demcr |= TRCENA;
    }

    fn scramble(&mut self, random: &mut Random) {
        let counters =
            members(self.event_counters()).flat_map(|n| [0x3000 + 4 * n, 0x3400 + 4 * n]);
        for offset in counters.chain([DWT_CYCCNT, 0x3C00, 0x3C40, 0x3CC0, CTRL]) {
            self.store(offset, random.garbage() as u32);
        }
    }

    fn gate(&mut self, gated: bool) {
        self.gated = gated;
    }
}
