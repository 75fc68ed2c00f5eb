//! Board support for the Cortex-M55 of Corstone-300, as on QEMU's `mps3-an547`.
#![no_std]

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;

/// The frequency of the core, and of SysTick.
pub const CORE_HZ: u32 = 32_000_000;

/// Starts SysTick, counting down from `period` less one.
pub fn start_systick(systick: &mut SYST, period: u32) {
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(period - 1);
    systick.clear_current();
    systick.enable_counter();
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc());
}
