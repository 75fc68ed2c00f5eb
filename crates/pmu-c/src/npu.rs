//! The hooks of Arm's Ethos-U driver, and their totals.

use core::ffi::{c_char, c_void};
use core::num::NonZeroU32;

use ethosu_pmu::PmuEvent;
use pmu_traits::Error;

use crate::arguments;
use crate::count::{CountResult, is_named};
use crate::devices::BusError;
use crate::npus::{Npu, of_driver, selected};
use crate::status::{Status, status};

/// The selected NPU, unless a change to it would cancel a command stream.
pub(crate) fn between_streams() -> Result<&'static Npu, Status> {
    let npu = selected()?;
    if npu.inferences.is_in_stream() { Err(Status::PmuErrorBusy) } else { Ok(npu) }
}

/// A memory-mapped NPU has no other errors in a hook, so this links none of their handling.
#[inline(always)]
fn hook_status(error: Error<BusError>) -> Status {
    match error {
        Error::NotStarted => Status::PmuErrorNotReady,
        Error::Busy => Status::PmuErrorBusy,
        _ => error.into(),
    }
}

/// Whether each command stream is written to the ring, as it is at first. Without that, the hooks
/// cost less, and streams are in the totals but not in a report. Call it between inferences.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_npu_record(record: bool) -> Status {
    status(|| Ok(between_streams()?.inferences.record(record)?))
}

/// Call it last in your own `ethosu_inference_begin`. If the PMU is enabled by then, the library
/// counts the events that it finds there, and writes no register.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn pmu_inference_begin(driver: *const c_void) -> Status {
    status(|| of_driver(driver)?.inferences.begin().map_err(hook_status))
}

/// The same, and stores a `delay` from 1 to `period`. Arm the sampling timer to fire after it and
/// then once in each `period`, and samples fall evenly over many inferences, however short.
///
/// # Safety
///
/// `delay` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_inference_begin_timed(
    driver: *const c_void,
    period: u32,
    delay: *mut u32,
) -> Status {
    status(|| {
        let npu = of_driver(driver)?;
        let period = NonZeroU32::new(period).ok_or(Status::PmuErrorInvalid)?;
        let place = core::ptr::NonNull::new(delay).ok_or(Status::PmuErrorNull)?;
        let delay = match pmu_inference_begin(driver) {
            Status::PmuOk => npu.inferences.next_delay(period)?,
            failure => return Err(failure),
        };
        // SAFETY: the caller vouches for it.
        unsafe { place.write(delay) };
        Ok(())
    })
}

/// Call it first in your own `ethosu_inference_end`.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_inference_end(driver: *const c_void) -> Status {
    status(|| match &of_driver(driver)?.inferences {
        inferences if inferences.is_in_stream() => inferences.end().map_err(hook_status),
        _ => Err(Status::PmuErrorNoStream),
    })
}

/// Stores the sum of `event`, such as "CYCLE", over the command streams that have ended. If none
/// has, as when the hooks are not linked, the status says so.
///
/// # Safety
///
/// `event` is null or a string, and `total` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_npu_total(event: *const c_char, total: *mut CountResult) -> Status {
    status(|| {
        let npu = selected()?;
        // SAFETY: the caller vouches for it.
        let name = unsafe { arguments::bytes(event) }?;
        let found = npu.inferences.total_of(|event| is_named(&event.descriptor(), name));
        // SAFETY: as above.
        unsafe { CountResult::store(total, found.map_err(hook_status)?.and_then(CountResult::of)) }
    })
}
