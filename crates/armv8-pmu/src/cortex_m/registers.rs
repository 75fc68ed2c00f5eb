//! The registers of the DWT and the Armv8.1-M PMU with typed fields, under the architecture's names.
//!
//! [`DwtRegisters`](super::DwtRegisters) and [`PmuRegisters`](super::PmuRegisters) give access to
//! them, and need no clock.

use pmu_traits::access::SystemRegister;
use pmu_traits::register::TypedRegister;
use pmu_traits::{Counter, CounterSet};

use super::Event;
use super::block::{DWT, at};

/// The name of a register of the DWT, or of `DEMCR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DwtName(pub(super) usize);

/// The name of a register of the PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmuName(pub(super) Place);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    CounterpartOf(SystemRegister),
    ReadOnly(usize),
}

const fn dwt<V>(offset: usize) -> TypedRegister<DwtName, V> {
    TypedRegister::new(DwtName(DWT + offset))
}

#[inline]
const fn pmu<V>(counterpart: SystemRegister) -> TypedRegister<PmuName, V> {
    TypedRegister::new(PmuName(Place::CounterpartOf(counterpart)))
}

/// The enables of tracing and of DebugMonitor.
pub const DEMCR: TypedRegister<DwtName, Demcr> = TypedRegister::new(DwtName(at::DEMCR));
/// The DWT's control.
pub const DWT_CTRL: TypedRegister<DwtName, DwtCtrl> = dwt(at::DWT_CTRL);
/// The cycle counter. It is the same counter as [`PMU_CCNTR`], and an RTOS may keep time by it.
pub const DWT_CYCCNT: TypedRegister<DwtName, u32> = dwt(at::DWT_CYCCNT);
/// The further cycles of instructions that take more than one.
pub const DWT_CPICNT: TypedRegister<DwtName, u8> = dwt(0x08);
/// The cycles of exception entry and return.
pub const DWT_EXCCNT: TypedRegister<DwtName, u8> = dwt(0x0C);
/// The cycles of sleep.
pub const DWT_SLEEPCNT: TypedRegister<DwtName, u8> = dwt(0x10);
/// The further cycles of loads and stores.
pub const DWT_LSUCNT: TypedRegister<DwtName, u8> = dwt(0x14);
/// The instructions that took no cycle.
pub const DWT_FOLDCNT: TypedRegister<DwtName, u8> = dwt(0x18);

/// The PMU's control.
pub const PMU_CTRL: TypedRegister<PmuName, PmuCtrl> = pmu(SystemRegister::Pmcr);
/// Enables counters, and reads which are enabled.
pub const PMU_CNTENSET: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmcntenset);
/// Disables counters.
pub const PMU_CNTENCLR: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmcntenclr);
/// Enables overflow interrupts, and reads which are enabled.
pub const PMU_INTENSET: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmintenset);
/// Disables overflow interrupts.
pub const PMU_INTENCLR: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmintenclr);
/// Raises overflow flags.
pub const PMU_OVSSET: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmovsset);
/// Clears overflow flags, and reads which are raised.
pub const PMU_OVSCLR: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmovsclr);
/// Steps counters that count `SW_INCR`. Write-only.
pub const PMU_SWINC: TypedRegister<PmuName, CounterSet> = pmu(SystemRegister::Pmswinc);
/// The cycle counter.
pub const PMU_CCNTR: TypedRegister<PmuName, u32> = pmu(SystemRegister::Count(Counter::CYCLES));
/// What the PMU has. Read-only.
pub const PMU_TYPE: TypedRegister<PmuName, PmuType> =
    TypedRegister::new(PmuName(Place::ReadOnly(at::PMU_TYPE)));
/// Where debug authentication allows counting. Read-only.
pub const PMU_AUTHSTATUS: TypedRegister<PmuName, PmuAuthstatus> =
    TypedRegister::new(PmuName(Place::ReadOnly(at::PMU_AUTHSTATUS)));

/// An event counter's value. For the cycle counter, which is wider, use [`PMU_CCNTR`].
#[inline]
pub const fn pmu_evcntr(counter: Counter) -> TypedRegister<PmuName, u16> {
    pmu(match counter {
        // It has no such register, so this is refused and not cut to 16 bits.
        Counter::CYCLES => SystemRegister::Type(counter),
        _ => SystemRegister::Count(counter),
    })
}

