//! The PMU's overflow interrupt, as what drives a profiler.

use pmu_traits::access::SystemRegister::{Count, Pmintenset, Pmovsclr};
use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::{
    Counted, Counter, CounterSet, Error, OverflowTrigger, Placement, PmuCounters, PmuEvent,
    Selection,
};

use super::{CpuResult, Level, PmuV3};
use crate::bank::Bank;
use crate::{Event, trigger};

/// A core's PMU, interrupting after a number of events. Route its interrupt, usually PPI 7, to a
/// handler that calls `Profiler::hit`.
///
/// The interrupt comes some instructions after the event that raised it, so on a real core the
/// hits of a rare event land a little past its cause.
#[derive(Debug)]
pub struct PmuV3Trigger<R> {
    pmu: PmuV3<R>,
    trigger: (Event, Counter),
    weight: Option<(Event, Counter)>,
    weight_is_confirmed: bool,
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Gives the whole PMU over to interrupting on `event`, at the levels that it counts at. With
    /// a `weight`, each hit also carries how often that happened since the hit before.
    pub fn into_trigger(
        mut self,
        event: Event,
        weight: Option<Event>,
    ) -> CpuResult<PmuV3Trigger<R>, R> {
        self.require_level(Level::El1, "the level that takes interrupts")?;
        self.set_chaining(false);
        let selection = trigger::with_events(event, weight, |events| {
            Selection::<_, 2>::new(&mut self, events, Placement::Separate)
        })?;
        let mut placed = selection.iter();
        let trigger = placed.next().ok_or(Error::NotStarted)?;
        let weight = placed.next();
        let weight_is_confirmed = weight.is_some_and(|(_, counter)| self.spec(counter).confirmed);
        Ok(PmuV3Trigger { trigger, weight, weight_is_confirmed, pmu: self })
    }
}

impl<R: SystemRegisterAccess> PmuV3Trigger<R> {
    /// Gives the PMU back, with chaining off.
    pub fn free(self) -> PmuV3<R> {
        self.pmu
    }

    fn named(&self, event: Event) -> Counted {
        Counted { device: self.pmu.capabilities().device, event: event.descriptor() }
    }

    fn raised(&mut self, counter: Counter) -> CpuResult<bool, R> {
        Ok(CounterSet::from_bits(self.pmu.registers.load(Pmovsclr)? as u32).contains(counter))
    }

    fn load(&mut self, period: u32) -> CpuResult<(), R> {
        let (_, counter) = self.trigger;
        let weight = self.weight.map(|(_, weight)| weight);
        // The flags go first. Cleared after the load, one that a held-up handler had let rise again
        // would be lost, and every later hit with it.
        let flags = weight.into_iter().fold(CounterSet::of(counter), CounterSet::with);
        self.pmu.set_now(Pmovsclr, flags.bits().into())?;
        if let Some(weight) = weight {
            self.pmu.set_any(Count(weight), 0)?;
        }
        let below_the_top =
            u64::from(period).wrapping_neg() & self.pmu.spec(counter).width.max_value();
        self.pmu.set_any(Count(counter), below_the_top)?;
        self.pmu.synchronise();
        Ok(())
    }

    fn is_intact(&mut self) -> CpuResult<bool, R> {
        self.pmu.require_access()?;
        Ok(self.pmu.registers.interrupts_from(self.trigger.1)? && self.pmu.types_stand()?)
    }

    fn launch(&mut self, period: u32) -> CpuResult<(), R> {
        trigger::arm(&mut self.pmu)?;
        self.load(period)?;
        self.pmu.set_now(Pmintenset, CounterSet::of(self.trigger.1).bits().into())?;
        self.pmu.start()
    }
}

impl<R: SystemRegisterAccess> OverflowTrigger for PmuV3Trigger<R> {
    type BusError = R::Error;

    fn counted(&self) -> Counted {
        self.named(self.trigger.0)
    }

    fn longest_period(&self) -> u32 {
        trigger::LONGEST_PERIOD
    }

    fn shortest_period(&self) -> u32 {
        self.trigger.0.shortest_period()
    }

    fn start(&mut self, period: u32) -> CpuResult<(), R> {
        let launched = self.launch(period);
        trigger::keep_if(&mut self.pmu, launched)
    }

    fn rearm(&mut self, period: u32) {
        // On a target it cannot fail.
        let _ = self.load(period);
    }

    fn stop(&mut self) -> CpuResult<(), R> {
        let intact = self.is_intact();
        trigger::stop(&mut self.pmu, intact)
    }

    /// The flag is cleared by [`rearm`](Self::rearm).
    fn acknowledge(&mut self) -> bool {
        self.pmu.require_access().and_then(|()| self.raised(self.trigger.1)).unwrap_or(false)
    }

    fn weighed(&self) -> Option<Counted> {
        self.weight.map(|(event, _)| self.named(event))
    }

    fn weight(&mut self) -> Option<pmu_traits::Count> {
        let (_, counter) = self.weight?;
        let value = self.pmu.get_any(Count(counter));
        let wrapped = self.raised(counter);
        Some(trigger::weight(value, wrapped, &mut self.weight_is_confirmed))
    }
}
