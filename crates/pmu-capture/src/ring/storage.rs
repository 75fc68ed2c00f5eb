//! The ring's memory, and the order in which it is written.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Release;

use super::words::{AtomicU32, fence, load, store};
use super::{Exclusive, Keep};
use crate::format::{Check, Header};

/// The fewest words that a ring can have.
pub const MIN_WORDS: usize = 128;
/// The most, which is 64 MiB.
pub const MAX_WORDS: usize = 1 << 24;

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
    /// A profiler's hits offered so far.
    pub hits: W,
    /// The longest record that is written in place. Only a cached ring keeps it.
    pub longest: W,
}

impl Control<u32> {
    pub const WORDS: usize = size_of::<Self>() / 4;

    #[rustfmt::skip]
    pub fn from_words(words: [u32; 16]) -> Self {
        let [
            m0, m1, version, flags, core, clock_hz, words, samples, spans, refused, head, claim,
            tail, sources, hits, longest,
        ] = words;
        Self {
            magic: [m0, m1], version, flags, core, clock_hz, words, samples, spans, refused, head,
            claim, tail, sources, hits, longest,
        }
    }
}

/// A ring of `WORDS` 32-bit words, a power of two from 128 upwards, and 64 bytes more.
///
/// Declare it with [`ring!`](crate::ring!), so that a host finds it by name. It is all zeros until
/// it is opened, so it takes no flash.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Ring<const WORDS: usize> {
    control: [AtomicU32; Control::WORDS],
    words: [AtomicU32; WORDS],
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
    #[cfg(not(all(test, loom)))]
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
        }
    }

    /// Loom's atomics cannot be made at compile time.
    #[cfg(all(test, loom))]
    pub fn new() -> Self {
        let zero = |_| AtomicU32::new(0);
        Self { control: core::array::from_fn(zero), words: core::array::from_fn(zero) }
    }

    #[inline(always)]
    pub(crate) fn storage(&'static self, keep: Keep, clean: Option<fn(usize, usize)>) -> Storage {
        Storage {
            base: core::ptr::from_ref(self).cast(),
            mask: WORDS as u32 - 1,
            protected: if keep == Keep::Oldest { u32::MAX } else { 0 },
            cache: clean.map(|clean| Cache { commit: Storage::commit_cached, clean }),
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
#[repr(C)]
pub(crate) struct Storage {
    base: *const AtomicU32,
    /// The number of words, less one.
    mask: u32,
    /// All ones if unread words may not be overwritten, and otherwise zero.
    protected: u32,
    cache: Option<Cache>,
}

#[derive(Clone, Copy, Debug)]
struct Cache {
    /// A pointer, so that only firmware with a cached ring links it.
    commit: fn(&Storage, fn(usize, usize)),
    clean: fn(usize, usize),
}

// SAFETY: it stands for a shared reference to atomics that live for ever.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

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

    #[inline(always)]
    fn at(&self, position: u32) -> &'static AtomicU32 {
        // SAFETY: the mask keeps the index inside the ring's `words`.
        unsafe { &*self.base.add(Control::WORDS + (position & self.mask) as usize) }
    }

    /// The words from `position` to the end of the ring's memory.
    #[inline(always)]
    fn until_end(&self, position: u32) -> u32 {
        (!position & self.mask) + 1
    }

    /// Up to `words` from `position`, as far as they do not wrap.
    #[inline(always)]
    fn stretch(&self, position: u32, words: u32) -> &'static [AtomicU32] {
        let index = Control::WORDS + (position & self.mask) as usize;
        let length = words.min(self.until_end(position)) as usize;
        // SAFETY: they start inside the ring's `words`, and stop at their end.
        unsafe { core::slice::from_raw_parts(self.base.add(index), length) }
    }

    /// The same, as a window for records of type `R`.
    #[inline(always)]
    pub fn window<R: FixedLength>(&self, position: u32, words: u32) -> Window<R> {
        let words = self.stretch(position, words);
        let places = (words.len() as i32 + 1 - R::WORDS as i32).max(0) as u32;
        Window { start: position, places, first: words.as_ptr(), record: PhantomData }
    }

    #[inline(always)]
    pub fn words(&self) -> u32 {
        self.mask + 1
    }

    /// How many more words may be written.
    #[inline(always)]
    pub fn room(&self) -> u32 {
        let Control { head, tail, .. } = self.control();
        self.words().saturating_sub(load(head).wrapping_sub(load(tail)) & self.protected)
    }

    #[inline(always)]
    pub fn is_cached(&self) -> bool {
        self.cache.is_some()
    }

    /// Counts a record that found no room, among those `offered` of its kind.
    #[inline(always)]
    pub fn refuse(&self, offered: &AtomicU32) {
        let refused = &self.control().refused;
        store(offered, load(offered).wrapping_add(1));
        self.publish(refused, load(refused).wrapping_add(1));
    }

    /// Stores `words` from `position` on, and adds them to `check`.
    #[inline(never)]
    fn store_all(&self, mut position: u32, mut check: Check, words: &[u32]) -> Check {
        let storage = *self;
        for &word in words {
            pmu_traits::driver::keep_rolled();
            store(storage.at(position), word);
            check.add(word);
            position = position.wrapping_add(1);
        }
        check
    }

    /// Stores a control word where a reader can see it.
    #[inline(always)]
    pub fn publish(&self, word: &AtomicU32, value: u32) {
        store(word, value);
        if let Some(Cache { clean, .. }) = self.cache {
            clean(self.base.addr(), size_of::<Control>());
        }
    }

    /// Publishes the record that lies between `head` and `claim`.
    #[inline(never)]
    pub fn commit(&self) {
        fence(Release);
        match self.cache {
            Some(Cache { commit, clean }) => commit(self, clean),
            None => store(&self.control().head, load(&self.control().claim)),
        }
    }

    fn commit_cached(&self, clean: fn(usize, usize)) {
        let Control { head, claim, longest, .. } = self.control();
        let (start, end) = (load(head), load(claim));
        // Bounded, since a writer that got past the mask may have left the claim behind the head.
        let words = end.wrapping_sub(start).min(self.words());
        let first = self.stretch(start, words);
        for part in [first, self.stretch(0, words - first.len() as u32)] {
            if !part.is_empty() {
                clean(part.as_ptr().addr(), size_of_val(part));
            }
        }
        let room = self.room().saturating_sub(words);
        // A record that is written in place may leave the cache before its own claim does.
        store(claim, end.wrapping_add(load(longest).min(room)));
        self.publish(head, end);
    }
}

