//! What the hooks and the tick do, under the lock.

use pmu_capture::Exclusive;
use pmu_capture::track::{SampleTrack, Stage};
use pmu_traits::driver::rolled;
use pmu_traits::ledger::{Ledger, Mark, Totals};
use pmu_traits::source::Checked;
use pmu_traits::{
    Clock, Count, Counts, Error, Health, Outcome, PmuCounters, PmuEvent, PmuResult, Reason,
    Sampled, Selection,
};

use super::StreamTotals;
use crate::SampleSource;
use crate::sampler::{Phase, describe};

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
enum Stream {
    None,
    Counting,
    /// The PMU has lost its state, and may have no power. The next hook shows whether that was a
    /// cancellation.
    Lost,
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

// The fields of the tick come first, so that short offsets reach them.
#[repr(C)]
pub(super) struct Streams<P: Sampled, const N: usize, C> {
    stream: Stream,
    /// Whether other software programmed the PMU for the last stream.
    listens: bool,
    pub is_recording: bool,
    pub pmu: P,
    track: SampleTrack<P::Value, C, N>,
    ledger: Ledger<P::Value, N>,
    pub events: Selection<P::Event, N>,
    /// The totals before the open stream, once the ledger has added any of it.
    before_stream: Option<Totals<P::Value, N>>,
    /// Where the totals that users see begin.
    origin: Mark<P::Value, N>,
    ended: u32,
    failed: u32,
    cancelled: u32,
    pub phase: Phase,
    /// Whether any stream has ended, also before the last `start`.
    has_ended: bool,
}

impl<P: Sampled, const N: usize, C: Clock> Streams<P, N, C> {
    #[inline(always)]
    pub fn new(
        pmu: P,
        events: Selection<P::Event, N>,
        track: SampleTrack<P::Value, C, N>,
        earlier: History,
    ) -> Self {
        let mut ledger = Ledger::new();
        ledger.totals.reconfigure(earlier.epoch);
        Self {
            stream: Stream::None,
            listens: false,
            is_recording: true,
            has_ended: earlier.has_ended,
            pmu,
            track,
            origin: ledger.totals.mark(),
            ledger,
            events,
            before_stream: None,
            ended: 0,
            failed: 0,
            cancelled: 0,
            phase: Phase::default(),
        }
    }

    /// Gives the ring the description, which is built here to keep it off the caller's stack.
    #[cold]
    #[inline(never)]
    pub fn describe(&mut self) {
        let setup = self.track.set_up(P::CONTEXT_WORDS, self.events.in_use());
        setup.name_device(self.pmu.capabilities(), self.pmu.identification());
        rolled(0..N + 1).for_each(|position| describe(&self.pmu, &self.events, position, setup));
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
        self.ledger.totals.reconfigure(earlier.epoch);
        self.reset();
        self.describe();
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        self.stream == Stream::None && self.track.is_ready()
    }

    #[inline(never)]
    pub fn make_ready(&mut self, lock: Exclusive<'_>) {
        self.track.prepare(lock, !P::Event::IS_CATALOGUED);
    }

    #[inline(never)]
    pub fn begin(&mut self, lock: Exclusive<'_>, failure: &mut Failure<P>) {
        self.stream = Stream::Counting;
        let context = self.take_baseline(lock).inspect_err(|_| self.lose());
        self.record(lock, Stage::Start { inference: true }, *context.as_ref().unwrap_or(&[0; 2]));
        if let Err(error) = context {
            self.suspend();
            *failure = Some(error);
        }
    }

    #[inline(always)]
    fn take_baseline(&mut self, lock: Exclusive<'_>) -> PmuResult<[u32; 2], P> {
        let adopted = self.pmu.listen(&mut self.events)?;
        self.listens = adopted.is_some();
        if adopted.is_some_and(|adopted| adopted.is_new) {
            self.note_new_events(lock);
        }
        let found = adopted.map(|adopted| adopted.health);
        self.ledger.begin_unless(&mut self.pmu, &mut self.events, found)?;
        self.pmu.context()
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
        self.make_ready(lock);
    }

    /// Returns false if the sample must be a [`checkpoint`](Self::checkpoint), as it must unless a
    /// stream is being counted.
    #[inline(always)]
    pub fn sample(&mut self, lock: Exclusive<'_>) -> bool {
        self.track.sample(lock, P::CONTEXT_WORDS, |high| SampleSource::peek(&mut self.pmu, high))
    }

    #[inline]
    pub fn prepare_checkpoint(&mut self, lock: Exclusive<'_>) {
        if self.stream == Stream::Counting {
            self.make_ready(lock);
        }
    }

    #[inline]
    pub fn checkpoint(&mut self, lock: Exclusive<'_>) {
        if self.stream == Stream::Counting && !(self.listens && self.pmu.awaits_start()) {
            self.before_stream.get_or_insert(self.ledger.totals);
            match self.read() {
                Ok(context) if !self.ledger.state_lost() => {
                    self.record(lock, Stage::Middle, context)
                }
                _ => self.suspend(),
            }
        }
    }

