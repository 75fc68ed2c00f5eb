//! One PMU's samples in a ring, and the descriptions that keep them readable.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Release;

use pmu_traits::{
    Clock, CommandStream, CounterSet, Health, PmuCounters, PmuResult, RawValue, Reason, Snapshot,
    unroll,
};

use super::channel::{Channel, TrackError, Unpublished};
use super::storage::FixedLength;
use super::words::{fence, load, settled, store};
use super::{Exclusive, Recorder};
use crate::format::{Kind, MAX_RECORD_WORDS};
use crate::record::{HealthBits, Marks, SAMPLE_FIXED_WORDS, SampleTag, SourceWords, Stage};

const MOST_CONTEXT_WORDS: usize = 4;

/// How an attempt at a sample of the PMU `P` ended.
pub enum Attempt<P: PmuCounters> {
    /// It is in the ring.
    Taken,
    /// The PMU was not touched: [`repeat`](Track::repeat) must come first.
    NotReady,
    /// It is written, and waits for [`finish`](Track::finish) to mark and publish it: a flag may
    /// be up, or the state lost, or the cache in need of cleaning.
    Unusual(Unpublished, PmuResult<Seen, P>),
}

/// What a sample's snapshot showed besides its values. By default, a state that is lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    /// The overflow flags.
    pub overflow: CounterSet,
    /// As it was read, since working on it would take a register from the usual sample.
    control: u32,
}

impl Seen {
    /// See [`Snapshot::state_lost`].
    #[inline(always)]
    pub fn state_lost(self) -> bool {
        Snapshot::<u32, 0> { control: self.control, ..Snapshot::default() }.state_lost()
    }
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
    /// The words after a description that hold samples before the next is due.
    between_descriptions: u32,
    description: SourceWords<N>,
    clock: C,
}

#[derive(Debug)]
struct SampleOf<P, const N: usize>(PhantomData<P>);

impl<P: PmuCounters, const N: usize> FixedLength for SampleOf<P, N> {
    const WORDS: usize = SAMPLE_FIXED_WORDS + P::CONTEXT_WORDS + N * P::Value::WORDS;
}

impl<P: PmuCounters, C: Clock, const N: usize> Track<P, C, N> {
    const WORDS: usize = SampleOf::<P, N>::WORDS;
    const DESCRIPTION: usize = SourceWords::<N>::WORDS;

    /// Takes a source number in the ring, for `pmu` as it was configured with these events.
    #[inline(always)]
    pub fn new(
        recorder: Recorder<C>,
        pmu: &P,
        cycles: Option<P::Event>,
        events: &[P::Event],
    ) -> Result<Self, TrackError> {
        Self::described_as(recorder, SourceWords::new(pmu, cycles, events))
    }

    /// The same in less flash, for events that are not constants.
    #[inline(always)]
    pub fn of_any(
        recorder: Recorder<C>,
        pmu: &P,
        cycles: Option<P::Event>,
        events: &[P::Event],
    ) -> Result<Self, TrackError> {
        Self::described_as(recorder, SourceWords::of_any(pmu, cycles, events))
    }

    #[inline(always)]
    fn described_as(
        recorder: Recorder<C>,
        description: SourceWords<N>,
    ) -> Result<Self, TrackError> {
        const {
            assert!(
                N < 32 && P::CONTEXT_WORDS <= MOST_CONTEXT_WORDS && Self::WORDS <= MAX_RECORD_WORDS
            )
        };
        let Recorder { storage, clock } = recorder;
        let channel = Channel::new(storage, Kind::Sample, Self::DESCRIPTION + Self::WORDS)?;
        let spacing = channel.spacing() + Self::WORDS as u32;
        Ok(Self {
            channel,
            tag: 0,
            between_descriptions: spacing.wrapping_sub(Self::DESCRIPTION as u32),
            required: if storage.is_cached() { u32::MAX } else { 1 },
            description,
            clock,
        })
    }

    /// Takes other events. Call it between runs.
    pub fn redescribe(&mut self, pmu: &P, cycles: Option<P::Event>, events: &[P::Event]) {
        self.description = SourceWords::of_any(pmu, cycles, events);
    }

    /// The ring's clock.
    #[inline(always)]
    pub fn clock(&mut self) -> &mut C {
        &mut self.clock
    }

    /// Starts a run on a PMU that has just been armed.
    #[inline(always)]
    pub fn start(&mut self, lock: Exclusive<'_>, health: Health, inference: bool) {
        let mut tag = SampleTag(if health == Health::MayPause { Marks::PAUSED.0 } else { 0 });
        tag.set_run(SampleTag(self.tag).run().wrapping_add(1));
        self.tag = tag.0;
        let first_sample = load(&self.channel.storage.control().samples);
        self.description.begin_run(first_sample, tag.run(), health, inference);
        self.describe(lock, Stage::Start);
    }

