//! A total that a debugger can read in place.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

/// 64 bits as two words, for targets with no wider atomics. It stops at its largest value.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Total([AtomicU32; 2]);

impl Total {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; 2])
    }

    #[inline]
    pub fn get(&self) -> u64 {
        u64::from(self.0[1].load(Relaxed)) << 32 | u64::from(self.0[0].load(Relaxed))
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0[0].store(value as u32, Relaxed);
        self.0[1].store((value >> 32) as u32, Relaxed);
    }

    #[inline]
    pub fn add_one(&self) {
        match self.0[0].load(Relaxed).checked_add(1) {
            Some(low) => self.0[0].store(low, Relaxed),
            None => self.add(1),
        }
    }

    #[inline(never)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().saturating_add(amount));
    }
}
