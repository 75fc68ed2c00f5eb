//! Named regions of code, counted on a shared PMU or on command streams.

mod checks;
mod guard;
mod line;
mod nest;
mod polls;
mod recording;
mod report;
mod row;
mod state;

use core::convert::identity;
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pmu_capture::{Exclusive, exclusively};
use pmu_traits::driver::rolled;
use pmu_traits::source::{Listener, RegionSource};
use pmu_traits::{Clock, FnClock, Health, Kind, Locked, TryCell};

use crate::{ENABLED, RegionName};
pub use guard::{PinnedRegion, Region};
pub use line::RegionLine;
pub use report::{RegionCounts, RegionStatus, write_region_table};
use state::{Exit, IGNORED, State};

/// The name under which an empty region is measured. As a literal, it would share a section with
/// all others, and a linker would keep them too.
static PROBE: [u8; 11] = *b"(overhead)\0";

/// Counts named, nestable regions of code, from any task or interrupt of one core. It is made to be
/// a `static`, and is all zeros at first, so it takes no flash.
///
/// `S` is what it [counts](Self::count): a [`Shared`](pmu_traits::Shared) PMU, or
/// [`Inferences`](crate::Inferences), with up to `N` events.
///
/// An entry, exit or switch only reads the counters. Their whole set-up is checked by each poll and
/// drain, and whenever results are read, and a check that fails spoils all since the one before.
///
/// It has rows for `NAMES` regions, and `OPEN` calls can be open at once in all tasks together.
/// What does not fit is counted in [`status`](Self::status). `C` is the clock of the ring that
/// [`record_spans`](Self::record_spans) writes to. Print it for a table.
pub struct Regions<
    S: RegionSource<N> + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C = FnClock,
