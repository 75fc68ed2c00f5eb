//! A real driver on a model, for tests of the generic code above it.
#![allow(dead_code)]

use pmu_mock::{Bus, PmuV3, PmuV3Config, PmuV3Model, PmuVersion};

pub type Pmu<'a> = armv8_pmu::PmuV3<Bus<'a, PmuV3>>;

/// A core whose event counters wrap at 32 bits.
pub const fn narrow_core(counters: u8) -> PmuV3Model {
    PmuV3Model::new(PmuV3Config { counters, chain: false, ..PmuV3Config::new(PmuVersion::V3) })
}

pub fn driver(model: &PmuV3Model) -> Pmu<'_> {
    Pmu::probe(model.bus()).unwrap()
}
