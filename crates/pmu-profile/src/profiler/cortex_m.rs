//! Exception entry on Cortex-M.
#![allow(unsafe_code)]

use pmu_traits::OverflowTrigger;

use super::{Interrupted, Profiler, Sink};

/// Defines the handler of an exception as a hit of a [`Profiler`](crate::Profiler), or of whichever
/// of several is running.
///
/// ```ignore
/// pmu_profile::profiler_handler!(SysTick => PROFILER);
/// ```
///
/// The name is the symbol in the vector table: `SysTick`, `DebugMonitor` or a device interrupt with
/// cortex-m-rt, or `SysTick_Handler` and the like with CMSIS. It finds the exception's frame on
/// either stack, with or without floating-point state. The interrupted code must be in the same
/// security state as the handler. It needs Armv7-M or Armv8-M Mainline.
#[macro_export]
macro_rules! profiler_handler {
    ($exception:ident => $($profiler:expr),+) => {
        const _: () = {
            unsafe extern "C" fn hit(frame: *const [usize; 8], frame_pointer: usize) {
                $({
                    let profiler = &$profiler;
                    // SAFETY: the entry below passes the frame that the core has just pushed.
                    unsafe { profiler.hit_from_frame(frame, frame_pointer) }
                })+
            }

            // Bit 2 of EXC_RETURN says which stack has the frame. A branch leaves LR as it is, so
            // `hit` returns from the exception.
            // SAFETY: it changes only r0 and r1, which the core has saved.
            #[unsafe(naked)]
            #[unsafe(export_name = stringify!($exception))]
            unsafe extern "C" fn entry() {
                ::core::arch::naked_asm!(
                    "mov r1, r7",
                    "mov r0, sp",
                    "tst lr, #4",
                    "beq {hit}",
                    "mrs r0, psp",
                    "b {hit}",
                    hit = sym hit,
                )
            }
        };
    };
}

impl<T: OverflowTrigger, S: Sink> Profiler<T, S> {
    /// Takes a hit from an exception's stack frame and the interrupted code's r7.
    ///
    /// # Safety
    ///
    /// `frame` points at the eight words that the core pushed on entry.
    #[inline(always)]
    pub unsafe fn hit_from_frame(&self, frame: *const [usize; 8], frame_pointer: usize) {
        // SAFETY: the caller vouched for it. Floating-point state lies above these words.
        let frame = unsafe { &*frame };
        self.hit_at(frame[6], move || Interrupted { pc: frame[6], link: frame[5], frame_pointer });
    }
}
