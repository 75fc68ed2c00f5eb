//! The DWT's cycle counter.

use pmu_traits::access::Barrier;
use pmu_traits::driver::{self, Location, Phase, cold, expect_count};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent,
    Reason, RegisterAccess, Sampled, Snapshot,
};

use super::block::{Block, DWT, at};
use super::cycles::{IDLE_CYCLES_START, Pulse};
use super::registers::{DEMCR, DWT_CTRL};
use super::{BusResult, DWT_DEVICE, Event, events};
use crate::bank::Bank;
use crate::timing::Timer;
use crate::{FnClock, Mmio, Timing};

pub(super) const UNLOCK: u32 = 0xC5AC_CE55;

/// The DWT's cycle counter, as a PMU whose one event is [`CPU_CYCLES`](events::CPU_CYCLES). Measure
/// through [`PmuCounters`].
///
/// It has 32 bits and no overflow flag, so the clock alone proves a count. Each measurement first
/// sees that it moves.
#[derive(Debug)]
#[repr(C)]
pub struct Dwt<B = Mmio, C = FnClock> {
    block: Block<B>,
    /// A snapshot shows `CYCCNT * running + bias`, so it stands still while the hardware runs on.
    running: u32,
    bias: u32,
    timer: Timer<C>,
    cpuid: u32,
    core_mark: u32,
    /// One while `bracket` has left the counter armed and in good health, and otherwise zero.
    ready: u32,
    phase: Phase,
    found_trace: bool,
    /// `None` until it has been read, which takes TRCENA.
    found_enabled: Option<bool>,
    pulse: Pulse,
}

impl<B: RegisterAccess, C: Clock> Dwt<B, C> {
    /// Finds the cycle counter on the bus that starts at [`BASE`](super::BASE). It enables it for
    /// as long as that takes, since a DWT that reads zero also claims to have one.
    #[inline]
    pub fn probe(bus: B, timing: Timing<C>) -> BusResult<Self, B> {
        let mut block = Block::new(bus, DWT);
        block.with_trace(find_cycle_counter)?;
        Ok(Self {
            cpuid: block.cpuid()?,
            block,
            core_mark: 0,
            ready: 0,
            running: 0,
            bias: 0,
            timer: Timer::new(timing),
            phase: Phase::Released,
            found_trace: false,
            found_enabled: None,
            pulse: Pulse::default(),
        })
    }

    /// Gives the back end and the clock back.
    pub fn free(self) -> (B, C) {
        (self.block.bus, self.timer.clock)
    }

    /// Says that a debugger halts the core for these accesses, so nothing counts between two of
    /// them. The counter must then have moved by the end of the measurement.
    pub fn set_halted_for_access(&mut self, halted: bool) {
        self.pulse.halts = halted;
    }

    /// Notes the enable, and says whether the counter is seen to stand still. The enable alone
    /// does not tell, since a PMU can run it too.
    fn look(&mut self) -> BusResult<bool, B> {
        let enabled = DWT_CTRL::CYCCNTENA.is_set(self.block.get(at::DWT_CTRL)?);
        self.found_enabled.get_or_insert(enabled);
        Ok(!enabled
            && !self.pulse.halts
            && self.block.get(at::DWT_CYCCNT)? == self.block.get(at::DWT_CYCCNT)?)
    }

    /// The cycle counter, and whether it is plainly ready, enabled, alive and this core's.
    #[inline(always)]
    fn live_cycles(&mut self) -> BusResult<(u32, bool), B> {
        let (first, second) = (self.block.get(at::DWT_CYCCNT)?, self.block.get(at::DWT_CYCCNT)?);
        let enabled = DWT_CTRL::CYCCNTENA.read(self.block.get(at::DWT_CTRL)?) & self.ready;
        let is_ours = self.block.core_mark()? == self.core_mark;
        let enabled = enabled & DEMCR::TRCENA.read(self.block.demcr()?);
        Ok((first, enabled != 0 && is_ours && first != second))
    }

