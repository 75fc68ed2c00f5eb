//! What a core says about its PMU.

use core::fmt;

use pmu_traits::Error;
use pmu_traits::access::SystemRegister;
use pmu_traits::wrap::Width;

use super::Level;
use super::fields::{CURRENT_EL, ID_AA64DFR0, ID_AA64DFR1, ID_AA64PFR0, ID_DFR0, ID_PFR1, MPIDR};
use crate::Event;
use crate::registers::{MDCR_EL2, PMCR};

/// A version of the PMU. A later one than is known here is driven as the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Version {
    /// Armv7's, with 8-bit event numbers and no way to tell which events exist.
    V2,
    /// 32-bit event counters and 10-bit event numbers.
    V3,
    /// Adds 16-bit event numbers.
    V3p1,
    /// Adds `PMMIR_EL1`.
    V3p4,
    /// Adds 64-bit event counters.
    V3p5,
    /// Adds freezing on overflow.
    V3p7,
    /// Guarantees that an unimplemented event does not count.
    V3p8,
    /// Adds `PMZR_EL0`.
    V3p9,
}

impl Version {
    /// From the ID field of either state, which agree from v3p1.
    fn from_number(number: u64) -> Self {
        match number {
            ..=3 => Self::V3,
            4 => Self::V3p1,
            5 => Self::V3p4,
            6 => Self::V3p5,
            7 => Self::V3p7,
            8 => Self::V3p8,
            _ => Self::V3p9,
        }
    }
}

/// Whether a core counts an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Support {
    /// It says that it does.
    Yes,
    /// It says that it does not, or the number is too wide for it.
    No,
    /// No register tells.
    Unknown,
}

/// A core's affinity: Aff3, Aff2, Aff1 and Aff0 of `MPIDR_EL1`, one byte each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CoreId(pub u32);

impl CoreId {
    #[inline]
    pub(super) fn from_mpidr(mpidr: u64) -> Self {
        Self((MPIDR::AFF3.read(mpidr) << 24 | MPIDR::AFF0_TO_2.read(mpidr)) as u32)
    }
}

impl fmt::Display for CoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "core {:#x}", self.0)
    }
}

/// A core's PMU, as seen from one exception level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Features {
    /// The version.
    pub version: Version,
    /// The event counters that measurements use: those that EL2 has not kept for itself.
    pub event_counters: usize,
    /// Whether there is a dedicated instruction counter, for the register-level API.
    pub instruction_counter: bool,
    /// The level that the driver runs at.
    pub level: Level,
    /// The core that the PMU belongs to.
    pub core: CoreId,
    /// The core's type, from `MIDR_EL1`.
    pub midr: u32,
    pub(super) aarch32: bool,
    pub(super) reachable_counters: usize,
    pub(super) has_el2: bool,
    pub(super) has_el3: bool,
    pub(super) guests_may_have_no_counters: bool,
    pub(super) common_events: [u64; 2],
}

impl Features {
    pub(super) fn discover<B>(
        mut read: impl FnMut(SystemRegister) -> Result<u64, Error<B>>,
    ) -> Result<Self, Error<B>> {
        // Until this says PMUv3, every PMU register may be undefined.
        let debug = read(SystemRegister::IdAa64Dfr0)?;
        let version = match ID_AA64DFR0::PMUVER.read(debug) {
            // 0xF is a vendor's own PMU, and not the newest version.
            absent @ (0 | 0xF) => {
                let register = "ID_AA64DFR0_EL1.PMUVer";
                return Err(Error::Absent { device: "PMUv3", register, value: absent as u32 });
            }
            number => Version::from_number(number),
        };
        let levels = read(SystemRegister::IdAa64Pfr0)?;
        let features = Self {
            instruction_counter: ID_AA64DFR1::PMICNTR.read(read(SystemRegister::IdAa64Dfr1)?) != 0,
            has_el2: ID_AA64PFR0::EL2.read(levels) != 0,
            has_el3: ID_AA64PFR0::EL3.read(levels) != 0,
            guests_may_have_no_counters: ID_AA64DFR0::HPMN0.read(debug) != 0,
            ..Self::in_either_state(version, &mut read)?
        };
        features.with_usable_counters(read)
    }

