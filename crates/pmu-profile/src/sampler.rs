//! Records a PMU's counters over time.

mod run;

use core::num::NonZeroU32;

use embedded_hal::delay::DelayNs;
use pmu_capture::{Recorder, Track, TrackError};
use pmu_traits::{
    Clock, Counter, CounterSet, Error, Placement, PmuCounters, PmuEvent, PmuResult, Selection,
};

use crate::ENABLED;
use run::State;

/// Why a sampler could not be set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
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
pub struct Sampler<P: PmuCounters, C: Clock, const N: usize> {
    state: State,
    in_use: CounterSet,
    pmu: P,
    track: Track<P, C, N>,
    phase_seed: u32,
    /// The first error of a sample, which has nobody to tell.
    failure: Option<Error<P::BusError>>,
}

impl<P: PmuCounters, C: Clock, const N: usize> Sampler<P, C, N> {
    /// A stopped sampler. It has written no register and no record. Make the driver's own settings
    /// first; to get the driver back afterwards, pass `&mut` to it.
    #[inline(always)]
    pub fn new(
        pmu: P,
        events: [P::Event; N],
        recorder: Recorder<C>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        Self::described_by(
            pmu,
            &events,
            #[inline(always)]
            |pmu, cycles, events| Track::new(recorder, pmu, cycles, events),
        )
    }

    /// The same, with up to `N` events that need not be constants.
    #[inline(always)]
    pub(crate) fn of_up_to(
        pmu: P,
        events: &[P::Event],
        recorder: Recorder<C>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        Self::described_by(
            pmu,
            events,
            #[inline(always)]
            |pmu, cycles, events| Track::of_any(recorder, pmu, cycles, events),
        )
    }

    #[inline(always)]
    fn described_by(
        mut pmu: P,
        events: &[P::Event],
        describe: impl FnOnce(&P, Option<P::Event>, &[P::Event]) -> Result<Track<P, C, N>, TrackError>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        let (track, in_use) = Self::configure(&mut pmu, events, describe)?;
        Ok(Self { state: State::Stopped, in_use, pmu, track: track?, phase_seed: 0, failure: None })
    }

    /// Gives `pmu` its events, and tells `describe` where they went.
    #[inline(always)]
    fn configure<T>(
        pmu: &mut P,
        events: &[P::Event],
        describe: impl FnOnce(&P, Option<P::Event>, &[P::Event]) -> T,
    ) -> PmuResult<(T, CounterSet), P> {
        let selection;
        // A constant list without cycles needs no placing, and then leaves almost no code behind.
        let (cycles, events) = if events.len() <= N && !has_cycles(events) {
            pmu.configure(None, events)?;
            (None, events)
        } else {
            selection = Selection::<_, N>::new(pmu, events, Placement::Separate)?;
            (selection.event_on(Counter::CYCLES), selection.lanes())
        };
        let in_use = CounterSet::first_events(events.len()).with(Counter::CYCLES);
        Ok((describe(pmu, cycles, events), in_use))
    }

    /// Chooses up to `N` other events for the next run.
    pub fn set_events(&mut self, events: &[P::Event]) -> Result<(), SamplerError<P::BusError>> {
        if self.is_running() {
            return Err(SamplerError::Running);
        }
        ((), self.in_use) = Self::configure(&mut self.pmu, events, |pmu, cycles, events| {
            self.track.redescribe(pmu, cycles, events);
        })?;
        Ok(())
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
    pub fn start(&mut self) -> PmuResult<(), P> {
        self.start_as(State::Starting)
    }

    #[inline(always)]
    fn start_as(&mut self, starting: State) -> PmuResult<(), P> {
        if !ENABLED || self.is_running() {
            return Ok(());
        }
        self.state = starting;
        self.take_sample();
        // Once a PMU is armed only its bus can fail, so a target need not link what follows that.
        let bus_can_fail = size_of::<Option<P::BusError>>() != 0;
        match self.state {
            State::Stopped => Err(self.failure.take().unwrap_or(Error::NotStarted)),
            _ if bus_can_fail && self.failure.is_some() => self.stop(),
            _ => Ok(()),
        }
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

    /// Stops counting, takes a last sample, checks the PMU and releases it, if a run is open.
    pub fn stop(&mut self) -> PmuResult<(), P> {
        if !ENABLED || !self.is_running() {
            return Ok(());
        }
        let closed = if self.state == State::Running { self.close_run() } else { Ok(()) };
        self.track.close_window();
        self.state = State::Stopped;
        let released = self.pmu.release();
        self.failure.take().map_or(closed.and(released), Err)
    }

    /// Starts the run of one inference. It is made for the `ethosu_inference_begin` hook.
    ///
    /// It returns a delay from 1 to `period`, evenly spread, in the same unit. Arm the sampling
    /// timer to fire first after that delay and then once in each `period`. Samples then fall
    /// evenly over inferences that are shorter than the period, or that start on a tick.
    pub fn begin_inference(&mut self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.stop()?;
        self.start_as(State::StartingInference)?;
        // Steps of the golden ratio cover the period more evenly than random draws. The small
        // scrambled term keeps a workload that repeats from locking on to them.
        let seed = self.phase_seed;
        self.phase_seed = seed.wrapping_add(0x9E37_79B9);
        let jitter = (seed ^ seed >> 15).wrapping_mul(0x85EB_CA6B) >> 10;
        let fraction = u64::from(self.phase_seed.wrapping_add(jitter));
        Ok(((fraction * u64::from(period.get())) >> 32) as u32 + 1)
    }

    /// Ends the run of an inference, and records which command stream it ran. It is made for the
    /// `ethosu_inference_end` hook: Arm's driver writes QBASE and QSIZE only after the first hook.
    pub fn end_inference(&mut self) -> PmuResult<(), P> {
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
    ) -> PmuResult<(), P> {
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

/// Unrolled, so that it is settled at compile time even when optimising for size.
#[inline(always)]
fn has_cycles<E: PmuEvent>(events: &[E]) -> bool {
    let mut any = events.len() > 8 && events.iter().any(E::is_cycles);
    pmu_traits::unroll!(index below events.len(), [0 1 2 3 4 5 6 7] => {
        any |= matches!(events.get(index), Some(event) if event.is_cycles());
    });
    any
}

impl<P: PmuCounters, C: Clock, const N: usize> Drop for Sampler<P, C, N> {
    fn drop(&mut self) {
        // There is nobody to tell; call `stop` first to see a failure.
        let _ = self.stop();
        // An earlier release may have failed.
        let _ = self.pmu.release();
    }
}
