//! Arithmetic on counters that wrap, and the proof that no wrap was missed. No hardware here.

use core::num::NonZeroU32;

use crate::{Count, Reason};

/// How many bits a counter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Width(u8);

impl Width {
    /// 16 bits.
    pub const BITS_16: Self = Self(16);
    /// 32 bits.
    pub const BITS_32: Self = Self(32);
    /// 48 bits.
    pub const BITS_48: Self = Self(48);
    /// 64 bits.
    pub const BITS_64: Self = Self(64);

    /// A width of 1 to 64 bits.
    pub const fn new(bits: u8) -> Option<Self> {
        if matches!(bits, 1..=64) { Some(Self(bits)) } else { None }
    }

    /// The number of bits.
    pub const fn bits(self) -> u8 {
        self.0
    }

    /// The largest value that the counter holds.
    #[inline(always)]
    pub const fn max_value(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    /// How far the counter moved between two readings, if that was less than one whole wrap.
    /// Bits above the width are ignored.
    #[inline(always)]
    pub const fn delta(self, earlier: u64, later: u64) -> u64 {
        later.wrapping_sub(earlier) & self.max_value()
    }

    /// Extends `reading` to 64 bits, given the extended reading before it and less than one whole
    /// wrap between them.
    #[inline(always)]
    pub const fn widen(self, previous: u64, reading: u64) -> u64 {
        previous.wrapping_add(self.delta(previous, reading))
    }

    /// What two readings prove about the events between them.
    ///
    /// `at_most` is the most that can have happened from before the earlier reading to after the
    /// later one, if that is known: see [`Rate::most_in`].
    #[inline]
    pub fn count_between(
        self,
        earlier: u64,
        later: u64,
        flag: Flag,
        at_most: Option<u64>,
    ) -> Count {
        let max = self.max_value();
        let delta = self.delta(earlier, later);
        let passed_zero = later & max < earlier & max;
        let least = match flag {
            // Only a reset or a write takes a counter back without raising its flag.
            Flag::Clear if passed_zero => return Count::Unavailable(Reason::StateLost),
            Flag::Clear => return Count::Exact(delta),
            Flag::RaisedBetween if !passed_zero => delta.saturating_add(max).saturating_add(1),
            Flag::RaisedBetween | Flag::Unknown => delta,
        };
        match at_most.map(|most| most.checked_sub(least)) {
            Some(None) => Count::Unavailable(Reason::RateExceeded),
            Some(Some(slack)) if slack <= max => Count::Exact(least),
            _ => Count::AtLeast(least),
        }
    }
}

/// What a counter's overflow flag says about the time between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    /// It was clear before the earlier reading, is clear after the later one, and nobody cleared
    /// it in between.
    Clear,
    /// It was clear after the earlier reading and set before the later one.
    RaisedBetween,
    /// There is no flag, or it may have been raised just outside the readings.
    Unknown,
}

/// The most events that can happen in one tick of a clock or cycle counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rate {
    /// Fixed point, so that using it needs no division.
    per_65536_ticks: u64,
}

impl Rate {
    /// `events` in each tick.
    pub const fn per_tick(events: u32) -> Self {
        Self { per_65536_ticks: (events as u64) << 16 }
    }

    /// `events` each second, timed by a clock of `clock_hz`. Rounded up.
    pub const fn per_second(events: u32, clock_hz: NonZeroU32) -> Self {
        Self { per_65536_ticks: ((events as u64) << 16).div_ceil(clock_hz.get() as u64) }
    }

    /// The rate as a capture stores it: events in 65,536 ticks.
    pub const fn to_bits(self) -> u64 {
        self.per_65536_ticks
    }

    /// The opposite of [`to_bits`](Self::to_bits).
    pub const fn from_bits(per_65536_ticks: u64) -> Self {
        Self { per_65536_ticks }
    }

    /// The most events between two clock readings that are `ticks` apart, or `None` if that is
    /// too many to reckon. Almost a whole further tick may have passed, and is allowed for.
    pub fn most_in(self, ticks: u64) -> Option<u64> {
        Some(ticks.checked_add(1)?.checked_mul(self.per_65536_ticks)?.div_ceil(1 << 16))
    }
}

/// The two halves of a counter that cannot be read at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// The less significant half.
    Low,
    /// The more significant half.
    High,
}

/// Reads a running counter whose halves are separate registers, in three accesses.
///
/// The result is never torn: it lies between the counter's values at the first and last access.
/// If the high half moved, the counter passed through that high half with a low half of zero, so
/// that is returned, and there is no retry that a fast counter could starve.
#[inline(always)]
pub fn read_split<E>(low: Width, mut read: impl FnMut(Half) -> Result<u32, E>) -> Result<u64, E> {
    let before = read(Half::High)?;
    let low_half = read(Half::Low)?;
    let high_half = read(Half::High)?;
    let low_half = if before == high_half { low_half } else { 0 };
    Ok(u64::from(high_half).unbounded_shl(low.0.into()) | (u64::from(low_half) & low.max_value()))
}
