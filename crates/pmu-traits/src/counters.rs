//! Exclusive measurement.

use core::hint::black_box;

use crate::calibration::Calibration;
use crate::cell::Driver;
use crate::counts::{ListKey, NOT_MEASURED, all_exact, one_by_one};
use crate::driver::cold;
use crate::ledger::{Ledger, Mark};
use crate::reading::Interval;
use crate::selection::{Columns, Order};
use crate::snapshot::rise;
use crate::wrap::{QuickRate, Width};
use crate::{
    Count, Counter, Counts, Error, EventOf, Health, MeasureError, Placement, PmuCounters,
    PmuResult, RawValue, Reading, Reason, Selection, Snapshot,
};

/// A closure's output with its counts, or with the error that prevented them.
pub(crate) type Measured<R, P, const N: usize> = Result<
    (R, Counts<<P as PmuCounters>::Event, N>),
    MeasureError<R, <P as PmuCounters>::BusError>,
>;

type Restore<P, const N: usize> = fn(&mut Counters<P, N>) -> PmuResult<(), P>;

/// Where a measurement between `begin` and `end` stands.
#[derive(Clone, Copy, Debug)]
// A tag of one word keeps the mark from being copied in odd pieces.
#[repr(u32)]
enum Open<V: RawValue, const N: usize> {
    /// As `No`, and the driver needs no `restore`, so that `measure` tests one word.
    Ready,
    No,
    /// The ledger's last reading is the baseline, so its totals are not needed yet.
    Begun,
    /// The measurement counts from this mark in the ledger's totals.
    Marked(Mark<V, N>),
}

/// What [`plain_values`] needs to know of the events, worked out when they are chosen.
#[derive(Clone, Copy, Debug)]
struct ShortCut {
    /// The peak rate of cycles, on a device that counts nothing else.
    cycles: QuickRate,
    order: Order,
}

impl ShortCut {
    /// Leaves every count to the judge.
    const NONE: Self = Self { cycles: QuickRate::NONE, order: Order::Other };

    #[inline(always)]
    fn of<P: PmuCounters, const N: usize>(pmu: &P, selection: &Selection<P::Event, N>) -> Self {
        let order = selection.order();
        let spec =
            (has_only_cycles(pmu) && order != Order::Other).then(|| pmu.spec(Counter::CYCLES));
        let peak = spec.filter(|spec| spec.width == Width::BITS_32).and_then(|spec| spec.peak);
        Self { cycles: peak.map_or(QuickRate::NONE, QuickRate::new), order }
    }
}

/// A PMU with up to `N` chosen events, for one user at a time.
///
/// Every measurement programs the device, or checks that it is still programmed, so one that
/// follows a reset or a power-down is whole. Ending it stops the counters and gives back the power
/// that they held. To use a PMU from several tasks or from interrupts, give this to a
/// [`Shared`](crate::Shared).
#[derive(Debug)]
// With the driver first, a snapshot loads its fields without working out an address.
#[repr(C)]
pub struct Counters<P: PmuCounters, const N: usize> {
    pub(crate) driver: Driver<P>,
    pub(crate) ledger: Ledger<P::Value, N>,
    pub(crate) selection: Selection<P::Event, N>,
    pub(crate) calibration: Calibration<N>,
    /// That of the events.
    key: ListKey,
    /// [`ShortCut::NONE`] while calibrated.
    short_cut: ShortCut,
    /// Gives the driver its events again, after `pmu_mut` may have changed them. It is a pointer
    /// so that other firmware does not link the checking of events at run time.
    restore: Option<Restore<P, N>>,
    open: Open<P::Value, N>,
}

impl<P: PmuCounters, const N: usize> Counters<P, N> {
    /// Like [`PmuCounters::count`], but takes `pmu` by value, as a `static` needs.
    #[inline]
    pub fn new(pmu: P, events: [impl EventOf<P::Event>; N]) -> PmuResult<Self, P> {
        Self::placed(pmu, EventOf::same(&events), Placement::Packed)
    }

