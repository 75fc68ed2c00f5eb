//! Weights any trigger's hits by a counter of a shared PMU.

use core::num::NonZeroU32;

use pmu_traits::ledger::Mark;
use pmu_traits::{
    Count, Counted, Error, OverflowTrigger, PmuCounters, PmuEvent, PmuResult, Reason, Shared,
};

/// A trigger whose hits each carry what a [`Shared`] PMU counted since the hit before.
///
/// Reading that PMU takes some hundreds of instructions, twice in each hit so that the handler is
/// left out. A CPU's own overflow trigger has a cheaper weight of its own.
pub struct Weighted<'a, T, P: PmuCounters, const N: usize> {
    trigger: T,
    mark: Mark<P::Value, N>,
    event: P::Event,
    counted: Counted,
    shared: &'a Shared<P, N>,
    /// The event's position in `shared`, or `None` once it has lost it.
    position: Option<usize>,
}

impl<'a, T, P: PmuCounters, const N: usize> Weighted<'a, T, P, N> {
    /// Weights `trigger` by `event`, which `shared` is counting.
    pub fn new(trigger: T, shared: &'a Shared<P, N>, event: P::Event) -> PmuResult<Self, P> {
        shared.with_counters(|counters| {
            let (pmu, ledger, events) = counters.parts();
            let counted = Counted { device: pmu.capabilities().device, event: event.descriptor() };
            let position = Some(events.position_of(event).ok_or(Error::UnsupportedEvent {
                device: "the shared PMU",
                event: counted.event,
            })?);
            Ok(Self { trigger, mark: ledger.totals.mark(), event, counted, shared, position })
        })
    }

    /// Gives the trigger back.
    pub fn free(self) -> T {
        self.trigger
    }

    /// It runs in a handler, so it leaves a PMU that was reset for its owner to restart.
    #[inline(never)]
    fn lap(&mut self) -> Count {
        let lap = self.shared.with_counters(|counters| {
            counters.poll()?;
            let (_, ledger, events) = counters.parts();
            let from = core::mem::replace(&mut self.mark, ledger.totals.mark());
            let counts = ledger.totals.since(events, &from);
            let count =
                self.position.and_then(|it| counts.get(it).copied()).unwrap_or(RECONFIGURED);
            if count == RECONFIGURED {
                self.position = events.position_of(self.event);
            }
            Ok(count)
        });
        lap.unwrap_or(Count::Unavailable(Reason::ReadFailed))
    }
}

const RECONFIGURED: Count = Count::Unavailable(Reason::Reconfigured);

impl<T: OverflowTrigger, P: PmuCounters, const N: usize> OverflowTrigger for Weighted<'_, T, P, N> {
    type BusError = T::BusError;

    fn counted(&self) -> Counted {
        self.trigger.counted()
    }

    fn longest_period(&self) -> u32 {
        self.trigger.longest_period()
    }

    fn shortest_period(&self) -> u32 {
        self.trigger.shortest_period()
    }

    fn start(&mut self, period: u32) -> Result<(), Error<T::BusError>> {
        self.trigger.start(period)?;
        self.lap();
        Ok(())
    }

    fn rearm(&mut self, period: u32) {
        self.lap();
        self.trigger.rearm(period);
    }

    fn stop(&mut self) -> Result<(), Error<T::BusError>> {
        self.trigger.stop()
    }

    fn acknowledge(&mut self) -> bool {
        self.trigger.acknowledge()
    }

    fn hz(&self) -> Option<NonZeroU32> {
        self.trigger.hz()
    }

    fn weighed(&self) -> Option<Counted> {
        Some(self.counted)
    }

    fn weight(&mut self) -> Option<Count> {
        Some(self.lap())
    }
}
