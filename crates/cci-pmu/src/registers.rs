//! The register map, from the CCI-400 manual (Arm DDI 0470) and Linux's `arm-cci` driver.

use pmu_traits::Counter;
use tock_registers::register_bitfields;

use crate::Series;

pub(crate) const PID0: usize = 0xFE0;
pub(crate) const PID1: usize = 0xFE4;
pub(crate) const PID2: usize = 0xFE8;

/// A PMU register, for [`read_register`](crate::Interconnect::read_register) and
/// [`write_register`](crate::Interconnect::write_register).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Register {
    /// Global enable, counter resets, divider, export and the number of counters.
    Pmcr,
    /// An event counter's event. The cycle counter has none.
    Select(Counter),
    /// A counter's value.
    Count(Counter),
    /// A counter's enable, in bit 0.
    Control(Counter),
    /// A counter's overflow flag, in bit 0. Writing 1 clears it.
    Overflow(Counter),
}

impl Register {
    #[inline(always)]
    pub(crate) const fn offset<S: Series>(self) -> usize {
        let (counter, within_block) = match self {
            Self::Pmcr => return 0x100,
            Self::Select(counter) => (counter, 0x0),
            Self::Count(counter) => (counter, 0x4),
            Self::Control(counter) => (counter, 0x8),
            Self::Overflow(counter) => (counter, 0xC),
        };
        match counter {
            Counter::CYCLES => 0x9000 + within_block,
            _ => S::FIRST_BLOCK + S::BLOCK_STRIDE * counter.index() + within_block,
        }
    }
}

register_bitfields![u32,
    pub(crate) PMCR [
        CEN OFFSET(0) NUMBITS(1) [],
        CCD OFFSET(3) NUMBITS(1) [],
        EX OFFSET(4) NUMBITS(1) [],
        DP OFFSET(5) NUMBITS(1) [],
        NCNT OFFSET(11) NUMBITS(5) [],
    ],
    pub(crate) SELECT [
        CODE OFFSET(0) NUMBITS(5) [],
        SOURCE OFFSET(5) NUMBITS(4) [],
    ],
    pub(crate) CONTROL [
        ENABLE OFFSET(0) NUMBITS(1) [],
    ],
    pub(crate) OVERFLOW [
        FLAG OFFSET(0) NUMBITS(1) [],
    ],
    pub(crate) PID [
        PART_LOW OFFSET(0) NUMBITS(8) [],
        PART_HIGH OFFSET(0) NUMBITS(4) [],
        REVISION OFFSET(4) NUMBITS(4) [],
    ],
];
