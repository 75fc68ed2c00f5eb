//! Records a PMU's counters over time.

use core::num::NonZeroU32;

use embedded_hal::delay::DelayNs;
use pmu_capture::record::{Column, Description, DeviceName, EventId, Marks, Stage};
use pmu_capture::{Exclusive, Recorder, Track, TrackError, exclusively};
use pmu_traits::{
    Clock, CommandStream, Counter, CounterSet, Error, Health, Placement, PmuCounters, PmuResult,
    RawValue, Selection, Snapshot,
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
pub struct Sampler<P: PmuCounters, C: Clock, const N: usize> {
    pmu: P,
    track: Track<C>,
    selection: Selection<P::Event, N>,
    state: State,
    /// What the last full check found.
    health: Health,
    inference: bool,
    phase_seed: u32,
}

impl<P: PmuCounters, C: Clock, const N: usize> Sampler<P, C, N> {
    const WORDS: usize = Track::<C>::sample_words(P::CONTEXT_WORDS, N * P::Value::WORDS);

    /// A stopped sampler. It has written no register and no record.
    #[inline(always)]
    pub fn new(
        mut pmu: P,
        events: [P::Event; N],
        recorder: Recorder<C>,
    ) -> Result<Self, SamplerError<P::BusError>> {
        let selection = Selection::new(&mut pmu, &events, Placement::Packed)?;
        let track = Track::new(recorder)?;
        track.ensure_fit(N + 1, Self::WORDS)?;
        Ok(Self {
            pmu,
            track,
            selection,
            state: State::Stopped,
            health: Health::Counting,
            inference: false,
            phase_seed: 0,
        })
    }

    /// Chooses up to `N` other events for the next run.
    pub fn set_events(&mut self, events: &[P::Event]) -> Result<(), SamplerError<P::BusError>> {
        if self.is_running() {
            return Err(SamplerError::Running);
        }
        self.selection = Selection::new(&mut self.pmu, events, Placement::Packed)?;
        Ok(())
    }

    /// Whether a run is open.
    pub fn is_running(&self) -> bool {
        self.state != State::Stopped
    }

    /// The driver, for its own settings, which take effect with the next run.
    pub fn pmu_mut(&mut self) -> &mut P {
        &mut self.pmu
    }

    /// Programs the PMU, takes a first sample and starts counting, unless a run is open.
    #[inline]
    pub fn start(&mut self) -> PmuResult<(), P> {
        if ENABLED && self.state == State::Stopped { self.open_run() } else { Ok(()) }
    }

    /// Takes a sample. It does nothing, and leaves the device alone, while no run is open.
    ///
    /// Interrupts are masked while it runs. It never blocks, divides or panics.
    #[inline(always)]
    pub fn sample(&mut self) -> PmuResult<(), P> {
        if ENABLED { self.take_sample() } else { Ok(()) }
    }

    /// Stops counting, takes a last sample, checks the PMU and releases it, if a run is open.
    pub fn stop(&mut self) -> PmuResult<(), P> {
        if !ENABLED || self.state == State::Stopped {
            return Ok(());
        }
        let closed = if self.state == State::Running { self.close_run() } else { Ok(()) };
        self.track.hold();
        (self.state, self.inference) = (State::Stopped, false);
        closed.and(self.pmu.release())
    }

    /// Starts the run of one inference. It is made for the `ethosu_inference_begin` hook.
    ///
    /// It returns a delay from 1 to `period`, evenly spread, in the same unit. Arm the sampling
    /// timer to fire first after that delay and then once in each `period`. Samples then fall
    /// evenly over inferences that are shorter than the period, or that start on a tick.
    pub fn begin_inference(&mut self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.stop()?;
        self.inference = true;
        self.start().inspect_err(|_| self.inference = false)?;
        // Steps of the golden ratio cover the period more evenly than random draws. The small
        // scrambled term keeps a workload that repeats from locking on to them.
        let seed = self.phase_seed;
        self.phase_seed = seed.wrapping_add(0x9E37_79B9);
        let jitter = (seed ^ seed >> 15).wrapping_mul(0x85EB_CA6B) >> 6;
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
        let recorder = self.track.recorder();
        let (origin, hz) = (recorder.now(), u128::from(recorder.clock().hz().get()));
        let period = u128::from(period_ns.get());
        let mut deadline = 0;
        let mut sampled = Ok(());
        while sampled.is_ok() && keep_going() {
            let now =
                u128::from(self.track.recorder().now().wrapping_sub(origin)) * 1_000_000_000 / hz;
            // A clock that is coarser than the period must not yield the same deadline twice.
            deadline = (deadline + period).max(now - now % period + period);
            delay.delay_ns((deadline - now).min(period) as u32);
            sampled = self.sample();
        }
        let stopped = self.stop();
        sampled.and(stopped)
    }

    #[inline(never)]
    fn open_run(&mut self) -> PmuResult<(), P> {
        self.selection.apply(&mut self.pmu)?;
        let opened = self.pmu.arm().and_then(|health| {
            self.state = State::Running;
            self.describe(Stage::Start, health, None);
            self.take_sample()?;
            self.pmu.start()
        });
        if opened.is_err() && self.state != State::Broken {
            self.track.hold();
            self.state = State::Stopped;
            // The first error names the cause; a second would only repeat it.
            let _ = self.pmu.release();
        }
        opened
    }

    fn close_run(&mut self) -> PmuResult<(), P> {
        self.pmu.stop()?;
        self.take_sample()?;
        if self.state == State::Running {
            let health = self.pmu.check()?;
            let stream = self.pmu.command_stream()?;
            self.describe(Stage::Stop, health, stream);
        }
        Ok(())
    }

    #[inline(never)]
    fn take_sample(&mut self) -> PmuResult<(), P> {
        exclusively(
            #[inline(always)]
            |lock| {
                let mut time = self.track.recorder().now();
                if !self.track.is_ready(lock, time) {
                    match self.prepare(lock)? {
                        Some(later) => time = later,
                        None => return Ok(()),
                    }
                }
                self.write_sample(lock, time)
            },
        )
    }

    #[inline(always)]
    fn write_sample(&mut self, lock: Exclusive<'_>, time: u64) -> PmuResult<(), P> {
        // Once begun, a sample is finished even if the bus fails, and then marked as lost.
        let mut writer = self.track.begin_sample(lock, time, Self::WORDS);
        let mut result = Ok(());
        for index in 0..P::CONTEXT_WORDS {
            writer.put(self.pmu.context(index).unwrap_or_else(|error| {
                result = Err(error);
                0
            }));
        }
        let mut snapshot = Snapshot::<P::Value, N>::default();
        result = result.and(self.pmu.snapshot_into(&mut snapshot));
        let untroubled = P::SNAPSHOT_SHOWS_RESET
            && self.pmu.capabilities().overflow_flags
            && result.is_ok()
            && snapshot.overflow.is_empty()
            && !snapshot.state_lost();
        let marks = if untroubled {
            Marks::NONE
        } else {
            let lost = result.is_err() || snapshot.state_lost();
            self.look_closer(snapshot.overflow, lost).unwrap_or_else(|error| {
                result = Err(error);
                Marks::LOST
            })
        };
        self.track.put_cycles(&mut writer, snapshot.cycles, marks);
        for value in snapshot.events {
            value.put_words(
                #[inline(always)]
                |word| writer.put(word),
            );
        }
        self.track.commit_sample(writer);
        if marks.contains(Marks::LOST) {
            self.break_run();
        }
        result
    }

    /// Clears the flags that a snapshot showed, and works out its marks.
    #[inline(always)]
    fn look_closer(&mut self, overflow: CounterSet, mut lost: bool) -> PmuResult<Marks, P> {
        let raised = overflow & self.selection.in_use();
        let mut marks = Marks::NONE;
        if !lost && !raised.is_empty() {
            self.pmu.clear_overflow(raised)?;
        }
        if !raised.is_empty() || !self.pmu.capabilities().overflow_flags {
            marks = Marks::WRAP;
        }
        if !lost && !P::SNAPSHOT_SHOWS_RESET {
            // A PMU that was gated from the start stays in its run, whose counts say why.
            match self.pmu.check()? {
                Health::MayPause => marks = marks | Marks::PAUSED,
                health => lost = health != self.health && !is_counting(health, self.health),
            }
        }
        Ok(if lost { Marks::LOST } else { marks })
    }

    #[cold]
    fn break_run(&mut self) {
        self.describe(Stage::Broken, self.health, None);
        self.state = State::Broken;
    }

    /// Does what is due before a sample, and gives its time, or `None` if none is to be taken.
    #[cold]
    fn prepare(&mut self, lock: Exclusive<'_>) -> PmuResult<Option<u64>, P> {
        match self.state {
            State::Stopped => return Ok(None),
            // The new run's first sample stands in for this one.
            State::Broken => return self.open_run().map(|()| None),
            State::Running => {}
        }
        loop {
            let time = self.track.recorder().now();
            if !self.track.description_is_due(time)
                || !self.describe(Stage::Repeat, self.health, None)
            {
                return Ok(self.track.make_room(lock, Self::WORDS).then_some(time));
            }
        }
    }

    /// Says whether the ring had room.
    #[inline(never)]
    fn describe(&mut self, stage: Stage, health: Health, stream: Option<CommandStream>) -> bool {
        self.health = health;
        self.track.set_standing_marks(if health == Health::MayPause {
            Marks::PAUSED
        } else {
            Marks::NONE
        });
        let Self { pmu, selection, track, .. } = self;
        let description = Description {
            stage,
            health,
            inference: self.inference,
            stream,
            device: DeviceName(pmu.capabilities().device),
            identification: pmu.identification(),
            peak_clock_hz: pmu.clock_hz().map_or(0, NonZeroU32::get),
            context_words: P::CONTEXT_WORDS,
            value_words: P::Value::WORDS,
            lanes: N,
        };
        let in_use = selection.in_use();
        // The cycle counter is the last in a set, and goes first.
        let cycles_first = CounterSet::from_bits(in_use.bits().rotate_left(1)).iter();
        let columns = cycles_first.map(|place| {
            let counter = Counter::event(place.index().wrapping_sub(1)).unwrap_or(Counter::CYCLES);
            let event = selection.iter().find(|(_, own)| *own == counter);
            let event = event.map_or(EventId::CYCLE_COUNTER, |(event, _)| EventId::of(&event));
            Column { event, counter, spec: pmu.spec(counter) }
        });
        exclusively(|lock| {
            let time = track.recorder().now();
            track.describe(lock, time, &description, in_use.bits().count_ones() as usize, columns)
        })
    }
}

fn is_counting(now: Health, before: Health) -> bool {
    now == Health::Counting && before == Health::MayPause
}

impl<P: PmuCounters, C: Clock, const N: usize> Drop for Sampler<P, C, N> {
    fn drop(&mut self) {
        // There is nobody to tell; call `stop` first to see a failure.
        let _ = self.stop();
    }
}
