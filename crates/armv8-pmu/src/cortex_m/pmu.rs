//! The Armv8.1-M PMU: finding it, its settings, and taking it from other users and giving it back.

use pmu_traits::access::SystemRegister::{
    self, Count, Pmcntenclr, Pmcntenset, Pmcr, Pmintenclr, Pmintenset, Pmovsclr, Pmswinc,
};
use pmu_traits::driver::{Location, Phase};
use pmu_traits::{Clock, Counter, CounterSet, Error, RegisterAccess};
use tock_registers::fields::Field;

use super::block::{Block, PMU, ensure_counter_of};
use super::counting::{Path, USUAL_COUNTERS};
use super::cycles::{Held, Pulse};
use super::registers::{DEMCR, DWT_CTRL, PMU_CTRL};
use super::selections::Selections;
use super::{BusResult, Event, events};
use crate::bank::{Bank, Witness};
use crate::layout::{Layout, mask};
use crate::timing::Timer;
use crate::{FnClock, Mmio, Support, Timing};

/// The PMU of a Cortex-M52, M55 or M85. Measure through [`PmuCounters`](crate::PmuCounters).
///
/// Its event counters have 16 bits, so they are joined in pairs if all the events still fit: eight
/// counters take four events beside cycles. Settings take effect when the next measurement begins.
#[derive(Debug)]
#[repr(C)]
pub struct Pmu<B = Mmio, C = FnClock> {
    pub(super) block: Block<B>,
    pub(super) path: Path,
    pub(super) timer: Timer<C>,
    pub(super) cpuid: u32,
    pub(super) counters: usize,
    pub(super) layout: Layout<USUAL_COUNTERS>,
    pub(super) may_chain: bool,
    pub(super) interrupts: bool,
    pub(super) phase: Phase,
    /// The hardware event counters that were last armed.
    pub(super) armed: CounterSet,
    pub(super) found: Found,
    pub(super) proof: Proof,
    pub(super) held: Held,
    pub(super) pulse: Pulse,
    pub(super) selections: Selections,
}

/// The state before arming.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Found {
    trace: bool,
    control: u32,
    cycles_enabled: bool,
    cycles_interrupt: bool,
    dwt_control: u32,
    /// Whether other software changed `dwt_control` between two armings.
    dwt_changed: bool,
    /// DEMCR, once DebugMonitor has been enabled.
    monitor: Option<u32>,
}

impl Found {
    /// Whether the PMU or the DWT had the cycle counter enabled.
    #[inline]
    pub fn ran_cycles(&self) -> bool {
        self.cycles_enabled || DWT_CTRL::CYCCNTENA.is_set(self.dwt_control)
    }
}

