//! Cortex-M: the Armv8.1-M [`Pmu`] of the Cortex-M52, M55 and M85, and the [`Dwt`] cycle counter
//! of the Cortex-M3, M4, M7 and M33 as well.
//!
//! Both take the private peripheral bus, which starts at [`BASE`] and needs privilege. Neither writes
//! or stops a cycle counter that it found running: an RTOS may keep time by it.

mod block;
mod borrow;
mod bracket;
pub mod cores;
mod counting;
mod cycles;
mod dwt;
pub mod events;
mod pmu;
mod register_access;
pub mod registers;
mod selections;
mod systick;
mod trigger;

pub use dwt::Dwt;
pub use pmu::Pmu;
pub use register_access::{DwtRegisters, PmuRegisters};
pub use systick::{Pauses, SysTickClock};
pub use trigger::PmuTrigger;

/// Something that a Cortex-M counts: a constant from [`events`] or [`cores`], or `Event::raw`.
pub type Event = crate::CpuEvent<crate::CortexMEvents>;

/// A type of Cortex-M core and its events.
pub type Core = crate::CoreTable<crate::CortexMEvents>;

/// The address of the private peripheral bus, for [`Mmio::new`](crate::Mmio::new). The drivers
/// reach the DWT at offset 0x1000, the PMU at 0x3000, and CPUID, DFSR and DEMCR from 0xED00.
#[cfg(not(pmu_bench_rig))]
pub const BASE: usize = 0xE000_0000;
/// QEMU has no DWT or PMU, so the benchmarks of the C library have a model at this address.
#[cfg(pmu_bench_rig)]
pub const BASE: usize = 0xF000_0000;

/// The device of a [`Pmu`], as in a capture.
pub const PMU_DEVICE: &str = "armv8.1-m";

/// The device of a [`Dwt`], as in a capture.
pub const DWT_DEVICE: &str = "dwt";

type BusResult<T, B> = Result<T, crate::Error<<B as crate::RegisterAccess>::Error>>;