/// An event counter's event.
#[inline]
pub const fn pmu_evtyper(counter: Counter) -> TypedRegister<PmuName, PmuEvtyper> {
    pmu(SystemRegister::Type(counter))
}

pmu_traits::register_fields! {
    /// The value of [`DEMCR`](constant@DEMCR). A debugger shares the register, so `modify` it.
    Demcr(u32) = DEMCR {
        /// DebugMonitor is enabled.
        MON_EN[16] mon_en with_mon_en;
        /// DebugMonitor is pending.
        MON_PEND[17] mon_pend with_mon_pend;
        /// Secure code can raise DebugMonitor.
        SDME[20] sdme;
        /// Unprivileged code can raise DebugMonitor.
        UMON_EN[21] umon_en with_umon_en;
        /// The DWT and the PMU work.
        TRCENA[24] trcena with_trcena;
    }

    /// The value of [`DWT_CTRL`](constant@DWT_CTRL).
    DwtCtrl(u32) = DWT_CTRL {
        /// The cycle counter's enable.
        CYCCNTENA[0] cyccntena with_cyccntena;
        /// [`DWT_CPICNT`] counts.
        CPIEVTENA[17] cpievtena with_cpievtena;
        /// [`DWT_EXCCNT`] counts.
        EXCEVTENA[18] excevtena with_excevtena;
        /// [`DWT_SLEEPCNT`] counts.
        SLEEPEVTENA[19] sleepevtena with_sleepevtena;
        /// [`DWT_LSUCNT`] counts.
        LSUEVTENA[20] lsuevtena with_lsuevtena;
        /// [`DWT_FOLDCNT`] counts.
        FOLDEVTENA[21] foldevtena with_foldevtena;
        /// The cycle counter sends trace packets.
        CYCEVTENA[22] cycevtena with_cycevtena;
        /// The six enables from `cpievtena` to `cycevtena`. Unless all are clear, the PMU's counts
        /// or interrupts cannot be trusted.
        PROFILING[22:17] profiling: u8;
        /// Cycles are not counted in Secure state.
        CYCDISS[23] cycdiss with_cycdiss;
        /// There are no 8-bit profiling counters.
        NOPRFCNT[24] noprfcnt;
        /// There is no cycle counter.
        NOCYCCNT[25] nocyccnt;
        /// How many comparators there are.
        NUMCOMP[31:28] numcomp: u8;
    }

    /// The value of [`PMU_CTRL`](constant@PMU_CTRL).
    PmuCtrl(u32) = PMU_CTRL {
        /// The global enable.
        E[0] e with_e;
        /// Writing it zeroes the event counters.
        P[1] p with_p;
        /// Writing it zeroes the cycle counter.
        C[2] c with_c;
        /// Cycles are not counted in Secure state.
        DP[5] dp with_dp;
        /// The event counters freeze on overflow. Do not combine it with `CHAIN`.
        FZO[9] fzo with_fzo;
        /// An overflow sends a trace packet.
        TRO[11] tro with_tro;
    }

    /// The value of [`pmu_evtyper`].
    PmuEvtyper(u32) = PMU_EVTYPER {
        /// The event.
        EVENT[15:0] event with_event: Event;
    }

    /// The value of [`PMU_TYPE`](constant@PMU_TYPE).
    PmuType(u32) = PMU_TYPE {
        /// How many event counters there are.
        N[7:0] n: u8;
        /// There is a cycle counter.
        CC[14] cc;
        /// It can freeze on overflow.
        FZO[21] fzo;
        /// It can trace overflows.
        TRO[23] tro;
    }

    /// The value of [`PMU_AUTHSTATUS`](constant@PMU_AUTHSTATUS). In each field, 2 forbids counting
    /// events and 3 allows it.
    PmuAuthstatus(u32) = PMU_AUTHSTATUS {
        /// For Non-secure state.
        NSNID[3:2] nsnid: u8;
        /// For Secure state.
        SNID[7:6] snid: u8;
    }
}
