//! The two ends of a command stream about which there is no doubt.

use pmu_traits::driver::{call_shared, cold};
use pmu_traits::ledger::USUAL_EVENTS;
use pmu_traits::{CounterSet, RegisterAccess, Snapshot, unroll};

use crate::device::{BusResult, LOST, Role};
use crate::registers::PMCR;
use crate::{EthosU, Register};

type Usual = Snapshot<u32, USUAL_EVENTS>;

impl<B: RegisterAccess> EthosU<B> {
    /// The work of [`Sampled::begin_usual`](crate::Sampled::begin_usual).
    #[inline(always)]
    pub(crate) fn begin_stream(&mut self) -> BusResult<Option<Usual>, B> {
        if self.clock_may_stop()? {
            return Ok(None);
        }
        let pmcr = self.get(Register::Pmcr)?;
        if PMCR::ENABLE.is_set(pmcr) {
            return self.listen_again(pmcr);
        }
        (self.role, self.running) = (Role::Owner, self.setup.in_use);
        call_shared(Self::program, &mut *self)?;
        let mut baseline = Snapshot { cycles: self.cycles_or_more()?, ..Snapshot::default() };
        unroll!(counter, value in baseline.events, [0 1 2 3] => {
            *value = self.get(Register::Pmevcntr(counter))?;
        });
        self.set(Register::Pmcntenset, self.setup.in_use.bits())?;
        self.bus.barrier();
        Ok(Some(baseline))
    }

    #[inline(always)]
    fn listen_again(&mut self, pmcr: u32) -> BusResult<Option<Usual>, B> {
        if self.get(Register::Pmcntenset)? != self.setup.in_use.bits() || self.changes(pmcr)? != 0 {
            return Ok(None);
        }
        let high = self.get(Register::PmccntrHi)? as u16;
        let (baseline, 0) = self.glance(high.into())? else { return Ok(None) };
        (self.role, self.running) = (Role::Listener, self.setup.in_use);
        self.cycle_floor = baseline.cycles;
        Ok(Some(baseline))
    }

    /// The work of [`Sampled::finish_usual`](crate::Sampled::finish_usual).
    #[inline]
    pub(crate) fn finish_stream(
        &mut self,
        cycles_high: u32,
        accept: impl FnOnce(&Usual) -> bool,
    ) -> BusResult<bool, B> {
        if self.clock_may_stop()? | self.holds_power || self.enabled()? != self.setup.in_use {
            return Ok(false);
        }
        if self.role == Role::Owner {
            self.set(Register::Pmcntenclr, self.setup.in_use.bits())?;
        }
        let (now, doubts) = self.glance(cycles_high)?;
        if doubts != 0 || !accept(&now) || !self.is_still_set_up(cycles_high)? {
            cold();
            if self.role == Role::Owner {
                self.running = CounterSet::EMPTY;
            }
            return Ok(false);
        }
        if self.role == Role::Owner {
            self.set(Register::Pmcr, 0)?;
            (self.role, self.running) = (Role::Released, LOST);
        }
        Ok(true)
    }

    #[inline]
    fn is_still_set_up(&mut self, cycles_high: u32) -> BusResult<bool, B> {
        let pmcr = self.get(Register::Pmcr)?;
        if self.changes(pmcr)? != 0 {
            return Ok(false);
        }
        // Read last, the cycles show a reset even if the set-up was written again.
        let cycles = u64::from(cycles_high) << 32 | u64::from(self.get(Register::Pmccntr)?);
        Ok(cycles > self.cycle_floor)
    }
}
