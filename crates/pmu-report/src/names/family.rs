//! The devices that the drivers know.

use cci_pmu::Model;
use ethosu_pmu::Product;
use pmu_capture::record::EventId;
use pmu_traits::PmuEvent;

use super::cpu::{self, Cpu};

/// Which driver's events and metrics a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// An Ethos-U.
    Npu(Product),
    /// An interconnect.
    Cci(Model),
    /// A CPU.
    Cpu(Cpu),
}

impl Family {
    /// A CPU with the common events of PMUv3.
    pub const PMUV3: Self = Self::Cpu(Cpu(cpu::PMUV3));

    /// The name of every device.
    pub fn devices() -> impl Iterator<Item = &'static str> {
        let npus = Product::ALL.into_iter().map(Product::name);
        npus.chain(Model::ALL.map(Model::name)).chain(cpu::devices())
    }

    /// The family of `device`, which is spelt as in a capture.
    pub fn of(device: &str) -> Option<Self> {
        let cci = || Model::ALL.into_iter().find(|model| model.name() == device).map(Self::Cci);
        super::npu(device).map(Self::Npu).or_else(cci).or_else(|| Cpu::of(device).map(Self::Cpu))
    }

    /// Its events.
    pub fn events(self) -> Vec<EventId> {
        fn ids(events: impl Iterator<Item = impl PmuEvent>) -> Vec<EventId> {
            events.map(|event| EventId::of(&event)).collect()
        }
        match self {
            Self::Npu(product) => ids(ethosu_pmu::events::of(product)),
            Self::Cci(model) => ids(cci_pmu::events::of(model)),
            Self::Cpu(cpu) => cpu.events(),
        }
    }

    /// The event of its cycle counter.
    pub fn cycles(self) -> EventId {
        match self {
            Self::Npu(_) => EventId::of(&ethosu_pmu::events::CYCLE),
            Self::Cci(_) => EventId::of(&cci_pmu::events::CYCLES),
            Self::Cpu(_) => Cpu::cycles(),
        }
    }
}
