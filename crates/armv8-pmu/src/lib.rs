#![doc = include_str!("../README.md")]
#![no_std]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod event;
pub mod events;
mod pmuv3;

pub use event::Event;
pub use pmu_traits as traits;
pub use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
pub use pmu_traits::prelude::*;
pub use pmuv3::{
    CoreId, El0Access, El0Grant, Features, Level, Levels, PmuV3, PmuV3Trigger, SavedState, Support,
    Version,
};
#[cfg(target_arch = "aarch64")]
pub use pmuv3::{GenericTimer, ThisCore};
