//! Measures every command stream that an accelerator's own driver runs.

mod streams;

use core::fmt;
use core::num::NonZeroU32;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pmu_capture::track::SampleTrack;
use pmu_capture::{Exclusive, Recorder, exclusively};
use pmu_traits::ledger::{Lap, Mark};
use pmu_traits::source::{Checked, Edge, Listener, RegionSource};
use pmu_traits::{
    Clock, Count, Counts, Error, FnClock, Outcome, Placement, PmuEvent, PmuResult, Sampled,
    Selection, TryCell,
};

use crate::{ENABLED, SamplerError};
use streams::{Failure, History, Streams};

/// Samples each command stream into a ring, and adds the streams up. It is made to be a `static`
/// that the hooks of Arm's Ethos-U driver and a timer interrupt all reach, on one core.
///
/// Each stream programs the PMU afresh, so the driver's resets and power-downs between streams lose
/// nothing. `N` is the most events, cycles included. Every call masks interrupts, in one step or
/// several.
///
/// If a stream begins with the PMU enabled, as it does after the hook of an ML framework, this
/// listens instead. It writes no register, and the framework's events replace the chosen ones.
///
/// Give it to [`Regions::count`](crate::Regions::count), and a region counts the streams that end
/// inside it, however often the NPU is reset between them.
pub struct Inferences<P: Sampled, const N: usize, C: Clock = FnClock> {
    /// Empty with the `off` feature, so that it then takes no RAM.
    streams: [TryCell<Streams<P, N, C>>; ENABLED as usize],
    /// False between streams, so that a tick then needs no lock.
    in_stream: [AtomicBool; ENABLED as usize],
}

/// What some command streams counted together.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StreamTotals<E, const N: usize> {
    /// How many streams have ended. None after an inference means that the hooks did not run.
    pub streams: u32,
    /// How many of them faulted or timed out. They are counted with the work that they did.
    pub failed: u32,
    /// How many more were cancelled, and so never reached the end hook. Their work is left out.
    pub cancelled: u32,
    /// The sum of the streams that ended, which has the weakest kind among them.
    pub counts: Counts<E, N>,
}

#[cfg(feature = "defmt")]
impl<E: pmu_traits::PmuEvent + defmt::Format, const N: usize> defmt::Format for StreamTotals<E, N> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let Self { streams, failed, cancelled, counts } = self;
        defmt::write!(
            f,
            "{} streams, {} failed, {} cancelled\n{}",
            streams,
            failed,
            cancelled,
            counts
        );
    }
}

impl<P: Sampled, const N: usize, C: Clock> Inferences<P, N, C> {
    /// Its hooks do nothing until it is started.
    pub const fn new() -> Self {
        Self {
            streams: [const { TryCell::empty() }; ENABLED as usize],
            in_stream: [const { AtomicBool::new(false) }; ENABLED as usize],
        }
    }

    /// Takes over `pmu`, in place of any earlier one, and zeroes the totals. It writes no register
    /// until a stream begins. If the events are refused, nothing changes.
    #[inline(always)]
    pub fn start(
        &self,
        mut pmu: P,
        events: &[P::Event],
        recorder: Recorder<C>,
    ) -> Result<(), SamplerError<P::BusError>> {
        let Some(cell) = self.streams.first() else { return Ok(()) };
        let events = Selection::new(&mut pmu, events, Placement::Separate)?;
        let track = SampleTrack::reserve(recorder)?;
        exclusively(
            #[inline(always)]
            |lock| {
                let earlier = Self::retire(cell, lock);
                let is_new = cell.put(
                    #[inline(always)]
                    || Streams::new(pmu, events, track()),
                );
                let mut streams = cell.lock().filter(|_| is_new).ok_or(Error::Busy)?;
                streams.get().follow(earlier);
                Ok(())
            },
        )
    }

    /// The same with a new handle to the device that it has. A report then shows one device whose
    /// events have changed, where after `start` it would show two.
    pub fn change_events(&self, mut pmu: P, events: &[P::Event]) -> PmuResult<(), P> {
        let events = Selection::new(&mut pmu, events, Placement::Separate)?;
        self.lock(|streams, lock| streams.change_events(lock, pmu, events))
    }

