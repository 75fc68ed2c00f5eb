//! A program whose three functions take 60%, 30% and 10% of its instructions.
#![no_std]

pub mod checks;
mod saved;
pub mod tour;

pub use saved::Saved;

use core::hint::black_box;

/// About how many instructions [`iteration`] runs.
pub const ITERATION: u32 = 100_000;

/// Runs exactly `2 * PASSES + 2` instructions.
#[inline(always)]
pub fn spin<const PASSES: u32>() {
    // SAFETY: it changes only its own register and the flags.
    unsafe {
        #[cfg(target_arch = "aarch64")]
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
        #[cfg(target_arch = "arm")]
        core::arch::asm!(
            "movw {left}, #{low}",
            "movt {left}, #{high}",
            "1: subs {left}, {left}, #1",
            "bne 1b",
            left = out(reg) _,
            low = const PASSES & 0xFFFF,
            high = const PASSES >> 16,
            options(nomem, nostack),
        );
    }
}

/// 60,000 instructions. [`iteration`] calls it.
#[inline(never)]
pub extern "C" fn heavy() {
    spin::<29_999>();
}

/// 30,000 instructions. [`middleman`] calls it.
#[inline(never)]
pub extern "C" fn medium() {
    spin::<14_999>();
}

/// 10,000 instructions, in a function with no frame record. [`middleman`] calls it.
// SAFETY: it changes only its first argument's register and the flags, and returns.
#[unsafe(naked)]
pub extern "C" fn light() {
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!("mov w0, #4999", "1: subs w0, w0, #1", "b.ne 1b", "ret");
    #[cfg(target_arch = "arm")]
    core::arch::naked_asm!("movw r0, #4999", "1: subs r0, r0, #1", "bne 1b", "bx lr");
}

// Each `black_box` keeps the call before it from becoming a jump, which would leave no frame.
#[inline(never)]
fn middleman() {
    medium();
    light();
    black_box(());
}

/// One pass of the program.
#[inline(never)]
pub fn iteration() {
    heavy();
    middleman();
    black_box(());
}
