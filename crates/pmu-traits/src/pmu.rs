//! The trait that every driver implements.

use core::fmt::{Debug, Display};
use core::num::NonZeroU32;

use crate::wrap::{Rate, Width};
use crate::{
    Counter, CounterSet, Counters, Error, Placement, PmuEvent, RawValue, Reason, Snapshot,
};

/// The result of a call on the PMU `P`.
pub type PmuResult<T, P> = Result<T, Error<<P as PmuCounters>::BusError>>;

/// What a PMU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Capabilities {
    /// The device, such as `ethos-u55`, `cci-400-r1` or `pmuv3`.
    pub device: &'static str,
    /// How many events it counts at once, not including cycles on the cycle counter.
    pub event_counters: usize,
    /// Whether it has a dedicated cycle counter.
    pub cycle_counter: bool,
    /// Whether [`Snapshot::overflow`] shows every wrap. True of 64-bit counters, which have none.
    pub overflow_flags: bool,
}

/// What is known about a configured counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CounterSpec {
    /// Where it wraps.
    pub width: Width,
    /// The most that it can rise in one tick of [`PmuCounters::clock`], or in one step of the
    /// cycle counter on a device without a clock. `None` if neither bounds it.
    pub peak: Option<Rate>,
    /// Whether the device is known to implement the event. If not, a counter that has never moved
    /// is reported as unavailable and not as zero.
    pub confirmed: bool,
}

/// Whether a PMU is counting as it was told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(u8)]
pub enum Health {
    /// It is.
    Counting,
    /// Its state is whole but it may stand still at times, so counts are lower bounds.
    MayPause,
    /// Its values mean nothing.
    Unavailable(Reason),
}

/// The commands that an accelerator was given: QBASE and QSIZE on an NPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CommandStream {
    /// Their bus address.
    pub address: u64,
    /// Their length.
    pub bytes: u32,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Outcome {
    /// The work ran to its end, and was counted to its end.
    Whole = 0,
    /// The work faulted or timed out. The counts are of what it did.
    Failed = 1,
    /// The work was abandoned, as by `ethosu_release_driver`, and its end was not counted.
    Cancelled = 2,
    /// Counting ended before the work did.
    CutShort = 3,
}

/// A performance monitor.
///
/// **To measure**, call [`count`](Self::count) and use the [`Counters`] that it returns.
///
/// **To write a driver**, implement the required methods, which report what the hardware shows.
/// Sharing counters, widening and deciding what is exact are done above them, once. They are
/// called in this order: `configure`, `arm`, `start`, any of `snapshot_into`, `clear_overflow` and
/// `check`, then `stop`, more reading, and at last `release`. Run `pmu_mock::conformance` on it.
pub trait PmuCounters {
    /// The events that it counts.
    type Event: PmuEvent;
    /// One event counter's raw reading.
    type Value: RawValue;
    /// The error of its register back end; `Infallible` on a target.
    type BusError: Debug + Display + 'static;

    /// How many words of [`context`](Self::context) go into each sample.
    const CONTEXT_WORDS: usize = 0;

    /// Whether [`Snapshot::state_lost`], or a cycle counter that went back, shows every reset. If
    /// not, a sampler calls [`check`](Self::check) for each sample.
    const SNAPSHOT_SHOWS_RESET: bool = false;

    /// What the device has.
    fn capabilities(&self) -> Capabilities;

    /// Checks and remembers the event for the cycle counter, if any, and one for each event
    /// counter from 0 upwards. It writes no register, and on an error changes nothing.
    fn configure(
        &mut self,
        cycles: Option<Self::Event>,
        events: &[Self::Event],
    ) -> PmuResult<(), Self>;

    /// Describes a configured counter. The cycle counter is always in use, as a witness.
    fn spec(&self, counter: Counter) -> CounterSpec;

    /// Writes the whole configuration, whatever state the device is in, and leaves the counters
    /// stopped at their starting values with their flags clear. Says whether they will count.
    fn arm(&mut self) -> PmuResult<Health, Self>;

    /// Starts the armed counters, together if the device can.
    fn start(&mut self) -> PmuResult<(), Self>;

    /// Stops them, and keeps their values.
    fn stop(&mut self) -> PmuResult<(), Self>;

    /// Reads the cycle counter, then the first `N` event counters, then the overflow flags.
    /// This is the fast path: it changes nothing in the device and judges nothing. Fields that the
    /// device has no reading for are left as they are.
    fn snapshot_into<const N: usize>(
        &mut self,
        into: &mut Snapshot<Self::Value, N>,
    ) -> PmuResult<(), Self>;

    /// Clears the overflow flags of `counters`, and no others.
    fn clear_overflow(&mut self, counters: CounterSet) -> PmuResult<(), Self>;

    /// Checks that what `arm` wrote is still in place and that the device may count. When the
    /// counters are stopped, this may run them briefly, so read them first.
    fn check(&mut self) -> PmuResult<Health, Self>;

