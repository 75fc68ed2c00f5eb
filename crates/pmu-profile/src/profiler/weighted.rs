//! Weights any trigger's hits by a counter of a shared PMU.

use core::num::NonZeroU32;

use pmu_traits::driver::rolled;
use pmu_traits::lap::LapSource;
use pmu_traits::{
    Count, Counted, Error, OverflowTrigger, PmuCounters, PmuEvent, PmuResult, Reason, Shared, Span,
};

/// A trigger whose hits each carry what a [`Shared`] PMU counted since the hit before.
///
/// Reading that PMU takes some hundreds of instructions, twice in each hit so that the handler is
/// left out. A CPU's own overflow trigger has a cheaper weight of its own.
pub struct Weighted<'a, T, P: PmuCounters, const N: usize> {
    trigger: T,
    span: Span<'a, P, N>,
    event: P::Event,
    counted: Counted,
    shared: &'a Shared<P, N>,
    /// The event's place among those of `shared`, or `None` once it has lost it.
    position: Option<usize>,
}

impl<'a, T, P: PmuCounters, const N: usize> Weighted<'a, T, P, N> {
    /// Weights `trigger` by `event`, which `shared` is counting.
    pub fn new(trigger: T, shared: &'a Shared<P, N>, event: P::Event) -> PmuResult<Self, P> {
        let device = shared.with_pmu(|pmu| pmu.capabilities().device)?;
        let counted = Counted { device, event: event.descriptor() };
        let mut weighted =
            Self { trigger, span: shared.begin()?, event, counted, shared, position: None };
        weighted.find_event();
        match weighted.position {
            Some(_) => Ok(weighted),
            None => Err(Error::UnsupportedEvent { device: "the shared PMU", event: counted.event }),
        }
    }

    /// Gives the trigger back.
    pub fn free(self) -> T {
        self.trigger
    }

    #[cold]
    fn find_event(&mut self) {
        let mut events = rolled(0..N).map_while(|position| self.shared.event(position));
        self.position = events.position(|(own, _)| own == self.event);
    }

    #[inline(never)]
    fn lap(&mut self) -> Count {
        let position = self.position;
        let lap = self.span.lap_with(|lap| {
            position.filter(|_| !lap.is_reconfigured()).map(|position| lap.get(position))
        });
        let Ok(count) = lap else { return Count::Unavailable(Reason::ReadFailed) };
        count.unwrap_or_else(|| {
            self.find_event();
            Count::Unavailable(Reason::Reconfigured)
        })
    }
}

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
