//! The PMU's registers with typed fields, for the [`Registers`](crate::Registers) of an
//! [`EthosU`](crate::EthosU).
//!
//! Offsets and fields are those of Arm's `ethosu{55,65,85}_interface.h`.

use pmu_traits::register::{Bits, TypedRegister};
use pmu_traits::{Counter, CounterSet};
use tock_registers::register_bitfields;

use crate::{Event, Lut, Ports};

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
];

type Holds<V> = TypedRegister<Register, V>;

/// Global control.
pub const PMCR: Holds<Pmcr> = Holds::new(Register::Pmcr);
/// Enables counters, and reads which are enabled.
pub const PMCNTENSET: Holds<CounterSet> = Holds::new(Register::Pmcntenset);
/// Disables counters.
pub const PMCNTENCLR: Holds<CounterSet> = Holds::new(Register::Pmcntenclr);
/// Raises overflow flags, and reads which are raised.
pub const PMOVSSET: Holds<CounterSet> = Holds::new(Register::Pmovsset);
/// Clears overflow flags.
pub const PMOVSCLR: Holds<CounterSet> = Holds::new(Register::Pmovsclr);
/// Enables overflow interrupts. Arm's driver takes one for a failed inference.
pub const PMINTSET: Holds<CounterSet> = Holds::new(Register::Pmintset);
/// Disables overflow interrupts.
pub const PMINTCLR: Holds<CounterSet> = Holds::new(Register::Pmintclr);
/// Bits 31:0 of the cycle counter. [`EthosU::cycles`](crate::EthosU::cycles) reads all of it.
pub const PMCCNTR: Holds<u32> = Holds::new(Register::Pmccntr);
/// Bits 47:32 of the cycle counter.
pub const PMCCNTR_HI: Holds<u16> = Holds::new(Register::PmccntrHi);
/// The events that start and stop the cycle counter.
pub const PMCCNTR_CFG: Holds<PmccntrCfg> = Holds::new(Register::PmccntrCfg);
/// The AXI channel that latency events watch.
pub const PMCAXI_CHAN: Holds<PmcaxiChan> = Holds::new(Register::PmcaxiChan);
/// The truth table for event counter 0. U85 only.
pub const PMCLUT: Holds<Pmclut> = Holds::new(Register::Pmclut);

/// An event counter's value.
#[inline]
pub const fn pmevcntr(counter: Counter) -> Holds<u32> {
    Holds::new(Register::Pmevcntr(counter))
}

/// An event counter's event.
#[inline]
pub const fn pmevtyper(counter: Counter) -> Holds<Pmevtyper> {
    Holds::new(Register::Pmevtyper(counter))
}

pmu_traits::register_fields! {
    /// The value of [`PMCR`](constant@PMCR).
    Pmcr(u32) = PMCR {
        /// The global enable.
        ENABLE[0] enable with_enable;
        /// Writing it zeroes the event counters.
        ZERO_EVENTS[1] zero_events with_zero_events;
        /// Writing it zeroes the cycle counter.
        ZERO_CYCLES[2] zero_cycles with_zero_cycles;
        /// Mask commands in the command stream turn counting on and off.
        OBEY_MASK[3] obey_mask with_obey_mask;
        /// How many event counters there are.
        COUNTERS[15:11] counters: u8;
    }

    /// The value of [`pmevtyper`], or of a half of [`PMCCNTR_CFG`](constant@PMCCNTR_CFG).
    Pmevtyper(u32) = PMEVTYPER {
        /// The event's code, without its ports, filter or table.
        EVENT[9:0] event with_event: Event;
        /// The ports that a U85 leaves out.
        EXCLUDED_PORTS[15:12] excluded_ports with_excluded_ports: Ports;
    }

    /// The value of [`PMCCNTR_CFG`](constant@PMCCNTR_CFG).
    PmccntrCfg(u32) = PMCCNTR_CFG {
        /// The event that starts the cycle counter.
        START[15:0] start with_start: Pmevtyper;
        /// The event that stops it.
        STOP[31:16] stop with_stop: Pmevtyper;
    }

    /// The value of [`PMCAXI_CHAN`](constant@PMCAXI_CHAN).
    PmcaxiChan(u32) = PMCAXI_CHAN {
        /// The number of a [`Channel`](crate::Channel).
        CHANNEL[3:0] channel with_channel: u8;
        /// The number of an `AXI_LIMIT` register. On a U85, 0 is SRAM and 1 is EXT.
        ROUTE[9:8] route with_route: u8;
        /// The channel also narrows the bandwidth events.
        BANDWIDTH_TOO[10] bandwidth_too with_bandwidth_too;
    }

    /// The value of [`PMCLUT`](constant@PMCLUT).
    Pmclut(u32) = PMCLUT {
        /// Event counter 0 counts by the table.
        ENABLE[0] enable with_enable;
        /// The table.
        TABLE[31:16] table with_table: Lut;
    }
}

impl Bits for Ports {
    fn from_bits(bits: u64) -> Self {
        Self(bits as u8 & 0xF)
    }

    fn to_bits(self) -> u64 {
        self.0.into()
    }
}

impl Bits for Lut {
    fn from_bits(bits: u64) -> Self {
        Self(bits as u16)
    }

    fn to_bits(self) -> u64 {
        self.0.into()
    }
}
