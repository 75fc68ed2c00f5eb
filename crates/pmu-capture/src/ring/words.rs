//! Loads and stores of a ring's words, and hints that keep them few.
#![allow(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;
#[cfg(not(all(test, loom)))]
pub(crate) use core::sync::atomic::{AtomicU32, fence};

#[cfg(all(test, loom))]
pub(crate) use loom::sync::atomic::{AtomicU32, fence};

#[inline(always)]
pub(crate) fn load(word: &AtomicU32) -> u32 {
    word.load(Relaxed)
}

#[inline(always)]
pub(crate) fn store(word: &AtomicU32, value: u32) {
    word.store(value, Relaxed);
    #[cfg(all(test, not(loom)))]
    crate::reader::tests::note_store(word, value);
}

/// Stores the words at `index` and after it. The compiler never merges atomic stores by itself.
#[inline(always)]
pub(crate) fn store_pair(words: &[AtomicU32], index: usize, values: [u32; 2]) {
    let Some([first, second, ..]) = words.get(index..) else { return };
    #[cfg(cortex_m_mainline)]
    macro_rules! in_one_instruction_at {
        ($($index:literal)*) => {$(
            if index == $index {
                // SAFETY: both words are in `words`. STRD is an aligned store to each, which is all
                // that a relaxed atomic store is.
                return unsafe {
                    core::arch::asm!(
                        "strd {}, {}, [{}, #{}]",
                        in(reg) values[0],
                        in(reg) values[1],
                        in(reg) words.as_ptr(),
                        const 4 * $index,
                        options(nostack, preserves_flags),
                    )
                };
            }
        )*};
    }
    #[cfg(cortex_m_mainline)]
    in_one_instruction_at!(2 4 6 8 10 12);
    store(first, values[0]);
    store(second, values[1]);
}

/// Makes the compiler work `value` out here. It would otherwise leave a record's check to the end,
/// and spill every word to the stack to do so.
#[inline(always)]
pub(crate) fn settled(value: u32) -> u32 {
    opaque(value as usize) as u32
}

/// The same for an address, which the compiler would otherwise keep as a base and an index.
#[inline(always)]
pub(crate) fn settled_place(words: &[AtomicU32]) -> &[AtomicU32] {
    // SAFETY: `opaque` returns the address as it is.
    unsafe { core::slice::from_raw_parts(words.as_ptr().map_addr(opaque), words.len()) }
}

#[inline(always)]
fn opaque(value: usize) -> usize {
    #[cfg(target_arch = "arm")]
    let value = {
        let mut value = value;
        // SAFETY: the block is empty.
        unsafe {
            core::arch::asm!("/* {} */", inout(reg) value, options(nomem, nostack, preserves_flags))
        };
        value
    };
    value
}
