//! What an exception handler shares with the code that it interrupts.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const EMPTY: u32 = 0;
const FULL: u32 = 1;
const IN_USE: u32 = 2;

/// A place for one value, which never waits: a second user is turned away.
///
/// It stands in for `Mutex<RefCell<Option<T>>>`, at a third of the instructions, and is all zeros
/// while it is empty, so that a `static` of it takes no flash.
#[repr(C)]
pub(crate) struct Slot<T> {
    state: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only the one who moved `state` to `IN_USE` touches the value, on whichever core.
unsafe impl<T: Send> Sync for Slot<T> {}

impl<T> Slot<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(EMPTY), value: UnsafeCell::new(MaybeUninit::zeroed()) }
    }

    #[inline(always)]
    fn seize(&self, from: u32) -> bool {
        #[cfg(target_has_atomic = "32")]
        return self.state.compare_exchange(from, IN_USE, Acquire, Relaxed).is_ok();
        #[cfg(not(target_has_atomic = "32"))]
        critical_section::with(|_| {
            let seized = self.state.load(Acquire) == from;
            if seized {
                self.state.store(IN_USE, Relaxed);
            }
            seized
        })
    }

    /// Stores what `make` gives. It is not called unless the slot is empty.
    pub fn fill<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Option<Result<(), E>> {
        self.seize(EMPTY).then(|| {
            // SAFETY: this call has seized the slot.
            let made = make().map(|value| _ = unsafe { &mut *self.value.get() }.write(value));
            self.state.store(if made.is_ok() { FULL } else { EMPTY }, Release);
            made
        })
    }

    pub fn take(&self) -> Option<T> {
        self.seize(FULL).then(|| {
            // SAFETY: this call has seized a full slot, and marks it empty.
            let value = unsafe { (*self.value.get()).assume_init_read() };
            self.state.store(EMPTY, Release);
            value
        })
    }

    /// Calls `access` with the value, unless there is none or it is in use.
    #[inline(always)]
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.with_or(
            #[inline(always)]
            |value| Some(access(value)),
            || None,
        )
    }

    /// The same, with what to give `otherwise`.
    #[inline(always)]
    pub fn with_or<R>(&self, access: impl FnOnce(&mut T) -> R, otherwise: impl FnOnce() -> R) -> R {
        if !self.seize(FULL) {
            return otherwise();
        }
        // SAFETY: this call has seized a full slot.
        let output = access(unsafe { (*self.value.get()).assume_init_mut() });
        self.state.store(FULL, Release);
        output
    }

    /// Drops the value where it lies, unless there is none or it is in use.
    pub fn clear(&self) {
        if self.seize(FULL) {
            // SAFETY: this call has seized a full slot, and marks it empty.
            unsafe { (*self.value.get()).assume_init_drop() };
            self.state.store(EMPTY, Release);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.state.load(Relaxed) == EMPTY
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.clear();
    }
}
