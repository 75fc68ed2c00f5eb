#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod cci_log;
mod event_recorder;
mod multiplex;
mod regions;
mod sampler;
mod tap;

pub use cci_log::{CciLog, CciLogError};
pub use event_recorder::EventRecorderSampler;
pub use multiplex::{Multiplexer, RepeatError, measure_repeated};
pub use pmu_capture::{self as capture, Drain, ENABLED, Keep, Options, Recorder, Ring, ring};
pub use regions::{PinnedRegion, Region, RegionCounts, RegionStatus, Regions};
pub use sampler::{Sampler, SamplerError};
pub use tap::Tap;

#[cfg(all(doctest, not(feature = "off")))]
#[doc = include_str!("../../../docs/regions.md")]
struct RegionsPage;

#[cfg(all(doctest, not(feature = "off")))]
#[doc = include_str!("../../../docs/sampling.md")]
struct SamplingPage;
