#![doc = include_str!("../README.md")]

mod error;
mod event;
pub mod events;
mod groups;
pub mod kernel;
mod names;
mod page;
mod placement;
mod pmu;
pub mod recording;
mod system;
mod watch;

pub use error::OsError;
pub use event::Event;
pub use names::split_list;
pub use placement::{Support, Target};
pub use pmu::LinuxPmu;
pub use pmu_traits as traits;
pub use pmu_traits::TimedValue;
pub use pmu_traits::prelude::*;
pub use system::{Pmu, System};
pub use watch::Omission;
