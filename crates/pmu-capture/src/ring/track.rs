//! One source's samples in a ring, and the descriptions that keep them readable.

use core::sync::atomic::Ordering::Release;
use core::sync::atomic::{AtomicU32, fence};

use pmu_traits::Clock;

use super::storage::{Appender, load, store};
use super::{Exclusive, IN_PLACE_WORDS, Recorder, Storage, exclusively};
use crate::format::{Check, Header, Kind, MAX_RECORD_WORDS, REPEAT_WORDS};
use crate::record::{Column, Description, Marks, Position, SAMPLE_FIXED_WORDS, SampleTag, Stage};

/// No clock gets this far, so it sends every sample the slow way.
const NEVER: u32 = u32::MAX;

/// Why a ring cannot take a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrackError {
    /// Every source number is in use.
    #[error("the ring has 16 samplers already; drop one, or use another ring")]
    TooManySources,
    /// The ring cannot hold a description and a sample twice over.
    #[error("these events need a ring of {needed} words, and it has {words}; use a larger ring")]
    RingTooSmall {
        /// Words that the ring must have.
        needed: u32,
        /// Words that it has.
        words: u32,
    },
}

/// Writes one source's samples. `pmu_profile::Sampler` is built on it.
///
/// For each sample: if not [`is_ready`](Self::is_ready), [`describe`](Self::describe) the source
/// when that [is due](Self::description_is_due) and [`make_room`](Self::make_room); then
/// [`begin_sample`](Self::begin_sample).
#[derive(Debug)]
pub struct Track<C> {
    recorder: Recorder<C>,
    /// Samples go straight in while the time has this high word and `head` is below `ready_until`.
    ready_high: u32,
    ready_until: u32,
    /// A sample's header without its length.
    header: Header,
    /// The run and standing marks, as in a sample's tag.
    tag: u32,
    run: u32,
    time_high: u32,
    /// Where the next description is due, or `None` if at once.
    describe_at: Option<u32>,
}

impl<C: Clock> Track<C> {
    /// Takes a source number in the ring.
    #[inline(always)]
    pub fn new(recorder: Recorder<C>) -> Result<Self, TrackError> {
        let sources = &recorder.storage.control().sources;
        let source = exclusively(|_| {
            let taken = load(sources);
            // Sets the lowest clear bit.
            store(sources, (taken | taken.wrapping_add(1)) & 0xFFFF);
            taken.trailing_ones()
        });
        if source >= 16 {
            return Err(TrackError::TooManySources);
        }
        Ok(Self {
            recorder,
            ready_high: NEVER,
            ready_until: 0,
            header: Header::new(Kind::Sample, source as u8, 0),
            tag: 0,
            run: 0,
            time_high: 0,
            describe_at: None,
        })
    }

    /// The length of a sample with this many words of context and of event counters.
    #[inline(always)]
    pub const fn sample_words(context_words: usize, counter_words: usize) -> usize {
        let words = SAMPLE_FIXED_WORDS + context_words + counter_words;
        assert!(words <= IN_PLACE_WORDS, "a sample has at most 64 words; sample fewer events");
        words
    }

    /// Refuses a ring in which a source of this size might have samples and no description.
    #[inline(always)]
    pub fn ensure_fit(&self, columns: usize, sample_words: usize) -> Result<(), TrackError> {
        const { assert!(Description::words(32) <= MAX_RECORD_WORDS) };
        let needed = (2 * (Description::words(columns) + sample_words)) as u32;
        let words = self.recorder.storage.words();
        if needed <= words { Ok(()) } else { Err(TrackError::RingTooSmall { needed, words }) }
    }

    /// The ring.
    #[inline(always)]
    pub fn recorder(&mut self) -> &mut Recorder<C> {
        &mut self.recorder
    }

    /// Whether a sample taken at `time` can go straight in.
    #[inline(always)]
    pub fn is_ready(&self, _: Exclusive<'_>, time: u64) -> bool {
        (time >> 32) as u32 == self.ready_high && is_before(self.head(), self.ready_until)
    }

    /// Makes [`is_ready`](Self::is_ready) false until the next [`make_room`](Self::make_room).
    #[inline(always)]
    pub fn hold(&mut self) {
        self.ready_high = NEVER;
    }

    /// Whether a sample taken at `time` needs a description before it.
    #[inline(always)]
    pub fn description_is_due(&self, time: u64) -> bool {
        (time >> 32) as u32 != self.time_high
            || self.describe_at.is_none_or(|due| !is_before(self.head(), due))
    }

    /// Gives every later sample these marks, in place of earlier ones.
    #[inline(always)]
    pub fn set_standing_marks(&mut self, marks: Marks) {
        self.tag = self.tag & !(Marks::WRAP | Marks::PAUSED | Marks::LOST).0 | marks.0;
    }

