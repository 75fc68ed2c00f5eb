//! One PMU's samples in a ring, and the descriptions that keep them readable.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Release;
use core::sync::atomic::{AtomicU32, fence};

use pmu_traits::{
    Clock, CommandStream, CounterSet, Error, Health, PmuCounters, RawValue, Snapshot, unroll,
};

use super::storage::{Appender, FixedLength, Window, load, settled, settled_place, store};
use super::{Exclusive, Recorder, exclusively};
use crate::ENABLED;
use crate::format::{Check, Header, Kind, MAX_RECORD_WORDS, REPEAT_WORDS};
use crate::record::{Marks, SAMPLE_FIXED_WORDS, SampleTag, SourceWords, Stage};

const MOST_CONTEXT_WORDS: usize = 4;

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

/// How an attempt at a sample ended.
#[derive(Debug)]
pub enum Attempt<E> {
    /// It is in the ring.
    Taken,
    /// The PMU was not touched: [`prepare`](Track::prepare) must come first.
    NotReady,
    /// It is written, and waits for [`finish`](Track::finish) to mark and publish it: a flag may
    /// be up, or the state lost, or the cache in need of cleaning.
    ///
    /// It has the flags and [`Snapshot::state_lost`] from a PMU that comes here for every sample.
    /// For the others, carrying them would slow the usual sample.
    Unusual(Option<(CounterSet, bool)>),
    /// The same, and a register could not be read.
    Failed(E),
}

/// What [`Track::prepare`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prepared {
    /// It opened a window for samples.
    Ready,
    /// It repeated the description, and must be called again.
    Described,
    /// It found no room, and counted the sample as lost.
    Full,
}

/// Writes the samples of a PMU with `N` event counters. `pmu_profile::Sampler` is built on it.
///
/// Samples are written in place, inside a window of the ring in which nothing else needs checking.
/// All that is rare happens in [`prepare`](Self::prepare), which opens the next window.
#[derive(Debug)]
#[repr(C)]
pub struct Track<P, C, const N: usize> {
    window: Window<SampleOf<P, N>>,
    /// A sample's header, without its check.
    header: Header,
    /// The run and the standing marks, as in a sample's tag.
    tag: u32,
    /// The bits of [`Snapshot::control`] that must be set for a sample to be published at once.
    /// With a cache to clean that is all of them, which never happens.
    required: u32,
    recorder: Recorder<C>,
    /// Where the next description is due.
    describe_at: u32,
    description: SourceWords<N>,
}

#[derive(Debug)]
struct SampleOf<P, const N: usize>(PhantomData<P>);

impl<P: PmuCounters, const N: usize> FixedLength for SampleOf<P, N> {
    const WORDS: usize = SAMPLE_FIXED_WORDS + P::CONTEXT_WORDS + N * P::Value::WORDS;
}

impl<P: PmuCounters, C: Clock, const N: usize> Track<P, C, N> {
    const WORDS: usize = SampleOf::<P, N>::WORDS;

    /// Takes a source number in the ring, for `pmu` as it was configured with these events.
    #[inline(always)]
    pub fn new(
        recorder: Recorder<C>,
        pmu: &P,
        cycles: Option<P::Event>,
        events: &[P::Event],
    ) -> Result<Self, TrackError> {
        const {
            assert!(
                N < 32 && P::CONTEXT_WORDS <= MOST_CONTEXT_WORDS && Self::WORDS <= MAX_RECORD_WORDS
            )
        };
        // In a smaller ring, samples could outlive every description of them.
        let needed = 2 * (SourceWords::<N>::WORDS + Self::WORDS) as u32;
        let words = recorder.storage.words();
        if ENABLED && words < needed {
            return Err(TrackError::RingTooSmall { needed, words });
        }
        let source = if ENABLED { take_source(&recorder.storage.control().sources) } else { 0 };
        if source >= 16 {
            return Err(TrackError::TooManySources);
        }
        Ok(Self {
            window: Window::CLOSED,
            header: Header::new(Kind::Sample, source as u8, Self::WORDS),
            tag: 0,
            required: if recorder.storage.is_cached() { u32::MAX } else { 1 },
            recorder,
            describe_at: 0,
            description: SourceWords::new(pmu, cycles, events),
        })
    }

