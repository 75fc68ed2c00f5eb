//! Exception entry on Cortex-M.
#![allow(unsafe_code)]

use pmu_traits::OverflowTrigger;

use super::{Interrupted, Profiler, Sink};

/// Defines the handler of an exception as a hit of a [`Profiler`](crate::Profiler), or of whichever
/// of several is running.
///
/// ```ignore
/// pmu_profile::profiler_handler!(SysTick => PROFILER);
/// // Or, with other work to do at each hit, such as a sample:
/// pmu_profile::profiler_handler!(SysTick => PROFILER; then on_tick);
/// ```
///
/// The name is the symbol in the vector table: `SysTick`, `DebugMonitor` or a device interrupt with
/// cortex-m-rt, or `SysTick_Handler` and the like with CMSIS. It finds the exception's frame on
/// either stack, with or without floating-point state. Code in the other security state than the
/// handler's is charged to [`Interrupted::OTHER_SECURITY_STATE`]. It needs Armv7-M or Armv8-M Mainline.
#[macro_export]
macro_rules! profiler_handler {
    ($exception:ident => $($profiler:expr),+ $(; then $other_work:expr)?) => {
        const _: () = {
            static OUT_OF_SIGHT: [usize; 8] =
                [0, 0, 0, 0, 0, 0, $crate::Interrupted::OTHER_SECURITY_STATE, 0];

            unsafe extern "C" fn hit(frame: *const [usize; 8], frame_pointer: usize) {
                $({
                    let profiler = &$profiler;
                    // SAFETY: the entry below passes the frame that the core has pushed, or ours.
                    unsafe { profiler.hit_from_frame(frame, frame_pointer) }
                })+
                $(($other_work)();)?
            }

            // In EXC_RETURN, bits 3 and 2 are both set if the frame is on the process stack. Bits 6
            // and 0 differ if it is on the other security state's. Bit 5 is clear if r4 to r11 lie
            // below it, as after a Non-secure handler. A branch leaves LR as it is, so `hit` returns
            // from the exception.
            // SAFETY: it changes only r0 to r3 and the flags, which the core has saved.
            #[unsafe(naked)]
            #[unsafe(export_name = stringify!($exception))]
            unsafe extern "C" fn entry() {
                ::core::arch::naked_asm!(
                    "mov r1, r7",
                    "mov r0, sp",
                    "eor r2, lr, lr, lsl #6",
                    "and r3, r2, #0x64",
                    "cmp r3, #0x20",
                    "beq {hit}",
                    "mrs r0, psp",
                    "and r3, r2, #0x6C",
                    "cmp r3, #0x2C",
                    "beq {hit}",
                    "tst r2, #0x40",
                    "bne 2f",
                    "and r3, r2, #0xC",
                    "cmp r3, #0xC",
                    "it ne",
                    "movne r0, sp",
                    "tst r2, #0x20",
                    "bne {hit}",
                    "ldr r1, [r0, #20]",
                    "adds r0, #40",
                    "b {hit}",
                    "2: movw r0, :lower16:{out_of_sight}",
                    "movt r0, :upper16:{out_of_sight}",
                    "movs r1, #0",
                    "b {hit}",
                    hit = sym hit,
                    out_of_sight = sym OUT_OF_SIGHT,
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
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn hit_from_frame(&self, frame: *const [usize; 8], frame_pointer: usize) {
        // SAFETY: the caller vouched for it. Floating-point state lies above these words.
        let frame = unsafe { &*frame };
        self.hit_at(frame[6], move || Interrupted { pc: frame[6], link: frame[5], frame_pointer });
    }
}
