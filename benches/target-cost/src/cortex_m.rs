//! Timing by SysTick, the use of stack, and an NPU made of RAM.

use cortex_m::peripheral::SYST;
use cortex_m_firmware::{CORE_HZ, start_systick};
use ethosu_pmu::events::CYCLE;
use ethosu_pmu::{Counters, EthosU, Event, Mmio, Shared};
use semihosting::println;

use crate::{CALLS, RamDevice, U55_EVENTS, repeat};

const SYSTICK_PERIOD: u32 = 1 << 24;

/// The registers of the NPU. RAM does not count by itself.
pub static NPU: RamDevice<0x800> = RamDevice::new();

/// Starts the clock that [`report`] reads.
pub fn start_timing() {
    start_systick(&mut cortex_m::Peripherals::take().unwrap().SYST, SYSTICK_PERIOD);
}

/// Prints the mean instructions in `call`. Each takes one nanosecond.
pub fn report(key: &str, call: impl FnMut()) {
    report_above(key, || (), call);
}

/// The same, less the instructions in `baseline`.
pub fn report_above(key: &str, baseline: impl FnMut(), call: impl FnMut()) {
    let extra = instructions(|| repeat(call)) - instructions(|| repeat(baseline));
    println!("{key} {:.2}", extra / f64::from(CALLS));
}

/// The instructions in `work`, to within one tick of SysTick.
pub fn instructions(work: impl FnOnce()) -> f64 {
    let start = SYST::get_current();
    work();
    let ticks = start.wrapping_sub(SYST::get_current()) % SYSTICK_PERIOD;
    f64::from(ticks) * 1e9 / f64::from(CORE_HZ)
}

/// Prints how far below the caller's stack `work` writes, with any exceptions that it takes.
#[inline(never)]
pub fn report_stack<R>(key: &str, work: impl FnOnce() -> R) -> R {
    const PAINT: u32 = 0xC5C5_C5C5;
    const DEPTH: usize = 32 * 1024;
    #[inline(never)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    let top = cortex_m::register::msp::read() as usize;
    let word = core::ptr::with_exposed_provenance_mut::<u32>;
    let mut lowest = top;
    while lowest > top - DEPTH {
        lowest -= 4;
        // SAFETY: nothing lives below the stack pointer, and no interrupt is enabled.
        unsafe { word(lowest).write_volatile(PAINT) };
    }
    let output = apart(work);
    // SAFETY: as above.
    while lowest < top && unsafe { word(lowest).read_volatile() } == PAINT {
        lowest += 4;
    }
    assert!(lowest > top - DEPTH, "{key} is more than was painted");
    println!("{key} {}", top - lowest);
    output
}

/// Cycles, and then an event for each counter of a U55.
pub const CYCLES_AND_EVENTS: [Event; 5] = {
    let [first, second, third, fourth] = U55_EVENTS;
    [CYCLE, first, second, third, fourth]
};

/// Starts `shared` on [`ram_u55`].
pub fn start_shared(shared: &Shared<EthosU<Mmio>, 5>) {
    let npu = EthosU::probe(ram_u55()).unwrap();
    shared.start(Counters::new(npu, CYCLES_AND_EVENTS).unwrap()).unwrap();
    // RAM does not count by itself, and a PMU that has never counted is reported as silent.
    NPU.set(0x1A0, 1);
}

/// Makes [`NPU`] an Ethos-U55.
pub fn ram_u55() -> Mmio {
    ram_npu(0x1010_4201, 0x1807, 0x180, 0x2000)
}

/// Makes [`NPU`] an Ethos-U85.
pub fn ram_u85() -> Mmio {
    ram_npu(0x2000_7001, 0x2000_0118, 0x1180, 0x4000)
}

fn ram_npu(id: u32, config: u32, pmcr_offset: usize, pmcr: u32) -> Mmio {
    NPU.set(0x000, id);
    NPU.set(0x028, config);
    NPU.set(pmcr_offset, pmcr);
    // SAFETY: the block is as large as an NPU, and is only accessed through cells.
    unsafe { Mmio::new(NPU.base()) }
}
