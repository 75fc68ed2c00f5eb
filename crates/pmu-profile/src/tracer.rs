//! Regions that are only recorded, and are added up on the host.

use pmu_capture::track::{Call, CallCount, Counted, SpanTrack, Verdict};
use pmu_capture::{Exclusive, Recorder, exclusively};
use pmu_traits::driver::differences;
use pmu_traits::source::{Edge, Listener};
use pmu_traits::{
    Clock, Count, Counters, Error, FnClock, Health, Kind, PmuCounters, PmuEvent, Reason, TryCell,
};

use crate::names::Names;
use crate::{ENABLED, RegionName, SamplerError};

/// Writes each call of a named region to a ring, and keeps no table. It is made to be a `static`,
/// for the tasks and interrupts of one core, and costs less than [`Regions`](crate::Regions) that
/// are recorded.
///
/// It owns its PMU, with up to `N` events. Counts include preemption, and a call in which a counter
/// wraps is a lower bound unless the clock proves it. The first `NAMES` names have numbers in the
/// ring; others take more room and time. `C` is the ring's clock.
pub struct Tracer<P: PmuCounters, const N: usize, const NAMES: usize = 16, C = FnClock> {
    /// Empty with the `off` feature, so that it then takes no RAM.
    trace: [TryCell<Trace<P, N, NAMES, C>>; ENABLED as usize],
}

#[repr(C)]
struct Trace<P: PmuCounters, const N: usize, const NAMES: usize, C> {
    /// How many calls have been entered and not left.
    depth: u32,
    track: SpanTrack<C, N>,
    counters: Counters<P, N>,
    /// The epoch at the last poll, or [`UNREAD`] if that failed and the PMU may be off.
    checked_epoch: u32,
    names: Names<(), NAMES>,
}

/// An open call of a [`Tracer`]'s region. Dropping it ends the call.
#[must_use = "the region ends when its guard is dropped"]
pub struct Traced<'a, P: PmuCounters, const N: usize, const NAMES: usize = 16, C: Clock = FnClock> {
    tracer: &'a Tracer<P, N, NAMES, C>,
    name: &'static str,
    entry: Option<Entry<N>>,
}

