//! Named regions of code, counted on a shared PMU or on command streams.

mod guard;
mod link;
mod nest;
mod profiler;
mod report;
mod row;
mod table;

use core::cell::{Cell, RefCell};

use critical_section::{CriticalSection, Mutex};
use pmu_capture::Recorder;
use pmu_traits::driver::rolled;
use pmu_traits::lap::LapSource;
use pmu_traits::{Clock, FnClock, Maybe};

use crate::ENABLED;
pub use guard::{PinnedRegion, Region};
use link::Link;
use nest::Ticket;
use profiler::Profiler;
pub use report::{RegionCounts, RegionStatus};

/// Counts named, nestable regions of code, from any task or interrupt of one core. It is made to be
/// a `static`, and is all zeros at first, so it takes no flash.
///
/// `S` is what it [counts](Self::count): a [`Shared`](pmu_traits::Shared) PMU, or
/// [`Inferences`](crate::Inferences), with up to `N` events.
///
/// It has rows for `NAMES` regions, and `OPEN` calls can be open at once in all tasks together.
/// What does not fit is counted in [`status`](Self::status). `C` is the clock of the ring that
/// [`record_spans`](Self::record_spans) writes to. Print it for a table.
pub struct Regions<
    S: LapSource<N> + ?Sized + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C = FnClock,
> {
    profiler: Mutex<RefCell<Profiler<S, N, NAMES, OPEN, C>>>,
    /// Calls that found `profiler` in use.
    reentered: Mutex<Cell<u32>>,
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Regions<S, N, NAMES, OPEN, C>
where
    S: LapSource<N> + ?Sized,
{
    /// No regions yet, and nothing to count.
    pub const fn new() -> Self {
        Self {
            profiler: Mutex::new(RefCell::new(Profiler::new())),
            reentered: Mutex::new(Cell::new(0)),
        }
    }

    /// Chooses what regions count. Those that run before this, or before `source` is started, are
    /// unavailable, and so are all earlier counts if it is called again.
    #[inline(always)]
    pub fn count(&self, source: &'static S) {
        self.lock(|profiler, _| profiler.count(source));
    }

    /// Enters the region `name`, until the guard is dropped. Guards may be dropped in any order.
    #[inline(always)]
    pub fn enter(&self, name: &'static str) -> Region<'_, S, N, NAMES, OPEN, C> {
        Region {
            regions: self,
            ticket: if ENABLED { self.begin_call(name) } else { Ticket::IGNORED },
        }
    }

    #[inline(never)]
    fn begin_call(&self, name: &'static str) -> Ticket {
        let ticket = self.lock(
            #[inline(always)]
            |profiler, section| profiler.enter(section, name),
        );
        ticket.unwrap_or(Ticket::IGNORED)
    }

    #[inline(never)]
    fn end_call(&self, ticket: &Ticket) {
        if ticket.frame != Ticket::IGNORED.frame {
            self.lock(
                #[inline(always)]
                |profiler, section| profiler.exit(section, ticket),
            );
        }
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
    #[inline(always)]
    pub fn switch_to(&self, task: usize) {
        self.lock(|profiler, section| profiler.switch_to(section, task));
    }

    /// Runs an interrupt's `handler`, and leaves its work out of the regions that it interrupted.
    ///
    /// The handler may enter regions and call [`switch_to`](Self::switch_to), and must return
    /// before another task runs.
    #[inline(always)]
    pub fn interrupt<R>(&self, handler: impl FnOnce() -> R) -> R {
        let entered = self.lock(Profiler::enter_interrupt);
        let output = handler();
        if entered.is_some() {
            self.lock(Profiler::leave_interrupt);
        }
        output
    }

    /// Also writes each call that begins from now on to a ring, as a span with its total counts.
    #[inline(always)]
    pub fn record_spans(&self, recorder: Recorder<C>) {
        self.lock(|profiler, _| profiler.record_to(Maybe::Full(recorder)));
    }

    /// Writes no more spans.
    #[inline(always)]
    pub fn stop_recording(&self) {
        self.lock(|profiler, _| profiler.record_to(Maybe::Empty));
    }

    /// Forgets every call that has ended. Those that are open are counted whole when they end.
    #[inline(always)]
    pub fn reset(&self) {
        self.lock(|profiler, section| {
            profiler.reset();
            self.reentered.borrow(section).set(0);
        });
    }

    /// The counts of the region `name`, if a call of it has ended.
    pub fn get(&self, name: &str) -> Option<RegionCounts<S::Event, N>> {
        self.lock(|profiler, _| profiler.counts(profiler.table.find(name)))?
    }

    /// Every region with a call that has ended. Each is copied under the lock as it is reached.
    pub fn iter(&self) -> impl Iterator<Item = RegionCounts<S::Event, N>> + '_ {
        rolled(0..NAMES)
            .filter_map(|row| self.lock(|profiler, _| profiler.counts(Link::to(row)))?)
    }

    /// What the counts include, and what is missing from them.
    pub fn status(&self) -> RegionStatus {
        let status = self.lock(|profiler, section| RegionStatus {
            reentered: self.reentered.borrow(section).get(),
            ..profiler.status()
        });
        status.unwrap_or_default()
    }

    /// `None` if profiling is off, or if this call has interrupted another.
    #[inline(always)]
    fn lock<R>(
        &self,
        access: impl FnOnce(&mut Profiler<S, N, NAMES, OPEN, C>, CriticalSection<'_>) -> R,
    ) -> Option<R> {
        if !ENABLED {
            return None;
        }
        critical_section::with(
            #[inline(always)]
            |section| match self.profiler.borrow(section).try_borrow_mut() {
                Ok(mut profiler) => Some(access(&mut profiler, section)),
                Err(_) => {
                    self.reentered.borrow(section).update(|calls| calls.saturating_add(1));
                    None
                }
            },
        )
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Default
    for Regions<S, N, NAMES, OPEN, C>
where
    S: LapSource<N> + ?Sized,
{
    fn default() -> Self {
        Self::new()
    }
}
