//! Exclusive measurement.

use core::hint::black_box;

use crate::calibration::Calibration;
use crate::counts::Entry;
use crate::driver::rolled;
use crate::ledger::{Ledger, Mark};
use crate::selection::Selection;
use crate::{
    Count, Counter, Counts, Error, MeasureError, Placement, PmuCounters, PmuResult, Reason,
    Snapshot,
};

/// A closure's output with its counts, or with the error that prevented them.
pub(crate) type Measured<R, P, const N: usize> = Result<
    (R, Counts<<P as PmuCounters>::Event, N>),
    MeasureError<R, <P as PmuCounters>::BusError>,
>;

/// A PMU with up to `N` chosen events, for one user at a time.
///
/// Every measurement programs the device afresh, so one that follows a reset or a power-down is
/// whole. Ending it, or dropping this, stops the counters and gives back the power that they held.
/// To use a PMU from several tasks or from interrupts, give this to a [`Shared`](crate::Shared).
#[derive(Debug)]
// With the driver first, a snapshot loads its fields without working out an address.
#[repr(C)]
pub struct Counters<P: PmuCounters, const N: usize> {
    pmu: P,
    pub(crate) selection: Selection<P::Event, N>,
    pub(crate) ledger: Ledger<P::Value, N>,
    pub(crate) calibration: Calibration<N>,
    /// The baseline, while the counters run between `begin` and `end`.
    open: Option<Mark<P::Value, N>>,
}

impl<P: PmuCounters, const N: usize> Counters<P, N> {
    /// Like [`PmuCounters::count`], but takes `pmu` by value, as a `static` needs.
    pub fn new(pmu: P, events: [P::Event; N]) -> PmuResult<Self, P> {
        Self::placed(pmu, &events, Placement::Packed)
    }

    /// Chooses up to `N` events, and how they are given to counters.
    pub fn placed(mut pmu: P, events: &[P::Event], placement: Placement) -> PmuResult<Self, P> {
        let mut selection = Selection::empty();
        selection.fill(&mut pmu, events, placement)?;
        let mut ledger = Ledger::new();
        ledger.reconfigure(&pmu, selection.lanes().len(), selection.has_cycles);
        Ok(Self { pmu, selection, ledger, calibration: Calibration::none(), open: None })
    }

    /// Changes the events. This abandons an open measurement and the calibration, unless the
    /// events are refused, in which case nothing changes.
    pub fn reconfigure(&mut self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        self.select(events, placement)?;
        self.pmu.release()
    }

    /// The part of reconfiguring that changes nothing if it fails.
    pub(crate) fn select(&mut self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        let mut selection = Selection::empty();
        selection.fill(&mut self.pmu, events, placement)?;
        self.selection = selection;
        self.ledger.reconfigure(&self.pmu, self.selection.lanes().len(), self.selection.has_cycles);
        self.calibration = Calibration::none();
        self.open = None;
        Ok(())
    }

    /// Counts the events while `work` runs.
    ///
    /// `work` runs exactly once even if the PMU fails, and the error then holds its output. The
    /// compiler cannot move the work out of the measurement; loading what it captures and storing
    /// what it returns are part of it.
    pub fn measure<R>(&mut self, work: impl FnOnce() -> R) -> Measured<R, P, N> {
        if let Err(error) = self.arm() {
            return Err(MeasureError { output: work(), error });
        }
        let baseline = self.ledger.now;
        let (output, ran) = run_isolated(&mut self.pmu, work);
        match self.finish(ran) {
            Ok(()) => {
                let mut counts = Counts::empty();
                self.calibrated_into(&baseline, &mut counts);
                Ok((output, counts))
            }
            Err(error) => Err(MeasureError { output, error }),
        }
    }

    /// Learns what an empty [`measure`](Self::measure) counts, and removes that from later ones.
    ///
    /// A count stays exact only if its cost was the same in each of 16 runs; otherwise it becomes
    /// an estimate. [`begin`](Self::begin) and [`end`](Self::end) are not calibrated.
    pub fn calibrate(&mut self) -> PmuResult<(), P> {
        self.calibration = Calibration::none();
        self.calibration = Calibration::learn(|| Ok(self.measure(|| ())?.1))?;
        Ok(())
    }

