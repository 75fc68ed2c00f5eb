//! Firmware that samples a model of an NPU into one of our rings.

use std::num::NonZeroU32;

use ethosu_pmu::EthosU;
use ethosu_pmu::events::{
    AXI0_RD_DATA_BEAT_RECEIVED, AXI1_RD_DATA_BEAT_RECEIVED, MAC_ACTIVE, NPU_ACTIVE,
};
use pmu_capture::{Drain, Options, Ring};
use pmu_mock::EthosUModel;
use pmu_profile::Sampler;
use pmu_traits::Clock;

/// The cycles, and the beats on port 0, between two samples.
pub const PERIOD: u64 = 40_000;
pub const BEATS: u64 = 7_000;

#[derive(Clone, Copy)]
struct Cycles<'a>(&'a EthosUModel);

impl Clock for Cycles<'_> {
    fn now(&mut self) -> u64 {
        self.0.cycles() as u64
    }

    fn hz(&self) -> NonZeroU32 {
        NonZeroU32::new(400_000_000).unwrap()
    }
}

/// Records one run of `samples` samples, shows `watch` the ring after each, and returns what a
/// drain wrote meanwhile.
pub fn record<const WORDS: usize>(
    core: u32,
    samples: usize,
    mut watch: impl FnMut(&Ring<WORDS>),
) -> Vec<u8> {
    let ring: &Ring<WORDS> = Box::leak(Box::default());
    let model = EthosUModel::u55();
    let options = Options { core, simulated: true, ..Options::default() };
    let recorder = ring.open_with(Cycles(&model), options);
    let events = [NPU_ACTIVE, AXI0_RD_DATA_BEAT_RECEIVED, AXI1_RD_DATA_BEAT_RECEIVED, MAC_ACTIVE];
    let mut sampler = Sampler::new(EthosU::probe(model.bus()).unwrap(), events, recorder).unwrap();
    let (mut drain, mut capture) = (Drain::new(&recorder), Vec::new());
    for sample in 1..=samples {
        if sample == 1 {
            sampler.start().unwrap();
        } else {
            model.infer(PERIOD, &[(events[1], BEATS), (events[2], 900), (events[3], 31_000)]);
            if sample < samples { sampler.sample() } else { sampler.stop().unwrap() }
        }
        drain.write_to(&mut capture).unwrap();
        watch(ring);
    }
    capture
}
