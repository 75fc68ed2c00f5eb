//! Board support for the Cortex-M55 of Corstone-300, as on QEMU's `mps3-an547`.
#![no_std]

use core::num::NonZeroU32;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::scb::SystemHandler;
use cortex_m::peripheral::syst::SystClkSource;
use ethosu_pmu::Clock;

/// The frequency of the core, and of SysTick.
pub const CORE_HZ: u32 = 32_000_000;

/// Starts SysTick, counting down from `period` less one.
pub fn start_systick(systick: &mut SYST, period: u32) {
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(period - 1);
    systick.clear_current();
    systick.enable_counter();
}

/// Starts a SysTick interrupt in each millisecond, which preempts PendSV. Its handler must call
/// [`Ticks::advance`].
pub fn start_ticking() {
    let mut core = cortex_m::Peripherals::take().expect("it is called once");
    // SAFETY: no critical section here depends on priorities.
    unsafe { core.SCB.set_priority(SystemHandler::PendSV, 0xE0) };
    start_systick(&mut core.SYST, CORE_HZ / 1000);
    core.SYST.enable_interrupt();
}

/// Milliseconds since [`start_ticking`], for up to 49 days.
#[derive(Clone, Copy)]
pub struct Ticks;

static TICKS: AtomicU32 = AtomicU32::new(0);

impl Ticks {
    /// Counts a tick, and returns the new count.
    pub fn advance() -> u32 {
        TICKS.fetch_add(1, Relaxed) + 1
    }
}

impl Clock for Ticks {
    fn now(&mut self) -> u64 {
        TICKS.load(Relaxed).into()
    }

    fn hz(&self) -> NonZeroU32 {
        const { NonZeroU32::new(1000).unwrap() }
    }
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc());
}
