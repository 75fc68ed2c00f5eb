//! The driver: finding the interconnect, and its registers.

use core::num::NonZeroU32;

use pmu_traits::driver::{self, Phase};
use pmu_traits::wrap::Rate;
use pmu_traits::{Clock, Counter, Error, RegisterAccess};

use crate::Register;
use crate::counting::Setup;
use crate::registers::{PID, PID0, PID1, PID2, PMCR};

pub(crate) type CciResult<T, B> = Result<T, Error<<B as RegisterAccess>::Error>>;

pub(crate) const EVENT_COUNTERS: usize = 4;

/// From here, an AArch64 load reaches every counter block with an immediate offset.
const BLOCKS_ORIGIN: usize = 0x9100;

/// A product and revision, which decide the event codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Model {
    /// CCI-400 r0: `arm,cci-400-pmu,r0` in a device tree.
    Cci400R0,
    /// CCI-400 r1: `arm,cci-400-pmu,r1` in a device tree.
    Cci400R1,
}

impl Model {
    /// Every model.
    pub const ALL: [Self; 2] = [Self::Cci400R0, Self::Cci400R1];

    /// Its name, such as `cci-400-r1`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cci400R0 => "cci-400-r0",
            Self::Cci400R1 => "cci-400-r1",
        }
    }
}

/// What bounds an interval, since every counter of a CCI is only 32 bits wide.
#[derive(Clone, Copy, Debug)]
pub struct Timing<C> {
    /// Any steady clock.
    pub clock: C,
    /// The highest frequency that the interconnect runs at. Too high a figure only means that
    /// polls must come sooner.
    pub max_interconnect_hz: NonZeroU32,
}

/// The PMU of a CCI-400. Measure through [`PmuCounters`](crate::PmuCounters).
///
/// It writes only PMCR and the counter blocks, never the registers that control coherency. The
/// CCI cannot mask its overflow interrupts, so leave them off in the interrupt controller or call
/// `poll` from their handler.
#[derive(Debug)]
// Keeps the first two fields together, so that one instruction loads both.
#[repr(C)]
pub struct Cci<B, C> {
    pub(crate) bus: B,
    /// Always [`BLOCKS_ORIGIN`]. As a constant, the compiler would build each address separately.
    origin: usize,
    pub(crate) clock: C,
    /// The most interconnect cycles in a tick of `clock`, and the most steps of the divider.
    pub(crate) cycle_rate: Rate,
    pub(crate) divided_cycle_rate: Rate,
    pub(crate) model: Model,
    pub(crate) setup: Setup,
    pub(crate) phase: Phase,
    /// Whether a frozen snapshot has dropped events since the last check.
    pub(crate) paused: bool,
}

impl<B: RegisterAccess, C: Clock> Cci<B, C> {
    /// A CCI of a known model. It reads no Secure-only register, and writes nothing.
    pub fn new(mut bus: B, model: Model, timing: Timing<C>) -> CciResult<Self, B> {
        let pmcr = driver::read(&mut bus, Register::Pmcr.offset())?;
        if PMCR::NCNT.read(pmcr) as usize != EVENT_COUNTERS {
            return Err(absent("PMCR", pmcr));
        }
        let Timing { clock, max_interconnect_hz } = timing;
        Ok(Self {
            bus,
            origin: BLOCKS_ORIGIN,
            cycle_rate: Rate::per_second(max_interconnect_hz.get(), clock.hz()),
            divided_cycle_rate: Rate::per_second(
                max_interconnect_hz.get().div_ceil(64),
                clock.hz(),
            ),
            clock,
            model,
            setup: Setup::IDLE,
            phase: Phase::Released,
            paused: false,
        })
    }

    /// Reads the model from the ID registers. **Secure state only**: from Non-secure state that
    /// can abort, so use [`new`](Self::new) there.
    pub fn probe_secure(mut bus: B, timing: Timing<C>) -> CciResult<Self, B> {
        let part = PID::PART_LOW.read(driver::read(&mut bus, PID0)?)
            | PID::PART_HIGH.read(driver::read(&mut bus, PID1)?) << 8;
        if part != 0x420 {
            return Err(absent("the Secure-only part number", part));
        }
        let pid2 = driver::read(&mut bus, PID2)?;
        let model = match PID::REVISION.read(pid2) {
            // A refused access may read zero, which would pass for r0.
            _ if pid2 == 0 => return Err(absent("the Secure-only PID2", pid2)),
            ..5 => Model::Cci400R0,
            _ => Model::Cci400R1,
        };
        Self::new(bus, model, timing)
    }

    /// Gives the back end and the clock back.
    pub fn free(self) -> (B, C) {
        (self.bus, self.clock)
    }

    /// The model.
    pub fn model(&self) -> Model {
        self.model
    }

    /// Reads a PMU register.
    pub fn read_register(&mut self, register: Register) -> CciResult<u32, B> {
        require_register(register)?;
        self.get(register)
    }

    /// Writes a PMU register.
    pub fn write_register(&mut self, register: Register, value: u32) -> CciResult<(), B> {
        require_register(register)?;
        self.set(register, value)
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, register: Register) -> CciResult<u32, B> {
        let from_origin = register.offset().wrapping_sub(BLOCKS_ORIGIN);
        driver::read(&mut self.bus, self.origin.wrapping_add(from_origin))
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, register: Register, value: u32) -> CciResult<(), B> {
        driver::write(&mut self.bus, register.offset(), value)
    }
}

fn absent<B>(register: &'static str, value: u32) -> Error<B> {
    Error::Absent { device: "CCI-400", register, value }
}

fn require_register<B>(register: Register) -> Result<(), Error<B>> {
    use Register::{Control, Count, Overflow, Pmcr, Select};
    match register {
        Pmcr | Count(Counter::CYCLES) | Control(Counter::CYCLES) | Overflow(Counter::CYCLES) => {
            Ok(())
        }
        Select(counter) | Count(counter) | Control(counter) | Overflow(counter) => {
            driver::ensure_exists(counter, EVENT_COUNTERS)
        }
    }
}
