#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod borrow;
mod compatibility;
mod counting;
mod device;
mod event;
pub mod events;
mod hooks;
mod identity;
mod listening;
mod options;
mod ordinal;
pub mod platform;
pub mod registers;
mod setup;
mod status;
mod summary;
mod usual;

pub use device::EthosU;
pub use event::{Event, Ports};
pub use identity::{Identity, Product};
pub use options::{AxiFilter, Channel, Lut, Route};
pub use pmu_traits::prelude::*;
pub use pmu_traits::{self as traits, CommandStream, Mmio, RegisterAccess, Sampled};
pub use registers::Register;
pub use status::Status;
pub use summary::{Summary, Traffic};
