//! One PMU's samples in a ring, and the checkpoints that vouch for them.

use core::marker::PhantomData;

use pmu_traits::ledger::USUAL_EVENTS;
use pmu_traits::source::plain_snapshot;
use pmu_traits::{
    Clock, CommandStream, CounterSet, Health, Outcome, RawValue, Reading, Sampled, Snapshot,
};

use super::channel::{Channel, TrackError};
use super::cursor::Cursor;
use super::setup::Setup;
use super::storage::FixedLength;
use super::words::{count, load, store};
use super::{Exclusive, Recorder};
use crate::format::{Header, Kind, MAX_RECORD_WORDS};
use crate::record::halves;
use crate::record::layout::{Point, Role, SetupShape, State};

/// A live reader shows a sample only after the next checkpoint.
const CHECKPOINTS_PER_SECOND: u32 = 4;

/// The words after the sample in a checkpoint: at a start, and the most in any other.
const START_WORDS: usize = 4;
const STOP_WORDS: usize = 8;

/// What a sample holds: the counters, and what the device was doing.
pub type Sample<'a, V, const N: usize> = (&'a Snapshot<V, N>, [u32; 2]);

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
    /// It stands in for `deadline` if samples have more than [`USUAL_EVENTS`], so that one
    /// comparison also chooses the path. Both are zero outside a run.
    long_deadline: u64,
    clock: C,
    channel: Channel<Longest<V, N>>,
    cycles_high: u32,
    /// The next checkpoint, as it will be if nothing unusual happens.
    next: Checkpoint,
    /// That of a plain sample. One instruction loads it with the last field of `next`.
    header: Header,
    noted_at: u64,
    period: u32,
    setup: Setup<N>,
}

/// The words of a checkpoint that are not in its reading.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Checkpoint {
    context: [u32; 2],
    state: u32,
    run: u32,
    time_high: u32,
    /// Its number in the upper half, and bits 47:32 of the cycles in the lower.
    number_and_cycles: u32,
    /// The length and the address of the command stream, at a stop.
    ran: [u32; 3],
    /// Its number among the run's samples.
    sample: u32,
}

impl Checkpoint {
    /// It at `stage`, where it has this `context`.
    #[inline(always)]
    fn at(self, stage: Stage, context: [u32; 2]) -> Self {
        let (mut state, mut ran) = (State(0), CommandStream::default());
        match stage {
            Stage::Start { inference } => state.set_inference(inference),
            Stage::Middle => state.set_point(Point::Middle as u32),
            Stage::Stop(outcome, stream) => {
                state.set_point(Point::Stop as u32);
                state.set_outcome(outcome as u32);
                ran = stream.unwrap_or_default();
            }
        }
        let [low, high] = halves(ran.address);
        Self { context, state: self.state | state.0, ran: [ran.bytes, low, high], ..self }
    }

