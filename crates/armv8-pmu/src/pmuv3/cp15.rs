//! The AArch32 back end: coprocessor 15 of the core that runs the code.
#![allow(unsafe_code)]

use core::arch::asm;
use core::convert::Infallible;
use core::num::NonZeroU32;

use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess, fill_from_counters};
use pmu_traits::{Clock, Counter, unroll};

use super::fields::ID_DFR0;

// As on AArch64, none is `pure`, and the barriers are what holds memory accesses in place.
macro_rules! mrc {
    ($op1:literal, $crn:literal, $crm:expr, $op2:expr) => {{
        let value: u32;
        // SAFETY: reading a system register has no effect. One that is out of reach traps.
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
        // SAFETY: these control only monitoring and debug, which `claim`'s caller owns.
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

/// Runs `access` with IRQ and FIQ masked, so that no handler selects another counter between its
/// selection and its use.
#[inline(always)]
fn uninterrupted<T>(access: impl FnOnce() -> T) -> T {
    let found: u32;
    // SAFETY: masking only delays interrupts. Without `nomem`, `access` stays inside.
    unsafe { asm!("mrs {}, cpsr", "cpsid if", out(reg) found, options(nostack, preserves_flags)) };
    let output = access();
    // SAFETY: the masks are put back as they were. The mode is the present one, which Hyp mode too
    // may write, and MSR leaves the Thumb bit alone.
    unsafe { asm!("msr cpsr_c, {}", in(reg) found, options(nostack, preserves_flags)) };
    output
}

/// Points PMXEVTYPER and PMXEVCNTR at `counter`.
#[inline]
fn select(counter: usize) {
    mcr!(counter, 0, 9, 12, 5);
    crate::barrier::execute(Barrier::Instruction);
}

/// Selects `counter`, stores its value as a little-endian `u64`, and returns the next place. The
/// compiler would take two instructions for each store.
///
/// # Safety
///
/// `at` is aligned and may be written.
#[inline]
unsafe fn store_count(counter: usize, mut at: *mut u64) -> *mut u64 {
    select(counter);
    // SAFETY: reading has no effect, and the caller vouched for the eight bytes.
    unsafe {
        asm!(
            "mrc p15, 0, r2, c9, c13, 2",
            "strd r2, r3, [{at}], #8",
            at = inout(reg) at,
            out("r2") _,
            in("r3") 0,
            options(nostack, preserves_flags),
        );
    }
    at
}

/// Makes `$access` on a selected `$counter`.
macro_rules! selected {
    ($counter:expr, $access:expr) => {
        uninterrupted(|| {
            select($counter.index());
            $access
        })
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
#[inline]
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
                Ok(match register {
                    $($input => mrc!$input_at,)*
                    $($both => mrc!($op1, $crn, $crm, $op2),)*
                    CurrentEl => current_level(),
                    Pmceid0 if self.has_upper_ids => mrc!(0, 9, 12, 6) | mrc!(0, 9, 14, 4) << 32,
                    Pmceid1 if self.has_upper_ids => mrc!(0, 9, 12, 7) | mrc!(0, 9, 14, 5) << 32,
                    Pmceid0 => mrc!(0, 9, 12, 6),
                    Pmceid1 => mrc!(0, 9, 12, 7),
                    Count(Counter::CYCLES) => mrc!(0, 9, 13, 0),
                    Count(counter) if self.selects => selected!(counter, mrc!(0, 9, 13, 2)),
                    Type(counter) if self.selects => selected!(counter, mrc!(0, 9, 13, 1)),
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
                    Count(Counter::CYCLES) => mcr!(value, 0, 9, 13, 0),
                    Count(counter) if self.selects => selected!(counter, mcr!(value, 0, 9, 13, 2)),
                    Type(counter) if self.selects => selected!(counter, mcr!(value, 0, 9, 13, 1)),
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

            #[inline]
            fn read_event_counters(
                &mut self,
                values: &mut [u64],
            ) -> Result<(), (Counter, Infallible)> {
                if self.selects && cfg!(target_endian = "little") {
                    let (count, mut at) = (values.len(), values.as_mut_ptr());
                    uninterrupted(#[inline(always)] || {
                        unroll!(index below count, [$($n)*] => {
                            // SAFETY: `at` starts at `values`, and has passed fewer than it holds.
                            at = unsafe { store_count(index, at) };
                        });
                    });
                    Ok(())
                } else {
                    fill_from_counters(values, #[inline(always)] |counter| {
                        self.read(SystemRegister::Count(counter)).map_err(|never| (counter, never))
                    })
                }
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
    /// The timer, or `None` if the core has none or firmware has not set `CNTFRQ` or started the
    /// system counter. In User mode, where asking would trap, it is `None` too.
    #[inline]
    pub fn new() -> Option<Self> {
        let present =
            current_level() != 0 && super::fields::ID_PFR1::GENTIMER.read(mrc!(0, 0, 1, 1)) != 0;
        let timer =
            Self { hz: NonZeroU32::new(if present { mrc!(0, 14, 0, 0) as u32 } else { 0 })? };
        crate::timing::is_running(timer).then_some(timer)
    }
}

impl Clock for Cp15Timer {
    #[inline]
    fn now(&mut self) -> u64 {
        // The count may otherwise be read ahead of the accesses that it is meant to follow.
        crate::barrier::execute(Barrier::Instruction);
        let (low, high): (u32, u32);
        // SAFETY: reading the count has no effect. `new` found the timer.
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

impl From<Cp15Timer> for pmu_traits::FnClock {
    fn from(timer: Cp15Timer) -> Self {
        // Reading the count does not need its rate.
        Self::new(timer.hz, || Cp15Timer { hz: NonZeroU32::MIN }.now())
    }
}
