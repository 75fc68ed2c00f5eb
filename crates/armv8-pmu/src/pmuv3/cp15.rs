//! The AArch32 back end: coprocessor 15 of the core that runs the code.
#![allow(unsafe_code)]

use core::arch::asm;
use core::convert::Infallible;
use core::num::NonZeroU32;

use pmu_traits::Clock;
use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};

use super::fields::ID_DFR0;

// As on AArch64, none is `pure`, and the barriers are what holds memory accesses in place.
macro_rules! mrc {
    ($op1:literal, $crn:literal, $crm:expr, $op2:expr) => {{
        let value: u32;
        // SAFETY: reading a system register has no effect; the caller vouched that it exists.
        unsafe {
            asm!(
                concat!("mrc p15, ", $op1, ", {value}, c", $crn, ", c{crm}, {op2}"),
                value = out(reg) value,
                crm = const $crm,
                op2 = const $op2,
                options(nomem, nostack, preserves_flags),
            );
        }
        u64::from(value)
    }};
}

macro_rules! mcr {
    ($value:expr, $op1:literal, $crn:literal, $crm:expr, $op2:expr) => {{
        // SAFETY: these registers control only monitoring, and `claim`'s caller owns that.
        unsafe {
            asm!(
                concat!("mcr p15, ", $op1, ", {value}, c", $crn, ", c{crm}, {op2}"),
                value = in(reg) $value as u32,
                crm = const $crm,
                op2 = const $op2,
                options(nomem, nostack, preserves_flags),
            );
        }
    }};
}

/// Accesses PMXEVTYPER (1) or PMXEVCNTR (2) of one counter. Interrupts are masked from selecting
/// it until the access, so that no handler can select another in between.
macro_rules! selected {
    ($instruction:literal, $op2:literal, $counter:expr, $($operand:tt)+) => {
        // SAFETY: as for `mrc!` and `mcr!`. The interrupt masks are put back as they were.
        unsafe {
            asm!(
                "mrs {masks}, cpsr",
                "cpsid if",
                "mcr p15, 0, {counter}, c9, c12, 5",
                "isb",
                concat!($instruction, " p15, 0, {value}, c9, c13, ", $op2),
                "msr cpsr_c, {masks}",
                masks = out(reg) _,
                counter = in(reg) $counter,
                value = $($operand)+,
                options(nomem, nostack, preserves_flags),
            )
        }
    };
}

/// The system registers of the core that runs the code, in AArch32 state, for an
/// [`Aarch32Pmu`](crate::Aarch32Pmu).
///
/// Each answers to the name of its AArch64 counterpart. One that has none reads zero and ignores
/// writes.
#[derive(Debug)]
pub struct Cp15 {
    /// PMUv2 reaches an event counter only through PMSELR.
    selects: bool,
    /// From v3p1, the upper halves of PMCEID0 and PMCEID1 are registers of their own.
    has_upper_ids: bool,
}

impl Cp15 {
    /// Vouches for owning this core's PMU.
    ///
    /// # Safety
    ///
    /// The code runs in a privileged mode of an A- or R-profile core, and no operating system or
    /// other code relies on the PMU's state. Each register that this value is asked to access
    /// exists in that mode, which the driver sees to.
    #[inline]
    pub unsafe fn claim() -> Self {
        let version = ID_DFR0::PERFMON.read(mrc!(0, 0, 1, 2));
        Self { selects: version < 3, has_upper_ids: version > 3 }
    }
}

/// What `CurrentEL` would hold.
#[inline(always)]
fn current_level() -> u64 {
    const USER: u32 = 0x10;
    const HYP: u32 = 0x1A;
    let cpsr: u32;
    // SAFETY: reading the status register has no effect.
    unsafe { asm!("mrs {}, cpsr", out(reg) cpsr, options(nomem, nostack, preserves_flags)) };
    match cpsr & 0x1F {
        USER => 0,
        HYP => 2 << 2,
        _ => 1 << 2,
    }
}

