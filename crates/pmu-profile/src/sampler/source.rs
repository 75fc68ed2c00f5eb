//! What a sampler reads: a PMU of its own, or a tap on a shared one.

use core::fmt::{Debug, Display};

use pmu_capture::track::Setup;
use pmu_traits::source::plain_snapshot;
use pmu_traits::{
    CommandStream, Counter, CounterSet, Error, Outcome, Placement, PmuCounters, PmuEvent, RawValue,
    Reading, Sampled, Selection, Snapshot, unroll,
};

/// What a [`Sampler`](crate::Sampler) of `N` events can record: any [`Sampled`] PMU, or a
/// [`Tap`](crate::Tap).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sampled",
    label = "give the driver of a PMU, or a `Tap` on a shared one",
    note = "if this is the `Result` of `probe` or `new`, add `?`",
    note = "for a driver of your own, write `impl Sampled for MyPmu {{}}`"
)]
pub trait SampleSource<const N: usize> {
    /// The events that it counts.
    type Event: PmuEvent;
    /// One event counter's raw reading.
    type Value: RawValue;
    /// The error of its register back end.
    type BusError: Debug + Display + 'static;

    /// See [`Sampled::CONTEXT_WORDS`].
    const CONTEXT_WORDS: usize;

    /// Chooses the events, and gives their counters. It adds them to the description that `setup`
    /// gives for those.
    fn choose<'a>(
        &mut self,
        events: &[Self::Event],
        setup: impl FnOnce(CounterSet) -> &'a mut Setup<N>,
    ) -> Result<CounterSet, Error<Self::BusError>>;

    /// Starts a run, and gives the context of its baseline.
    fn begin(
        &mut self,
        into: &mut Reading<Self::Value, N>,
    ) -> Result<[u32; 2], Error<Self::BusError>>;

    /// The counters and their context, unless they need a check or the upper half of the cycles
    /// is not `cycles_high`.
    fn peek(&mut self, cycles_high: u32) -> Option<(Snapshot<Self::Value, N>, [u32; 2])>;

    /// Takes a reading of the counters `in_use`, after stopping them if it `is_last`.
    fn read(
        &mut self,
        in_use: CounterSet,
        is_last: bool,
        into: &mut Reading<Self::Value, N>,
    ) -> Result<[u32; 2], Error<Self::BusError>>;

    /// How an inference with this last context ended, and what it ran.
    fn ending(
        &mut self,
        context: [u32; 2],
    ) -> Result<(Outcome, Option<CommandStream>), Error<Self::BusError>>;

    /// Gives back what [`begin`](Self::begin) took.
    fn end(&mut self) -> Result<(), Error<Self::BusError>>;
}

impl<P: Sampled, const N: usize> SampleSource<N> for P {
    type Event = P::Event;
    type Value = P::Value;
    type BusError = P::BusError;

    const CONTEXT_WORDS: usize = P::CONTEXT_WORDS;

    #[inline(always)]
    fn choose<'a>(
        &mut self,
        events: &[P::Event],
        setup: impl FnOnce(CounterSet) -> &'a mut Setup<N>,
    ) -> Result<CounterSet, Error<P::BusError>> {
        let selection = Selection::<_, N>::new(self, events, Placement::Separate)?;
        let setup = setup(selection.in_use());
        setup.name_device(self.capabilities(), self.identification());
        unroll!(position below N + 1 => {
            describe(self, selection.in_use(), position, setup, |it| event_on(&selection, it));
        });
        Ok(selection.in_use())
    }

    #[inline]
    fn begin(&mut self, into: &mut Reading<P::Value, N>) -> Result<[u32; 2], Error<P::BusError>> {
        into.begin(self)?;
        self.context()
    }

    #[inline(always)]
    fn peek(&mut self, cycles_high: u32) -> Option<(Snapshot<P::Value, N>, [u32; 2])> {
        Some((plain_snapshot(self, cycles_high)?, self.context().ok()?))
    }

    #[inline]
    fn read(
        &mut self,
        in_use: CounterSet,
        is_last: bool,
        into: &mut Reading<P::Value, N>,
    ) -> Result<[u32; 2], Error<P::BusError>> {
        if is_last {
            self.stop()?;
        }
        let context = self.context()?;
        into.take(self, in_use).map(|()| context)
    }

    #[inline]
    fn ending(
        &mut self,
        context: [u32; 2],
    ) -> Result<(Outcome, Option<CommandStream>), Error<P::BusError>> {
        let outcome = if P::has_failed(context) { Outcome::Failed } else { Outcome::Whole };
        Ok((outcome, self.command_stream()?))
    }

    #[inline]
    fn end(&mut self) -> Result<(), Error<P::BusError>> {
        PmuCounters::release(self)
    }
}

/// [`Selection::event_on`] with no run-time index, so that constant events take no stack.
#[inline(always)]
fn event_on<E: PmuEvent, const N: usize>(events: &Selection<E, N>, counter: Counter) -> Option<E> {
    let counter_of = |column| Counter::event(column).filter(|&own| events.in_use().contains(own));
    let mut found = None;
    unroll!(position below N => {
        if let Some((event, column)) = events.get(position)
            && counter_of(column).unwrap_or(Counter::CYCLES) == counter
        {
            found = Some(event);
        }
    });
    found
}

/// Adds to `setup` the counter at `position`, where the cycle counter comes before the others.
#[inline(always)]
pub(crate) fn describe<P: Sampled, const N: usize>(
    pmu: &P,
    in_use: CounterSet,
    position: usize,
    setup: &mut Setup<N>,
    event_on: impl FnOnce(Counter) -> Option<P::Event>,
) {
    let index = position.checked_sub(pmu.capabilities().cycle_counter.into());
    let counter = index.map_or(Some(Counter::CYCLES), Counter::event);
    if let Some(counter) = counter.filter(|&counter| in_use.contains(counter)) {
        setup.at(position).push(event_on(counter), counter.index(), pmu.spec(counter));
    }
}
