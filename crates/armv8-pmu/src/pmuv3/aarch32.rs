//! PMUv3 and PMUv2 from AArch32: the same driver, with a clock in place of a 64-bit cycle counter.

use core::ops::{Deref, DerefMut};

use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Health, PmuCounters, Sampled, Snapshot,
    driver,
};

use super::{CpuResult, Features, PmuV3, PmuV3Trigger};
use crate::bank::Bank;
use crate::timing::Timer;
use crate::{Event, Timing};

/// The PMU of one core in AArch32 state: a PMUv3, or the PMUv2 of a Cortex-A7 or A15. Measure
/// through [`PmuCounters`]; the settings and registers are those of [`PmuV3`].
///
/// Only 32 bits of any counter are used, since not every implementation lets AArch32 reach more, so
/// the clock bounds each interval. Hyp mode is [`El2`](crate::Level::El2), and every other
/// privileged mode is [`El1`](crate::Level::El1).
#[derive(Debug)]
pub struct Aarch32Pmu<R, C> {
    pmu: PmuV3<R>,
    timer: Timer<C>,
}

impl<R: SystemRegisterAccess, C: Clock> Aarch32Pmu<R, C> {
    /// Identifies this core's PMU in a privileged mode, and writes nothing.
    pub fn probe(mut registers: R, timing: Timing<C>) -> CpuResult<Self, R> {
        let features = Features::discover_aarch32(|register| registers.load(register))?;
        Ok(Self { pmu: PmuV3::with_features(registers, features), timer: Timer::new(timing) })
    }

    /// Gives the back end and the clock back.
    pub fn free(self) -> (R, C) {
        (self.pmu.free(), self.timer.clock)
    }

    /// See [`PmuV3::into_trigger`]. A trigger needs no clock.
    pub fn into_trigger(
        self,
        event: Event,
        weight: Option<Event>,
    ) -> CpuResult<PmuV3Trigger<R>, R> {
        self.pmu.into_trigger(event, weight)
    }
}

impl<R, C> Deref for Aarch32Pmu<R, C> {
    type Target = PmuV3<R>;

    fn deref(&self) -> &PmuV3<R> {
        &self.pmu
    }
}

impl<R, C> DerefMut for Aarch32Pmu<R, C> {
    fn deref_mut(&mut self) -> &mut PmuV3<R> {
        &mut self.pmu
    }
}

impl<R: SystemRegisterAccess, C: Clock> PmuCounters for Aarch32Pmu<R, C> {
    type Event = Event;
    type Value = u64;
    type BusError = R::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities { clock_hz: Some(self.timer.clock.hz()), ..self.pmu.capabilities() }
    }

    fn configure(&mut self, cycles: Option<Event>, events: &[Event]) -> CpuResult<(), R> {
        self.pmu.configure(cycles, events)
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let peak = self.timer.peak(self.pmu.setup.layout.peak(counter));
        CounterSpec { peak: Some(peak), ..self.pmu.spec(counter) }
    }

    fn arm(&mut self) -> CpuResult<Health, R> {
        self.pmu.arm()
    }

    #[inline]
    fn start(&mut self) -> CpuResult<(), R> {
        self.pmu.start()
    }

    #[inline]
    fn stop(&mut self) -> CpuResult<(), R> {
        self.pmu.stop()
    }

    #[inline]
    fn bracket<T, const N: usize>(
        &mut self,
        ends: &mut [Snapshot<u64, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, CpuResult<Health, R>) {
        driver::bracket(self, ends, |outer, armed| outer.pmu.gate(armed, work))
    }

    #[inline]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u64, N>) -> CpuResult<(), R> {
        self.pmu.require_own_core()?;
        self.pmu.read_counters(into)
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        self.pmu.clear_overflow(counters)
    }

    fn check(&mut self) -> CpuResult<Health, R> {
        self.pmu.check()
    }

    fn release(&mut self) -> CpuResult<(), R> {
        self.pmu.release()
    }

    fn self_test(&mut self) -> CpuResult<(), R> {
        super::counting::self_test(self, |outer| &mut outer.pmu)
    }

    #[inline]
    fn clock(&mut self) -> Option<u64> {
        Some(self.timer.clock.now())
    }
}

impl<R: SystemRegisterAccess, C: Clock> Sampled for Aarch32Pmu<R, C> {
    fn identification(&self) -> [u32; 2] {
        self.pmu.identification()
    }
}