    /// Takes other events. Call it between runs.
    pub fn redescribe(&mut self, pmu: &P, cycles: Option<P::Event>, events: &[P::Event]) {
        self.description = SourceWords::new(pmu, cycles, events);
    }

    /// The ring.
    #[inline(always)]
    pub fn recorder(&mut self) -> &mut Recorder<C> {
        &mut self.recorder
    }

    /// Starts a run on a PMU that has just been armed.
    #[inline(always)]
    pub fn start(&mut self, health: Health, inference: bool) {
        let mut tag = SampleTag(if health == Health::MayPause { Marks::PAUSED.0 } else { 0 });
        tag.set_run(SampleTag(self.tag).run().wrapping_add(1));
        self.tag = tag.0;
        self.description.begin_run(tag.run(), health, inference);
        self.describe(Stage::Start);
    }

    /// Ends a run after its last sample, with what a full check of the PMU found.
    #[inline(always)]
    pub fn stop(&mut self, health: Health, stream: Option<CommandStream>) {
        self.description.end_run(health, stream);
        self.describe(Stage::Stop);
    }

    /// Ends a run whose last sample is marked [`LOST`](Marks::LOST).
    #[inline(always)]
    pub fn break_off(&mut self) {
        self.describe(Stage::Broken);
    }

    /// Sends the next sample to [`prepare`](Self::prepare).
    #[inline(always)]
    pub fn close_window(&mut self) {
        self.window.close();
    }

