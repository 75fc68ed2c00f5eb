//! Named regions of code, counted on a shared PMU.

mod amounts;
mod guard;
mod nest;
mod profiler;
mod report;
mod table;

use core::cell::{Cell, RefCell};

use critical_section::Mutex;
use pmu_capture::Recorder;
use pmu_traits::{Clock, FnClock, PmuCounters, Shared};

use crate::ENABLED;
pub use guard::{PinnedRegion, Region};
use profiler::Profiler;
pub use report::{RegionCounts, RegionStatus};

/// Counts named, nestable regions of code on a [`Shared`] PMU, from any task or interrupt of one
/// core. It is made to be a `static`.
///
/// It has rows for `NAMES` regions, and `OPEN` calls can be open at once in all tasks together.
/// What does not fit is counted in [`status`](Self::status). `C` is the clock of the ring that
/// [`record_spans`](Self::record_spans) writes to. Print it for a table.
pub struct Regions<
    P: PmuCounters + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C = FnClock,
> {
    profiler: Mutex<RefCell<Profiler<P, N, NAMES, OPEN, C>>>,
    /// Calls that found `profiler` in use.
    reentered: Mutex<Cell<u32>>,
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Regions<P, N, NAMES, OPEN, C>
{
    /// No regions yet. Those that run before `shared` is started are unavailable.
    pub const fn new(shared: &'static Shared<P, N>) -> Self {
        Self {
            profiler: Mutex::new(RefCell::new(Profiler::new(shared))),
            reentered: Mutex::new(Cell::new(0)),
        }
    }

    /// Enters the region `name`, until the guard is dropped. Guards may be dropped in any order.
    #[inline(always)]
    pub fn enter(&self, name: &'static str) -> Region<'_, P, N, NAMES, OPEN, C> {
        Region::enter(self, name)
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
        self.lock(|profiler| profiler.switch_to(task));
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
        self.lock(|profiler| profiler.record_to(Some(recorder)));
    }

    /// Writes no more spans.
    #[inline(always)]
    pub fn stop_recording(&self) {
        self.lock(|profiler| profiler.record_to(None));
    }

    /// Forgets every call that has ended. Those that are open are counted whole when they end.
    #[inline(always)]
    pub fn reset(&self) {
        if self.lock(Profiler::reset).is_some() {
            critical_section::with(|section| self.reentered.borrow(section).set(0));
        }
    }

    /// The counts of the region `name`, if a call of it has ended.
    pub fn get(&self, name: &str) -> Option<RegionCounts<P::Event, N>> {
        self.lock(|profiler| profiler.counts(profiler.table.find(name)?))?
    }

    /// Every region with a call that has ended. Each is copied under the lock as it is reached.
    pub fn iter(&self) -> impl Iterator<Item = RegionCounts<P::Event, N>> + '_ {
        (0..NAMES).filter_map(|row| self.lock(|profiler| profiler.counts(row))?)
    }

    /// What the counts include, and what is missing from them.
    pub fn status(&self) -> RegionStatus {
        let Some(status) = self.lock(|profiler| profiler.status()) else {
            return RegionStatus::default();
        };
        let reentered = critical_section::with(|section| self.reentered.borrow(section).get());
        RegionStatus { reentered, ..status }
    }

    /// `None` if profiling is off, or if this call has interrupted another.
    #[inline(always)]
    fn lock<R>(&self, access: impl FnOnce(&mut Profiler<P, N, NAMES, OPEN, C>) -> R) -> Option<R> {
        if !ENABLED {
            return None;
        }
        critical_section::with(
            #[inline(always)]
            |section| match self.profiler.borrow(section).try_borrow_mut() {
                Ok(mut profiler) => Some(access(&mut profiler)),
                Err(_) => {
                    self.reentered.borrow(section).update(|calls| calls.saturating_add(1));
                    None
                }
            },
        )
    }
}