/// A kind of record that is always the same length.
pub(crate) trait FixedLength {
    const WORDS: usize;
}

/// Words of a ring that follow each other in memory, so that one comparison places a record.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Window<R> {
    start: u32,
    /// How many positions from `start` on have a whole record's words after them.
    places: u32,
    first: *const AtomicU32,
    record: PhantomData<fn() -> R>,
}

// SAFETY: it stands for a shared reference to atomics that live for ever.
unsafe impl<R> Send for Window<R> {}

impl<R: FixedLength> Window<R> {
    pub const CLOSED: Self =
        Self { start: 0, places: 0, first: core::ptr::null(), record: PhantomData };

    #[inline(always)]
    pub fn close(&mut self) {
        self.places = 0;
    }

    /// The words of a record at `position`, if it lies inside.
    #[inline(always)]
    pub fn place(&self, position: u32) -> Option<&'static [AtomicU32]> {
        let offset = position.wrapping_sub(self.start);
        if offset >= self.places {
            return None;
        }
        // SAFETY: `Storage::window` counted the offsets at which a record stays inside the ring.
        Some(unsafe { core::slice::from_raw_parts(self.first.add(offset as usize), R::WORDS) })
    }
}

/// Writes a record anywhere in the ring. The caller has made sure of the room.
pub(crate) struct Appender<'a> {
    storage: &'a Storage,
    header: Header,
    check: Check,
    next: u32,
}

impl<'a> Appender<'a> {
    #[inline(always)]
    pub fn new(storage: &'a Storage, _: Exclusive<'a>, header: Header) -> Self {
        let control = storage.control();
        let start = load(&control.head);
        storage.publish(&control.claim, start.wrapping_add(header.words()));
        fence(Release);
        Self { storage, header, check: Check::START, next: start.wrapping_add(1) }
    }

    #[inline(always)]
    pub fn put(&mut self, word: u32) {
        store(self.storage.at(self.next), word);
        self.check.add(word);
        self.next = self.next.wrapping_add(1);
    }

    #[inline(always)]
    pub fn put_all(&mut self, words: &[u32]) {
        self.check = self.storage.store_all(self.next, self.check, words);
        self.next = self.next.wrapping_add(words.len() as u32);
    }

    #[inline(always)]
    pub fn commit(self) {
        let start = load(&self.storage.control().head);
        store(self.storage.at(start), self.check.seal(self.header).0);
        self.storage.commit();
    }
}
