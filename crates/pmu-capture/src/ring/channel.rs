//! What every source in a ring has: a number, and a window to write in.

use core::sync::atomic::Ordering::Release;

use super::cursor::Cursor;
use super::storage::{FixedLength, Window};
use super::words::{fence, load, store, store_last};
use super::{Control, Exclusive, Storage, exclusively};
use crate::ENABLED;
use crate::format::{Header, Kind, REPEAT_WORDS};

/// Why a ring cannot take a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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

/// Records no longer than an `R` are written inside a window of the ring in which nothing else
/// needs checking. All that is rare happens when the next window is opened.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Channel<R> {
    pub storage: Storage,
    pub window: Window<R>,
    /// The source's number, in its place in a header.
    source: u32,
    /// Where the last description starts, unless another is due at once.
    described_at: Option<u32>,
}

/// A record that has its place, and that readers cannot see yet.
pub(crate) struct Draft {
    pub cursor: Cursor,
    /// The position after it.
    pub end: u32,
    pub control: &'static Control,
}

impl<R: FixedLength> Channel<R> {
    /// `longest` is the length of a description and the longest record together.
    #[inline(always)]
    pub fn new(storage: Storage, longest: usize) -> Result<Self, TrackError> {
        // In a smaller ring, records could outlive every description of them.
        let (needed, words) = (2 * longest as u32, storage.words());
        if ENABLED && words < needed {
            return Err(TrackError::RingTooSmall { needed, words });
        }
        let source = if ENABLED { storage.take_source() } else { 0 };
        if source >= 16 {
            return Err(TrackError::TooManySources);
        }
        let source = Header::new(Kind::Ring, source as u8, 0).0 ^ Header::new(Kind::Ring, 0, 0).0;
        Ok(Self { storage, window: Window::CLOSED, source, described_at: None })
    }

    #[inline]
    pub fn header(&self, kind: Kind, words: usize) -> Header {
        Header(self.source + Header::new(kind, 0, 0).0 + words as u32)
    }

    #[inline]
    pub fn head(&self) -> u32 {
        load(&self.storage.control().head)
    }

    /// Whether the window has a place for the next record.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.window.has(self.head())
    }

    /// Claims the place of a record of `words`, if the window has one.
    #[inline(always)]
    pub fn begin(&self, _: Exclusive<'_>, words: usize) -> Option<Draft> {
        let control = self.storage.control();
        let start = load(&control.head);
        let cursor = Cursor::new(self.window.place(start)?)?;
        let end = start.wrapping_add(words as u32);
        store(&control.claim, end);
        fence(Release);
        Some(Draft { cursor, end, control })
    }

    /// Claims the place of such a record anywhere, unless that leaves less than `kept_free`.
    #[inline(always)]
    pub fn begin_anywhere(
        &self,
        lock: Exclusive<'_>,
        words: usize,
        kept_free: u32,
    ) -> Option<Draft> {
        let start = self.head();
        let (start, place) = match self.window.place(start) {
            Some(place) => (start, place),
            None => {
                let place = self.storage.claim(lock, R::WORDS as u32, kept_free)?;
                (self.head(), place.get(..R::WORDS)?)
            }
        };
        let end = start.wrapping_add(words as u32);
        store(&self.storage.control().claim, end);
        fence(Release);
        Some(Draft { cursor: Cursor::new(place)?, end, control: self.storage.control() })
    }

    /// Shows readers a record that [`begin`](Self::begin) placed. A cached ring has no windows,
    /// so there is nothing to clean.
    #[inline]
    pub fn publish(&self, draft: Draft, header: Header) {
        draft.cursor.seal(header);
        store_last(&draft.control.head, draft.end);
    }

    /// The same for a record that may be in a cached ring.
    #[inline]
    pub fn publish_anywhere(&self, draft: Draft, header: Header) {
        draft.cursor.seal(header);
        self.storage.commit(draft.end);
    }

    /// Writes a record of `words`, whose body `fill` puts, unless that leaves less than `kept_free`.
    #[inline(always)]
    pub fn write(
        &self,
        lock: Exclusive<'_>,
        kind: Kind,
        words: usize,
        kept_free: u32,
        fill: impl FnOnce(&mut Cursor),
    ) -> bool {
        let place = self.storage.claim(lock, words as u32, kept_free);
        let Some(mut cursor) = place.and_then(Cursor::new) else { return false };
        fill(&mut cursor);
        finish(&self.storage, &cursor, self.header(kind, words));
        true
    }

    /// The words that may be written before the next description. Any whole ring then holds a
    /// description of every source that is still writing.
    #[inline]
    pub fn until_description(&self) -> u32 {
        let spacing = (self.storage.words() / 2).min(REPEAT_WORDS);
        let since = |start| self.head().wrapping_sub(start);
        self.described_at.map_or(0, |start| spacing.saturating_sub(since(start)))
    }

    /// Notes that a description of `words` has just been written, if `written`.
    #[inline]
    pub fn note_description(&mut self, written: bool, words: usize) {
        self.described_at = written.then(|| self.head().wrapping_sub(words as u32));
    }

    /// Closes the window, and makes a description due at once.
    #[inline]
    pub fn forget_description(&mut self) {
        self.window.close();
        self.described_at = None;
    }

    /// Opens a window up to the next description, or to `kept_free` words short of a full ring.
    #[inline]
    pub fn open(&mut self, lock: Exclusive<'_>, kept_free: u32) {
        self.window.close();
        let most = self.until_description();
        if most != 0 && !self.storage.is_cached() {
            self.window = self.storage.window(lock, most + R::WORDS as u32 - 1, kept_free);
        }
    }
}

/// Shows readers the record at the ring's head. Every kind of record shares this code.
#[inline(never)]
fn finish(storage: &Storage, cursor: &Cursor, header: Header) {
    cursor.seal(header);
    storage.commit(load(&storage.control().head).wrapping_add(header.words()));
}

impl<R> Drop for Channel<R> {
    fn drop(&mut self) {
        let (sources, source) = (&self.storage.control().sources, Header(self.source).source());
        if ENABLED {
            exclusively(|_| store(sources, load(sources) & !(1 << source)));
        }
    }
}
