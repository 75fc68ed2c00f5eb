//! [`PmuCounters`] for the interconnect.

use core::num::NonZeroU32;

use pmu_traits::driver::{Phase, counter_moves, ensure_fit, expect_count};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent,
    Reason, RegisterAccess, Snapshot, unroll,
};

use crate::device::{CciResult, EVENT_COUNTERS};
use crate::registers::{CONTROL, OVERFLOW, PMCR};
use crate::{Cci, Event, Model, Register, Slave, events};

/// Held by counters that are not in use. It is not the reset value, so a reset shows.
const IDLE_SELECTOR: u8 = 0x01;

const ALL: CounterSet = CounterSet::first_events(EVENT_COUNTERS).with(Counter::CYCLES);

/// What the PMU's registers hold during a measurement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    selectors: [u8; EVENT_COUNTERS],
    in_use: CounterSet,
    divided: bool,
    /// Left as it was found: a trace unit may depend on it.
    export: bool,
}

impl Setup {
    pub const IDLE: Self = Self {
        selectors: [IDLE_SELECTOR; EVENT_COUNTERS],
        in_use: CounterSet::CYCLES,
        divided: false,
        export: false,
    };

    /// With DP set, the cycle counter stops whenever debug gating stops the event counters. So a
    /// moving cycle counter proves that zero events means no traffic.
    fn pmcr(&self, running: bool) -> u32 {
        (PMCR::CEN.val(running.into())
            + PMCR::CCD.val(self.divided.into())
            + PMCR::EX.val(self.export.into())
            + PMCR::DP.val((self.in_use != CounterSet::CYCLES).into()))
        .value
    }
}

impl<B: RegisterAccess, C: Clock> Cci<B, C> {
    /// Stops the counters, reads them and starts them again, so that all values are of one moment.
    ///
    /// Events in between are lost, which makes an open measurement a lower bound. The ordinary
    /// snapshot loses nothing, and its values are a few bus accesses apart.
    pub fn frozen_snapshot(&mut self) -> CciResult<Snapshot<u32, EVENT_COUNTERS>, B> {
        if self.phase != Phase::Running {
            return self.snapshot();
        }
        self.paused = true;
        self.stop()?;
        let snapshot = self.snapshot();
        self.start()?;
        snapshot
    }

    fn accept(&self, event: &Event, on_cycle_counter: bool) -> CciResult<(), B> {
        if event.exists_on(self.model) && event.is_cycles() == on_cycle_counter {
            Ok(())
        } else if Model::ALL.into_iter().any(|model| event.exists_on(model)) {
            Err(Error::UnsupportedEvent { device: self.model.name(), event: event.descriptor() })
        } else {
            Err(Error::UnknownEvent(event.descriptor()))
        }
    }

    fn enable_only(&mut self, counters: CounterSet) -> CciResult<(), B> {
        ALL.iter().try_for_each(|counter| {
            let enable = CONTROL::ENABLE.val(counters.contains(counter).into());
            self.set(Register::Control(counter), enable.value)
        })
    }

    /// The overflow flag of `counter`, at its place in a [`CounterSet`].
    #[inline(always)]
    fn flag(&mut self, counter: Counter) -> CciResult<u32, B> {
        Ok(OVERFLOW::FLAG.read(self.get(Register::Overflow(counter))?) << counter.index())
    }

    fn pmcr_is(&mut self, running: bool) -> CciResult<bool, B> {
        let settable = (PMCR::CEN::SET + PMCR::CCD::SET + PMCR::DP::SET).value;
        Ok((self.get(Register::Pmcr)? ^ self.setup.pmcr(running)) & settable == 0)
    }

    /// Watches the cycle counter, with the PMU turned on for the purpose if it is stopped.
    fn liveness(&mut self) -> CciResult<Health, B> {
        let running = self.phase == Phase::Running;
        let moves_with = |cci: &mut Self, pmcr| -> CciResult<bool, B> {
            cci.set(Register::Pmcr, pmcr)?;
            let moves = counter_moves(|| cci.get(Register::Count(Counter::CYCLES)))?;
            cci.set(Register::Pmcr, cci.setup.pmcr(running))?;
            Ok(moves)
        };
        let on = self.setup.pmcr(true);
        let alive = if running {
            counter_moves(|| self.get(Register::Count(Counter::CYCLES)))?
        } else {
            moves_with(self, on)?
        };
        Ok(if alive {
            Health::Counting
        } else if moves_with(self, on & !PMCR::DP::SET.value)? {
            Health::Unavailable(Reason::Prohibited)
        } else {
            Health::Unavailable(Reason::Silent)
        })
    }
}

