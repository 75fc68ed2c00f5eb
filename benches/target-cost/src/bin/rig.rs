//! Runs an image of `calls/` or benches/c/calls.c, with pmu-mock's models as its devices.
//!
//! The devices lie at addresses where QEMU has nothing, so each access faults, and the handler plays
//! it on a model. The image thus runs its real loads and stores, and sees counters that count.
//! `cargo xtask bench` traces the image and [`mark`], and nothing else of this program.
#![no_std]
#![no_main]

use core::arch::naked_asm;
use core::ffi::{c_char, c_void};

use cortex_m::peripheral::SCB;
use pmu_mock::{Action, CortexMModel, EthosUModel};
use pmu_traits::RegisterAccess;

include!("../../calls/src/interface.rs");

/// Where calls/link/link.x puts the image's `RIG`, and the address of its entry point.
const RIG: *mut Rig = 0x2120_0000 as _;
const ENTRY: *const extern "C" fn() -> bool = 0x2100_0000 as _;
/// The DWT's cycle counter, and the PMU's view of it.
const CYCLE_COUNTERS: [usize; 2] = [CPU_BASE + 0x1004, CPU_BASE + 0x307C];

static CPU: CortexMModel = CortexMModel::m55();
static NPU: EthosUModel = EthosUModel::u55();

/// What xtask/src/bench/trace.rs learns from a call of [`mark`].
#[repr(u32)]
enum Mark {
    Call,
    Return,
    Access,
    CyclesRead,
    Figure,
}

/// The trace shows the arguments, in r0 to r2.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn mark(kind: Mark, key: *const c_char, value: u32) {
    naked_asm!("bx lr")
}

#[cortex_m_rt::entry]
fn main() -> ! {
    start_stream();
    // SAFETY: QEMU has loaded the image, whose layout has these two addresses.
    let entry = unsafe {
        RIG.write(Rig { time: 0, trace, report, work, start_stream });
        ENTRY.read()
    };
    assert!(entry(), "the image's set-up, or its check of the counts, failed");
    semihosting::process::exit(0)
}

extern "C" fn trace(key: *const c_char, call: extern "C" fn(*mut c_void), argument: *mut c_void) {
    mark(Mark::Call, key, 0);
    call(argument);
    mark(Mark::Return, key, 0);
}

extern "C" fn report(key: *const c_char, value: u32) {
    mark(Mark::Figure, key, value);
}

extern "C" fn work() {
    pass(1000);
}

extern "C" fn start_stream() {
    const CMD: usize = 0x008;
    NPU.apply(Action::Reset);
    // Arm's driver keeps the NPU's clock and power on.
    NPU.poke(CMD, 0);
    NPU.start_inference(0x1_0000, 4096, 2_000_000);
}

/// Every event happens in each of the `cycles`.
fn pass(cycles: u64) {
    CPU.apply(Action::Burst(cycles));
    NPU.apply(Action::Burst(cycles));
    // SAFETY: `main` has written it, and the image does not run meanwhile.
    unsafe { (*RIG).time += cycles };
}

/// The interrupted code's registers, as [`HardFault`] and the exception entry stack them.
#[repr(C)]
struct Frame {
    r4_to_r11: [u32; 8],
    _padding_and_exception_return: [u32; 2],
    r0_to_r3: [u32; 4],
    r12: u32,
    lr: u32,
    pc: *const u16,
    xpsr: u32,
}

impl Frame {
    fn register(&mut self, number: u16) -> &mut u32 {
        match usize::from(number) {
            low @ 0..4 => &mut self.r0_to_r3[low],
            high @ 4..12 => &mut self.r4_to_r11[high - 4],
            12 => &mut self.r12,
            _ => &mut self.lr,
        }
    }

    /// Moves past an instruction, which may be in an IT block.
    fn skip(&mut self, halfwords: usize) {
        self.pc = self.pc.wrapping_add(halfwords);
        let state = self.xpsr >> 25 & 0x03 | self.xpsr >> 8 & 0xFC;
        let next = if state & 7 == 0 { 0 } else { state & 0xE0 | state << 1 & 0x1F };
        self.xpsr = self.xpsr & !0x0600_FC00 | (next & 0x03) << 25 | (next & 0xFC) << 8;
    }
}

/// A bus fault becomes a HardFault, which masking interrupts does not hold off.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn HardFault() {
    naked_asm!("push {{r4-r12, lr}}", "mov r0, sp", "bl {}", "pop {{r4-r12, pc}}", sym play_access)
}

/// Completes the LDR or STR that faulted. It takes one cycle.
extern "C" fn play_access(frame: &mut Frame) {
    const PRECISE_BUS_FAULT: u32 = 0x8200;
    // SAFETY: only this handler uses the fault registers, and `pc` is that of an instruction.
    let (cause, address, first, second) = unsafe {
        let control = &*SCB::PTR;
        let (cause, address) = (control.cfsr.read(), control.bfar.read() as usize);
        control.cfsr.write(cause);
        (cause, address, frame.pc.read(), frame.pc.add(1).read())
    };
    assert!(cause == PRECISE_BUS_FAULT, "fault {cause:#x} at {:p}", frame.pc);
    let (halfwords, is_load, data) = match first {
        0x5000..0x5200 | 0x5800..0x5A00 | 0x6000..0x7000 => (1, first & 0x800 != 0, first & 7),
        0xF840..0xF860 | 0xF8C0..0xF8E0 => (2, first & 0x10 != 0, second >> 12),
        _ => panic!("the access at {:p} is not of one word", frame.pc),
    };
    pass(1);
    let kind =
        if is_load && CYCLE_COUNTERS.contains(&address) { Mark::CyclesRead } else { Mark::Access };
    mark(kind, core::ptr::null(), 0);
    let data = frame.register(data);
    let played = match (address.checked_sub(NPU_BASE), is_load) {
        (Some(offset), true) => NPU.bus().read(offset).map(|word| *data = word),
        (Some(offset), false) => NPU.bus().write(offset, *data),
        (None, true) => CPU.bus().read(address.wrapping_sub(CPU_BASE)).map(|word| *data = word),
        (None, false) => CPU.bus().write(address.wrapping_sub(CPU_BASE), *data),
    };
    assert!(played.is_ok(), "{played:?} for {address:#x} at {:p}", frame.pc);
    let writes_back = matches!(first, 0xF840..0xF860) && second & 0x900 == 0x900;
    if writes_back {
        let (base, step) = (frame.register(first & 0xF), i32::from(second & 0xFF));
        *base = base.wrapping_add_signed(if second & 0x200 != 0 { step } else { -step });
    }
    frame.skip(halfwords);
}
