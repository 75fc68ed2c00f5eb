//! A target's memory, as a host reaches it.

/// Read-only access to a target's memory: through a debugger, a mapping or a dump.
pub trait TargetMemory {
    /// Why a read failed.
    type Error;

    /// Reads little-endian words from the 4-byte-aligned `address` upwards. Each word is read
    /// whole, and none before those of earlier calls. The target may be running.
    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Self::Error>;
}

impl<T: TargetMemory + ?Sized> TargetMemory for &mut T {
    type Error = T::Error;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Self::Error> {
        T::read_words(self, address, words)
    }
}
