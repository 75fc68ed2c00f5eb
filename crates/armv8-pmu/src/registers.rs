//! PMUv3's registers with typed fields, under the architecture's names. Those of a Cortex-M are in
//! [`cortex_m::registers`](crate::cortex_m::registers).
//!
//! [`PmuV3::registers`](crate::PmuV3::registers) gives access to them. A field that this version of
//! the PMU lacks is reserved, and must be left zero.

use pmu_traits::access::SystemRegister;
use pmu_traits::register::TypedRegister;
use pmu_traits::{Counter, CounterSet};

use crate::Event;

type Holds<V> = TypedRegister<SystemRegister, V>;

/// Global control.
pub const PMCR: Holds<Pmcr> = Holds::new(SystemRegister::Pmcr);
/// Enables counters, and reads which are enabled.
pub const PMCNTENSET: Holds<CounterSet> = Holds::new(SystemRegister::Pmcntenset);
/// Disables counters.
pub const PMCNTENCLR: Holds<CounterSet> = Holds::new(SystemRegister::Pmcntenclr);
/// Raises overflow flags.
pub const PMOVSSET: Holds<CounterSet> = Holds::new(SystemRegister::Pmovsset);
/// Clears overflow flags, and reads which are raised.
pub const PMOVSCLR: Holds<CounterSet> = Holds::new(SystemRegister::Pmovsclr);
/// Enables overflow interrupts, and reads which are enabled.
pub const PMINTENSET: Holds<CounterSet> = Holds::new(SystemRegister::Pmintenset);
/// Disables overflow interrupts.
pub const PMINTENCLR: Holds<CounterSet> = Holds::new(SystemRegister::Pmintenclr);
/// Steps counters that count `SW_INCR`. Write-only.
pub const PMSWINC: Holds<CounterSet> = Holds::new(SystemRegister::Pmswinc);
/// Zeroes counters, from v3p9. Write-only.
pub const PMZR: Holds<CounterSet> = Holds::new(SystemRegister::Pmzr);
/// The counter that indirect accesses reach.
pub const PMSELR: Holds<Counter> = Holds::new(SystemRegister::Pmselr);
/// The cycle counter.
pub const PMCCNTR: Holds<u64> = pmevcntr(Counter::CYCLES);
/// Where cycles are counted. It has no event and no threshold.
pub const PMCCFILTR: Holds<Pmevtyper> = pmevtyper(Counter::CYCLES);
/// The optional instruction counter. No [`CounterSet`] holds it, so enable it with
/// [`write_register`](crate::PmuV3::write_register), as bit 32.
pub const PMICNTR: Holds<u64> = Holds::new(SystemRegister::Pmicntr);
/// Where the instruction counter counts.
pub const PMICFILTR: Holds<Pmevtyper> = Holds::new(SystemRegister::Pmicfiltr);
/// What EL0 may access.
pub const PMUSERENR: Holds<Pmuserenr> = Holds::new(SystemRegister::Pmuserenr);
/// Machine parameters, from v3p4. Read-only.
pub const PMMIR: Holds<Pmmir> = Holds::new(SystemRegister::Pmmir);
/// The hypervisor's controls.
pub const MDCR_EL2: Holds<MdcrEl2> = Holds::new(SystemRegister::MdcrEl2);
/// The secure monitor's controls.
pub const MDCR_EL3: Holds<MdcrEl3> = Holds::new(SystemRegister::MdcrEl3);

/// A counter's value.
#[inline]
pub const fn pmevcntr(counter: Counter) -> Holds<u64> {
    Holds::new(SystemRegister::Count(counter))
}

/// A counter's event, and where it is counted.
#[inline]
pub const fn pmevtyper(counter: Counter) -> Holds<Pmevtyper> {
    Holds::new(SystemRegister::Type(counter))
}

