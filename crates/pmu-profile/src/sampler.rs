//! Records a PMU's counters over time.

use core::num::NonZeroU32;

use embedded_hal::delay::DelayNs;
use pmu_capture::record::Marks;
use pmu_capture::{Attempt, Exclusive, Prepared, Recorder, Track, TrackError, exclusively};
use pmu_traits::{
    Clock, Counter, CounterSet, Error, Health, Placement, PmuCounters, PmuEvent, PmuResult, Reason,
    Selection,
};

use crate::ENABLED;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Stopped,
    Running,
    /// The PMU lost its state, and the next sample starts it again.
    Broken,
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
    track: Track<P, C, N>,
    pmu: P,
    run: Run<P::BusError>,
}

#[derive(Debug)]
struct Run<B> {
    state: State,
    /// What the PMU said when it was armed.
    health: Health,
    inference: bool,
    in_use: CounterSet,
    phase_seed: u32,
    /// The first error of a sample, which has nobody to tell.
    failure: Option<Error<B>>,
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
        Self::of_up_to(pmu, &events, recorder)
    }

    /// The same, with up to `N` events.
    #[inline(always)]
    pub(crate) fn of_up_to(
        mut pmu: P,
        events: &[P::Event],
        recorder: Recorder<C>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        let (track, in_use) = Self::configure(
            &mut pmu,
            events,
            #[inline(always)]
            |pmu, cycles, events| Track::new(recorder, pmu, cycles, events),
        )?;
        let run = Run {
            state: State::Stopped,
            health: Health::Counting,
            inference: false,
            in_use,
            phase_seed: 0,
            failure: None,
        };
        Ok(Self { track: track?, pmu, run })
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
        ((), self.run.in_use) = Self::configure(&mut self.pmu, events, |pmu, cycles, events| {
            self.track.redescribe(pmu, cycles, events);
        })?;
        Ok(())
    }

    /// Whether a run is open.
    pub fn is_running(&self) -> bool {
        self.run.state != State::Stopped
    }

    /// The driver.
    pub fn pmu(&self) -> &P {
        &self.pmu
    }

    /// Programs the PMU, takes a first sample and starts counting, unless a run is open.
    #[inline]
    pub fn start(&mut self) -> PmuResult<(), P> {
        if !ENABLED || self.is_running() {
            return Ok(());
        }
        self.open_run();
        if self.run.failure.is_some() { self.shut(Ok(())) } else { Ok(()) }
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
        let closed = if self.run.state == State::Running { self.close_run() } else { Ok(()) };
        self.shut(closed)
    }

    /// Releases the PMU, and gives the first error.
    #[inline(always)]
    fn shut(&mut self, closed: PmuResult<(), P>) -> PmuResult<(), P> {
        self.track.close_window();
        (self.run.state, self.run.inference) = (State::Stopped, false);
        let released = self.pmu.release();
        self.run.failure.take().map_or(closed.and(released), Err)
    }

    /// Starts the run of one inference. It is made for the `ethosu_inference_begin` hook.
    ///
    /// It returns a delay from 1 to `period`, evenly spread, in the same unit. Arm the sampling
    /// timer to fire first after that delay and then once in each `period`. Samples then fall
    /// evenly over inferences that are shorter than the period, or that start on a tick.
    pub fn begin_inference(&mut self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.stop()?;
        self.run.inference = true;
        self.start()?;
        // Steps of the golden ratio cover the period more evenly than random draws. The small
        // scrambled term keeps a workload that repeats from locking on to them.
        let seed = self.run.phase_seed;
        self.run.phase_seed = seed.wrapping_add(0x9E37_79B9);
        let jitter = (seed ^ seed >> 15).wrapping_mul(0x85EB_CA6B) >> 10;
        let fraction = u64::from(self.run.phase_seed.wrapping_add(jitter));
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
        while self.run.failure.is_none() && keep_going() {
            let now =
                u128::from(self.track.clock().now().wrapping_sub(origin)) * 1_000_000_000 / hz;
            // A clock that is coarser than the period must not yield the same deadline twice.
            deadline = (deadline + period).max(now - now % period + period);
            delay.delay_ns((deadline - now).min(period) as u32);
            self.sample();
        }
        self.stop()
    }

    /// On a failure the run is broken, and the next sample tries again.
    #[inline(never)]
    fn open_run(&mut self) {
        self.run.state = State::Broken;
        let opened = self.pmu.arm().and_then(|health| {
            (self.run.state, self.run.health) = (State::Running, health);
            self.track.start(health, self.run.inference);
            self.take_sample();
            self.pmu.start()
        });
        match opened {
            Ok(()) if self.run.state == State::Running => self.verify(true),
            Ok(()) => {}
            Err(error) => {
                self.run.failure.get_or_insert(error);
                self.run.state = State::Broken;
                self.track.close_window();
            }
        }
    }

    fn close_run(&mut self) -> PmuResult<(), P> {
        self.pmu.stop()?;
        self.take_sample();
        if self.run.state == State::Running {
            let health = self.pmu.check()?;
            self.track.stop(health, self.pmu.command_stream()?);
        }
        Ok(())
    }

    #[inline(never)]
    fn take_sample(&mut self) {
        exclusively(
            #[inline(always)]
            |lock| match self.track.sample(lock, &mut self.pmu) {
                Attempt::Taken => {}
                Attempt::NotReady => self.prepare_and_retry(lock),
                Attempt::Unusual(seen) => {
                    self.finish(lock, seen);
                    // Keeps the compiler from predicating this call into the usual path.
                    core::hint::black_box(());
                }
                Attempt::Failed(error) => {
                    self.run.failure.get_or_insert(error);
                    self.finish(lock, Some((CounterSet::EMPTY, true)));
                }
            },
        );
    }

    #[cold]
    #[inline(never)]
    fn finish(&mut self, lock: Exclusive<'_>, seen: Option<(CounterSet, bool)>) {
        let marks = self.look_closer(seen).unwrap_or_else(|error| {
            self.run.failure.get_or_insert(error);
            Marks::LOST
        });
        self.track.finish(lock, marks);
        if marks == Marks::LOST {
            self.run.state = State::Broken;
            self.track.break_off();
        }
    }

    /// Does what is due before a sample. It is a call and not a loop so that the usual sample keeps
    /// nothing for it in registers. It is at most three deep: two descriptions, then a window.
    #[cold]
    #[inline(never)]
    fn prepare_and_retry(&mut self, lock: Exclusive<'_>) {
        match self.run.state {
            // The new run's first sample stands in for this one. It is only part of an inference.
            State::Broken => {
                self.run.inference = false;
                self.open_run();
            }
            State::Running => {
                let prepared = self.track.prepare(lock);
                if prepared == Prepared::Described {
                    self.verify(false);
                }
                if prepared != Prepared::Full && self.run.state == State::Running {
                    self.take_sample();
                }
            }
            State::Stopped => {}
        }
    }

    /// Checks the whole set-up, which a sample does not, and breaks the run if it has changed.
    #[inline(never)]
    fn verify(&mut self, just_started: bool) {
        let health = self.pmu.check().unwrap_or_else(|error| {
            self.run.failure.get_or_insert(error);
            Health::Unavailable(Reason::StateLost)
        });
        // A simulator's time may not have moved yet.
        let too_soon = just_started && health == Health::Unavailable(Reason::Silent);
        if health != self.run.health && !too_soon {
            self.run.state = State::Broken;
            self.track.stop(health, None);
        }
    }

    /// Works out the marks of an unusual sample from its flags and whether its state was lost, and
    /// clears those flags. Both stay as they are, so they can be read again if they were not kept.
    #[inline(always)]
    fn look_closer(&mut self, seen: Option<(CounterSet, bool)>) -> PmuResult<Marks, P> {
        let pmu = &mut self.pmu;
        let (overflow, state_lost) = match seen {
            Some(seen) => seen,
            None => pmu.snapshot::<0>().map(|again| (again.overflow, again.state_lost()))?,
        };
        if state_lost {
            return Ok(Marks::LOST);
        }
        let raised = overflow & self.run.in_use;
        if !raised.is_empty() {
            pmu.clear_overflow(raised)?;
        }
        let flags_are_clear = raised.is_empty() && pmu.capabilities().overflow_flags;
        let marks = if flags_are_clear { Marks::NONE } else { Marks::WRAP };
        if P::SNAPSHOT_SHOWS_RESET {
            return Ok(marks);
        }
        Ok(match (self.run.health, pmu.check()?) {
            // A PMU that was gated from the start stays in its run, whose counts say why.
            (before @ Health::Unavailable(_), now) if now == before => marks,
            (Health::Unavailable(_), _) | (_, Health::Unavailable(_)) => Marks::LOST,
            (_, Health::MayPause) => marks | Marks::PAUSED,
            (_, Health::Counting) => marks,
        })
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
    }
}
