//! Choosing which CCI to model, and its clock.

use core::num::NonZeroU32;

use super::Cci;
use crate::{Model, ModelClock};

/// The [`Device`](crate::Device) in a [`Cci400Model`].
pub type Cci400 = Cci<false>;
/// The [`Device`](crate::Device) in a [`Cci5xxModel`].
pub type Cci5xx = Cci<true>;

/// A model of a CCI-500's or CCI-550's PMU. It drops a write to a counter that is not running, and
/// so also `PMCR.RST` while the PMU is off. Its other choices are those of a [`Cci400Model`].
pub type Cci5xxModel = Model<Cci5xx>;

/// The clock of a [`Cci400Model`].
pub type Cci400Clock<'a> = ModelClock<'a, Cci<false>>;
/// The clock of a [`Cci5xxModel`].
pub type Cci5xxClock<'a> = ModelClock<'a, Cci<true>>;

/// A model of a CCI-400's PMU.
///
/// A write to a register that controls coherency is refused with
/// [`BusError::Unmapped`](crate::BusError::Unmapped).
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
        Self::of(Cci::new(0x420, config))
    }

    /// A model of [`Cci400Config::R0`].
    pub const fn r0() -> Self {
        Self::new(Cci400Config::R0)
    }

    /// A model of [`Cci400Config::R1`].
    pub const fn r1() -> Self {
        Self::new(Cci400Config::R1)
    }
}

impl Cci5xxModel {
    /// A CCI-500 just out of reset, with the frequencies of [`Cci400Config::R0`].
    pub const fn cci500(security: CciSecurity) -> Self {
        Self::of(Cci::new(0x422, Cci400Config { revision: 0, security, ..Cci400Config::R0 }))
    }

    /// The same for a CCI-550, which has a seventh master interface.
    pub const fn cci550(security: CciSecurity) -> Self {
        Self::of(Cci::new(0x423, Cci400Config { revision: 0, security, ..Cci400Config::R0 }))
    }
}

impl<const IS_5XX: bool> Model<Cci<IS_5XX>> {
    /// A system timer that follows the model's time. Reading it is not an access.
    pub fn clock(&self) -> ModelClock<'_, Cci<IS_5XX>> {
        self.clock_at(self.interconnect_hz(), self.config().clock_hz)
    }

    /// The interconnect's cycles in one second.
    pub fn interconnect_hz(&self) -> NonZeroU32 {
        self.config().interconnect_hz
    }

    fn config(&self) -> Cci400Config {
        self.try_with(|engine| engine.device.config).unwrap_or(Cci400Config::R0)
    }
}
