//! What the hooks and the tick do, under the lock.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use pmu_capture::Exclusive;
use pmu_capture::track::{SampleTrack, Stage};
use pmu_traits::driver::{cold, rolled};
use pmu_traits::ledger::{Ledger, Mark, Totals};
use pmu_traits::source::Checked;
use pmu_traits::{
    Clock, CommandStream, Count, Counts, Error, Health, Outcome, PmuCounters, PmuEvent, PmuResult,
    Reason, Sampled, Selection,
};

use super::StreamTotals;
use crate::sampler::{Phase, describe};

const START: Stage = Stage::Start { inference: true };

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    None,
    /// None is open, and the usual case held to the end of the last.
    Rested,
    /// It is being counted, and the usual case has held since its baseline.
    Usual,
    Counting,
    /// It is in the totals, and [`Streams::close`] is about to note its stop.
    Counted,
    /// The PMU has lost its state, and may have no power. The next hook shows whether that was a
    /// cancellation.
    Lost,
    /// None is open, and one is about to begin.
    Preparing,
}

/// Takes the error of a hook. It is passed in, so that the compiler sees when a device has none.
pub(super) type Failure<P> = Option<Error<<P as PmuCounters>::BusError>>;

/// What new streams must know of those that they replace. With a third field it would not be
/// returned in registers, and set-up would take 300 bytes more stack.
#[derive(Default)]
pub(super) struct History {
    epoch: u32,
    has_ended: bool,
}

// The fields of the tick come first, so that short offsets reach them. Padding before the driver,
// or before totals, would have them copied once more.
#[repr(C)]
pub(super) struct Streams<P: Sampled, const N: usize, C> {
    /// Whether any stream has ended, also before the last `start`.
    has_ended: bool,
    stream: Stream,
    is_recording: bool,
    /// Whether the ring lacks the checkpoint of the ledger's last reading.
    has_noted: bool,
    ended: u32,
    pub pmu: P,
    track: SampleTrack<P::Value, C, N>,
    ledger: Ledger<P::Value, N>,
    failed: u32,
    cancelled: u32,
    /// The totals before the open stream, if `has_kept`.
    before_stream: Totals<P::Value, N>,
    /// Where the totals that users see begin.
    origin: Mark<P::Value, N>,
    pub events: Selection<P::Event, N>,
    pub phase: Phase,
    /// It is set before the ledger adds any of an open stream.
    has_kept: bool,
}

impl<P: Sampled, const N: usize, C: Clock> Streams<P, N, C> {
    /// [`follow`](Self::follow) must come next.
    #[inline(always)]
    pub fn new(pmu: P, events: Selection<P::Event, N>, track: SampleTrack<P::Value, C, N>) -> Self {
        Self {
            stream: Stream::None,
            pmu,
            track,
            ledger: Ledger::new(),
            events,
            before_stream: Totals::new(),
            has_kept: false,
            origin: Mark::ORIGIN,
            ended: 0,
            failed: 0,
            cancelled: 0,
            phase: Phase::default(),
            is_recording: true,
            has_noted: false,
            has_ended: false,
        }
    }

    /// Starts the totals of new events, after those of the `earlier` streams.
    #[inline(never)]
    pub fn follow(&mut self, earlier: History) {
        self.has_ended = earlier.has_ended;
        self.ledger.totals.reconfigure(earlier.epoch);
        self.reset();
        self.describe();
    }

    /// Gives the ring the description, which is built here to keep it off the caller's stack.
    #[cold]
    #[inline(never)]
    fn describe(&mut self) {
        let setup = self.track.set_up(P::CONTEXT_WORDS, self.events.in_use());
        setup.name_device(self.pmu.capabilities(), self.pmu.identification());
        // Hidden, or the compiler would copy much of it to the stack before the loop.
        let events = core::hint::black_box(&self.events);
        rolled(0..N + 1).for_each(|position| {
            describe(&self.pmu, events.in_use(), position, setup, |counter| {
                events.event_on(counter)
            })
        });
    }

    #[inline]
    pub fn retire(&mut self, lock: Exclusive<'_>) -> History {
        self.abandon(lock);
        History { epoch: self.ledger.totals.epoch(), has_ended: self.has_ended }
    }

