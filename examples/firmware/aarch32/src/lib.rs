//! Board support for QEMU's `virt` machine in AArch32 state, in Supervisor or Hyp mode. An image
//! supplies `#[unsafe(no_mangle)] extern "C" fn main() -> !`.
#![no_std]

use core::num::NonZeroU32;

use armv8_pmu::{Aarch32Pmu, Cp15, Cp15Timer, Timing};
pub use workload::spin;

/// This core's PMU.
pub type Pmu = Aarch32Pmu<Cp15, Cp15Timer>;

/// With `-icount shift=0`, a cycle takes a nanosecond.
const CORE_HZ: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

// Every exception ends the run, so one table serves as VBAR and HVBAR.
core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    ".balign 32",
    "2: .rept 8",
    "b 3f",
    ".endr",
    "3: ldr sp, =_stack_top",
    "b {unexpected}",
    "_start: adr r0, 2b",
    "mcr p15, 0, r0, c12, c0, 0",
    "mrs r1, cpsr",
    "and r1, r1, #0x1F",
    "cmp r1, #0x1A",
    "mcreq p15, 4, r0, c12, c0, 0",
    "ldr sp, =_stack_top",
    "b main",
    unexpected = sym unexpected,
);

extern "C" fn unexpected() -> ! {
    panic!("an undefined instruction, or another exception");
}

/// Probes this core's PMU.
pub fn probe_pmu() -> Pmu {
    let clock = Cp15Timer::new().expect("QEMU sets the timer's frequency");
    // SAFETY: there is no operating system, and each example uses one handle at a time.
    let core = unsafe { Cp15::claim() };
    Aarch32Pmu::probe(core, Timing { clock, max_core_hz: CORE_HZ }).expect("QEMU's CPUs have a PMU")
}