> {
    /// Empty with the `off` feature, so that it then takes no RAM.
    state: [TryCell<State<S, N, NAMES, OPEN, C>, true>; ENABLED as usize],
    /// Calls that found `state` in use.
    reentered: AtomicU32,
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Regions<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    /// No regions yet, and nothing to count.
    pub const fn new() -> Self {
        Self {
            state: [const { TryCell::new(State::new()) }; ENABLED as usize],
            reentered: AtomicU32::new(0),
        }
    }

    /// Chooses what regions count. Those that run before this, or before `source` is started, are
    /// unavailable, and so are all earlier counts if it is called again.
    #[inline]
    pub fn count(&'static self, source: &'static S)
    where
        Self: Sync,
    {
        if self.lock_rarely(|state, _| state.count(source, self)).is_some() {
            source.listen(Some(self));
        }
    }

    /// Enters the region `name`, until the guard is dropped. Guards may be dropped in any order.
    #[inline]
    pub fn enter(&self, name: &'static str) -> Region<'_, S, N, NAMES, OPEN, C> {
        Region { regions: self, key: if ENABLED { self.enter_unkeyed(name) } else { IGNORED } }
    }

    #[inline(never)]
    pub(crate) fn enter_unkeyed(&self, name: &'static str) -> usize {
        self.lock(
            #[inline(always)]
            |state, lock| state.enter(lock, name, None),
        )
        .unwrap_or(IGNORED)
    }

    /// Enters a region for code that cannot hold a guard, such as C. `key` is the address of
    /// anything that lasts until [`end`](Self::end) is given it, and is never read. It returns
    /// false if `name` is not text.
    #[inline(always)]
    pub fn begin(&self, name: impl RegionName, key: NonNull<()>) -> bool {
        self.lock(
            #[inline(always)]
            |state, lock| state.enter(lock, name, Some(key.addr().get())),
        ) != Some(nest::NO_KEY)
    }

    /// Leaves the region that was last [begun](Self::begin) with `key`. It returns false if there
    /// is none.
    #[inline]
    pub fn end(&self, key: NonNull<()>) -> bool {
        self.exit(key.addr().get())
    }

    #[inline(always)]
    fn exit(&self, key: usize) -> bool {
        self.exit_by(
            key,
            #[inline(always)]
            |state, lock| state.exit(lock, key),
        )
    }

    #[inline(always)]
    fn exit_by(
        &self,
        key: usize,
        exit: impl FnOnce(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>) -> Exit,
    ) -> bool {
        let exit = self.try_lock(
            exit,
            #[inline(always)]
            || key != IGNORED,
        );
        let exit = exit.unwrap_or(Exit::DONE);
        if let Some(row) = exit.row_to_tend() {
            self.tend_after(row);
        }
        exit != Exit::UNKNOWN
    }

    #[inline(never)]
    pub(crate) fn leave(&self, key: usize) {
        self.exit(key);
    }

    /// Runs `work` in the region `name`. The compiler cannot move the work out of it.
    #[inline(always)]
    pub fn measure<R>(&self, name: &'static str, work: impl FnOnce() -> R) -> R {
        let _region = self.enter(name);
        if ENABLED { core::hint::black_box(core::hint::black_box(work)()) } else { work() }
    }

    /// The context-switch hook: what follows is the work of `task`, which is any number that tells
    /// tasks apart, such as the address of its control block.
    ///
    /// Call it once for the first task too, before that enters a region. Regions that are open at
    /// the first call belong to no known task, and end as lower bounds.
    #[inline]
    pub fn switch_to(&self, task: usize) {
        self.lock(
            #[inline(always)]
            |state, lock| state.switch_to(lock, task),
        );
    }

    /// Runs an interrupt's `handler`, and leaves its work out of the regions that it interrupted.
    ///
    /// The handler may enter regions and call [`switch_to`](Self::switch_to), and must return
    /// before another task runs.
    #[inline(always)]
    pub fn interrupt<R>(&self, handler: impl FnOnce() -> R) -> R {
        let entered = self.lock_rarely(State::enter_interrupt);
        let output = handler();
        if entered.is_some() {
            self.lock_rarely(State::leave_interrupt);
        }
        output
    }

    /// Forgets every call that has ended. Those that are open are counted whole when they end.
    pub fn reset(&self) {
        self.confirm();
        self.lock_rarely(|state, lock| {
            // The ring's set-up ends with a check, which must be true of any span that still waits.
            let is_awaited = state.recording.get_mut().is_some_and(|it| it.track.has_unchecked());
            let is_unread = is_awaited && !state.check(lock, false);
            state.reset();
            // Rows may now go to other names.
            if let Some(note) = state.recording.get_mut().map(|recording| recording.note_epoch) {
                note(state, lock, if is_unread { checks::UNREAD } else { Health::Counting }, true);
            }
        });
        self.reentered.store(0, Relaxed);
    }

    /// The counts of the region `name`, if a call of it has ended.
    #[inline]
    pub fn get(&self, name: &str) -> Option<RegionCounts<S::Event, N>> {
        self.confirm();
        self.lock_rarely(|state, lock| Self::counts(state, lock, state.table.find(name)?))?
    }

    /// Every region with a call that has ended. Each is copied under the lock as it is reached.
    pub fn iter(&self) -> impl Iterator<Item = RegionCounts<S::Event, N>> + '_ {
        self.confirm();
        rolled(0..NAMES)
            .filter_map(|row| self.lock_rarely(|state, lock| Self::counts(state, lock, row))?)
    }

    #[inline]
    fn counts(
        state: &mut State<S, N, NAMES, OPEN, C>,
        lock: Exclusive<'_>,
        row: usize,
    ) -> Option<RegionCounts<S::Event, N>> {
        let mut lines = [None; N];
        for (position, line) in rolled(lines.iter_mut().enumerate()) {
            *line = state.line(lock, row, position, identity);
        }
        lines.first()?.is_some().then_some(RegionCounts(lines))
    }

    /// The figures of the event at `position` for the region in `row`, which is below `NAMES`, if
    /// a call of it has ended. The line has what `convert` makes of the event. That runs with
    /// interrupts masked, and must use neither the regions nor their PMU.
    #[inline]
    pub fn line<E>(
        &self,
        row: usize,
        position: usize,
        convert: impl FnOnce(S::Event) -> E,
    ) -> Option<RegionLine<E>> {
        if row == 0 && position == 0 {
            self.confirm();
        }
        self.lock_rarely(|state, lock| state.line(lock, row, position, convert))?
    }

    /// Learns what an empty region counts, unless that is known. It takes a free row for a moment.
    #[inline]
    fn measure_overhead(&self, run_empty: impl Fn(&'static str, &'static CStr)) {
        const NAMED: (&str, &CStr) = match CStr::from_bytes_with_nul(&PROBE) {
            Ok(name) => (if let Ok(text) = name.to_str() { text } else { "" }, name),
            Err(_) => ("", c""),
        };
        const NAME: &str = NAMED.0;
        if !S::NEEDS_CHECKS {
            return;
        }
        let place = self.lock_rarely(|state, lock| {
            state.settle();
            let is_due = state.overhead.is_empty() && state.recording.is_empty();
            let can_run = is_due && state.check(lock, false) && state.nest.make_room().is_some();
            can_run.then(|| state.table.add(NAME.identity(), NAME))?
        });
        let Some(Some(place)) = place else { return };
        // The first call may take a slow path, and the second may miss in caches.
        rolled(0..3).for_each(|_| run_empty(NAME, NAMED.1));
        self.lock_rarely(|state, _| {
            let entry = state.table.entries.get_mut(place)?;
            let overhead = state.overhead.set([None; N]);
            for column in rolled(0..N) {
                let sums = entry.value.columns.get(column)?;
                *overhead.get_mut(column)? =
                    (sums.kind == Kind::EXACT).then_some(sums.least() as u32);
            }
            entry.value.clear();
            entry.forget_name();
            Some(())
        });
    }

    /// What the counts include, and what is missing from them.
    pub fn status(&self) -> RegionStatus {
        let status = self.lock_rarely(|state, _| state.status()).unwrap_or_default();
        RegionStatus { reentered: self.reentered.load(Relaxed), ..status }
    }

    /// `None` if profiling is off, or if this call has interrupted another.
    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>) -> R,
    ) -> Option<R> {
        self.try_lock(access, || true)
    }

    /// The same in less flash, for all but the fast paths.
    #[inline(always)]
    fn lock_rarely<R>(
        &self,
        access: impl FnOnce(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>) -> R,
    ) -> Option<R> {
        self.state.first()?;
        exclusively(|lock| Some(access(self.seize()?.get(), lock)))
    }

    #[inline(never)]
    fn seize(&self) -> Option<Locked<'_, State<S, N, NAMES, OPEN, C>, true>> {
        self.state.first()?.lock().or_else(|| {
            self.note_reentry();
            None
        })
    }

    /// The same as [`lock`](Self::lock), where a call that is turned away is counted only if it
    /// `is_new`.
    #[inline(always)]
    fn try_lock<R>(
        &self,
        access: impl FnOnce(&mut State<S, N, NAMES, OPEN, C>, Exclusive<'_>) -> R,
        is_new: impl FnOnce() -> bool,
    ) -> Option<R> {
        let cell = self.state.first()?;
        exclusively(
            #[inline(always)]
            |lock| {
                let Some(mut state) = cell.lock() else {
                    is_new().then(|| self.note_reentry());
                    return None;
                };
                Some(access(state.get(), lock))
            },
        )
    }

    #[cold]
    #[inline(never)]
    fn note_reentry(&self) {
        self.reentered.store(self.reentered.load(Relaxed).saturating_add(1), Relaxed);
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Listener
    for Regions<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
    Self: Sync,
{
    fn check(&self) -> bool {
        self.confirm()
    }

    fn release(&self) {
        self.state.iter().for_each(|cell| {
            exclusively(|_| cell.lock().map(|mut state| state.get().hold = None));
        });
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Default
    for Regions<S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    fn default() -> Self {
        Self::new()
    }
}