    /// Chooses up to `N` events, and how they are given to counters.
    #[inline(always)]
    pub fn placed(pmu: P, events: &[P::Event], placement: Placement) -> PmuResult<Self, P> {
        let mut counters = Self::to_share(pmu, events, placement)?;
        counters.key = ListKey::of(events);
        counters.uncalibrate();
        Ok(counters)
    }

    /// The same in less flash, without the short cuts that only exclusive measurements take.
    #[doc(hidden)]
    #[inline(always)]
    pub fn to_share(mut pmu: P, events: &[P::Event], placement: Placement) -> PmuResult<Self, P> {
        let selection = Selection::new(&mut pmu, events, placement)?;
        let (ledger, calibration, open) = (Ledger::new(), Calibration::none(), Open::Ready);
        Ok(Self {
            driver: Driver(pmu),
            short_cut: ShortCut::NONE,
            selection,
            ledger,
            calibration,
            key: ListKey::NONE,
            open,
            restore: None,
        })
    }

    /// Changes the events. This abandons an open measurement and the calibration, unless the
    /// events are refused, in which case nothing changes.
    pub fn reconfigure(&mut self, events: &[P::Event], placement: Placement) -> PmuResult<(), P> {
        self.selection = Selection::new(&mut self.driver.0, events, placement)?;
        (self.key, self.open, self.restore) = (ListKey::of(events), Open::No, None);
        self.uncalibrate();
        self.ledger.invalidate(Reason::Reconfigured);
        self.ledger.totals.reconfigure(self.ledger.totals.epoch());
        self.driver.0.release()
    }

    /// Stops the counters, gives back what they held, and returns the driver.
    pub fn free(mut self) -> PmuResult<P, P> {
        self.driver.0.release()?;
        Ok(self.driver.into_inner())
    }

    /// Counts the events while `work` runs.
    ///
    /// `work` runs exactly once even if the PMU fails, and the error then holds its output. The
    /// compiler cannot move the work out of the measurement; loading what it captures and storing
    /// what it returns are part of it.
    #[inline(always)]
    pub fn measure<R>(&mut self, work: impl FnOnce() -> R) -> Measured<R, P, N> {
        if !matches!(self.open, Open::Ready) {
            cold();
            if let Err(error) = self.restore_events() {
                return Err(MeasureError { output: work(), error });
            }
            self.open = Open::Ready;
        }
        let pmu = &mut self.driver.0;
        let mut ends = [Snapshot::default(); 2];
        let before = pmu.clock().unwrap_or(0);
        // With its inputs and output in memory that may be watched, the work cannot be moved out.
        let work = black_box(work);
        let (output, health) = pmu.bracket(&mut ends, || black_box(work()));
        let health = match health {
            Ok(health) => health,
            Err(error) => return Err(MeasureError { output, error }),
        };
        self.selection.columns.doubt_again(pmu);
        let (columns, short_cut) = (&self.selection.columns, &self.short_cut);
        let (counts, key) = if health == Health::Counting
            && let Some(values) = plain_values(pmu, columns, short_cut, &ends[0], &ends[1], before)
        {
            (all_exact(&values), Some(self.key))
        } else {
            cold();
            // Copies, so that only this path needs the snapshots in memory.
            let (earlier, later) = (&{ ends[0] }, &{ ends[1] });
            let mut counts = judge(pmu, &mut self.selection, earlier, later, health, before);
            self.calibration.remove_from(&mut counts);
            (one_by_one(&counts), None)
        };
        Ok((output, Counts::keyed(&self.selection, key, counts)))
    }

    /// Learns what an empty [`measure`](Self::measure) counts, and removes that from later ones.
    ///
    /// A count stays exact only if its cost was the same in each of 16 runs; otherwise it becomes
    /// an estimate. [`begin`](Self::begin) and [`end`](Self::end) are not calibrated.
    pub fn calibrate(&mut self) -> PmuResult<(), P> {
        self.calibrate_with(|counters| Ok(counters.measure(|| ())?.1))
    }

    /// The same, where `measure_nothing` makes one [`measure`](Self::measure) in the way that later
    /// ones will be made.
    pub fn calibrate_with(
        &mut self,
        mut measure_nothing: impl FnMut(&mut Self) -> PmuResult<Counts<P::Event, N>, P>,
    ) -> PmuResult<(), P> {
        self.uncalibrate();
        self.calibration = Calibration::learn(|| measure_nothing(self))?;
        self.short_cut = ShortCut::NONE;
        Ok(())
    }

