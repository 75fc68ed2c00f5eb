//! The whole PMUv3: accesses, reset and the interrupt.

use pmu_traits::Counter;
use pmu_traits::access::SystemRegister as Register;

use super::counting;
use super::permissions::Direction;
use super::registers::{Registers, mask_of, mdcr_el3};
use crate::bank::{Bank, ENABLE, members, ones};
use crate::device::Behaviour;
use crate::random::Random;
use crate::tally::Tally;
use crate::{BusError, ExceptionLevel, PmuV3Config, PmuVersion};

/// The [`Device`](crate::Device) in a [`PmuV3Model`](crate::PmuV3Model).
pub struct PmuV3 {
    pub(super) config: PmuV3Config,
    pub(super) registers: Registers,
    /// Whether something that software cannot read prohibits event counting.
    pub(super) gated: bool,
}

impl PmuV3 {
    pub(super) const fn new(mut config: PmuV3Config) -> Self {
        let at_el3 = matches!(config.level, ExceptionLevel::El3);
        config.el2 |= matches!(config.level, ExceptionLevel::El2);
        config.el3 |= at_el3;
        if config.counters > 31 {
            config.counters = 31;
        }
        let has_newer_registers = config.has(PmuVersion::V3p9) || config.instruction_counter;
        let registers = Registers {
            bank: Bank::ZERO,
            pmselr: 0,
            pmuserenr: 0,
            mdcr_el2: config.counters as u64,
            mdcr_el3: ((has_newer_registers && !at_el3) as u64) << mdcr_el3::ENPM2,
        };
        Self { config, registers, gated: false }
    }

    fn visible_event_counters(&self) -> u64 {
        self.visible_counters() & self.config.event_counters()
    }
}

impl Behaviour for PmuV3 {
    type Address = Register;
    type Word = u64;
    type Registers = Registers;

    fn registers(&self) -> &Registers {
        &self.registers
    }

    fn bank(&mut self) -> &mut Bank {
        &mut self.registers.bank
    }

    fn counters(&self) -> u64 {
        self.config.all_counters()
    }

    fn counter_bits(&self, index: usize) -> u32 {
        self.config.counter_bits(index)
    }

    fn cycle_counter(&self) -> Register {
        Register::Count(Counter::CYCLES)
    }

    fn interrupt(&self) -> bool {
        let bank = &self.registers.bank;
        members(bank.overflow & bank.interrupts).any(|index| self.is_globally_enabled(index))
    }

    fn load(&self, register: Register) -> Option<u64> {
        self.config.implements(register).then(|| self.value(register))
    }

    fn store(&mut self, register: Register, value: u64) {
        self.set_value(register, value);
    }

    fn read(&self, register: Register) -> Result<u64, BusError> {
        self.check(register, Direction::Read)?;
        Ok(match register {
            Register::Pmcr => {
                let counters = self.visible_event_counters().count_ones();
                u64::from(counters) << 11 | self.registers.bank.control
            }
            Register::Count(_) if self.config.aarch32 => self.value(register) & ones(32),
            _ if mask_of(register).is_some() => self.value(register) & self.visible_counters(),
            _ => self.value(register),
        })
    }

    fn write(&mut self, register: Register, value: u64, silent: bool) -> Result<(), BusError> {
        self.check(register, Direction::Write)?;
        let (named, events) = (value & self.visible_counters(), self.visible_event_counters());
        match (register, mask_of(register)) {
            (_, Some((mask, set))) => self.bank().change(mask, named, set),
            (Register::Count(_), _) if self.config.aarch32 => {
                self.set_value(register, self.value(register) & !ones(32) | value & ones(32));
            }
            (Register::Pmswinc, _) if silent => {}
            (Register::Pmswinc, _) => self.increment_by_software(named),
            (Register::Pmzr, _) => self.bank().zero(named),
            (Register::Pmcr, _) => {
                self.bank().zero_as_asked(value, events);
                self.set_value(register, value);
            }
            _ => self.set_value(register, value),
        }
        Ok(())
    }

    fn before_access(&mut self, random: Option<&mut Random>) {
        if let Some(random) = random {
            self.set_value(Register::Pmselr, random.next());
        }
    }

    fn peak(&self, code: u32) -> u128 {
        counting::peak(code)
    }

    fn occurrences(&self, code: u32, tally: &Tally) -> u128 {
        counting::occurrences(code, tally)
    }

    fn elapse(&mut self, cycle: &mut Tally, cycles: u64, silent: bool) -> u64 {
        if silent { cycles } else { self.count(cycle, cycles) }
    }

    fn reset(&mut self, garbage: Option<&mut Random>) {
        self.registers = Registers { bank: Bank::ZERO, pmselr: 0, pmuserenr: 0, ..self.registers };
        if let Some(random) = garbage {
            self.scramble(random);
            self.bank().control &= !ENABLE;
        }
    }

    /// Firmware at higher levels is taken to restore its own controls.
    fn lose_power(&mut self) {
        if self.config.level >= ExceptionLevel::El2 {
            self.registers.mdcr_el2 = self.config.counters.into();
        }
        if self.config.level == ExceptionLevel::El3 {
            self.registers.mdcr_el3 = 0;
        }
    }

    fn scramble(&mut self, random: &mut Random) {
        use Register::{Pmcntenset, Pmcr, Pmicfiltr, Pmicntr, Pmintenset, Pmovsset};
        let controls =
            [Pmcr, Pmcntenset, Pmovsset, Pmintenset, Register::Pmselr, Register::Pmuserenr];
        let of_counters = Counter::events()
            .chain([Counter::CYCLES])
            .flat_map(|counter| [Register::Count(counter), Register::Type(counter)]);
        for register in controls.into_iter().chain(of_counters).chain([Pmicntr, Pmicfiltr]) {
            self.set_value(register, random.garbage());
        }
    }

    fn gate(&mut self, gated: bool) {
        self.gated = gated;
    }
}
