//! One PMU shared between tasks and interrupts.

mod regions;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::calibration::Calibration;
use crate::cell::Lock;
use crate::counters::Measured;
use crate::counts::one_by_one;
use crate::ledger::Mark;
use crate::source::Listener;
use crate::{
    Count, Counters, Counts, Error, Locked, MeasureError, Placement, PmuCounters, PmuResult,
    TryCell,
};

/// The one owner of a PMU whose counters run free, for any number of users through `&`.
///
/// It alone clears flags and widens counts; each [`Span`] has a baseline of its own. It holds a
/// critical section for each reading and never while measured code runs. A span counts all that
/// the device did in its time, so on a CPU it includes preemption.
///
/// After a reset or power-down, the spans that were open are unavailable and the next one to begin
/// programs the device again.
#[repr(C)]
pub struct Shared<P: PmuCounters, const N: usize> {
    counters: TryCell<Counters<P, N>>,
    listener: TryCell<Option<&'static dyn Listener>, true>,
    /// The last epoch of the previous counters. The next go on from it, so that older spans read
    /// as reconfigured.
    epoch: AtomicU32,
    lock: Lock,
}

/// An open measurement on a [`Shared`] PMU. Dropping it costs nothing and disturbs no other.
#[must_use = "a span gives its counts when it is ended"]
pub struct Span<'a, P: PmuCounters, const N: usize> {
    shared: &'a Shared<P, N>,
    baseline: Mark<P::Value, N>,
}

impl<P: PmuCounters, const N: usize> Shared<P, N> {
    /// An owner with no PMU yet, to be placed in a `static`, where it takes no flash.
    pub const fn new() -> Self {
        Self {
            counters: TryCell::empty(),
            listener: TryCell::new(None),
            epoch: AtomicU32::new(0),
            lock: Lock::new(),
        }
    }

    /// Takes over `counters`, in place of any earlier ones, and lets them run.
    #[inline(always)]
    pub fn start(&self, counters: Counters<P, N>) -> PmuResult<(), P> {
        // The earlier counters go first: they may be of the same device, and dropping stops it.
        self.discard();
        if self.counters.put(
            #[inline(always)]
            || counters,
        ) {
            self.launch()
        } else {
            Err(Error::Busy)
        }
    }

    #[inline(never)]
    fn launch(&self) -> PmuResult<(), P> {
        let begun = self.with_counters(|counters| {
            counters.calibration = Calibration::none();
            counters.ledger.totals.reconfigure(self.epoch.load(Relaxed));
            counters.poll_or_restart()
        });
        begun.inspect_err(|_| self.discard())
    }

    #[inline(never)]
    fn discard(&self) {
        self.retire(TryCell::clear);
    }

    /// Notes the last epoch of the counters, which `remove` then takes out of their cell.
    #[inline]
    fn retire<R>(&self, remove: impl FnOnce(&TryCell<Counters<P, N>>) -> R) -> R {
        self.lock.with(|| {
            if let Some(mut counters) = self.seize() {
                self.epoch.store(counters.get().ledger.totals.epoch(), Relaxed);
            }
            remove(&self.counters)
        })
    }

    /// Stops the counters and hands them back.
    pub fn stop(&self) -> PmuResult<Counters<P, N>, P> {
        // This is the last chance to confirm what regions have counted. An error shows below too.
        let _ = self.poll();
        let mut counters = self.retire(TryCell::take).ok_or_else(|| self.refusal())?;
        counters.calibration = Calibration::none();
        match counters.end() {
            Ok(_) | Err(Error::NotStarted) => Ok(counters),
            Err(error) => Err(error),
        }
    }

    /// Changes the events. Open spans become unavailable, unless the events are refused.
    pub fn reconfigure(&self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        // As in `stop`.
        let _ = self.poll();
        self.with_counters(|counters| {
            counters.reconfigure(events, placement)?;
            counters.begin()
        })
    }

    /// Reads the counters, so that no wrap is missed, and checks their set-up. Call it from a
    /// timer, at least twice in the time that the fastest counter needs to wrap. It also
    /// acknowledges an overflow interrupt.
    pub fn poll(&self) -> PmuResult<(), P> {
        // A listener polls for itself, so that nothing can be counted between the two.
        if self.lock.with(|| self.listener()).is_some_and(Listener::check) {
            Ok(())
        } else {
            self.with_counters(Counters::poll)
        }
    }

