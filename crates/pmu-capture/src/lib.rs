#![doc = include_str!("../README.md")]
#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

#[cfg(any(test, feature = "alloc"))]
extern crate alloc;

mod cci_log;
#[cfg(feature = "alloc")]
pub mod decode;
mod drain;
pub mod event_recorder;
pub mod format;
pub mod histogram_layout;
mod memory;
mod reader;
pub mod record;
mod ring;

pub use cci_log::{CciLog, CciLogError};
pub use drain::Drain;
pub use memory::TargetMemory;
pub use reader::{ReadError, RingReader};
#[doc(hidden)]
pub use ring::{Attempt, HitTrack, Seen, Track, Unpublished};
pub use ring::{Exclusive, Keep, Options, Recorder, Ring, TrackError, exclusively};

/// False with the `off` feature, which turns all recording into nothing.
pub const ENABLED: bool = !cfg!(feature = "off");
