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
#[cfg(test)]
mod testing;
#[cfg(feature = "alloc")]
mod writer;

pub use cci_log::{CciLog, CciLogError};
pub use drain::Drain;
pub use memory::TargetMemory;
pub use reader::{ReadError, RingReader};
pub use ring::{Exclusive, Keep, Options, Recorder, Ring, TrackError, exclusively, this_core};
#[cfg(feature = "alloc")]
pub use writer::{Reading, SourceId, WriteError, Writer};

/// The writers of each kind of source, on which `pmu-profile` is built, and a drain's reader.
pub mod track {
    pub use crate::drain::{Goal, Piece, Pieces};
    pub use crate::ring::{
        Call, CallCount, Counted, HitTrack, MAX_NAME_BYTES, SampleTrack, Setup, SpanTrack, Stage,
        Verdict,
    };
}

/// False with the `off` feature, which turns all recording into nothing, unless `on` overrides it.
pub const ENABLED: bool = cfg!(feature = "on") || !cfg!(feature = "off");
