//! The sample record: header, time, context words, cycles, event counters and tag.

use core::ops::BitOr;

use bitfield::bitfield;

/// The header, the time, the low word of cycles and the tag.
pub(crate) const SAMPLE_FIXED_WORDS: usize = 4;

bitfield! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct SampleTag(pub u32);
    impl Debug;
    /// Bits 47:32 of the cycle counter.
    pub cycles_high, _: 15, 0;
    pub wrap, _: 16;
    pub paused, _: 17;
    pub lost, _: 18;
    /// Tells neighbouring runs apart when the descriptions between them are damaged.
    #[inline]
    pub run, set_run: 21, 19;
    /// The low bits of the sample's number in its ring.
    pub sequence, set_sequence: 31, 22;
}

impl SampleTag {
    pub const SEQUENCE_BITS: u32 = 10;
}

/// What the target saw that weakens a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub(crate) u32);

impl Marks {
    /// Nothing: every overflow flag is clear.
    pub const NONE: Self = Self(0);
    /// A counter may have wrapped, so the flags prove nothing about the intervals on either side.
    pub const WRAP: Self = Self(1 << 16);
    /// The counters may have stood still in the intervals on either side.
    pub const PAUSED: Self = Self(1 << 17);
    /// The values mean nothing.
    pub const LOST: Self = Self(1 << 18);
}

impl BitOr for Marks {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
