//! Loads and stores of a ring's words.

use core::sync::atomic::Ordering::{Relaxed, Release};
#[cfg(not(all(test, loom)))]
pub(crate) use core::sync::atomic::{AtomicU32, fence};

#[cfg(all(test, loom))]
pub(crate) use loom::sync::atomic::{AtomicU32, fence};

#[inline]
pub(crate) fn load(word: &AtomicU32) -> u32 {
    word.load(Relaxed)
}

#[inline(always)]
pub(crate) fn store(word: &AtomicU32, value: u32) {
    word.store(value, Relaxed);
    #[cfg(all(test, not(loom)))]
    crate::reader::tests::note_store(word, value);
}

/// Stores `value` after every earlier store.
#[inline(always)]
pub(crate) fn store_last(word: &AtomicU32, value: u32) {
    word.store(value, Release);
    #[cfg(all(test, not(loom)))]
    crate::reader::tests::note_store(word, value);
}

/// Adds one. Only the holder of the ring's lock writes it.
#[inline]
pub fn count(word: &AtomicU32) {
    store(word, load(word).wrapping_add(1));
}
