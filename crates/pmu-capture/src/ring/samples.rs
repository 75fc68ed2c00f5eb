//! One PMU's samples in a ring, and the checkpoints that vouch for them.

use core::marker::PhantomData;

use pmu_traits::{Clock, CommandStream, CounterSet, Health, Outcome, RawValue, Reading, Snapshot};

use super::channel::{Channel, TrackError};
use super::cursor::Cursor;
use super::setup::Setup;
use super::storage::FixedLength;
use super::words::{count, load};
use super::{Exclusive, Recorder};
use crate::format::{Header, Kind, MAX_RECORD_WORDS};
use crate::record::halves;
use crate::record::layout::{Point, Role, SetupShape, State};

/// A live reader shows a sample only after the next checkpoint.
const CHECKPOINTS_PER_SECOND: u32 = 4;

/// Every sample has room for this many values, or for `N` if that is less. Most PMUs have four
/// counters, and so then need no test for each value.
const USUAL_VALUES: usize = 4;

/// The words after the sample in a checkpoint: at a start, and the most in any other.
const START_WORDS: usize = 4;
const STOP_WORDS: usize = 8;

/// What a sample holds: the counters, and what the device was doing.
type Sample<'a, V, const N: usize> = (&'a Snapshot<V, N>, [u32; 2]);

/// Where in its run a checkpoint stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It is the baseline.
    Start {
        /// Whether the run is one inference.
        inference: bool,
    },
    /// More samples follow.
    Middle,
    /// It is the last.
    Stop(Outcome, Option<CommandStream>),
}

/// Writes the samples of a PMU with up to `N` event counters, whose values are of type `V`.
/// `pmu_profile::Sampler` is built on it.
#[derive(Debug)]
#[repr(C)]
pub struct SampleTrack<V, C, const N: usize> {
    /// The time before which a plain sample may follow the last checkpoint.
    deadline: u64,
    clock: C,
    channel: Channel<Longest<V, N>>,
    /// That of a plain sample.
    header: Header,
    cycles_high: u32,
    /// How many samples and checkpoints the run has had.
    samples: u32,
    checkpoints: u32,
    run: u32,
    /// The fields of a checkpoint's state that hold for the whole run.
    state: State,
    period: u32,
    setup: Setup<N>,
}

#[derive(Debug)]
struct Longest<V, const N: usize>(PhantomData<V>);

impl<V: RawValue, const N: usize> FixedLength for Longest<V, N> {
    const WORDS: usize = 5 + N * size_of::<V>() / 4 + STOP_WORDS;
}

impl<V: RawValue, C: Clock, const N: usize> SampleTrack<V, C, N> {
    const VALUE_WORDS: usize = size_of::<V>() / 4;
    /// A ring that keeps the oldest leaves room for a run's stop, and for padding before it.
    const KEPT_FREE: u32 = 2 * Longest::<V, N>::WORDS as u32;

    /// Takes a source number in the ring. What it gives makes the track, which is large, where that
    /// is to stay. Give it a set-up before the first run.
    #[inline(always)]
    pub fn reserve(recorder: Recorder<C>) -> Result<impl FnOnce() -> Self, TrackError> {
        const { assert!(N < 32 && Longest::<V, N>::WORDS <= MAX_RECORD_WORDS) };
        let Recorder { storage, clock } = recorder;
        let channel = Channel::new(storage, Setup::<N>::WORDS + 5 + N * Self::VALUE_WORDS)?;
        Ok(
            #[inline(always)]
            move || Self {
                channel,
                period: clock.hz().get().div_ceil(CHECKPOINTS_PER_SECOND),
                clock,
                deadline: 0,
                header: Header(0),
                cycles_high: 0,
                samples: 0,
                checkpoints: 0,
                run: 0,
                state: State(0),
                setup: Setup::EMPTY,
            },
        )
    }

    /// Starts the description of the next runs, which the caller fills in. Their samples have
    /// `context_words`, and the counters `in_use`.
    #[inline(always)]
    pub fn set_up(&mut self, context_words: usize, in_use: CounterSet) -> &mut Setup<N> {
        let has_more =
            !(in_use - CounterSet::first_events(USUAL_VALUES) - CounterSet::CYCLES).is_empty();
        let values = if has_more { N } else { N.min(USUAL_VALUES) };
        let mut shape = SetupShape(0);
        shape.set_role(Role::Samples as u32);
        shape.set_context_words(context_words as u32);
        shape.set_value_words(Self::VALUE_WORDS as u32);
        shape.set_values(values as u32);
        shape.set_setup(self.channel.storage.next_setup());
        self.header =
            self.channel.header(Kind::Sample, 3 + context_words + values * Self::VALUE_WORDS);
        self.channel.forget_description();
        self.setup.restart(shape)
    }

    /// The ring's clock.
    pub fn clock(&mut self) -> &mut C {
        &mut self.clock
    }

