//! Sequences on the counters, masks and control that PMUv3 and the Armv8.1-M PMU have in common.

use pmu_traits::access::SystemRegister::{Count, Pmcntenclr, Pmcntenset, Pmovsclr, Pmovsset};
use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
use pmu_traits::driver::Location;
use pmu_traits::wrap::{Half, Width, read_split};
use pmu_traits::{Counter, CounterSet, Error};

use crate::layout::{Layout, mask};

/// A PMU's registers under their PMUv3 names, however they are reached. Errors name the register.
pub(crate) trait Bank {
    type BusError;

    fn load(&mut self, register: SystemRegister) -> Result<u64, Error<Self::BusError>>;
    fn store(&mut self, register: SystemRegister, value: u64) -> Result<(), Error<Self::BusError>>;
    fn order(&mut self, barrier: Barrier);

    /// ISB makes the write count from here; the DSBs keep earlier accesses out and later ones in.
    #[inline(always)]
    fn open_gate(&mut self, gate: u64) -> Result<(), Error<Self::BusError>> {
        self.order(Barrier::Data);
        self.store(Pmcntenset, gate)?;
        self.order(Barrier::Instruction);
        self.order(Barrier::Data);
        Ok(())
    }

    /// Returns the enables as they were, which is the last chance to see that someone cleared them.
    #[inline(always)]
    fn close_gate(&mut self, gate: u64) -> Result<u64, Error<Self::BusError>> {
        self.order(Barrier::Data);
        let enabled = self.load(Pmcntenset);
        self.store(Pmcntenclr, gate)?;
        self.order(Barrier::Instruction);
        enabled
    }

    /// Whether `counter` still runs and interrupts.
    fn interrupts_from(&mut self, counter: Counter) -> Result<bool, Error<Self::BusError>> {
        let enabled = self.load(Pmcntenset)? & self.load(SystemRegister::Pmintenset)?;
        Ok(self.load(SystemRegister::Pmcr)? & 1 != 0
            && enabled & mask(CounterSet::of(counter)) != 0)
    }

    /// A running pair of counters that each have `width`, never torn.
    #[inline(always)]
    fn read_pair(
        &mut self,
        (low, high): (Counter, Counter),
        width: Width,
    ) -> Result<u64, Error<Self::BusError>> {
        read_split(
            width,
            #[inline(always)]
            |half| {
                let word = match half {
                    Half::Low => self.load(Count(low)),
                    Half::High => self.load(Count(high)),
                };
                Ok((word? & width.max_value()) as u32)
            },
        )
    }
}

impl<R: SystemRegisterAccess> Bank for R {
    type BusError = R::Error;

    #[inline(always)]
    fn load(&mut self, register: SystemRegister) -> Result<u64, Error<R::Error>> {
        match self.read(register) {
            Ok(value) => Ok(value),
            Err(cause) => Err(Error::Bus { register: Location::System(register), cause }),
        }
    }

    #[inline(always)]
    fn store(&mut self, register: SystemRegister, value: u64) -> Result<(), Error<R::Error>> {
        match self.write(register, value) {
            Ok(()) => Ok(()),
            Err(cause) => Err(Error::Bus { register: Location::System(register), cause }),
        }
    }

    #[inline]
    fn order(&mut self, barrier: Barrier) {
        self.barrier(barrier);
    }
}

/// State that a measurement does not need and that a reset destroys, even one after which other
/// software writes the same configuration again. It is for PMUs with no 64-bit cycle counter.
///
/// Where there is room for none, what remains is that counters start high.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Witness {
    None,
    /// A disabled counter that holds [`MARK`]. It shows `PMCR.P` too.
    Spare(Counter),
    /// The flag of the first pair's low half, which is raised and never cleared. It is the weaker
    /// one, since that half's next carry raises it again.
    LowFlag,
}

const MARK: u64 = 0xA53C;

impl Witness {
    /// Leaves the best witness that `layout` has room for among `counters` event counters.
    pub fn leave<K: Bank, const MOST: usize>(
        bank: &mut K,
        layout: &Layout<MOST>,
        counters: usize,
    ) -> Result<Self, Error<K::BusError>> {
        let enabled = CounterSet::from_bits(bank.load(Pmcntenset)? as u32);
        match (CounterSet::first_events(counters) - layout.hardware - enabled).iter().next() {
            Some(spare) => bank.store(Count(spare), MARK).map(|()| Self::Spare(spare)),
            None if layout.chained && layout.events != 0 => {
                bank.store(Pmovsset, mask(CounterSet::of(Counter::FIRST))).map(|()| Self::LowFlag)
            }
            None => Ok(Self::None),
        }
    }

    #[inline(always)]
    pub fn stands<K: Bank>(self, bank: &mut K) -> Result<bool, Error<K::BusError>> {
        Ok(match self {
            Self::None => true,
            Self::Spare(spare) => bank.load(Count(spare))? & 0xFFFF == MARK,
            Self::LowFlag => bank.load(Pmovsclr)? & 1 != 0,
        })
    }
}
