//! Writes a host's readings as a capture, through the ring and the records that firmware uses.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use pmu_capture::record::{EventId, Marks};
use pmu_capture::{Attempt, Drain, Options, Recorder, Ring, Track, exclusively};
use pmu_linux::recording::Plan;
use pmu_linux::{Pmu, Support, System, TimedValue};
use pmu_report::names::USER_ONLY;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, EventDescriptor, Health, PmuCounters,
    PmuEvent, PmuResult, Snapshot,
};

/// A ring is drained after each step, so it need hold only a sample and its descriptions.
const RING_WORDS: usize = 1 << 13;
const NANOSECONDS: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

/// The time of the readings that are being written.
#[derive(Clone, Default)]
struct Time(Rc<Cell<u64>>);

impl Clock for Time {
    fn hz(&self) -> NonZeroU32 {
        NANOSECONDS
    }

    fn now(&mut self) -> u64 {
        self.0.get()
    }
}

/// A capture of sources that are known by the order in which they were added.
#[derive(Default)]
pub struct Writer {
    time: Time,
    rings: BTreeMap<u32, (Recorder<Time>, Drain)>,
    sources: Vec<Source>,
    last_core: Option<u32>,
    user_only: bool,
    /// What has been written and not yet taken.
    pub bytes: Vec<u8>,
}

struct Source {
    core: u32,
    pmu: Replay,
    track: Box<dyn AnyTrack>,
    in_run: bool,
}

impl Writer {
    /// A capture that says whether its CPUs' counts leave out the kernel's work.
    pub fn with_scope(user_only: bool) -> Self {
        Self { user_only, ..Self::default() }
    }

    /// Adds the source for `plan`, in the ring of its CPU.
    pub fn add(
        &mut self,
        system: &System,
        plan: &Plan,
        midr: Option<u32>,
        support: Vec<Support>,
    ) -> Result<()> {
        let (device, midr) = match &plan.uncore {
            Some(name) => (&*Pmu::device_name(name).leak(), None),
            None => (system.core_device(), midr),
        };
        let specs = support.into_iter().chain(std::iter::repeat(Support::Confirmed));
        let columns = plan.events.iter().map(EventId::of).zip(specs.map(Into::into)).collect();
        let scope = if self.user_only && plan.uncore.is_none() { USER_ONLY } else { 0 };
        self.add_source(plan.cpu, device, [midr.unwrap_or(0), scope], columns).map(drop)
    }

    /// Adds a source for any device, in the ring of `core`, and gives its place in the order.
    pub fn add_source(
        &mut self,
        core: u32,
        device: &'static str,
        identification: [u32; 2],
        columns: Vec<(EventId, CounterSpec)>,
    ) -> Result<usize> {
        let (events, specs): (Vec<_>, _) =
            columns.into_iter().map(|(event, spec)| (Recorded(event), spec)).unzip();
        let most = Counter::MAX_EVENT_COUNTERS;
        ensure!(events.len() <= most, "a capture holds {most} events for each PMU; count fewer");
        let (recorder, _) = self.rings.entry(core).or_insert_with(|| {
            let ring = Box::leak(Box::new(Ring::<RING_WORDS>::new()));
            let recorder =
                ring.open_with(self.time.clone(), Options { core, ..Options::default() });
            let drain = Drain::new(&recorder);
            (recorder, drain)
        });
        let pmu = Replay { device, identification, specs, readings: Vec::new() };
        // A sample's length is fixed at compile time, and unused counters only take room.
        macro_rules! track {
            ($($lanes:literal)*) => {
                match events.len() {
                    $(length if length <= $lanes => Box::new(Track::<_, _, $lanes>::new(recorder.clone(), &pmu, None, &events)?) as Box<dyn AnyTrack>,)*
                    _ => Box::new(Track::<_, _, 31>::new(recorder.clone(), &pmu, None, &events)?),
                }
            };
        }
        let track = track!(2 5 8 16);
        self.sources.push(Source { core, pmu, track, in_run: false });
        Ok(self.sources.len() - 1)
    }

    /// Starts a run at `time`, with what is known against its counts, unless one is open.
    pub fn start(&mut self, source: usize, time: Duration, health: Health) {
        self.time.0.set(time.as_nanos() as u64);
        let Source { track, in_run, .. } = &mut self.sources[source];
        if !std::mem::replace(in_run, true) {
            track.start(health);
        }
    }