    #[inline]
    pub fn change_events(&mut self, lock: Exclusive<'_>, pmu: P, events: Selection<P::Event, N>) {
        let earlier = self.retire(lock);
        (self.pmu, self.events, self.ledger) = (pmu, events, Ledger::new());
        self.follow(earlier);
    }

    #[inline]
    pub fn set_recording(&mut self, lock: Exclusive<'_>, is_recording: bool) {
        if self.stream != Stream::Rested {
            self.abandon(lock);
        }
        self.is_recording = is_recording;
    }

    /// Begins a stream like the last, in one straight path. If it returns false, no stream is open
    /// on its account, and [`begin`](Self::begin) must do the work.
    #[inline]
    pub fn begin_usual(&mut self, lock: Exclusive<'_>) -> PmuResult<bool, P> {
        if self.stream != Stream::Rested || !self.ledger.begin_usual(&mut self.pmu)? {
            return Ok(false);
        }
        if self.is_recording {
            let time = self.track.clock().now();
            // Reading the baseline back costs less than keeping it across the clock's call.
            compiler_fence(SeqCst);
            let sample = (&self.ledger.last().snapshot, self.pmu.context()?);
            if !self.track.start_usual(lock, START, time, sample, P::CONTEXT_WORDS) {
                // The ring needs preparing, which the stream must not count, so it begins again.
                cold();
                self.stream = Stream::None;
                return Ok(false);
            }
        }
        self.stream = Stream::Usual;
        Ok(true)
    }

    /// The first step of beginning a stream in any case.
    #[inline]
    pub fn prepare(&mut self, lock: Exclusive<'_>) {
        self.abandon(lock);
        self.stream = Stream::Preparing;
    }

    /// Between streams no sample would follow the set-up, and the capture would look cut short.
    #[inline(never)]
    pub fn repeat_set_up(&mut self, lock: Exclusive<'_>) {
        if self.is_recording && !matches!(self.stream, Stream::None | Stream::Rested) {
            self.track.repeat_set_up(lock, !P::Event::IS_CATALOGUED);
        }
    }

    #[inline(never)]
    pub fn make_room(&mut self, lock: Exclusive<'_>) {
        if self.is_recording && !self.track.is_ready() {
            self.track.make_room(lock);
        }
    }

    /// Begins a stream in any case.
    #[inline]
    pub fn begin(&mut self, lock: Exclusive<'_>, failure: &mut Failure<P>) {
        self.prepare(lock);
        let context = self.take_baseline(lock).and_then(|()| self.pmu.context());
        self.open(lock, context.map_err(|error| *failure = Some(error)).ok());
    }

    /// Opens a stream whose baseline has this `context`, or could not be taken.
    #[inline]
    pub fn open(&mut self, lock: Exclusive<'_>, context: Option<[u32; 2]>) {
        let is_usual = self.ledger.last().health == Health::Counting
            && Ledger::<P::Value, N>::may_be_usual(&self.pmu, &self.events);
        self.stream = if is_usual { Stream::Usual } else { Stream::Counting };
        if context.is_none() {
            self.keep_totals();
            self.lose();
            // The short path may have failed before it could find that the ring needs this.
            self.repeat_set_up(lock);
        }
        self.note(START, context.unwrap_or_default());
        self.record_noted(lock);
        if context.is_none() {
            self.track.require_checkpoint();
        }
    }

    #[inline(always)]
    fn take_baseline(&mut self, lock: Exclusive<'_>) -> PmuResult<(), P> {
        let before = self.pmu.clock();
        let health = match self.pmu.listen(&mut self.events)? {
            Some(adopted) => {
                if adopted.is_new {
                    self.note_new_events(lock);
                }
                adopted.health
            }
            None => self.pmu.arm()?,
        };
        match self.ledger.start(&mut self.pmu, &mut self.events, before, health) {
            // Only a driver that is not armed says so. Without it, memory-mapped hooks link no errors.
            Err(Error::NotStarted) => Ok(()),
            started => started,
        }
    }

    /// Counts of the earlier events must not appear under the names of those that were adopted.
    #[cold]
    #[inline(never)]
    fn note_new_events(&mut self, lock: Exclusive<'_>) {
        let totals = &mut self.ledger.totals;
        match self.has_ended {
            true => totals.reconfigure(totals.epoch()),
            // Every count is still zero, which is true of any events.
            false => totals.note(Health::Counting),
        }
        if self.ended == 0 {
            self.origin = totals.mark();
        }
        self.describe();
        self.repeat_set_up(lock);
        self.make_room(lock);
    }