macro_rules! registers {
    (
        read_only { $($input:ident = $input_at:tt,)* }
        read_write { $($both:ident = ($op1:literal, $crn:literal, $crm:literal, $op2:literal),)* }
        event_counters { $($n:literal)* }
    ) => {
        impl SystemRegisterAccess for Cp15 {
            type Error = Infallible;

            #[inline(always)]
            fn read(&mut self, register: SystemRegister) -> Result<u64, Infallible> {
                use SystemRegister::*;
                let value: u32;
                Ok(match register {
                    $($input => mrc!$input_at,)*
                    $($both => mrc!($op1, $crn, $crm, $op2),)*
                    CurrentEl => current_level(),
                    Pmceid0 if self.has_upper_ids => mrc!(0, 9, 12, 6) | mrc!(0, 9, 14, 4) << 32,
                    Pmceid1 if self.has_upper_ids => mrc!(0, 9, 12, 7) | mrc!(0, 9, 14, 5) << 32,
                    Pmceid0 => mrc!(0, 9, 12, 6),
                    Pmceid1 => mrc!(0, 9, 12, 7),
                    Count(pmu_traits::Counter::CYCLES) => mrc!(0, 9, 13, 0),
                    Count(counter) if self.selects => {
                        selected!("mrc", 2, counter.index(), lateout(reg) value);
                        value.into()
                    }
                    Type(counter) if self.selects => {
                        selected!("mrc", 1, counter.index(), lateout(reg) value);
                        value.into()
                    }
                    Count(counter) => match counter.index() {
                        $($n => mrc!(0, 14, 8 + $n / 8, $n % 8),)*
                        _ => 0,
                    },
                    Type(counter) => match counter.index() {
                        $($n => mrc!(0, 14, 12 + $n / 8, $n % 8),)*
                        _ => mrc!(0, 14, 15, 7),
                    },
                    _ => 0,
                })
            }

            #[inline(always)]
            fn write(&mut self, register: SystemRegister, value: u64) -> Result<(), Infallible> {
                use SystemRegister::*;
                match register {
                    $($both => mcr!(value, $op1, $crn, $crm, $op2),)*
                    Pmswinc => mcr!(value, 0, 9, 12, 4),
                    Count(pmu_traits::Counter::CYCLES) => mcr!(value, 0, 9, 13, 0),
                    Count(counter) if self.selects => {
                        selected!("mcr", 2, counter.index(), in(reg) value as u32);
                    }
                    Type(counter) if self.selects => {
                        selected!("mcr", 1, counter.index(), in(reg) value as u32);
                    }
                    Count(counter) => match counter.index() {
                        $($n => mcr!(value, 0, 14, 8 + $n / 8, $n % 8),)*
                        _ => {}
                    },
                    Type(counter) => match counter.index() {
                        $($n => mcr!(value, 0, 14, 12 + $n / 8, $n % 8),)*
                        _ => mcr!(value, 0, 14, 15, 7),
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
        Midr = (0, 0, 0, 0),
        Mpidr = (0, 0, 0, 5),
        IdPfr1 = (0, 0, 1, 1),
        IdDfr0 = (0, 0, 1, 2),
        Pmmir = (0, 9, 14, 6),
    }
    read_write {
        MdcrEl2 = (4, 1, 1, 1),
        Pmcr = (0, 9, 12, 0),
        Pmcntenset = (0, 9, 12, 1),
        Pmcntenclr = (0, 9, 12, 2),
        Pmovsclr = (0, 9, 12, 3),
        Pmselr = (0, 9, 12, 5),
        Pmuserenr = (0, 9, 14, 0),
        Pmintenset = (0, 9, 14, 1),
        Pmintenclr = (0, 9, 14, 2),
        Pmovsset = (0, 9, 14, 3),
    }
    event_counters {
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
    }
}

/// The Arm generic timer's virtual count in AArch32 state, as a [`Clock`].
#[derive(Clone, Copy, Debug)]
pub struct Cp15Timer {
    hz: NonZeroU32,
}

impl Cp15Timer {
    /// The timer, or `None` if the core has none or firmware has not set `CNTFRQ`. Call it in a
    /// privileged mode of an A- or R-profile core.
    #[inline]
    pub fn new() -> Option<Self> {
        let present = super::fields::ID_PFR1::GENTIMER.read(mrc!(0, 0, 1, 1)) != 0;
        NonZeroU32::new(if present { mrc!(0, 14, 0, 0) as u32 } else { 0 }).map(|hz| Self { hz })
    }
}

impl Clock for Cp15Timer {
    #[inline(always)]
    fn now(&mut self) -> u64 {
        // The count may otherwise be read ahead of the accesses that it is meant to follow.
        crate::barrier::execute(Barrier::Instruction);
        let (low, high): (u32, u32);
        // SAFETY: reading the count has no effect, and `new` found the timer.
        unsafe {
            asm!(
                "mrrc p15, 1, {}, {}, c14",
                out(reg) low,
                out(reg) high,
                options(nomem, nostack, preserves_flags),
            );
        }
        u64::from(high) << 32 | u64::from(low)
    }

    fn hz(&self) -> NonZeroU32 {
        self.hz
    }
}
