//! Arithmetic on counters that wrap, and on the rates that bound them. No hardware here.

use core::num::NonZeroU32;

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
    #[inline]
    pub const fn max_value(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    /// How far the counter moved between two readings, if that was less than one whole wrap.
    /// Bits above the width are ignored.
    #[inline]
    pub const fn delta(self, earlier: u64, later: u64) -> u64 {
        later.wrapping_sub(earlier) & self.max_value()
    }

    /// Extends `reading` to 64 bits, given the extended reading before it and less than one whole
    /// wrap between them.
    #[inline]
    pub const fn widen(self, previous: u64, reading: u64) -> u64 {
        previous.wrapping_add(self.delta(previous, reading))
    }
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
    #[inline]
    pub const fn per_second(events: u32, clock_hz: NonZeroU32) -> Self {
        // Long division, since dividing 64 bits would link a kilobyte of code on a 32-bit core.
        let (hz, mut rate) = (clock_hz.get(), (events / clock_hz.get()) as u64);
        let (mut remainder, mut bits) = (events % hz, 16);
        while bits != 0 {
            let carries = remainder >= hz - remainder;
            remainder = if carries { remainder - (hz - remainder) } else { 2 * remainder };
            (rate, bits) = (2 * rate + carries as u64, bits - 1);
        }
        Self { per_65536_ticks: rate + (remainder != 0) as u64 }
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
    #[inline]
    pub fn most_in(self, ticks: u64) -> Option<u64> {
        Some(ticks.checked_add(1)?.checked_mul(self.per_65536_ticks)?.div_ceil(1 << 16))
    }

    /// A number of ticks in which fewer than 2^`bits` events happen. It is at least half the most.
    #[inline]
    pub(crate) fn ticks_below(self, bits: u32) -> u32 {
        let shift = (bits + 16 + self.per_65536_ticks.leading_zeros()).checked_sub(64);
        shift.map_or(0, |shift| 1 << shift.min(31))
    }
}

/// A [`Rate`] in the form that proves a count of 32 bits in the fewest instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuickRate(u64);

impl QuickRate {
    /// It allows nothing.
    pub const NONE: Self = Self(1 << 63);

    #[inline]
    pub fn new(rate: Rate) -> Self {
        if rate.per_65536_ticks >> 32 == 0 { Self(rate.per_65536_ticks) } else { Self::NONE }
    }

    /// Whether `ticks` and one more have room for these `events`, and not for 2^31 besides.
    #[inline]
    pub fn allows_once(self, ticks: u64, events: u32) -> bool {
        let most = u64::from(ticks as u32) * u64::from(self.0 as u32);
        let spare = most.wrapping_add(self.0.wrapping_sub(u64::from(events) << 16));
        ticks >> 32 | spare >> 47 == 0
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
