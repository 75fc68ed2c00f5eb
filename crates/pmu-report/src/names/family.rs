//! The devices that the drivers know.

use cci_pmu::Model;
use ethosu_pmu::Product;
use pmu_capture::record::EventId;
use pmu_traits::PmuEvent;

/// The CPUs' PMUs, as a capture names them.
const CPUS: [&str; 1] = ["pmuv3"];

/// Which driver's events and metrics a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// An Ethos-U.
    Npu(Product),
    /// An interconnect.
    Cci(Model),
    /// A CPU with the Arm architecture's common events.
    Cpu,
}

impl Family {
    /// The name of every device.
    pub fn devices() -> impl Iterator<Item = &'static str> {
        let npus = Product::ALL.into_iter().map(Product::name);
        npus.chain(Model::ALL.map(Model::name)).chain(CPUS)
    }

    /// The family of `device`, which is spelt as in a capture.
    pub fn of(device: &str) -> Option<Self> {
        let cci = || Model::ALL.into_iter().find(|model| model.name() == device).map(Self::Cci);
        let cpu = CPUS.contains(&device).then_some(Self::Cpu);
        super::npu(device).map(Self::Npu).or_else(cci).or(cpu)
    }

    /// Its events.
    pub fn events(self) -> Vec<EventId> {
        fn ids(events: impl Iterator<Item = impl PmuEvent>) -> Vec<EventId> {
            events.map(|event| EventId::of(&event)).collect()
        }
        match self {
            Self::Npu(product) => ids(ethosu_pmu::events::of(product)),
            Self::Cci(model) => ids(cci_pmu::events::of(model)),
            Self::Cpu => ids(armv8_pmu::events::ALL.iter().copied()),
        }
    }

    /// The event of its cycle counter.
    pub fn cycles(self) -> EventId {
        match self {
            Self::Npu(_) => EventId::of(&ethosu_pmu::events::CYCLE),
            Self::Cci(_) => EventId::of(&cci_pmu::events::CYCLES),
            Self::Cpu => EventId::of(&armv8_pmu::events::CPU_CYCLES),
        }
    }
}