    /// Stops counting and gives back whatever `arm` took, such as power. It does nothing if the
    /// device is not armed.
    fn release(&mut self) -> PmuResult<(), Self>;

    /// Tells a PMU that counts from a silent or gated one, which gives [`Error::Unavailable`].
    fn self_test(&mut self) -> PmuResult<(), Self>;

    /// [`snapshot_into`](Self::snapshot_into), as a value.
    #[inline(always)]
    fn snapshot<const N: usize>(&mut self) -> PmuResult<Snapshot<Self::Value, N>, Self> {
        let mut snapshot = Snapshot::default();
        self.snapshot_into(&mut snapshot).map(|()| snapshot)
    }

    /// The time, on a device whose cycle counter is too narrow to bound an interval. It must be
    /// `Some` always or never.
    #[inline(always)]
    fn clock(&mut self) -> Option<u64> {
        None
    }

    /// The ticks of [`clock`](Self::clock) in one second.
    #[inline(always)]
    fn clock_hz(&self) -> Option<NonZeroU32> {
        None
    }

    /// Two words that tell a reader of a capture which part this is, such as ID registers.
    #[inline(always)]
    fn identification(&self) -> [u32; 2] {
        [0; 2]
    }

    /// Word `index` of what the device is doing: QREAD, then STATUS, on an NPU.
    #[inline(always)]
    fn context(&mut self, _index: usize) -> PmuResult<u32, Self> {
        Ok(0)
    }

    /// The command stream that the device ran last, if it runs any.
    #[inline(always)]
    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, Self> {
        Ok(None)
    }

    /// Runs `work` between `start` and `stop`, even if starting fails. A driver overrides this if
    /// it can keep more of its own instructions out of the count.
    #[inline(always)]
    fn bracket<R>(&mut self, work: impl FnOnce() -> R) -> (R, PmuResult<(), Self>) {
        let started = self.start();
        let output = work();
        let stopped = self.stop();
        (output, started.and(stopped))
    }

    /// Chooses the events to measure. Duplicates share a counter, and cycles go to the cycle
    /// counter. No register is written until a measurement begins.
    ///
    /// For another [`Placement`], a list of events built at run time, or counters that own their
    /// PMU, see [`Counters`].
    fn count<const N: usize>(
        &mut self,
        events: [Self::Event; N],
    ) -> PmuResult<Counters<&mut Self, N>, Self> {
        Counters::placed(self, &events, Placement::Packed)
    }
}

impl<T: PmuCounters + ?Sized> PmuCounters for &mut T {
    type Event = T::Event;
    type Value = T::Value;
    type BusError = T::BusError;

    const CONTEXT_WORDS: usize = T::CONTEXT_WORDS;
    const SNAPSHOT_SHOWS_RESET: bool = T::SNAPSHOT_SHOWS_RESET;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        T::capabilities(self)
    }

    #[inline(always)]
    fn configure(&mut self, cycles: Option<T::Event>, events: &[T::Event]) -> PmuResult<(), T> {
        T::configure(self, cycles, events)
    }

    #[inline(always)]
    fn spec(&self, counter: Counter) -> CounterSpec {
        T::spec(self, counter)
    }

    #[inline(always)]
    fn arm(&mut self) -> PmuResult<Health, T> {
        T::arm(self)
    }

    #[inline(always)]
    fn start(&mut self) -> PmuResult<(), T> {
        T::start(self)
    }

    #[inline(always)]
    fn stop(&mut self) -> PmuResult<(), T> {
        T::stop(self)
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(
        &mut self,
        into: &mut Snapshot<T::Value, N>,
    ) -> PmuResult<(), T> {
        T::snapshot_into(self, into)
    }

    #[inline(always)]
    fn clear_overflow(&mut self, counters: CounterSet) -> PmuResult<(), T> {
        T::clear_overflow(self, counters)
    }

    #[inline(always)]
    fn check(&mut self) -> PmuResult<Health, T> {
        T::check(self)
    }

    #[inline(always)]
    fn release(&mut self) -> PmuResult<(), T> {
        T::release(self)
    }

    #[inline(always)]
    fn self_test(&mut self) -> PmuResult<(), T> {
        T::self_test(self)
    }

    #[inline(always)]
    fn clock(&mut self) -> Option<u64> {
        T::clock(self)
    }

    #[inline(always)]
    fn clock_hz(&self) -> Option<NonZeroU32> {
        T::clock_hz(self)
    }

    #[inline(always)]
    fn identification(&self) -> [u32; 2] {
        T::identification(self)
    }

    #[inline(always)]
    fn context(&mut self, index: usize) -> PmuResult<u32, T> {
        T::context(self, index)
    }

    #[inline(always)]
    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, T> {
        T::command_stream(self)
    }

    #[inline(always)]
    fn bracket<R>(&mut self, work: impl FnOnce() -> R) -> (R, PmuResult<(), T>) {
        T::bracket(self, work)
    }
}