pmu_traits::register_fields! {
    /// The value of [`PMCR`](constant@PMCR).
    Pmcr(u64) = PMCR {
        /// The global enable.
        E[0] e with_e;
        /// Writing it zeroes the event counters, and leaves their flags.
        P[1] p with_p;
        /// Writing it zeroes the cycle counter, and leaves its flag.
        C[2] c with_c;
        /// The cycle counter steps once in 64 cycles, unless `lc` is set.
        D[3] d with_d;
        /// Events are exported.
        X[4] x with_x;
        /// The cycle counter stops wherever counting events is prohibited.
        DP[5] dp with_dp;
        /// The cycle counter overflows at 64 bits, and not at 32.
        LC[6] lc with_lc;
        /// From v3p5, the event counters overflow at 64 bits, and not at 32.
        LP[7] lp with_lp;
        /// From v3p7, the event counters stand still while one of their flags is raised.
        FZO[9] fzo with_fzo;
        /// How many event counters this level has.
        N[15:11] n: u8;
    }

    /// The value of [`pmevtyper`], [`PMCCFILTR`] or [`PMICFILTR`]. With no filter bit set, it counts
    /// everywhere but at EL2.
    Pmevtyper(u64) = PMEVTYPER {
        /// The event.
        EVENT[15:0] event with_event: Event;
        /// Events of every thread of a multithreaded core are counted.
        MT[25] mt with_mt;
        /// EL3 is counted if this equals `p`.
        M[26] m with_m;
        /// Non-secure EL2 is counted.
        NSH[27] nsh with_nsh;
        /// Non-secure EL0 is counted if this equals `u`.
        NSU[28] nsu with_nsu;
        /// Non-secure EL1 is counted if this equals `p`.
        NSK[29] nsk with_nsk;
        /// EL0 is left out.
        U[30] u with_u;
        /// EL1 is left out.
        P[31] p with_p;
        /// The threshold, on a core whose [`Pmmir::thwidth`] is not zero.
        TH[43:32] th with_th: u16;
        /// How the events of each cycle are compared with the threshold.
        TC[63:61] tc with_tc: u8;
    }

    /// The value of [`PMUSERENR`](constant@PMUSERENR).
    Pmuserenr(u64) = PMUSERENR {
        /// EL0 may read and write all of its registers.
        EN[0] en with_en;
        /// EL0 may write [`PMSWINC`].
        SW[1] sw with_sw;
        /// EL0 may read the cycle counter.
        CR[2] cr with_cr;
        /// EL0 may read the event counters.
        ER[3] er with_er;
    }

    /// The value of [`PMMIR`](constant@PMMIR).
    Pmmir(u64) = PMMIR {
        /// The most that `STALL_SLOT` counts in a cycle.
        SLOTS[7:0] slots: u8;
        /// The most that `BUS_ACCESS` counts in a bus cycle.
        BUS_SLOTS[15:8] bus_slots: u8;
        /// One more than the base-2 logarithm of the bytes in a bus access, or zero.
        BUS_WIDTH[19:16] bus_width: u8;
        /// How many bits a threshold has.
        THWIDTH[23:20] thwidth: u8;
    }

    /// The value of [`MDCR_EL2`](constant@MDCR_EL2).
    MdcrEl2(u64) = MDCR_EL2 {
        /// How many event counters EL1 and EL0 have. Set it with
        /// [`set_guest_counters`](crate::PmuV3::set_guest_counters), so that the driver knows.
        HPMN[4:0] hpmn: u8;
        /// Accesses to `PMCR` trap to EL2.
        TPMCR[5] tpmcr with_tpmcr;
        /// All accesses to the PMU trap to EL2.
        TPM[6] tpm with_tpm;
        /// The enable of EL2's own counters.
        HPME[7] hpme with_hpme;
        /// From v3p1, the guests' counters do not count at EL2.
        HPMD[17] hpmd with_hpmd;
        /// From v3p5, cycles are not counted at EL2.
        HCCD[23] hccd with_hccd;
        /// From v3p5, EL2's own counters overflow at 64 bits.
        HLP[26] hlp with_hlp;
        /// From v3p7, EL2's own counters freeze on overflow.
        HPMFZO[29] hpmfzo with_hpmfzo;
    }

    /// The value of [`MDCR_EL3`](constant@MDCR_EL3).
    MdcrEl3(u64) = MDCR_EL3 {
        /// All accesses to the PMU trap to EL3.
        TPM[6] tpm with_tpm;
        /// Lower levels may access the registers of v3p9.
        ENPM2[7] enpm2 with_enpm2;
        /// Events are counted in Secure state.
        SPME[17] spme with_spme;
        /// From v3p5, cycles are not counted in Secure state.
        SCCD[23] sccd with_sccd;
        /// From v3p7, cycles are not counted at EL3.
        MCCD[34] mccd with_mccd;
        /// From v3p7, events are counted in Secure state below EL3. At EL3 only EL2's own counters
        /// then count, and only with `spme`.
        MPMX[35] mpmx with_mpmx;
    }
}
