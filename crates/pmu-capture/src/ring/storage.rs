//! The ring's memory, and the order in which it is written.
#![allow(unsafe_code)]

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, fence};

use super::{Exclusive, Keep};
use crate::format::{Check, Header};

/// The fewest words that a ring can have.
pub const MIN_WORDS: usize = 128;
/// The most, which is 64 MiB.
pub const MAX_WORDS: usize = 1 << 24;

/// The longest record that is written in place, without wrapping each word's index.
pub(crate) const IN_PLACE_WORDS: usize = 64;

/// The words before a ring's records. Positions count words since the start, modulo 2^32.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Control<W = AtomicU32> {
    pub magic: [W; 2],
    pub version: W,
    pub flags: W,
    pub core: W,
    pub clock_hz: W,
    pub words: W,
    /// Samples and spans offered so far.
    pub samples: W,
    pub spans: W,
    /// Records that found no room.
    pub refused: W,
    /// The end of the last whole record.
    pub head: W,
    /// The end of the record being written.
    pub claim: W,
    /// How far a drain has read.
    pub tail: W,
    /// One bit for each source number in use.
    pub sources: W,
    reserved: [W; 2],
}

impl Control<u32> {
    pub const WORDS: usize = size_of::<Self>() / 4;

    pub fn from_words(words: [u32; 16]) -> Self {
        let [
            m0,
            m1,
            version,
            flags,
            core,
            clock_hz,
            words,
            samples,
            spans,
            refused,
            head,
            claim,
            tail,
            sources,
            ..,
        ] = words;
        let (magic, reserved) = ([m0, m1], [0; 2]);
        Self {
            magic,
            version,
            flags,
            core,
            clock_hz,
            words,
            samples,
            spans,
            refused,
            head,
            claim,
            tail,
            sources,
            reserved,
        }
    }
}

/// A ring of `WORDS` 32-bit words, a power of two from 128 upwards, and 320 bytes more.
///
/// Declare it with [`ring!`](crate::ring!), so that a host finds it by name. It is all zeros until
/// it is opened, so it takes no flash.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Ring<const WORDS: usize> {
    control: [AtomicU32; Control::WORDS],
    words: [AtomicU32; WORDS],
    /// Takes the end of a record that was written in place past the last word.
    spill: [AtomicU32; IN_PLACE_WORDS],
}

/// Declares a [`Ring`] as a `static` whose symbol, `PMU_RING_` and its name, a host looks for.
///
/// ```
/// pmu_capture::ring!(static RING: 4096 words);
/// ```
#[macro_export]
macro_rules! ring {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $words:tt words) => {
        $(#[$attribute])*
        #[unsafe(export_name = concat!("PMU_RING_", stringify!($name)))]
        $visibility static $name: $crate::Ring<$words> = $crate::Ring::new();
    };
}

impl<const WORDS: usize> Ring<WORDS> {
    /// An empty ring.
    pub const fn new() -> Self {
        const {
            assert!(
                WORDS.is_power_of_two() && WORDS >= MIN_WORDS && WORDS <= MAX_WORDS,
                "a ring has a power of two of words, from 128 to 2^24"
            );
        }
        Self {
            control: [const { AtomicU32::new(0) }; Control::WORDS],
            words: [const { AtomicU32::new(0) }; WORDS],
            spill: [const { AtomicU32::new(0) }; IN_PLACE_WORDS],
        }
    }

    #[inline(always)]
    pub(crate) fn storage(&'static self, keep: Keep, clean: Option<fn(usize, usize)>) -> Storage {
        Storage {
            base: core::ptr::from_ref(self).cast(),
            mask: WORDS as u32 - 1,
            plain_end: if clean.is_some() { 0 } else { WORDS as u32 },
            keep,
            clean,
        }
    }
}

impl<const WORDS: usize> Default for Ring<WORDS> {
    fn default() -> Self {
        Self::new()
    }
}

/// A `&'static Ring` of any size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Storage {
    base: *const AtomicU32,
    /// The number of words, less one.
    mask: u32,
    /// A record that ends at or below this index needs neither wrapping nor cleaning.
    plain_end: u32,
    keep: Keep,
    clean: Option<fn(usize, usize)>,
}

// SAFETY: it stands for a shared reference to atomics that live for ever.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

#[inline(always)]
pub(crate) fn load(word: &AtomicU32) -> u32 {
    word.load(Relaxed)
}