    /// AArch32 has no filter bit for EL3, whose modes count as EL1.
    pub(super) fn discover_aarch32<B>(
        mut read: impl FnMut(SystemRegister) -> Result<u64, Error<B>>,
    ) -> Result<Self, Error<B>> {
        let version = match ID_DFR0::PERFMON.read(read(SystemRegister::IdDfr0)?) {
            absent @ (0 | 1 | 0xF) => {
                let (device, register) = ("PMUv2 or PMUv3", "ID_DFR0.PerfMon");
                return Err(Error::Absent { device, register, value: absent as u32 });
            }
            2 => Version::V2,
            number => Version::from_number(number),
        };
        let features = Self {
            aarch32: true,
            has_el2: ID_PFR1::VIRTUALIZATION.read(read(SystemRegister::IdPfr1)?) != 0,
            ..Self::in_either_state(version, &mut read)?
        };
        features.with_usable_counters(read)
    }

    fn in_either_state<B>(
        version: Version,
        mut read: impl FnMut(SystemRegister) -> Result<u64, Error<B>>,
    ) -> Result<Self, Error<B>> {
        let level = match CURRENT_EL::EL.read(read(SystemRegister::CurrentEl)?) {
            0 => Level::El0,
            1 => Level::El1,
            2 => Level::El2,
            _ => Level::El3,
        };
        Ok(Self {
            version,
            event_counters: 0,
            instruction_counter: false,
            level,
            core: CoreId::from_mpidr(read(SystemRegister::Mpidr)?),
            midr: read(SystemRegister::Midr)? as u32,
            aarch32: false,
            reachable_counters: 0,
            has_el2: false,
            has_el3: false,
            guests_may_have_no_counters: false,
            common_events: match version {
                Version::V2 => [0; 2],
                _ => [read(SystemRegister::Pmceid0)?, read(SystemRegister::Pmceid1)?],
            },
        })
    }

    fn with_usable_counters<B>(
        self,
        mut read: impl FnMut(SystemRegister) -> Result<u64, Error<B>>,
    ) -> Result<Self, Error<B>> {
        let pmcr = read(SystemRegister::Pmcr)?;
        let reachable_counters = PMCR::N.read(pmcr) as usize;
        Ok(Self { event_counters: self.counters_under(pmcr, read)?, reachable_counters, ..self })
    }

    /// The event counters that obey `pmcr`. Those from HPMN upwards do not.
    #[inline]
    pub(super) fn counters_under<B>(
        &self,
        pmcr: u64,
        read: impl FnOnce(SystemRegister) -> Result<u64, Error<B>>,
    ) -> Result<usize, Error<B>> {
        let mut counters = PMCR::N.read(pmcr);
        // Below EL2, N shows HPMN already.
        if self.has_el2 && self.level >= Level::El2 {
            counters = counters.min(MDCR_EL2::HPMN.read(read(SystemRegister::MdcrEl2)?));
        }
        Ok(counters as usize)
    }

    /// The width of one event counter.
    #[inline]
    pub fn counter_width(&self) -> Width {
        if self.version >= Version::V3p5 && !self.aarch32 { Width::BITS_64 } else { Width::BITS_32 }
    }

    /// Whether this core counts `event`.
    #[inline]
    pub fn supports(&self, event: Event) -> Support {
        let [first, second] = self.common_events;
        let word = match (self.version, event.code) {
            (Version::V2, 0x00) => return Support::Yes,
            (Version::V2, ..=0xFF) => return Support::Unknown,
            (Version::V2, _) => return Support::No,
            (_, 0x0000..=0x001F) => first,
            (_, 0x0020..=0x003F) => second,
            (Version::V3, 0x0400..) | (_, 0x1_0000..) => return Support::No,
            (_, 0x4000..=0x401F) => first >> 32,
            (_, 0x4020..=0x403F) => second >> 32,
            _ => return Support::Unknown,
        };
        if word >> (event.code % 32) & 1 != 0 { Support::Yes } else { Support::No }
    }
}
