//! Writes one record into words that follow each other, and works out its check on the way.
#![allow(unsafe_code)]

use super::words::{AtomicU32, store};
use crate::format::{Check, Header};

/// A record that is being written. Words that do not fit are left out, and it then fails its check.
pub(crate) struct Cursor {
    next: *const AtomicU32,
    /// How far `next` lies past the header. It is often a constant, and then takes no register.
    length: usize,
    /// No more than the words from `next` on that belong to the record.
    left: usize,
    check: Check,
}

impl Cursor {
    /// A record whose header is the first of `words`.
    #[inline]
    pub fn new(words: &'static [AtomicU32]) -> Option<Self> {
        let (next, left) = (words.as_ptr().wrapping_add(1), words.len().checked_sub(1)?);
        Some(Self { next, length: 1, left, check: Check::START })
    }

    #[inline(always)]
    pub fn put(&mut self, word: u32) {
        if let Some(left) = self.left.checked_sub(1) {
            // SAFETY: `left` shows that the word is one of those given to `new`.
            store(unsafe { &*self.next }, word);
            (self.next, self.length, self.left) =
                (self.next.wrapping_add(1), self.length + 1, left);
        }
        self.add(word);
    }

    /// The compiler never merges atomic stores by itself.
    #[inline(always)]
    pub fn put_pair(&mut self, first: u32, second: u32) {
        #[cfg(cortex_m_mainline)]
        if let Some(left) = self.left.checked_sub(2) {
            // SAFETY: `left` shows that both words were given to `new`. STRD is an aligned store
            // to each, which is all that a relaxed atomic store is.
            unsafe {
                core::arch::asm!(
                    "strd {}, {}, [{}], #8",
                    in(reg) first,
                    in(reg) second,
                    inout(reg) self.next,
                    options(nostack, preserves_flags),
                );
            }
            (self.length, self.left) = (self.length + 2, left);
            self.add(first);
            return self.add(second);
        }
        self.put(first);
        self.put(second);
    }

    /// Puts words that stay in registers.
    #[inline(always)]
    pub fn put_each(&mut self, words: &[u32]) {
        pmu_traits::unroll!(pair below words.len().div_ceil(2) => {
            match words.get(2 * pair..).unwrap_or_default() {
                [first, second, ..] => self.put_pair(*first, *second),
                [last] => self.put(*last),
                [] => {}
            }
        });
    }

    /// The same if they are `wanted`. They use up their room either way, so that the compiler
    /// still knows how much is left.
    #[inline(always)]
    pub fn put_each_if(&mut self, wanted: bool, words: &[u32]) {
        let left = self.left.saturating_sub(words.len());
        if wanted {
            self.put_each(words);
        }
        self.left = left;
    }

    /// Puts any number of words from memory.
    #[inline(never)]
    pub fn put_all(&mut self, words: &[u32]) {
        let words = words.get(..self.left).unwrap_or(words);
        (self.length, self.left) = (self.length + words.len(), self.left - words.len());
        // A copy stays in registers.
        let mut own = Self { length: 0, ..*self };
        #[cfg(cortex_m_mainline)]
        let words = {
            let (rows, rest) = words.as_chunks::<4>();
            let core::ops::Range { start: mut from, end } = rows.as_ptr_range();
            while from != end {
                let [a, b, c, d]: [u32; 4];
                // SAFETY: `from` is one of the `rows`, and the record has room for `words`. STM
                // is an aligned store to each word.
                unsafe {
                    core::arch::asm!(
                        "ldm {}!, {{r2-r5}}",
                        "stm {}!, {{r2-r5}}",
                        inout(reg) from,
                        inout(reg) own.next,
                        out("r2") a, out("r3") b, out("r4") c, out("r5") d,
                        options(nostack, preserves_flags),
                    );
                }
                own.add(a);
                own.add(b);
                own.add(c);
                own.add(d);
            }
            // SAFETY: `from` has passed every row, and so points at the `rest`.
            unsafe { core::slice::from_raw_parts(from.cast::<u32>(), rest.len()) }
        };
        for &word in words {
            pmu_traits::driver::keep_rolled();
            own.left = 1;
            own.put(word);
        }
        (self.next, self.check) = (own.next, own.check);
    }

    /// The compiler would otherwise leave the check to the end, and spill every word to do so.
    #[inline(always)]
    fn add(&mut self, word: u32) {
        self.check.add(word);
        #[cfg(target_arch = "arm")]
        // SAFETY: the block is empty.
        unsafe {
            core::arch::asm!(
                "/* {} */",
                inout(reg) self.check.0,
                options(nomem, nostack, preserves_flags),
            );
        }
    }

    #[inline]
    pub fn seal(&self, header: Header) {
        // SAFETY: `next` has moved `length` words from the first of those given to `new`.
        store(unsafe { &*self.next.sub(self.length) }, self.check.seal(header).0);
    }
}
