//! The AArch64 back end: the system registers of the core that runs the code.
#![allow(unsafe_code)]

use core::arch::asm;
use core::convert::Infallible;
use core::num::NonZeroU32;

use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
use pmu_traits::{Clock, FnClock};

/// The system registers of the core that runs the code.
#[derive(Debug)]
pub struct ThisCore(());

impl ThisCore {
    /// Vouches for owning this core's PMU.
    ///
    /// # Safety
    ///
    /// The code runs at an exception level that may access the PMU, and no operating system or
    /// other code relies on the PMU's state. Each register that this value is asked to access
    /// exists at that level, which [`PmuV3`](crate::PmuV3) sees to.
    pub const unsafe fn claim() -> Self {
        Self(())
    }
}

// Neither is `pure`, so they keep their order with each other and with the barriers. The barriers
// are what stops the compiler from moving memory accesses.
macro_rules! mrs {
    ($name:literal $(, $key:ident = $number:expr)*) => {{
        let value: u64;
        // SAFETY: reading a system register has no effect. One that is out of reach traps.
        unsafe {
            asm!(
                concat!("mrs {value}, ", $name),
                value = out(reg) value,
                $($key = const $number,)*
                options(nomem, nostack, preserves_flags),
            );
        }
        value
    }};
}

macro_rules! msr {
    ($value:expr, $name:literal $(, $key:ident = $number:expr)*) => {{
        // SAFETY: these control only monitoring and debug, which `claim`'s caller owns.
        unsafe {
            asm!(
                concat!("msr ", $name, ", {value}"),
                value = in(reg) $value,
                $($key = const $number,)*
                options(nomem, nostack, preserves_flags),
            );
        }
    }};
}

/// Lists each register once, for both directions. Newer ones are spelled by their encoding, which
/// needs no assembler feature.
macro_rules! registers {
    (
        read_only { $($input:ident = $input_name:literal,)* }
        write_only { $($output:ident = $output_name:literal,)* }
        read_write { $($both:ident = $both_name:literal,)* }
        event_counters { $($n:literal)* }
    ) => {
        impl SystemRegisterAccess for ThisCore {
            type Error = Infallible;

            /// A write-only register reads zero.
            #[inline(always)]
            fn read(&mut self, register: SystemRegister) -> Result<u64, Infallible> {
                Ok(match register {
                    $(SystemRegister::$input => mrs!($input_name),)*
                    $(SystemRegister::$both => mrs!($both_name),)*
                    SystemRegister::Count(counter) => match counter.index() {
                        $($n => mrs!("PMEVCNTR{n}_EL0", n = $n),)*
                        _ => mrs!("PMCCNTR_EL0"),
                    },
                    SystemRegister::Type(counter) => match counter.index() {
                        $($n => mrs!("PMEVTYPER{n}_EL0", n = $n),)*
                        _ => mrs!("PMCCFILTR_EL0"),
                    },
                    _ => 0,
                })
            }

            /// A read-only register ignores the write.
            #[inline(always)]
            fn write(&mut self, register: SystemRegister, value: u64) -> Result<(), Infallible> {
                match register {
                    $(SystemRegister::$output => msr!(value, $output_name),)*
                    $(SystemRegister::$both => msr!(value, $both_name),)*
                    SystemRegister::Count(counter) => match counter.index() {
                        $($n => msr!(value, "PMEVCNTR{n}_EL0", n = $n),)*
                        _ => msr!(value, "PMCCNTR_EL0"),
                    },
                    SystemRegister::Type(counter) => match counter.index() {
                        $($n => msr!(value, "PMEVTYPER{n}_EL0", n = $n),)*
                        _ => msr!(value, "PMCCFILTR_EL0"),
                    },
                    _ => {}
                }
                Ok(())
            }

            #[inline(always)]
            fn barrier(&mut self, barrier: Barrier) {
                crate::barrier::execute(barrier);
            }
        }
    };
}

registers! {
    read_only {
        CurrentEl = "CurrentEL",
        Midr = "MIDR_EL1",
        Mpidr = "MPIDR_EL1",
        IdAa64Pfr0 = "ID_AA64PFR0_EL1",
        IdAa64Dfr0 = "ID_AA64DFR0_EL1",
        IdAa64Dfr1 = "ID_AA64DFR1_EL1",
        IdPfr1 = "ID_PFR1_EL1",
        IdDfr0 = "ID_DFR0_EL1",
        Pmceid0 = "PMCEID0_EL0",
        Pmceid1 = "PMCEID1_EL0",
        Pmmir = "S3_0_C9_C14_6",
    }
    write_only {
        Pmswinc = "PMSWINC_EL0",
        Pmzr = "S3_3_C9_C13_4",
    }
    read_write {
        MdcrEl2 = "MDCR_EL2",
        MdcrEl3 = "S3_6_C1_C3_1",
        Pmcr = "PMCR_EL0",
        Pmcntenset = "PMCNTENSET_EL0",
        Pmcntenclr = "PMCNTENCLR_EL0",
        Pmovsset = "PMOVSSET_EL0",
        Pmovsclr = "PMOVSCLR_EL0",
        Pmintenset = "PMINTENSET_EL1",
        Pmintenclr = "PMINTENCLR_EL1",
        Pmselr = "PMSELR_EL0",
        Pmuserenr = "PMUSERENR_EL0",
        Pmicntr = "S3_3_C9_C4_0",
        Pmicfiltr = "S3_3_C9_C6_0",
    }
    event_counters {
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
    }
}

/// The Arm generic timer's virtual count, as the [`Clock`] that a CCI needs.
#[derive(Clone, Copy, Debug)]
pub struct GenericTimer {
    hz: NonZeroU32,
}

impl GenericTimer {
    /// The timer, or `None` if firmware has not set its frequency in `CNTFRQ_EL0` or has not
    /// started the system counter. At EL0 this traps unless the kernel allows access, as Linux does.
    pub fn new() -> Option<Self> {
        let timer = Self { hz: NonZeroU32::new(mrs!("CNTFRQ_EL0") as u32)? };
        crate::timing::is_running(timer).then_some(timer)
    }
}

impl Clock for GenericTimer {
    #[inline]
    fn now(&mut self) -> u64 {
        // The count may otherwise be read ahead of the accesses that it is meant to follow.
        ThisCore(()).barrier(Barrier::Instruction);
        mrs!("CNTVCT_EL0")
    }

    fn hz(&self) -> NonZeroU32 {
        self.hz
    }
}

impl From<GenericTimer> for FnClock {
    fn from(timer: GenericTimer) -> Self {
        // Reading the count does not need its rate.
        Self::new(timer.hz, || GenericTimer { hz: NonZeroU32::MIN }.now())
    }
}
