//! One PMU shared between tasks and interrupts.

use core::cell::RefCell;

use critical_section::Mutex;

use crate::calibration::Calibration;
use crate::counters::Measured;
use crate::ledger::Mark;
use crate::{
    Count, Counters, Counts, Error, Lap, MeasureError, Placement, PmuCounters, PmuResult, Reason,
};

/// The one owner of a PMU whose counters run free, for any number of users through `&`.
///
/// It alone clears flags and widens counts; each [`Span`] has a baseline of its own. It holds a
/// critical section for each reading and never while measured code runs. A span counts all that
/// the device did in its time, so on a CPU it includes preemption.
///
/// After a reset or power-down, the spans that were open are unavailable and the next one to begin
/// programs the device again.
pub struct Shared<P: PmuCounters, const N: usize> {
    owner: Mutex<RefCell<Owner<P, N>>>,
}

struct Owner<P: PmuCounters, const N: usize> {
    counters: Option<Counters<P, N>>,
    /// Changes with `counters` or their events, after which older baselines mean nothing.
    generation: u32,
}

/// An open measurement on a [`Shared`] PMU. Dropping it costs nothing and disturbs no other.
#[must_use = "a span gives its counts when it is ended"]
pub struct Span<'a, P: PmuCounters, const N: usize> {
    shared: &'a Shared<P, N>,
    generation: u32,
    baseline: Mark<P::Value, N>,
}

impl<P: PmuCounters, const N: usize> Shared<P, N> {
    /// An owner with no PMU yet, to be placed in a `static`.
    pub const fn new() -> Self {
        Self { owner: Mutex::new(RefCell::new(Owner { counters: None, generation: 0 })) }
    }

    /// Takes over `counters`, in place of any earlier ones, and lets them run.
    pub fn start(&self, mut counters: Counters<P, N>) -> PmuResult<(), P> {
        // The earlier counters go first: they may be of the same device, and dropping stops it.
        drop(self.replace(None)?);
        counters.calibration = Calibration::none();
        counters.begin()?;
        self.replace(Some(counters)).map(drop)
    }

    /// Stops the counters and hands them back.
    pub fn stop(&self) -> PmuResult<Counters<P, N>, P> {
        let mut counters = self.replace(None)?.ok_or(Error::NotStarted)?;
        counters.calibration = Calibration::none();
        match counters.end() {
            Ok(_) | Err(Error::NotStarted) => Ok(counters),
            Err(error) => Err(error),
        }
    }

    /// Changes the events. Open spans become unavailable, unless the events are refused.
    pub fn reconfigure(&self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        self.lock_owner(|owner| {
            let counters = owner.counters.as_mut().ok_or(Error::NotStarted)?;
            counters.select(events, placement)?;
            owner.generation = owner.generation.wrapping_add(1);
            counters.pmu_mut().release()?;
            counters.begin()
        })
    }

    /// Reads the counters, so that no wrap is missed. Call it from a timer, at least twice in the
    /// time that the fastest counter needs to wrap. It also acknowledges an overflow interrupt.
    pub fn poll(&self) -> PmuResult<(), P> {
        self.lock(|counters, _| counters.poll())
    }

    /// Opens a span. Spans may nest or overlap, and may end in another task.
    #[inline]
    pub fn begin(&self) -> PmuResult<Span<'_, P, N>, P> {
        self.lock(|counters, generation| {
            Ok(Span { shared: self, generation, baseline: *counters.mark()? })
        })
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
            self.lock(|counters, _| {
                counters.calibration = calibration;
                Ok(())
            })
        };
        store(Calibration::none())?;
        store(Calibration::learn(|| Ok(self.measure(|| ())?.1))?.assume_varying())
    }

    /// The events that are being counted, in order.
    pub fn events(&self) -> PmuResult<[Option<P::Event>; N], P> {
        self.lock(|counters, _| {
            let mut events = counters.events().map(|(event, _)| event);
            Ok(core::array::from_fn(|_| events.next()))
        })
    }

    /// Calls `access` with the driver, for its own features, inside the critical section.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&mut P) -> R) -> PmuResult<R, P> {
        self.lock(|counters, _| Ok(access(counters.pmu_mut())))
    }

    fn replace(&self, counters: Option<Counters<P, N>>) -> PmuResult<Option<Counters<P, N>>, P> {
        self.lock_owner(|owner| {
            owner.generation = owner.generation.wrapping_add(1);
            Ok(core::mem::replace(&mut owner.counters, counters))
        })
    }

    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut Counters<P, N>, u32) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        self.lock_owner(
            #[inline(always)]
            |owner| access(owner.counters.as_mut().ok_or(Error::NotStarted)?, owner.generation),
        )
    }

    #[inline(always)]
    fn lock_owner<R>(
        &self,
        access: impl FnOnce(&mut Owner<P, N>) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        critical_section::with(
            #[inline(always)]
            |section| {
                let mut owner =
                    self.owner.borrow(section).try_borrow_mut().map_err(|_| Error::Busy)?;
                access(&mut owner)
            },
        )
    }
}

impl<P: PmuCounters, const N: usize> Default for Shared<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: PmuCounters, const N: usize> Span<'_, P, N> {
    /// The counts so far. The span stays open.
    #[inline]
    pub fn read(&self) -> PmuResult<Counts<P::Event, N>, P> {
        // Filled in place: each layer that passed the counts up would copy them.
        let mut result = Ok(Counts::EMPTY);
        if let Ok(counts) = &mut result
            && let Err(error) = self.read_into(counts)
        {
            result = Err(error);
        }
        result
    }

    #[inline(never)]
    fn read_into(&self, counts: &mut Counts<P::Event, N>) -> PmuResult<(), P> {
        self.shared.lock(|counters, generation| {
            if generation == self.generation {
                counters.poll()?;
                counters.calibrated_into(&self.baseline, counts);
            } else {
                *counts = counters.unavailable(Reason::Reconfigured);
            }
            Ok(())
        })
    }

    /// Stores the counts since the last lap in `lap`. The span begins again from the same reading,
    /// so laps add up with nothing lost between them. They are not calibrated.
    ///
    /// A lap that holds a reset or a change of events is unavailable, and the next is whole. After
    /// an error the span is as it was, so the next lap covers this one too.
    #[inline(always)]
    pub fn lap_into(&mut self, lap: &mut Lap<N>) -> PmuResult<(), P> {
        self.shared.lock(
            #[inline(always)]
            |counters, generation| {
                let now = counters.mark()?;
                if generation == self.generation {
                    counters.lap_from(&mut self.baseline, lap);
                } else {
                    (self.generation, self.baseline) = (generation, *now);
                    *lap = Lap::Mixed([Count::Unavailable(Reason::Reconfigured); N]);
                }
                Ok(())
            },
        )
    }

    /// [`lap_into`](Self::lap_into), as an array. Places past the last event mean nothing.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        let mut lap = Lap::Exact([0; N]);
        self.lap_into(&mut lap).map(|()| lap.to_array())
    }

    /// Closes the span and returns its counts.
    #[inline]
    pub fn end(self) -> PmuResult<Counts<P::Event, N>, P> {
        self.read()
    }
}
