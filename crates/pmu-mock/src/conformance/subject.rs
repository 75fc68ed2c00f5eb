//! `Counters` and `Shared` behind one face, so that one player drives both.

use pmu_traits::{
    Counters, Counts, Error, MeasureError, Placement, PmuCounters, PmuResult, Shared, Snapshot,
    Span,
};

use crate::strategies::{EVENTS, SPANS};

pub type Reading<P> = PmuResult<Counts<<P as PmuCounters>::Event, EVENTS>, P>;

pub trait Subject<P: PmuCounters> {
    /// Whether there is one span, which beginning, measuring and reconfiguring abandon.
    const IS_EXCLUSIVE: bool;

    fn begin(&mut self, span: usize) -> PmuResult<(), P>;
    fn read(&mut self, span: usize) -> Reading<P>;
    fn end(&mut self, span: usize) -> Reading<P>;
    fn poll(&mut self) -> PmuResult<(), P>;
    fn measure<T>(&mut self, work: impl FnOnce() -> T) -> (T, Reading<P>);
    fn reconfigure(&mut self, events: &[P::Event]) -> PmuResult<(), P>;
    fn snapshot(&mut self) -> PmuResult<Snapshot<P::Value, EVENTS>, P>;
}

fn apart<T, C, B>(measured: Result<(T, C), MeasureError<T, B>>) -> (T, Result<C, Error<B>>) {
    match measured {
        Ok((output, counts)) => (output, Ok(counts)),
        Err(MeasureError { output, error }) => (output, Err(error)),
    }
}

impl<P: PmuCounters> Subject<P> for Counters<P, EVENTS> {
    const IS_EXCLUSIVE: bool = true;

    fn begin(&mut self, _span: usize) -> PmuResult<(), P> {
        Counters::begin(self)
    }

    fn read(&mut self, _span: usize) -> Reading<P> {
        Counters::read(self)
    }

    fn end(&mut self, _span: usize) -> Reading<P> {
        Counters::end(self)
    }

    fn poll(&mut self) -> PmuResult<(), P> {
        Counters::poll(self)
    }

    fn measure<T>(&mut self, work: impl FnOnce() -> T) -> (T, Reading<P>) {
        apart(Counters::measure(self, work))
    }

    fn reconfigure(&mut self, events: &[P::Event]) -> PmuResult<(), P> {
        Counters::reconfigure(self, events, Placement::Packed)
    }

    fn snapshot(&mut self) -> PmuResult<Snapshot<P::Value, EVENTS>, P> {
        Counters::snapshot(self)
    }
}

/// A shared PMU with its open spans.
pub struct Spans<'a, P: PmuCounters> {
    shared: &'a Shared<P, EVENTS>,
    open: [Option<Span<'a, P, EVENTS>>; SPANS],
}

impl<'a, P: PmuCounters> Spans<'a, P> {
    pub fn of(shared: &'a Shared<P, EVENTS>) -> Self {
        Self { shared, open: [const { None }; SPANS] }
    }
}

impl<P: PmuCounters> Subject<P> for Spans<'_, P> {
    const IS_EXCLUSIVE: bool = false;

    fn begin(&mut self, span: usize) -> PmuResult<(), P> {
        *self.open.get_mut(span).ok_or(Error::NotStarted)? = Some(self.shared.begin()?);
        Ok(())
    }

    fn read(&mut self, span: usize) -> Reading<P> {
        self.open.get(span).and_then(Option::as_ref).ok_or(Error::NotStarted)?.read()
    }

    fn end(&mut self, span: usize) -> Reading<P> {
        self.open.get_mut(span).and_then(Option::take).ok_or(Error::NotStarted)?.end()
    }

    fn poll(&mut self) -> PmuResult<(), P> {
        self.shared.poll()
    }

    fn measure<T>(&mut self, work: impl FnOnce() -> T) -> (T, Reading<P>) {
        apart(self.shared.measure(work))
    }

    fn reconfigure(&mut self, events: &[P::Event]) -> PmuResult<(), P> {
        self.shared.reconfigure(events, Placement::Packed)
    }

    fn snapshot(&mut self) -> PmuResult<Snapshot<P::Value, EVENTS>, P> {
        self.shared.with_pmu(Snapshot::of)?
    }
}
