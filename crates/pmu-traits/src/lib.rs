#![doc = include_str!("../README.md")]
#![no_std]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

pub mod access;
mod borrow;
mod calibration;
mod clock;
mod count;
mod counter;
mod counters;
mod counts;
pub mod driver;
mod error;
mod event;
pub mod judge;
mod kind;
#[doc(hidden)]
pub mod lap;
mod ledger;
mod maybe;
mod pmu;
mod selection;
mod shared;
mod snapshot;
mod tally;
mod trigger;
pub mod wrap;

pub use access::{Mmio, RegisterAccess};
pub use borrow::{Borrowable, SavedRegisters};
pub use clock::{Clock, FnClock};
pub use count::{Count, Coverage, Reason};
pub use counter::{Counter, CounterSet};
pub use counters::Counters;
pub use counts::Counts;
pub use error::{Error, MeasureError};
pub use event::{EventDescriptor, PmuEvent, Unit};
pub use kind::Kind;
#[doc(hidden)]
pub use maybe::Maybe;
pub use pmu::{Capabilities, CommandStream, CounterSpec, Health, Outcome, PmuCounters, PmuResult};
pub use selection::{Placement, Selection};
pub use shared::{Shared, Span};
pub use snapshot::{RawValue, Snapshot, TimedValue};
#[doc(hidden)]
pub use tally::{Tally, TallyHistory};
pub use trigger::{Counted, OverflowTrigger};

/// What firmware needs to count. Each driver crate re-exports it, so one dependency is enough.
pub mod prelude {
    pub use crate::{
        Clock, Count, Counter, CounterSet, Counters, Counts, Coverage, Error, FnClock,
        MeasureError, Placement, PmuCounters, PmuEvent, PmuResult, Reason, Shared, Snapshot, Span,
        Unit,
    };
}
