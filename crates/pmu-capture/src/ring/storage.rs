//! The ring's memory, and the order in which it is written.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Release;

use pmu_traits::driver::rolled;
use pmu_traits::source::Listener;
use pmu_traits::{Clock, TryCell};

use super::words::{AtomicU32, fence, load, store, store_last};
use super::{Exclusive, Keep, Options, Recorder, exclusively};
use crate::format::{PADDING, REPEAT_WORDS};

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
    /// One bit for each source number in use, and above them the last set-up's number.
    pub sources: W,
    /// A profiler's hits offered so far.
    pub hits: W,
    /// Tells one boot from another.
    pub boot: W,
}

impl Control<u32> {
    pub const WORDS: usize = size_of::<Self>() / 4;

    #[rustfmt::skip]
    pub fn from_words(words: [u32; 16]) -> Self {
        let [
            m0, m1, version, flags, core, clock_hz, words, samples, spans, refused, head, claim,
            tail, sources, hits, boot,
        ] = words;
        Self {
            magic: [m0, m1], version, flags, core, clock_hz, words, samples, spans, refused, head,
            claim, tail, sources, hits, boot,
        }
    }
}

/// A ring of `WORDS` 32-bit words, a power of two from 128 upwards, and 128 bytes more.
///
/// Declare it with [`ring!`](crate::ring!), so that a host finds it by name. It is all zeros until
/// it is opened, so it takes no flash.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Ring<const WORDS: usize> {
    control: [AtomicU32; Control::WORDS],
    words: [AtomicU32; WORDS],
    listeners: Listeners,
}

/// The regions whose spans a drain has checked. Any further ones check only as they write.
type Listeners = [TryCell<&'static dyn Listener>; 4];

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
            listeners: [const { TryCell::empty() }; 4],
        }
    }

    /// Loom's atomics cannot be made at compile time.
    #[cfg(all(test, loom))]
    pub fn new() -> Self {
        let zero = |_| AtomicU32::new(0);
        let listeners = [const { TryCell::empty() }; 4];
        Self { control: core::array::from_fn(zero), words: core::array::from_fn(zero), listeners }
    }

    #[inline(always)]
    pub(crate) fn storage(&'static self, keep: Keep, clean: Option<fn(usize, usize)>) -> Storage {
        Storage::new(core::ptr::from_ref(self).cast(), WORDS, keep, clean)
    }
}

impl<C: Clock> Recorder<C> {
    /// Opens a ring whose size is not known at compile time, in `memory` of any contents.
    ///
    /// # Safety
    ///
    /// A [`Ring`] can have that many `words`, and `memory` has its size and alignment. Nothing else
    /// ever uses the memory.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn in_memory(memory: *mut u32, words: usize, clock: C, options: Options) -> Self {
        // SAFETY: the caller vouches for the memory, and a new ring is all zeros.
        unsafe { memory.write_bytes(0, Control::WORDS + words + size_of::<Listeners>() / 4) };
        let storage = Storage::new(memory.cast(), words, options.keep, options.clean_cache);
        Self::open(storage, clock, options)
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
    commit: fn(&Storage, u32, Clean),
    clean: Clean,
}

type Clean = fn(usize, usize);