#[inline(always)]
pub(crate) fn store(word: &AtomicU32, value: u32) {
    word.store(value, Relaxed);
    #[cfg(test)]
    crate::reader::tests::note_store(word, value);
}

impl Storage {
    #[inline(always)]
    pub fn control(&self) -> &'static Control {
        // SAFETY: a ring is `repr(C)` and starts with as many atomics as `Control` has.
        unsafe { &*self.base.cast() }
    }

    /// The control words and the records, as a host sees them.
    pub fn memory(&self) -> &'static [AtomicU32] {
        // SAFETY: the ring's `words` follow its control words, with no padding between atomics.
        unsafe { core::slice::from_raw_parts(self.base, Control::WORDS + self.words() as usize) }
    }

    /// The words from `position` on, which may run into the spill.
    #[inline(always)]
    pub fn in_place(&self, position: u32) -> &'static [AtomicU32; IN_PLACE_WORDS] {
        // SAFETY: the index is inside `words`, and `spill` follows with this many more.
        unsafe { &*self.base.add(Control::WORDS + (position & self.mask) as usize).cast() }
    }

    #[inline(always)]
    fn at(&self, position: u32) -> &'static AtomicU32 {
        &self.in_place(position)[0]
    }

    #[inline(always)]
    pub fn words(&self) -> u32 {
        self.mask + 1
    }

    /// How many more words may be written.
    #[inline(always)]
    pub fn room(&self) -> u32 {
        let Control { head, tail, .. } = self.control();
        match self.keep {
            Keep::Newest => self.words(),
            Keep::Oldest => self.words().saturating_sub(load(head).wrapping_sub(load(tail))),
        }
    }

    #[inline(always)]
    pub fn has_room(&self, words: usize) -> bool {
        words as u32 <= self.room()
    }

    #[inline(always)]
    pub fn is_cached(&self) -> bool {
        self.clean.is_some()
    }

    #[inline(always)]
    pub fn refuse(&self) {
        let refused = &self.control().refused;
        store(refused, load(refused).wrapping_add(1));
    }

    /// Stores a control word so that a reader sees it after all that came before, and before all
    /// that comes after.
    #[inline(never)]
    pub fn publish(&self, word: &AtomicU32, value: u32) {
        fence(Release);
        store(word, value);
        fence(Release);
        if let Some(clean) = self.clean {
            clean(self.base.addr(), size_of::<Control>());
        }
    }

    /// Whether a record of `words` at `position` is finished once it is written in place.
    #[inline(always)]
    pub fn is_plain(&self, position: u32, words: usize) -> bool {
        (position & self.mask) + words as u32 <= self.plain_end
    }

    /// Makes a record that was written in place whole, and then publishes it.
    #[cold]
    pub fn settle(&self, position: u32, words: u32) {
        let mut next = position;
        for word in self.in_place(position).iter().take(words as usize) {
            // Most words are copied onto themselves; those in the spill go to the start.
            store(self.at(next), load(word));
            next = next.wrapping_add(1);
        }
        self.publish_record(position, next);
    }

    fn publish_record(&self, start: u32, end: u32) {
        if let Some(clean) = self.clean {
            let words = end.wrapping_sub(start);
            let before_wrap = words.min(self.words() - (start & self.mask));
            clean(self.at(start).as_ptr().addr(), 4 * before_wrap as usize);
            if before_wrap != words {
                clean(self.at(0).as_ptr().addr(), 4 * (words - before_wrap) as usize);
            }
        }
        self.publish(&self.control().head, end);
    }
}

/// Writes a record of any length, word by word. The caller has made sure of the room.
pub(crate) struct Appender<'a> {
    storage: &'a Storage,
    header: Header,
    check: Check,
    start: u32,
    next: u32,
}

impl<'a> Appender<'a> {
    #[inline(always)]
    pub fn new(storage: &'a Storage, _: Exclusive<'a>, header: Header) -> Self {
        let control = storage.control();
        let start = load(&control.head);
        storage.publish(&control.claim, start.wrapping_add(header.words()));
        Self { storage, header, check: Check::new(header), start, next: start.wrapping_add(1) }
    }

    #[inline(never)]
    pub fn put(&mut self, word: u32) {
        store(self.storage.at(self.next), word);
        self.check.add(word);
        self.next = self.next.wrapping_add(1);
    }

    #[inline(always)]
    pub fn commit(self) {
        store(self.storage.at(self.start), self.check.seal(self.header).0);
        self.storage.publish_record(self.start, self.start.wrapping_add(self.header.words()));
    }
}