    /// Whether a record can be written without [`prepare`](Self::prepare).
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.channel.is_open()
    }

    /// Repeats the set-up if that is due, and makes room for the next samples. `with_names` says
    /// that the host's tables lack the events.
    #[inline]
    pub fn prepare(&mut self, lock: Exclusive<'_>, with_names: bool) {
        if self.channel.until_description() == 0 {
            self.require_checkpoint();
            self.setup.write(lock, &mut self.channel);
            if with_names {
                self.setup.write_names(lock, &self.channel);
            }
        }
        self.channel.open(lock, Self::KEPT_FREE);
    }

    /// Writes a plain sample of what `read` gives, whose cycles must have the upper half that it is
    /// told. It returns false, and writes nothing, if `read` has a doubt or if a checkpoint is due.
    #[inline(always)]
    pub fn sample(
        &mut self,
        lock: Exclusive<'_>,
        context_words: usize,
        read: impl FnOnce(u32) -> Option<(Snapshot<V, N>, [u32; 2])>,
    ) -> bool {
        let time = self.clock.now();
        if time >= self.deadline {
            return false;
        }
        let Some((snapshot, context)) = read(self.cycles_high) else { return false };
        let words = self.sample_words(context_words);
        let Some(mut draft) = self.channel.begin(lock, words) else { return false };
        Self::put(&mut draft.cursor, words, time, (&snapshot, context), context_words);
        count(&draft.control.samples);
        self.samples = self.samples.wrapping_add(1);
        self.channel.publish(draft, self.header);
        true
    }

    /// Writes a sample after which the set-up was checked. If it does not fit, it is counted as lost.
    #[inline(always)]
    pub fn checkpoint(
        &mut self,
        lock: Exclusive<'_>,
        stage: Stage,
        reading: &Reading<V, N>,
        context: [u32; 2],
        context_words: usize,
    ) {
        let is_start = matches!(stage, Stage::Start { .. });
        let offered = &self.channel.storage.control().samples;
        if let Stage::Start { inference } = stage {
            let mut state = State(self.setup.shape().0 & 0xFFFF_0000);
            state.set_inference(inference);
            (self.state, self.run, self.samples, self.checkpoints) = (state, load(offered), 0, 0);
        }
        if reading.health != Health::Counting {
            self.state.worsen(reading.health);
        }
        count(offered);
        (self.samples, self.checkpoints) =
            (self.samples.wrapping_add(1), self.checkpoints.wrapping_add(1));

        let sample_words = self.sample_words(context_words);
        let stream = if let Stage::Stop(_, ran) = stage { ran } else { None };
        let CommandStream { address, bytes } = stream.unwrap_or_default();
        let [low, high] = halves(address);
        let words =
            sample_words + if is_start { START_WORDS } else { STOP_WORDS - usize::from(high == 0) };
        let kept_free = if matches!(stage, Stage::Stop(..)) { 0 } else { Self::KEPT_FREE };
        let Some(mut draft) = self.channel.begin_anywhere(lock, words, kept_free) else {
            // Plain samples may follow only a checkpoint that is in the ring.
            self.require_checkpoint();
            return self.channel.storage.refuse();
        };
        let (record, time) = (&mut draft.cursor, self.clock.now());
        Self::put(record, sample_words, time, (&reading.snapshot, context), context_words);

        let (time_high, cycles_high) =
            ((time >> 32) as u32, (reading.snapshot.cycles >> 32) as u32);
        let (mut state, mut deadline) = (self.state, (time as u32).saturating_add(self.period));
        state.set_wrapped(reading.may_have_wrapped);
        state.set_same_high_words(
            !is_start
                && ((self.deadline >> 32) as u32, self.cycles_high) == (time_high, cycles_high),
        );
        match stage {
            Stage::Start { .. } => state.set_point(Point::Start as u32),
            Stage::Middle => state.set_point(Point::Middle as u32),
            Stage::Stop(outcome, _) => {
                state.set_point(Point::Stop as u32);
                state.set_outcome(outcome as u32);
                deadline = 0;
            }
        }
        (self.deadline, self.cycles_high) =
            (u64::from(time_high) << 32 | u64::from(deadline), cycles_high);
        record.put_each(&[
            state.0,
            self.run,
            time_high,
            self.checkpoints.wrapping_sub(1) << 16 | cycles_high & 0xFFFF,
        ]);
        record.put_each_if(!is_start, &[self.samples.wrapping_sub(1), bytes, low]);
        record.put_each_if(high != 0, &[high]);
        self.channel.publish_anywhere(draft, self.channel.header(Kind::Checkpoint, words));
    }

    /// Takes no plain sample before the next checkpoint.
    #[inline]
    pub fn require_checkpoint(&mut self) {
        self.deadline &= !u64::from(u32::MAX);
    }

    #[inline(always)]
    fn sample_words(&self, context_words: usize) -> usize {
        if N <= USUAL_VALUES {
            3 + context_words + N * Self::VALUE_WORDS
        } else {
            self.header.words() as usize
        }
    }

    /// Puts the body of a sample that has `words`.
    #[inline(always)]
    fn put(
        record: &mut Cursor,
        words: usize,
        time: u64,
        (snapshot, [first, second]): Sample<'_, V, N>,
        context_words: usize,
    ) {
        let (time, cycles) = (time as u32, snapshot.cycles as u32);
        match context_words {
            0 => record.put_each(&[time, cycles]),
            1 => record.put_each(&[time, first, cycles]),
            _ => record.put_each(&[time, first, second, cycles]),
        }
        let has_all = words > 3 + context_words + USUAL_VALUES * Self::VALUE_WORDS;
        if Self::VALUE_WORDS == 1 {
            let mut values = [0; N];
            pmu_traits::unroll!(index below N => {
                if let Some((word, value)) = values.get_mut(index).zip(snapshot.events.get(index)) {
                    *word = value.value() as u32;
                }
            });
            let (usual, others) = values.split_at(N.min(USUAL_VALUES));
            record.put_each(usual);
            return record.put_each_if(has_all, others);
        }
        for (index, value) in snapshot.events.iter().enumerate() {
            let [running, enabled] = V::running_and_enabled(value.times());
            let fields = [value.value(), running, enabled].map(halves);
            let words = fields.as_flattened().get(..Self::VALUE_WORDS).unwrap_or_default();
            record.put_each_if(index < USUAL_VALUES || has_all, words);
        }
    }
}