    /// Starts a measurement of code that cannot be a closure. One that is open is abandoned.
    #[inline(never)]
    pub fn begin(&mut self) -> PmuResult<(), P> {
        self.arm()?;
        self.open = Some(self.ledger.now);
        let started = self.pmu.start();
        self.release_on_error(started)
    }

    /// Reads the running counters, so that no wrap is missed. Call it at least twice in the time
    /// that the fastest counter needs to wrap.
    #[inline]
    pub fn poll(&mut self) -> PmuResult<(), P> {
        if self.open.is_none() {
            return Err(Error::NotStarted);
        }
        self.advance()
    }

    /// The counts since [`begin`](Self::begin). The counters keep running.
    pub fn read(&mut self) -> PmuResult<Counts<P::Event, N>, P> {
        Counts::filled_by(|counts| {
            self.poll()?;
            self.open.iter().for_each(|baseline| self.since_into(baseline, counts));
            Ok(())
        })
    }

    /// The counts since [`begin`](Self::begin) or the last lap, in the order of the events. The
    /// measurement begins again from the same reading, so nothing is lost between laps, and
    /// [`end`](Self::end) gives the last one. A lap that holds a reset is unavailable, and the
    /// next is whole.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        let baseline = self.open.ok_or(Error::NotStarted)?;
        self.mark()?;
        self.open = Some(self.ledger.now);
        Ok(LapCounts::new(self, &baseline).to_array())
    }

    /// Stops the counters, and returns the counts since [`begin`](Self::begin).
    pub fn end(&mut self) -> PmuResult<Counts<P::Event, N>, P> {
        Counts::filled_by(|counts| {
            self.end_with(|lap| lap.counters.since_into(lap.baseline, counts))
        })
    }

    /// The same counts, shown to `read`. Only what it asks for costs time.
    #[inline(always)]
    pub fn end_with<R>(&mut self, read: impl FnOnce(LapCounts<'_, P, N>) -> R) -> PmuResult<R, P> {
        if self.open.is_none() {
            return Err(Error::NotStarted);
        }
        let stopped = self.pmu.stop();
        let baseline = self.open.take().ok_or(Error::NotStarted)?;
        self.finish(stopped).map(|()| read(LapCounts::new(self, &baseline)))
    }

    /// The raw counters. [`events`](Self::events) says which is which.
    #[inline(always)]
    pub fn snapshot(&mut self) -> PmuResult<Snapshot<P::Value, N>, P> {
        self.pmu.snapshot()
    }

    /// Stores the raw counters in place, at the least possible cost.
    #[inline(always)]
    pub fn snapshot_into(&mut self, into: &mut Snapshot<P::Value, N>) -> PmuResult<(), P> {
        self.pmu.snapshot_into(into)
    }

    /// Each event with the counter that it was given.
    pub fn events(&self) -> impl Iterator<Item = (P::Event, Counter)> + '_ {
        self.selection.iter()
    }

    /// The driver.
    #[inline(always)]
    pub fn pmu(&self) -> &P {
        &self.pmu
    }

    /// The driver, for its own features. Changing its set-up spoils an open measurement.
    #[inline(always)]
    pub fn pmu_mut(&mut self) -> &mut P {
        &mut self.pmu
    }

    /// Gives the counters a generation that no earlier marks of their owner have.
    pub(crate) fn renumber(&mut self, generation: u32) {
        self.ledger.now.generation = generation;
        self.open.iter_mut().for_each(|baseline| baseline.generation = generation);
    }

    /// A baseline on counters that are left running, which are first restarted if need be.
    #[inline(always)]
    pub(crate) fn mark(&mut self) -> PmuResult<&Mark<P::Value, N>, P> {
        if self.open.is_some() {
            self.advance()?;
        }
        // Whatever closes the measurement of a shared PMU also forgets its state.
        if self.ledger.state_lost() {
            self.begin()?;
        }
        Ok(&self.ledger.now)
    }

    /// Puts the counts from `baseline` to the last reading in `counts`, which is empty.
    #[inline(never)]
    fn since_into(&self, baseline: &Mark<P::Value, N>, counts: &mut Counts<P::Event, N>) {
        for (position, entry) in counts.entries.iter_mut().enumerate() {
            let Some((event, column)) = self.selection.get(position) else { break };
            *entry = Entry::Used(event, Count::Exact(self.ledger.moved_since(baseline, column)));
        }
        if !self.ledger.is_plain_since(baseline) {
            let lap = LapCounts::new(self, baseline);
            for (position, entry) in rolled(counts.entries.iter_mut().enumerate()) {
                if let Entry::Used(_, count) = entry {
                    *count = lap.get(position);
                }
            }
        }
    }

    /// The same, less the probe's own cost.
    #[inline(always)]
    pub(crate) fn calibrated_into(
        &self,
        baseline: &Mark<P::Value, N>,
        counts: &mut Counts<P::Event, N>,
    ) {
        self.since_into(baseline, counts);
        self.calibration.remove(counts);
    }

    #[inline(never)]
    fn advance(&mut self) -> PmuResult<(), P> {
        self.ledger.advance(&mut self.pmu)
    }

    fn arm(&mut self) -> PmuResult<(), P> {
        self.open = None;
        // The driver may have been given other events since, through `pmu_mut`.
        let armed = self.selection.apply(&mut self.pmu).and_then(|()| {
            let health = self.pmu.arm()?;
            self.ledger.open(&mut self.pmu, health)
        });
        self.release_on_error(armed)
    }

    fn finish(&mut self, stopped: PmuResult<(), P>) -> PmuResult<(), P> {
        let read = stopped.and_then(|()| self.advance());
        self.release_on_error(read)?;
        self.pmu.release()
    }

    /// Leaves no counter running and no power held for a measurement that failed.
    fn release_on_error(&mut self, result: PmuResult<(), P>) -> PmuResult<(), P> {
        if result.is_err() {
            self.open = None;
            self.ledger.invalidate(Reason::StateLost);
            // The first error names the cause; a second would only repeat it.
            let _ = self.pmu.release();
        }
        result
    }
}