    /// Whether the run was started with `health`.
    #[inline(always)]
    pub fn started_with(&self, health: Health) -> bool {
        self.description.health() == HealthBits::of(health)
    }

    /// Takes what a full check found in the middle of a run. Unless that is the health that the
    /// run was started with, this ends the run and returns false.
    #[inline(always)]
    pub fn confirm(&mut self, lock: Exclusive<'_>, health: Health, just_started: bool) -> bool {
        // Settled, or the compiler repeats all that follows for each way that a check can end.
        let found = HealthBits(settled(HealthBits::of(health).0));
        // A simulator's time may not have moved yet.
        let too_soon = just_started && found == HealthBits::of(Health::Unavailable(Reason::Silent));
        if found == self.description.health() || too_soon {
            return true;
        }
        self.description.add_health(found);
        self.describe(lock, Stage::Stop);
        false
    }

    /// Repeats the description, after which samples can be taken until the next is due. If the
    /// ring has no room, it counts a sample as lost and returns false.
    #[inline(always)]
    pub fn repeat(&mut self, lock: Exclusive<'_>) -> bool {
        let fits = self.describe(lock, Stage::Repeat);
        if !fits {
            self.channel.storage.refuse(&self.channel.storage.control().samples);
        }
        fits
    }

    /// Ends a run after its last sample, with what a full check of the PMU found.
    #[inline(always)]
    pub fn stop(&mut self, lock: Exclusive<'_>, health: Health, stream: Option<CommandStream>) {
        self.description.add_health(HealthBits::of(health));
        if let Some(stream) = stream {
            self.description.set_stream(stream);
        }
        self.describe(lock, Stage::Stop);
        if stream.is_some() {
            self.description.set_stream(CommandStream::default());
        }
    }

    /// Ends a run whose last sample is marked [`LOST`](Marks::LOST).
    #[inline(always)]
    pub fn break_off(&mut self, lock: Exclusive<'_>) {
        self.describe(lock, Stage::Broken);
    }

    /// Makes the next sample [`NotReady`](Attempt::NotReady).
    #[inline(always)]
    pub fn close_window(&mut self) {
        self.channel.window.close();
    }

    /// Takes a sample, if nothing has to be done first.
    #[inline(always)]
    pub fn sample(&mut self, lock: Exclusive<'_>, pmu: &mut P) -> Attempt<P> {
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
        unroll!(_counter, value in snapshot.events, [
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
        ] => {
            value.put_words(#[inline(always)] |word| record.put(word));
        });
        let control = self.channel.storage.control();
        let number = load(&control.samples);
        store(&control.samples, number.wrapping_add(1));
        let tag = settled(self.tag | number << (32 - SampleTag::SEQUENCE_BITS));
        record.put(tag & 0xFFFF_0000 | (snapshot.cycles >> 32) as u32 & 0xFFFF);
        let record = record.seal(self.channel.header);

        let tells_all = P::SNAPSHOT_SHOWS_RESET && pmu.capabilities().overflow_flags;
        let trouble = snapshot.overflow.bits() | self.required & !snapshot.control;
        if read.is_err() || !tells_all || trouble != 0 {
            let seen =
                read.map(|()| Seen { overflow: snapshot.overflow, control: snapshot.control });
            return Attempt::Unusual(record, seen);
        }
        fence(Release);
        store(&control.head, load(&control.claim));
        Attempt::Taken
    }

    /// Marks and publishes a sample that was [`Unusual`](Attempt::Unusual).
    #[inline(always)]
    pub fn finish(&mut self, _: Exclusive<'_>, sample: Unpublished, marks: Marks) {
        sample.add_to_last_word(marks.0 & !self.tag);
        self.channel.storage.commit();
    }

    /// Says whether the ring had room. In a run, it opens a window up to the next description. So
    /// a description also fills the end of the ring, where a sample would have to wrap.
    #[inline(never)]
    fn describe(&mut self, lock: Exclusive<'_>, stage: Stage) -> bool {
        let Self { channel, description, .. } = self;
        // A ring that keeps the oldest leaves room for the run's end, which has its last check.
        let (kept_free, most) = match stage {
            Stage::Start | Stage::Repeat => (Self::DESCRIPTION as u32, self.between_descriptions),
            Stage::Stop | Stage::Broken => (0, 0),
        };
        let room = channel.storage.room() as i32 - (Self::DESCRIPTION as u32 + kept_free) as i32;
        let Ok(room) = u32::try_from(room) else {
            channel.window.close();
            return false;
        };
        let control = channel.storage.control();
        let window = room.min(most);
        let end = load(&control.head).wrapping_add(Self::DESCRIPTION as u32);
        channel.window = channel.storage.window(end, window);
        description.place(stage, load(&control.samples), (self.clock.now() >> 32) as u32);
        let mut record = channel.append(lock, Kind::Setup, Self::DESCRIPTION);
        description.parts().into_iter().for_each(|part| record.put_all(part));
        record.commit();
        true
    }
}
