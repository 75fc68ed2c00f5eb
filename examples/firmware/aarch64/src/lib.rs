//! Board support for QEMU's `virt` machine, at whichever exception level it starts.
#![no_std]

mod exceptions;
mod interrupts;

pub use exceptions::run_at_el0;
pub use interrupts::{Interrupt, every, init, interrupted, on_interrupt, stop_interrupts};
pub use workload::spin;

use armv8_pmu::{PmuV3, ThisCore};

/// This core's PMU.
pub fn probe_pmu() -> PmuV3<ThisCore> {
    // SAFETY: there is no operating system, and each example uses one handle at a time.
    let core = unsafe { ThisCore::claim() };
    PmuV3::probe(core).expect("QEMU's CPUs have a PMUv3")
}
