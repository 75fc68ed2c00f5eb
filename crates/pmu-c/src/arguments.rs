//! Checks what C and the build pass in.

use core::ffi::{CStr, c_char};

use ethosu_pmu::Summary;

use crate::status::{Failure, Status};

/// The most events, with cycles. By default a summary fits on every product.
pub(crate) const NPU_EVENTS: usize =
    1 + setting(option_env!("PMU_NPU_EVENTS"), Summary::EVENTS - 1);
/// The same for the CPU. Four is as many as can be chained to 32 bits.
pub(crate) const CPU_EVENTS: usize = 1 + setting(option_env!("PMU_CPU_EVENTS"), 4);

/// A number that the build may set through an environment variable.
#[allow(clippy::panic, reason = "it runs at compile time")]
pub(crate) const fn setting(value: Option<&str>, default: usize) -> usize {
    let Some(text) = value else { return default };
    match usize::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("a PMU_ setting in the environment must be a decimal number"),
    }
}

/// # Safety
///
/// `pointer` is null, or a string that stays as it is for `'a`.
pub(crate) unsafe fn bytes<'a>(pointer: *const c_char) -> Result<&'a [u8], Status> {
    if pointer.is_null() {
        return Err(Status::PmuErrorNull);
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str, Status> {
    // SAFETY: the caller vouches for it.
    str::from_utf8(unsafe { bytes(pointer) }?).or(Err(Status::PmuErrorText))
}

/// Cycles, with which `place` comes filled, and then the other events that `find` gives for `count`
/// names.
///
/// # Safety
///
/// `names` is null, or points at `count` pointers that are each null or a string.
pub(crate) unsafe fn events<E: Copy + PartialEq>(
    names: *const *const c_char,
    count: usize,
    find: impl Fn(&str) -> Option<E>,
    place: &mut [E],
) -> Result<&[E], Status> {
    if names.is_null() && count != 0 {
        return Err(Status::PmuErrorNull);
    }
    let (mut used, most) = (1, place.len() - 1);
    for index in 0..count {
        // SAFETY: the caller vouches for the array and its strings.
        let name = unsafe { text(*names.add(index)) }?;
        let event = find(name).ok_or_else(|| Failure::UnknownName(index).keep())?;
        if !place.contains(&event) {
            *place.get_mut(used).ok_or_else(|| Failure::NoRoom(most).keep())? = event;
            used += 1;
        }
    }
    Ok(place.get(..used).unwrap_or_default())
}
