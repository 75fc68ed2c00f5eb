#![doc = include_str!("../README.md")]
#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)
)]

#[cfg(any(test, feature = "alloc"))]
extern crate alloc;

#[cfg(feature = "alloc")]
pub mod decode;
mod drain;
pub mod event_recorder;
pub mod format;
mod memory;
mod reader;
pub mod record;
mod ring;
#[cfg(feature = "alloc")]
mod writer;

pub use drain::Drain;
pub use memory::TargetMemory;
pub use reader::{ReadError, RingReader};
#[doc(hidden)]
pub use ring::{Attempt, HitTrack, Seen, Track, Unpublished};
pub use ring::{Exclusive, Keep, Options, Recorder, Ring, TrackError, exclusively};
#[cfg(feature = "alloc")]
pub use writer::{Reading, SourceId, WriteError, Writer};

/// False with the `off` feature, which turns all recording into nothing.
pub const ENABLED: bool = !cfg!(feature = "off");
