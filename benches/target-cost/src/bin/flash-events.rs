//! Firmware that prints the counts of a common event and a core's own. It is searched for the names
//! of other events, and is not run. With the `lookup` feature it also finds an event by name.
#![no_std]
#![no_main]

use core::num::NonZeroU32;

use armv8_pmu::cortex_m::cores::cortex_m55::{MVE_INST_RETIRED, PF_LINEFILL};
use armv8_pmu::cortex_m::{BASE, Pmu};
use armv8_pmu::{Error, Mmio, PmuCounters, Timing};
use cortex_m_firmware::{CORE_HZ, SystemCounter};
use semihosting::println;

#[cortex_m_rt::entry]
fn main() -> ! {
    semihosting::process::exit(measure().is_err().into())
}

fn measure() -> Result<(), Error> {
    let timing = Timing {
        clock: SystemCounter::start(),
        max_core_hz: const { NonZeroU32::new(CORE_HZ).unwrap() },
    };
    // SAFETY: this is the private peripheral bus, and nothing else drives the PMU.
    let mut pmu = Pmu::probe(unsafe { Mmio::new(BASE) }, timing)?;
    let mut events = [MVE_INST_RETIRED, PF_LINEFILL];
    if cfg!(feature = "lookup") {
        let core = armv8_pmu::cortex_m::Core::from_cpuid(pmu.cpuid());
        let typed = core::hint::black_box("stall");
        events[0] = core.and_then(|core| core.event_named(typed)).unwrap_or(events[0]);
    }
    println!("{}", pmu.count(events)?.measure(cortex_m::asm::nop)?.1);
    Ok(())
}
