//! The timer's tick. Set-up supplies its parts, so that a linker drops one that is never set up.

use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

/// A function, which at first does nothing.
pub(crate) struct Work(AtomicPtr<()>);

pub(crate) static NPU_TICK: Work = Work::none();
pub(crate) static CPU_TICK: Work = Work::none();
/// The only part that there is, or a function that runs both.
static TICK: Work = Work::none();

impl Work {
    const fn none() -> Self {
        fn nothing() {}
        Self(AtomicPtr::new(nothing as *mut ()))
    }

    /// Adds this part to the tick.
    pub fn set(&self, work: fn()) {
        static HAS_PART: AtomicBool = AtomicBool::new(false);
        fn both() {
            NPU_TICK.run();
            CPU_TICK.run();
        }
        self.store(work);
        TICK.store(if HAS_PART.load(Relaxed) { both } else { work });
        HAS_PART.store(true, Relaxed);
    }

    fn store(&self, work: fn()) {
        // Hidden, or the optimiser would see the one value that is stored, and call it directly.
        self.0.store(core::hint::black_box(work) as *mut (), Relaxed);
    }

    #[inline(always)]
    fn run(&self) {
        // SAFETY: only such functions are ever stored.
        let work = unsafe { core::mem::transmute::<*mut (), fn()>(self.0.load(Relaxed)) };
        work();
    }
}

/// Call it from a timer interrupt. It samples a running inference, and keeps long regions on the
/// CPU exact. With neither, or before set-up, it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_sample() {
    TICK.run();
}
