//! Keeps other writers out of a ring.
#![allow(unsafe_code)]

use core::marker::PhantomData;

/// Proof that no other code on this core can run.
#[derive(Clone, Copy, Debug)]
pub struct Exclusive<'a>(PhantomData<&'a *const ()>);

/// Runs `write` with this core's interrupts masked.
///
/// On Cortex-M and bare-metal AArch64 that takes three instructions, inline, and needs privileged
/// code. Elsewhere, or with the `critical-section` feature, it uses that crate. A ring is made of
/// atomics, so a writer that gets past the mask, such as an NMI, damages records and nothing else,
/// and the decoder reports them.
#[inline(always)]
pub fn exclusively<R>(write: impl FnOnce(Exclusive<'_>) -> R) -> R {
    masked(
        #[inline(always)]
        || write(Exclusive(PhantomData)),
    )
}

#[cfg(all(cortex_m, not(feature = "critical-section")))]
#[inline(always)]
fn masked<R>(work: impl FnOnce() -> R) -> R {
    use core::arch::asm;
    let primask: u32;
    // SAFETY: masking is always sound. Without `nomem`, no access moves out past either block.
    unsafe {
        asm!("mrs {}, PRIMASK", "cpsid i", out(reg) primask, options(nostack, preserves_flags))
    };
    let output = work();
    // SAFETY: this puts back the mask that was found, so an outer critical section stays closed.
    unsafe { asm!("msr PRIMASK, {}", in(reg) primask, options(nostack, preserves_flags)) };
    output
}

#[cfg(all(target_arch = "aarch64", target_os = "none", not(feature = "critical-section")))]
#[inline(always)]
fn masked<R>(work: impl FnOnce() -> R) -> R {
    use core::arch::asm;
    let daif: u64;
    // SAFETY: masking is always sound. Without `nomem`, no access moves out past either block.
    unsafe {
        asm!("mrs {}, DAIF", "msr DAIFSet, #3", out(reg) daif, options(nostack, preserves_flags))
    };
    let output = work();
    // SAFETY: this puts back the masks that were found, so an outer critical section stays closed.
    unsafe { asm!("msr DAIF, {}", in(reg) daif, options(nostack, preserves_flags)) };
    output
}

#[cfg(any(
    feature = "critical-section",
    not(any(cortex_m, all(target_arch = "aarch64", target_os = "none")))
))]
#[inline(always)]
fn masked<R>(work: impl FnOnce() -> R) -> R {
    critical_section::with(|_| work())
}
