//! What every source in a ring has: a number, a window to write in, and a description that is due.

use core::sync::atomic::Ordering::Release;
use core::sync::atomic::{AtomicU32, fence};

use super::storage::{Appender, FixedLength, Window, load, settled, settled_place, store};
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
    pub window: Window<R>,
    /// The header of an `R`, without its check.
    pub header: Header,
    pub storage: Storage,
    /// Where the next description is due.
    describe_at: u32,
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
        let header = Header::new(kind, source as u8, R::WORDS);
        Ok(Self { window: Window::CLOSED, header, storage, describe_at: 0 })
    }

    #[inline(always)]
    fn head(&self) -> u32 {
        load(&self.storage.control().head)
    }

    /// Claims the place of the next record, if the window has one.
    #[inline(always)]
    pub fn begin(&self, _: Exclusive<'_>) -> Option<InPlace<'static>> {
        let control = self.storage.control();
        let start = load(&control.head);
        let place = self.window.place(start)?;
        let end = start.wrapping_add(R::WORDS as u32);
        store(&control.claim, end);
        fence(Release);
        Some(InPlace { words: place, next: 1, check: Check::START, end })
    }

    /// A description also fills the end of the ring, where a record would have to wrap.
    #[inline(always)]
    pub fn description_is_due(&self) -> bool {
        let head = self.head();
        self.describe_at.wrapping_sub(head) as i32 <= 0
            || self.storage.until_end(head) < R::WORDS as u32
    }

    /// Opens a window when no description is due, and says whether it has room for a record.
    #[inline(always)]
    pub fn open_window(&mut self, _: Exclusive<'_>) -> bool {
        let (storage, head, words) = (&self.storage, self.head(), R::WORDS as u32);
        let mut room = storage.room().min(self.describe_at.wrapping_sub(head).wrapping_add(words));
        if storage.is_cached() && room >= words {
            // The claim must reach memory before the words can, so each record comes here.
            room = words;
            storage.publish(&storage.control().claim, head.wrapping_add(words));
        }
        self.window = storage.window(head, room);
        room >= words
    }

    /// Counts a record that found no room. A description then comes before the next.
    #[inline(always)]
    pub fn refuse(&mut self, offered: &AtomicU32) {
        self.describe_at = self.head();
        self.storage.refuse(offered);
    }

    /// Closes the window, and says whether a description of `words` fits. Until one is written,
    /// it stays due.
    #[inline(always)]
    pub fn can_describe(&mut self, words: usize) -> bool {
        self.window.close();
        self.describe_at = self.head();
        self.storage.room() >= words as u32
    }

    /// Writes the description that [`can_describe`](Self::can_describe) found room for.
    #[inline(always)]
    pub fn describe<const PARTS: usize>(
        &mut self,
        lock: Exclusive<'_>,
        kind: Kind,
        parts: [&[u32]; PARTS],
    ) {
        let words = 1 + parts.iter().map(|part| part.len()).sum::<usize>();
        let header = Header::new(kind, self.header.source() as u8, words);
        let mut record = Appender::new(&self.storage, lock, header);
        parts.into_iter().for_each(|part| record.put_all(part));
        record.commit();
        // So any whole ring holds a description of every source that is still writing.
        let spacing = (self.storage.words() / 2).min(REPEAT_WORDS);
        self.describe_at = self.describe_at.wrapping_add(spacing);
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
pub(crate) struct InPlace<'a> {
    words: &'a [AtomicU32],
    next: usize,
    check: Check,
    /// The position after it, which is the ring's claim.
    pub end: u32,
}

impl InPlace<'_> {
    #[inline(always)]
    pub fn put(&mut self, word: u32) {
        // Not in `begin`, where it would hide from the compiler that there is a place.
        if self.next == 1 {
            self.words = settled_place(self.words);
        }
        if let Some(place) = self.words.get(self.next) {
            store(place, word);
        }
        self.next += 1;
        self.check.add(word);
        self.check.0 = settled(self.check.0 as usize) as u32;
    }

    #[inline(always)]
    pub fn seal(self, header: Header) {
        if let Some(first) = self.words.first() {
            store(first, self.check.seal(header).0);
        }
    }
}