    /// Writes a sample, which starts a run if none is open.
    pub fn sample(&mut self, source: usize, time: Duration, readings: &[TimedValue]) -> Result<()> {
        self.start(source, time, Health::Counting);
        let Source { pmu, track, .. } = &mut self.sources[source];
        readings.clone_into(&mut pmu.readings);
        track.sample(pmu, Marks::NONE);
        self.drain(source)
    }

    /// Ends any open run at its last sample.
    pub fn stop(&mut self, source: usize) -> Result<()> {
        let Source { track, in_run, .. } = &mut self.sources[source];
        if std::mem::take(in_run) {
            track.stop();
        }
        self.drain(source)
    }

    /// Says that the time up to `time` was not counted, which leaves the totals as lower bounds.
    pub fn break_off(&mut self, source: usize, time: Duration) -> Result<()> {
        self.start(source, time, Health::Counting);
        let Source { pmu, track, in_run, .. } = &mut self.sources[source];
        *in_run = false;
        track.sample(pmu, Marks::LOST);
        track.break_off();
        self.drain(source)
    }

    fn drain(&mut self, source: usize) -> Result<()> {
        let core = self.sources[source].core;
        let Some((_, drain)) = self.rings.get_mut(&core) else { return Ok(()) };
        if self.last_core.replace(core) != Some(core) {
            drain.announce();
        }
        drain.write_to(&mut self.bytes).map(drop).map_err(|error| anyhow!("{error}"))
    }
}

/// A [`Track`] of any length.
trait AnyTrack {
    fn start(&mut self, health: Health);
    fn sample(&mut self, pmu: &mut Replay, marks: Marks);
    fn stop(&mut self);
    fn break_off(&mut self);
}

impl<const N: usize> AnyTrack for Track<Replay, Time, N> {
    fn start(&mut self, health: Health) {
        exclusively(|lock| self.start(lock, health, false));
    }

    fn sample(&mut self, pmu: &mut Replay, marks: Marks) {
        exclusively(|lock| {
            loop {
                match self.sample(lock, pmu) {
                    // A ring that keeps the newest always has room, so this ends.
                    Attempt::NotReady => _ = self.repeat(lock),
                    Attempt::Unusual(sample, _) => break self.finish(lock, sample, marks),
                    Attempt::Taken => break,
                }
            }
        });
    }

    fn stop(&mut self) {
        exclusively(|lock| self.stop(lock, Health::Counting, None));
    }

    fn break_off(&mut self) {
        exclusively(|lock| self.break_off(lock));
    }
}

/// An event of any device, as a track takes it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Recorded(EventId);

impl PmuEvent for Recorded {
    fn from_code(code: u32) -> Self {
        Self(EventId { code, variant: 0, unit: pmu_traits::Unit::Events })
    }

    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.0.code, name: None, unit: self.0.unit }
    }

    fn variant(&self) -> u32 {
        self.0.variant
    }

    fn is_cycles(&self) -> bool {
        false
    }
}

impl std::fmt::Display for Recorded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.descriptor().fmt(f)
    }
}

/// Shows a track readings that have been taken already. It has nothing to control.
///
/// As its snapshots show no reset, every sample waits for its marks.
struct Replay {
    device: &'static str,
    identification: [u32; 2],
    specs: Vec<CounterSpec>,
    readings: Vec<TimedValue>,
}

impl PmuCounters for Replay {
    type Event = Recorded;
    type Value = TimedValue;
    type BusError = Infallible;

    fn capabilities(&self) -> Capabilities {
        let (device, event_counters) = (self.device, self.specs.len());
        Capabilities { device, event_counters, cycle_counter: false, overflow_flags: true }
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        self.specs.get(counter.index()).copied().unwrap_or(Support::Confirmed.into())
    }

    fn identification(&self) -> [u32; 2] {
        self.identification
    }

    fn snapshot_into<const N: usize>(
        &mut self,
        into: &mut Snapshot<TimedValue, N>,
    ) -> PmuResult<(), Self> {
        into.events.iter_mut().zip(&self.readings).for_each(|(lane, reading)| *lane = *reading);
        Ok(())
    }

    fn configure(&mut self, _: Option<Recorded>, _: &[Recorded]) -> PmuResult<(), Self> {
        Ok(())
    }

    fn arm(&mut self) -> PmuResult<Health, Self> {
        self.check()
    }

    fn check(&mut self) -> PmuResult<Health, Self> {
        Ok(Health::Counting)
    }

    fn start(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn stop(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn clear_overflow(&mut self, _: CounterSet) -> PmuResult<(), Self> {
        Ok(())
    }

    fn release(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }

    fn self_test(&mut self) -> PmuResult<(), Self> {
        Ok(())
    }
}
