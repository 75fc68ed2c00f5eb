//! What regions and samplers need from what they count, beyond [`PmuCounters`].

use crate::ledger::{Lap, Mark, USUAL_EVENTS};
use crate::{Clock, Health, PmuCounters, PmuEvent, PmuResult, RawValue, Selection, Snapshot};

/// A PMU that a sampler can record. The defaults suit one that has only counters, so
/// `impl Sampled for MyPmu {}` is enough.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sampled",
    label = "give the driver of a PMU",
    note = "if this is the `Result` of `probe` or `new`, add `?`",
    note = "for a driver of your own, write `impl Sampled for MyPmu {{}}`"
)]
pub trait Sampled: PmuCounters {
    /// How many words of [`context`](Self::context) go into each sample: at most 2.
    const CONTEXT_WORDS: usize = 0;

    /// Whether [`Snapshot::state_lost`](crate::Snapshot::state_lost), or a cycle counter that went
    /// back, shows every reset. If not, a sampler checks the whole set-up for each sample.
    const SNAPSHOT_SHOWS_RESET: bool = false;

    /// Two words that tell a reader of a capture which part this is, such as ID registers.
    fn identification(&self) -> [u32; 2] {
        [0; 2]
    }

    /// What the device is doing: QREAD and STATUS on an NPU.
    #[inline]
    fn context(&mut self) -> PmuResult<[u32; 2], Self> {
        Ok([0; 2])
    }

    /// Whether `context`, at the end of an inference, shows that it faulted or did not finish.
    fn has_failed(_context: [u32; 2]) -> bool {
        false
    }

    /// The command stream that the device ran last, if it runs any.
    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, Self> {
        Ok(None)
    }

    /// If other software has enabled the PMU, takes its set-up in place of `arm`, and
    /// makes `events` what it counts. The driver then writes no register until the next call of
    /// this, so `start`, `stop` and `release` do nothing. `None` says that the PMU is free.
    #[inline]
    fn listen<const N: usize>(
        &mut self,
        _events: &mut Selection<Self::Event, N>,
    ) -> PmuResult<Option<Adopted>, Self> {
        Ok(None)
    }

    /// Begins a stream like the last, which [`finish_usual`](Self::finish_usual) ended. It listens
    /// to the same set-up, or arms and starts the PMU, and gives the baseline. In any other case it
    /// gives `None`, and has done nothing.
    #[doc(hidden)]
    #[inline]
    fn begin_usual(&mut self) -> PmuResult<Option<Snapshot<Self::Value, USUAL_EVENTS>>, Self> {
        Ok(None)
    }

    /// Ends a stream that began with the PMU counting, in fewer accesses than its steps would take
    /// apart: `stop`, a [`peek`](PmuCounters::peek) that `accept` takes, a `check` that passes, and
    /// `release`. In any other case it gives false, and has written no more than `stop` does.
    #[doc(hidden)]
    #[inline]
    fn finish_usual(
        &mut self,
        _cycles_high: u32,
        _accept: impl FnOnce(&Snapshot<Self::Value, USUAL_EVENTS>) -> bool,
    ) -> PmuResult<bool, Self> {
        Ok(false)
    }

    /// Whether an adopted cycle counter has yet to move, as one does that waits for its start
    /// event. A check would take it for one that does not count. False unless the driver listens.
    #[inline]
    fn awaits_start(&mut self) -> bool {
        false
    }

    /// Gives up a measurement without writing a register, if the device has been reset since it was
    /// armed. Other software may have programmed it by now. Only a driver that listens needs this.
    #[inline]
    fn leave_if_reset(&mut self) {}
}

/// The counters of `pmu` for a sample that is not checked, unless there is any doubt or the upper
/// half of the cycles is not `cycles_high`.
#[doc(hidden)]
#[inline]
pub fn plain_snapshot<P: Sampled, const N: usize>(
    pmu: &mut P,
    cycles_high: u32,
) -> Option<Snapshot<P::Value, N>> {
    if !(P::SNAPSHOT_SHOWS_RESET && pmu.capabilities().overflow_flags) {
        return None;
    }
    pmu.peek(crate::CounterSet::from_bits(!0), cycles_high).ok()?
}

/// What [`Sampled::listen`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Adopted {
    /// Whether the counters count.
    pub health: Health,
    /// Whether the set-up differs from the driver's last one.
    pub is_new: bool,
}

impl<T: Sampled + ?Sized> Sampled for &mut T {
    const CONTEXT_WORDS: usize = T::CONTEXT_WORDS;
    const SNAPSHOT_SHOWS_RESET: bool = T::SNAPSHOT_SHOWS_RESET;

    fn identification(&self) -> [u32; 2] {
        T::identification(self)
    }

    #[inline]
    fn context(&mut self) -> PmuResult<[u32; 2], T> {
        T::context(self)
    }

