//! One PMU's samples in a ring, and the descriptions that keep them readable.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Release;
use core::sync::atomic::fence;

use pmu_traits::{
    Clock, CommandStream, CounterSet, Error, Health, PmuCounters, RawValue, Snapshot, unroll,
};

use super::channel::{Channel, TrackError};
use super::storage::{FixedLength, load, settled, store};
use super::{Exclusive, Recorder, exclusively};
use crate::format::{Header, Kind, MAX_RECORD_WORDS};
use crate::record::{Marks, SAMPLE_FIXED_WORDS, SampleTag, SourceWords, Stage};

const MOST_CONTEXT_WORDS: usize = 4;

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
#[derive(Debug)]
#[repr(C)]
pub struct Track<P, C, const N: usize> {
    channel: Channel<SampleOf<P, N>>,
    /// The run and the standing marks, as in a sample's tag.
    tag: u32,
    /// The bits of [`Snapshot::control`] that must be set for a sample to be published at once.
    /// With a cache to clean that is all of them, which never happens.
    required: u32,
    clock: C,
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
        let Recorder { storage, clock } = recorder;
        Ok(Self {
            channel: Channel::new(storage, Kind::Sample, SourceWords::<N>::WORDS + Self::WORDS)?,
            tag: 0,
            required: if storage.is_cached() { u32::MAX } else { 1 },
            clock,
            description: SourceWords::new(pmu, cycles, events),
        })
    }

    /// Takes other events. Call it between runs.
    pub fn redescribe(&mut self, pmu: &P, cycles: Option<P::Event>, events: &[P::Event]) {
        self.description = SourceWords::new(pmu, cycles, events);
    }

    /// The ring's clock.
    #[inline(always)]
    pub fn clock(&mut self) -> &mut C {
        &mut self.clock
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
        self.channel.window.close();
    }

    /// Takes a sample, if nothing has to be done first.
    #[inline(always)]
    pub fn sample(&mut self, lock: Exclusive<'_>, pmu: &mut P) -> Attempt<Error<P::BusError>> {
        let time = self.clock.now();
        if (time >> 32) as u32 != self.description.time_high() {
            return Attempt::NotReady;
        }
        let Some(mut record) = self.channel.begin(lock) else { return Attempt::NotReady };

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
        let control = self.channel.storage.control();
        let number = load(&control.samples);
        store(&control.samples, number.wrapping_add(1));
        let tag = settled((self.tag | number << (32 - SampleTag::SEQUENCE_BITS)) as usize) as u32;
        record.put(tag & 0xFFFF_0000 | (snapshot.cycles >> 32) as u32 & 0xFFFF);
        record.seal(self.channel.header);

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
        let storage = &self.channel.storage;
        if let Some([first, .., tag]) = self.channel.window.place(load(&storage.control().head)) {
            store(tag, load(tag) | marks.0);
            store(first, Header(load(first)).amended(marks.0 & !self.tag).0);
            storage.commit();
        }
    }

    /// Takes the next step towards a sample: a description if one is due, or else a window.
    #[inline(always)]
    pub fn prepare(&mut self, lock: Exclusive<'_>) -> Prepared {
        let time_moved_on = (self.clock.now() >> 32) as u32 != self.description.time_high();
        let due = time_moved_on || self.channel.description_is_due();
        let fits = if due { self.describe(Stage::Repeat) } else { self.channel.open_window(lock) };
        if !fits {
            self.channel.refuse(&self.channel.storage.control().samples);
            return Prepared::Full;
        }
        if due { Prepared::Described } else { Prepared::Ready }
    }

    /// Says whether the ring had room.
    #[inline(never)]
    fn describe(&mut self, stage: Stage) -> bool {
        exclusively(|lock| {
            self.description.place(stage, load(&self.channel.storage.control().samples));
            let fits = self.channel.can_describe(SourceWords::<N>::WORDS);
            if fits {
                self.description.set_time_high((self.clock.now() >> 32) as u32);
                self.channel.describe(lock, Kind::Source, self.description.parts());
            }
            fits
        })
    }
}
