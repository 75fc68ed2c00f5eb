//! The whole Ethos-U: its address map, clock, power and reset.

use super::control::{
    CLOCK_MAY_STOP, CMD, Control, PMU_INTERRUPT, POWER_MAY_DROP, QBASE_HIGH, RESET, RESETTING,
    STATUS,
};
use super::events::{NPU_ACTIVE, Watch};
use super::pmu::{CYCLE_SIZE, EVENT_SIZE, Pmu};
use crate::bank::{Bank, CYCLES};
use crate::device::Behaviour;
use crate::random::Random;
use crate::tally::{Source, Tally};
use crate::{BusError, Commands, EthosUConfig};

/// A write to RESET is complete at this access after it, so that polling for it ends.
const ACCESSES_TO_RESET: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    pub control: Control,
    pub pmu: Pmu,
}

/// The [`Device`](crate::Device) in an [`EthosUModel`](crate::EthosUModel).
pub struct EthosU {
    config: EthosUConfig,
    pub(super) registers: Registers,
    pub(super) commands: Commands,
    accesses_until_reset_ends: u8,
}

impl EthosU {
    pub(super) const fn new(config: EthosUConfig) -> Self {
        Self {
            config,
            registers: Registers { control: Control::POWER_ON, pmu: Pmu::RESET },
            commands: Commands::NONE,
            accesses_until_reset_ends: 0,
        }
    }

    fn span(&self) -> usize {
        if self.config.is_u85() { 0x2000 } else { 0x1000 }
    }

    fn is_resetting(&self) -> bool {
        self.accesses_until_reset_ends != 0
    }

    /// `value` less the bits that the control register at `offset` lacks.
    fn control_bits(&self, offset: usize, value: u32) -> u32 {
        match offset {
            QBASE_HIGH if self.config.product() == 0 => 0,
            QBASE_HIGH => value & 0xFF,
            _ => value,
        }
    }

    /// The interrupt comes back for as long as an enabled flag is set.
    fn raise_pmu_interrupt(&mut self) {
        let Registers { control, pmu } = &mut self.registers;
        if pmu.bank.overflow & pmu.bank.interrupts != 0 {
            control.change(STATUS, PMU_INTERRUPT, true);
        }
    }
}

impl Behaviour for EthosU {
    type Address = usize;
    type Word = u32;
    type Registers = Registers;

    fn registers(&self) -> &Registers {
        &self.registers
    }

    fn bank(&mut self) -> &mut Bank {
        &mut self.registers.pmu.bank
    }

    fn counters(&self) -> u64 {
        self.config.counters()
    }

    fn counter_bits(&self, index: usize) -> u32 {
        if index == CYCLES { CYCLE_SIZE.bits } else { EVENT_SIZE.bits }
    }

    fn cycle_counter(&self) -> usize {
        self.config.pmu_base() + 0x1A0
    }

    fn interrupt(&self) -> bool {
        self.registers.control.interrupt()
    }

    fn load(&self, offset: usize) -> Option<u32> {
        if offset >= self.span() || !offset.is_multiple_of(4) {
            return None;
        }
        Some(match (offset, self.config.pmu_register(offset)) {
            (_, Some(register)) => self.registers.pmu.load(register, self.config),
            (0x000, _) => self.config.id,
            (STATUS, _) if self.is_resetting() => RESETTING,
            (0x028, _) => self.config.config,
            (0xFE0, _) => 0x80 + self.config.product(),
            _ => self.registers.control.get(offset),
        })
    }

    fn store(&mut self, offset: usize, value: u32) {
        match self.config.pmu_register(offset) {
            Some(register) => self.registers.pmu.store(register, value, self.config),
            None => self.registers.control.set(offset, self.control_bits(offset, value)),
        }
    }

    fn read(&self, offset: usize) -> Result<u32, BusError> {
        let value = self.load(offset).ok_or(BusError::Unmapped)?;
        let hidden = self.is_resetting() && offset != STATUS;
        Ok(if hidden || !self.registers.control.admits(self.config) { 0 } else { value })
    }

    fn write(&mut self, offset: usize, value: u32, _silent: bool) -> Result<(), BusError> {
        self.load(offset).ok_or(BusError::Unmapped)?;
        if self.is_resetting() || !self.registers.control.admits(self.config) {
            return Ok(());
        }
        if let Some(register) = self.config.pmu_register(offset) {
            self.registers.pmu.write(register, value, self.config);
        } else if offset == RESET {
            self.reset(None);
            self.registers.control.switch_levels(value, self.config);
            self.commands.resets += 1;
            self.accesses_until_reset_ends = ACCESSES_TO_RESET;
        } else {
            let value = self.control_bits(offset, value);
            self.registers.control.write(offset, value, &mut self.commands);
        }
        self.raise_pmu_interrupt();
        Ok(())
    }

    fn before_access(&mut self, _random: Option<&mut Random>) {
        self.accesses_until_reset_ends = self.accesses_until_reset_ends.saturating_sub(1);
    }

    fn parts(&self, code: u32) -> impl Iterator<Item = u32> {
        self.config.parts(code)
    }

    fn occurrences(&self, code: u32, tally: &Tally) -> u128 {
        self.config.occurrences(Watch { code, excluded_ports: 0, channel: None }, tally)
    }

    fn elapse(&mut self, cycle: &mut Tally, cycles: u64, silent: bool) -> u64 {
        self.accesses_until_reset_ends = 0;
        let Registers { control, pmu } = &mut self.registers;
        if control.is_running() && cycle.listed(NPU_ACTIVE) == 0 {
            cycle.add(Source::new(NPU_ACTIVE), 1);
        }
        let cycles = if control.has_work() { control.work(cycles) } else { cycles };

        let sleeps = self.config.saves_power && cycle.listed(NPU_ACTIVE) == 0;
        let permitted = if sleeps { control.get(CMD) } else { 0 };
        if permitted & POWER_MAY_DROP != 0 && !control.powered_by_reset {
            *pmu = Pmu::RESET;
        } else if permitted & CLOCK_MAY_STOP == 0 && !silent {
            pmu.count(cycle, cycles, self.config);
            self.raise_pmu_interrupt();
        }
        cycles
    }

    fn reset(&mut self, _garbage: Option<&mut Random>) {
        self.registers.control.reset();
        self.registers.pmu = Pmu::RESET;
    }

    fn abandon_work(&mut self) {
        self.registers.control.abandon();
    }

    fn lose_power(&mut self) {
        self.registers.control.powered_by_reset = false;
    }

    fn wake(&mut self) {
        self.registers.control.set(CMD, 0);
    }

    fn scramble(&mut self, random: &mut Random) {
        for offset in (0..self.span()).step_by(4) {
            if let Some(register) = self.config.pmu_register(offset) {
                self.registers.pmu.store(register, random.garbage() as u32, self.config);
            }
        }
    }

    fn gate(&mut self, gated: bool) {
        self.registers.control.change(CMD, CLOCK_MAY_STOP, gated);
    }
}
