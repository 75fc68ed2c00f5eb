//! The back end for firmware that already owns its registers as `volatile_register::RW<u32>`.
#![allow(unsafe_code)]

use volatile_register::RW;

use super::RegisterAccess;

/// A device's registers as one slice of `RW<u32>` that starts at its base address.
///
/// Prefer [`Mmio`](super::Mmio): Rust does not guarantee that references to device memory are
/// never read speculatively.
pub struct VolatileBlock<'a> {
    registers: &'a [RW<u32>],
}

// SAFETY: `RW` is not `Sync` because two threads could race on it, and `new` rules out other users.
unsafe impl Send for VolatileBlock<'_> {}

/// An access that is misaligned or past the end of a [`VolatileBlock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("offset {offset:#x} is not a register in the {bytes:#x}-byte block; pass the whole block")]
pub struct OutsideBlock {
    /// The offset that was asked for.
    pub offset: usize,
    /// The size of the block.
    pub bytes: usize,
}

impl<'a> VolatileBlock<'a> {
    /// Vouches for `registers`.
    ///
    /// # Safety
    ///
    /// No write made through this value can break memory safety, which holds when a driver of this
    /// family is given the block of the device that it drives. No other thread uses the registers
    /// that this value accesses.
    pub const unsafe fn new(registers: &'a [RW<u32>]) -> Self {
        Self { registers }
    }

    #[inline]
    fn register(&self, offset: usize) -> Result<&RW<u32>, OutsideBlock> {
        self.registers
            .get(offset / 4)
            .filter(|_| offset.is_multiple_of(4))
            .ok_or(OutsideBlock { offset, bytes: size_of_val(self.registers) })
    }
}

impl RegisterAccess for VolatileBlock<'_> {
    type Error = OutsideBlock;

    #[inline]
    fn read(&mut self, offset: usize) -> Result<u32, OutsideBlock> {
        Ok(self.register(offset)?.read())
    }

    #[inline]
    fn write(&mut self, offset: usize, value: u32) -> Result<(), OutsideBlock> {
        let register = self.register(offset)?;
        // SAFETY: the caller of `new` vouched for writes to this block.
        unsafe { register.write(value) };
        Ok(())
    }

    #[inline]
    fn barrier(&mut self) {
        super::mmio::complete_accesses();
    }
}
