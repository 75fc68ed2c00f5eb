//! One whole measurement on the Armv8.1-M PMU, which stays programmed for the next.
//!
//! Programming the PMU and checking it take far longer than reading its settings. So they are noted
//! once, before a check, and settings that are still the same bit for bit would pass it again.

use pmu_traits::access::SystemRegister::{Count, Pmcntenset, Pmcr, Type};
use pmu_traits::driver::{Phase, cold};
use pmu_traits::{Clock, CounterSet, Error, Health, PmuCounters, RegisterAccess, Snapshot, unroll};

use super::block::{Block, at, join};
use super::counting::{Path, USUAL_COUNTERS};
use super::{BusResult, Pmu};
use crate::bank::Bank;
use crate::layout::{EVEN_COUNTERS, halves, mask};

/// The registers that [`PmuCounters::check`] compares, with the selections in pairs.
pub(super) type Settings = [u32; 10];

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// [`PmuCounters::bracket`].
    #[inline(always)]
    pub(super) fn measure_between<T, const N: usize>(
        &mut self,
        [earlier, later]: &mut [Snapshot<u32, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, BusResult<Health, B>) {
        let mut health = Health::Counting;
        let is_ready = self.path == Path::Bracket && self.read_unchanged(earlier);
        if !(is_ready && self.has_room(earlier)) {
            match self.prepare(earlier) {
                Ok(armed) => health = armed,
                Err(error) => return (work(), Err(error)),
            }
        }
        let mut failure = None;
        let (output, cycles) = self.gate_open_for(work, &mut failure);
        (earlier.cycles, later.cycles) = (cycles.0.into(), cycles.1.into());
        if self.path == Path::Bracket && self.read_unchanged(later) {
            return (output, Ok(Health::Counting));
        }
        (output, self.conclude(failure.map_or(Ok(health), Err), earlier, later))
    }

    /// Programs the PMU and takes the baseline.
    #[cold]
    #[inline(never)]
    fn prepare<const N: usize>(&mut self, baseline: &mut Snapshot<u32, N>) -> BusResult<Health, B> {
        let prepared = self.arm().and_then(|health| {
            self.read_any(baseline)?;
            let has_pairs = self.layout.chained && self.counters == USUAL_COUNTERS;
            if has_pairs && health == Health::Counting && !self.pulse.halts {
                let mut settings = Settings::default();
                self.block.each_setting(|index, found| {
                    settings.get_mut(index).into_iter().for_each(|setting| *setting = found);
                })?;
                if self.check()? == Health::Counting {
                    (self.settings, self.path) = (settings, Path::Bracket);
                } else {
                    self.phase = Phase::Disturbed;
                }
            }
            Ok(health)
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
        earlier: &mut Snapshot<u32, N>,
        later: &mut Snapshot<u32, N>,
    ) -> BusResult<Health, B> {
        self.path = Path::General;
        let health = armed.and_then(|health| {
            self.read_any(later)?;
            // The cycle counter runs on, so a flag with no wrap in sight may have risen outside.
            if later.cycles >= earlier.cycles {
                earlier.overflow = earlier.overflow | later.overflow & CounterSet::CYCLES;
            }
            Ok(health.worse(self.check()?))
        });
        health.inspect_err(|_| drop(self.release()))
    }

    /// Reads the stopped pairs, and says whether that is all there is to know: no flag is raised,
    /// cycles count, and nothing has changed. The slow path reports a bus that fails.
    #[inline(never)]
    fn read_unchanged<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> bool {
        self.try_unchanged(into).unwrap_or(false)
    }

    #[inline(always)]
    fn try_unchanged<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<bool, B> {
        unroll!(pair, value in into.events, [0 1 2 3] => {
            if let Some((low, high)) = halves(pair) {
                let low = self.block.load(Count(low))? as u32;
                *value = join(low, self.block.load(Count(high))? as u32);
            }
        });
        let mut changes = (self.block.flags()? - EVEN_COUNTERS).bits();
        if self.block.cycles()? == self.block.cycles()? {
            return Ok(false);
        }
        self.block.each_setting(
            #[inline(always)]
            |index, found| changes |= self.settings.get(index).map_or(0, |setting| setting ^ found),
        )?;
        // After the values, so that it also covers a reset while they were read.
        Ok(changes == 0 && self.proof.witness.stands(&mut self.block)?)
    }

    /// Whether each pair is still in the quarter in which it started.
    #[inline(always)]
    fn has_room<const N: usize>(&self, now: &mut Snapshot<u32, N>) -> bool {
        unroll!(pair, value in now.events, [0 1 2 3] => {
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

impl<B: RegisterAccess> Block<B> {
    /// Gives `visit` each of the [`Settings`] with its index.
    #[inline(always)]
    fn each_setting(&mut self, mut visit: impl FnMut(usize, u32)) -> BusResult<(), B> {
        unroll!(pair, _place in [(); USUAL_COUNTERS], [0 1 2 3] => {
            if let Some((low, high)) = halves(pair) {
                visit(pair.index(), join(self.load(Type(low))? as u32, self.load(Type(high))? as u32));
            }
        });
        visit(4, self.demcr()?);
        visit(5, self.core_mark()?);
        visit(6, self.dwt_control()?);
        visit(7, self.load(Pmcntenset)? as u32);
        visit(8, self.get(at::PMU_AUTHSTATUS)?);
        visit(9, self.load(Pmcr)? as u32);
        Ok(())
    }
}
