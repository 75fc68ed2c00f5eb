//! PMUv3 and PMUv2: what a test sees.

mod counting;
mod device;
mod permissions;
mod registers;

pub use self::device::PmuV3;
use crate::Model;

/// A model of one core's PMUv3, or in AArch32 state also of a PMUv2.
///
/// - An access that would be UNDEFINED or would trap is a [`BusError`](crate::BusError).
/// - To act as higher firmware, [`poke`](Model::poke) `MdcrEl2`, `MdcrEl3` or `Pmuserenr`. They
///   start at their reset values, so EL0 has no access, and Secure state and EL3 count no events.
///   Only `MDCR_EL3.EnPM2` is set, on a core that starts below EL3.
/// - A write to `PMSWINC_EL0` takes no time and is not in the [`truth`](Model::truth).
/// - `CPU_CYCLES` follows time, so making it [`occur`](Model::occur) only lets cycles pass.
/// - An event that `PMCEID` cannot describe counts if the test makes it happen.
pub type PmuV3Model = Model<PmuV3>;

/// What `ID_DFR0.PerfMon` says. `ID_AA64DFR0_EL1.PMUVer` is the same, but 1 for plain v3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PmuVersion {
    /// No PMU.
    Absent = 0,
    /// Armv7's, which is always in AArch32 state: 8-bit event numbers, no `PMCEID` and no `CHAIN`.
    V2 = 2,
    /// 32-bit event counters and 10-bit event numbers.
    V3 = 3,
    /// Adds 16-bit event numbers and `MDCR_EL2.HPMD`.
    V3p1 = 4,
    /// Adds `PMMIR_EL1`.
    V3p4 = 5,
    /// Adds 64-bit event counters, and the `SCCD` and `HCCD` controls.
    V3p5 = 6,
    /// Adds freezing on overflow, and the `MCCD` and `MPMX` controls.
    V3p7 = 7,
    /// Adds nothing that the model shows.
    V3p8 = 8,
    /// Adds `PMZR_EL0`.
    V3p9 = 9,
    /// A vendor's own PMU, without the PMUv3 registers.
    Vendor = 0xF,
}

/// Where the driver runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExceptionLevel {
    /// An application.
    El0,
    /// An operating system.
    El1,
    /// A hypervisor.
    El2,
    /// The secure monitor.
    El3,
}

/// Which core to model. Start from [`new`](Self::new):
/// `PmuV3Config { counters: 1, ..PmuV3Config::new(PmuVersion::V3) }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmuV3Config {
    /// The PMU's version.
    pub version: PmuVersion,
    /// Whether the driver runs in AArch32 state, where it reaches only the low word of a counter and
    /// the AArch64 ID registers are UNDEFINED. A PMUv2's `PMSELR` is taken to be used atomically.
    pub aarch32: bool,
    /// Event counters, up to 31.
    pub counters: u8,
    /// The level that the driver starts at. EL2 and EL3 exist if it is there.
    pub level: ExceptionLevel,
    /// Whether the levels below EL3 are in Secure state.
    pub secure: bool,
    /// Whether the core has EL2.
    pub el2: bool,
    /// Whether the core has EL3.
    pub el3: bool,
    /// Whether it has the `CHAIN` event. This overrides that bit of `pmceid`.
    pub chain: bool,
    /// Whether it has the instruction counter.
    pub instruction_counter: bool,
    /// `PMCEID0_EL0` and `PMCEID1_EL0`. Plain v3 has only their lower halves.
    pub pmceid: [u64; 2],
    /// `PMMIR_EL1`.
    pub pmmir: u64,
    /// `MIDR_EL1`.
    pub midr: u64,
    /// `MPIDR_EL1`.
    pub mpidr: u64,
}

impl PmuV3Config {
    /// Core 0, at Non-secure EL1 below EL2 and EL3, with six counters and the common events 0x00
    /// to 0x3F, `CHAIN` among them. Its `MIDR_EL1` is that of no real core.
    pub const fn new(version: PmuVersion) -> Self {
        Self {
            version,
            aarch32: matches!(version, PmuVersion::V2),
            counters: 6,
            level: ExceptionLevel::El1,
            secure: false,
            el2: true,
            el3: true,
            chain: !matches!(version, PmuVersion::V2),
            instruction_counter: false,
            pmceid: [0xFFFF_FFFF; 2],
            pmmir: 4,
            midr: 0x000F_0000,
            mpidr: 0x8000_0000,
        }
    }

    /// Whether the PMU has all that `version` has.
    const fn has(&self, version: PmuVersion) -> bool {
        !matches!(self.version, PmuVersion::Vendor) && self.version as u8 >= version as u8
    }
}

impl PmuV3Model {
    /// A core just out of reset.
    pub const fn new(config: PmuV3Config) -> Self {
        Self::of(PmuV3::new(config))
    }

    /// A model of [`PmuV3Config::new`] for plain v3, whose event counters have 32 bits.
    pub const fn v3() -> Self {
        Self::new(PmuV3Config::new(PmuVersion::V3))
    }

    /// The same for v3p5, whose event counters have 64 bits.
    pub const fn v3p5() -> Self {
        Self::new(PmuV3Config::new(PmuVersion::V3p5))
    }

    /// Moves to `level`, where accesses are checked and events happen from now on.
    pub fn set_level(&self, level: ExceptionLevel) {
        self.with(|engine| engine.device.config.level = level);
    }

    /// Changes `MPIDR_EL1`, as if the driver's task had moved to another core.
    pub fn set_mpidr(&self, mpidr: u64) {
        self.with(|engine| engine.device.config.mpidr = mpidr);
    }
}
