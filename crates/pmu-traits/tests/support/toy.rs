//! A PMU with one narrow counter, whose every answer a test can set.
#![allow(dead_code)]

use std::convert::Infallible;
use std::num::NonZeroU32;

use armv8_pmu::Event;
use pmu_traits::wrap::{Rate, Width};
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Health, PmuCounters, PmuResult, Sampled,
    Snapshot,
};

/// Stands for the toy's event, which happens in every tick.
pub const TICKS: Event = armv8_pmu::events::INST_RETIRED;

/// What bounds an interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    None,
    Clock,
    Cycles,
    /// A cycle counter with one more bit than the event counter.
    NarrowCycles,
}

#[derive(Debug)]
pub struct Toy {
    pub width: Width,
    pub has_flag: bool,
    pub timer: Timer,
    pub confirmed: bool,
    pub health: Health,
    /// See [`Snapshot::control`].
    pub control: u32,
    /// The ticks that pass after each access.
    pub drift: u64,
    /// The true count, now and when the event counter was last read.
    pub now: u64,
    pub read_at: u64,
    /// The true count when the cycle counter was zero.
    pub cycles_from: u64,
    /// The true count when each counter's flag was last cleared.
    pub cleared_at: [(Counter, u64); 2],
}

impl Toy {
    pub fn new(timer: Timer) -> Self {
        Self {
            width: Width::new(8).unwrap(),
            has_flag: true,
            timer,
            confirmed: true,
            health: Health::Counting,
            control: 1,
            drift: 0,
            now: 0,
            read_at: 0,
            cycles_from: 0,
            cleared_at: [(Counter::FIRST, 0), (Counter::CYCLES, 0)],
        }
    }

    fn access(&mut self) -> u64 {
        self.now += self.drift;
        self.now - self.drift
    }

    fn width_of(&self, counter: Counter) -> Width {
        match (counter, self.timer) {
            (Counter::CYCLES, Timer::NarrowCycles) => Width::new(self.width.bits() + 1).unwrap(),
            (Counter::CYCLES, _) => Width::BITS_64,
            _ => self.width,
        }
    }
}

impl PmuCounters for Toy {
    type Event = Event;
    type Value = u64;
    type BusError = Infallible;

    fn capabilities(&self) -> Capabilities {
        let cycle_counter = matches!(self.timer, Timer::Cycles | Timer::NarrowCycles);
        Capabilities {
            device: "toy",
            event_counters: 1,
            cycle_counter,
            overflow_flags: self.has_flag,
            clock_hz: NonZeroU32::new(1000).filter(|_| self.timer == Timer::Clock),
        }
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let peak = (self.timer != Timer::None).then_some(Rate::per_tick(1));
        CounterSpec { width: self.width_of(counter), peak, confirmed: self.confirmed }
    }

    fn clock(&mut self) -> Option<u64> {
        (self.timer == Timer::Clock).then(|| self.access())
    }

    fn snapshot_into<const N: usize>(
        &mut self,
        into: &mut Snapshot<u64, N>,
    ) -> PmuResult<(), Self> {
        if self.capabilities().cycle_counter {
            into.cycles =
                (self.access() - self.cycles_from) & self.width_of(Counter::CYCLES).max_value();
        }
        // Counters that are not in use are someone else's, and move too.
        into.events.fill(7 * self.now);
        if let Some(value) = into.events.first_mut() {
            self.read_at = self.access();
            *value = self.read_at & self.width.max_value();
        }
        (into.overflow, into.control) = (CounterSet::EMPTY, self.control);
        let now = self.access();
        for (counter, cleared_at) in self.cleared_at {
            if self.has_flag && now ^ cleared_at > self.width_of(counter).max_value() {
                into.overflow = into.overflow.with(counter);
            }
        }
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> PmuResult<(), Self> {
        let now = self.access();
        self.cleared_at.iter_mut().filter(|it| counters.contains(it.0)).for_each(|it| it.1 = now);
        Ok(())
    }

    fn arm(&mut self) -> PmuResult<Health, Self> {
        self.clear_overflow(CounterSet::CYCLES.with(Counter::FIRST)).and(self.check())
    }

    fn check(&mut self) -> PmuResult<Health, Self> {
        Ok(self.health)
    }

    fn configure(&mut self, _: Option<Event>, _: &[Event]) -> PmuResult<(), Self> {
        Ok(())
    }

    fn start(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn stop(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn release(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn self_test(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }
}

impl Sampled for Toy {
    fn identification(&self) -> [u32; 2] {
        [0x70, 0x71]
    }
}
