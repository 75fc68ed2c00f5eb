//! The PMUv3 driver: finding the PMU, its settings, and its registers.

mod aarch32;
mod arming;
mod context;
mod counting;
#[cfg(cp15)]
mod cp15;
mod features;
mod fields;
mod gating;
mod levels;
mod register_access;
mod setup;
#[cfg(target_arch = "aarch64")]
mod this_core;
mod trigger;

pub use aarch32::Aarch32Pmu;
pub use context::SavedState;
#[cfg(cp15)]
pub use cp15::{Cp15, Cp15Timer};
pub use features::{CoreId, Features, Support, Version};
pub use gating::{El0Access, El0Grant};
pub use levels::{Level, Levels};
pub use register_access::PmuV3Registers;
#[cfg(target_arch = "aarch64")]
pub use this_core::{GenericTimer, ThisCore};
pub use trigger::PmuV3Trigger;

use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
use pmu_traits::driver::Phase;
use pmu_traits::{Error, Reason};

use crate::bank::{Bank, Witness};
use crate::registers::PMUSERENR;
use arming::Armed;
use setup::Setup;

type CpuResult<T, R> = Result<T, Error<<R as SystemRegisterAccess>::Error>>;

/// The PMU of one core, at one exception level. Measure through
/// [`PmuCounters`](crate::PmuCounters).
///
/// Each core has a PMU of its own, and this belongs to the [core](Features::core) that probed it. On
/// any other core its calls fail with [`Error::WrongCore`]. Settings take effect when the next
/// measurement begins.
#[derive(Debug)]
pub struct PmuV3<
    #[cfg(target_arch = "aarch64")] R = ThisCore,
    #[cfg(not(target_arch = "aarch64"))] R,
> {
    registers: R,
    features: Features,
    setup: Setup,
    phase: Phase,
    armed: Armed,
    /// PMCR as it was before arming.
    pmcr_found: u64,
    /// What shows a reset in AArch32 state.
    witness: Witness,
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Identifies this core's PMU at EL1, EL2 or EL3, and writes nothing. At EL0, use
    /// [`at_el0`](Self::at_el0).
    pub fn probe(mut registers: R) -> CpuResult<Self, R> {
        let features = Features::discover(|register| registers.load(register))?;
        Ok(Self::with_features(registers, features))
    }

    fn with_features(registers: R, features: Features) -> Self {
        let setup = Setup::new(Levels::up_to(features.level));
        Self {
            registers,
            features,
            setup,
            phase: Phase::Released,
            armed: Armed::NOTHING,
            pmcr_found: 0,
            witness: Witness::None,
        }
    }

    /// Gives the back end back.
    pub fn free(self) -> R {
        self.registers
    }

    /// The version, counters and events.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Chooses where events and cycles are counted. The default is this level and those below it.
    ///
    /// Counts are lower bounds if the levels include an EL2 or EL3 other than the present one
    /// that forbids counting, or whose controls cannot be read from here.
    pub fn set_levels(&mut self, levels: Levels) {
        self.setup.levels = levels;
    }

    /// Whether 32-bit counters are joined in pairs, when the core can and all the events still
    /// fit. It is on by default, since a pair does not wrap.
    pub fn set_chaining(&mut self, allowed: bool) {
        self.setup.may_chain = allowed;
    }

    /// Starts event counters from `value`, to bring their first wrap forward. Counts are
    /// differences, so they do not change. The default is a quarter of their range, so that
    /// another's zeroing shows.
    pub fn set_start_value(&mut self, value: u32) {
        self.setup.start_value = Some(value);
    }

    /// Whether a wrap raises the PMU's interrupt, whose handler must then call `poll`.
    ///
    /// That keeps a long count right, but as a lower bound, since nothing shows that the handler
    /// was less than a whole wrap late. Polling from a timer keeps it exact.
    pub fn set_overflow_interrupts(&mut self, enabled: bool) -> CpuResult<(), R> {
        self.require_level(Level::El1, "the level that sets interrupts")?;
        self.setup.interrupts = enabled;
        Ok(())
    }

    #[inline]
    fn require_level(&self, lowest: Level, setting: &'static str) -> CpuResult<(), R> {
        if lowest == Level::El0 || self.features.level >= lowest {
            return Ok(());
        }
        let remedy = match lowest {
            Level::El0 | Level::El1 => "do it at EL1 or higher",
            Level::El2 => "do it at EL2 or EL3",
            Level::El3 => "do it at EL3",
        };
        Err(Error::InvalidSetting { setting, value: self.features.level as u32, remedy })
    }

    /// Refuses to go on where an access would reach another core's PMU, or trap.
    #[inline]
    fn require_access(&mut self) -> CpuResult<(), R> {
        if self.features.level == Level::El0 {
            let granted = PMUSERENR::EN.is_set(self.registers.load(SystemRegister::Pmuserenr)?);
            return if granted { Ok(()) } else { Err(Error::Unavailable(Reason::AccessDenied)) };
        }
        self.require_own_core()
    }

    /// The same above EL0.
    #[inline]
    fn require_own_core(&mut self) -> CpuResult<(), R> {
        let current = CoreId::from_mpidr(self.registers.load(SystemRegister::Mpidr)?);
        if current == self.features.core {
            Ok(())
        } else {
            Err(Error::WrongCore { owner: self.features.core.0, current: current.0 })
        }
    }

    // The register is part of the instruction, so one that is known only at run time costs a large
    // jump table. Slow paths share this one copy of it.
    #[inline(never)]
    fn get_any(&mut self, register: SystemRegister) -> CpuResult<u64, R> {
        self.registers.load(register)
    }

    #[inline(never)]
    fn set_any(&mut self, register: SystemRegister, value: u64) -> CpuResult<(), R> {
        self.registers.store(register, value)
    }

    /// Writes a register that is a constant, and waits for the effect.
    #[inline]
    fn set_now(&mut self, register: SystemRegister, value: u64) -> CpuResult<(), R> {
        self.registers.store(register, value)?;
        self.synchronise();
        Ok(())
    }

    #[inline(always)]
    fn synchronise(&mut self) {
        self.registers.barrier(Barrier::Instruction);
    }
}