/// What arming learnt, and what must still hold for it to be true.
#[derive(Clone, Copy, Debug)]
pub(super) struct Proof {
    pub control: u32,
    /// The counters that stay enabled while the measurement is stopped.
    pub ungated: CounterSet,
    pub authentication: u32,
    pub events_count: bool,
    pub was_silent: bool,
    pub witness: Witness,
    pub core_mark: u32,
}

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// Identifies the PMU on the bus that starts at [`BASE`](super::BASE). It sets `DEMCR.TRCENA`
    /// for as long as that takes.
    #[inline]
    pub fn probe(bus: B, timing: Timing<C>) -> BusResult<Self, B> {
        let mut block = Block::new(bus, PMU);
        let counters = block.with_trace(Block::find_pmu)?;
        Ok(Self {
            cpuid: block.cpuid()?,
            block,
            path: Path::General,
            timer: Timer::new(timing),
            counters,
            layout: Layout::CYCLES_ONLY,
            may_chain: true,
            interrupts: false,
            phase: Phase::Released,
            armed: CounterSet::EMPTY,
            found: Found::default(),
            proof: Proof {
                control: 0,
                ungated: CounterSet::EMPTY,
                authentication: 0,
                events_count: false,
                was_silent: false,
                witness: Witness::None,
                core_mark: 0,
            },
            held: Held::default(),
            pulse: Pulse::default(),
            selections: Selections::default(),
        })
    }

    /// Gives the back end and the clock back.
    pub fn free(self) -> (B, C) {
        (self.block.bus, self.timer.clock)
    }

    /// The core's type, for [`Core::from_cpuid`](super::Core::from_cpuid).
    pub fn cpuid(&self) -> u32 {
        self.cpuid
    }

    /// Whether this core counts `event`. No register tells, and one that it lacks may count
    /// anything, so a bare number outside the architecture's list needs `assume_supported`.
    pub(super) fn supports(event: &Event) -> Support {
        match event.code {
            0x00 | 0x23 | 0x24 => Support::Yes,
            // Instructions and cycles are required too. They always move, except on a simulator
            // that lacks them, and there they must not read as zero.
            _ if event.core != 0 || event.is_assumed() || event.name.is_some() => Support::Unknown,
            _ => Support::No,
        }
    }

    /// Whether counters are joined in pairs when all the events still fit. It is on by default,
    /// since 16 bits wrap in 164 µs at 400 MHz.
    pub fn set_chaining(&mut self, allowed: bool) {
        self.may_chain = allowed;
    }

    /// Whether a wrap of an event counter raises DebugMonitor, whose handler must then call `poll`.
    /// The clock shows whether it came in time. See also [`PmuTrigger`](super::PmuTrigger).
    pub fn set_overflow_interrupts(&mut self, enabled: bool) {
        self.interrupts = enabled;
    }

    /// Says that a debugger halts the core for these accesses, so nothing counts between two of
    /// them. The cycle counter must then have moved by the end of the measurement, and events are
    /// trusted only if debug authentication allows them in both security states.
    pub fn set_halted_for_access(&mut self, halted: bool) {
        self.pulse.halts = halted;
    }

    /// Adds one to each of `counters` that counts [`SW_INCR`](events::SW_INCR).
    pub fn increment(&mut self, counters: CounterSet) -> BusResult<(), B> {
        self.block.store_now(Pmswinc, self.layout.increments_of(counters))
    }

    /// Reads a register as a plain word, by the name of its PMUv3 counterpart: `Pmcr` is `PMU_CTRL`.
    /// For typed fields, with no clock, use [`PmuRegisters`](super::PmuRegisters).
    pub fn read_register(&mut self, register: SystemRegister) -> BusResult<u32, B> {
        ensure_counter_of(register, self.counters)?;
        if register == Pmswinc {
            return Err(Error::WrongDirection(Location::System(register)));
        }
        self.block.with_trace(|block| Ok(block.load(register)? as u32))
    }

    /// Writes a register, by the name of its PMUv3 counterpart, and waits for the effect. Enabling
    /// the PMU leaves `DEMCR.TRCENA` on, since it cannot count without that.
    pub fn write_register(&mut self, register: SystemRegister, value: u32) -> BusResult<(), B> {
        ensure_counter_of(register, self.counters)?;
        if register == Pmcr && PMU_CTRL::E.is_set(value) {
            self.block.change_demcr(DEMCR::TRCENA::SET)?;
        }
        self.block.with_trace(|block| block.store_now(register, value.into()))
    }

    /// Notes what others had set, enables the PMU, and leaves `counters` disabled and quiet.
    pub(super) fn take(&mut self, counters: CounterSet) -> BusResult<(), B> {
        let is_first = self.phase == Phase::Released;
        if is_first {
            self.found = self.look()?;
        }
        (self.phase, self.path) = (Phase::Stopped, Path::General);
        self.block.change_demcr(DEMCR::TRCENA::SET)?;
        let earlier = core::mem::replace(&mut self.found.dwt_control, self.block.dwt_control()?);
        self.found.dwt_changed |= !is_first && earlier != self.found.dwt_control;
        if DWT_CTRL::PROFILING.read(self.found.dwt_control) != 0 {
            return Err(Error::InvalidSetting {
                setting: "DWT_CTRL",
                value: self.found.dwt_control,
                remedy: "clear bits 17 to 22, or turn off the debugger's event counters, since \
                         the DWT's profiling counters corrupt the PMU's; for cycles alone, use `Dwt`",
            });
        }
        let control = self.block.load(Pmcr)? as u32;
        let mut stale = counters | core::mem::replace(&mut self.armed, counters);
        // A disabled PMU may hold anything, as after reset. An enabled one may have other users.
        if !(PMU_CTRL::E.is_set(control) && PMU_CTRL::E.is_set(self.found.control)) {
            stale = CounterSet::first_events(self.counters);
        }
        self.quieten(stale)?;
        // Someone else's handler would clear the flag that proves the cycle count.
        self.block.store_now(Pmintenclr, mask(CounterSet::CYCLES))?;
        // Freezing on overflow would break the pairs. DP is the Secure firmware's decision.
        self.proof.control =
            control & (PMU_CTRL::DP::SET + PMU_CTRL::TRO::SET).value | PMU_CTRL::E::SET.value;
        self.block.store_now(Pmcr, self.proof.control.into())
    }

    fn look(&mut self) -> BusResult<Found, B> {
        let mut found = Found { trace: self.block.trace_is_enabled()?, ..Found::default() };
        if found.trace {
            found.control = self.block.load(Pmcr)? as u32;
        }
        if PMU_CTRL::E.is_set(found.control) {
            let cycles = mask(CounterSet::CYCLES);
            found.cycles_enabled = self.block.load(Pmcntenset)? & cycles != 0;
            found.cycles_interrupt = self.block.load(Pmintenset)? & cycles != 0;
        }
        Ok(found)
    }

    /// Undoes [`take`](Self::take).
    pub(super) fn give_back(&mut self) -> BusResult<(), B> {
        let Found { trace, control, cycles_enabled, cycles_interrupt, monitor, .. } = self.found;
        self.path = Path::General;
        self.quieten(if cycles_enabled { self.armed } else { self.armed.with(Counter::CYCLES) })?;
        self.selections.restore(&mut self.block)?;
        if let Some(demcr) = monitor {
            self.block.clear_debug_event()?;
            let as_found = |field: Field<u32, _>| field.val(field.read(demcr));
            self.block.change_demcr(as_found(DEMCR::MON_EN) + as_found(DEMCR::UMON_EN))?;
        }
        if cycles_interrupt {
            self.block.store_now(Pmintenset, mask(CounterSet::CYCLES))?;
        }
        let off = self.block.load(Pmcr)? as u32 & PMU_CTRL::DP::SET.value;
        self.block.store_now(Pmcr, if trace { control } else { off }.into())?;
        // Whoever has set the DWT up meanwhile needs TRCENA too.
        let Found { dwt_control, dwt_changed, .. } = self.found;
        if !trace && !dwt_changed && self.block.dwt_control()? == dwt_control {
            self.block.change_demcr(DEMCR::TRCENA::CLEAR)?;
        }
        (self.phase, self.armed) = (Phase::Released, CounterSet::EMPTY);
        Ok(())
    }

    /// Has the flags of these hardware counters raise DebugMonitor, at either privilege.
    pub(super) fn interrupt_on(&mut self, counters: CounterSet) -> BusResult<(), B> {
        let demcr = self.block.demcr()?;
        self.found.monitor.get_or_insert(demcr);
        self.block.change_demcr(DEMCR::MON_EN::SET + DEMCR::UMON_EN::SET)?;
        self.block.store_now(Pmintenset, mask(counters))?;
        if self.block.load(Pmintenset)? & mask(counters) == mask(counters) {
            return Ok(());
        }
        Err(Error::InvalidSetting {
            setting: "PMU_INTENSET",
            value: counters.bits(),
            remedy: "this core's event counters cannot interrupt; use a timer",
        })
    }

    fn quieten(&mut self, counters: CounterSet) -> BusResult<(), B> {
        self.block.store_now(Pmcntenclr, mask(counters))?;
        self.block.store_now(Pmintenclr, mask(counters))?;
        self.block.store_now(Pmovsclr, mask(counters))
    }

    /// Whether a software increment counts on the first counter, which is disabled. The cycle
    /// counter runs even where events are prohibited, so it cannot tell.
    pub(super) fn counts_increments(&mut self) -> BusResult<bool, B> {
        let bit = mask(CounterSet::of(Counter::FIRST));
        self.selections.replace(&mut self.block, &[events::SW_INCR.code as u16], 0)?;
        self.block.store_now(Pmcntenset, bit)?;
        self.block.store_now(Pmswinc, bit)?;
        self.block.store_now(Pmcntenclr, bit)?;
        Ok(self.block.load(Count(Counter::FIRST))? as u16 == 1)
    }
}
