//! The driver: finding the interconnect, and its registers.

use core::marker::PhantomData;
use core::num::NonZeroU32;

use pmu_traits::driver::{self, Phase, Traffic};
use pmu_traits::wrap::Rate;
use pmu_traits::{Clock, Counter, CounterSet, Error, RegisterAccess, Registers};

use crate::counting::Setup;
use crate::registers::{CONTROL, PID, PID0, PID1, PID2, PMCR};
use crate::{Model, Register, Series, Series5xx, Series400};

pub(crate) type CciResult<T, B> = Result<T, Error<<B as RegisterAccess>::Error>>;

/// From here, an AArch64 load reaches every counter block of a CCI-400 with an immediate offset.
const BLOCKS_ORIGIN: usize = 0x9100;

/// What bounds an interval, since every counter of a CCI is only 32 bits wide.
#[derive(Clone, Copy, Debug)]
pub struct Timing<C> {
    /// Any steady clock.
    pub clock: C,
    /// The highest frequency that the interconnect runs at. Too high a figure only means that
    /// polls must come sooner.
    pub max_interconnect_hz: NonZeroU32,
}

/// The PMU of a CCI-400: four event counters and a cycle counter.
pub type Cci<B, C> = Interconnect<B, C, Series400>;

/// The PMU of a CCI-500 or CCI-550: eight event counters, and no cycle counter.
pub type Cci5xx<B, C> = Interconnect<B, C, Series5xx>;

/// A [`Cci`] or a [`Cci5xx`]. Measure through [`PmuCounters`](crate::PmuCounters).
///
/// It writes only PMCR and the counter blocks, never the registers that control coherency. The
/// CCI cannot mask its overflow interrupts, so leave them off in the interrupt controller or call
/// `poll` from their handler.
#[derive(Debug)]
// Keeps the first two fields together, so that one instruction loads both.
#[repr(C)]
pub struct Interconnect<B, C, S> {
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
    pub(crate) traffic: Traffic,
    series: PhantomData<S>,
}

impl<B: RegisterAccess, C: Clock, S: Series> Interconnect<B, C, S> {
    pub(crate) const COUNTERS: CounterSet = Self::with_witness(S::EVENT_COUNTERS);

    /// The first `events` event counters, and the cycle counter if there is one.
    pub(crate) const fn with_witness(events: usize) -> CounterSet {
        let events = CounterSet::first_events(events);
        if S::CYCLE_COUNTER { events.with(Counter::CYCLES) } else { events }
    }

