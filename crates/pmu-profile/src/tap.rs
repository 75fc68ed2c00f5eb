//! Lets a sampler read a PMU that regions and spans are using too.

use pmu_traits::driver::ensure_fit;
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, CommandStream, Count, Counter, CounterSet, CounterSpec, Counts, Error, Health,
    PmuCounters, PmuEvent, PmuResult, Reason, Shared, Snapshot, Span,
};

/// A [`Shared`] PMU as a [`PmuCounters`] of its own, whose counters are the owner's 64-bit totals.
///
/// Give it to a [`Sampler`](crate::Sampler), with any of the events that the shared PMU counts;
/// cycles are sampled only if they are listed. It never programs or stops the device, and each
/// sample also does the work of [`Shared::poll`].
pub struct Tap<'a, P: PmuCounters, const N: usize> {
    shared: &'a Shared<P, N>,
    capabilities: Capabilities,
    identification: [u32; 2],
    lanes: [Option<Lane<P::Event>>; N],
    /// Open from `arm` to `release`.
    span: Option<Span<'a, P, N>>,
    running: bool,
    /// The worst that the readings since the last check showed.
    health: Health,
}

#[derive(Clone, Copy)]
struct Lane<E> {
    event: E,
    /// Its place among the owner's events.
    position: usize,
    confirmed: bool,
    total: u64,
}

impl<'a, P: PmuCounters, const N: usize> Tap<'a, P, N> {
    /// A tap on `shared`, which has been started.
    pub fn new(shared: &'a Shared<P, N>) -> PmuResult<Self, P> {
        let (device, identification) =
            shared.with_pmu(|pmu| (pmu.capabilities().device, pmu.identification()))?;
        Ok(Self {
            shared,
            capabilities: Capabilities {
                device,
                event_counters: N,
                cycle_counter: false,
                overflow_flags: true,
            },
            identification,
            lanes: [None; N],
            span: None,
            running: false,
            health: Health::Counting,
        })
    }

    /// Takes a lap, which counts only while the tap runs.
    #[inline(never)]
    fn read(&mut self) -> PmuResult<(), P> {
        self.span.as_mut().ok_or(Error::NotStarted)?.lap_with(|lap| {
            for lane in self.lanes.iter_mut().map_while(Option::as_mut) {
                let events = match lap.get(lane.position) {
                    Count::Exact(events) => events,
                    count => note_inexact(count, &mut self.health),
                };
                if self.running {
                    lane.total = lane.total.wrapping_add(events);
                }
            }
        })
    }
}

/// Gives the number that a counter would show for `count`, and keeps its health if it is the worst.
#[cold]
fn note_inexact(count: Count, worst: &mut Health) -> u64 {
    let (events, health) = match count {
        Count::Exact(events) => (events, Health::Counting),
        Count::AtLeast(events) => (events, Health::MayPause),
        Count::Unavailable(Reason::EventUnconfirmed) => (0, Health::Counting),
        Count::Unavailable(reason) => (0, Health::Unavailable(reason)),
        // A total has no way to carry an estimate.
        Count::Estimated { .. } => (0, Health::Unavailable(Reason::NoBound)),
    };
    if *worst == Health::Counting || matches!(health, Health::Unavailable(_)) {
        *worst = health;
    }
    events
}

fn find<E: PmuEvent, const N: usize>(counts: &Counts<E, N>, event: E) -> Option<Lane<E>> {
    let (position, (_, count)) = counts.iter().enumerate().find(|(_, (own, _))| *own == event)?;
    let confirmed = count != Count::Unavailable(Reason::EventUnconfirmed);
    Some(Lane { event, position, confirmed, total: 0 })
}

impl<P: PmuCounters, const N: usize> PmuCounters for Tap<'_, P, N> {
    type Event = P::Event;
    type Value = u64;
    type BusError = P::BusError;

    const CONTEXT_WORDS: usize = P::CONTEXT_WORDS;

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn configure(&mut self, _: Option<P::Event>, events: &[P::Event]) -> PmuResult<(), P> {
        let counts = self.shared.begin()?.end()?;
        let mut lanes = [None; N];
        for (lane, &event) in lanes.iter_mut().zip(events) {
            let refusal =
                Error::UnsupportedEvent { device: "the shared PMU", event: event.descriptor() };
            *lane = Some(find(&counts, event).ok_or(refusal)?);
        }
        ensure_fit(events.len(), N)?;
        self.lanes = lanes;
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let lane = self.lanes.get(counter.index()).copied().flatten();
        CounterSpec {
            width: Width::BITS_64,
            peak: None,
            confirmed: lane.is_none_or(|lane| lane.confirmed),
        }
    }

    fn arm(&mut self) -> PmuResult<Health, P> {
        let span = self.span.insert(self.shared.begin()?);
        (self.running, self.health) = (false, Health::Counting);
        // The owner's events may have changed since `configure`.
        let counts = span.read()?;
        for lane in self.lanes.iter_mut().flatten() {
            let missing = Error::Unavailable(Reason::NotMeasured);
            lane.position = find(&counts, lane.event).ok_or(missing)?.position;
        }
        self.read()?;
        self.check()
    }

    fn start(&mut self) -> PmuResult<(), P> {
        self.read().map(|()| self.running = true)
    }

    fn stop(&mut self) -> PmuResult<(), P> {
        self.read().map(|()| self.running = false)
    }

    fn snapshot_into<const M: usize>(&mut self, into: &mut Snapshot<u64, M>) -> PmuResult<(), P> {
        self.read()?;
        for (value, lane) in into.events.iter_mut().zip(&self.lanes) {
            *value = lane.as_ref().map_or(0, |lane| lane.total);
        }
        Ok(())
    }

    fn clear_overflow(&mut self, _: CounterSet) -> PmuResult<(), P> {
        Ok(())
    }

    fn check(&mut self) -> PmuResult<Health, P> {
        let health = self.health;
        // An owner that cannot count still cannot at the next check, until the tap is armed again.
        if health == Health::MayPause {
            self.health = Health::Counting;
        }
        Ok(health)
    }

    fn release(&mut self) -> PmuResult<(), P> {
        self.span = None;
        Ok(())
    }

    fn self_test(&mut self) -> PmuResult<(), P> {
        let counts = self.shared.begin()?.end()?;
        counts.iter().try_for_each(|(_, count)| match count.even_if_inexact() {
            Ok(_) | Err(Reason::EventUnconfirmed) => Ok(()),
            Err(reason) => Err(Error::Unavailable(reason)),
        })
    }

    fn identification(&self) -> [u32; 2] {
        self.identification
    }

    fn context(&mut self, index: usize) -> PmuResult<u32, P> {
        self.shared.with_pmu(|pmu| pmu.context(index))?
    }

    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, P> {
        self.shared.with_pmu(P::command_stream)?
    }
}
