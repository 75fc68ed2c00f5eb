//! Timing by SysTick, and an NPU made of RAM.

use cortex_m::peripheral::SYST;
use cortex_m_firmware::{CORE_HZ, start_systick};
use ethosu_pmu::Mmio;
use semihosting::println;

use crate::{CALLS, RamDevice, repeat};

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
    fn ticks(work: impl FnOnce()) -> u32 {
        let start = SYST::get_current();
        work();
        start.wrapping_sub(SYST::get_current()) % SYSTICK_PERIOD
    }
    let extra = ticks(|| repeat(call)) - ticks(|| repeat(baseline));
    println!("{key} {:.2}", f64::from(extra) * 1e9 / f64::from(CORE_HZ) / f64::from(CALLS));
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