    #[inline]
    fn health(&mut self) -> BusResult<Health, B> {
        let lost = Health::LOST;
        if self.phase == Phase::Released || self.block.core_mark()? != self.core_mark {
            return Ok(lost);
        }
        if !self.block.trace_is_enabled()? {
            return Ok(Health::Unavailable(Reason::TraceDisabled));
        }
        let disabled = DWT_CTRL::CYCDISS.is_set(self.block.get(at::DWT_CTRL)?);
        let health = self.pulse.health(|| self.block.get(at::DWT_CYCCNT), disabled)?;
        // Last, since a reset changes the counter too and must not pass for a sign of life.
        Ok(if DWT_CTRL::CYCCNTENA.is_set(self.block.get(at::DWT_CTRL)?) { health } else { lost })
    }

    #[inline]
    fn cycles(&mut self) -> BusResult<u32, B> {
        Ok(self.block.get(at::DWT_CYCCNT)?.wrapping_mul(self.running).wrapping_add(self.bias))
    }
}

/// Refuses a DWT whose cycle counter cannot be enabled, with TRCENA set. It leaves the enable as it was.
#[inline(always)]
pub(super) fn find_cycle_counter<B: RegisterAccess>(block: &mut Block<B>) -> BusResult<(), B> {
    let found = block.get(at::DWT_CTRL)?;
    if DWT_CTRL::NOCYCCNT.is_set(found) || !enable(block)? {
        let (device, register) = ("DWT cycle counter", "DWT_CTRL");
        return Err(Error::Absent { device, register, value: found });
    }
    if DWT_CTRL::CYCCNTENA.is_set(found) { Ok(()) } else { disable(block) }
}

/// Runs a `check` that only the bus can fail, out of line. The caller still sees that a bus with no
/// errors gives none, and gets the health in a register.
#[inline(always)]
fn out_of_line<P, B>(
    pmu: &mut P,
    check: impl FnOnce(&mut P) -> Result<Health, Error<B>>,
) -> Result<Health, Error<B>> {
    #[inline(never)]
    fn call<P, B>(
        pmu: &mut P,
        check: impl FnOnce(&mut P) -> Result<Health, Error<B>>,
        failed_at: &mut usize,
    ) -> Result<Health, B> {
        check(pmu).or_else(|error| match error {
            Error::Bus { register: Location::Offset(offset), cause } => {
                *failed_at = offset;
                Err(cause)
            }
            _ => Ok(Health::LOST),
        })
    }
    let mut offset = 0;
    call(pmu, check, &mut offset)
        .map_err(|cause| Error::Bus { register: Location::Offset(offset), cause })
}

/// Says whether the enable bit stuck.
fn enable<B: RegisterAccess>(block: &mut Block<B>) -> BusResult<bool, B> {
    for attempt in 0..2 {
        let control = block.get(at::DWT_CTRL)?;
        if DWT_CTRL::CYCCNTENA.is_set(control) {
            return Ok(true);
        }
        // A Cortex-M7 may ignore writes until it is unlocked.
        if attempt != 0 {
            block.set(at::DWT_LAR, UNLOCK)?;
        }
        block.set(at::DWT_CTRL, DWT_CTRL::CYCCNTENA::SET.modify(control))?;
        block.order(Barrier::Instruction);
    }
    Ok(DWT_CTRL::CYCCNTENA.is_set(block.get(at::DWT_CTRL)?))
}

fn disable<B: RegisterAccess>(block: &mut Block<B>) -> BusResult<(), B> {
    let control = block.get(at::DWT_CTRL)?;
    block.set(at::DWT_CTRL, DWT_CTRL::CYCCNTENA::CLEAR.modify(control))
}