    /// Returns false if the sample must be a [`checkpoint`](Self::checkpoint), as it must unless a
    /// stream is being counted.
    #[inline(always)]
    pub fn sample(&mut self, lock: Exclusive<'_>) -> bool {
        self.track.sample_from(lock, &mut self.pmu)
    }

    /// Keeps the totals before the open stream, which stand if it is cancelled.
    #[inline]
    fn keep_totals(&mut self) {
        if !core::mem::replace(&mut self.has_kept, true) {
            self.before_stream.copy_from(&self.ledger.totals);
        }
    }

    /// Reads and checks the PMU, and notes that for [`record_noted`](Self::record_noted).
    #[inline]
    pub fn checkpoint(&mut self, lock: Exclusive<'_>) {
        if !self.is_counting() || self.pmu.awaits_start() {
            return;
        }
        self.stream = Stream::Counting;
        self.keep_totals();
        self.record_noted_inline(lock);
        if self.poll(&mut None) {
            match self.pmu.context() {
                Ok(context) => self.note(Stage::Middle, context),
                Err(_) => self.lose(),
            }
        }
    }

    /// Ends a stream in one straight path, as [`begin_usual`](Self::begin_usual) begins it. If it
    /// returns false, the totals may hold unchecked values, so [`close`](Self::close) must follow
    /// under the same lock.
    #[inline]
    pub fn end_usual(&mut self, lock: Exclusive<'_>) -> PmuResult<bool, P> {
        if self.stream != Stream::Usual || !self.ledger.finish_usual(&mut self.pmu, &self.events)? {
            return Ok(false);
        }
        if self.is_recording {
            let time = self.track.clock().now();
            let (context, ran) = (self.pmu.context()?, self.pmu.command_stream()?);
            let outcome = Self::outcome(context);
            self.stream = Stream::Rested;
            self.count_ended(outcome);
            let (stop, sample) =
                (Stage::Stop(outcome, ran), (&self.ledger.last().snapshot, context));
            if !self.track.stop_usual(lock, stop, time, sample, P::CONTEXT_WORDS) {
                cold();
                self.stream = Stream::Counted;
                return Ok(false);
            }
        } else {
            let context = self.pmu.context()?;
            self.stream = Stream::Rested;
            self.count_ended(Self::outcome(context));
        }
        Ok(true)
    }

    /// Closes a stream whose end hook never came. Arm's driver resets the NPU when it cancels one.
    #[inline(never)]
    fn abandon(&mut self, lock: Exclusive<'_>) {
        if self.is_open() {
            self.keep_totals();
        }
        self.pmu.leave_if_reset();
        // A failure is in the totals, and must not cost the next stream.
        self.close(lock, Outcome::Cancelled, &mut None);
        self.record_noted(lock);
        self.stream = Stream::None;
    }

    /// Closes any open stream, notes its stop, and releases the PMU. `if_lost` is the outcome if
    /// the PMU has lost its state.
    #[cold]
    #[inline(never)]
    pub fn close(&mut self, lock: Exclusive<'_>, if_lost: Outcome, failure: &mut Failure<P>) {
        self.record_noted(lock);
        if self.is_open() {
            self.add_stream(if_lost, failure);
        }
        if let Err(error) = self.pmu.release() {
            failure.get_or_insert(error);
        }
    }

    #[inline(always)]
    fn add_stream(&mut self, if_lost: Outcome, failure: &mut Failure<P>) {
        let is_counted = self.stream == Stream::Counted;
        let (mut outcome, mut ran, mut context) = (if_lost, CommandStream::default(), [0; 2]);
        let mut read_last = || {
            if self.is_counting() {
                self.pmu.stop()?;
                self.poll(failure);
            }
            if self.stream != Stream::Lost {
                (context, ran) =
                    (self.pmu.context()?, self.pmu.command_stream()?.unwrap_or_default());
                outcome = Self::outcome(context);
            }
            Ok(())
        };
        if let Err(error) = read_last() {
            self.lose();
            *failure = Some(error);
        }
        self.note(Stage::Stop(outcome, Some(ran)), context);
        if self.has_kept && outcome == Outcome::Cancelled {
            self.ledger.totals.copy_from(&self.before_stream);
            self.cancelled = self.cancelled.wrapping_add(1);
        } else if !is_counted {
            self.count_ended(outcome);
        }
        (self.has_kept, self.stream) = (false, Stream::None);
    }

