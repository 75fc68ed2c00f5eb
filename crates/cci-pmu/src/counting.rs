//! [`PmuCounters`] for the interconnect.

use pmu_traits::driver::{Phase, ensure_fit, start_value};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent,
    RegisterAccess, Sampled, Snapshot, unroll,
};

use crate::device::CciResult;
use crate::registers::{CONTROL, OVERFLOW, PMCR};
use crate::{Event, Interconnect, Register, Series, events};

/// The most event counters that any model has.
const MOST_COUNTERS: usize = 8;

/// Where every counter starts.
pub(crate) const START: u32 = start_value(Width::BITS_32) as u32;

/// What the PMU's registers hold during a measurement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    selectors: [u16; MOST_COUNTERS],
    pub in_use: CounterSet,
    divided: bool,
    /// Left as it was found: a trace unit may depend on it.
    export: bool,
}

impl Setup {
    pub const fn idle<S: Series>() -> Self {
        Self {
            selectors: [S::IDLE_SELECTOR; MOST_COUNTERS],
            in_use: if S::CYCLE_COUNTER { CounterSet::CYCLES } else { CounterSet::EMPTY },
            divided: false,
            export: false,
        }
    }

    fn selectors<S: Series>(&self) -> impl Iterator<Item = (Counter, u32)> + use<S> {
        Counter::events().zip(self.selectors.map(u32::from)).take(S::EVENT_COUNTERS)
    }

    /// With DP set, the cycle counter stops whenever debug gating stops the event counters. So a
    /// moving cycle counter proves that zero events means no traffic.
    pub fn pmcr<S: Series>(&self, running: bool) -> u32 {
        (PMCR::CEN.val(running.into())
            + PMCR::CCD.val(self.divided.into())
            + PMCR::EX.val(self.export.into())
            + PMCR::DP.val((S::CYCLE_COUNTER && self.in_use != CounterSet::CYCLES).into()))
        .value
    }
}

impl<B: RegisterAccess, C: Clock, S: Series> Interconnect<B, C, S> {
    /// Stops the counters, reads them and starts them again, so that all values are of one moment.
    ///
    /// Events in between are lost, which makes an open measurement a lower bound. The ordinary
    /// snapshot loses nothing, and its values are a few bus accesses apart.
    pub fn frozen_snapshot<const N: usize>(&mut self) -> CciResult<Snapshot<u32, N>, B> {
        if self.phase != Phase::Running {
            return Snapshot::of(self);
        }
        self.paused = true;
        self.stop()?;
        let snapshot = Snapshot::of(self);
        self.start()?;
        snapshot
    }

    /// A [`self_test`](PmuCounters::self_test) that calls `stimulus`, up to three times, to give a
    /// CCI-500 or CCI-550 a read or a DVM message to count. A CCI-400 needs none.
    ///
    /// Arm's FVPs count only shareable reads and DVM messages, so broadcast a TLB invalidation there.
    pub fn self_test_with(&mut self, stimulus: impl FnMut()) -> CciResult<(), B> {
        let setup = self.setup;
        let result =
            if S::CYCLE_COUNTER { self.test_by_cycles() } else { self.test_by_traffic(stimulus) };
        self.setup = setup;
        result
    }

    fn accept(&self, event: &Event, on_cycle_counter: bool) -> CciResult<(), B> {
        if event.exists_on(self.model) && event.is_cycles() == on_cycle_counter {
            Ok(())
        } else if event.descriptor().name.is_some() {
            Err(Error::UnsupportedEvent { device: self.model.name(), event: event.descriptor() })
        } else {
            Err(Error::UnknownEvent(event.descriptor()))
        }
    }

    /// The overflow flag of `counter`, at its place in a [`CounterSet`].
    #[inline]
    pub(crate) fn flag(&mut self, counter: Counter) -> CciResult<u32, B> {
        Ok(OVERFLOW::FLAG.read(self.get(Register::Overflow(counter))?) << counter.index())
    }

    fn pmcr_is(&mut self, running: bool) -> CciResult<bool, B> {
        let for_cycles = if S::CYCLE_COUNTER { (PMCR::CCD::SET + PMCR::DP::SET).value } else { 0 };
        let settable = PMCR::CEN::SET.value | for_cycles;
        Ok((self.get(Register::Pmcr)? ^ self.setup.pmcr::<S>(running)) & settable == 0)
    }
}

