//! Records a PMU's counters over time.

mod phase;
mod source;

use core::num::NonZeroU32;

use embedded_hal::delay::DelayNs;
use pmu_capture::track::{SampleTrack, Stage};
use pmu_capture::{Recorder, TrackError, exclusively};
use pmu_traits::{Clock, CounterSet, Error, EventOf, Health, Outcome, PmuEvent, Reading};

use crate::ENABLED;
pub(crate) use phase::Phase;
pub use source::SampleSource;
pub(crate) use source::describe;

type SourceResult<T, P, const N: usize> = Result<T, Error<<P as SampleSource<N>>::BusError>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Stopped,
    Running,
    /// The PMU lost its state, which ended the run. The next sample starts another.
    Broken,
}

/// Why a sampler could not be set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SamplerError<B = core::convert::Infallible> {
    /// The PMU refused the events.
    #[error("{0}")]
    Pmu(Error<B>),
    /// The ring cannot take the sampler.
    #[error(transparent)]
    Ring(#[from] TrackError),
    /// The events were changed in the middle of a run.
    #[error("the sampler is running; stop it before changing its events")]
    Running,
}

impl<B> From<Error<B>> for SamplerError<B> {
    fn from(error: Error<B>) -> Self {
        Self::Pmu(error)
    }
}

/// Records the cycle counter and `N` event counters of one PMU into a ring.
///
/// The counters run free, so nothing is lost between samples, and the host works out what each
/// interval proves. Cycles are always sampled; listing them as an event only wastes a word. Call
/// [`sample`](Self::sample) from a timer interrupt, or use [`sample_every`](Self::sample_every).
///
/// If the PMU is reset in mid-run, the capture says so and the next sample starts a new run.
#[derive(Debug)]
#[repr(C)]
pub struct Sampler<P: SampleSource<N>, C: Clock, const N: usize> {
    pmu: P,
    track: SampleTrack<P::Value, C, N>,
    state: State,
    is_inference: bool,
    /// Whether the PMU was counting when the run started. A run ends when that changes.
    was_counting: bool,
    in_use: CounterSet,
    phase: Phase,
    /// The first error of a sample, which has nobody to tell.
    failure: Option<Error<P::BusError>>,
}

impl<P: SampleSource<N>, C: Clock, const N: usize> Sampler<P, C, N> {
    /// A stopped sampler. It has written no register and no record. Make the driver's own settings
    /// first; to get the driver back afterwards, pass `&mut` to it.
    #[inline(always)]
    pub fn new(
        mut pmu: P,
        events: [impl EventOf<P::Event>; N],
        recorder: Recorder<C>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        let mut track = SampleTrack::reserve(recorder)?();
        let in_use = Self::choose(&mut pmu, EventOf::same(&events), &mut track)?;
        let (state, phase) = (State::Stopped, Phase::default());
        Ok(Self {
            pmu,
            track,
            state,
            is_inference: false,
            was_counting: false,
            in_use,
            phase,
            failure: None,
        })
    }

    /// Chooses up to `N` other events for the next run.
    pub fn set_events(&mut self, events: &[P::Event]) -> Result<(), SamplerError<P::BusError>> {
        if self.is_running() {
            return Err(SamplerError::Running);
        }
        self.in_use = Self::choose(&mut self.pmu, events, &mut self.track)?;
        Ok(())
    }

    #[inline(always)]
    fn choose(
        pmu: &mut P,
        events: &[P::Event],
        track: &mut SampleTrack<P::Value, C, N>,
    ) -> SourceResult<CounterSet, P, N> {
        match ENABLED {
            true => pmu.choose(events, |in_use| track.set_up(P::CONTEXT_WORDS, in_use)),
            false => Ok(CounterSet::EMPTY),
        }
    }

    /// Whether a run is open.
    pub fn is_running(&self) -> bool {
        self.state != State::Stopped
    }

    /// The driver.
    pub fn pmu(&self) -> &P {
        &self.pmu
    }

    /// Programs the PMU, takes a first sample and starts counting, unless a run is open.
    /// Interrupts are masked meanwhile.
    #[inline]
    pub fn start(&mut self) -> SourceResult<(), P, N> {
        if ENABLED && !self.is_running() { self.open_run(false) } else { Ok(()) }
    }

    /// Takes a sample. It does nothing, and leaves the device alone, while no run is open.
    ///
    /// Interrupts are masked while it runs. It never blocks, divides or panics. If the PMU cannot
    /// be read, the capture says so and [`stop`](Self::stop) returns the error.
    #[inline(always)]
    pub fn sample(&mut self) {
        if ENABLED {
            self.take_sample();
        }
    }

    /// The track takes plain samples only inside a run, so this need not ask.
    #[inline(never)]
    fn take_sample(&mut self) {
        if !exclusively(|lock| {
            self.track.sample(lock, P::CONTEXT_WORDS, |high| self.pmu.peek(high))
        }) {
            self.take_checkpoint();
        }
    }

    #[cold]
    #[inline(never)]
    fn take_checkpoint(&mut self) {
        let taken = match self.state {
            State::Stopped => return,
            State::Running => self.checkpoint(false),
            // The new run's first sample stands in for this one. It is only part of any inference.
            State::Broken => self.open_run(false),
        };
        match taken {
            // A tap waits for the PMU's owner to restart it.
            Ok(()) | Err(Error::Unavailable(_)) => {}
            Err(error) => _ = self.failure.get_or_insert(error),
        }
    }

