//! The conformance suite on the PMUv3 driver.

mod support;

use pmu_mock::{Action, ExceptionLevel, PmuV3, PmuV3Config, PmuV3Model, PmuVersion};
use pmu_traits::{PmuCounters, PmuEvent};
use support::Driver;

struct Core(PmuV3Config);

impl Core {
    fn new(version: PmuVersion, chain: bool, level: ExceptionLevel) -> Self {
        Self(PmuV3Config { chain, level, ..PmuV3Config::new(version) })
    }
}

impl Driver for Core {
    type Device = PmuV3;
    type Event = armv8_pmu::Event;

    fn model(&self) -> PmuV3Model {
        PmuV3Model::new(self.0)
    }

    fn pmu(&self, model: &PmuV3Model) -> impl PmuCounters<Event = Self::Event> {
        let mut pmu = armv8_pmu::PmuV3::probe(model.bus()).unwrap();
        if self.0.level == ExceptionLevel::El3 {
            pmu.permit_counting().unwrap();
        }
        pmu
    }

    /// Three events beside cycles, so that six counters can be chained in pairs.
    fn events(&self) -> Vec<Self::Event> {
        use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED, L1D_CACHE_REFILL, STALL_BACKEND};
        vec![CPU_CYCLES, INST_RETIRED, L1D_CACHE_REFILL, STALL_BACKEND]
    }

    fn bad_event(&self) -> Self::Event {
        Self::Event::from_code(0x4004)
    }

    /// The driver allows for cores that are wider than the model.
    fn peak(&self, event: Self::Event) -> u64 {
        if matches!(event.descriptor().code, 0x11 | 0x24) { 1 } else { 16 }
    }

    /// At EL3 it takes away the permission to count, which only the user can give again.
    fn withstands(&self, fault: Action) -> bool {
        fault != Action::PowerLoss || self.0.level != ExceptionLevel::El3
    }
}

conforms! {
    pmuv3_32_bit_el1: Core::new(PmuVersion::V3, false, ExceptionLevel::El1);
    pmuv3_chained_el2: Core::new(PmuVersion::V3p4, true, ExceptionLevel::El2);
    pmuv3_64_bit_el3: Core::new(PmuVersion::V3p7, true, ExceptionLevel::El3);
}
