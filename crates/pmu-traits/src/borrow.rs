//! Measuring with a PMU that belongs to other software.

use crate::{PmuCounters, PmuResult};

/// A driver whose PMU can be left as it was found, as a debugger must leave the firmware's.
pub trait Borrowable: PmuCounters {
    /// The registers that a measurement overwrites, and that the driver does not itself put back.
    type Saved;

    /// Whether other software is counting with what a measurement would overwrite.
    fn is_in_use(&mut self) -> PmuResult<bool, Self>;

    /// Reads those registers. Call it before the measurement begins.
    fn save_registers(&mut self) -> PmuResult<Self::Saved, Self>;

    /// Writes them back. Call it after [`release`](PmuCounters::release).
    fn restore_registers(&mut self, saved: &Self::Saved) -> PmuResult<(), Self>;
}

/// Up to `N` registers and their values, in the order in which they are written back.
#[derive(Clone, Debug)]
pub struct SavedRegisters<R, const N: usize>([Option<(R, u32)>; N]);

impl<R: Copy, const N: usize> SavedRegisters<R, N> {
    /// Reads each of `registers`, of which there are at most `N`.
    pub fn read<E>(
        registers: impl Iterator<Item = R>,
        mut read: impl FnMut(R) -> Result<u32, E>,
    ) -> Result<Self, E> {
        let mut saved = [None; N];
        for (place, register) in saved.iter_mut().zip(registers) {
            *place = Some((register, read(register)?));
        }
        Ok(Self(saved))
    }

    /// Writes each back.
    pub fn write<E>(&self, mut write: impl FnMut(R, u32) -> Result<(), E>) -> Result<(), E> {
        self.0.iter().flatten().try_for_each(|&(register, value)| write(register, value))
    }
}
