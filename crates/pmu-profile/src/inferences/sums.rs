//! Lets regions and spans count the command streams that end inside them.

use pmu_traits::driver::ensure_fit;
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, FnClock, Health, PmuCounters,
    PmuEvent, PmuResult, Reason, Snapshot, TallyMark,
};

use super::Inferences;
use crate::tap::{split, worsen};

/// [`Inferences`] as a PMU of its own, whose 64-bit counters rise as each command stream ends.
///
/// Give it to a [`Shared`](pmu_traits::Shared), and a region around a model counts all of that
/// model's streams, however often the NPU is reset between them. It never touches the device.
pub struct StreamSums<'a, P: PmuCounters, const N: usize, C: Clock = FnClock> {
    inferences: &'a Inferences<P, N, C>,
    device: &'static str,
    generation: u32,
    /// The streams before this are in `sums`.
    mark: TallyMark<P, N>,
    events: [Option<P::Event>; N],
    sums: [u64; N],
    /// The worst that the streams since the last check showed.
    health: Health,
}

impl<P: PmuCounters, const N: usize, C: Clock> Inferences<P, N, C> {
    /// The streams that end from now on, as a PMU that counts any of the started events.
    pub fn sums(&self) -> PmuResult<StreamSums<'_, P, N, C>, P> {
        self.lock(|started| StreamSums {
            inferences: self,
            device: started.sampler.pmu().capabilities().device,
            generation: started.generation,
            mark: started.sampler.pmu().mark(),
            events: [None; N],
            sums: [0; N],
            health: Health::Counting,
        })
    }
}

impl<P: PmuCounters, const N: usize, C: Clock> StreamSums<'_, P, N, C> {
    #[inline(always)]
    fn catch_up(&mut self) -> PmuResult<(), P> {
        let is_current = self.inferences.lock(|started| {
            started.generation == self.generation
                && started.sampler.pmu().runs_since(&self.mark) == 0
        })?;
        if is_current { Ok(()) } else { self.add_streams() }
    }

    #[inline(never)]
    fn add_streams(&mut self) -> PmuResult<(), P> {
        self.inferences.lock(|started| {
            let tally = started.sampler.pmu();
            let earlier = core::mem::replace(&mut self.mark, tally.mark());
            if core::mem::replace(&mut self.generation, started.generation) != started.generation {
                self.health = Health::Unavailable(Reason::StateLost);
                return;
            }
            let counts = tally.since(&earlier);
            for (event, sum) in self.events.iter().flatten().zip(&mut self.sums) {
                let (events, health) = split(Some(&counts[*event]));
                *sum = sum.wrapping_add(events);
                worsen(&mut self.health, health);
            }
        })
    }
}

impl<P: PmuCounters, const N: usize, C: Clock> PmuCounters for StreamSums<'_, P, N, C> {
    type Event = P::Event;
    type Value = u64;
    type BusError = P::BusError;

    fn capabilities(&self) -> Capabilities {
        let device = self.device;
        Capabilities { device, event_counters: N, cycle_counter: false, overflow_flags: true }
    }

    fn configure(&mut self, _: Option<P::Event>, events: &[P::Event]) -> PmuResult<(), P> {
        ensure_fit(events.len(), N)?;
        let counted = self.inferences.totals()?.counts;
        if let Some(event) = events.iter().find(|&&event| counted.iter().all(|it| it.0 != event)) {
            let event = event.descriptor();
            return Err(Error::UnsupportedEvent { device: "the inference hooks", event });
        }
        self.events = core::array::from_fn(|lane| events.get(lane).copied());
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let event = self.events.get(counter.index()).copied().flatten();
        let confirmed = event.is_none_or(|event| {
            self.inferences.lock(|started| started.sampler.pmu().confirms(event)).unwrap_or(false)
        });
        CounterSpec { width: Width::BITS_64, peak: None, confirmed }
    }

    fn arm(&mut self) -> PmuResult<Health, P> {
        self.catch_up()?;
        self.health = Health::Counting;
        Ok(self.health)
    }

    fn start(&mut self) -> PmuResult<(), P> {
        Ok(())
    }

    fn stop(&mut self) -> PmuResult<(), P> {
        Ok(())
    }

    #[inline(always)]
    fn snapshot_into<const M: usize>(&mut self, into: &mut Snapshot<u64, M>) -> PmuResult<(), P> {
        self.catch_up()?;
        into.events.iter_mut().zip(&self.sums).for_each(|(value, sum)| *value = *sum);
        Ok(())
    }

    fn clear_overflow(&mut self, _: CounterSet) -> PmuResult<(), P> {
        Ok(())
    }

    #[inline(always)]
    fn check(&mut self) -> PmuResult<Health, P> {
        Ok(core::mem::replace(&mut self.health, Health::Counting))
    }

    fn release(&mut self) -> PmuResult<(), P> {
        Ok(())
    }

    /// The device may be powered down, so this shows only that the hooks are ready for it.
    fn self_test(&mut self) -> PmuResult<(), P> {
        self.inferences.totals().map(drop)
    }
}
