//! The least that drives a [`SampleTrack`], for tests of the ring and its readers.

use ethosu_pmu::{EthosU, Event};
use pmu_mock::{Bus, EthosUModel};
use pmu_traits::{Clock, Counter, CounterSet, Health, PmuCounters, Reading};

use crate::track::{SampleTrack, Stage};
use crate::{Recorder, exclusively};

/// Samples the cycles and `N` events of a model, with no context.
pub struct Sampler<'a, C, const N: usize> {
    npu: EthosU<Bus<'a, pmu_mock::EthosU>>,
    track: SampleTrack<u32, C, N>,
}

impl<'a, C: Clock, const N: usize> Sampler<'a, C, N> {
    /// Starts a run, and writes its first sample.
    pub fn start(model: &'a EthosUModel, events: [Event; N], recorder: Recorder<C>) -> Self {
        let mut npu = EthosU::probe(model.bus()).unwrap();
        npu.configure(None, &events).unwrap();
        let mut track = SampleTrack::reserve(recorder).unwrap()();
        let setup = track.set_up(0, CounterSet::first_events(N));
        setup.name_device(npu.capabilities(), [0; 2]);
        setup.push(None::<Event>, Counter::CYCLES.index(), npu.spec(Counter::CYCLES));
        for (event, counter) in events.into_iter().zip(Counter::events()) {
            setup.push(Some(event), counter.index(), npu.spec(counter));
        }
        let mut reading = Reading::default();
        reading.begin(&mut npu).unwrap();
        let mut sampler = Self { npu, track };
        sampler.write(Stage::Start { inference: false }, &reading);
        sampler
    }

    /// Writes a plain sample, or a checkpoint if one is due.
    pub fn sample(&mut self) {
        let peek = |high| Some((self.npu.peek(CounterSet::from_bits(!0), high).unwrap()?, [0; 2]));
        if !exclusively(|lock| self.track.sample(lock, 0, peek)) {
            self.checkpoint(Stage::Middle, Health::Counting);
        }
    }

    /// Writes a checkpoint whose check found `health`.
    pub fn checkpoint(&mut self, stage: Stage, health: Health) {
        let mut reading = Reading::default();
        reading.take(&mut self.npu, CounterSet::first_events(N)).unwrap();
        reading.health = reading.health.worse(health);
        self.write(stage, &reading);
    }

    fn write(&mut self, stage: Stage, reading: &Reading<u32, N>) {
        exclusively(|lock| {
            if !self.track.is_ready() {
                self.track.prepare(lock, false);
            }
            self.track.checkpoint(lock, stage, reading, [0; 2], 0);
        });
    }
}
