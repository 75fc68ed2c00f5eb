//! The barrier instructions, which every Arm profile spells alike.
#![allow(unsafe_code)]

use core::arch::asm;

use pmu_traits::access::Barrier;

#[inline]
pub(crate) fn execute(barrier: Barrier) {
    // SAFETY: barriers change no state. Without `nomem` they hold the compiler too.
    unsafe {
        match barrier {
            Barrier::Instruction => asm!("isb", options(nostack, preserves_flags)),
            Barrier::Data => asm!("dsb sy", options(nostack, preserves_flags)),
        }
    }
}
