//! The ring record. A reader writes it into a stream; it never lies in a ring.

use bitfield::bitfield;

use crate::format::{Kind, MAGIC, VERSION, seal};

bitfield! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct RingFlags(pub u32);
    impl Debug;
    #[inline]
    pub simulated, set_simulated: 0;
    #[inline]
    pub keeps_oldest, set_keeps_oldest: 1;
    /// The ring was started afresh, or this is the reader's first sight of it.
    pub fresh, set_fresh: 8;
    /// Records that come before the next one were overwritten unread.
    pub gap, set_gap: 9;
    /// The writer overtook the reader in the middle of a read.
    pub torn, set_torn: 10;
    /// The records before this one may be of another ring.
    pub turned, set_turned: 11;
}

/// Says which ring the next records come from, and what they lack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RingRecord {
    pub flags: RingFlags,
    pub core: u32,
    pub clock_hz: u32,
    /// Samples and spans that the target had offered to the ring, stored or not.
    pub samples: u32,
    pub spans: u32,
    /// Words just passed over in the ring because they were no record.
    pub damaged_words: u32,
    /// A profiler's hits that the target had offered.
    pub hits: u32,
}

impl RingRecord {
    pub fn encode(&self) -> [u32; 11] {
        let Self { flags, core, clock_hz, samples, spans, damaged_words, hits } = *self;
        let [first, second] = MAGIC;
        let mut record = [
            0,
            first,
            second,
            VERSION,
            flags.0,
            core,
            clock_hz,
            samples,
            spans,
            damaged_words,
            hits,
        ];
        seal(Kind::Ring, 0, &mut record);
        record
    }

    /// The error is a version that this reader does not know.
    #[cfg(feature = "alloc")]
    pub fn parse(mut fields: super::Fields<'_>) -> Option<Result<Self, u32>> {
        fields.array().filter(|magic| *magic == MAGIC)?;
        let version = fields.word()?;
        if version != VERSION {
            return Some(Err(version));
        }
        let [flags, core, clock_hz, samples, spans, damaged_words, hits] = fields.array()?;
        Some(Ok(Self {
            flags: RingFlags(flags),
            core,
            clock_hz,
            samples,
            spans,
            damaged_words,
            hits,
        }))
    }
}