// SAFETY: it stands for a shared reference to atomics that live for ever.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    #[inline(always)]
    fn new(base: *const AtomicU32, words: usize, keep: Keep, clean: Option<Clean>) -> Self {
        Self {
            base,
            mask: words as u32 - 1,
            protected: if keep == Keep::Oldest { u32::MAX } else { 0 },
            cache: clean.map(|clean| Cache { commit: Self::commit_cached, clean }),
        }
    }

    #[inline]
    pub fn control(&self) -> &'static Control {
        // SAFETY: a ring is `repr(C)` and starts with as many atomics as `Control` has.
        unsafe { &*self.base.cast() }
    }

    #[inline]
    fn listeners(&self) -> &'static Listeners {
        // SAFETY: they follow the ring's words, whose length is a multiple of their alignment.
        unsafe { &*self.base.add(Control::WORDS + self.words() as usize).cast() }
    }

    /// Has each drain call `listener`, if it does not yet and there is room.
    #[inline]
    pub fn listen(&self, listener: &'static dyn Listener) {
        for cell in rolled(self.listeners().iter()) {
            cell.put(|| listener);
            if cell.lock().is_some_and(|mut own| core::ptr::addr_eq(*own.get(), listener)) {
                break;
            }
        }
    }

    #[inline]
    pub fn call_listeners(&self) {
        for cell in rolled(self.listeners().iter()) {
            cell.lock().map(|mut own| *own.get()).map(Listener::check);
        }
    }

    /// Up to `words` from `position`, as far as the end of the ring or of a block of
    /// [`REPEAT_WORDS`]. No record crosses those.
    #[inline]
    pub fn stretch(&self, position: u32, words: u32) -> &'static [AtomicU32] {
        let index = Control::WORDS + (position & self.mask) as usize;
        let length = words.min((!position & self.mask) % REPEAT_WORDS + 1) as usize;
        // SAFETY: they start inside the ring's `words`, and stop at or before their end.
        unsafe { core::slice::from_raw_parts(self.base.add(index), length) }
    }

    /// At least `needed` free words from `head` on, after any padding that this takes. They are
    /// fewer if the ring has no room, apart from `kept_free` words.
    #[inline(never)]
    fn free_words(
        &self,
        _lock: Exclusive<'_>,
        needed: u32,
        kept_free: u32,
    ) -> &'static [AtomicU32] {
        let room = self.room().saturating_sub(kept_free);
        let free = self.stretch(load(&self.control().head), room);
        if free.len() as u32 >= needed || room < free.len() as u32 + needed {
            return free;
        }
        self.pad(free);
        self.free_words(_lock, needed, kept_free)
    }

    /// Fills the `words` from `head` on, which are too few for the next record.
    #[cold]
    #[inline(never)]
    fn pad(&self, words: &[AtomicU32]) {
        let end = load(&self.control().head).wrapping_add(words.len() as u32);
        self.publish_claim(end);
        rolled(words.iter()).for_each(|word| store(word, PADDING));
        self.commit(end);
    }

    /// Claims the `words` of the next record, unless that leaves less than `kept_free`.
    #[inline(never)]
    pub fn claim(
        &self,
        lock: Exclusive<'_>,
        words: u32,
        kept_free: u32,
    ) -> Option<&'static [AtomicU32]> {
        let place = self.free_words(lock, words, kept_free).get(..words as usize)?;
        self.publish_claim(load(&self.control().head).wrapping_add(words));
        Some(place)
    }

    #[inline]
    fn publish_claim(&self, end: u32) {
        self.publish(&self.control().claim, end);
        fence(Release);
    }

    /// A window of up to `words` for records of type `R`.
    #[inline(always)]
    pub fn window<R: FixedLength>(
        &self,
        lock: Exclusive<'_>,
        words: u32,
        kept_free: u32,
    ) -> Window<R> {
        let free = self.free_words(lock, R::WORDS as u32, kept_free);
        let places = (words.min(free.len() as u32) + 1).saturating_sub(R::WORDS as u32);
        Window {
            start: load(&self.control().head),
            places,
            second: free.as_ptr().wrapping_add(1),
            record: PhantomData,
        }
    }

    /// Takes the lowest source number that is free. It is 16 if none is.
    #[inline]
    pub fn take_source(&self) -> u32 {
        let sources = &self.control().sources;
        exclusively(|_| {
            let taken = load(sources);
            store(sources, taken | taken.wrapping_add(1) & 0xFFFF);
            taken.trailing_ones().min(16)
        })
    }

    /// A number for a new set-up.
    #[inline]
    pub fn next_setup(&self) -> u32 {
        let sources = &self.control().sources;
        exclusively(|_| {
            let next = load(sources).wrapping_add(1 << 16);
            store(sources, next);
            next >> 16
        })
    }

    #[inline]
    pub fn words(&self) -> u32 {
        self.mask + 1
    }

    /// How many more words may be written.
    #[inline]
    pub fn room(&self) -> u32 {
        let Control { head, tail, .. } = self.control();
        self.words().saturating_sub(load(head).wrapping_sub(load(tail)) & self.protected)
    }

    #[inline]
    pub fn is_cached(&self) -> bool {
        self.cache.is_some()
    }

    /// Notes that a record found no room.
    #[inline]
    pub fn refuse(&self) {
        let refused = &self.control().refused;
        self.publish(refused, load(refused).wrapping_add(1));
    }

    /// Stores a control word where a reader can see it.
    #[inline]
    pub fn publish(&self, word: &AtomicU32, value: u32) {
        store(word, value);
        if let Some(Cache { clean, .. }) = self.cache {
            clean(self.base.addr(), size_of::<Control>());
        }
    }

    /// Publishes the words from `head` up to `end`.
    #[inline]
    pub fn commit(&self, end: u32) {
        match self.cache {
            Some(Cache { commit, clean }) => commit(self, end, clean),
            None => store_last(&self.control().head, end),
        }
    }

    fn commit_cached(&self, end: u32, clean: fn(usize, usize)) {
        let head = &self.control().head;
        let words = self.stretch(load(head), end.wrapping_sub(load(head)));
        fence(Release);
        clean(words.as_ptr().addr(), size_of_val(words));
        self.publish(head, end);
    }
}

/// Records that are never longer than this.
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
    /// The word after that at `start`, since a writer begins after its record's header.
    second: *const AtomicU32,
    record: PhantomData<fn() -> R>,
}

// SAFETY: it stands for a shared reference to atomics that live for ever.
unsafe impl<R> Send for Window<R> {}

impl<R: FixedLength> Window<R> {
    pub const CLOSED: Self =
        Self { start: 0, places: 0, second: core::ptr::null(), record: PhantomData };

    #[inline]
    pub fn close(&mut self) {
        self.places = 0;
    }

    /// Whether a record at `position` lies inside.
    #[inline]
    pub fn has(&self, position: u32) -> bool {
        position.wrapping_sub(self.start) < self.places
    }

    /// The words of a record at `position`, if it lies inside.
    #[inline(always)]
    pub fn place(&self, position: u32) -> Option<&'static [AtomicU32]> {
        let offset = position.wrapping_sub(self.start);
        if !self.has(position) {
            return None;
        }
        // SAFETY: `Storage::window` counted the offsets at which a record stays inside the ring.
        Some(unsafe {
            core::slice::from_raw_parts(self.second.add(offset as usize).sub(1), R::WORDS)
        })
    }
}