impl<B: RegisterAccess, C: Clock, S: Series> PmuCounters for Interconnect<B, C, S> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: self.model.name(),
            event_counters: S::EVENT_COUNTERS,
            cycle_counter: S::CYCLE_COUNTER,
            overflow_flags: true,
            clock_hz: Some(self.clock.hz()),
        }
    }

    fn configure(&mut self, cycles: Option<Event>, events: &[Event]) -> CciResult<(), B> {
        cycles.iter().try_for_each(|cycles| self.accept(cycles, true))?;
        events.iter().try_for_each(|event| self.accept(event, false))?;
        ensure_fit(events.len(), S::EVENT_COUNTERS)?;
        self.traffic.forget();
        self.setup = Setup {
            in_use: Self::with_witness(events.len()),
            divided: cycles == Some(events::CYCLES_BY_64),
            export: self.setup.export,
            ..Setup::idle::<S>()
        };
        for (selector, event) in self.setup.selectors.iter_mut().zip(events) {
            *selector = event.descriptor().code as u16;
        }
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let peak = if counter == Counter::CYCLES && self.setup.divided {
            self.divided_cycle_rate
        } else {
            self.cycle_rate
        };
        let confirmed = S::CYCLE_COUNTER || self.traffic.confirms_zeros();
        CounterSpec { width: Width::BITS_32, peak: Some(peak), confirmed }
    }

    fn arm(&mut self) -> CciResult<Health, B> {
        if self.phase == Phase::Released {
            self.setup.export = PMCR::EX.is_set(self.get(Register::Pmcr)?);
        }
        self.phase = Phase::Stopped;
        self.paused = false;
        self.set(Register::Pmcr, self.setup.pmcr::<S>(false))?;
        if S::IS_5XX {
            self.load_gated_counters()?;
        }
        for (counter, selector) in self.setup.selectors::<S>() {
            self.set(Register::Select(counter), selector)?;
        }
        self.enable_only(self.setup.in_use)?;
        let mut health = Health::Counting;
        if S::CYCLE_COUNTER {
            health = self.liveness()?;
            let mut in_use = self.setup.in_use.iter();
            in_use.try_for_each(|counter| self.set(Register::Count(counter), START))?;
        }
        self.clear_overflow(Self::COUNTERS)?;
        self.traffic.forget();
        Ok(health)
    }

    #[inline]
    fn start(&mut self) -> CciResult<(), B> {
        self.phase.start()?;
        if !S::CYCLE_COUNTER {
            self.traffic.start();
        }
        // The barriers keep the CPU's own traffic on the right side of the write.
        self.bus.barrier();
        self.set(Register::Pmcr, self.setup.pmcr::<S>(true))?;
        self.bus.barrier();
        Ok(())
    }

    #[inline]
    fn stop(&mut self) -> CciResult<(), B> {
        if self.phase.may_be_counting() {
            self.bus.barrier();
            let still_enabled = self.pmcr_is(true)?;
            self.set(Register::Pmcr, self.setup.pmcr::<S>(false))?;
            self.phase.stop(still_enabled);
        }
        Ok(())
    }

    #[inline]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> CciResult<(), B> {
        if S::CYCLE_COUNTER {
            into.cycles = self.get(Register::Count(Counter::CYCLES))?.into();
        }
        unroll!(counter, value in into.events, [0 1 2 3 4 5 6 7] => {
            if Self::COUNTERS.contains(counter) {
                *value = self.get(Register::Count(counter))?;
            }
        });
        let mut flags = 0;
        unroll!(counter, _value in into.events, [0 1 2 3 4 5 6 7] => {
            if Self::COUNTERS.contains(counter) {
                flags |= self.flag(counter)?;
            }
        });
        if S::CYCLE_COUNTER {
            flags |= self.flag(Counter::CYCLES)?;
        }
        into.overflow = CounterSet::from_bits(flags);
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CciResult<(), B> {
        (counters & Self::COUNTERS).iter().try_for_each(|counter| {
            // A counter that has wrapped may stand at its start again.
            if !S::CYCLE_COUNTER && !self.traffic.is_seen() && self.flag(counter)? != 0 {
                self.traffic.see();
            }
            self.set(Register::Overflow(counter), OVERFLOW::FLAG::SET.value)
        })
    }

    fn check(&mut self) -> CciResult<Health, B> {
        let lost = Ok(Health::LOST);
        let Some(running) = self.phase.expected(self.setup.in_use).map(|on| !on.is_empty()) else {
            return lost;
        };
        let mut intact = self.pmcr_is(running)?;
        for (counter, selector) in self.setup.selectors::<S>() {
            intact &= self.get(Register::Select(counter))? == selector;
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
            self.clear_overflow(Self::COUNTERS)?;
            self.phase = Phase::Released;
        }
        Ok(())
    }

    fn self_test(&mut self) -> CciResult<(), B> {
        self.self_test_with(|| ())
    }

    #[inline]
    fn clock(&mut self) -> Option<u64> {
        Some(self.clock.now())
    }
}

impl<B: RegisterAccess, C: Clock, S: Series> Sampled for Interconnect<B, C, S> {}
