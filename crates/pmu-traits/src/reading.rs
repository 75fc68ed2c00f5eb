//! A snapshot with the evidence that a count needs, and the interval between two of them.

use crate::judge::{Evidence, Flag};
use crate::selection::Columns;
use crate::{
    Count, Counter, CounterSet, Error, Health, PmuCounters, PmuResult, RawValue, Reason, Snapshot,
};

/// A snapshot after which the PMU's whole set-up was checked.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Reading<V, const N: usize> {
    /// The raw counters.
    pub snapshot: Snapshot<V, N>,
    /// Whether overflow flags fail to vouch for the time since the reading before.
    pub may_have_wrapped: bool,
    /// What the check found.
    pub health: Health,
    /// The flags that were found raised, and cleared, before the snapshot.
    pub(crate) raised: CounterSet,
    /// The driver's clock before the snapshot, if it has one.
    pub(crate) before: u64,
    /// Its clock, or else its cycle counter, after the snapshot. Clear flags make this needless.
    pub(crate) after: Option<u64>,
}

impl<V: RawValue, const N: usize> Default for Reading<V, N> {
    #[inline(always)]
    fn default() -> Self {
        let (snapshot, raised) = (Snapshot::default(), CounterSet::EMPTY);
        Self {
            snapshot,
            may_have_wrapped: false,
            raised,
            health: Health::LOST,
            before: 0,
            after: None,
        }
    }
}

impl<V: RawValue, const N: usize> Reading<V, N> {
    /// Programs `pmu`, takes its baseline and starts it.
    #[inline]
    pub fn begin<P: PmuCounters<Value = V>>(&mut self, pmu: &mut P) -> PmuResult<(), P> {
        self.health = Health::LOST;
        let before = pmu.clock();
        let health = pmu.arm()?;
        self.start(pmu, before, health)
    }

    /// See [`Ledger::start`](crate::ledger::Ledger::start). After an error, the caller must not
    /// trust the reading.
    #[inline]
    pub(crate) fn start<P: PmuCounters<Value = V>>(
        &mut self,
        pmu: &mut P,
        before: Option<u64>,
        health: Health,
    ) -> PmuResult<(), P> {
        self.may_have_wrapped = false;
        self.before = before.unwrap_or(self.before);
        self.take_snapshot(pmu)?;
        pmu.start()?;
        self.health = self.snapshot.limit(health);
        Ok(())
    }

    /// A build for size has one copy of this. It does not return the error, so that the caller
    /// still sees when the device has none.
    #[inline(always)]
    fn take_snapshot<P: PmuCounters<Value = V>>(&mut self, pmu: &mut P) -> PmuResult<(), P> {
        let mut failure = None;
        self.snapshot_or(pmu, &mut failure);
        failure.map_or(Ok(()), Err)
    }

    #[cfg_attr(optimized_for_size, inline(never))]
    #[cfg_attr(not(optimized_for_size), inline(always))]
    fn snapshot_or<P>(&mut self, pmu: &mut P, failure: &mut Option<Error<P::BusError>>)
    where
        P: PmuCounters<Value = V>,
    {
        if let Err(error) = pmu.snapshot_into(&mut self.snapshot) {
            *failure = Some(error);
        }
    }

    /// Reads the counters `in_use`, clears their flags, and checks the set-up.
    #[inline]
    pub fn take<P>(&mut self, pmu: &mut P, in_use: CounterSet) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        self.read(pmu, in_use)?;
        // Last, so that it vouches for everything read above.
        self.health = self.snapshot.limit(pmu.check()?);
        Ok(())
    }

    /// The same without the check.
    #[inline(always)]
    pub(crate) fn read<P>(&mut self, pmu: &mut P, in_use: CounterSet) -> PmuResult<(), P>
    where
        P: PmuCounters<Value = V>,
    {
        self.before = pmu.clock().unwrap_or(0);
        (self.raised, self.after) = (CounterSet::EMPTY, None);
        // The next interval's proof needs flags that were cleared before its first values.
        loop {
            if pmu.capabilities().overflow_flags && !cfg!(optimized_for_size) {
                // Hidden, or the compiler would copy the loop for each case.
                core::hint::black_box((&mut *pmu, &mut self.raised));
            }
            self.take_snapshot(pmu)?;
            if !self.raised.is_empty() || !pmu.capabilities().overflow_flags {
                break;
            }
            self.raised = self.snapshot.overflow & in_use;
            if self.raised.is_empty() || self.snapshot.state_lost() {
                break;
            }
            pmu.clear_overflow(self.raised)?;
        }
        self.may_have_wrapped = !pmu.capabilities().overflow_flags || !self.raised.is_empty();
        if self.may_have_wrapped {
            self.after = pmu.clock();
            if self.after.is_none() && pmu.capabilities().cycle_counter {
                let later = Snapshot::<V, 0>::of(pmu)?;
                let wrapped = (self.raised | later.overflow).contains(Counter::CYCLES);
                self.after = (!wrapped).then_some(later.cycles);
            }
        }
        Ok(())
    }
}

/// The time from one snapshot to another.
pub(crate) struct Interval<'a, V, const N: usize> {
    pub earlier: &'a Snapshot<V, N>,
    pub later: &'a Snapshot<V, N>,
    /// The flags that were raised before the later snapshot's values were read.
    pub raised: CounterSet,
    /// From before the earlier snapshot to after the later one, in the ticks of the peak rates.
    pub ticks: Option<u64>,
    pub health: Health,
}

impl<V: RawValue, const N: usize> Interval<'_, V, N> {
    /// Gives `each` a column and its count, and confirms the events that have shown themselves. The
    /// column is out of range for a cycle counter that no event names.
    ///
    /// One counter that cannot be right shows that none can, which ends it with the reason.
    #[inline]
    pub fn judge<P: PmuCounters>(
        &self,
        pmu: &P,
        columns: &mut Columns,
        mut each: impl FnMut(usize, Count),
    ) -> Result<(), Reason> {
        let mut confirmed = CounterSet::EMPTY;
        for counter in columns.counters(pmu).iter() {
            let spec = pmu.spec(counter);
            let evidence = Evidence {
                width: spec.width,
                earlier: self.earlier.value(counter).unwrap_or(0),
                later: self.later.value(counter).unwrap_or(0),
                flag: if pmu.capabilities().overflow_flags {
                    self.flag(counter)
                } else {
                    Flag::Unknown
                },
                at_most: self.ticks.and_then(|ticks| spec.peak?.most_in(ticks)),
                health: self.health,
            };
            let count = evidence.judge();
            if count.even_if_inexact()? != 0 || spec.confirmed {
                confirmed = confirmed.with(counter);
            }
            each(columns.place(counter, N), count);
        }
        columns.unconfirmed = columns.unconfirmed - confirmed;
        Ok(())
    }

    fn flag(&self, counter: Counter) -> Flag {
        if (self.raised - self.earlier.overflow).contains(counter) {
            Flag::RaisedBetween
        } else if (self.raised | self.later.overflow).contains(counter) {
            Flag::Unknown
        } else {
            Flag::Clear
        }
    }
}
