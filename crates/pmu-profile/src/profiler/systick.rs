//! The Cortex-M system timer as a trigger.

use core::num::NonZeroU32;

use pmu_traits::driver::{counter_moves, read, write};
use pmu_traits::{
    Counted, Error, EventDescriptor, Mmio, OverflowTrigger, Reason, RegisterAccess, Unit,
};

const CSR: usize = 0x0;
const RVR: usize = 0x4;
const CVR: usize = 0x8;
/// ENABLE, TICKINT, and CLKSOURCE for the core's clock.
const CSR_RUNNING: u32 = 0b111;

/// SysTick, counting the core's clock. A jittered period makes it useless as an RTOS tick; where it
/// is one, implement [`OverflowTrigger`] for another timer, or use the PMU.
#[derive(Debug)]
pub struct SysTick<B = Mmio> {
    bus: B,
    hz: NonZeroU32,
}

impl SysTick {
    /// Where its registers are, for [`Mmio::new`].
    pub const BASE: usize = 0xE000_E010;
}

impl<B: RegisterAccess> SysTick<B> {
    /// The timer of a core that runs at `core_hz`. It writes nothing until a profiler starts it.
    pub fn new(bus: B, core_hz: NonZeroU32) -> Self {
        Self { bus, hz: core_hz }
    }

    /// Gives the back end back.
    pub fn free(self) -> B {
        self.bus
    }
}

impl<B: RegisterAccess> OverflowTrigger for SysTick<B> {
    type BusError = B::Error;

    fn counted(&self) -> Counted {
        let event = EventDescriptor { code: 0, name: Some("cycles"), unit: Unit::Cycles };
        Counted { device: "systick", event }
    }

    fn longest_period(&self) -> u32 {
        1 << 24
    }

    fn start(&mut self, period: u32) -> Result<(), Error<B::Error>> {
        let control = read(&mut self.bus, CSR)?;
        if control & 1 != 0 {
            return Err(Error::InvalidSetting {
                setting: "SysTick's control register",
                value: control,
                remedy: "the timer is in use; stop it first, or profile from another trigger",
            });
        }
        write(&mut self.bus, RVR, period.wrapping_sub(1))?;
        write(&mut self.bus, CVR, 0)?;
        write(&mut self.bus, CSR, CSR_RUNNING)?;
        if counter_moves(|| read(&mut self.bus, CVR))? {
            return Ok(());
        }
        write(&mut self.bus, CSR, 0).and(Err(Error::Unavailable(Reason::Silent)))
    }

    /// The timer has reloaded already, so this sets the period after the one that is running.
    #[inline]
    fn rearm(&mut self, period: u32) {
        // On a target it cannot fail, and the timer would only keep its last period.
        let _ = self.bus.write(RVR, period.wrapping_sub(1));
    }

    fn stop(&mut self) -> Result<(), Error<B::Error>> {
        let intact = read(&mut self.bus, CSR)? & CSR_RUNNING == CSR_RUNNING;
        write(&mut self.bus, CSR, 0)?;
        intact.then_some(()).ok_or(Error::Unavailable(Reason::StateLost))
    }

    fn hz(&self) -> Option<NonZeroU32> {
        Some(self.hz)
    }
}
