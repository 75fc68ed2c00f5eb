//! A Secure profiler beside Non-secure code: `cargo xtask qemu cortex-m`.
#![no_std]
#![no_main]

use core::arch::{asm, naked_asm};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortex_m_firmware::systick_trigger;
use ethosu_pmu::{Count, Mmio, RegisterAccess};
use pmu_profile::capture::Exclusive;
use pmu_profile::capture::record::ProfileRecord;
use pmu_profile::{Interrupted, Period, Profiler, Sink, SysTick, profiler_handler};
use semihosting::println;

const ICSR: usize = 0xD04;
const VTOR: usize = 0xD08;
const SHPR3: usize = 0xD20;
const SAU_CTRL: usize = 0xDD0;
const SAU_RBAR: usize = 0xDDC;
const SAU_RLAR: usize = 0xDE0;
/// From a Secure register to its Non-secure twin.
const NON_SECURE: usize = 0x2_0000;
const PEND_SYSTICK: u32 = 1 << 26;
const PEND_PENDSV: u32 = 1 << 28;

/// All of the Non-secure world: its vector table, its code and its stack.
#[repr(C, align(1024))]
struct World([AtomicUsize; 256]);

static WORLD: World = World([const { AtomicUsize::new(0) }; 256]);
static PC: AtomicUsize = AtomicUsize::new(0);
static FRAME_POINTER: AtomicUsize = AtomicUsize::new(0);
static PROFILER: Profiler<SysTick, LastHit> = Profiler::new();
static TICKS: AtomicUsize = AtomicUsize::new(0);
profiler_handler!(SysTick => PROFILER; then || TICKS.fetch_add(1, Relaxed));

struct LastHit;

impl Sink for LastHit {
    fn open(&mut self, _: &ProfileRecord<'_>) {}

    fn hit(
        &mut self,
        _: Exclusive<'_>,
        pc: usize,
        _: Option<Count>,
        place: impl FnOnce() -> Interrupted,
    ) {
        PC.store(pc, Relaxed);
        FRAME_POINTER.store(place().frame_pointer, Relaxed);
    }

    fn close(&mut self, _: bool) {}
}

fn set(register: usize, value: u32) {
    // SAFETY: this is the system control space, and this image is all that runs.
    let Ok(()) = unsafe { Mmio::new(0xE000_E000) }.write(register, value);
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// Gives the address of a Non-secure function that spins for as long as its argument says.
fn make_world() -> usize {
    let base = WORLD.0.as_ptr().addr();
    let (spin, handler) = (base + 4 * 16, base + 4 * 17);
    // `subs r0, #1` and `bne` to it; then `bx lr`, which is also the whole of PendSV's handler.
    WORLD.0[16].store(0xD1FD_3801, Relaxed);
    WORLD.0[17].store(0x4770, Relaxed);
    WORLD.0[14].store(handler | 1, Relaxed);
    set(SAU_RBAR, base as u32);
    set(SAU_RLAR, (base + size_of::<World>() - 32) as u32 | 1);
    set(SAU_CTRL, 1);
    set(NON_SECURE + VTOR, base as u32);
    // SAFETY: nothing uses the Non-secure stack yet.
    unsafe { asm!("msr msp_ns, {}", in(reg) base + size_of::<World>()) };
    spin
}

// SAFETY: it keeps to the C convention, as does the code that it calls.
#[unsafe(naked)]
unsafe extern "C" fn call_non_secure(argument: u32, function: usize) {
    naked_asm!("push {{r7, lr}}", "blxns r1", "pop {{r7, pc}}")
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let spin = make_world();
    PROFILER.start(systick_trigger(), Period::exactly(10_000), LastHit).unwrap();
    // SAFETY: it changes only its argument and the flags.
    unsafe { call_non_secure(1_000_000, spin) };
    println!("Non-secure code is charged to {:#x}", PC.load(Relaxed));
    assert_eq!(PC.load(Relaxed), Interrupted::OTHER_SECURITY_STATE);
    // Two million instructions take 64,000 of SysTick's cycles.
    assert_eq!(TICKS.load(Relaxed), 6);

    // The Non-secure PendSV comes first, and SysTick follows it without a return to this code.
    set(SHPR3, 0xE0 << 24);
    cortex_m::interrupt::disable();
    set(ICSR, PEND_SYSTICK);
    set(NON_SECURE + ICSR, PEND_PENDSV);
    // SAFETY: this ends the masking above.
    unsafe { cortex_m::interrupt::enable() };
    cortex_m::asm::isb();
    let (here, pc) = (Interrupted::here(), PC.load(Relaxed));
    println!("After a Non-secure handler, code near {:#x} is charged to {pc:#x}", here.pc);
    assert!(here.pc.abs_diff(pc) < 32 && here.frame_pointer == FRAME_POINTER.load(Relaxed));
    semihosting::process::exit(0)
}
