//! Where a program was, and how it got there.
#![allow(unsafe_code)]

use core::mem::MaybeUninit;
use core::ops::Range;

/// The registers of interrupted code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interrupted {
    /// Where it will resume: `ELR_ELx` on AArch64.
    pub pc: usize,
    /// Its link register: x30 on AArch64.
    pub link: usize,
    /// Its frame pointer: x29 on AArch64, r7 in Thumb code and r11 in A32 code.
    pub frame_pointer: usize,
}

impl Interrupted {
    /// The `pc` of Cortex-M code whose registers a handler in the other security state cannot see.
    pub const OTHER_SECURITY_STATE: usize = 0xFFFF_FFFE;

    /// The place of this call. On a host, only `pc` is known.
    #[inline(always)]
    pub fn here() -> Self {
        #[allow(unused_mut)]
        let mut here = Self::default();
        // SAFETY: each block only copies registers.
        #[allow(unused_unsafe)]
        unsafe {
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!(
                "adr {}, .", "mov {}, x29",
                out(reg) here.pc, out(reg) here.frame_pointer,
                options(nomem, nostack, preserves_flags),
            );
            #[cfg(all(target_arch = "arm", target_os = "none"))]
            {
                let (r7, r11, first, second): (usize, usize, usize, usize);
                core::arch::asm!(
                    "mov {}, r7", "mov {}, r11", "mov {}, pc", "mov {}, pc",
                    out(reg) r7, out(reg) r11, out(reg) first, out(reg) second,
                    options(nomem, nostack, preserves_flags),
                );
                // The PC reads two instructions ahead, and their length tells Thumb from A32.
                let length = second.wrapping_sub(first);
                here.pc = first.wrapping_sub(length.wrapping_mul(2));
                here.frame_pointer = if length == 2 { r7 } else { r11 };
            }
            #[cfg(target_arch = "x86_64")]
            core::arch::asm!("lea {}, [rip - 1]", out(reg) here.pc, options(nomem, nostack, preserves_flags));
        }
        here
    }
}

/// The memory that stacks lie in, and how far to follow them.
///
/// A frame record is the caller's frame pointer and then the return address. Rust keeps those on
/// Cortex-M; on AArch64, build with `-C force-frame-pointers=yes`.
#[derive(Clone, Debug)]
pub struct Stacks {
    memory: Range<usize>,
    pub(super) frames: usize,
}

impl Stacks {
    /// The most frames that a hit can have.
    pub const MOST_FRAMES: usize = 64;

    /// Follows up to `frames` frames, and no more than 64, while they lie in `memory`.
    ///
    /// # Safety
    ///
    /// Every word of `memory` can be read at any time by the profiler's handler, without a fault or
    /// a side effect. It must have no guard page or guard region inside.
    pub const unsafe fn in_memory(memory: Range<usize>, frames: usize) -> Self {
        Self { memory, frames: if frames < Self::MOST_FRAMES { frames } else { Self::MOST_FRAMES } }
    }

    /// Gives the return addresses above `frame_pointer`, innermost first, and whether there were
    /// more. A record that is misaligned, outside the memory or not above the last ends the walk,
    /// so a corrupt chain can neither fault nor loop.
    #[inline(always)]
    pub(super) fn walk<'a>(
        &self,
        mut frame_pointer: usize,
        buffer: &'a mut [MaybeUninit<usize>; Self::MOST_FRAMES],
    ) -> (&'a [usize], bool) {
        const RECORD: usize = 2 * size_of::<usize>();
        // On Cortex-M, such a return address marks an exception's frame, whose caller is unknown.
        const EXCEPTION_RETURN: usize =
            if cfg!(target_arch = "arm") { 0xFF00_0000 } else { usize::MAX };
        /// No code lies this near above a record. Start-up code such as aarch64-rt's leaves the top
        /// of the stack in the link register, and the first function then stores that.
        const OWN_STACK: usize = 256;

        let Some(last) = self.memory.end.checked_sub(RECORD) else { return (&[], false) };
        let (mut floor, mut found, mut truncated) = (self.memory.start.max(1), 0, false);
        let most = self.frames.min(Self::MOST_FRAMES);
        while (floor..=last).contains(&frame_pointer)
            && frame_pointer.is_multiple_of(align_of::<usize>())
        {
            let record = core::ptr::with_exposed_provenance::<usize>(frame_pointer);
            // SAFETY: both words are aligned and inside the memory that `in_memory`'s caller
            // vouched for. The reads are volatile, so the compiler assumes nothing about them.
            let (caller, return_address) =
                unsafe { (record.read_volatile(), record.add(1).read_volatile()) };
            let is_stack_top =
                caller < frame_pointer && return_address.wrapping_sub(frame_pointer) <= OWN_STACK;
            if !(1..EXCEPTION_RETURN).contains(&return_address) || is_stack_top {
                break;
            }
            let Some(place) = buffer.get_mut(found).filter(|_| found < most) else {
                truncated = true;
                break;
            };
            place.write(return_address);
            found += 1;
            (floor, frame_pointer) = (frame_pointer + RECORD, caller);
        }
        // SAFETY: the first `found` places have been written.
        (unsafe { core::slice::from_raw_parts(buffer.as_ptr().cast(), found) }, truncated)
    }
}
