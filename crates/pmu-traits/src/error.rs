//! Errors, each with the value that caused it and a remedy.

use core::convert::Infallible;
use core::fmt;

use crate::driver::Location;
use crate::{Counter, EventDescriptor, Reason};

/// Why a call failed. `B` is the error of the register back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// A tag of one word keeps a `Result` of counts from being copied in odd pieces.
#[repr(u32)]
pub enum Error<B = Infallible> {
    /// The back end could not reach a register.
    #[error(
        "cannot access {register}: {cause}; check that the device is powered and that this \
         security state may reach it"
    )]
    Bus {
        /// The register that was being accessed.
        register: Location,
        /// The back end's error.
        cause: B,
    },
    /// The operating system, which owns the PMU, refused. Its error has the cause and the remedy.
    #[error("{0}")]
    System(B),
    /// The device did not identify itself.
    #[error(
        "no {device} found: {register} reads {value:#x}; check that this part has one, its \
         address and security alias, and that it has clock and power and is out of reset"
    )]
    Absent {
        /// The device that was expected.
        device: &'static str,
        /// The identification register.
        register: &'static str,
        /// What it read.
        value: u32,
    },
    /// No device of this kind counts the event.
    #[error("event code {:#x} is unknown or reserved; choose one from the driver's `events`", .0.code)]
    UnknownEvent(EventDescriptor),
    /// This product, revision or configuration does not count the event.
    #[error(
        "{device} cannot count event {event} (code {:#x}); choose one that it implements", .event.code
    )]
    UnsupportedEvent {
        /// The device that was asked.
        device: &'static str,
        /// The event.
        event: EventDescriptor,
    },
    /// The events do not fit.
    #[error(
        "{needed} event counters are needed and {available} are available; count fewer events, \
         or measure them in separate runs, as pmu-profile's `measure_repeated` does"
    )]
    TooManyEvents {
        /// Counters that the events need.
        needed: usize,
        /// Counters that there are.
        available: usize,
    },
    /// The device does not have this counter.
    #[error("{counter} does not exist; use one of the {available} event counters, numbered from 0")]
    NoSuchCounter {
        /// The counter that was named.
        counter: Counter,
        /// Event counters that there are.
        available: usize,
    },
    /// The device does not have this register.
    #[error("{0} does not exist on this device; check its product and version first")]
    NoSuchRegister(Location),
    /// A read of a write-only register, or a write to a read-only one.
    #[error("{0} is read-only or write-only; access it only the other way")]
    WrongDirection(Location),
    /// A setting that the device does not take.
    #[error("{setting} cannot be {value:#x}: {remedy}")]
    InvalidSetting {
        /// What was being set.
        setting: &'static str,
        /// The value that was refused.
        value: u32,
        /// What would be accepted.
        remedy: &'static str,
    },
    /// A handle for one core's PMU was used on another core.
    #[error(
        "this PMU belongs to core {owner:#x} and was used on core {current:#x}; keep one handle \
         for each core, and pin the task"
    )]
    WrongCore {
        /// Affinity of the core that made the handle.
        owner: u32,
        /// Affinity of the core that used it.
        current: u32,
    },
    /// The PMU does not count.
    #[error("{0}")]
    Unavailable(Reason),
    /// There is no measurement to read.
    #[error("the counters are not running; call `begin` or `start` first")]
    NotStarted,
    /// A shared PMU was entered while its lock was held.
    #[error("the shared PMU is in use; do not call it from `with_pmu` or an unmaskable interrupt")]
    Busy,
}

impl<B> From<Reason> for Error<B> {
    fn from(reason: Reason) -> Self {
        Self::Unavailable(reason)
    }
}

/// A failed measurement. The closure ran all the same, and this holds its output.
///
/// If that output borrows, drop it with `.map_err(Error::from)` before the error is boxed.
pub struct MeasureError<R, B = Infallible> {
    /// What the closure returned.
    pub output: R,
    /// Why there are no counts.
    pub error: Error<B>,
}

impl<R, B> MeasureError<R, B> {
    pub(crate) fn attach<T>(output: R, counts: Result<T, Error<B>>) -> Result<(R, T), Self> {
        match counts {
            Ok(counts) => Ok((output, counts)),
            Err(error) => Err(Self { output, error }),
        }
    }
}

impl<R, B> From<MeasureError<R, B>> for Error<B> {
    fn from(failure: MeasureError<R, B>) -> Self {
        failure.error
    }
}

// Not derived, so that `?` and `unwrap` work whatever the closure returns.
impl<R, B: fmt::Debug> fmt::Debug for MeasureError<R, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MeasureError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<R, B: fmt::Display> fmt::Display for MeasureError<R, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<R, B: fmt::Debug + fmt::Display> core::error::Error for MeasureError<R, B> {}

#[cfg(feature = "defmt")]
impl<R, B: defmt::Format> defmt::Format for MeasureError<R, B> {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.error.format(f);
    }
}