    /// A first [`start`](Self::start), in less flash and stack, with the driver from `probe` and the
    /// events that `select` gives to it once both are in place.
    #[doc(hidden)]
    #[inline(always)]
    pub fn start_selected<E: From<SamplerError<P::BusError>>>(
        &self,
        probe: impl FnOnce() -> PmuResult<P, P>,
        select: impl FnOnce(&mut P, &mut Selection<P::Event, N>) -> PmuResult<(), P>,
        recorder: Recorder<C>,
    ) -> Result<(), E> {
        let Some(cell) = self.streams.first() else { return Ok(()) };
        let filled = cell.fill(
            #[inline(always)]
            || {
                let pmu = probe().map_err(SamplerError::Pmu)?;
                let track = SampleTrack::reserve(recorder).map_err(SamplerError::Ring)?;
                Ok::<_, E>(Streams::new(pmu, Selection::empty(), track()))
            },
        );
        filled.ok_or(SamplerError::Pmu(Error::Busy))??;
        let selected = self.lock(
            #[inline(always)]
            |streams, _| {
                select(&mut streams.pmu, &mut streams.events)?;
                streams.follow(History::default());
                Ok(())
            },
        );
        let selected = selected.map_err(|_| SamplerError::Pmu(Error::Busy))?;
        if let Err(error) = selected {
            cell.clear();
            return Err(SamplerError::Pmu(error).into());
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn retire(cell: &TryCell<Streams<P, N, C>>, lock: Exclusive<'_>) -> History {
        let earlier = cell.lock().map(|mut earlier| earlier.get().retire(lock));
        earlier.inspect(|_| cell.clear()).unwrap_or_default()
    }

    /// The work of `ethosu_inference_begin`. A stream that never reached the end hook is counted
    /// as cancelled first. A hook may ignore the error, because the totals show it too.
    #[inline]
    pub fn begin(&self) -> PmuResult<(), P> {
        self.in_stream.iter().for_each(|flag| flag.store(true, Relaxed));
        let is_begun = self.lock(|streams, lock| {
            streams.begin_usual(lock).inspect_err(|_| streams.open(lock, None))
        });
        if is_begun?? {
            return Ok(());
        }
        let mut failure = None;
        self.prepare_and_begin(&mut failure);
        failure.map_or(Ok(()), Err)
    }

    #[cold]
    #[inline(never)]
    fn prepare_and_begin(&self, failure: &mut Failure<P>) {
        self.step(Streams::prepare);
        self.make_ready();
        // The caller has just had the lock, so nothing that it interrupted holds it.
        self.step(|streams, lock| streams.begin(lock, failure));
    }

    /// The same, with the delay of [`Sampler::begin_inference`](crate::Sampler::begin_inference)
    /// for the sampling timer.
    pub fn begin_timed(&self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.begin()?;
        self.next_delay(period)
    }

    /// The delay of [`begin_timed`](Self::begin_timed) alone.
    #[doc(hidden)]
    pub fn next_delay(&self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.lock(|streams, _| streams.phase.next_delay(period))
    }

    /// The work of `ethosu_inference_end`. It does nothing if no stream is open.
    #[inline]
    pub fn end(&self) -> PmuResult<(), P> {
        self.in_stream.iter().for_each(|flag| flag.store(false, Relaxed));
        let closed = self.lock(|streams, lock| {
            let mut failure = match streams.end_usual(lock) {
                Ok(true) => return None,
                Ok(false) => None,
                Err(error) => {
                    streams.lose();
                    Some(error)
                }
            };
            streams.close(lock, Outcome::CutShort, &mut failure);
            Some(failure)
        })?;
        let Some(failure) = closed else { return Ok(()) };
        self.record_noted();
        failure.map_or(Ok(()), Err)
    }

    /// Takes a sample, from a timer interrupt. Between streams it leaves the device alone, and so
    /// it does once it has found that the device was reset.
    #[inline(always)]
    pub fn sample(&self) {
        let Some(cell) = self.streams.first().filter(|_| self.is_in_stream()) else { return };
        let is_due = exclusively(
            #[inline(always)]
            |lock| cell.lock().is_some_and(|mut streams| !streams.get().sample(lock)),
        );
        if is_due {
            self.checkpoint();
        }
    }

    #[cold]
    #[inline(never)]
    fn checkpoint(&self) {
        self.make_ready();
        self.step(Streams::checkpoint);
        self.record_noted();
    }

    #[inline(never)]
    fn record_noted(&self) {
        self.step(Streams::record_noted_inline);
    }

    #[inline(never)]
    fn make_ready(&self) {
        self.step(Streams::repeat_set_up);
        self.step(Streams::make_room);
    }

    /// Whether [`begin`](Self::begin) has been called since the last [`end`](Self::end).
    #[inline(always)]
    pub fn is_in_stream(&self) -> bool {
        matches!(self.in_stream.first(), Some(flag) if flag.load(Relaxed))
    }

    /// The streams that have ended since [`start`](Self::start) or [`reset`](Self::reset).
    #[inline]
    pub fn totals(&self) -> PmuResult<StreamTotals<P::Event, N>, P> {
        self.lock(|streams, _| streams.totals())
    }

    /// The total of the first event that `is_wanted`, once a stream has ended.
    #[doc(hidden)]
    #[inline]
    pub fn total_of(
        &self,
        is_wanted: impl FnMut(&P::Event) -> bool,
    ) -> PmuResult<Option<Count>, P> {
        self.lock(|streams, _| streams.total_of(is_wanted))
    }

    /// Zeroes the totals. The ring and regions keep what they have.
    pub fn reset(&self) -> PmuResult<(), P> {
        self.lock(|streams, _| streams.reset())
    }

    /// Whether streams are written to the ring, as they are after `start`. Without that, the hooks cost
    /// less and only add to the totals. Call it between streams: it cancels one that is open.
    pub fn record(&self, record: bool) -> PmuResult<(), P> {
        self.lock(|streams, lock| streams.set_recording(lock, record))
    }

    /// Calls `access` with the driver, as for its identity.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&P) -> R) -> PmuResult<R, P> {
        self.lock(|streams, _| access(&streams.pmu))
    }

    /// Each step masks interrupts apart, so that no masking is long.
    #[inline]
    fn step(&self, step: impl FnOnce(&mut Streams<P, N, C>, Exclusive<'_>)) {
        let _ = self.lock(step);
    }

    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut Streams<P, N, C>, Exclusive<'_>) -> R,
    ) -> PmuResult<R, P> {
        let cell = self.streams.first().ok_or(Error::NotStarted)?;
        exclusively(
            #[inline(always)]
            |lock| match cell.lock() {
                Some(mut streams) => Ok(access(streams.get(), lock)),
                None => Err(if cell.is_empty() { Error::NotStarted } else { Error::Busy }),
            },
        )
    }
}

/// It never touches the device. Its counts stand still within an epoch, which each stream ends.
impl<P: Sampled + 'static, const N: usize, C: Clock + 'static> RegionSource<N>
    for Inferences<P, N, C>
{
    type Event = P::Event;
    type Value = P::Value;
    type Hold = (&'static Self, u32);
    type Words = [u32; 0];

    #[inline]
    fn hold(&'static self, _: &'static dyn Listener) -> Option<Self::Hold> {
        Some((self, 0))
    }

    #[inline]
    fn enter_epoch(hold: &mut Self::Hold, epoch: u32) -> bool {
        hold.1 = epoch;
        true
    }

    #[inline]
    fn peek(&mut (this, epoch): &mut Self::Hold, _: Edge) -> Option<[u32; N]> {
        (this.streams.first()?.lock()?.get().ended().epoch() == epoch).then_some([0; N])
    }

    fn check((this, _): &mut Self::Hold, _: bool) -> Option<Checked> {
        this.lock(|streams, _| streams.checked()).ok()
    }

    fn lap(
        (this, _): &mut Self::Hold,
        mark: &mut Mark<P::Value, N>,
        lap: &mut Lap<N>,
    ) -> Option<()> {
        this.lock(|streams, _| streams.ended().lap(mark, lap)).ok()
    }

    fn describe<R>(
        (this, _): &mut Self::Hold,
        read: impl FnOnce(&'static str, &Selection<P::Event, N>) -> R,
    ) -> Option<R> {
        this.lock(|streams, _| read(streams.pmu.capabilities().device, &streams.events)).ok()
    }
}

impl<P: Sampled, const N: usize, C: Clock> Default for Inferences<P, N, C> {
    fn default() -> Self {
        Self::new()
    }
}

/// The number of streams and a line for each event, with no line end after the last.
impl<E: PmuEvent, const N: usize> fmt::Display for StreamTotals<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.streams == 0 && self.cancelled == 0 {
            return f.write_str(
                "No command stream has ended. If one has run, the driver called its own weak \
                 hooks, or ran it on another NPU.",
            );
        }
        write!(f, "Command streams: {}", u64::from(self.streams))?;
        if self.failed != 0 {
            write!(f, ", of which {} failed", u64::from(self.failed))?;
        }
        if self.cancelled != 0 {
            write!(f, "; {} more were cancelled, and are left out", u64::from(self.cancelled))?;
        }
        write!(f, "\n{}", self.counts)
    }
}
