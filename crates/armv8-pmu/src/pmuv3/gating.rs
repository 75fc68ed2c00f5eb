//! Who may count, and who may touch the PMU. These are security policy, so a measurement never
//! changes them by itself.

use pmu_traits::access::{SystemRegister, SystemRegisterAccess};
use pmu_traits::{Error, Health};

use super::{CpuResult, Features, Level, Levels, PmuV3, Version};
use crate::bank::Bank;
use crate::registers::{MDCR_EL2, MDCR_EL3, PMUSERENR};

/// What EL0 may do with the PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum El0Access {
    /// Nothing: an access traps.
    #[default]
    None,
    /// Read the counters.
    Read,
    /// Everything but the interrupt enables.
    Full,
}

impl El0Access {
    pub(super) fn pmuserenr(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Read => (PMUSERENR::CR::SET + PMUSERENR::ER::SET).value,
            Self::Full => PMUSERENR::EN::SET.value,
        }
    }
}

/// A description of a core's PMU for code at EL0, which cannot read the ID registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct El0Grant(Features);

/// The controls that can stop counting at the armed levels, other than the present one. EL0 and
/// EL1 have none of their own.
#[derive(Clone, Copy, Debug)]
pub(super) enum OtherGates {
    None,
    InMdcrEl2,
    /// They belong to a higher level.
    Hidden,
}

impl OtherGates {
    #[inline(always)]
    pub fn of(levels: Levels, &Features { level, has_el2, has_el3, .. }: &Features) -> Self {
        let (at_el2, at_el3) =
            (has_el2 && levels.contains(Level::El2), has_el3 && levels.contains(Level::El3));
        match level {
            Level::El3 if at_el2 => Self::InMdcrEl2,
            Level::El2 if at_el3 => Self::Hidden,
            Level::El0 | Level::El1 if at_el2 || at_el3 => Self::Hidden,
            _ => Self::None,
        }
    }
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// The PMU for code at EL0, from a higher level's [`grant_el0`](Self::grant_el0).
    ///
    /// EL0 cannot tell which core it is on, so keep the task on the one that made the grant.
    pub fn at_el0(registers: R, grant: El0Grant) -> CpuResult<Self, R> {
        let mut pmu = Self::with_features(registers, grant.0);
        pmu.require_access()?;
        Ok(pmu)
    }

    /// Gives EL0 full access, and returns what [`at_el0`](Self::at_el0) needs.
    pub fn grant_el0(&mut self) -> CpuResult<El0Grant, R> {
        self.set_el0_access(El0Access::Full)?;
        // EL0 can neither mask an interrupt that was enabled at reset nor take it.
        self.set_now(SystemRegister::Pmintenclr, u64::MAX)?;
        let counters = self.features.event_counters;
        Ok(El0Grant(Features { level: Level::El0, reachable_counters: counters, ..self.features }))
    }

    /// Sets what EL0 may do, now and through later measurements.
    pub fn set_el0_access(&mut self, access: El0Access) -> CpuResult<(), R> {
        self.write_register(SystemRegister::Pmuserenr, access.pmuserenr())?;
        self.setup.el0_access = access;
        Ok(())
    }

    /// At EL3, allows counting in Secure state and at EL3; at EL2, allows it at EL2.
    ///
    /// After reset, EL3 counts no events until this is called. Less trusted code that can reach
    /// the PMU can then time this code, so undo it with
    /// [`prohibit_counting`](Self::prohibit_counting) before running any.
    pub fn permit_counting(&mut self) -> CpuResult<(), R> {
        let (permit, prohibit) = self.gate_bits();
        self.change_mdcr(permit, prohibit)
    }

    /// The opposite of [`permit_counting`](Self::permit_counting), as far as the version allows.
    pub fn prohibit_counting(&mut self) -> CpuResult<(), R> {
        let (permit, prohibit) = self.gate_bits();
        let mpmx = if self.features.level == Level::El3 { MDCR_EL3::MPMX::SET.value } else { 0 };
        // Without SPME, MPMX would let Secure EL1 count again.
        self.change_mdcr(prohibit & !mpmx, permit | mpmx)
    }

