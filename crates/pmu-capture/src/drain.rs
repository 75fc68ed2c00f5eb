//! Sends a ring's records out from the target itself.

use core::sync::atomic::Ordering::Acquire;

use embedded_io::Write;

use crate::format::REPEAT_WORDS;
use crate::record::{RingFlags, RingRecord};
use crate::ring::{Storage, fence, load};
use crate::{ReadError, Recorder};

/// The words that are copied to the stack, and then given to the writer, at a time.
const PIECE_WORDS: usize = 64;

/// Copies a ring to any `embedded-io` writer, such as a UART, RTT or a semihosted file.
///
/// Call it from the idle loop or a task of low priority, on the core that writes the ring. Sampling
/// goes on meanwhile. What it writes is a capture for `pmu monitor file`, which checks the records.
#[derive(Debug)]
pub struct Drain {
    storage: Storage,
    /// The next word to copy.
    position: u32,
    /// What the next ring record must say. One is due unless this is empty.
    news: RingFlags,
    /// The ring's refusals at the last ring record.
    refused: u32,
}

impl Drain {
    /// A drain that starts at the ring's oldest record.
    #[inline]
    pub fn new<C>(recorder: &Recorder<C>) -> Self {
        let (storage, mut news) = (recorder.storage, RingFlags::default());
        let is_first = load(&storage.control().tail) == 0;
        news.set_fresh(is_first);
        news.set_attached(!is_first);
        Self { storage, position: 0, news, refused: 0 }
    }

    /// Call it when another ring's records have gone to the same writer since this one's.
    pub fn announce(&mut self) {
        self.news.set_turned(true);
    }

    /// Writes the records that are in the ring now, and returns how many bytes they had. Those
    /// that `writer` fails on are counted as lost.
    ///
    /// It first has the ring's regions check their PMU, which confirms their last spans. Interrupts
    /// are masked only for that.
    #[inline]
    pub fn write_to<W: Write>(&mut self, writer: &mut W) -> Result<usize, ReadError<W::Error>> {
        if !crate::ENABLED {
            return Ok(0);
        }
        self.storage.call_listeners();
        let control = self.storage.control();
        let (head, refused) = (control.head.load(Acquire), load(&control.refused));
        // Nothing else would show a reader the records that were refused last.
        let mut is_due = core::mem::replace(&mut self.refused, refused) != refused;
        let (mut piece, mut written) = ([0; PIECE_WORDS], 0);
        let result = loop {
            let words = self.copy(head, &mut piece);
            // No record crosses such a position, so a ring record may stand there.
            is_due |=
                self.news.0 != 0 || !words.is_empty() && self.position.is_multiple_of(REPEAT_WORDS);
            let told = if is_due { write_words(writer, &self.ring_record()) } else { Ok(()) };
            if let Err(error) = told.and_then(|()| write_words(writer, words)) {
                self.news.set_gap(true);
                self.position = head;
                break Err(ReadError::Transfer(error));
            }
            (self.news, is_due) = (RingFlags::default(), false);
            self.position = self.position.wrapping_add(words.len() as u32);
            written += words.len();
            if self.position == head {
                break Ok(4 * written);
            }
        };
        self.storage.publish(&control.tail, self.position);
        result
    }

    /// Copies the next words before `head` that the writer has not overwritten.
    #[inline(never)]
    fn copy<'a>(&mut self, head: u32, piece: &'a mut [u32; PIECE_WORDS]) -> &'a [u32] {
        let (claim, size) = (&self.storage.control().claim, self.storage.words());
        loop {
            let source = self.storage.stretch(self.position, head.wrapping_sub(self.position));
            let words = piece.iter_mut().zip(source).map(|(word, own)| *word = load(own)).count();
            fence(Acquire);
            let behind = load(claim).wrapping_sub(self.position);
            if behind <= size || self.position == head {
                return piece.get(..words).unwrap_or_default();
            }
            // Past `head`, the words could start inside a record with nothing to say so.
            let skipped = (behind - size).min(head.wrapping_sub(self.position));
            self.position = self.position.wrapping_add(skipped);
            self.news.set_gap(true);
        }
    }

    #[inline]
    fn ring_record(&self) -> [u32; 13] {
        let control = self.storage.control();
        let mut flags = RingFlags(load(&control.flags) | self.news.0);
        flags.set_copied(true);
        let record = RingRecord {
            flags,
            core: load(&control.core),
            clock_hz: load(&control.clock_hz),
            samples: load(&control.samples),
            spans: load(&control.spans),
            hits: load(&control.hits),
            position: self.position,
            boot: load(&control.boot),
            ..RingRecord::default()
        };
        record.encode()
    }
}

#[inline(always)]
fn write_words<W: Write>(writer: &mut W, words: &[u32]) -> Result<(), W::Error> {
    if cfg!(target_endian = "little") {
        writer.write_all(bytemuck::must_cast_slice(words))
    } else {
        words.iter().try_for_each(|word| writer.write_all(&word.to_le_bytes()))
    }
}
