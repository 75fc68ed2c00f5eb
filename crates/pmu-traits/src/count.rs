//! A count that knows how far it can be trusted.

use core::fmt;
use core::iter::Sum;
use core::ops::{Add, AddAssign, Div, Mul, Sub};

use crate::Unit;

/// A number of events, with its kind. Arithmetic keeps the weakest kind of its operands.
///
/// ```
/// use pmu_traits::{Count, Reason};
///
/// assert_eq!(Count::Exact(2) + Count::AtLeast(3), Count::AtLeast(5));
/// assert_eq!(Count::Exact(9) - Count::AtLeast(3), Count::Unavailable(Reason::NoBound));
/// assert_eq!(Count::AtLeast(3).exact(), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
// Made of whole words, since the compiler otherwise copies it in odd pieces.
#[repr(u32)]
pub enum Count {
    /// Provably nothing was lost.
    Exact(u64),
    /// A wrap or a pause may have been missed; the true count is this or more.
    AtLeast(u64),
    /// Scaled from part of the time, attributed by sampling, or less a cost that varies.
    Estimated {
        /// How much of the time was observed.
        coverage: Coverage,
        /// The best guess.
        value: u64,
    },
    /// There is no number.
    Unavailable(Reason),
}

/// Why there is no number. It displays as the cause and its remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Reason {
    /// The registers are there and the counters stand still.
    #[error(
        "the PMU does not count; check that it has a clock, that firmware allows it, and that the \
         simulator models it"
    )]
    Silent = 1,
    /// The event was never seen, and the device does not say whether it implements it.
    #[error(
        "the event never occurred and the device may not implement it; check its manual, then \
         use `assume_supported`"
    )]
    EventUnconfirmed = 2,
    /// A higher exception level or debug authentication forbids counting.
    #[error(
        "counting is prohibited; allow non-invasive debug (NIDEN), or on a CPU call \
         `permit_counting` at EL2 or EL3"
    )]
    Prohibited = 3,
    /// Unprivileged code may not touch the PMU.
    #[error("EL0 has no access to the PMU; call `grant_el0` at a higher level on this core")]
    AccessDenied = 4,
    /// The PMU was reset, powered down or reprogrammed.
    #[error(
        "the PMU was reset, powered down or reprogrammed; keep other software and other cores \
         off it, and hold its power or begin after the reset"
    )]
    StateLost = 5,
    /// The events changed while the span was open.
    #[error("the counters were reconfigured during the span; end spans first")]
    Reconfigured = 6,
    /// The event never had a counter.
    #[error("the event was never scheduled; count fewer events, or measure for longer")]
    NeverScheduled = 7,
    /// The event was not among those measured.
    #[error("the event was not measured; add it to the events")]
    NotMeasured = 8,
    /// The counter moved further than its peak rate allows.
    #[error("the counter outran its peak rate; check the stated clock and event rates")]
    RateExceeded = 9,
    /// The result depends on subtracting or dividing by a lower bound.
    #[error("it was derived from a lower bound; poll more often so that the input is exact")]
    NoBound = 10,
    /// A negative difference or a division by zero.
    #[error("the result is negative or a division by zero; check the operands")]
    Undefined = 11,
    /// A reading at one end of the interval failed.
    #[error("the PMU could not be read; start it first, and check its bus and power")]
    ReadFailed = 12,
    /// The inference hooks have seen no command stream end, so a zero proves nothing.
    #[error("no command stream had ended; if one had run, the inference hooks were not called")]
    NoStream = 13,
    /// `DEMCR.TRCENA` of a Cortex-M was cleared.
    #[error(
        "DEMCR.TRCENA was cleared, as some debuggers do when they leave; keep the debugger \
         attached, or start pyOCD with --persist"
    )]
    TraceDisabled = 14,
    /// A capture gives a reason that is newer than this code.
    #[error("the capture gives a reason that this version does not know; use a newer version")]
    Unknown = 0,
}

impl Reason {
    /// The reason whose number, `reason as u8`, a capture stored. The numbers never change.
    #[inline]
    pub fn from_code(code: u8) -> Self {
        use Reason::*;
        match code {
            1 => Silent,
            2 => EventUnconfirmed,
            3 => Prohibited,
            4 => AccessDenied,
            5 => StateLost,
            6 => Reconfigured,
            7 => NeverScheduled,
            8 => NotMeasured,
            9 => RateExceeded,
            10 => NoBound,
            11 => Undefined,
            12 => ReadFailed,
            13 => NoStream,
            14 => TraceDisabled,
            _ => Unknown,
        }
    }
}

