//! One whole measurement on the Armv8.1-M PMU, which stays programmed for the next.

use pmu_traits::access::SystemRegister::Count;
use pmu_traits::driver::{Phase, cold};
use pmu_traits::{Clock, CounterSet, Error, Health, PmuCounters, RegisterAccess, Snapshot, unroll};

use super::block::{join, out_of_line};
use super::counting::{Path, USUAL_COUNTERS};
use super::{BusResult, Pmu};
use crate::bank::Bank;
use crate::layout::{EVEN_COUNTERS, halves, mask};

type Pairs = [u32; USUAL_COUNTERS / 2];

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// [`PmuCounters::bracket`].
    #[inline(always)]
    pub(super) fn measure_between<T, const N: usize>(
        &mut self,
        [earlier, later]: &mut [Snapshot<u32, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, BusResult<Health, B>) {
        let mut health = Health::Counting;
        if let Some(pairs) = self.stopped_pairs()
            && self.has_room(pairs)
            && self.would_pass()
        {
            store(pairs, earlier);
        } else {
            // A copy, so that only the slow paths need a snapshot in memory.
            let mut read = Snapshot::default();
            match self.prepare(&mut read) {
                Ok(armed) => health = armed,
                Err(error) => return (work(), Err(error)),
            }
            (earlier.events, earlier.overflow) = (read.events, read.overflow);
        }
        let mut failure = None;
        let (output, cycles) = self.gate_open_for(work, &mut failure);
        (earlier.cycles, later.cycles) = (cycles.0.into(), cycles.1.into());
        if let Some(pairs) = self.stopped_pairs()
            && self.would_pass()
        {
            store(pairs, later);
            return (output, Ok(Health::Counting));
        }
        let mut read = Snapshot::default();
        let health = self.conclude(failure.map_or(Ok(health), Err), &mut read);
        (later.events, later.overflow) = (read.events, read.overflow);
        // The cycle counter runs on, so a flag with no wrap in sight may have risen outside.
        if cycles.1 >= cycles.0 {
            earlier.overflow = earlier.overflow | later.overflow & CounterSet::CYCLES;
        }
        (output, health)
    }

    /// Programs the PMU and takes the baseline.
    #[cold]
    #[inline(never)]
    fn prepare<const N: usize>(&mut self, baseline: &mut Snapshot<u32, N>) -> BusResult<Health, B> {
        let prepared = self.arm().and_then(|health| {
            let has_pairs = self.layout.chained && self.counters == USUAL_COUNTERS;
            let is_proved = health == Health::Counting && self.phase == Phase::Stopped;
            if has_pairs && is_proved && !self.pulse.halts {
                self.path = Path::Bracket;
            }
            self.read_stopped(baseline).map(|()| health)
        });
        // The first error names the cause; a second would only repeat it.
        prepared.inspect_err(|_| drop(self.release()))
    }

    /// Counts `work`, and stores the cycle counter at both ends. It is a function of its own so that
    /// the compiler has nothing else to schedule in between, which makes its cost constant.
    #[inline(never)]
    fn gate_open_for<T>(
        &mut self,
        work: impl FnOnce() -> T,
        failure: &mut Option<Error<B::Error>>,
    ) -> (T, (u32, u32)) {
        let gate = mask(self.gate());
        let started = self.block.cycles().and_then(|at| self.block.open_gate(gate).map(|()| at));
        let output = work();
        let ends = started.and_then(|started| {
            let enabled = self.block.close_gate(gate)?;
            let ended = self.block.cycles()?;
            if enabled & gate != gate {
                cold();
                (self.phase, self.path) = (Phase::Disturbed, Path::General);
            }
            Ok((started, ended))
        });
        let ends = ends.unwrap_or_else(|error| {
            (*failure, self.path) = (Some(error), Path::General);
            (0, 0)
        });
        (output, ends)
    }

    /// Reads the counters and makes the full check, after work that began with the health `armed`.
    #[cold]
    #[inline(never)]
    fn conclude<const N: usize>(
        &mut self,
        armed: BusResult<Health, B>,
        later: &mut Snapshot<u32, N>,
    ) -> BusResult<Health, B> {
        self.path = Path::General;
        let health = armed.and_then(|health| {
            self.read_stopped(later)?;
            Ok(health.worse(self.check()?))
        });
        health.inspect_err(|_| drop(self.release()))
    }

    /// Reads the stopped counters and their flags, in any layout.
    #[inline]
    fn read_stopped<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        out_of_line(self, |pmu| pmu.read_any(into))
    }

    /// The pairs, if they were left for a `bracket` and no flag is raised. The slow path reports a
    /// bus that fails.
    #[inline(always)]
    fn stopped_pairs(&mut self) -> Option<Pairs> {
        if self.path != Path::Bracket {
            return None;
        }
        let mut pairs = Pairs::default();
        unroll!(pair, value in pairs, [0 1 2 3] => {
            let (low, high) = halves(pair)?;
            let low = self.block.load(Count(low)).ok()? as u32;
            *value = join(low, self.block.load(Count(high)).ok()? as u32);
        });
        (self.block.flags().ok()? - EVEN_COUNTERS).is_empty().then_some(pairs)
    }

    /// Whether a check of the stopped pairs would pass. It also covers a reset while they were read.
    #[inline(never)]
    fn would_pass(&mut self) -> bool {
        self.is_plainly_alive().unwrap_or(false)
            && self.is_as_armed(self.proof.ungated).unwrap_or(false)
    }

    /// Whether each pair is still in the quarter in which it started.
    #[inline(always)]
    fn has_room(&self, mut pairs: Pairs) -> bool {
        unroll!(pair, value in pairs, [0 1 2 3] => {
            if (*value as i32) < 1 << 30 {
                cold();
                if pair.index() < self.layout.events {
                    return false;
                }
            }
        });
        true
    }
}

#[inline(always)]
fn store<const N: usize>(pairs: Pairs, into: &mut Snapshot<u32, N>) {
    unroll!(pair, value in into.events, [0 1 2 3] => {
        *value = pairs.get(pair.index()).copied().unwrap_or(0);
    });
    into.overflow = CounterSet::EMPTY;
}