    /// Takes a sample, if nothing has to be done first.
    #[inline(always)]
    pub fn sample(&mut self, _: Exclusive<'_>, pmu: &mut P) -> Attempt<Error<P::BusError>> {
        let time = self.recorder.now();
        if (time >> 32) as u32 != self.description.time_high() {
            return Attempt::NotReady;
        }
        let control = self.recorder.storage.control();
        let start = load(&control.head);
        let Some(place) = self.window.place(start) else { return Attempt::NotReady };
        store(&control.claim, start.wrapping_add(Self::WORDS as u32));
        fence(Release);
        let mut record = InPlace { words: settled_place(place), next: 1, check: Check::START };

        // Once begun, a sample is finished even if the bus fails.
        let mut read = Ok(());
        let mut context = [0; MOST_CONTEXT_WORDS];
        unroll!(index below P::CONTEXT_WORDS, [0 1 2 3] => {
            match (pmu.context(index), context.get_mut(index)) {
                (Ok(value), Some(word)) => *word = value,
                (Ok(_), None) => {}
                (Err(error), _) => read = Err(error),
            }
        });
        record.put(time as u32);
        unroll!(index below P::CONTEXT_WORDS, [0 1 2 3] => {
            record.put(context.get(index).copied().unwrap_or(0));
        });
        let mut snapshot = Snapshot::<P::Value, N>::default();
        if let Err(error) = pmu.snapshot_into(&mut snapshot) {
            read = Err(error);
        }
        record.put(snapshot.cycles as u32);
        let trouble =
            settled((snapshot.overflow.bits() | self.required & !snapshot.control) as usize);
        unroll!(_counter, value in snapshot.events, [
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
        ] => {
            value.put_words(#[inline(always)] |word| record.put(word));
        });
        let control = self.recorder.storage.control();
        let number = load(&control.samples);
        store(&control.samples, number.wrapping_add(1));
        let tag = settled((self.tag | number << (32 - SampleTag::SEQUENCE_BITS)) as usize) as u32;
        record.put(tag & 0xFFFF_0000 | (snapshot.cycles >> 32) as u32 & 0xFFFF);
        record.seal(self.header);

        if let Err(error) = read {
            return Attempt::Failed(error);
        }
        if !P::SNAPSHOT_SHOWS_RESET || !pmu.capabilities().overflow_flags {
            return Attempt::Unusual(Some((snapshot.overflow, snapshot.state_lost())));
        }
        if trouble != 0 {
            return Attempt::Unusual(None);
        }
        fence(Release);
        store(&control.head, load(&control.claim));
        Attempt::Taken
    }

    /// Marks and publishes a sample that was [`Unusual`](Attempt::Unusual).
    #[inline(always)]
    pub fn finish(&mut self, _: Exclusive<'_>, marks: Marks) {
        let storage = &self.recorder.storage;
        if let Some([first, .., tag]) = self.window.place(load(&storage.control().head)) {
            store(tag, load(tag) | marks.0);
            store(first, Header(load(first)).amended(marks.0 & !self.tag).0);
            storage.commit();
        }
    }

    /// Takes the next step towards a sample: a description if one is due, or else a window.
    #[inline(always)]
    pub fn prepare(&mut self, _: Exclusive<'_>) -> Prepared {
        let words = Self::WORDS as u32;
        let storage = &self.recorder.storage;
        let head = load(&storage.control().head);
        let until_due = self.describe_at.wrapping_sub(head) as i32;
        // A description also fills the end of the ring, where a sample would have to wrap.
        let until_end = storage.until_end(head);
        let time_moved_on = (self.recorder.now() >> 32) as u32 != self.description.time_high();
        let due = until_due <= 0 || until_end < words || time_moved_on;
        let fits = if due {
            self.describe(Stage::Repeat)
        } else {
            let storage = &self.recorder.storage;
            let mut room = storage.room().min(until_due as u32 + words);
            if storage.is_cached() && room >= words {
                // The claim must reach memory before the words can, so each sample comes here.
                room = words;
                storage.publish(&storage.control().claim, head.wrapping_add(words));
            }
            self.window = storage.window(head, room);
            room >= words
        };
        if !fits {
            let storage = &self.recorder.storage;
            self.describe_at = head;
            storage.refuse(&storage.control().samples);
            return Prepared::Full;
        }
        if due { Prepared::Described } else { Prepared::Ready }
    }

    /// Says whether the ring had room.
    #[inline(never)]
    fn describe(&mut self, stage: Stage) -> bool {
        exclusively(|lock| {
            let time_high = (self.recorder.now() >> 32) as u32;
            let storage = &self.recorder.storage;
            let control = storage.control();
            self.window.close();
            self.describe_at = load(&control.head);
            self.description.place(stage, load(&control.samples));
            if storage.room() < SourceWords::<N>::WORDS as u32 {
                return false;
            }
            self.description.set_time_high(time_high);
            let header =
                Header::new(Kind::Source, self.header.source() as u8, SourceWords::<N>::WORDS);
            let mut record = Appender::new(storage, lock, header);
            self.description.parts().into_iter().for_each(|part| record.put_all(part));
            record.commit();
            // So any whole ring holds a description of every source that is still sampling.
            let spacing = (storage.words() / 2).min(REPEAT_WORDS);
            self.describe_at = self.describe_at.wrapping_add(spacing);
            true
        })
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

impl<P, C, const N: usize> Drop for Track<P, C, N> {
    fn drop(&mut self) {
        let sources = &self.recorder.storage.control().sources;
        if ENABLED {
            exclusively(|_| store(sources, load(sources) & !(1 << self.header.source())));
        }
    }
}

/// A record that is being written into words that follow each other.
struct InPlace<'a> {
    words: &'a [AtomicU32],
    next: usize,
    check: Check,
}

impl InPlace<'_> {
    #[inline(always)]
    fn put(&mut self, word: u32) {
        if let Some(place) = self.words.get(self.next) {
            store(place, word);
        }
        self.next += 1;
        self.check.add(word);
        self.check.0 = settled(self.check.0 as usize) as u32;
    }

    #[inline(always)]
    fn seal(self, header: Header) {
        if let Some(first) = self.words.first() {
            store(first, self.check.seal(header).0);
        }
    }
}