    /// A CCI of a known model. It reads no Secure-only register, and writes nothing.
    pub fn new(mut bus: B, model: Model, timing: Timing<C>) -> CciResult<Self, B> {
        if model.is_5xx() != S::IS_5XX {
            let remedy = "use `Cci` for a CCI-400, and `Cci5xx` for a CCI-500 or CCI-550";
            let value = model.part_number();
            return Err(Error::InvalidSetting { setting: "the part number", value, remedy });
        }
        let pmcr = driver::read(&mut bus, Register::Pmcr.offset::<S>())?;
        if PMCR::NCNT.read(pmcr) as usize != S::EVENT_COUNTERS {
            return Err(Self::absent("PMCR", pmcr));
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
            setup: Setup::idle::<S>(),
            phase: Phase::Released,
            paused: false,
            traffic: Traffic::default(),
            series: PhantomData,
        })
    }

    /// Reads the model from the ID registers. **Secure state only**: from Non-secure state that
    /// can abort, so use [`new`](Self::new) there.
    pub fn probe_secure(mut bus: B, timing: Timing<C>) -> CciResult<Self, B> {
        let part = PID::PART_LOW.read(driver::read(&mut bus, PID0)?)
            | PID::PART_HIGH.read(driver::read(&mut bus, PID1)?) << 8;
        let is_this = |model: &Model| model.part_number() == part && model.is_5xx() == S::IS_5XX;
        match Model::ALL.into_iter().find(is_this) {
            None => return Err(Self::absent("the Secure-only part number", part)),
            Some(model) if model.is_5xx() => return Self::new(bus, model, timing),
            Some(_) => {}
        }
        let pid2 = driver::read(&mut bus, PID2)?;
        let model = match PID::REVISION.read(pid2) {
            // A refused access may read zero, which would pass for r0.
            _ if pid2 == 0 => return Err(Self::absent("the Secure-only PID2", pid2)),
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

    /// Reads a PMU register as a plain word. [`Registers`] gives typed fields.
    #[inline]
    pub fn read_register(&mut self, register: Register) -> CciResult<u32, B> {
        Self::require_register(register)?;
        self.get(register)
    }

    /// Writes a PMU register.
    ///
    /// A CCI-500 or CCI-550 drops a write to a counter that is not running. So there, a count is
    /// written with the counter running on an event that never fires, and all else is put back.
    pub fn write_register(&mut self, register: Register, value: u32) -> CciResult<(), B> {
        Self::require_register(register)?;
        match register {
            Register::Count(counter) if S::IS_5XX => self.load_gated(counter, value),
            _ => self.set(register, value),
        }
    }

    #[inline]
    pub(crate) fn get(&mut self, register: Register) -> CciResult<u32, B> {
        let offset = register.offset::<S>();
        let from_origin = self.origin.wrapping_add(offset.wrapping_sub(BLOCKS_ORIGIN));
        driver::read(&mut self.bus, if S::IS_5XX { offset } else { from_origin })
    }

    #[inline]
    pub(crate) fn set(&mut self, register: Register, value: u32) -> CciResult<(), B> {
        driver::write(&mut self.bus, register.offset::<S>(), value)
    }

    /// The counters that are enabled, whether or not the PMU is.
    fn enabled(&mut self) -> CciResult<CounterSet, B> {
        Self::COUNTERS.iter().try_fold(CounterSet::EMPTY, |enabled, counter| {
            let is_on = CONTROL::ENABLE.is_set(self.get(Register::Control(counter))?);
            Ok(if is_on { enabled.with(counter) } else { enabled })
        })
    }

    pub(crate) fn enable_only(&mut self, counters: CounterSet) -> CciResult<(), B> {
        Self::COUNTERS.iter().try_for_each(|counter| {
            let enable = CONTROL::ENABLE.val(counters.contains(counter).into());
            self.set(Register::Control(counter), enable.value)
        })
    }

    fn load_gated(&mut self, counter: Counter, value: u32) -> CciResult<(), B> {
        let (pmcr, enabled) = (self.get(Register::Pmcr)?, self.enabled()?);
        let event = self.get(Register::Select(counter))?;
        // The others must keep running if they were, and must not start if they were not.
        let others = if PMCR::CEN.is_set(pmcr) { enabled } else { CounterSet::EMPTY };
        self.set(Register::Select(counter), S::IDLE_SELECTOR.into())?;
        self.enable_only(others.with(counter))?;
        self.set(Register::Pmcr, PMCR::CEN::SET.modify(pmcr))?;
        self.set(Register::Count(counter), value)?;
        self.set(Register::Pmcr, pmcr)?;
        self.enable_only(enabled)?;
        self.set(Register::Select(counter), event)
    }

    fn absent(register: &'static str, value: u32) -> Error<B::Error> {
        Error::Absent { device: S::NAME, register, value }
    }

    #[inline]
    fn require_register(register: Register) -> CciResult<(), B> {
        use Register::{Control, Count, Overflow, Pmcr, Select};
        match register {
            Pmcr => Ok(()),
            Count(Counter::CYCLES) | Control(Counter::CYCLES) | Overflow(Counter::CYCLES)
                if S::CYCLE_COUNTER =>
            {
                Ok(())
            }
            Select(counter) | Count(counter) | Control(counter) | Overflow(counter) => {
                driver::ensure_exists(counter, S::EVENT_COUNTERS)
            }
        }
    }
}

impl<B, C> Cci5xx<B, C> {
    /// Takes a count of zero as exact even if no counter has moved. Call it if you know that debug
    /// gating (NIDEN) is off: with no cycle counter, the driver cannot tell gating from no traffic.
    pub fn assume_ungated(&mut self) {
        self.traffic.assume_ungated();
    }
}

impl<B: RegisterAccess, C: Clock, S: Series> Registers<Register> for Interconnect<B, C, S> {
    type BusError = B::Error;

    #[inline]
    fn read_bits(&mut self, register: Register) -> CciResult<u64, B> {
        self.read_register(register).map(u64::from)
    }

    #[inline]
    fn write_bits(&mut self, register: Register, bits: u64) -> CciResult<(), B> {
        self.write_register(register, bits as u32)
    }
}
