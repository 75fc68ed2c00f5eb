//! Board support for QEMU's `virt` machine, at whichever exception level it starts.
#![no_std]

mod exceptions;
mod interrupts;

pub use exceptions::run_at_el0;
pub use interrupts::{Interrupt, every, init, on_interrupt, stop_interrupts};

use armv8_pmu::{PmuV3, ThisCore};

/// This core's PMU.
pub fn probe_pmu() -> PmuV3<ThisCore> {
    // SAFETY: there is no operating system, and each example uses one handle at a time.
    let core = unsafe { ThisCore::claim() };
    PmuV3::probe(core).expect("QEMU's CPUs have a PMUv3")
}

/// Runs exactly `2 * PASSES + 2` instructions.
#[inline(always)]
pub fn spin<const PASSES: u32>() {
    // SAFETY: it changes only its own register and the flags.
    unsafe {
        core::arch::asm!(
            "movz {left:w}, #{low}",
            "movk {left:w}, #{high}, lsl #16",
            "1: subs {left:w}, {left:w}, #1",
            "b.ne 1b",
            left = out(reg) _,
            low = const PASSES & 0xFFFF,
            high = const PASSES >> 16,
            options(nomem, nostack),
        );
    }
}
