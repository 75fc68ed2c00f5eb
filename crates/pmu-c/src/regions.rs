//! Named regions, whose guards C holds.

use core::ffi::c_char;

use pmu_profile::{Region, Regions};

use crate::arguments::{EVENTS, setting, text};
use crate::count::CountResult;
use crate::erased::AnySource;
use crate::session::{CClock, recorder};
use crate::sources::chosen;
use crate::status::{Status, status};

const NAMES: usize = setting(option_env!("PMU_REGION_NAMES"), 16);
const OPEN: usize = setting(option_env!("PMU_REGIONS_OPEN"), 8);

pub(crate) type Table = Regions<AnySource, EVENTS, NAMES, OPEN, CClock>;
type Guard = Region<'static, AnySource, EVENTS, NAMES, OPEN, CClock>;

/// An open call of a region. It needs no initialising, and must not be copied or moved while open.
#[derive(Debug, Default)]
#[repr(C)]
pub struct RegionHandle {
    seal: usize,
    guard: [usize; 8],
}

/// A guard is whole words, with no padding. Zeros fill the rest of a handle.
const SPARE_WORDS: usize = 8 - size_of::<Guard>() / size_of::<usize>();

impl RegionHandle {
    /// What `seal` holds while the region is open. It depends on the address, so a copy lacks it,
    /// and on the guard, so one that was left open on a stack and partly overwritten does too.
    ///
    /// # Safety
    ///
    /// `handle` is valid.
    unsafe fn seal_of(handle: *mut Self) -> usize {
        let mut seal = handle.addr();
        pmu_traits::unroll!(index below 8, [0 1 2 3 4 5 6 7] => {
            // SAFETY: it is inside the guard, which `begin` has written. The read is volatile so
            // that a handle which was never begun is refused and not assumed away.
            let word =
                unsafe { (&raw const (*handle).guard).cast::<usize>().add(index).read_volatile() };
            seal = seal.wrapping_mul(0x9E37_79B9).wrapping_add(word);
        });
        // A closed handle holds zero.
        seal.max(1)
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
    // SAFETY: the caller vouches for both. The handle may be uninitialised, and is written first.
    status(|| unsafe {
        (*region).seal = 0;
        let guard = chosen()?.enter(text(name)?);
        let place = (&raw mut (*region).guard).cast::<Guard>();
        place.write_unaligned(guard);
        place.add(1).cast::<[usize; SPARE_WORDS]>().write([0; SPARE_WORDS]);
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
    // written it. The seal shows a guard that has not been dropped.
    status(|| unsafe {
        if (&raw const (*region).seal).read_volatile() != RegionHandle::seal_of(region) {
            return Err(Status::PmuErrorHandle);
        }
        (*region).seal = 0;
        drop((&raw const (*region).guard).cast::<Guard>().read_unaligned());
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
    status(|| unsafe {
        let (region, event) = (chosen()?.get(text(name)?), text(event)?);
        CountResult::store(total, region.and_then(|it| CountResult::find(&it.total(), event)))
    })
}

/// Whether each call of a region is written to the ring, as it is at first. Without that, regions
/// cost less and are in their table but not in a report.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_regions_record(record: bool) -> Status {
    status(|| {
        let regions = chosen()?;
        if record {
            regions.record_spans(recorder()?)
        } else {
            regions.stop_recording()
        }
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
        chosen().map(|regions| regions.interrupt(run)).inspect_err(|_| run())
    })
}
