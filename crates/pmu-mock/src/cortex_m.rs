//! The Armv8.1-M PMU and the DWT's cycle counter: what a test sees.

mod device;

use core::num::NonZeroU32;

pub use self::device::CortexM;
use crate::{Model, ModelClock};

/// A model of a Cortex-M's private peripheral bus. Offsets are from 0xE000_0000.
///
/// - Until `DEMCR.TRCENA` is set, the PMU and the DWT read zero, drop writes and stand still.
/// - The PMU's cycle counter is the DWT's, and runs if either enables it.
/// - The upper half of an event counter's register is garbage.
/// - While `DWT_CTRL` enables a profiling counter, event counters count garbage.
/// - [`Gate`](crate::Action::Gate) forbids non-invasive debug, which stops events and not cycles.
/// - [`Reset`](crate::Action::Reset) spares DEMCR, and [`PowerLoss`](crate::Action::PowerLoss)
///   does not.
/// - `VTOR`, at 0xED08, only holds a value. [`poke`](Model::poke) it to stand for another core.
/// - [`interrupt`](Model::interrupt) is whether DebugMonitor is enabled and `DFSR.PMU` is set.
/// - [`running`](Model::running) shows the PMU's enables, or the DWT's on a core with no PMU.
pub type CortexMModel = Model<CortexM>;

/// Which core to model. Start from a constant: `CortexMConfig { counters: 2, ..CortexMConfig::M55 }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CortexMConfig {
    /// `CPUID`.
    pub cpuid: u32,
    /// The PMU's event counters, up to 31. With none, there is no PMU.
    pub counters: u8,
    /// Whether event counters can interrupt.
    pub event_interrupts: bool,
    /// Whether there is a cycle counter.
    pub cycle_counter: bool,
    /// Whether the DWT drops writes until it is unlocked.
    pub dwt_lock: bool,
    /// Whether the code runs in Secure state, where `DP` stops the cycle counter.
    pub secure: bool,
    /// Whether non-invasive debug is allowed in Secure state.
    pub secure_debug: bool,
}

impl CortexMConfig {
    /// A Cortex-M55 with eight event counters, in Non-secure state.
    pub const M55: Self = Self {
        cpuid: 0x410F_D221,
        counters: 8,
        event_interrupts: true,
        cycle_counter: true,
        dwt_lock: false,
        secure: false,
        secure_debug: true,
    };
    /// The same for a Cortex-M85.
    pub const M85: Self = Self { cpuid: 0x410F_D230, ..Self::M55 };
    /// A Cortex-M33, which has only the DWT.
    pub const M33: Self = Self { cpuid: 0x410F_D210, counters: 0, ..Self::M55 };
    /// A Cortex-M7, whose DWT is locked.
    pub const M7: Self = Self { cpuid: 0x411F_C272, dwt_lock: true, ..Self::M33 };
}

impl CortexMModel {
    /// The core's cycles in one second of [`clock`](Self::clock).
    pub const CORE_HZ: NonZeroU32 = NonZeroU32::new(400_000_000).unwrap();

    /// A core just after a cold boot, with no debugger.
    pub const fn new(config: CortexMConfig) -> Self {
        Self::of(CortexM::new(config))
    }

    /// A model of [`CortexMConfig::M55`].
    pub const fn m55() -> Self {
        Self::new(CortexMConfig::M55)
    }

    /// A model of [`CortexMConfig::M33`].
    pub const fn m33() -> Self {
        Self::new(CortexMConfig::M33)
    }

    /// A 32 MHz timer that follows the model's time.
    pub const fn clock(&self) -> ModelClock<'_, CortexM> {
        self.clock_at(Self::CORE_HZ, const { NonZeroU32::new(32_000_000).unwrap() })
    }
}
