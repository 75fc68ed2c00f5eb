//! Named regions, whose guards C holds.

use core::ffi::c_char;
use core::fmt;
use core::mem::MaybeUninit;

use pmu_profile::{Recorder, Region, Regions};
use pmu_traits::{PmuCounters, Shared};

use crate::arguments::{setting, text};
use crate::count::CountResult;
use crate::session::{CClock, recorder};
use crate::sources::chosen;
use crate::status::{Status, status};

const NAMES: usize = setting(option_env!("PMU_REGION_NAMES"), 16);
const OPEN: usize = setting(option_env!("PMU_REGIONS_OPEN"), 8);

type Guard<P, const N: usize> = Region<'static, P, N, NAMES, OPEN, CClock>;

/// An open call of a region. It needs no initialising, and must not be copied or moved while open.
#[derive(Debug, Default)]
#[repr(C)]
pub struct RegionHandle {
    seal: usize,
    guard: [u64; 10],
}

impl RegionHandle {
    /// What `seal` holds while the region is open. It depends on the address, so a copy lacks it,
    /// and on the guard, so one that was left open on a stack and partly overwritten does too.
    ///
    /// # Safety
    ///
    /// `handle` is valid.
    unsafe fn seal_of(handle: *mut Self) -> usize {
        (0..size_of::<GuardPlace>() / size_of::<usize>()).fold(handle.addr(), |seal, index| {
            // SAFETY: it is inside the guard. The read is volatile as C may not have written it.
            let word =
                unsafe { (&raw const (*handle).guard).cast::<usize>().add(index).read_volatile() };
            seal.wrapping_mul(0x9E37_79B9).wrapping_add(word)
        }) | 1
    }
}

/// The regions of one source.
pub(crate) struct Table<P: PmuCounters + 'static, const N: usize> {
    pub shared: &'static Shared<P, N>,
    pub regions: Regions<P, N, NAMES, OPEN, CClock>,
    /// Whether a zero means anything. An NPU's does not until a hook has been called.
    is_counting: fn() -> bool,
}

impl<P: PmuCounters, const N: usize> Table<P, N> {
    pub const fn new(shared: &'static Shared<P, N>, is_counting: fn() -> bool) -> Self {
        Self { shared, regions: Regions::new(shared), is_counting }
    }
}

type GuardPlace = MaybeUninit<[u64; 10]>;

/// A [`Table`] of any source.
pub(crate) trait AnyRegions: Sync {
    fn enter(&'static self, name: &'static str, place: &mut GuardPlace);
    /// # Safety
    ///
    /// `place` holds a guard from this table's `enter`, and is not used again.
    unsafe fn exit(&self, place: &mut GuardPlace);
    fn switch_to(&self, task: usize);
    fn interrupt(&self, handler: &dyn Fn());
    fn record_to(&self, recorder: Option<Recorder<CClock>>);
    fn poll(&self);
    fn reset(&self);
    fn total(&self, region: &str, event: &str) -> Option<CountResult>;
    fn table(&self) -> &dyn fmt::Display;
}

impl<P: PmuCounters, const N: usize> AnyRegions for Table<P, N>
where
    Self: Sync,
{
    fn enter(&'static self, name: &'static str, place: &mut GuardPlace) {
        const {
            assert!(size_of::<Guard<P, N>>() <= size_of::<GuardPlace>());
            assert!(align_of::<Guard<P, N>>() <= align_of::<GuardPlace>());
        }
        // SAFETY: the guard fits, as checked above.
        unsafe { place.as_mut_ptr().cast::<Guard<P, N>>().write(self.regions.enter(name)) };
    }

    unsafe fn exit(&self, place: &mut GuardPlace) {
        // SAFETY: the caller vouches for it.
        unsafe { place.as_mut_ptr().cast::<Guard<P, N>>().drop_in_place() };
    }

    fn switch_to(&self, task: usize) {
        self.regions.switch_to(task);
    }

    fn interrupt(&self, handler: &dyn Fn()) {
        self.regions.interrupt(handler);
    }

    fn record_to(&self, recorder: Option<Recorder<CClock>>) {
        match recorder {
            Some(recorder) => self.regions.record_spans(recorder),
            None => self.regions.stop_recording(),
        }
    }

    fn poll(&self) {
        // A missed poll shows in the counts, as a lower bound.
        let _ = self.shared.poll();
    }

    fn reset(&self) {
        self.regions.reset();
    }

    fn total(&self, region: &str, event: &str) -> Option<CountResult> {
        CountResult::find(&self.regions.get(region)?.total(), event)
            .filter(|_| (self.is_counting)())
    }

    fn table(&self) -> &dyn fmt::Display {
        &self.regions
    }
}

/// Enters the region `name`. Regions may nest or overlap, in any task or handler.
///
/// # Safety
///
/// `region` is null or valid, and `name` is null or a string that never changes, such as a literal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_region_begin(
    region: *mut RegionHandle,
    name: *const c_char,
) -> Status {
    if region.is_null() {
        return Status::PmuErrorNull;
    }
    // SAFETY: the caller vouches for both. The handle may be uninitialised, and is only written.
    status(|| unsafe {
        (*region).seal = 0;
        chosen()?.enter(text(name)?, &mut *(&raw mut (*region).guard).cast());
        (*region).seal = RegionHandle::seal_of(region);
        Ok(())
    })
}

/// Leaves a region.
///
/// # Safety
///
/// `region` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_region_end(region: *mut RegionHandle) -> Status {
    if region.is_null() {
        return Status::PmuErrorNull;
    }
    // SAFETY: the caller vouches for the memory, and the read is volatile because C may not have
    // written it. The seal shows a guard that has not been dropped, and the source never changes.
    status(|| unsafe {
        if (&raw const (*region).seal).read_volatile() != RegionHandle::seal_of(region) {
            return Err(Status::PmuErrorHandle);
        }
        (*region).seal = 0;
        chosen()?.exit(&mut *(&raw mut (*region).guard).cast());
        Ok(())
    })
}

/// Stores the sum of `event` over the calls of the region `name` that have ended.
///
/// # Safety
///
/// `name` and `event` are null or strings, and `total` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_region_total(
    name: *const c_char,
    event: *const c_char,
    total: *mut CountResult,
) -> Status {
    // SAFETY: the caller vouches for all three.
    status(|| unsafe { CountResult::store(total, chosen()?.total(text(name)?, text(event)?)) })
}

/// Whether each call of a region is written to the ring, as it is at first. Without that, regions
/// cost less and are in the summary but not in a report.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_regions_record(record: bool) -> Status {
    status(|| {
        chosen()?.record_to(recorder().ok().filter(|_| record));
        Ok(())
    })
}

/// Leaves other tasks out of a task's regions. Call it for the first task and at each context
/// switch, with any number that tells tasks apart.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_task_switch(task: usize) -> Status {
    status(|| chosen().map(|regions| regions.switch_to(task)))
}

/// Runs `handler`, and leaves its work out of the regions that it interrupted. It runs the handler
/// even if regions are not set up.
///
/// # Safety
///
/// `handler` is null or may be called, and returns before another task runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_interrupt(handler: Option<unsafe extern "C" fn()>) -> Status {
    status(|| {
        let handler = handler.ok_or(Status::PmuErrorNull)?;
        // SAFETY: the caller vouches for it.
        let run = || unsafe { handler() };
        chosen().map(|regions| regions.interrupt(&run)).inspect_err(|_| run())
    })
}
