//! The driver on a model.
#![allow(dead_code)]

use armv8_pmu::{Count, Counter, Counters, Event, PmuV3, SystemRegister};
use pmu_mock::{Bus, ExceptionLevel, PmuV3Config, PmuV3Model, PmuVersion};

pub type Pmu<'a> = PmuV3<Bus<'a, pmu_mock::PmuV3>>;

/// Cores whose event counters have 32 bits, 32 bits in pairs, and 64 bits.
pub const NARROW: PmuV3Config = PmuV3Config { chain: false, ..CHAINED };
pub const CHAINED: PmuV3Config = PmuV3Config::new(PmuVersion::V3);
pub const WIDE: PmuV3Config = PmuV3Config::new(PmuVersion::V3p5);

pub fn core_at(level: ExceptionLevel, version: PmuVersion) -> PmuV3Model {
    PmuV3Model::new(PmuV3Config { level, ..PmuV3Config::new(version) })
}

pub fn probe(model: &PmuV3Model) -> Pmu<'_> {
    PmuV3::probe(model.bus()).unwrap()
}

pub fn counters<const N: usize>(model: &PmuV3Model, events: [Event; N]) -> Counters<Pmu<'_>, N> {
    Counters::new(probe(model), events).unwrap()
}

pub fn measure<const N: usize>(counters: &mut Counters<Pmu, N>, work: impl FnOnce()) -> [Count; N] {
    counters.measure(work).unwrap().1.to_array()
}

pub fn pmevcntr(index: usize) -> SystemRegister {
    SystemRegister::Count(Counter::event(index).unwrap())
}

pub fn pmevtyper(index: usize) -> SystemRegister {
    SystemRegister::Type(Counter::event(index).unwrap())
}