/// The counts of one lap, each worked out when it is asked for.
pub struct LapCounts<'a, P: PmuCounters, const N: usize> {
    counters: &'a Counters<P, N>,
    baseline: &'a Mark<P::Value, N>,
    is_plain: bool,
}

impl<'a, P: PmuCounters, const N: usize> LapCounts<'a, P, N> {
    #[inline(always)]
    pub(crate) fn new(counters: &'a Counters<P, N>, baseline: &'a Mark<P::Value, N>) -> Self {
        Self { counters, baseline, is_plain: counters.ledger.is_plain_since(baseline) }
    }

    /// The count of the event at `position`.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Count {
        let Counters { selection, ledger, .. } = self.counters;
        match selection.column(position) {
            Some(column) if self.is_plain => {
                Count::Exact(ledger.moved_since(self.baseline, column))
            }
            Some(column) => ledger.since(self.baseline, column),
            None => Count::Unavailable(Reason::NotMeasured),
        }
    }

    /// Whether the events changed in the lap, and so may have other positions.
    #[inline(always)]
    pub fn is_reconfigured(&self) -> bool {
        self.counters.ledger.now.generation != self.baseline.generation
    }

    #[inline(always)]
    pub(crate) fn to_array(&self) -> [Count; N] {
        core::array::from_fn(|position| self.get(position))
    }
}

impl<P: PmuCounters, const N: usize> Drop for Counters<P, N> {
    fn drop(&mut self) {
        // There is nobody to tell; call `pmu_mut().release()` first to see a failure.
        let _ = self.pmu.release();
    }
}

/// A function of its own, so that the compiler has nothing of the caller's or of ours to schedule
/// between start and stop. That is what makes the probe's cost constant.
#[inline(never)]
fn run_isolated<P: PmuCounters, R>(
    pmu: &mut P,
    mut work: impl FnOnce() -> R,
) -> (R, PmuResult<(), P>) {
    // With its inputs and output in memory that may be watched, the work cannot be moved out.
    black_box(&mut work);
    pmu.bracket(
        #[inline(always)]
        || black_box(work()),
    )
}
