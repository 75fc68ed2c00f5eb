//! The least firmware that samples an NPU. Built with and without the `monitor` feature, its two
//! sizes differ by what set-up and sampling cost in flash. It is measured and not run.
#![no_std]
#![no_main]

use cortex_m::asm::wfi;
use cortex_m_firmware as _;
use semihosting as _;

#[cortex_m_rt::entry]
fn main() -> ! {
    #[cfg(feature = "monitor")]
    monitor::run();
    loop {
        wfi();
    }
}

#[cfg(feature = "monitor")]
mod monitor {
    use ethosu_pmu::{EthosU, Mmio, platform};
    use pmu_profile::{Sampler, ring};
    use target_cost::{RamClock, U55_EVENTS};

    ring!(static RING: 1024 words);

    pub fn run() -> Option<()> {
        // SAFETY: this is the NPU's address on Corstone-300, and nothing else drives it.
        let npu = EthosU::probe(unsafe { Mmio::new(platform::CORSTONE_300_SECURE) }).ok()?;
        let mut sampler = Sampler::new(npu, U55_EVENTS, RING.open(RamClock)).ok()?;
        let running = sampler.start().is_ok();
        loop {
            super::wfi();
            if running {
                sampler.sample();
            }
        }
    }
}