    /// Forgets any calibration, which lets measurements take their short cut.
    #[inline(always)]
    fn uncalibrate(&mut self) {
        self.calibration = Calibration::none();
        self.short_cut = ShortCut::of(&self.driver.0, &self.selection);
    }

    /// Starts a measurement of code that cannot be a closure. One that is open is abandoned.
    #[inline(never)]
    pub fn begin(&mut self) -> PmuResult<(), P> {
        self.restore_events()?;
        let begun = self.ledger.begin(&mut self.driver.0, &mut self.selection);
        self.release_on_error(begun)?;
        self.open = Open::Begun;
        Ok(())
    }

    /// Reads the running counters, so that no wrap is missed. Call it at least twice in the time
    /// that the fastest counter needs to wrap.
    #[inline(never)]
    pub fn poll(&mut self) -> PmuResult<(), P> {
        self.baseline()?;
        self.ledger.poll(&mut self.driver.0, &mut self.selection)
    }

    /// The counts since [`begin`](Self::begin). The counters keep running.
    pub fn read(&mut self) -> PmuResult<Counts<P::Event, N>, P> {
        self.poll()?;
        let Open::Marked(baseline) = &self.open else { return Err(Error::NotStarted) };
        Ok(Counts::of(&self.selection, self.ledger.totals.since(&self.selection, baseline)))
    }

    /// The counts since [`begin`](Self::begin) or the last lap, in the order of the events. The
    /// measurement begins again from the same reading, so nothing is lost between laps, and
    /// [`end`](Self::end) gives the last one. A lap that holds a reset is unavailable, and the
    /// next is whole.
    pub fn lap(&mut self) -> PmuResult<[Count; N], P> {
        let mut baseline = *self.baseline()?;
        let counts = self.lap_from(&mut baseline)?;
        self.open = Open::Marked(baseline);
        Ok(counts)
    }

    /// Stops the counters, and returns the counts since [`begin`](Self::begin).
    #[inline(always)]
    pub fn end(&mut self) -> PmuResult<Counts<P::Event, N>, P> {
        let mut judged = None;
        let values = self.finish(&mut judged)?;
        let mut counts = Counts::of(&self.selection, const { [NOT_MEASURED; N] });
        (counts.counts, counts.key) = match &judged {
            None => (all_exact(&values), Some(self.key)),
            Some(judged) => (one_by_one(judged), None),
        };
        Ok(counts)
    }

    /// Ends the measurement, and gives its [`plain_values`] unless it fills `judged`. The caller
    /// builds the large result from them, in place.
    #[inline(never)]
    fn finish(&mut self, judged: &mut Option<[Count; N]>) -> PmuResult<[u32; N], P> {
        let read = match self.open {
            Open::Begun => self.stop_unpolled(judged),
            Open::Marked(_) => self.stop_polled(judged).map(|()| [0; N]),
            Open::Ready | Open::No => return Err(Error::NotStarted),
        };
        let values = self.release_on_error(read)?;
        self.open = Open::No;
        self.driver.0.release().map(|()| values)
    }

    /// As in `measure`, two snapshots hold all the evidence.
    #[inline(always)]
    fn stop_unpolled(&mut self, judged: &mut Option<[Count; N]>) -> PmuResult<[u32; N], P> {
        let (pmu, selection) = (&mut self.driver.0, &mut self.selection);
        pmu.stop()?;
        let later = Snapshot::of(pmu)?;
        let checked = pmu.check()?;
        let Reading { snapshot: earlier, health, before, .. } = self.ledger.last();
        if (checked, *health) == (Health::Counting, Health::Counting)
            && !later.state_lost()
            && let Some(values) =
                plain_values(pmu, &selection.columns, &self.short_cut, earlier, &later, *before)
        {
            return Ok(values);
        }
        let health = health.worse(later.limit(checked));
        *judged = Some(judge(pmu, selection, earlier, &{ later }, health, *before));
        Ok([0; N])
    }