    /// Adds a reading to the totals, and says whether the PMU still has its state.
    #[inline(never)]
    fn poll(&mut self, failure: &mut Failure<P>) -> bool {
        if let Err(error) = self.ledger.poll(&mut self.pmu, &mut self.events) {
            self.ledger.invalidate(Reason::ReadFailed);
            *failure = Some(error);
        }
        let is_lost = self.ledger.state_lost();
        if is_lost {
            self.stream = Stream::Lost;
            self.track.require_checkpoint();
        }
        !is_lost
    }

    #[inline]
    fn outcome(context: [u32; 2]) -> Outcome {
        if P::has_failed(context) { Outcome::Failed } else { Outcome::Whole }
    }

    #[inline]
    fn count_ended(&mut self, outcome: Outcome) {
        (self.ended, self.has_ended) = (self.ended.wrapping_add(1), true);
        self.ledger.totals.note(Health::Counting);
        if outcome == Outcome::Failed {
            cold();
            self.failed = self.failed.wrapping_add(1);
        }
    }

    /// Leaves the device alone for the rest of a stream in which an access has failed.
    #[inline]
    pub fn lose(&mut self) {
        self.stream = Stream::Lost;
        self.ledger.invalidate(Reason::ReadFailed);
        self.track.require_checkpoint();
    }

    #[inline]
    fn is_counting(&self) -> bool {
        matches!(self.stream, Stream::Usual | Stream::Counting)
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.is_counting() || matches!(self.stream, Stream::Counted | Stream::Lost)
    }

    #[inline]
    fn note(&mut self, stage: Stage, context: [u32; 2]) {
        if self.is_recording {
            self.track.note(stage, context);
            self.has_noted = true;
        }
    }

    /// Writes any checkpoint that was only noted, which must come before the next reading.
    #[inline(never)]
    fn record_noted(&mut self, lock: Exclusive<'_>) {
        self.record_noted_inline(lock);
    }

    /// The same with no call, for the tick.
    #[inline]
    pub fn record_noted_inline(&mut self, lock: Exclusive<'_>) {
        if self.has_noted {
            self.has_noted = false;
            self.track.write_noted(lock, self.ledger.last(), P::CONTEXT_WORDS);
        }
    }

    /// The totals of the streams that have ended.
    #[inline]
    pub fn ended(&self) -> &Totals<P::Value, N> {
        if self.has_kept { &self.before_stream } else { &self.ledger.totals }
    }

    pub fn checked(&self) -> Checked {
        let (epoch, unconfirmed) = (self.ended().epoch(), self.events.unconfirmed());
        Checked { epoch, unconfirmed, awaits_stream: !self.has_ended }
    }

    #[inline]
    pub fn totals(&self) -> StreamTotals<P::Event, N> {
        let counts = core::array::from_fn(|position| self.total_at(position));
        let counts = Counts::of(&self.events, counts);
        StreamTotals { streams: self.ended, failed: self.failed, cancelled: self.cancelled, counts }
    }

    /// The total of the event at `position` in the list.
    #[inline(never)]
    fn total_at(&self, position: usize) -> Count {
        match self.events.get(position) {
            None => Count::Unavailable(Reason::NotMeasured),
            Some(_) if !self.has_ended => Count::Unavailable(Reason::NoStream),
            Some((_, column)) => self.ended().judged_column(&self.events, &self.origin, column),
        }
    }

    #[inline]
    pub fn total_of(&self, mut is_wanted: impl FnMut(&P::Event) -> bool) -> Option<Count> {
        let is_at =
            |&position: &usize| self.events.get(position).is_some_and(|it| is_wanted(&it.0));
        (0..N).find(is_at).filter(|_| self.ended != 0).map(|position| self.total_at(position))
    }

    pub fn reset(&mut self) {
        (self.origin, self.ended, self.failed, self.cancelled) = (self.ended().mark(), 0, 0, 0);
    }
}