impl<B: RegisterAccess, C: Clock> PmuCounters for Cci<B, C> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: self.model.name(),
            event_counters: EVENT_COUNTERS,
            cycle_counter: true,
            overflow_flags: true,
        }
    }

    fn configure(&mut self, cycles: Option<Event>, events: &[Event]) -> CciResult<(), B> {
        cycles.iter().try_for_each(|cycles| self.accept(cycles, true))?;
        events.iter().try_for_each(|event| self.accept(event, false))?;
        ensure_fit(events.len(), EVENT_COUNTERS)?;
        self.setup = Setup {
            in_use: CounterSet::first_events(events.len()).with(Counter::CYCLES),
            divided: cycles == Some(events::CYCLES_BY_64),
            export: self.setup.export,
            ..Setup::IDLE
        };
        for (selector, event) in self.setup.selectors.iter_mut().zip(events) {
            *selector = event.descriptor().code as u8;
        }
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let peak = if counter == Counter::CYCLES && self.setup.divided {
            self.divided_cycle_rate
        } else {
            self.cycle_rate
        };
        CounterSpec { width: Width::BITS_32, peak: Some(peak), confirmed: true }
    }

    fn arm(&mut self) -> CciResult<Health, B> {
        if self.phase == Phase::Released {
            self.setup.export = PMCR::EX.is_set(self.get(Register::Pmcr)?);
        }
        self.phase = Phase::Stopped;
        self.paused = false;
        self.set(Register::Pmcr, self.setup.pmcr(false))?;
        for (counter, selector) in Counter::events().zip(self.setup.selectors) {
            self.set(Register::Select(counter), selector.into())?;
        }
        self.enable_only(self.setup.in_use)?;
        let health = self.liveness()?;
        self.set(Register::Pmcr, self.setup.pmcr(false) | (PMCR::RST::SET + PMCR::CCR::SET).value)?;
        self.clear_overflow(ALL)?;
        Ok(health)
    }

    #[inline]
    fn start(&mut self) -> CciResult<(), B> {
        self.phase.start()?;
        // The barriers keep the CPU's own traffic on the right side of the write.
        self.bus.barrier();
        self.set(Register::Pmcr, self.setup.pmcr(true))?;
        self.bus.barrier();
        Ok(())
    }

    #[inline]
    fn stop(&mut self) -> CciResult<(), B> {
        if self.phase.may_be_counting() {
            self.bus.barrier();
            let still_enabled = self.pmcr_is(true)?;
            self.set(Register::Pmcr, self.setup.pmcr(false))?;
            self.phase.stop(still_enabled);
        }
        Ok(())
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> CciResult<(), B> {
        into.cycles = self.get(Register::Count(Counter::CYCLES))?.into();
        unroll!(counter, value in into.events, [0 1 2 3] => {
            *value = self.get(Register::Count(counter))?;
        });
        let mut flags = 0;
        unroll!(counter, _value in into.events, [0 1 2 3] => {
            flags |= self.flag(counter)?;
        });
        into.overflow = CounterSet::from_bits(flags | self.flag(Counter::CYCLES)?);
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CciResult<(), B> {
        (counters & ALL).iter().try_for_each(|counter| {
            self.set(Register::Overflow(counter), OVERFLOW::FLAG::SET.value)
        })
    }

    fn check(&mut self) -> CciResult<Health, B> {
        let lost = Ok(Health::Unavailable(Reason::StateLost));
        let Some(running) = self.phase.expected(self.setup.in_use).map(|on| !on.is_empty()) else {
            return lost;
        };
        let mut intact = self.pmcr_is(running)?;
        for (counter, selector) in Counter::events().zip(self.setup.selectors) {
            intact &= self.get(Register::Select(counter))? == selector.into();
        }
        for counter in self.setup.in_use.iter() {
            intact &= CONTROL::ENABLE.is_set(self.get(Register::Control(counter))?);
        }
        if !intact {
            return lost;
        }
        let health = self.liveness()?;
        // A reset changes the cycle counter too, and must not pass for a sign of life.
        if !self.pmcr_is(running)? {
            return lost;
        }
        let paused = core::mem::take(&mut self.paused);
        Ok(if paused && health == Health::Counting { Health::MayPause } else { health })
    }

    fn release(&mut self) -> CciResult<(), B> {
        if self.phase != Phase::Released {
            self.set(Register::Pmcr, PMCR::EX.val(self.setup.export.into()).value)?;
            self.enable_only(CounterSet::EMPTY)?;
            // A flag that is left set holds its interrupt line up.
            self.clear_overflow(ALL)?;
            self.phase = Phase::Released;
        }
        Ok(())
    }

    fn self_test(&mut self) -> CciResult<(), B> {
        let setup = self.setup;
        // No event can be provoked, but every measurement proves that events are not gated.
        let result = expect_count(self, [events::SI_RRQ_HS_ANY.on(Slave::S0)], .., |_| Ok(()));
        self.setup = setup;
        result
    }

    #[inline(always)]
    fn clock(&mut self) -> Option<u64> {
        Some(self.clock.now())
    }

    fn clock_hz(&self) -> Option<NonZeroU32> {
        Some(self.clock.hz())
    }
}
