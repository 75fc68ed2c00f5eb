//! A run from its first sample to its last, and all that can befall it.

use pmu_capture::record::Marks;
use pmu_capture::{Attempt, Exclusive, Seen, Unpublished, exclusively};
use pmu_traits::{Clock, Error, Health, PmuCounters, PmuResult, Reason};

use super::Sampler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Stopped,
    Running,
    /// The PMU is programmed, and waits for its baseline before it is started.
    Armed,
    /// The next sample programs the PMU, and is the first of a run.
    Starting,
    /// The same, for the run of an inference.
    StartingInference,
    /// The same, after the PMU lost its state. The new run is only part of any inference.
    Broken,
}

impl<P: PmuCounters, C: Clock, const N: usize> Sampler<P, C, N> {
    pub(super) fn close_run(&mut self) -> PmuResult<(), P> {
        self.pmu.stop()?;
        self.take_sample();
        if self.state == State::Running {
            let (health, stream) = (self.pmu.check()?, self.pmu.command_stream()?);
            exclusively(|lock| self.track.stop(lock, health, stream));
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn take_sample(&mut self) {
        exclusively(
            #[inline(always)]
            |lock| match self.track.sample(lock, &mut self.pmu) {
                Attempt::Taken => {}
                Attempt::NotReady => self.prepare_and_retry(lock),
                Attempt::Unusual(sample, seen) => {
                    let seen = self.noting_failure(seen, Seen::default());
                    self.finish(lock, seen, sample);
                    // Keeps the compiler from predicating this call into the usual path.
                    core::hint::black_box(());
                }
            },
        );
    }

    #[inline(always)]
    fn noting_failure<T>(&mut self, result: PmuResult<T, P>, in_its_place: T) -> T {
        result.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            in_its_place
        })
    }

    #[cold]
    #[inline(never)]
    fn finish(&mut self, lock: Exclusive<'_>, seen: Seen, sample: Unpublished) {
        let marks = self.marks(seen);
        let marks = self.noting_failure(marks, Marks::LOST);
        self.track.finish(lock, sample, marks);
        if marks == Marks::LOST {
            self.state = State::Broken;
            self.track.break_off(lock);
        }
    }

    /// Works out the marks of an unusual sample, and clears its flags.
    #[inline(always)]
    fn marks(&mut self, seen: Seen) -> PmuResult<Marks, P> {
        if seen.state_lost() {
            return Ok(Marks::LOST);
        }
        let raised = seen.overflow & self.in_use;
        if !raised.is_empty() {
            self.pmu.clear_overflow(raised)?;
        }
        let flags_are_clear = raised.is_empty() && self.pmu.capabilities().overflow_flags;
        let marks = if flags_are_clear { Marks::NONE } else { Marks::WRAP };
        if P::SNAPSHOT_SHOWS_RESET {
            return Ok(marks);
        }
        let started_with = |health| self.track.started_with(health);
        let was_counting = started_with(Health::Counting) || started_with(Health::MayPause);
        Ok(match self.pmu.check()? {
            // A PMU that was gated from the start stays in its run, whose counts say why.
            now @ Health::Unavailable(_) if started_with(now) => marks,
            Health::MayPause if was_counting => marks | Marks::PAUSED,
            Health::Counting if was_counting => marks,
            _ => Marks::LOST,
        })
    }

    /// Does what is due before a sample. It is a call and not a loop so that the usual sample keeps
    /// nothing for it in registers. It goes one level deeper for a run's baseline, and one for a
    /// description that ends near the end of the ring.
    #[cold]
    #[inline(never)]
    fn prepare_and_retry(&mut self, lock: Exclusive<'_>) {
        match self.state {
            State::Stopped => {}
            State::Running | State::Armed => {
                if self.track.repeat(lock)
                    && (self.state == State::Armed || self.verify(lock, false))
                {
                    self.take_sample();
                }
            }
            // The new run's first sample stands in for this one.
            _ => {
                if self.open_run(lock) {
                    self.verify(lock, true);
                }
            }
        }
    }

    /// Checks the whole set-up, which a sample does not, and breaks the run if it has changed.
    #[inline(never)]
    fn verify(&mut self, lock: Exclusive<'_>, just_started: bool) -> bool {
        let health = self.pmu.check();
        let health = self.noting_failure(health, Health::Unavailable(Reason::StateLost));
        let sound = self.track.confirm(lock, health, just_started);
        if !sound {
            self.state = State::Broken;
        }
        sound
    }

    /// Says whether the run is under way. A broken run that cannot be opened stays broken, and the
    /// next sample tries again.
    #[inline(always)]
    fn open_run(&mut self, lock: Exclusive<'_>) -> bool {
        let found = self.state;
        let opened = self.pmu.arm().and_then(|health| {
            self.state = State::Armed;
            self.track.start(lock, health, found == State::StartingInference);
            self.take_sample();
            if self.state == State::Armed {
                self.state = State::Running;
            }
            // It is armed, so that error cannot come. Without it, most PMUs have none to handle.
            self.pmu.start().or_else(|error| match error {
                Error::NotStarted => Ok(()),
                _ => Err(error),
            })
        });
        if let Err(error) = opened {
            self.failure.get_or_insert(error);
            self.track.close_window();
            self.state = State::Broken;
            if found != State::Broken {
                self.state = State::Stopped;
                // The first error names the cause; a second would only repeat it.
                let _ = self.pmu.release();
            }
        }
        self.state == State::Running
    }
}
