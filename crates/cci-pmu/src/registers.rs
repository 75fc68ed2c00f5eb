//! The PMU's registers with typed fields, for the [`Registers`](crate::Registers) of an
//! [`Interconnect`](crate::Interconnect).
//!
//! The map is from the CCI-400 manual (Arm DDI 0470) and Linux's `arm-cci` driver.

use pmu_traits::register::{Bits, TypedRegister};
use pmu_traits::{Counter, PmuEvent};
use tock_registers::register_bitfields;

use crate::{Event, Model, Series};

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
    #[inline]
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

type Holds<V> = TypedRegister<Register, V>;

/// Global control.
pub const PMCR: Holds<Pmcr> = Holds::new(Register::Pmcr);

/// An event counter's event.
#[inline]
pub const fn select(counter: Counter) -> Holds<Select> {
    Holds::new(Register::Select(counter))
}

/// A counter's value.
#[inline]
pub const fn count(counter: Counter) -> Holds<u32> {
    Holds::new(Register::Count(counter))
}

/// A counter's enable.
#[inline]
pub const fn control(counter: Counter) -> Holds<bool> {
    Holds::new(Register::Control(counter))
}

/// A counter's overflow flag. Writing `true` clears it.
#[inline]
pub const fn overflow(counter: Counter) -> Holds<bool> {
    Holds::new(Register::Overflow(counter))
}

pmu_traits::register_fields! {
    /// The value of [`PMCR`](constant@PMCR). Leave `ccr`, `ccd` and `dp` clear on a CCI-500 or
    /// CCI-550, which has no cycle counter.
    Pmcr(u32) = PMCR {
        /// The global enable.
        CEN[0] cen with_cen;
        /// Writing it zeroes the event counters.
        RST[1] rst with_rst;
        /// Writing it zeroes the cycle counter.
        CCR[2] ccr with_ccr;
        /// The cycle counter steps once in 64 cycles.
        CCD[3] ccd with_ccd;
        /// Events are exported.
        EX[4] ex with_ex;
        /// The cycle counter also stops while non-invasive debug is not permitted.
        DP[5] dp with_dp;
        /// How many event counters there are.
        NCNT[15:11] ncnt: u8;
    }
}

/// The value of [`select`]: an event's id, which each model reads in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Select(pub u32);

impl Select {
    /// The event that `model` counts for it.
    pub fn event(self, model: Model) -> Event {
        Event::raw_on(model, self.0)
    }
}

impl From<Event> for Select {
    fn from(event: Event) -> Self {
        Self(event.descriptor().code)
    }
}

impl Bits for Select {
    fn from_bits(bits: u64) -> Self {
        Self(bits as u32)
    }

    fn to_bits(self) -> u64 {
        self.0.into()
    }
}
