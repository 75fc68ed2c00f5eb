//! The cell that tasks and exception handlers share.
#![allow(unsafe_code)]

mod lock;
mod reference;

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use lock::Lock;
pub use reference::OnceRef;

/// A place for one value that never waits: a second user is turned away.
///
/// It does not mask interrupts, so callers that must not be turned away mask them first. It is all
/// zeros until it is filled, so a `static` of it takes no flash. With `FILLED` it starts with a
/// value, and is all zeros if that value is.
#[repr(C)]
pub struct TryCell<T, const FILLED: bool = false> {
    state: AtomicUsize,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only the caller that seized `state` touches the value, on whichever core.
unsafe impl<T: Send, const FILLED: bool> Sync for TryCell<T, FILLED> {}

impl<T> TryCell<T> {
    /// A cell with no value.
    pub const fn empty() -> Self {
        Self { state: AtomicUsize::new(Self::EMPTY), value: UnsafeCell::new(MaybeUninit::zeroed()) }
    }
}

impl<T> TryCell<T, true> {
    /// A cell that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            state: AtomicUsize::new(Self::FULL),
            value: UnsafeCell::new(MaybeUninit::new(value)),
        }
    }
}

impl<T, const FILLED: bool> TryCell<T, FILLED> {
    const EMPTY: usize = if FILLED { 2 } else { 0 };
    const FULL: usize = 2 - Self::EMPTY;

    #[inline(always)]
    fn seize(&self, from: usize) -> bool {
        // It is neither of the other states, and is in a register already.
        let in_use = self.state.as_ptr().addr();
        #[cfg(target_has_atomic = "32")]
        return self.state.compare_exchange(from, in_use, Acquire, Relaxed).is_ok();
        #[cfg(not(target_has_atomic = "32"))]
        critical_section::with(|_| {
            let seized = self.state.load(Acquire) == from;
            if seized {
                self.state.store(in_use, Relaxed);
            }
            seized
        })
    }

    /// Stores what `make` gives. Returns `None`, and does not call it, unless the cell is empty.
    #[inline(always)]
    pub fn fill<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Option<Result<(), E>> {
        if !self.seize(Self::EMPTY) {
            return None;
        }
        // SAFETY: this call has seized the cell.
        let place = unsafe { &mut *self.value.get() };
        let made = match make() {
            Ok(value) => Ok(_ = place.write(value)),
            Err(error) => Err(error),
        };
        self.state.store(if made.is_ok() { Self::FULL } else { Self::EMPTY }, Release);
        Some(made)
    }

    /// Stores what `make` gives, where the compiler can build it in place, if the cell is empty.
    #[inline(always)]
    pub fn put(&self, make: impl FnOnce() -> T) -> bool {
        self.fill(
            #[inline(always)]
            || Ok::<_, core::convert::Infallible>(make()),
        )
        .is_some()
    }

    /// Takes the value out, unless there is none or it is in use.
    pub fn take(&self) -> Option<T> {
        self.seize(Self::FULL).then(|| {
            // SAFETY: this call has seized a full cell, and marks it empty.
            let value = unsafe { (*self.value.get()).assume_init_read() };
            self.state.store(Self::EMPTY, Release);
            value
        })
    }

    /// Drops the value where it lies, unless there is none or it is in use.
    pub fn clear(&self) {
        if self.seize(Self::FULL) {
            // SAFETY: this call has seized a full cell, and marks it empty.
            unsafe { (*self.value.get()).assume_init_drop() };
            self.state.store(Self::EMPTY, Release);
        }
    }

    /// Borrows the value, unless there is none or it is in use.
    #[inline]
    pub fn lock(&self) -> Option<Locked<'_, T, FILLED>> {
        if self.seize(Self::FULL) { Some(Locked(self, core::marker::PhantomData)) } else { None }
    }

    /// The value, for a caller that has the cell to itself.
    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        // SAFETY: a full cell holds a value.
        (*self.state.get_mut() == Self::FULL)
            .then(|| unsafe { self.value.get_mut().assume_init_mut() })
    }

    /// Stores `value` in place of any other, for a caller that has the cell to itself.
    #[inline]
    pub fn set(&mut self, value: T) -> &mut T {
        if core::mem::needs_drop::<T>() {
            self.clear();
        }
        *self.state.get_mut() = Self::FULL;
        self.value.get_mut().write(value)
    }

    /// Whether it has no value.
    pub fn is_empty(&self) -> bool {
        self.state.load(Relaxed) == Self::EMPTY
    }
}

impl<T, const FILLED: bool> Drop for TryCell<T, FILLED> {
    fn drop(&mut self) {
        if let Some(value) = self.get_mut() {
            // SAFETY: the cell is never used again.
            unsafe { core::ptr::drop_in_place(value) };
        }
    }
}

impl<T, const FILLED: bool> core::fmt::Debug for TryCell<T, FILLED> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("TryCell").finish_non_exhaustive()
    }
}

/// The value of a [`TryCell`], which is in use until this is dropped.
pub struct Locked<'a, T, const FILLED: bool>(
    &'a TryCell<T, FILLED>,
    core::marker::PhantomData<&'a mut T>,
);

impl<T, const FILLED: bool> Locked<'_, T, FILLED> {
    /// The value.
    #[inline]
    pub fn get(&mut self) -> &mut T {
        // SAFETY: `lock` seized a full cell, and only dropping this gives it back.
        unsafe { (*self.0.value.get()).assume_init_mut() }
    }
}

impl<T, const FILLED: bool> Drop for Locked<'_, T, FILLED> {
    #[inline]
    fn drop(&mut self) {
        self.0.state.store(TryCell::<T, FILLED>::FULL, Release);
    }
}

/// A driver that is released when it is dropped, unless it is taken out first.
#[derive(Debug)]
pub(crate) struct Driver<P: crate::PmuCounters>(pub P);

impl<P: crate::PmuCounters> Driver<P> {
    pub fn into_inner(self) -> P {
        // SAFETY: the wrapper is never dropped or used again, so the driver is moved only once.
        unsafe { core::ptr::read(&core::mem::ManuallyDrop::new(self).0) }
    }
}

impl<P: crate::PmuCounters> Drop for Driver<P> {
    fn drop(&mut self) {
        // There is nobody to tell; `Counters::free` shows a failure.
        let _ = self.0.release();
    }
}