    /// At EL2 or EL3, stops trapping the PMU accesses of lower levels.
    pub fn stop_trapping_lower_levels(&mut self) -> CpuResult<(), R> {
        if self.features.level == Level::El3 {
            let newer_registers = self.features.version >= Version::V3p9;
            let enable = MDCR_EL3::ENPM2.val(newer_registers.into());
            self.change_mdcr(enable.value, MDCR_EL3::TPM::SET.value)
        } else {
            self.change_mdcr(0, (MDCR_EL2::TPM::SET + MDCR_EL2::TPMCR::SET).value)
        }
    }

    /// At EL2 or EL3, lets EL1 and EL0 have the first `counters` event counters, which are also the
    /// ones that measurements use. The rest are left to the register-level API.
    pub fn set_guest_counters(&mut self, counters: usize) -> CpuResult<(), R> {
        let mdcr = self.read_register(SystemRegister::MdcrEl2)?;
        let fewest = usize::from(!self.features.guests_may_have_no_counters);
        if !(fewest..=self.features.reachable_counters).contains(&counters) {
            return Err(Error::InvalidSetting {
                setting: "the number of guest counters",
                value: counters.try_into().unwrap_or(u32::MAX),
                remedy: "give at least one, and no more than the core has",
            });
        }
        let partitioned = MDCR_EL2::HPMN.val(counters as u64).modify(mdcr);
        self.write_register(SystemRegister::MdcrEl2, partitioned)?;
        self.features.event_counters = counters;
        Ok(())
    }

    /// Whether this level's own controls forbid counting here.
    pub(super) fn forbids_own_counting(&mut self) -> CpuResult<bool, R> {
        if self.features.level < Level::El2 {
            return Ok(false);
        }
        let (permit, prohibit) = self.gate_bits();
        Ok(self.get_any(self.own_mdcr())? & (permit | prohibit) != permit)
    }

    /// The `health` that was seen at this level, weakened if another armed level may be gated.
    #[inline]
    pub(super) fn allow_for_other_levels(&mut self, health: Health) -> CpuResult<Health, R> {
        let gates = (MDCR_EL2::HPMD::SET + MDCR_EL2::HCCD::SET).value;
        let may_be_gated = match self.armed.other_gates {
            OtherGates::None => false,
            OtherGates::InMdcrEl2 => self.registers.load(SystemRegister::MdcrEl2)? & gates != 0,
            OtherGates::Hidden => true,
        };
        Ok(if may_be_gated && health == Health::Counting { Health::MayPause } else { health })
    }

    fn own_mdcr(&self) -> SystemRegister {
        match self.features.level {
            Level::El3 => SystemRegister::MdcrEl3,
            _ => SystemRegister::MdcrEl2,
        }
    }

    /// The bits of this level's MDCR that must be set for counting, and those that must be clear.
    fn gate_bits(&self) -> (u64, u64) {
        let from = |version| u64::from(self.features.version >= version);
        if self.features.level == Level::El3 {
            let prohibit = MDCR_EL3::SCCD.val(from(Version::V3p5))
                + MDCR_EL3::MCCD.val(from(Version::V3p7))
                + MDCR_EL3::MPMX.val(from(Version::V3p7));
            (MDCR_EL3::SPME::SET.value, prohibit.value)
        } else {
            let prohibit =
                MDCR_EL2::HPMD.val(from(Version::V3p1)) + MDCR_EL2::HCCD.val(from(Version::V3p5));
            (0, prohibit.value)
        }
    }

    fn change_mdcr(&mut self, set: u64, clear: u64) -> CpuResult<(), R> {
        let mdcr = self.read_register(self.own_mdcr())?;
        self.write_register(self.own_mdcr(), mdcr & !clear | set)
    }
}
