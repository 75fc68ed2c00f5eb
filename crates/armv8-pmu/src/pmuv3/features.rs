//! What a core says about its PMU.

use core::fmt;

use pmu_traits::Error;
use pmu_traits::access::SystemRegister;
use pmu_traits::wrap::Width;

use super::Level;
use super::fields::{CURRENT_EL, ID_AA64DFR0, ID_AA64DFR1, ID_AA64PFR0, MDCR_EL2, MPIDR, PMCR};
use crate::Event;

/// A version of PMUv3. A later one than is known here is driven as the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Version {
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
    #[inline(always)]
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
    /// The core.
    pub core: CoreId,
    /// The core's type, from `MIDR_EL1`.
    pub midr: u32,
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
            1..=3 => Version::V3,
            4 => Version::V3p1,
            5 => Version::V3p4,
            6 => Version::V3p5,
            7 => Version::V3p7,
            8 => Version::V3p8,
            _ => Version::V3p9,
        };
        let level = match CURRENT_EL::EL.read(read(SystemRegister::CurrentEl)?) {
            0 => Level::El0,
            1 => Level::El1,
            2 => Level::El2,
            _ => Level::El3,
        };
        let levels = read(SystemRegister::IdAa64Pfr0)?;
        let pmcr = read(SystemRegister::Pmcr)?;
        let features = Self {
            version,
            event_counters: 0,
            instruction_counter: ID_AA64DFR1::PMICNTR.read(read(SystemRegister::IdAa64Dfr1)?) != 0,
            level,
            core: CoreId::from_mpidr(read(SystemRegister::Mpidr)?),
            midr: read(SystemRegister::Midr)? as u32,
            reachable_counters: PMCR::N.read(pmcr) as usize,
            has_el2: ID_AA64PFR0::EL2.read(levels) != 0,
            has_el3: ID_AA64PFR0::EL3.read(levels) != 0,
            guests_may_have_no_counters: ID_AA64DFR0::HPMN0.read(debug) != 0,
            common_events: [read(SystemRegister::Pmceid0)?, read(SystemRegister::Pmceid1)?],
        };
        Ok(Self { event_counters: features.counters_under(pmcr, read)?, ..features })
    }

    /// The event counters that obey `pmcr`. Those from HPMN upwards do not.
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
    pub fn counter_width(&self) -> Width {
        if self.version >= Version::V3p5 { Width::BITS_64 } else { Width::BITS_32 }
    }

    /// Whether this core counts `event`.
    pub fn supports(&self, event: Event) -> Support {
        let highest = if self.version >= Version::V3p1 { 0xFFFF } else { 0x3FF };
        let [first, second] = self.common_events;
        let word = match event.code {
            code if code > highest => return Support::No,
            0x0000..=0x001F => first,
            0x0020..=0x003F => second,
            0x4000..=0x401F => first >> 32,
            0x4020..=0x403F => second >> 32,
            _ => return Support::Unknown,
        };
        if word >> (event.code % 32) & 1 != 0 { Support::Yes } else { Support::No }
    }
}