/// The share of a measurement's time that a counter observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Coverage(u32);

impl Coverage {
    /// All of the time.
    pub const FULL: Self = Self(1_000_000);

    /// An unknown share: see [`Count::incomplete`].
    pub const UNKNOWN: Self = Self(0);

    /// `observed` out of `total`, rounded down.
    pub fn of(observed: u64, total: u64) -> Self {
        if observed >= total {
            return Self::FULL;
        }
        Self(scale(observed, Self::FULL.0.into(), total) as u32)
    }

    /// A share of this many parts per million.
    pub const fn from_parts_per_million(parts: u32) -> Self {
        if parts < Self::FULL.0 { Self(parts) } else { Self::FULL }
    }

    /// The share in parts per million.
    pub const fn parts_per_million(self) -> u32 {
        self.0
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // As `u64`, whose formatting the count beside it has already linked.
        write!(f, "{}.{}%", u64::from(self.0 / 10_000), u64::from(self.0 / 1_000 % 10))
    }
}

/// `value * numerator / denominator`, saturating.
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator))
        .checked_div(denominator.into())
        .and_then(|scaled| scaled.try_into().ok())
        .unwrap_or(u64::MAX)
}

impl Count {
    /// The count, if it is exact.
    pub const fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(value) => Some(value),
            _ => None,
        }
    }

    /// The number, whether it is exact, a lower bound or an estimate.
    pub const fn even_if_inexact(self) -> Result<u64, Reason> {
        match self {
            Self::Exact(value) | Self::AtLeast(value) | Self::Estimated { value, .. } => Ok(value),
            Self::Unavailable(reason) => Err(reason),
        }
    }

    /// This count as a count of the whole, when an unknown part of the whole is missing from it.
    /// An exact count becomes a lower bound, and an estimate loses its coverage.
    #[inline]
    pub const fn incomplete(self) -> Self {
        match self {
            Self::Exact(value) => Self::AtLeast(value),
            Self::Estimated { value, .. } => Self::Estimated { value, coverage: Coverage::UNKNOWN },
            _ => self,
        }
    }

    /// Scales a count that was taken for `running` out of `enabled` time to the whole time.
    pub fn extrapolate(self, running: u64, enabled: u64) -> Self {
        match self {
            Self::Unavailable(_) => self,
            _ if running >= enabled => self,
            _ if running == 0 => Self::Unavailable(Reason::NeverScheduled),
            // Still true of the whole time, whereas scaling it would be neither bound nor estimate.
            Self::AtLeast(_) => self,
            Self::Exact(value) | Self::Estimated { value, .. } => Self::Estimated {
                value: scale(value, enabled, running),
                coverage: self.coverage().min(Coverage::of(running, enabled)),
            },
        }
    }

    /// The same for one interval of a series, with its times in nanoseconds.
    ///
    /// An interval that overlaps only the edge of a turn sees little but the kernel's switch of
    /// counters, which takes microseconds. That says nothing of the rest, so it counts as no turn.
    pub fn extrapolate_interval(self, running: u64, enabled: u64) -> Self {
        const SHORTEST_TURN_NANOSECONDS: u64 = 250_000;
        let is_edge = running < SHORTEST_TURN_NANOSECONDS.min(enabled / 8);
        self.extrapolate(if is_edge { 0 } else { running }, enabled)
    }

    /// The smaller count. An exact one stays exact beside a lower bound that is no smaller.
    ///
    /// ```
    /// use pmu_traits::Count::{AtLeast, Exact};
    ///
    /// assert_eq!(Exact(3).min(AtLeast(5)), Exact(3));
    /// assert_eq!(Exact(7).min(AtLeast(5)), AtLeast(5));
    /// assert_eq!(Exact(7).max(AtLeast(5)), AtLeast(7));
    /// ```
    pub fn min(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exact(exact), Self::Exact(bound) | Self::AtLeast(bound))
            | (Self::Exact(bound) | Self::AtLeast(bound), Self::Exact(exact))
                if exact <= bound =>
            {
                Self::Exact(exact)
            }
            _ => self.combine(other, |left, right| Ok(left.min(right).into())),
        }
    }

    /// The larger count. Beside a lower bound, however small, it is a lower bound.
    pub fn max(self, other: Self) -> Self {
        self.combine(other, |left, right| Ok(left.max(right).into()))
    }

    /// The quotient, rounded down: 3,800 by 2,000 is 1. For a ratio, multiply first to keep
    /// decimals, or use `pmu-metrics`.
    pub fn div_floor(self, divisor: Self) -> Self {
        self.combine(
            divisor,
            match divisor {
                Self::AtLeast(_) => |_, _| Err(Reason::NoBound),
                _ => |left, right| left.checked_div(right).map(u128::from).ok_or(Reason::Undefined),
            },
        )
    }

    /// Displays the count with `unit` after its number.
    pub fn with_unit(self, unit: Unit) -> impl fmt::Display {
        Quantity(self, Some(unit))
    }

    const fn coverage(self) -> Coverage {
        match self {
            Self::Estimated { coverage, .. } => coverage,
            _ => Coverage::FULL,
        }
    }

    /// Applies `operation`, which gives the result or its reason for having none, and keeps the
    /// weaker kind. A result past 64 bits becomes a lower bound.
    #[inline(never)]
    fn combine(self, other: Self, operation: fn(u64, u64) -> Result<u128, Reason>) -> Self {
        let result =
            self.even_if_inexact().and_then(|left| operation(left, other.even_if_inexact()?));
        let (value, fits) = match result {
            Ok(wide) => u64::try_from(wide).map_or((u64::MAX, false), |value| (value, true)),
            Err(reason) => return Self::Unavailable(reason),
        };
        match (self, other) {
            (Self::Estimated { .. }, _) | (_, Self::Estimated { .. }) => {
                Self::Estimated { value, coverage: self.coverage().min(other.coverage()) }
            }
            (Self::Exact(_), Self::Exact(_)) if fits => Self::Exact(value),
            _ => Self::AtLeast(value),
        }
    }
}