    #[inline(never)]
    fn stop_polled(&mut self, judged: &mut Option<[Count; N]>) -> PmuResult<(), P> {
        self.driver.0.stop()?;
        self.poll()?;
        let Open::Marked(baseline) = &self.open else { return Err(Error::NotStarted) };
        *judged = Some(self.ledger.totals.judged_since(&self.selection, baseline));
        Ok(())
    }

    /// The totals from which the open measurement counts. They are marked before the first poll.
    #[inline(always)]
    fn baseline(&mut self) -> PmuResult<&Mark<P::Value, N>, P> {
        if let Open::Begun = self.open {
            self.open = Open::Marked(self.ledger.totals.mark());
        }
        if let Open::Marked(mark) = &self.open { Ok(mark) } else { Err(Error::NotStarted) }
    }

    /// The raw counters. [`events`](Self::events) says which is which.
    #[inline]
    pub fn snapshot(&mut self) -> PmuResult<Snapshot<P::Value, N>, P> {
        Snapshot::of(&mut self.driver.0)
    }

    /// Stores the raw counters in place, at the least possible cost.
    #[inline]
    pub fn snapshot_into(&mut self, into: &mut Snapshot<P::Value, N>) -> PmuResult<(), P> {
        self.driver.0.snapshot_into(into)
    }

    /// Each event with the counter that it was given.
    pub fn events(&self) -> impl Iterator<Item = (P::Event, Counter)> + '_ {
        self.selection.iter()
    }

    /// The driver.
    pub fn pmu(&self) -> &P {
        &self.driver.0
    }

    /// The driver, for its own features. Changing its set-up spoils an open measurement.
    pub fn pmu_mut(&mut self) -> &mut P {
        if let Open::Ready = self.open {
            self.open = Open::No;
        }
        self.restore = Some(|counters| {
            counters.driver.0.release()?;
            counters.selection.apply(&mut counters.driver.0)?;
            // The driver may have been replaced by one with another clock.
            if has_only_cycles(&counters.driver.0) && counters.calibration.is_none() {
                counters.uncalibrate();
            }
            Ok(())
        });
        &mut self.driver.0
    }

    /// The driver, ledger and events, for code that reads the running counters in its own way. The
    /// ledger's totals go as far as the last poll.
    #[inline]
    pub fn parts(&mut self) -> (&mut P, &Ledger<P::Value, N>, &Selection<P::Event, N>) {
        (&mut self.driver.0, &self.ledger, &self.selection)
    }

    /// Polls counters that are left running, and programs them again if they have lost their state.
    #[inline(never)]
    pub fn poll_or_restart(&mut self) -> PmuResult<(), P> {
        let is_open = !matches!(self.open, Open::Ready | Open::No);
        if is_open {
            self.poll()?;
        }
        if !is_open || self.ledger.state_lost() {
            self.begin()?;
        }
        Ok(())
    }

    /// The counts from `baseline` until now, in the order of the events. It moves `baseline` here.
    pub(crate) fn lap_from(
        &mut self,
        baseline: &mut Mark<P::Value, N>,
    ) -> PmuResult<[Count; N], P> {
        self.poll_or_restart()?;
        let counts = self.ledger.totals.since(&self.selection, baseline);
        *baseline = self.ledger.totals.mark();
        Ok(counts)
    }

    #[inline(always)]
    fn restore_events(&mut self) -> PmuResult<(), P> {
        if let Some(restore) = self.restore {
            self.open = Open::No;
            restore(self)?;
            self.restore = None;
        }
        Ok(())
    }

    /// Leaves no counter running and no power held for a measurement that failed.
    #[inline(always)]
    fn release_on_error<T>(&mut self, result: PmuResult<T, P>) -> PmuResult<T, P> {
        if result.is_err() {
            self.open = Open::No;
            self.ledger.invalidate(Reason::StateLost);
            // The first error names the cause; a second would only repeat it.
            let _ = self.driver.0.release();
        }
        result
    }
}

