//! The least firmware that drains a ring. It is measured beside `flash`, and not run.
#![no_std]
#![no_main]

use cortex_m_firmware as _;
use pmu_profile::{Drain, ring};
use semihosting as _;
use target_cost::{Discard, RamClock};

ring!(static RING: 1024 words);

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut drain = Drain::new(&RING.open(RamClock));
    loop {
        cortex_m::asm::wfi();
        let _ = drain.write_to(&mut Discard);
    }
}
