//! Exclusive measurement.

use core::hint::black_box;

use crate::calibration::Calibration;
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
        let selection = Selection::new(&mut pmu, events, placement)?;
        let mut ledger = Ledger::new();
        ledger.reconfigure(&pmu, selection.lanes().len(), selection.has_cycles());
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
        self.selection = Selection::new(&mut self.pmu, events, placement)?;
        self.ledger.reconfigure(
            &self.pmu,
            self.selection.lanes().len(),
            self.selection.has_cycles(),
        );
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
        let baseline = match self.arm() {
            Ok(baseline) => baseline,
            Err(error) => return Err(MeasureError { output: work(), error }),
        };
        let (output, ran) = run_isolated(&mut self.pmu, work);
        match self.finish(ran) {
            Ok(()) => {
                let mut counts = Counts::EMPTY;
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
        self.open = Some(self.arm()?);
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
        self.poll()?;
        self.open.as_ref().map(|baseline| self.since(baseline)).ok_or(Error::NotStarted)
    }

    /// The counts since [`begin`](Self::begin) or the last lap, in the order of the events. The
    /// measurement begins again from the same reading, so nothing is lost between laps, and
    /// [`end`](Self::end) gives the last one. A lap that holds a reset is unavailable, and the
    /// next is whole.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        let mut baseline = self.open.ok_or(Error::NotStarted)?;
        self.mark()?;
        let counts = self.lap_from(&mut baseline);
        self.open = Some(baseline);
        Ok(counts)
    }

    /// Stops the counters, and returns the counts since [`begin`](Self::begin).
    pub fn end(&mut self) -> PmuResult<Counts<P::Event, N>, P> {
        if self.open.is_none() {
            return Err(Error::NotStarted);
        }
        let stopped = self.pmu.stop();
        let baseline = self.open.take().ok_or(Error::NotStarted)?;
        self.finish(stopped).map(|()| self.since(&baseline))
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
        if self.open.is_none() || self.ledger.state_lost() {
            self.begin()?;
        }
        Ok(&self.ledger.now)
    }

    /// The counts from `baseline` to the last reading, which becomes the baseline.
    #[inline(always)]
    pub(crate) fn lap_from(&self, baseline: &mut Mark<P::Value, N>) -> [Count; N] {
        let is_plain = self.ledger.is_plain_since(baseline);
        let counts = core::array::from_fn(|position| match self.selection.counter(position) {
            Some(counter) if is_plain => Count::Exact(self.ledger.moved_since(baseline, counter)),
            Some(counter) => self.ledger.since(baseline, counter),
            None => Count::Unavailable(Reason::NotMeasured),
        });
        *baseline = self.ledger.now;
        counts
    }

    /// The counts from `baseline` to the last reading.
    #[inline(always)]
    fn since(&self, baseline: &Mark<P::Value, N>) -> Counts<P::Event, N> {
        let mut counts = Counts::EMPTY;
        self.since_into(baseline, &mut counts);
        counts
    }

    /// The same into `counts`, which is empty.
    #[inline(never)]
    fn since_into(&self, baseline: &Mark<P::Value, N>, counts: &mut Counts<P::Event, N>) {
        let is_plain = self.ledger.is_plain_since(baseline);
        for (position, entry) in counts.entries.iter_mut().enumerate() {
            let Some((event, counter)) = self.selection.get(position) else { return };
            let (_, count) =
                entry.insert((event, Count::Exact(self.ledger.moved_since(baseline, counter))));
            if !is_plain {
                *count = self.ledger.since(baseline, counter);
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

    fn arm(&mut self) -> PmuResult<Mark<P::Value, N>, P> {
        self.open = None;
        // The driver may have been given other events since, through `pmu_mut`.
        let armed = self.selection.apply(&mut self.pmu).and_then(|()| {
            let health = self.pmu.arm()?;
            self.ledger.open(&mut self.pmu, health)
        });
        self.release_on_error(armed).map(|()| self.ledger.now)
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