/// Each event's count between the ends of a measurement whose checks passed, in the usual case. The
/// judge would call these exact.
#[inline(always)]
fn plain_values<P: PmuCounters, const N: usize>(
    pmu: &mut P,
    columns: &Columns,
    short_cut: &ShortCut,
    earlier: &Snapshot<P::Value, N>,
    later: &Snapshot<P::Value, N>,
    before: u64,
) -> Option<[u32; N]> {
    if !has_only_cycles(pmu) {
        if !is_unwrapped(pmu, columns, later) || !columns.unconfirmed.is_empty() {
            return None;
        }
        let last = Columns::of_cycles(N);
        let mut values = later.rises_since(earlier, last)?;
        let rises = values;
        if short_cut.order == Order::CyclesFirst {
            crate::unroll!(position below N => {
                *values.get_mut(position)? = *rises.get(position.checked_sub(1).unwrap_or(last))?;
            });
            return Some(values);
        }
        // Hidden, or every order would pay for a table of jumps.
        match black_box(short_cut.order) {
            Order::NoCycles => {
                let (earlier, later) = (earlier.events.last()?, later.events.last()?);
                *values.last_mut()? = rise(earlier.value(), later.value())?;
            }
            Order::Other => return None,
            _ => {}
        }
        return Some(values);
    }
    // There are only cycles, and the clock bounds them.
    let cycles = later.cycles.wrapping_sub(earlier.cycles) as u32;
    let ticks = pmu.clock()?.wrapping_sub(before);
    short_cut.cycles.allows_once(ticks, cycles).then_some([cycles; N])
}

/// Whether the device is a cycle counter and no more: no event counters, flags or turns.
#[inline(always)]
fn has_only_cycles<P: PmuCounters>(pmu: &P) -> bool {
    let capabilities = pmu.capabilities();
    !capabilities.overflow_flags && capabilities.event_counters == 0 && !P::Value::TAKES_TURNS
}

/// Whether clear flags prove that no counter has wrapped.
#[inline(always)]
fn is_unwrapped<P: PmuCounters, const N: usize>(
    pmu: &P,
    columns: &Columns,
    later: &Snapshot<P::Value, N>,
) -> bool {
    let has_proof = pmu.capabilities().overflow_flags && !P::Value::TAKES_TURNS;
    has_proof && (later.overflow & columns.in_use).is_empty()
}

/// The counts in any case. The counters stood still at both ends, so their flags and cycles need no
/// second reading.
#[cold]
#[inline(never)]
fn judge<P: PmuCounters, const N: usize>(
    pmu: &mut P,
    selection: &mut Selection<P::Event, N>,
    earlier: &Snapshot<P::Value, N>,
    later: &Snapshot<P::Value, N>,
    health: Health,
    before: u64,
) -> [Count; N] {
    let columns = &mut selection.columns;
    if health == Health::Counting
        && is_unwrapped(pmu, columns, later)
        && let Some(rises) = later.rises_since(earlier, columns.events())
    {
        columns.confirm(&rises);
        if columns.unconfirmed.is_empty() {
            return selection.exact(|column| rises.get(column).copied().unwrap_or(0).into());
        }
    }
    let raised = later.overflow & columns.in_use;
    let ticks = match pmu.clock() {
        Some(after) => after.checked_sub(before),
        None if raised.contains(Counter::CYCLES) => None,
        None => later.cycles.checked_sub(earlier.cycles),
    };
    let mut counts = [Count::Exact(0); N];
    let judged =
        Interval { earlier, later, raised, ticks, health }.judge(pmu, columns, |column, count| {
            counts.get_mut(column).into_iter().for_each(|place| *place = count);
        });
    let has_events = pmu.capabilities().event_counters != 0;
    let columns = *columns;
    selection.arrange(|column| {
        let count = judged.map_or_else(Count::Unavailable, |()| {
            counts.get(column).copied().unwrap_or(NOT_MEASURED)
        });
        let times = earlier.events.get(column).zip(later.events.get(column));
        let count = times.map_or(count, |(earlier, later)| {
            P::Value::allow_for_turns(count, earlier.times(), later.times())
        });
        count.confirmed_if(!has_events || !columns.unconfirmed.contains(columns.counter(column)))
    })
}
