//! The register map. Offsets and fields are those of Arm's `ethosu{55,65,85}_interface.h`.

use pmu_traits::Counter;
use tock_registers::register_bitfields;

/// Offsets that are the same on every product.
pub(crate) mod control {
    pub const ID: usize = 0x000;
    pub const STATUS: usize = 0x004;
    pub const CMD: usize = 0x008;
    pub const QBASE: usize = 0x010;
    pub const QBASE_HI: usize = 0x014;
    pub const QREAD: usize = 0x018;
    pub const QSIZE: usize = 0x020;
    pub const CONFIG: usize = 0x028;
}

/// How far the U85's PMU registers lie above those of the U55 and U65.
pub(crate) const U85_PMU_SHIFT: usize = 0x1000;

/// A PMU register, for [`EthosU::read_register`](crate::EthosU::read_register) and
/// [`write_register`](crate::EthosU::write_register).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Register {
    /// Global enable, counter resets, mask enable and the number of counters.
    Pmcr,
    /// Enables counters, and reads which are enabled.
    Pmcntenset,
    /// Disables counters.
    Pmcntenclr,
    /// Sets overflow flags, and reads them.
    Pmovsset,
    /// Clears overflow flags.
    Pmovsclr,
    /// Enables overflow interrupts. Arm's driver takes one for a failed inference.
    Pmintset,
    /// Disables overflow interrupts.
    Pmintclr,
    /// Bits 31:0 of the cycle counter.
    Pmccntr,
    /// Bits 47:32 of the cycle counter.
    PmccntrHi,
    /// The events that start and stop the cycle counter.
    PmccntrCfg,
    /// The AXI channel that latency events watch.
    PmcaxiChan,
    /// The truth table for event counter 0. U85 only.
    Pmclut,
    /// An event counter's value.
    Pmevcntr(Counter),
    /// An event counter's event.
    Pmevtyper(Counter),
}

impl Register {
    /// The offset on a U55 or U65.
    #[inline(always)]
    pub(crate) const fn offset(self) -> usize {
        match self {
            Self::Pmcr => 0x180,
            Self::Pmcntenset => 0x184,
            Self::Pmcntenclr => 0x188,
            Self::Pmovsset => 0x18C,
            Self::Pmovsclr => 0x190,
            Self::Pmintset => 0x194,
            Self::Pmintclr => 0x198,
            Self::Pmccntr => 0x1A0,
            Self::PmccntrHi => 0x1A4,
            Self::PmccntrCfg => 0x1A8,
            Self::PmcaxiChan => 0x1AC,
            Self::Pmclut => 0x1B0,
            Self::Pmevcntr(counter) => 0x300 + 4 * counter.index(),
            Self::Pmevtyper(counter) => 0x380 + 4 * counter.index(),
        }
    }
}

register_bitfields![u32,
    pub(crate) ID [
        VERSION_MINOR OFFSET(4) NUMBITS(4) [],
        VERSION_MAJOR OFFSET(8) NUMBITS(4) [],
        ARCH_PATCH OFFSET(16) NUMBITS(4) [],
        ARCH_MINOR OFFSET(20) NUMBITS(8) [],
        ARCH_MAJOR OFFSET(28) NUMBITS(4) [],
    ],
    pub(crate) STATUS [
        RUNNING OFFSET(0) NUMBITS(1) [],
        IRQ_RAISED OFFSET(1) NUMBITS(1) [],
        BUS_ABORT OFFSET(2) NUMBITS(1) [],
        RESETTING OFFSET(3) NUMBITS(1) [],
        PARSE_ERROR OFFSET(4) NUMBITS(1) [],
        END_REACHED OFFSET(5) NUMBITS(1) [],
        PMU_IRQ_RAISED OFFSET(6) NUMBITS(1) [],
        WEIGHT_FAULT OFFSET(7) NUMBITS(1) [],
        ECC_FAULT OFFSET(8) NUMBITS(1) [],
        BRANCH_FAULT OFFSET(9) NUMBITS(1) [],
    ],
    pub(crate) CMD [
        CLOCK_MAY_STOP OFFSET(2) NUMBITS(1) [],
        POWER_MAY_DROP OFFSET(3) NUMBITS(1) [],
    ],
    pub(crate) CONFIG [
        LOG2_MACS OFFSET(0) NUMBITS(4) [],
        LOG2_SRAM_PORTS OFFSET(8) NUMBITS(2) [],
        LOG2_EXT_PORTS OFFSET(10) NUMBITS(1) [],
        PRODUCT OFFSET(28) NUMBITS(4) [],
    ],
    pub(crate) PMCR [
        ENABLE OFFSET(0) NUMBITS(1) [],
        ZERO_EVENTS OFFSET(1) NUMBITS(1) [],
        OBEY_MASK OFFSET(3) NUMBITS(1) [],
        COUNTERS OFFSET(11) NUMBITS(5) [],
    ],
    pub(crate) PMEVTYPER [
        EVENT OFFSET(0) NUMBITS(10) [],
        EXCLUDED_PORTS OFFSET(12) NUMBITS(4) [],
    ],
    // Each half is laid out like PMEVTYPER.
    pub(crate) PMCCNTR_CFG [
        START OFFSET(0) NUMBITS(16) [],
        STOP OFFSET(16) NUMBITS(16) [],
    ],
    pub(crate) PMCAXI_CHAN [
        CHANNEL OFFSET(0) NUMBITS(4) [],
        ROUTE OFFSET(8) NUMBITS(2) [],
        BANDWIDTH_TOO OFFSET(10) NUMBITS(1) [],
    ],
    pub(crate) PMCLUT [
        ENABLE OFFSET(0) NUMBITS(1) [],
        TABLE OFFSET(16) NUMBITS(16) [],
    ],
];