    /// Opens a span. Spans may nest or overlap, and may end in another task.
    #[inline]
    pub fn begin(&self) -> PmuResult<Span<'_, P, N>, P> {
        // A result that passes through the lock is copied in pieces.
        let mut baseline = Mark::ORIGIN;
        self.with_counters(|counters| {
            counters.poll_or_restart().map(|()| baseline = counters.ledger.totals.mark())
        })?;
        Ok(Span { shared: self, baseline })
    }

    /// Counts the events while `work` runs. It runs exactly once even if the PMU fails.
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Measured<R, P, N> {
        let span = self.begin();
        let output = core::hint::black_box(core::hint::black_box(work)());
        MeasureError::attach(output, span.and_then(Span::end))
    }

    /// Learns what an empty span counts, and removes that from later ones.
    ///
    /// Reading running counters takes a path that depends on what it finds, so each event that the
    /// probe itself causes becomes an estimate.
    pub fn calibrate(&self) -> PmuResult<(), P> {
        let store = |calibration| {
            self.with_counters(|counters| {
                counters.calibration = calibration;
                Ok(())
            })
        };
        store(Calibration::none())?;
        store(Calibration::learn(|| Ok(self.measure(|| ())?.1))?.assume_varying())
    }

    /// Calls `access` with the driver, for its own features, inside the critical section.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&mut P) -> R) -> PmuResult<R, P> {
        self.with_counters(|counters| Ok(access(counters.pmu_mut())))
    }

    /// Calls `access` with the counters, inside the critical section. It must leave them running.
    #[inline(always)]
    pub fn with_counters<R>(
        &self,
        access: impl FnOnce(&mut Counters<P, N>) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        self.lock.with(|| access(self.seize().ok_or_else(|| self.refusal())?.get()))
    }

    /// Locks the counters, which regions may have to give back first.
    #[inline]
    fn seize(&self) -> Option<Locked<'_, Counters<P, N>, false>> {
        self.counters.lock().or_else(|| self.reclaim())
    }

    #[cold]
    #[inline(never)]
    fn reclaim(&self) -> Option<Locked<'_, Counters<P, N>, false>> {
        self.listener()?.release();
        self.counters.lock()
    }

    fn listener(&self) -> Option<&'static dyn Listener> {
        *self.listener.lock()?.get()
    }

    fn refusal(&self) -> Error<P::BusError> {
        if self.counters.is_empty() { Error::NotStarted } else { Error::Busy }
    }
}

impl<P: PmuCounters, const N: usize> core::fmt::Debug for Shared<P, N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

impl<P: PmuCounters, const N: usize> Default for Shared<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: PmuCounters, const N: usize> Span<'_, P, N> {
    /// The counts so far. The span stays open.
    #[inline(never)]
    pub fn read(&self) -> PmuResult<Counts<P::Event, N>, P> {
        self.shared.with_counters(|counters| {
            if !counters.ledger.totals.is_reconfigured_since(self.baseline.epoch) {
                counters.poll()?;
            }
            let Counters { ledger, selection, calibration, .. } = &*counters;
            let mut counts = ledger.totals.since(selection, &self.baseline);
            if !calibration.is_none() {
                // A copy, so that only this path needs the counts in memory.
                let mut calibrated = one_by_one(&counts);
                calibration.remove_from(&mut calibrated);
                counts = one_by_one(&calibrated);
            }
            Ok(Counts::of(selection, one_by_one(&counts)))
        })
    }

    /// The counts since the last lap, in the order of the events. The span begins again from the
    /// same reading, so laps add up with nothing lost between them. They are not calibrated.
    ///
    /// A lap that holds a reset or a change of events is unavailable, and the next is whole. After
    /// an error the span is as it was, so the next lap covers this one too.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        self.shared.with_counters(|counters| counters.lap_from(&mut self.baseline))
    }

    /// Closes the span and returns its counts.
    #[inline]
    pub fn end(self) -> PmuResult<Counts<P::Event, N>, P> {
        self.read()
    }
}