    #[inline]
    fn is_at(&self, point: Point) -> bool {
        State(self.state).point() == point as u32
    }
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
                long_deadline: 0,
                header: Header(0),
                cycles_high: 0,
                next: Checkpoint::default(),
                noted_at: 0,
                setup: Setup::EMPTY,
            },
        )
    }

    /// Starts the description of the next runs, which the caller fills in. Their samples have
    /// `context_words`, and the counters `in_use`.
    #[inline(always)]
    pub fn set_up(&mut self, context_words: usize, in_use: CounterSet) -> &mut Setup<N> {
        // Every sample has room for the usual number, or for `N` if that is less.
        let has_more =
            !(in_use - CounterSet::first_events(USUAL_EVENTS) - CounterSet::CYCLES).is_empty();
        let values = if has_more { N } else { N.min(USUAL_EVENTS) };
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
        self.repeat_set_up(lock, with_names);
        self.make_room(lock);
    }

    /// The first half of [`prepare`](Self::prepare).
    #[inline]
    pub fn repeat_set_up(&mut self, lock: Exclusive<'_>, with_names: bool) {
        if self.channel.until_description() == 0 {
            self.require_checkpoint();
            self.setup.write(lock, &mut self.channel);
            if with_names {
                self.setup.write_names(lock, &self.channel);
            }
        }
    }

    /// The second half.
    #[inline]
    pub fn make_room(&mut self, lock: Exclusive<'_>) {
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
        let (time, words) = (self.clock.now(), self.sample_words(context_words));
        (N > USUAL_EVENTS && time < self.long_deadline || time < self.deadline)
            && read(self.cycles_high).is_some_and(|(snapshot, context)| {
                self.put_plain(lock, words, time as u32, &snapshot, || Some(context), context_words)
            })
    }

    /// The same from `pmu`, in a straight path if samples have no more than [`USUAL_EVENTS`].
    #[inline(always)]
    pub fn sample_from(&mut self, lock: Exclusive<'_>, pmu: &mut impl Sampled<Value = V>) -> bool {
        let time = self.clock.now();
        if N <= USUAL_EVENTS {
            time < self.deadline && self.put_from::<_, N>(lock, time as u32, pmu)
        } else if time < self.deadline {
            self.put_from::<_, USUAL_EVENTS>(lock, time as u32, pmu)
        } else {
            time < self.long_deadline && self.put_all_from(lock, time as u32, pmu)
        }
    }

    /// It is apart, so that the usual case need not save its registers.
    #[inline(never)]
    fn put_all_from(
        &mut self,
        lock: Exclusive<'_>,
        time: u32,
        pmu: &mut impl Sampled<Value = V>,
    ) -> bool {
        self.put_from::<_, N>(lock, time, pmu)
    }

    #[inline]
    fn put_from<P: Sampled<Value = V>, const M: usize>(
        &mut self,
        lock: Exclusive<'_>,
        time: u32,
        pmu: &mut P,
    ) -> bool {
        let Some(snapshot) = plain_snapshot::<P, M>(pmu, self.cycles_high) else { return false };
        let words = 3 + P::CONTEXT_WORDS + M * Self::VALUE_WORDS;
        self.put_plain(lock, words, time, &snapshot, || pmu.context().ok(), P::CONTEXT_WORDS)
    }

    /// The `context` is read late and the record's end is read back, so that all fits in registers.
    #[inline(always)]
    fn put_plain<const M: usize>(
        &mut self,
        lock: Exclusive<'_>,
        words: usize,
        time: u32,
        snapshot: &Snapshot<V, M>,
        context: impl FnOnce() -> Option<[u32; 2]>,
        context_words: usize,
    ) -> bool {
        let Some(mut draft) = self.channel.begin(lock, words) else { return false };
        // A claim that is not used does no harm: the next record has the same place.
        let Some(context) = context() else { return false };
        Self::put(&mut draft.cursor, words, time, (snapshot, context), context_words);
        count(&draft.control.samples);
        draft.end = load(&draft.control.claim);
        self.next.sample = self.next.sample.wrapping_add(1);
        self.channel.publish(draft, self.header);
        true
    }

    /// Writes a sample after which the set-up was checked. If it does not fit, it is counted as lost.
    #[inline]
    pub fn checkpoint(
        &mut self,
        lock: Exclusive<'_>,
        stage: Stage,
        reading: &Reading<V, N>,
        context: [u32; 2],
        context_words: usize,
    ) {
        self.note(stage, context);
        self.write_noted(lock, reading, context_words);
    }

    /// The first half of a [`checkpoint`](Self::checkpoint), for a caller that lets interrupts in
    /// before the second.
    #[inline(always)]
    pub fn note(&mut self, stage: Stage, context: [u32; 2]) {
        if matches!(stage, Stage::Start { .. }) {
            let Checkpoint { state, .. } = self.first().at(stage, context);
            let next = &mut self.next;
            (next.context, next.state, next.number_and_cycles, next.sample) =
                (context, state, 0, 0);
        } else {
            self.next = self.next.at(stage, context);
        }
        self.noted_at = self.clock.now();
        self.require_checkpoint();
    }

    /// The second half.
    #[inline]
    pub fn write_noted(
        &mut self,
        lock: Exclusive<'_>,
        reading: &Reading<V, N>,
        context_words: usize,
    ) {
        match context_words {
            0 => self.write_anywhere::<0>(lock, reading),
            1 => self.write_anywhere::<1>(lock, reading),
            _ => self.write_anywhere::<2>(lock, reading),
        }
    }

    #[inline(never)]
    fn write_anywhere<const CONTEXT_WORDS: usize>(
        &mut self,
        lock: Exclusive<'_>,
        reading: &Reading<V, N>,
    ) {
        let ([time, time_high], next) = (halves(self.noted_at), &mut self.next);
        let (mut state, cycles_high) = (State(next.state), (reading.snapshot.cycles >> 32) as u32);
        if reading.health != Health::Counting {
            state.worsen(reading.health);
        }
        state.set_wrapped(reading.may_have_wrapped);
        if (time_high, cycles_high) != (next.time_high, self.cycles_high) {
            state.set_same_high_words(false);
        }
        (next.state, next.time_high, self.cycles_high) = (state.0, time_high, cycles_high);
        next.number_and_cycles = next.number_and_cycles & 0xFFFF_0000 | cycles_high & 0xFFFF;

        let offered = &self.channel.storage.control().samples;
        let mut more = STOP_WORDS - usize::from(next.ran[2] == 0);
        if next.is_at(Point::Start) {
            (next.run, more) = (load(offered), START_WORDS);
        }
        count(offered);
        let (is_stop, words) = (next.is_at(Point::Stop), self.sample_words(CONTEXT_WORDS));
        let kept_free = if is_stop { 0 } else { Self::KEPT_FREE };
        let mut takes_samples = !is_stop;
        if let Some(mut draft) = self.channel.begin_anywhere(lock, words + more, kept_free) {
            let record = &mut draft.cursor;
            Self::put(record, words, time, (&reading.snapshot, self.next.context), CONTEXT_WORDS);
            Self::put_rest(record, &self.next, more);
            self.channel
                .publish_anywhere(draft, self.channel.header(Kind::Checkpoint, words + more));
        } else {
            // Plain samples may follow only a checkpoint that is in the ring.
            takes_samples = false;
            self.channel.storage.refuse();
        }
        self.go_on_from(self.next);
        // Noting the checkpoint has cleared the deadlines.
        if takes_samples {
            self.take_samples(time, words == Self::usual_words(CONTEXT_WORDS));
        }
    }

    /// A start in the usual case, which is a record of fixed size: samples have no more than
    /// [`USUAL_EVENTS`], and the PMU is counting. `time` is from the ring's [clock](Self::clock).
    ///
    /// It returns false, and changes nothing, if a whole [`checkpoint`](Self::checkpoint) is needed.
    #[inline(always)]
    pub fn start_usual(
        &mut self,
        lock: Exclusive<'_>,
        stage: Stage,
        time: u64,
        sample: Sample<'_, V, N>,
        context_words: usize,
    ) -> bool {
        let words = Self::usual_words(context_words);
        let Some(mut draft) = self.channel.begin(lock, words + START_WORDS) else { return false };
        Self::put(&mut draft.cursor, words, time as u32, sample, context_words);
        self.cycles_high = (sample.0.cycles >> 32) as u32;
        let own = Checkpoint {
            run: load(&draft.control.samples),
            time_high: (time >> 32) as u32,
            number_and_cycles: self.cycles_high & 0xFFFF,
            ..self.first().at(stage, sample.1)
        };
        store(&draft.control.samples, own.run.wrapping_add(1));
        Self::put_rest(&mut draft.cursor, &own, START_WORDS);
        self.go_on_from(own);
        self.take_samples(time as u32, true);
        self.channel.publish(draft, self.channel.header(Kind::Checkpoint, words + START_WORDS));
        true
    }

    /// The same for a stop, if since the last checkpoint no counter has wrapped or passed a
    /// multiple of 2^32.
    #[inline(always)]
    pub fn stop_usual(
        &mut self,
        lock: Exclusive<'_>,
        stage: Stage,
        time: u64,
        sample: Sample<'_, V, N>,
        context_words: usize,
    ) -> bool {
        let (words, more) = (Self::usual_words(context_words), STOP_WORDS - 1);
        let Stage::Stop(_, Some(ran)) = stage else { return false };
        if ran.address >> 32 | (u64::from(self.next.time_high) ^ time >> 32) != 0 {
            return false;
        }
        let Some(mut draft) = self.channel.begin(lock, words + more) else { return false };
        Self::put(&mut draft.cursor, words, time as u32, sample, context_words);
        Self::put_rest(&mut draft.cursor, &self.next.at(stage, sample.1), more);
        count(&draft.control.samples);
        self.channel.publish(draft, self.channel.header(Kind::Checkpoint, words + more));
        self.deadline = 0;
        true
    }

    /// What is known of a run's first checkpoint before it is taken.
    #[inline]
    fn first(&self) -> Checkpoint {
        Checkpoint { state: self.setup.shape().0 & 0xFFFF_0000, ..Checkpoint::default() }
    }

    /// Prepares for what follows the checkpoint `last`.
    #[inline]
    fn go_on_from(&mut self, last: Checkpoint) {
        let (mut state, next) = (State(last.state & State::OF_RUN), &mut self.next);
        state.set_same_high_words(true);
        (next.state, next.run, next.time_high) = (state.0, last.run, last.time_high);
        next.number_and_cycles = last.number_and_cycles.wrapping_add(1 << 16);
        next.sample = last.sample.wrapping_add(1);
    }

    /// Lets plain samples follow the last checkpoint, which was taken at `time`.
    #[inline]
    fn take_samples(&mut self, time: u32, is_usual: bool) {
        let deadline =
            u64::from(self.next.time_high) << 32 | u64::from(time.saturating_add(self.period));
        match is_usual {
            true => self.deadline = deadline,
            false => self.long_deadline = deadline,
        }
    }

    /// Takes no plain sample before the next checkpoint.
    #[inline]
    pub fn require_checkpoint(&mut self) {
        self.deadline = 0;
        if N > USUAL_EVENTS {
            self.long_deadline = 0;
        }
    }

    const fn usual_words(context_words: usize) -> usize {
        3 + context_words + if N < USUAL_EVENTS { N } else { USUAL_EVENTS } * Self::VALUE_WORDS
    }

    #[inline]
    fn sample_words(&self, context_words: usize) -> usize {
        if N <= USUAL_EVENTS {
            Self::usual_words(context_words)
        } else {
            self.header.words() as usize
        }
    }

    /// Puts the `more` words that a checkpoint has after its sample.
    #[inline(always)]
    fn put_rest(record: &mut Cursor, own: &Checkpoint, more: usize) {
        record.put_each(&[own.state, own.run, own.time_high, own.number_and_cycles]);
        record.put_each_if(more > START_WORDS, &[own.sample, own.ran[0], own.ran[1]]);
        record.put_each_if(more == STOP_WORDS, &[own.ran[2]]);
    }

    /// Puts the body of a sample that has `words`.
    #[inline(always)]
    fn put<const M: usize>(
        record: &mut Cursor,
        words: usize,
        time: u32,
        (snapshot, [first, second]): Sample<'_, V, M>,
        context_words: usize,
    ) {
        let cycles = snapshot.cycles as u32;
        match context_words {
            0 => record.put_each(&[time, cycles]),
            1 => record.put_each(&[time, first, cycles]),
            _ => record.put_each(&[time, first, second, cycles]),
        }
        let has_all = words > 3 + context_words + USUAL_EVENTS * Self::VALUE_WORDS;
        if Self::VALUE_WORDS == 1 {
            let mut values = [0; N];
            pmu_traits::unroll!(index below N => {
                if let Some((word, value)) = values.get_mut(index).zip(snapshot.events.get(index)) {
                    *word = value.value() as u32;
                }
            });
            let (usual, others) = values.split_at(N.min(USUAL_EVENTS));
            record.put_each(usual);
            return record.put_each_if(has_all, others);
        }
        for (index, value) in snapshot.events.iter().enumerate() {
            let [running, enabled] = V::running_and_enabled(value.times());
            let fields = [value.value(), running, enabled].map(halves);
            let words = fields.as_flattened().get(..Self::VALUE_WORDS).unwrap_or_default();
            record.put_each_if(index < USUAL_EVENTS || has_all, words);
        }
    }
}
