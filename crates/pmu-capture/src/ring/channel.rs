//! What every source in a ring has: a number, and a window to write in.

use core::sync::atomic::Ordering::Release;

use super::storage::{Appender, FixedLength, Window};
use super::words::{AtomicU32, fence, load, settled, settled_place, store, store_pair};
use super::{Exclusive, Storage, exclusively};
use crate::ENABLED;
use crate::format::{Check, Header, Kind, REPEAT_WORDS};

/// Why a ring cannot take a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrackError {
    /// Every source number is in use.
    #[error("the ring has 16 samplers already; drop one, or use another ring")]
    TooManySources,
    /// The ring cannot hold a description and a sample twice over.
    #[error("these samples need a ring of {needed} words, and it has {words}; use a larger ring")]
    RingTooSmall {
        /// Words that the ring must have.
        needed: u32,
        /// Words that it has.
        words: u32,
    },
}

/// Records of type `R` are written in place, inside a window of the ring in which nothing else
/// needs checking. All that is rare happens when the next window is opened.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Channel<R> {
    pub storage: Storage,
    pub window: Window<R>,
    /// The header of an `R`, without its check.
    pub header: Header,
}

impl<R: FixedLength> Channel<R> {
    /// `longest` is the length of a description and the longest record together.
    #[inline(always)]
    pub fn new(storage: Storage, kind: Kind, longest: usize) -> Result<Self, TrackError> {
        // In a smaller ring, records could outlive every description of them.
        let (needed, words) = (2 * longest as u32, storage.words());
        if ENABLED && words < needed {
            return Err(TrackError::RingTooSmall { needed, words });
        }
        let source = if ENABLED { take_source(&storage.control().sources) } else { 0 };
        if source >= 16 {
            return Err(TrackError::TooManySources);
        }
        if storage.is_cached() {
            let longest = &storage.control().longest;
            exclusively(|_| store(longest, load(longest).max(R::WORDS as u32)));
        }
        let header = Header::new(kind, source as u8, R::WORDS);
        Ok(Self { storage, window: Window::CLOSED, header })
    }

    /// Claims the place of the next record, if the window has one.
    #[inline(always)]
    pub fn begin(&self, _: Exclusive<'_>) -> Option<InPlace> {
        let control = self.storage.control();
        let start = load(&control.head);
        let place = self.window.place(start)?;
        let end = start.wrapping_add(R::WORDS as u32);
        store(&control.claim, end);
        fence(Release);
        Some(InPlace { words: place, next: 1, held: 0, check: Check::START, end })
    }

    /// The words from one description to the next, so that any whole ring holds a description of
    /// every source that is still writing.
    #[inline(always)]
    pub fn spacing(&self) -> u32 {
        (self.storage.words() / 2).min(REPEAT_WORDS)
    }

    /// Starts a record of this source, of any length. The caller has made sure of the room.
    #[inline(always)]
    pub fn append<'a>(&'a self, lock: Exclusive<'a>, kind: Kind, words: usize) -> Appender<'a> {
        Appender::new(&self.storage, lock, Header::new(kind, self.header.source() as u8, words))
    }
}

/// Sets the lowest clear bit, and gives its number.
#[inline(always)]
fn take_source(sources: &AtomicU32) -> u32 {
    exclusively(|_| {
        let taken = load(sources);
        store(sources, (taken | taken.wrapping_add(1)) & 0xFFFF);
        taken.trailing_ones()
    })
}

impl<R> Drop for Channel<R> {
    fn drop(&mut self) {
        let sources = &self.storage.control().sources;
        if ENABLED {
            exclusively(|_| store(sources, load(sources) & !(1 << self.header.source())));
        }
    }
}

/// A record that is being written into words that follow each other.
pub(crate) struct InPlace {
    words: &'static [AtomicU32],
    next: usize,
    /// The word at an even place, which waits to be stored with the next.
    held: u32,
    check: Check,
    /// The position after it, which is the ring's claim.
    pub end: u32,
}

impl InPlace {
    #[inline(always)]
    pub fn put(&mut self, word: u32) {
        // Not in `begin`, where it would hide from the compiler that there is a place.
        if self.next == 1 {
            self.words = settled_place(self.words);
        }
        match self.words.get(self.next..).unwrap_or_default() {
            [_, _, ..] if self.next.is_multiple_of(2) => self.held = word,
            [place, ..] if self.next.is_multiple_of(2) || self.next == 1 => store(place, word),
            _ => store_pair(self.words, self.next - 1, [self.held, word]),
        }
        self.next += 1;
        self.check.add(word);
        self.check.0 = settled(self.check.0);
    }

    #[inline(always)]
    pub fn seal(self, header: Header) -> Unpublished {
        if let Some(first) = self.words.first() {
            store(first, self.check.seal(header).0);
        }
        Unpublished(self.words)
    }
}

/// A record that is whole, and that readers cannot see yet.
#[derive(Debug)]
#[must_use]
pub struct Unpublished(&'static [AtomicU32]);

impl Unpublished {
    /// The low half of `bits` is zero.
    #[inline(always)]
    pub(crate) fn add_to_last_word(self, bits: u32) {
        if let [header, .., last] = self.0 {
            store(last, load(last).wrapping_add(bits));
            store(header, Header(load(header)).amended(bits).0);
        }
    }
}
