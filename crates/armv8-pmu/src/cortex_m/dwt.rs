//! The DWT's cycle counter.

use pmu_traits::access::Barrier;
use pmu_traits::driver::{self, Phase, cold, expect_count};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent,
    Reason, RegisterAccess, Sampled, Snapshot,
};

use super::block::{Block, DWT, at, out_of_line};
use super::cycles::{IDLE_CYCLES_START, Pulse};
use super::registers::{DEMCR, DWT_CTRL};
use super::{BusResult, DWT_DEVICE, Event, events};
use crate::bank::Bank;
use crate::timing::Timer;
use crate::{FnClock, Mmio, Timing};

pub(super) const UNLOCK: u32 = 0xC5AC_CE55;

/// No vector table has this address.
const NO_CORE: u32 = 1;

/// The DWT's cycle counter, as a PMU whose one event is [`CPU_CYCLES`](events::CPU_CYCLES). Measure
/// through [`PmuCounters`].
///
/// It has 32 bits and no overflow flag, so the clock alone proves a count. Each measurement first
/// sees that it moves.
#[derive(Debug)]
#[repr(C)]
pub struct Dwt<B = Mmio, C = FnClock> {
    /// All ones while `bracket` has left the counter armed and in good health, and otherwise zero.
    ready: u32,
    block: Block<B>,
    /// A snapshot shows `CYCCNT * running + bias`, so it stands still while the hardware runs on.
    running: u32,
    bias: u32,
    cpuid: u32,
    core_mark: u32,
    offsets: Offsets,
    /// The health with which `bracket` last armed it.
    armed: Health,
    pulse: Pulse,
    phase: Phase,
    found_trace: bool,
    /// `None` until it has been read, which takes TRCENA.
    found_enabled: Option<bool>,
    /// Last, since padding at the end would be copied from an odd address, which links `memcpy`.
    timer: Timer<C>,
}

/// Where both ends of a measurement read. As constants, the compiler would build each one twice.
#[derive(Clone, Copy, Debug)]
struct Offsets {
    cycles: usize,
    core_mark: usize,
}

impl Offsets {
    /// The cycle counter, its step until a second reading, and the [`Block::core_mark`].
    #[inline]
    fn read<B: RegisterAccess>(self, bus: &mut B) -> BusResult<(u32, u32, u32), B> {
        let (first, second) = (driver::read(bus, self.cycles)?, driver::read(bus, self.cycles)?);
        Ok((first, first ^ second, driver::read(bus, self.core_mark)?))
    }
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
            offsets: Offsets { cycles: DWT + at::DWT_CYCCNT, core_mark: at::VTOR },
            armed: Health::LOST,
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

    /// Enables the counter, and asks `check` for its health.
    #[inline(always)]
    fn arm_and(
        &mut self,
        check: impl FnOnce(&mut Self) -> BusResult<Health, B>,
    ) -> BusResult<Health, B> {
        if self.phase == Phase::Released {
            (self.found_trace, self.found_enabled) = (self.block.trace_is_enabled()?, None);
        }
        (self.phase, self.ready, self.running, self.bias) = (Phase::Stopped, 0, 0, 0);
        self.block.change_demcr(DEMCR::TRCENA::SET)?;
        let control = self.block.get(at::DWT_CTRL)?;
        let (was_enabled, mut was_idle) = (DWT_CTRL::CYCCNTENA.is_set(control), false);
        self.found_enabled.get_or_insert(was_enabled);
        if !was_enabled {
            // A PMU can run it too.
            was_idle = !self.pulse.halts
                && self.block.get(at::DWT_CYCCNT)? == self.block.get(at::DWT_CYCCNT)?;
            enable(&mut self.block, control)?;
        }
        self.pulse.forget();
        self.core_mark = self.block.core_mark()?;
        let health = check(self)?;
        if was_idle && health == Health::Counting {
            self.block.set(at::DWT_CYCCNT, IDLE_CYCLES_START)?;
        }
        Ok(health)
    }