    fn has_failed(context: [u32; 2]) -> bool {
        T::has_failed(context)
    }

    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, T> {
        T::command_stream(self)
    }

    #[inline]
    fn listen<const N: usize>(
        &mut self,
        events: &mut Selection<T::Event, N>,
    ) -> PmuResult<Option<Adopted>, T> {
        T::listen(self, events)
    }

    #[inline]
    fn begin_usual(&mut self) -> PmuResult<Option<Snapshot<T::Value, USUAL_EVENTS>>, T> {
        T::begin_usual(self)
    }

    #[inline]
    fn finish_usual(
        &mut self,
        cycles_high: u32,
        accept: impl FnOnce(&Snapshot<T::Value, USUAL_EVENTS>) -> bool,
    ) -> PmuResult<bool, T> {
        T::finish_usual(self, cycles_high, accept)
    }

    #[inline]
    fn awaits_start(&mut self) -> bool {
        T::awaits_start(self)
    }

    #[inline]
    fn leave_if_reset(&mut self) {
        T::leave_if_reset(self)
    }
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

/// What regions can count, in `N` columns: a [`Shared`](crate::Shared) PMU, or the command streams
/// of an accelerator. Its calls are made with interrupts masked.
pub trait RegionSource<const N: usize> {
    /// The events that it counts.
    type Event: PmuEvent;
    /// The raw readings behind it.
    type Value: RawValue;
    /// What regions reach it through.
    type Hold;
    /// Room for what it counts inside an epoch: a word for each column, or none.
    type Words: Words;

    /// Whether it counts inside an epoch, so that what [`peek`](Self::peek) gives stands only once a
    /// later check has passed. If not, its words are always zero, and each lap is checked already.
    const NEEDS_CHECKS: bool = size_of::<Self::Words>() != 0;

    /// Gives `holder` access, and makes it the listener. It must drop that when it is asked to
    /// [release](Listener::release) it.
    fn hold(&'static self, holder: &'static dyn Listener) -> Option<Self::Hold>;

    /// Lets [`peek`](Self::peek) read in `epoch`, until the next check. It must not be called if
    /// this returns false.
    fn enter_epoch(hold: &mut Self::Hold, epoch: u32) -> bool;

    /// The low word of each column, unless there is any doubt or the epoch has ended.
    fn peek(hold: &mut Self::Hold, edge: Edge) -> Option<[u32; N]>;

    /// Whether it has no overflow flags, so that an [`Edge::Untimed`] reading may miss whole wraps.
    #[inline]
    fn hides_wraps(_hold: &mut Self::Hold) -> bool {
        false
    }

    /// Whether no such reading of this epoch can have missed one so far.
    #[inline]
    fn rules_out_wraps(_hold: &mut Self::Hold) -> bool {
        true
    }

    /// When fast paths need another check, if `clock` can stand in for its own: it has the same
    /// rate, and is not behind it.
    fn deadline_on(_hold: &mut Self::Hold, _clock: &mut impl Clock) -> Option<u64> {
        None
    }

    /// Polls the device, which checks its whole set-up. It programs one that has lost its state
    /// only if it may `restart`.
    fn check(hold: &mut Self::Hold, restart: bool) -> Option<Checked>;

    /// Stores the lap from `mark` to the last check, after which `mark` stands there.
    fn lap(hold: &mut Self::Hold, mark: &mut Mark<Self::Value, N>, lap: &mut Lap<N>) -> Option<()>;

    /// Shows `read` the device's name and its events, once it has been started.
    fn describe<R>(
        hold: &mut Self::Hold,
        read: impl FnOnce(&'static str, &Selection<Self::Event, N>) -> R,
    ) -> Option<R>;

    /// Has each poll call `listener`, in place of any other.
    fn listen(&self, _listener: Option<&'static dyn Listener>) {}
}

/// An array of words.
pub trait Words: Copy + AsMut<[u32]> {
    /// All zeros.
    const ZERO: Self;
}

impl<const N: usize> Words for [u32; N] {
    const ZERO: Self = [0; N];
}

/// Where a [`RegionSource`] stands after a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Checked {
    /// Its epoch. If that has not changed, the check passed and nothing has wrapped.
    pub epoch: u32,
    /// A bit for each column whose zero proves nothing yet.
    pub unconfirmed: u32,
    /// Whether no command stream has ended yet, so that a zero may mean that the inference hooks
    /// are not linked.
    pub awaits_stream: bool,
}

/// What a reading is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// A region counts what follows it, so the clock is read first, to see whether a poll is due.
    Entry,
    /// No clock is read, and the caller rules out wraps that raise no flag.
    Untimed,
}

/// Holds counts that wait for a check of their PMU's set-up.
pub trait Listener: Sync {
    /// Polls the PMU, and confirms or spoils those counts. Returns false if it could not poll.
    fn check(&self) -> bool;

    /// Drops any [`RegionSource::Hold`], unless this call has interrupted its use.
    fn release(&self) {}
}
