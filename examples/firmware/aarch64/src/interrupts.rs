//! The board's GICv2 and the virtual timer, as far as the examples need them.

use core::arch::asm;
use core::cell::Cell;

use aarch64_rt::RegisterStateRef;
use armv8_pmu::traits::{Mmio, RegisterAccess};
use critical_section::Mutex;
use pmu_profile::Interrupted;

const GIC: usize = 0x0800_0000;
const GICD_CTLR: usize = 0x0_0000;
const GICD_ISENABLER: usize = 0x0_0100;
const GICD_ICENABLER: usize = 0x0_0180;
const GICC_CTLR: usize = 0x1_0000;
const GICC_PMR: usize = 0x1_0004;
const GICC_IAR: usize = 0x1_000C;
const GICC_EOIR: usize = 0x1_0010;

/// An interrupt of this core, by its INTID.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interrupt {
    /// A counter overflowed.
    Pmu = 23,
    /// The virtual timer expired.
    Timer = 27,
}

type Handler = Mutex<Cell<fn()>>;
static PMU_HANDLER: Handler = Mutex::new(Cell::new(|| ()));
static TIMER_HANDLER: Handler = Mutex::new(Cell::new(|| ()));
static INTERRUPTED: Mutex<Cell<Interrupted>> =
    Mutex::new(Cell::new(Interrupted { pc: 0, link: 0, frame_pointer: 0 }));
static TIMER_PERIOD: Mutex<Cell<u64>> = Mutex::new(Cell::new(0));

fn gic() -> Mmio {
    // SAFETY: this is the board's GIC, and nothing else drives it.
    unsafe { Mmio::new(GIC) }
}

/// Sets the core up, at whichever level it started. Call it first.
///
/// At EL3 this also says that lower levels are AArch64 (SCR_EL3.RW), without which QEMU ignores
/// the filter bit that selects EL3.
pub fn init() {
    // SAFETY: this routes IRQs to the present level (HCR_EL2.IMO or SCR_EL3.IRQ) and unmasks them.
    // The vectors are in place, and no source is enabled yet.
    unsafe {
        asm!(
            "mrs {r}, CurrentEL",
            "cmp {r}, #8",
            "b.lo 2f",
            "b.hi 1f",
            "mrs {r}, HCR_EL2",
            "orr {r}, {r}, #0x10",
            "msr HCR_EL2, {r}",
            "b 2f",
            "1: mrs {r}, S3_6_C1_C1_0",
            "orr {r}, {r}, #0x2",
            "orr {r}, {r}, #0x400",
            "msr S3_6_C1_C1_0, {r}",
            "2: isb",
            "msr DAIFClr, #2",
            r = out(reg) _,
            options(nostack),
        );
    }
}

/// Calls `handler` on each `interrupt`, at the present exception level.
pub fn on_interrupt(interrupt: Interrupt, handler: fn()) {
    let slot = if interrupt == Interrupt::Pmu { &PMU_HANDLER } else { &TIMER_HANDLER };
    critical_section::with(|section| slot.borrow(section).set(handler));
    let enable = 1 << interrupt as u32;
    for (register, value) in
        [(GICD_CTLR, 1), (GICD_ISENABLER, enable), (GICC_PMR, 0xFF), (GICC_CTLR, 1)]
    {
        let Ok(()) = gic().write(register, value);
    }
}

/// Calls `handler` once in each `ticks` of the generic timer.
pub fn every(ticks: u64, handler: fn()) {
    critical_section::with(|section| TIMER_PERIOD.borrow(section).set(ticks));
    arm_timer(ticks);
    on_interrupt(Interrupt::Timer, handler);
}

/// Stops both interrupts.
pub fn stop_interrupts() {
    let Ok(()) = gic().write(GICD_ICENABLER, u32::MAX);
}

fn arm_timer(ticks: u64) {
    // SAFETY: nothing else uses the virtual timer.
    unsafe {
        asm!("msr CNTV_TVAL_EL0, {}", "msr CNTV_CTL_EL0, {}", "isb", in(reg) ticks, in(reg) 1u64);
    }
}

/// Where the interrupt that is being handled came in.
pub fn interrupted() -> Interrupted {
    critical_section::with(|section| INTERRUPTED.borrow(section).get())
}

pub(crate) extern "C" fn dispatch(state: RegisterStateRef) {
    // aarch64-rt calls x30 `sp`.
    let place =
        Interrupted { pc: state.elr, link: state.sp as usize, frame_pointer: state.fp as usize };
    critical_section::with(|section| INTERRUPTED.borrow(section).set(place));
    let Ok(id) = gic().read(GICC_IAR);
    if id == Interrupt::Pmu as u32 {
        critical_section::with(|section| PMU_HANDLER.borrow(section).get())();
    } else if id == Interrupt::Timer as u32 {
        arm_timer(critical_section::with(|section| TIMER_PERIOD.borrow(section).get()));
        critical_section::with(|section| TIMER_HANDLER.borrow(section).get())();
    }
    let Ok(()) = gic().write(GICC_EOIR, id);
}