#[derive(Clone, Copy)]
struct Entry<const N: usize> {
    words: [u32; N],
    time: u64,
    epoch: u32,
    depth: u32,
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, C: Clock> Tracer<P, N, NAMES, C> {
    /// It records nothing until it is started.
    pub const fn new() -> Self {
        Self { trace: [const { TryCell::empty() }; ENABLED as usize] }
    }

    /// Takes over `counters` and lets them run. It can be started only once.
    #[inline]
    pub fn start(
        &'static self,
        counters: Counters<P, N>,
        recorder: Recorder<C>,
    ) -> Result<(), SamplerError<P::BusError>>
    where
        Self: Sync,
    {
        let Some(cell) = self.trace.first() else { return Ok(()) };
        let track = SpanTrack::reserve(recorder, self)?;
        exclusively(
            #[inline(always)]
            |lock| {
                let is_new = cell.put(
                    #[inline(always)]
                    || Trace {
                        depth: 0,
                        track: track(),
                        counters,
                        checked_epoch: 0,
                        names: Names::new(()),
                    },
                );
                is_new.then_some(()).ok_or(SamplerError::Running)?;
                let begun = cell.lock().ok_or(Error::Busy)?.get().begin(lock);
                Ok(begun.inspect_err(|_| cell.clear())?)
            },
        )
    }

    /// Enters the region `name`, until the guard is dropped. Calls that overlap in place of
    /// nesting are recorded, but a report can then only estimate their self counts.
    #[inline(always)]
    pub fn enter(&self, name: &'static str) -> Traced<'_, P, N, NAMES, C> {
        Traced {
            tracer: self,
            name,
            entry: self.lock(
                #[inline(always)]
                |trace, lock| trace.enter(lock),
            ),
        }
    }

    /// Runs `work` in the region `name`. The compiler cannot move the work out of it.
    #[inline(always)]
    pub fn measure<R>(&self, name: &'static str, work: impl FnOnce() -> R) -> R {
        let _region = self.enter(name);
        if ENABLED { core::hint::black_box(core::hint::black_box(work)()) } else { work() }
    }

    /// Checks the PMU's set-up, which confirms the last spans. A drain does that too. If a debugger
    /// reads the ring, call this from a timer or when the work is done.
    pub fn poll(&self) -> bool {
        self.lock(Trace::check).is_some()
    }

    #[cold]
    #[inline(never)]
    fn tend(&self, place: usize) {
        self.lock(|trace, lock| trace.track.describe_if_due(lock, !P::Event::IS_CATALOGUED));
        self.lock(|trace, lock| trace.track.open(lock));
        self.lock(|trace, lock| trace.names.write_if_due(lock, &mut trace.track, place));
        self.poll();
    }

    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut Trace<P, N, NAMES, C>, Exclusive<'_>) -> R,
    ) -> Option<R> {
        let cell = self.trace.first()?;
        exclusively(
            #[inline(always)]
            |lock| Some(access(cell.lock()?.get(), lock)),
        )
    }
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, C: Clock> Trace<P, N, NAMES, C> {
    fn begin(&mut self, lock: Exclusive<'_>) -> Result<(), Error<P::BusError>> {
        self.counters.begin()?;
        let (pmu, ledger, events) = self.counters.parts();
        let setup = self.track.set_up(true);
        setup.name_device(pmu.capabilities(), [0; 2]);
        for (position, (event, counter)) in events.iter().enumerate() {
            let column = events.get(position).map_or(0, |(_, column)| column);
            // Each check says which zeros are not yet confirmed.
            let spec = pmu_traits::CounterSpec { confirmed: true, ..pmu.spec(counter) };
            setup.push(Some(event), column, spec);
        }
        self.checked_epoch = ledger.totals.epoch();
        self.track.describe_if_due(lock, !P::Event::IS_CATALOGUED);
        self.track.open(lock);
        self.write_check(lock, Health::Counting);
        Ok(())
    }

    #[inline]
    fn peek(&mut self) -> (Option<[u32; N]>, u32) {
        let (pmu, ledger, events) = self.counters.parts();
        (ledger.peek(pmu, events, Edge::Untimed), self.checked_epoch)
    }

    #[inline(always)]
    fn enter(&mut self, lock: Exclusive<'_>) -> Entry<N> {
        let depth = self.depth;
        self.depth = depth.wrapping_add(1);
        let time = self.track.now();
        let (words, epoch) = match self.peek() {
            (Some(words), epoch) if epoch != UNREAD => (words, epoch),
            _ => self.read(lock),
        };
        Entry { words, time, epoch, depth }
    }

    /// The slow way to take a reading, which restarts a PMU that has lost its state.
    #[cold]
    #[inline(never)]
    fn read(&mut self, lock: Exclusive<'_>) -> ([u32; N], u32) {
        let is_read = self.counters.poll_or_restart().is_ok();
        self.write_verdict(lock, is_read);
        let (pmu, ledger, events) = self.counters.parts();
        (ledger.low_words(pmu, events), self.checked_epoch)
    }

    fn check(&mut self, lock: Exclusive<'_>) {
        let is_read = self.counters.poll().is_ok();
        self.write_verdict(lock, is_read);
    }

    /// Writes what the last poll found, if any span waits for that.
    fn write_verdict(&mut self, lock: Exclusive<'_>, is_read: bool) {
        let totals = &self.counters.parts().1.totals;
        let epoch = if is_read { totals.epoch() } else { UNREAD };
        let since = core::mem::replace(&mut self.checked_epoch, epoch);
        let health = if is_read { totals.health_since(since) } else { FAILED };
        if self.track.has_unchecked() {
            self.write_check(lock, health);
        }
    }

    fn write_check(&mut self, lock: Exclusive<'_>, health: Health) {
        let unconfirmed = self.counters.parts().2.unconfirmed();
        self.track.check(lock, &Verdict { health, unconfirmed, awaits_stream: false });
    }

    /// Gives the place of the name if [`Tracer::tend`] is due.
    #[inline(always)]
    fn exit(&mut self, lock: Exclusive<'_>, name: &'static str, entry: &Entry<N>) -> Option<usize> {
        let (words, epoch) = self.peek();
        let end = self.track.now();
        let depth = self.depth.wrapping_sub(1);
        self.depth = depth;
        if let Some(words) = words
            && (epoch, depth) == (entry.epoch, entry.depth)
            && !(self.counters.pmu().capabilities().overflow_flags && entry.is_above(&words))
            && let Some((region, named)) = self.names.recall(name.identity())
            && named.round == self.track.round()
        {
            let may_have_wrapped = !self.counters.pmu().capabilities().overflow_flags;
            let call = Call { region, may_have_wrapped, ..entry.call(end) };
            if let Some(is_due) =
                self.track.try_short(lock, &call, &differences(&entry.words, words))
            {
                return is_due.then_some(region);
            }
        }
        Some(self.exit_unusually(lock, name, &{ *entry }, words.map(|words| (words, epoch)), end))
    }

    #[cold]
    #[inline(never)]
    fn exit_unusually(
        &mut self,
        lock: Exclusive<'_>,
        name: &'static str,
        entry: &Entry<N>,
        peeked: Option<([u32; N], u32)>,
        end: u64,
    ) -> usize {
        let checked = self.read(lock);
        let (words, epoch) = peeked.unwrap_or(checked);
        let place =
            self.names.search(name.identity()).or_else(|| self.names.add(name.identity(), name));
        let (pmu, ledger, _) = self.counters.parts();
        let is_unread = entry.epoch == UNREAD || checked.1 == UNREAD;
        let may_have_wrapped = epoch != entry.epoch || !pmu.capabilities().overflow_flags;
        let health = if is_unread {
            FAILED
        } else if !may_have_wrapped && entry.is_above(&words) {
            Health::LOST
        } else {
            ledger.totals.health_since(entry.epoch)
        };
        let overlaps = self.depth != entry.depth;
        let call =
            Call { region: place.unwrap_or(0), may_have_wrapped, overlaps, ..entry.call(end) };
        let values = differences(&entry.words, words);
        // The host judges the values, and the target only says what its checks found.
        let kind = Kind::of(health.limit(Count::Exact(0)));
        let counts = values.map(u64::from).map(|whole| CallCount {
            whole,
            own: whole,
            added: whole,
            kind,
            own_kind: kind,
        });
        self.track.span(lock, &call, place.is_none().then_some(name), Counted::Any(&counts));
        place.unwrap_or(NAMES)
    }
}

/// Stands for the epoch of a reading that failed.
const UNREAD: u32 = u32::MAX;
const FAILED: Health = Health::Unavailable(Reason::ReadFailed);

impl<const N: usize> Entry<N> {
    /// Whether a counter is now below its start. With no wrap, other software has written it.
    #[inline]
    fn is_above(&self, words: &[u32; N]) -> bool {
        self.words.iter().zip(words).any(|(start, now)| now < start)
    }

    #[inline]
    fn call(&self, end: u64) -> Call {
        let depth = self.depth.min(u8::MAX.into()) as u8;
        Call { depth, includes_preemption: true, start: self.time, end, ..Call::default() }
    }
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, C: Clock> Drop
    for Traced<'_, P, N, NAMES, C>
{
    #[inline(always)]
    fn drop(&mut self) {
        let Some(entry) = &self.entry else { return };
        let due = self.tracer.lock(
            #[inline(always)]
            |trace, lock| trace.exit(lock, self.name, entry),
        );
        if let Some(Some(place)) = due {
            self.tracer.tend(place);
        }
    }
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, C: Clock> Listener
    for Tracer<P, N, NAMES, C>
where
    Self: Sync,
{
    fn check(&self) -> bool {
        self.poll()
    }
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, C: Clock> Default
    for Tracer<P, N, NAMES, C>
{
    fn default() -> Self {
        Self::new()
    }
}
