//! The memory-mapped back end.
#![allow(unsafe_code)]

use core::convert::Infallible;

use super::RegisterAccess;

/// Device registers at a fixed address, reached with volatile accesses and never a reference.
#[derive(Debug)]
pub struct Mmio {
    base: *mut u32,
}

// SAFETY: device registers are not tied to a thread, and no access to them breaks memory safety.
unsafe impl Send for Mmio {}

impl Mmio {
    /// Vouches for a device at `base`.
    ///
    /// # Safety
    ///
    /// `base` is 4-byte aligned and mapped as device memory, and every offset that this value is
    /// asked to access is a register that may be read and written without breaking memory safety.
    /// For a driver of this family, that means the base address of the device that it drives.
    pub const unsafe fn new(base: usize) -> Self {
        Self { base: base as *mut u32 }
    }

    #[inline]
    fn register(&self, offset: usize) -> *mut u32 {
        self.base.wrapping_byte_add(offset)
    }
}

impl RegisterAccess for Mmio {
    type Error = Infallible;

    #[inline]
    fn read(&mut self, offset: usize) -> Result<u32, Infallible> {
        // SAFETY: the caller of `new` vouched for every offset passed here.
        Ok(unsafe { self.register(offset).read_volatile() })
    }

    #[inline]
    fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
        // SAFETY: the caller of `new` vouched for every offset passed here.
        unsafe { self.register(offset).write_volatile(value) };
        Ok(())
    }

    #[inline]
    fn barrier(&mut self) {
        complete_accesses();
    }
}

#[inline]
pub(crate) fn complete_accesses() {
    #[cfg(any(target_arch = "aarch64", all(target_arch = "arm", target_os = "none")))]
    // SAFETY: DSB changes no state. Without `nomem` it also holds the compiler's accesses in place.
    unsafe {
        core::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "aarch64", all(target_arch = "arm", target_os = "none"))))]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}