impl Add for Count {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        if let (Self::Exact(left), Self::Exact(right)) = (self, other)
            && let Some(sum) = left.checked_add(right)
        {
            return Self::Exact(sum);
        }
        self.combine(other, |left, right| Ok(u128::from(left) + u128::from(right)))
    }
}

impl AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::Exact(0), Add::add)
    }
}

/// An exact difference below zero is unavailable; an inexact one stops at zero.
impl Sub for Count {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(
            other,
            match (self, other) {
                (_, Self::AtLeast(_)) => |_, _| Err(Reason::NoBound),
                (Self::Exact(_), Self::Exact(_)) => {
                    |left, right| left.checked_sub(right).map(u128::from).ok_or(Reason::Undefined)
                }
                _ => |left, right| Ok(left.saturating_sub(right).into()),
            },
        )
    }
}

impl Mul<u64> for Count {
    type Output = Self;

    fn mul(self, factor: u64) -> Self {
        self.combine(Self::Exact(factor), |left, right| Ok(u128::from(left) * u128::from(right)))
    }
}

/// Rounds down.
impl Div<u64> for Count {
    type Output = Self;

    fn div(self, divisor: u64) -> Self {
        self.div_floor(Self::Exact(divisor))
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::counts::pad(f, &Quantity(*self, None))
    }
}

#[derive(Clone, Copy)]
struct Quantity(Count, Option<Unit>);

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Text is written as it is: formatting a `str` would link the code that pads one.
        let (before, value) = match self.0 {
            Count::Exact(value) => ("", value),
            Count::AtLeast(value) => ("at least ", value),
            Count::Estimated { value, .. } => ("about ", value),
            Count::Unavailable(reason) => return write!(f, "unavailable: {reason}"),
        };
        f.write_str(before)?;
        write!(f, "{value}")?;
        if let Some(unit) = self.1 {
            f.write_str(" ")?;
            f.write_str(unit.name())?;
        }
        match self.0 {
            Count::Estimated { coverage: Coverage::UNKNOWN, .. } => {
                f.write_str(" (estimated, some is missing)")
            }
            Count::Estimated { coverage, .. } => write!(f, " (estimated, {coverage} coverage)"),
            _ => Ok(()),
        }
    }
}
