//! What the benchmarks of both architectures share.
#![no_std]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pmu_traits::{Counters, PmuCounters, Snapshot};

/// Calls in each timed loop. On Cortex-M, that makes SysTick resolve a thousandth of an instruction.
pub const CALLS: u32 = 32_000;

/// The timed loop. Run with an empty `call`, it gives the cost to subtract.
#[inline(never)]
pub fn repeat(mut call: impl FnMut()) {
    for _ in 0..CALLS {
        call();
        // SAFETY: it is empty. It keeps the loop, and keeps the compiler from merging calls.
        unsafe { core::arch::asm!("", options(nostack, preserves_flags)) };
    }
}

/// One snapshot into memory, through the public API.
#[inline(never)]
pub fn snapshot<P: PmuCounters, const N: usize>(
    counters: &mut Counters<P, N>,
    into: &mut Snapshot<P::Value, N>,
) {
    assert!(counters.snapshot_into(into).is_ok());
}

/// RAM that stands in for a device, so that the real memory-mapped back end is what is timed.
pub struct RamDevice<const WORDS: usize>([AtomicU32; WORDS]);

impl<const WORDS: usize> RamDevice<WORDS> {
    /// All zeros.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; WORDS])
    }

    /// Its address, hidden from the optimiser.
    pub fn base(&self) -> usize {
        core::hint::black_box(self.0.as_ptr().expose_provenance())
    }

    /// Sets the register at `offset`.
    pub fn set(&self, offset: usize, value: u32) {
        self.0[offset / 4].store(value, Relaxed);
    }
}