    /// Writes a description, with one column for each of `0..columns`. The samples after it must
    /// be taken at `time` or later. Says whether there was room.
    #[inline(always)]
    pub fn describe(
        &mut self,
        lock: Exclusive<'_>,
        time: u64,
        description: &Description<'_>,
        columns: usize,
        column: impl Iterator<Item = Column>,
    ) -> bool {
        let storage = self.recorder.storage;
        let next_sample = load(&storage.control().samples);
        let mut tag = SampleTag(self.tag);
        if description.stage == Stage::Start {
            tag.set_run((tag.run() + 1) % u32::from(SampleTag::RUNS));
            (self.tag, self.run) = (tag.0, next_sample);
        }
        self.hold();
        self.describe_at = None;
        let words = Description::words(columns);
        if !storage.has_room(words) {
            storage.refuse();
            return false;
        }
        let time_high_after = (time >> 32) as u32;
        let at = Position {
            run_tag: tag.run(),
            run: self.run,
            next_sample,
            time_high_before: core::mem::replace(&mut self.time_high, time_high_after),
            time_high_after,
        };
        let header = Header::new(Kind::Source, self.header.source() as u8, words);
        let mut record = Appender::new(&storage, lock, header);
        description.put(at, columns, |word| record.put(word));
        column.take(columns).for_each(|column| column.put(|word| record.put(word)));
        record.commit();
        // Any whole ring then holds a description of every source that is still sampling.
        let spacing = (storage.words() / 2).min(REPEAT_WORDS) - words as u32 / 2;
        self.describe_at = Some(self.head().wrapping_add(spacing));
        true
    }

    /// Prepares for a sample of `words`. If there is no room, the sample is counted as lost and
    /// must not be begun.
    #[inline(always)]
    pub fn make_room(&mut self, _: Exclusive<'_>, words: usize) -> bool {
        let storage = &self.recorder.storage;
        let (control, head) = (storage.control(), self.head());
        let (Some(describe_at), Some(spare)) =
            (self.describe_at, storage.room().checked_sub(words as u32))
        else {
            self.describe_at = None;
            storage.refuse();
            storage.publish(&control.samples, load(&control.samples).wrapping_add(1));
            return false;
        };
        // With a cache, the claim must reach memory before the words do, so each sample comes here.
        storage.publish(&control.claim, head.wrapping_add(words as u32));
        self.ready_high = if storage.is_cached() { NEVER } else { self.time_high };
        self.ready_until = head.wrapping_add(describe_at.wrapping_sub(head).min(spare));
        true
    }

    /// Starts a sample of `words`, after `is_ready` or `make_room` said yes.
    #[inline(always)]
    pub fn begin_sample<'a>(&self, _: Exclusive<'a>, time: u64, words: usize) -> SampleWriter<'a> {
        let storage = &self.recorder.storage;
        let start = self.head();
        store(&storage.control().claim, start.wrapping_add(words as u32));
        fence(Release);
        let header = Header(self.header.0 | words as u32);
        let mut writer =
            SampleWriter { place: storage.in_place(start), written: 1, check: Check::new(header) };
        writer.put(time as u32);
        writer
    }

    /// Writes a sample's cycles and marks, which follow its context words.
    #[inline(always)]
    pub fn put_cycles(&self, writer: &mut SampleWriter<'_>, cycles: u64, marks: Marks) {
        let sequence =
            load(&self.recorder.storage.control().samples) << (32 - SampleTag::SEQUENCE_BITS);
        writer.put(cycles as u32);
        writer.put(u32::from((cycles >> 32) as u16) | self.tag | marks.0 | sequence);
    }

    /// Publishes a sample whose event counters have been put.
    #[inline(always)]
    pub fn commit_sample(&self, writer: SampleWriter<'_>) {
        let storage: &Storage = &self.recorder.storage;
        let (control, words) = (storage.control(), writer.written);
        store(&writer.place[0], writer.check.seal(Header(self.header.0 | words as u32)).0);
        let start = load(&control.head);
        if storage.is_plain(start, words) {
            fence(Release);
            store(&control.head, start.wrapping_add(words as u32));
            store(&control.samples, load(&control.samples).wrapping_add(1));
        } else {
            store(&control.samples, load(&control.samples).wrapping_add(1));
            storage.settle(start, words as u32);
        }
    }

    #[inline(always)]
    fn head(&self) -> u32 {
        load(&self.recorder.storage.control().head)
    }
}

impl<C> Drop for Track<C> {
    fn drop(&mut self) {
        let sources = &self.recorder.storage.control().sources;
        exclusively(|_| store(sources, load(sources) & !(1 << self.header.source())));
    }
}

#[inline(always)]
fn is_before(position: u32, limit: u32) -> bool {
    (position.wrapping_sub(limit) as i32) < 0
}

/// A sample that is being written in place.
#[derive(Debug)]
pub struct SampleWriter<'a> {
    place: &'a [AtomicU32; IN_PLACE_WORDS],
    written: usize,
    check: Check,
}

impl SampleWriter<'_> {
    /// Appends a word.
    #[inline(always)]
    pub fn put(&mut self, word: u32) {
        if let Some(place) = self.place.get(self.written) {
            store(place, word);
            self.check.add(word);
            self.written += 1;
        }
    }
}