    #[inline(never)]
    fn open_run(&mut self, inference: bool) -> SourceResult<(), P, N> {
        self.prepare();
        exclusively(|lock| {
            let mut reading = Reading::default();
            // The first error names the cause; a second would only repeat it.
            let context = self.pmu.begin(&mut reading).inspect_err(|_| drop(self.pmu.end()))?;
            (self.state, self.is_inference) = (State::Running, inference);
            self.was_counting = is_counting(reading.health);
            self.record(lock, Stage::Start { inference }, &reading, context);
            Ok(())
        })
    }

    /// Takes a sample with a check of the set-up. It ends the run if that fails, or if it `is_last`.
    #[inline(never)]
    fn checkpoint(&mut self, is_last: bool) -> SourceResult<(), P, N> {
        self.prepare();
        exclusively(|lock| {
            let (mut reading, mut stage) =
                (Reading::default(), Stage::Stop(Outcome::CutShort, None));
            let context = self.pmu.read(self.in_use, is_last, &mut reading).and_then(|context| {
                if is_counting(reading.health) != self.was_counting || reading.health.is_lost() {
                    return Ok(context);
                }
                stage = Stage::Middle;
                if is_last {
                    let (outcome, stream) = self.pmu.ending(context)?;
                    stage = Stage::Stop(
                        if self.is_inference { outcome } else { Outcome::Whole },
                        stream,
                    );
                }
                Ok(context)
            });
            if context.is_err() {
                (reading.health, stage) = (Health::LOST, Stage::Stop(Outcome::CutShort, None));
            }
            if stage != Stage::Middle {
                self.state = State::Broken;
            }
            self.record(lock, stage, &reading, *context.as_ref().unwrap_or(&[0; 2]));
            context.map(drop)
        })
    }

    #[inline(never)]
    fn prepare(&mut self) {
        if !self.track.is_ready() {
            exclusively(|lock| self.track.prepare(lock, !P::Event::IS_CATALOGUED));
        }
    }

    #[inline]
    fn record(
        &mut self,
        lock: pmu_capture::Exclusive<'_>,
        stage: Stage,
        reading: &Reading<P::Value, N>,
        context: [u32; 2],
    ) {
        self.track.checkpoint(lock, stage, reading, context, P::CONTEXT_WORDS);
    }

    /// Stops counting, takes a last sample, checks the PMU and releases it, if a run is open.
    pub fn stop(&mut self) -> SourceResult<(), P, N> {
        if !ENABLED || !self.is_running() {
            return Ok(());
        }
        let closed = if self.state == State::Running { self.checkpoint(true) } else { Ok(()) };
        self.state = State::Stopped;
        let released = self.pmu.end();
        self.failure.take().map_or(closed.and(released), Err)
    }

    /// Starts the run of one inference. It is made for the `ethosu_inference_begin` hook.
    ///
    /// It returns a delay from 1 to `period`, evenly spread, in the same unit. Arm the sampling
    /// timer to fire first after that delay and then once in each `period`. Samples then fall
    /// evenly over inferences that are shorter than the period, or that start on a tick.
    pub fn begin_inference(&mut self, period: NonZeroU32) -> SourceResult<u32, P, N> {
        self.stop()?;
        if ENABLED {
            self.open_run(true)?;
        }
        Ok(self.phase.next_delay(period))
    }

    /// Ends the run of an inference, and records which command stream it ran. It is made for the
    /// `ethosu_inference_end` hook: Arm's driver writes QBASE and QSIZE only after the first hook.
    pub fn end_inference(&mut self) -> SourceResult<(), P, N> {
        self.stop()
    }

    /// Runs the sampler without an interrupt: starts it, samples once in each `period_ns` for as
    /// long as `keep_going` says, and stops it. Deadlines are kept on the ring's clock, so they do
    /// not drift, and those that are missed are skipped.
    pub fn sample_every(
        &mut self,
        period_ns: NonZeroU32,
        delay: &mut impl DelayNs,
        mut keep_going: impl FnMut() -> bool,
    ) -> SourceResult<(), P, N> {
        self.start()?;
        let clock = self.track.clock();
        let (origin, hz) = (clock.now(), u128::from(clock.hz().get()));
        let period = u128::from(period_ns.get());
        let mut deadline = 0;
        while self.failure.is_none() && keep_going() {
            let now =
                u128::from(self.track.clock().now().wrapping_sub(origin)) * 1_000_000_000 / hz;
            // A clock that is coarser than the period must not yield the same deadline twice.
            deadline = (deadline + period).max(now - now % period + period);
            delay.delay_ns((deadline - now).min(period) as u32);
            self.sample();
        }
        self.stop()
    }
}

fn is_counting(health: Health) -> bool {
    !matches!(health, Health::Unavailable(_))
}

impl<P: SampleSource<N>, C: Clock, const N: usize> Drop for Sampler<P, C, N> {
    fn drop(&mut self) {
        // There is nobody to tell; call `stop` first to see a failure.
        let _ = self.stop();
        // An earlier release may have failed.
        if ENABLED {
            let _ = self.pmu.end();
        }
    }
}
