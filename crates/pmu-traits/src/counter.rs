//! Names for hardware counters and for sets of them.

use core::fmt;
use core::ops::{BitAnd, BitOr, Sub};

/// One of up to 31 event counters, or the cycle counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Counter(u8);

impl Counter {
    /// The most event counters that any PMU has.
    pub const MAX_EVENT_COUNTERS: usize = 31;
    /// The dedicated cycle counter.
    pub const CYCLES: Self = Self(31);
    /// Event counter 0.
    pub const FIRST: Self = Self(0);

    /// Event counter `index`, counted from 0.
    #[inline]
    pub const fn event(index: usize) -> Option<Self> {
        if index < Self::MAX_EVENT_COUNTERS { Some(Self(index as u8)) } else { None }
    }

    /// Event counters from 0 upwards.
    #[inline]
    pub fn events() -> impl Iterator<Item = Self> {
        (0..Self::MAX_EVENT_COUNTERS as u8).map(Self)
    }

    /// The counter's bit in Arm's mask registers: its number, or 31 for the cycle counter.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % 32
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CYCLES => f.write_str("the cycle counter"),
            Self(index) => write!(f, "event counter {index}"),
        }
    }
}

/// A set of counters, laid out as in Arm's enable and overflow registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CounterSet(u32);

impl CounterSet {
    /// No counter.
    pub const EMPTY: Self = Self(0);
    /// The cycle counter alone.
    pub const CYCLES: Self = Self::of(Counter::CYCLES);

    /// The set that holds only `counter`.
    #[inline]
    pub const fn of(counter: Counter) -> Self {
        Self(1 << counter.index())
    }

    /// The first `count` event counters.
    #[inline]
    pub const fn first_events(count: usize) -> Self {
        let count = if count < 31 { count } else { 31 };
        Self((1 << count) - 1)
    }

    /// This set and `counter`.
    #[inline]
    pub const fn with(self, counter: Counter) -> Self {
        Self(self.0 | Self::of(counter).0)
    }

    /// The set that a mask register's value stands for.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// The value for a mask register.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// Whether `counter` is in the set.
    #[inline]
    pub const fn contains(self, counter: Counter) -> bool {
        self.0 & Self::of(counter).0 != 0
    }

    /// Whether the set holds no counter.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The counters in the set, the cycle counter last.
    pub fn iter(self) -> impl Iterator<Item = Counter> {
        let mut rest = self.0;
        core::iter::from_fn(move || {
            let lowest = (rest != 0).then_some(Counter(rest.trailing_zeros() as u8));
            rest &= rest.wrapping_sub(1);
            lowest
        })
    }
}

impl BitOr for CounterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for CounterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for CounterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