    /// Arms the counter unless it is ready and moving, which it does only with TRCENA. Gives its
    /// value, and the mark of its core unless the end of the measurement needs the whole check.
    #[inline(always)]
    fn baseline(&mut self, offsets: Offsets) -> BusResult<(u32, u32), B> {
        let (_, step, mut mark) = offsets.read(&mut self.block.bus)?;
        if step & self.ready == 0 {
            cold();
            // The end of the measurement checks the rest.
            self.armed = out_of_line(self, |dwt| dwt.arm_and(Self::liveness))?;
            (self.ready, mark) = match self.armed {
                Health::Counting => (u32::MAX, self.core_mark),
                _ => (0, NO_CORE),
            };
        }
        Ok((driver::read(&mut self.block.bus, offsets.cycles)?, mark))
    }

    #[inline]
    fn health(&mut self) -> BusResult<Health, B> {
        if self.phase == Phase::Released || self.block.core_mark()? != self.core_mark {
            return Ok(Health::LOST);
        }
        if !self.block.trace_is_enabled()? {
            return Ok(Health::Unavailable(Reason::TraceDisabled));
        }
        self.liveness()
    }

    /// The health as far as the counter itself shows it.
    #[inline]
    fn liveness(&mut self) -> BusResult<Health, B> {
        let disabled = DWT_CTRL::CYCDISS.is_set(self.block.get(at::DWT_CTRL)?);
        let health = self.pulse.health(|| self.block.get(at::DWT_CYCCNT), disabled)?;
        // Last, since a reset changes the counter too and must not pass for a sign of life.
        Ok(if self.is_enabled()? { health } else { Health::LOST })
    }

    #[inline]
    fn is_enabled(&mut self) -> BusResult<bool, B> {
        Ok(DWT_CTRL::CYCCNTENA.is_set(self.block.get(at::DWT_CTRL)?))
    }

    #[inline]
    fn cycles(&mut self) -> BusResult<u32, B> {
        Ok(self.block.get(at::DWT_CYCCNT)?.wrapping_mul(self.running).wrapping_add(self.bias))
    }
}

/// Refuses a DWT whose cycle counter cannot be enabled, with TRCENA set. It leaves the enable as it was.
#[inline]
pub(super) fn find_cycle_counter<B: RegisterAccess>(block: &mut Block<B>) -> BusResult<(), B> {
    let found = block.get(at::DWT_CTRL)?;
    let was_enabled = DWT_CTRL::CYCCNTENA.is_set(found);
    if DWT_CTRL::NOCYCCNT.is_set(found) || !(was_enabled || enable(block, found)?) {
        let (device, register) = ("DWT cycle counter", "DWT_CTRL");
        return Err(Error::Absent { device, register, value: found });
    }
    if was_enabled { Ok(()) } else { disable(block) }
}

/// Sets the enable bit, which is clear in `control`, and says whether it stuck.
fn enable<B: RegisterAccess>(block: &mut Block<B>, control: u32) -> BusResult<bool, B> {
    for attempt in 0..2 {
        // A Cortex-M7 may ignore writes until it is unlocked.
        if attempt != 0 {
            block.set(at::DWT_LAR, UNLOCK)?;
        }
        block.set(at::DWT_CTRL, DWT_CTRL::CYCCNTENA::SET.modify(control))?;
        block.order(Barrier::Instruction);
        if DWT_CTRL::CYCCNTENA.is_set(block.get(at::DWT_CTRL)?) {
            return Ok(true);
        }
    }
    Ok(false)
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
        self.arm_and(Self::check)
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
        self.block.order(Barrier::Data);
        let offsets = self.offsets;
        let begun = self.baseline(offsets);
        let output = work();
        let health = begun.and_then(|(baseline, first_mark)| {
            self.block.order(Barrier::Data);
            let (cycles, step, mark) = offsets.read(&mut self.block.bus)?;
            (earlier.cycles, later.cycles) = (baseline.into(), cycles.into());
            // A PMU can run the counter too, and may have taken over after a pause.
            if mark == first_mark && step != 0 && self.is_enabled()? {
                return Ok(Health::Counting);
            }
            cold();
            self.ready = 0;
            let began_here = first_mark == self.core_mark || first_mark == NO_CORE;
            Ok(if began_here { self.armed } else { Health::LOST }.worse(self.check()?))
        });
        // The first error names the cause; a second would only repeat it.
        (output, health.inspect_err(|_| drop(self.release())))
    }

    #[inline]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        into.cycles = self.cycles()?.into();
        into.control = self.block.get(at::DWT_CTRL)?;
        Ok(())
    }

    fn clear_overflow(&mut self, _counters: CounterSet) -> BusResult<(), B> {
        Ok(())
    }

    #[inline]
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
