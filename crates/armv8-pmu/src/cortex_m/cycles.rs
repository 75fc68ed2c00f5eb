//! The cycle counter, which runs on while a measurement is stopped.

use pmu_traits::access::SystemRegister::{Count, Pmovsclr};
use pmu_traits::driver::{counter_moves, start_value};
use pmu_traits::wrap::Width;
use pmu_traits::{Counter, CounterSet, Health, Reason, RegisterAccess};

use super::BusResult;
use super::block::Block;
use crate::bank::Bank;

/// Where a cycle counter that nobody else runs is put. After reset it would be so near zero that
/// zeroing it could not be seen, and later so near its top that zeroing could pass for a wrap.
pub const IDLE_CYCLES_START: u32 = start_value(Width::BITS_32) as u32;

/// What the PMU's cycle counter and its flag showed at one moment. While a measurement is stopped,
/// snapshots give this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    pub value: u32,
    pub wrapped: bool,
}

impl<B: RegisterAccess> Block<B> {
    #[inline]
    pub fn cycles(&mut self) -> BusResult<u32, B> {
        Ok(self.load(Count(Counter::CYCLES))? as u32)
    }

    #[inline]
    pub fn flags(&mut self) -> BusResult<CounterSet, B> {
        Ok(CounterSet::from_bits(self.load(Pmovsclr)? as u32))
    }

    #[inline]
    pub fn hold_cycles(&mut self) -> BusResult<Held, B> {
        let before = self.flags()?.contains(Counter::CYCLES);
        let value = self.cycles()?;
        let wrapped = self.flags()?.contains(Counter::CYCLES);
        Ok(Held { value: if wrapped == before { value } else { self.cycles()? }, wrapped })
    }
}

/// Proves that the cycle counter is alive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pulse {
    /// Whether the core is halted for each access, so that nothing moves between two of them.
    pub halts: bool,
    at_arming: Option<u32>,
}

impl Pulse {
    /// Begins a measurement.
    pub fn forget(&mut self) {
        self.at_arming = None;
    }

    /// `disabled` says whether a control forbids counting cycles in Secure state.
    #[inline(always)]
    pub fn health<E>(
        &mut self,
        mut read: impl FnMut() -> Result<u32, E>,
        disabled: bool,
    ) -> Result<Health, E> {
        let alive = match self.at_arming {
            _ if !self.halts => counter_moves(read)?,
            Some(first) => read()? != first,
            None => {
                self.at_arming = Some(read()?);
                true
            }
        };
        let reason = if disabled { Reason::Prohibited } else { Reason::Silent };
        Ok(if alive { Health::Counting } else { Health::Unavailable(reason) })
    }
}
