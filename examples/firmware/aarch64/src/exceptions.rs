//! Exception entry, masking, and a way down to EL0 and back.

use core::arch::{asm, naked_asm};

use aarch64_rt::{ExceptionHandlers, RegisterStateRef, exception_handlers};

/// SPSR for EL0, and for EL1 on its own stack, both with interrupts masked.
const SPSR_EL0: u64 = 0x3C0;
const SPSR_EL1: u64 = 0x3C5;

struct Exceptions;
exception_handlers!(Exceptions);

impl ExceptionHandlers for Exceptions {
    // aarch64-rt saves no SIMD registers, and compiled code copies structures through them.
    // SAFETY: it restores the stack and each register that it changes, and then returns.
    #[unsafe(naked)]
    extern "C" fn irq_current(_: RegisterStateRef) {
        naked_asm!(
            "str x30, [sp, #-16]!",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"str q\n, [sp, #-16]!",
            ".endr",
            "bl {dispatch}",
            ".irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0",
            r"ldr q\n, [sp], #16",
            ".endr",
            "ldr x30, [sp], #16",
            "ret",
            dispatch = sym crate::interrupts::dispatch,
        )
    }

    extern "C" fn sync_lower(mut state: RegisterStateRef) {
        const SVC: u64 = 0x15;
        let syndrome: u64;
        // SAFETY: reading ESR_EL1 has no effect.
        unsafe { asm!("mrs {}, ESR_EL1", out(reg) syndrome, options(nomem, nostack)) };
        assert_eq!(syndrome >> 26, SVC, "EL0 trapped at {:#x}", state.elr);
        // SAFETY: the only SVC is that of `run_at_el0`, which expects to carry on at EL1.
        unsafe { state.get_mut() }.spsr = SPSR_EL1;
    }
}

/// From EL1, runs `work` at EL0 and comes back. `work` cannot print or take a critical section.
pub fn run_at_el0<F: FnMut()>(mut work: F) {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    // The SVC returns with interrupts masked, and leaving the critical section undoes that.
    // SAFETY: this is a C call on a stack that starts far enough below ours to leave room for the
    // SVC's frame. With the MMU off, EL0 reaches the same memory.
    critical_section::with(|_| unsafe {
        asm!(
            "sub x3, sp, #4096",
            "msr SP_EL0, x3",
            "adr x3, 1f",
            "msr ELR_EL1, x3",
            "msr SPSR_EL1, x2",
            "eret",
            "1: blr x1",
            "svc #0",
            in("x0") &mut work,
            in("x1") call::<F>,
            in("x2") SPSR_EL0,
            clobber_abi("C"),
        );
    });
}

struct SingleCore;
critical_section::set_impl!(SingleCore);

// SAFETY: the examples run on one core, where masking interrupts excludes all other code.
unsafe impl critical_section::Impl for SingleCore {
    unsafe fn acquire() -> u64 {
        let masks;
        // SAFETY: masking interrupts is always sound.
        unsafe { asm!("mrs {}, DAIF", "msr DAIFSet, #2", out(reg) masks, options(nostack)) };
        masks
    }

    unsafe fn release(masks: u64) {
        // SAFETY: the caller passes what the matching `acquire` returned.
        unsafe { asm!("msr DAIF, {}", in(reg) masks, options(nostack)) };
    }
}
