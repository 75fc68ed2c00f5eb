//! One PMU shared between tasks and interrupts.

use core::cell::RefCell;

use critical_section::{CriticalSection, Mutex};

use crate::calibration::Calibration;
use crate::counters::Measured;
use crate::lap::{Lap, LapCounts, LapSource, Mark, Sums};
use crate::{
    Count, Counters, Counts, Error, Maybe, MeasureError, Placement, PmuCounters, PmuResult,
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
    counters: Maybe<Counters<P, N>>,
    /// That of the last counters to be given up. The next must have another.
    generation: u32,
}

impl<P: PmuCounters, const N: usize> Owner<P, N> {
    /// The place of the counters, which the caller is about to empty or fill.
    fn give_up(&mut self) -> &mut Maybe<Counters<P, N>> {
        if let Maybe::Full(counters) = &self.counters {
            self.generation = counters.ledger.now.generation;
        }
        &mut self.counters
    }

    #[inline(never)]
    fn clear(&mut self) {
        *self.give_up() = Maybe::Empty;
    }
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
        Self { owner: Mutex::new(RefCell::new(Owner { counters: Maybe::Empty, generation: 0 })) }
    }

    /// Takes over `counters`, in place of any earlier ones, and lets them run.
    pub fn start(&self, mut counters: Counters<P, N>) -> PmuResult<(), P> {
        // The earlier counters go first: they may be of the same device, and dropping stops it.
        self.lock_owner(Owner::clear)?;
        counters.calibration = Calibration::none();
        counters.begin()?;
        self.lock_owner(|owner| {
            owner.clear();
            counters.renumber(owner.generation.wrapping_add(1));
            owner.counters = Maybe::Full(counters);
        })
    }

    /// Stops the counters and hands them back.
    pub fn stop(&self) -> PmuResult<Counters<P, N>, P> {
        let taken = self.lock_owner(|owner| core::mem::replace(owner.give_up(), Maybe::Empty))?;
        let Maybe::Full(mut counters) = taken else { return Err(Error::NotStarted) };
        counters.calibration = Calibration::none();
        match counters.end() {
            Ok(_) | Err(Error::NotStarted) => Ok(counters),
            Err(error) => Err(error),
        }
    }

    /// Changes the events. Open spans become unavailable, unless the events are refused.
    pub fn reconfigure(&self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        self.lock(|counters| {
            counters.select(events, placement)?;
            counters.pmu_mut().release()?;
            counters.begin()
        })
    }

    /// Reads the counters, so that no wrap is missed. Call it from a timer, at least twice in the
    /// time that the fastest counter needs to wrap. It also acknowledges an overflow interrupt.
    pub fn poll(&self) -> PmuResult<(), P> {
        self.lock(Counters::poll)
    }

    /// Opens a span. Spans may nest or overlap, and may end in another task.
    #[inline]
    pub fn begin(&self) -> PmuResult<Span<'_, P, N>, P> {
        self.lock(|counters| Ok(Span { shared: self, baseline: *counters.mark()? }))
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
            self.lock(|counters| {
                counters.calibration = calibration;
                Ok(())
            })
        };
        store(Calibration::none())?;
        store(Calibration::learn(|| Ok(self.measure(|| ())?.1))?.assume_varying())
    }

    /// Calls `access` with the driver, for its own features, inside the critical section.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&mut P) -> R) -> PmuResult<R, P> {
        self.lock(|counters| Ok(access(counters.pmu_mut())))
    }

    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut Counters<P, N>) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        critical_section::with(
            #[inline(always)]
            |section| self.lock_in(section, access),
        )
    }

    #[inline(always)]
    fn lock_in<R>(
        &self,
        section: CriticalSection<'_>,
        access: impl FnOnce(&mut Counters<P, N>) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        let Ok(mut owner) = self.owner.borrow(section).try_borrow_mut() else {
            return Err(Error::Busy);
        };
        let Maybe::Full(counters) = &mut owner.counters else { return Err(Error::NotStarted) };
        access(counters)
    }

    #[inline(always)]
    fn lock_owner<R>(&self, access: impl FnOnce(&mut Owner<P, N>) -> R) -> PmuResult<R, P> {
        critical_section::with(|section| match self.owner.borrow(section).try_borrow_mut() {
            Ok(mut owner) => Ok(access(&mut owner)),
            Err(_) => Err(Error::Busy),
        })
    }
}

impl<P: PmuCounters, const N: usize> LapSource<N> for Shared<P, N> {
    type Event = P::Event;
    type Value = P::Value;

    #[inline(always)]
    fn add_lap(
        &self,
        section: CriticalSection<'_>,
        from: &mut Mark<P::Value, N>,
        sums: &mut Sums<N>,
    ) -> Lap {
        let lap = self.lock_in(
            section,
            #[inline(always)]
            |counters| {
                counters.mark()?;
                Ok(counters.ledger.add_lap(from, sums))
            },
        );
        lap.unwrap_or(Lap::Failed)
    }

    fn device(&self) -> &'static str {
        self.with_pmu(|pmu| pmu.capabilities().device).unwrap_or_default()
    }

    fn event(&self, position: usize) -> Option<(P::Event, usize)> {
        self.lock(|counters| Ok(counters.selection.get(position))).ok()?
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
    #[inline]
    pub fn read(&self) -> PmuResult<Counts<P::Event, N>, P> {
        Counts::filled_by(|counts| self.read_into(counts))
    }

    #[inline(never)]
    fn read_into(&self, counts: &mut Counts<P::Event, N>) -> PmuResult<(), P> {
        self.shared.lock(|counters| {
            if counters.ledger.now.generation == self.baseline.generation {
                counters.poll()?;
            }
            counters.calibrated_into(&self.baseline, counts);
            Ok(())
        })
    }

    /// The counts since the last lap, in the order of the events. The span begins again from the
    /// same reading, so laps add up with nothing lost between them. They are not calibrated.
    ///
    /// A lap that holds a reset or a change of events is unavailable, and the next is whole. After
    /// an error the span is as it was, so the next lap covers this one too.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        self.lap_with(|lap| lap.to_array())
    }

    /// The same lap, shown to `read` inside the critical section. Only what it asks for costs time.
    #[inline(always)]
    pub fn lap_with<R>(&mut self, read: impl FnOnce(LapCounts<'_, P, N>) -> R) -> PmuResult<R, P> {
        self.shared.lock(
            #[inline(always)]
            |counters| {
                counters.mark()?;
                let output = read(LapCounts::new(counters, &self.baseline));
                self.baseline = counters.ledger.now;
                Ok(output)
            },
        )
    }

    /// Closes the span and returns its counts.
    #[inline]
    pub fn end(self) -> PmuResult<Counts<P::Event, N>, P> {
        self.read()
    }
}
