//! The PMU's overflow interrupt, as what drives a profiler.

use pmu_traits::access::SystemRegister::{Count, Pmintenset, Pmovsclr, Type};
use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::{
    Counted, Counter, CounterSet, Error, Health, OverflowTrigger, Placement, PmuCounters, PmuEvent,
    Reason, Selection,
};

use super::{CpuResult, Level, PmuV3};
use crate::Event;
use crate::bank::Bank;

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
        let events = [event, weight.unwrap_or(event)];
        let events = events.get(..1 + usize::from(weight.is_some())).unwrap_or_default();
        let selection = Selection::<_, 2>::new(&mut self, events, Placement::Separate)?;
        let mut placed = selection.iter();
        let trigger = placed.next().ok_or(Error::NotStarted)?;
        Ok(PmuV3Trigger { trigger, weight: placed.next(), pmu: self })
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
        Ok(CounterSet::from_bits(self.pmu.get(Pmovsclr)? as u32).contains(counter))
    }

    fn load(&mut self, period: u32) -> CpuResult<(), R> {
        let (_, counter) = self.trigger;
        let mut flags = CounterSet::of(counter);
        if let Some((_, weight)) = self.weight {
            self.pmu.set(Count(weight), 0)?;
            flags = flags.with(weight);
        }
        let below_the_top =
            u64::from(period).wrapping_neg() & self.pmu.spec(counter).width.max_value();
        self.pmu.set(Count(counter), below_the_top)?;
        self.pmu.set_now(Pmovsclr, flags.bits().into())
    }

    fn is_intact(&mut self) -> CpuResult<bool, R> {
        self.pmu.require_access()?;
        let mut intact = self.pmu.registers.interrupts_from(self.trigger.1)?;
        for (_, counter) in [self.trigger].into_iter().chain(self.weight) {
            intact &= self.pmu.get(Type(counter))? == self.pmu.type_of(counter);
        }
        Ok(intact)
    }

    fn launch(&mut self, period: u32) -> CpuResult<(), R> {
        if let Health::Unavailable(reason) = self.pmu.arm()? {
            return Err(Error::Unavailable(reason));
        }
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

    /// Half the range, so that a late handler cannot find the counter past where it started.
    fn longest_period(&self) -> u32 {
        1 << 31
    }

    fn shortest_period(&self) -> u32 {
        self.trigger.0.shortest_period()
    }

    fn start(&mut self, period: u32) -> CpuResult<(), R> {
        // The first error names the cause; a second would only repeat it.
        self.launch(period).inspect_err(|_| drop(self.pmu.release()))
    }

    fn rearm(&mut self, period: u32) {
        // On a target it cannot fail.
        let _ = self.load(period);
    }

    fn stop(&mut self) -> CpuResult<(), R> {
        let intact = self.is_intact();
        self.pmu.release()?;
        intact?.then_some(()).ok_or(Error::Unavailable(Reason::StateLost))
    }

    /// The flag is cleared by [`rearm`](Self::rearm), once the counter is far from its top again.
    fn acknowledge(&mut self) -> bool {
        self.pmu.require_access().and_then(|()| self.raised(self.trigger.1)).unwrap_or(false)
    }

    fn weighed(&self) -> Option<Counted> {
        self.weight.map(|(event, _)| self.named(event))
    }

    fn weight(&mut self) -> Option<pmu_traits::Count> {
        use pmu_traits::Count::*;
        let (_, counter) = self.weight?;
        let value = self.pmu.get(Count(counter));
        Some(match (value, self.raised(counter)) {
            (Ok(0), Ok(false)) if !self.pmu.spec(counter).confirmed => AtLeast(0),
            (Ok(value), Ok(false)) => Exact(value),
            (Ok(value), Ok(true)) => AtLeast(value),
            _ => Unavailable(Reason::ReadFailed),
        })
    }
}
