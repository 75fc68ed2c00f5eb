//! The driver on a model.
#![allow(dead_code)]

use ethosu_pmu::{Count, Counters, EthosU, Event, RegisterAccess};
use pmu_mock::{Bus, EthosUConfig, EthosUModel};

pub type Npu<'a> = EthosU<Bus<'a, pmu_mock::EthosU>>;

/// Each product, with what its PMU's offsets add to those of a U55.
pub const PRODUCTS: [(EthosUConfig, usize); 3] =
    [(EthosUConfig::U55, 0), (EthosUConfig::U65, 0), (EthosUConfig::U85, 0x1000)];

pub const CMD: usize = 0x008;

pub fn probe(model: &EthosUModel) -> Npu<'_> {
    EthosU::probe(model.bus()).unwrap()
}

/// Counters that hold the NPU's power themselves.
pub fn counters<const N: usize>(model: &EthosUModel, events: [Event; N]) -> Counters<Npu<'_>, N> {
    Counters::new(probe(model), events).unwrap()
}

/// Counters that leave the NPU's power to Arm's driver.
pub fn beside<const N: usize>(model: &EthosUModel, events: [Event; N]) -> Counters<Npu<'_>, N> {
    Counters::new(EthosU::probe_beside_driver(model.bus()).unwrap(), events).unwrap()
}

pub fn measure<const N: usize>(
    counters: &mut Counters<Npu<'_>, N>,
    work: impl FnOnce(),
) -> [Count; N] {
    counters.measure(work).unwrap().1.to_array()
}

/// What Arm's core driver does to the NPU around its hooks.
pub struct CDriver<'a>(pub &'a EthosUModel);

impl CDriver<'_> {
    pub fn soft_reset(&self) {
        let mut bus = self.0.bus();
        bus.write(0x00C, 1).unwrap();
        while bus.read(0x004).unwrap() & 0x8 != 0 {}
    }

    /// The first request for power resets the NPU.
    pub fn request_power(&self) {
        self.soft_reset();
        self.0.bus().write(CMD, 0).unwrap();
    }

    /// Runs a command stream and handles its interrupt.
    pub fn infer(&self, cycles: u64, events: &[(Event, u64)]) {
        self.0.infer(cycles, events);
        self.0.bus().write(CMD, 0x2).unwrap();
    }

    /// The idle NPU then loses its power.
    pub fn release_power(&self) {
        self.0.bus().write(CMD, 0xC).unwrap();
        self.0.advance(1024);
    }
}
