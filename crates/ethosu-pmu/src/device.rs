//! The driver: finding the NPU, its settings, and its registers.

use pmu_traits::driver::{self, Location};
use pmu_traits::wrap::{Half, Width, read_split};
use pmu_traits::{CounterSet, Error, RegisterAccess, Registers};

use crate::registers::{PMCR, U85_PMU_SHIFT, control};
use crate::setup::Setup;
use crate::{Identity, Product, Register, Status};

pub(crate) type NpuResult<T, B> = Result<T, Error<<B as RegisterAccess>::Error>>;

pub(crate) type BusResult<T, B> = Result<T, Fault<<B as RegisterAccess>::Error>>;

/// A failed access. Unlike an [`Error`], it cannot exist on a bus that never fails, so a function
/// that is not inlined returns it at no cost.
pub(crate) struct Fault<E> {
    offset: usize,
    cause: E,
}

impl<E> From<Fault<E>> for Error<E> {
    #[inline]
    fn from(Fault { offset, cause }: Fault<E>) -> Self {
        Self::Bus { register: Location::Offset(offset), cause }
    }
}

/// The PMU of an Ethos-U55, U65 or U85. Measure through [`PmuCounters`](crate::PmuCounters).
///
/// It never writes RESET or a queue register, and the only bits that it writes to CMD are the two
/// that hold clock and power. So it cannot start, stop, reset or acknowledge an inference.
#[derive(Debug)]
// Keeps the first two fields together, so that one instruction loads both.
#[repr(C)]
pub struct EthosU<B = pmu_traits::Mmio> {
    pub(crate) bus: B,
    /// What to add to the offset of a PMU register.
    pub(crate) pmu_shift: usize,
    /// All that the PMU has.
    pub(crate) counters: CounterSet,
    /// The counters that should be enabled now, or [`LOST`].
    pub(crate) running: CounterSet,
    pub(crate) role: Role,
    /// Whether to hold clock and power through CMD.
    pub(crate) holds_power: bool,
    /// The CMD bits that were cleared for the present measurement.
    pub(crate) taken_from_cmd: u32,
    /// The cycle counter when armed, until it wraps: anything lower shows a reset.
    pub(crate) cycle_floor: u64,
    pub(crate) setup: Setup,
    pub(crate) identity: Identity,
}

/// A set that no NPU can have enabled, so that every check fails. After a stop, the registers no
/// longer show that someone else had disabled the counters.
pub(crate) const LOST: CounterSet = CounterSet::from_bits(!0);

/// Whose set-up the PMU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Owner,
    Released,
    /// The set-up is other software's, so no register may be written.
    Listener,
}

impl<B: RegisterAccess> EthosU<B> {
    /// Identifies the NPU, and writes nothing. Each measurement will hold its clock and power.
    ///
    /// If Arm's C driver runs the inferences, use [`probe_beside_driver`](Self::probe_beside_driver).
    #[inline(always)]
    pub fn probe(bus: B) -> NpuResult<Self, B> {
        Self::find(bus, true)
    }

    #[inline(always)]
    fn find(mut bus: B, holds_power: bool) -> NpuResult<Self, B> {
        let absent = |register, value| Error::Absent { device: "Ethos-U", register, value };
        // CONFIG comes first: on a U55, the U85's PMU addresses belong to some other device.
        let config = driver::read(&mut bus, control::CONFIG)?;
        let id = driver::read(&mut bus, control::ID)?;
        let identity = Identity::from_registers(id, config).ok_or(absent("CONFIG", config))?;
        let product = identity.product();
        let pmu_shift = if product == Product::U85 { U85_PMU_SHIFT } else { 0 };
        let pmcr = driver::read(&mut bus, pmu_shift + Register::Pmcr.offset())?;
        if PMCR::COUNTERS.read(pmcr) as usize != product.event_counters() {
            return Err(absent("PMCR", pmcr));
        }
        Ok(Self {
            bus,
            pmu_shift,
            counters: CounterSet::first_events(product.event_counters()) | CounterSet::CYCLES,
            identity,
            setup: Setup::new(),
            running: LOST,
            role: Role::Released,
            holds_power,
            taken_from_cmd: 0,
            cycle_floor: 0,
        })
    }

