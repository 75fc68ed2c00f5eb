//! The PMU's overflow, as what drives a profiler.

use pmu_traits::access::SystemRegister::{Count, Pmcntenclr, Pmcntenset, Pmovsclr};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Clock, Counted, Counter, CounterSet, OverflowTrigger, PmuCounters, PmuEvent, RegisterAccess,
};

use super::registers::DEMCR;
use super::{BusResult, Event, PMU_DEVICE, Pmu};
use crate::bank::Bank;
use crate::layout::{halves, mask};
use crate::trigger;

type Pair = (Counter, Counter);

const WEIGHT_COUNTER: Counter = Counter::event(1).unwrap();
const TRIGGER: Pair = halves(Counter::FIRST).unwrap();
const WEIGHT: Pair = halves(WEIGHT_COUNTER).unwrap();

/// The PMU, raising DebugMonitor after a number of events. That exception is shared with
/// breakpoints, and needs a priority above the code that is profiled.
///
/// In Secure state it is taken only if Secure debug is allowed (`DEMCR.SDME`). A debugger that sets
/// `DHCSR.C_PMOV` turns it into a halt.
#[derive(Debug)]
pub struct PmuTrigger<B, C> {
    pmu: Pmu<B, C>,
    event: Event,
    weight: Option<Event>,
    /// The low halves in use.
    gate: u32,
    weight_is_confirmed: bool,
}

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// Gives the whole PMU over to interrupting on `event`. With a `weight`, each hit also carries
    /// how often that happened since the hit before. Each takes a pair of event counters, also for
    /// cycles, so that a time base on the cycle counter is left alone.
    pub fn into_trigger(
        mut self,
        event: Event,
        weight: Option<Event>,
    ) -> BusResult<PmuTrigger<B, C>, B> {
        (self.may_chain, self.interrupts) = (true, false);
        trigger::with_events(event, weight, |events| {
            pmu_traits::driver::ensure_fit(2 * events.len(), self.counters)?;
            self.configure(None, events)
        })?;
        let gate = (self.layout.gate - CounterSet::CYCLES).bits();
        let weight_is_confirmed = self.layout.confirmed.contains(WEIGHT_COUNTER);
        Ok(PmuTrigger { pmu: self, event, weight, gate, weight_is_confirmed })
    }
}

impl<B: RegisterAccess, C: Clock> PmuTrigger<B, C> {
    /// Gives the PMU back, with chaining on and overflow interrupts off.
    pub fn free(self) -> Pmu<B, C> {
        self.pmu
    }

    /// The pairs stand still meanwhile, as a carry between two of the writes would be lost.
    #[inline(always)]
    fn load(&mut self, period: u32) -> BusResult<(), B> {
        let (block, gate) = (&mut self.pmu.block, u64::from(self.gate));
        let below_the_top = u64::from(period.wrapping_neg());
        block.store(Pmcntenclr, gate)?;
        block.store(Count(TRIGGER.0), below_the_top & 0xFFFF)?;
        block.store(Count(TRIGGER.1), below_the_top >> 16)?;
        if gate & mask(CounterSet::of(WEIGHT.0)) != 0 {
            block.store(Count(WEIGHT.0), 0)?;
            block.store(Count(WEIGHT.1), 0)?;
        }
        block.store(Pmovsclr, gate << 1)?;
        block.store(Pmcntenset, gate)
    }

    fn is_intact(&mut self) -> BusResult<bool, B> {
        // OpenOCD clears MON_EN when it attaches, and leaves TRCENA set.
        Ok((DEMCR::TRCENA::SET + DEMCR::MON_EN::SET).matches_all(self.pmu.block.demcr()?)
            && self.pmu.block.interrupts_from(TRIGGER.1)?
            && self.pmu.paired_selections_stand()?)
    }

    fn launch(&mut self, period: u32) -> BusResult<(), B> {
        trigger::arm(&mut self.pmu)?;
        self.pmu.interrupt_on(CounterSet::of(TRIGGER.1))?;
        self.load(period)
    }

    #[inline]
    fn raised(&mut self, (_, high): Pair) -> BusResult<bool, B> {
        Ok(self.pmu.block.flags()?.contains(high))
    }
}

impl<B: RegisterAccess, C: Clock> OverflowTrigger for PmuTrigger<B, C> {
    type BusError = B::Error;

    fn counted(&self) -> Counted {
        Counted { device: PMU_DEVICE, event: self.event.descriptor() }
    }

    fn longest_period(&self) -> u32 {
        trigger::LONGEST_PERIOD
    }

    fn shortest_period(&self) -> u32 {
        self.event.shortest_period()
    }

    fn start(&mut self, period: u32) -> BusResult<(), B> {
        let launched = self.launch(period);
        trigger::keep_if(&mut self.pmu, launched)
    }

    #[inline]
    fn rearm(&mut self, period: u32) {
        // On a target it cannot fail.
        let _ = self.load(period);
    }

    fn stop(&mut self) -> BusResult<(), B> {
        let intact = self.is_intact();
        trigger::stop(&mut self.pmu, intact)
    }

    /// The flag is cleared by [`rearm`](Self::rearm), once the pair is far from its top again.
    #[inline]
    fn acknowledge(&mut self) -> bool {
        self.pmu.block.clear_debug_event().and_then(|()| self.raised(TRIGGER)).unwrap_or(false)
    }

    fn weighed(&self) -> Option<Counted> {
        self.weight.map(|event| Counted { device: PMU_DEVICE, event: event.descriptor() })
    }

    #[inline]
    fn weight(&mut self) -> Option<pmu_traits::Count> {
        self.weight?;
        let value = self.pmu.block.read_pair(WEIGHT, Width::BITS_16);
        let wrapped = self.raised(WEIGHT);
        Some(trigger::weight(value, wrapped, &mut self.weight_is_confirmed))
    }
}
