//! An event of a core, of the kernel or of another PMU.

use std::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::events;

/// Codes from these on stand for the kernel's own events. Arm's have 16 bits.
const FIRST_GENERIC: u32 = 0x1_0000;
const FIRST_SOFTWARE: u32 = 0x2_0000;

/// What gives an event's number its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Arm's numbers, on every core.
    Arm,
    /// `PERF_TYPE_HARDWARE`, on every core.
    Generic,
    /// `PERF_TYPE_SOFTWARE`.
    Software,
    /// The system's CCI, if it is a model that has this event.
    Cci(cci_pmu::Event),
    /// The PMU in sysfs that has this type.
    Pmu(u32),
}

/// Something that Linux counts: a constant from [`events`], an event of `armv8-pmu` or `cci-pmu`,
/// [`Event::raw`], or a name given to [`System::event`](crate::System::event).
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub(crate) family: Family,
    /// `config`, `config1` and `config2`.
    pub(crate) config: [u64; 3],
    pub(crate) name: Option<&'static str>,
    pub(crate) unit: Unit,
    pub(crate) assumed: bool,
    /// The id of the core whose own event it is, or zero.
    pub(crate) core: u32,
}

impl Event {
    pub(crate) const fn new(family: Family, number: u64, name: &'static str, unit: Unit) -> Self {
        Self { family, config: [number, 0, 0], name: Some(name), unit, assumed: false, core: 0 }
    }

    fn described(family: Family, EventDescriptor { code, name, unit }: EventDescriptor) -> Self {
        Self { name, ..Self::new(family, code.into(), "", unit) }
    }

    /// The event of an Arm core that has this number.
    pub fn raw(code: u16) -> Self {
        armv8_pmu::Event::raw(code.into()).into()
    }

    /// The event, with your word that its PMU counts it, so that zero is reported as zero.
    pub const fn assume_supported(mut self) -> Self {
        self.assumed = true;
        self
    }

    /// Whether it takes in the kernel's work even where only user space is asked for. The clocks
    /// cannot tell the two apart, and switches and migrations happen only in the kernel.
    pub fn always_includes_kernel(&self) -> bool {
        use events::*;
        [CPU_CLOCK, TASK_CLOCK, CONTEXT_SWITCHES, CPU_MIGRATIONS].contains(self)
    }

    /// Whether it is one of the kernel's own [`events`], whose codes mean nothing to hardware.
    pub fn is_kernels(&self) -> bool {
        matches!(self.family, Family::Software | Family::Generic)
    }

    /// What a generic event stands for on most Arm cores, in every kernel. Others are unchanged.
    pub(crate) fn on_arm(self) -> Self {
        use armv8_pmu::events::*;
        let same = match (self.family, self.config[0]) {
            (Family::Generic, 0) => CPU_CYCLES,
            (Family::Generic, 1) => INST_RETIRED,
            (Family::Generic, 2) => L1D_CACHE,
            (Family::Generic, 3) => L1D_CACHE_REFILL,
            (Family::Generic, 5) => BR_MIS_PRED,
            (Family::Generic, 6) => BUS_CYCLES,
            _ => return self,
        };
        same.into()
    }
}

impl From<armv8_pmu::Event> for Event {
    fn from(event: armv8_pmu::Event) -> Self {
        Self {
            core: event.variant(),
            assumed: event.is_assumed(),
            ..Self::described(Family::Arm, event.descriptor())
        }
    }
}

impl From<cci_pmu::Event> for Event {
    fn from(event: cci_pmu::Event) -> Self {
        Self::described(Family::Cci(event), event.descriptor())
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        (self.family, self.config) == (other.family, other.config)
    }
}

impl Eq for Event {}

impl PmuEvent for Event {
    const IS_CATALOGUED: bool = true;

    fn from_code(code: u32) -> Self {
        events::from_code(code).unwrap_or_else(|| armv8_pmu::Event::raw(code).into())
    }

    fn descriptor(&self) -> EventDescriptor {
        let first = match self.family {
            Family::Generic => FIRST_GENERIC,
            Family::Software => FIRST_SOFTWARE,
            _ => 0,
        };
        EventDescriptor { code: first + self.config[0] as u32, name: self.name, unit: self.unit }
    }

    /// The settings that do not fit in the code, folded into one word.
    fn variant(&self) -> u32 {
        let [config, config1, config2] = self.config;
        let rest = config >> 32 ^ config1.rotate_left(8) ^ config2.rotate_left(16);
        (rest ^ rest >> 32) as u32
    }

    fn is_cycles(&self) -> bool {
        self.on_arm() == events::CYCLES.on_arm()
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)
    }
}