    /// Like [`probe`](Self::probe), for an NPU whose power Arm's C driver manages. CMD is never
    /// written.
    ///
    /// That driver resets the NPU before an inference and lets it power down after. So call
    /// [`begin`](crate::Counters::begin) in its `ethosu_inference_begin` hook and
    /// [`end`](crate::Counters::end) in `ethosu_inference_end`.
    #[inline(always)]
    pub fn probe_beside_driver(bus: B) -> NpuResult<Self, B> {
        Self::find(bus, false)
    }

    /// Gives the back end back.
    pub fn free(self) -> B {
        self.bus
    }

    /// The product, configuration and revision.
    #[inline]
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// STATUS.
    #[inline]
    pub fn status(&mut self) -> NpuResult<Status, B> {
        driver::read(&mut self.bus, control::STATUS).map(Status)
    }

    /// QREAD: the byte offset in the command stream that the NPU has reached.
    #[inline]
    pub fn qread(&mut self) -> NpuResult<u32, B> {
        driver::read(&mut self.bus, control::QREAD)
    }

    /// The 48-bit cycle counter, never torn.
    #[inline(always)]
    pub fn cycles(&mut self) -> NpuResult<u64, B> {
        let cycles = read_split(
            Width::BITS_32,
            #[inline(always)]
            |half| match half {
                Half::Low => self.get(Register::Pmccntr),
                Half::High => self.get(Register::PmccntrHi),
            },
        )?;
        Ok(cycles & Width::BITS_48.max_value())
    }

    /// Lets mask commands in the command stream turn counting on and off. Counts are lost where
    /// they switch, so every count is then a lower bound. Call it between measurements.
    pub fn obey_stream_mask(&mut self, obey: bool) {
        self.setup.obey_mask(obey);
    }

    /// Reads a PMU register as a plain word. [`Registers`] gives typed fields.
    #[inline]
    pub fn read_register(&mut self, register: Register) -> NpuResult<u32, B> {
        self.require_register(register)?;
        Ok(self.get(register)?)
    }

    /// Writes a PMU register. The NPU may drop writes while the PMU is disabled, so any register
    /// but PMCR is refused until then. Without held power, what is written may not last.
    pub fn write_register(&mut self, register: Register, value: u32) -> NpuResult<(), B> {
        self.require_register(register)?;
        if register != Register::Pmcr && !PMCR::ENABLE.is_set(self.get(Register::Pmcr)?) {
            return Err(Error::InvalidSetting {
                setting: "a register of the disabled PMU",
                value,
                remedy: "set bit 0 of PMCR first",
            });
        }
        Ok(self.set(register, value)?)
    }

    #[inline(always)]
    fn require_register(&self, register: Register) -> NpuResult<(), B> {
        match register {
            Register::Pmclut if self.identity.product() != Product::U85 => {
                Err(Error::NoSuchRegister(Location::Offset(register.offset())))
            }
            Register::Pmevcntr(counter) | Register::Pmevtyper(counter) => {
                driver::ensure_exists(counter, self.identity.product().event_counters())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn get(&mut self, register: Register) -> BusResult<u32, B> {
        self.read_at(self.pmu_shift.wrapping_add(register.offset()))
    }

    #[inline]
    pub(crate) fn read_at(&mut self, offset: usize) -> BusResult<u32, B> {
        self.bus.read(offset).map_err(|cause| Fault { offset, cause })
    }

    #[inline]
    pub(crate) fn set(&mut self, register: Register, value: u32) -> BusResult<(), B> {
        let offset = self.pmu_shift.wrapping_add(register.offset());
        self.bus.write(offset, value).map_err(|cause| Fault { offset, cause })
    }
}

impl<B: RegisterAccess> Registers<Register> for EthosU<B> {
    type BusError = B::Error;

    #[inline]
    fn read_bits(&mut self, register: Register) -> NpuResult<u64, B> {
        self.read_register(register).map(u64::from)
    }

    #[inline]
    fn write_bits(&mut self, register: Register, bits: u64) -> NpuResult<(), B> {
        self.write_register(register, bits as u32)
    }
}