    #[inline]
    pub fn end(&mut self, lock: Exclusive<'_>, failure: &mut Failure<P>) {
        if self.stream != Stream::None {
            self.close(lock, Outcome::CutShort, failure);
        }
    }

    /// Closes a stream whose end hook never came. Arm's driver resets the NPU when it cancels one.
    #[inline]
    pub fn abandon(&mut self, lock: Exclusive<'_>) {
        if self.stream != Stream::None {
            self.before_stream.get_or_insert(self.ledger.totals);
            // A failure is in the totals, and must not cost the next stream.
            self.close(lock, Outcome::Cancelled, &mut None);
        }
    }

    /// `if_lost` is the outcome of a stream whose PMU has lost its state.
    #[inline(never)]
    fn close(&mut self, lock: Exclusive<'_>, if_lost: Outcome, failure: &mut Failure<P>) {
        let (mut context, mut ending, mut read) = ([0; 2], (if_lost, None), Ok(()));
        if core::mem::replace(&mut self.stream, Stream::None) == Stream::Counting {
            let stopped = if self.listens { Ok(()) } else { self.pmu.stop() };
            read = stopped.and_then(|()| self.read()).and_then(|last| {
                if !self.ledger.state_lost() {
                    (context, ending) = (last, SampleSource::<N>::ending(&mut self.pmu, last)?);
                }
                Ok(())
            });
            if read.is_err() {
                self.ledger.invalidate(Reason::ReadFailed);
            }
        }
        self.record(lock, Stage::Stop(ending.0, ending.1), context);
        match (ending.0, self.before_stream) {
            (Outcome::Cancelled, Some(before)) => {
                (self.ledger.totals, self.cancelled) = (before, self.cancelled.wrapping_add(1));
            }
            _ => {
                (self.ended, self.has_ended) = (self.ended.wrapping_add(1), true);
                self.failed = self.failed.wrapping_add((ending.0 == Outcome::Failed).into());
                self.ledger.totals.note(Health::Counting);
            }
        }
        self.before_stream = None;
        let released = if self.listens { Ok(()) } else { self.pmu.release() };
        if let Err(error) = read.and(released) {
            *failure = Some(error);
        }
    }

    #[inline(always)]
    fn read(&mut self) -> PmuResult<[u32; 2], P> {
        let mut failure = None;
        let context = self.pmu.context().inspect(|_| self.poll(&mut failure));
        failure.map_or(context, Err).inspect_err(|_| self.ledger.invalidate(Reason::ReadFailed))
    }

    #[inline(never)]
    fn poll(&mut self, failure: &mut Failure<P>) {
        if let Err(error) = self.ledger.poll(&mut self.pmu, &mut self.events) {
            *failure = Some(error);
        }
    }

    fn lose(&mut self) {
        self.before_stream.get_or_insert(self.ledger.totals);
        self.ledger.invalidate(Reason::ReadFailed);
    }

    fn suspend(&mut self) {
        self.stream = Stream::Lost;
        self.track.require_checkpoint();
    }

    #[inline(always)]
    fn record(&mut self, lock: Exclusive<'_>, stage: Stage, context: [u32; 2]) {
        match stage {
            _ if !self.is_recording => {}
            Stage::Start { .. } => self.write(lock, stage, context),
            _ => self.write_later(lock, stage, context),
        }
    }

    #[inline(always)]
    fn write(&mut self, lock: Exclusive<'_>, stage: Stage, context: [u32; 2]) {
        self.track.checkpoint(lock, stage, self.ledger.last(), context, P::CONTEXT_WORDS);
    }

    #[inline(never)]
    fn write_later(&mut self, lock: Exclusive<'_>, stage: Stage, context: [u32; 2]) {
        if !matches!(stage, Stage::Start { .. }) {
            self.write(lock, stage, context);
        }
    }

    /// The totals of the streams that have ended.
    #[inline]
    pub fn ended(&self) -> &Totals<P::Value, N> {
        self.before_stream.as_ref().unwrap_or(&self.ledger.totals)
    }

    pub fn checked(&self) -> Checked {
        let (epoch, unconfirmed) = (self.ended().epoch(), self.events.unconfirmed());
        Checked { epoch, unconfirmed, awaits_stream: !self.has_ended, hides_wraps: false }
    }

    #[inline]
    pub fn totals(&self) -> StreamTotals<P::Event, N> {
        let counts = match self.has_ended {
            true => self.ended().judged_since(&self.events, &self.origin),
            false => core::array::from_fn(|position| {
                let is_listed = self.events.get(position).is_some();
                Count::Unavailable(if is_listed { Reason::NoStream } else { Reason::NotMeasured })
            }),
        };
        let counts = Counts::of(&self.events, counts);
        StreamTotals { streams: self.ended, failed: self.failed, cancelled: self.cancelled, counts }
    }

    pub fn reset(&mut self) {
        (self.origin, self.ended, self.failed, self.cancelled) = (self.ended().mark(), 0, 0, 0);
    }
}