impl<B: RegisterAccess, C: Clock> PmuCounters for Dwt<B, C> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: DWT_DEVICE,
            event_counters: 0,
            cycle_counter: true,
            overflow_flags: false,
            clock_hz: Some(self.timer.clock.hz()),
        }
    }

    #[inline]
    fn configure(&mut self, _cycles: Option<Event>, events: &[Event]) -> BusResult<(), B> {
        match events.iter().find(|event| !event.is_cycles()) {
            Some(other) => {
                Err(Error::UnsupportedEvent { device: "the DWT", event: other.descriptor() })
            }
            None => driver::ensure_fit(events.len(), 0),
        }
    }

    #[inline]
    fn spec(&self, _counter: Counter) -> CounterSpec {
        CounterSpec { width: Width::BITS_32, peak: Some(self.timer.peak(1)), confirmed: true }
    }

    #[inline]
    fn arm(&mut self) -> BusResult<Health, B> {
        if self.phase == Phase::Released {
            (self.found_trace, self.found_enabled) = (self.block.trace_is_enabled()?, None);
        }
        (self.phase, self.ready, self.running, self.bias) = (Phase::Stopped, 0, 0, 0);
        self.block.change_demcr(DEMCR::TRCENA::SET)?;
        let was_idle = self.look()?;
        enable(&mut self.block)?;
        self.pulse.forget();
        self.core_mark = self.block.core_mark()?;
        let health = self.check()?;
        if was_idle && health == Health::Counting {
            self.block.set(at::DWT_CYCCNT, IDLE_CYCLES_START)?;
        }
        Ok(health)
    }

    #[inline]
    fn start(&mut self) -> BusResult<(), B> {
        self.phase.start()?;
        if self.running == 0 {
            self.block.order(Barrier::Data);
            self.bias = self.bias.wrapping_sub(self.block.get(at::DWT_CYCCNT)?);
            self.running = 1;
            self.block.order(Barrier::Data);
        }
        Ok(())
    }

    #[inline]
    fn stop(&mut self) -> BusResult<(), B> {
        if self.phase.may_be_counting() {
            self.block.order(Barrier::Data);
            (self.bias, self.running) = (self.cycles()?, 0);
            // The hardware stays enabled, so `check` can still see if someone has disabled it.
            self.phase.stop(true);
        }
        Ok(())
    }

    /// It reads the running counter twice, and stays enabled.
    #[inline(always)]
    fn bracket<T, const N: usize>(
        &mut self,
        [earlier, later]: &mut [Snapshot<u32, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, BusResult<Health, B>) {
        let mut begin = || {
            let mut health = Health::Counting;
            if !self.live_cycles()?.1 {
                cold();
                health = out_of_line(self, Self::arm)?;
                self.ready = (health == Health::Counting).into();
            }
            self.block.order(Barrier::Data);
            earlier.cycles = self.block.get(at::DWT_CYCCNT)?.into();
            Ok(health)
        };
        let begun = begin();
        let output = work();
        let health = begun.and_then(|health: Health| {
            self.block.order(Barrier::Data);
            let (cycles, is_live) = self.live_cycles()?;
            later.cycles = cycles.into();
            if is_live {
                return Ok(Health::Counting);
            }
            cold();
            Ok(health.worse(self.check()?))
        });
        // The first error names the cause; a second would only repeat it.
        (output, health.inspect_err(|_| drop(self.release())))
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        into.cycles = self.cycles()?.into();
        into.control = self.block.get(at::DWT_CTRL)?;
        Ok(())
    }

    fn clear_overflow(&mut self, _counters: CounterSet) -> BusResult<(), B> {
        Ok(())
    }

    #[inline(always)]
    fn check(&mut self) -> BusResult<Health, B> {
        out_of_line(self, Self::health)
    }

    fn release(&mut self) -> BusResult<(), B> {
        if self.phase != Phase::Released {
            if self.found_enabled == Some(false) {
                disable(&mut self.block)?;
            }
            if !self.found_trace {
                self.block.change_demcr(DEMCR::TRCENA::CLEAR)?;
            }
            (self.phase, self.ready) = (Phase::Released, 0);
        }
        Ok(())
    }

    fn self_test(&mut self) -> BusResult<(), B> {
        expect_count(self, [events::CPU_CYCLES], .., |_| Ok(()))
    }

    #[inline]
    fn clock(&mut self) -> Option<u64> {
        Some(self.timer.clock.now())
    }
}

impl<B: RegisterAccess, C: Clock> Sampled for Dwt<B, C> {
    /// CPUID.
    fn identification(&self) -> [u32; 2] {
        [self.cpuid, 0]
    }
}
