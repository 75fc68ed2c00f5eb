//! How records are framed. docs/capture-format.md is the specification.

use bitfield::bitfield;

/// The version of the format that this crate writes.
pub const VERSION: u32 = 2;

/// The words that open a ring in memory, and follow the header of a stream's ring record.
pub const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"\x89PMU"), u32::from_le_bytes(*b"ring")];

/// The longest record, in words, with its header.
pub const MAX_RECORD_WORDS: usize = 255;

/// The most words that a writer puts between two descriptions of one source, and a reader between
/// two ring records. It bounds what a decoder that joins late must hold back.
pub(crate) const REPEAT_WORDS: u32 = 4096;

/// A word that may stand between any two records.
pub(crate) const PADDING: u32 = 0x2FFF_D001;

/// What a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ring = 1,
    /// In format 1, a source record.
    Setup = 2,
    Sample = 3,
    Span = 4,
    Profile = 5,
    PlainHit = 6,
    Hit = 7,
    Checkpoint = 8,
    Name = 9,
    LongSpan = 10,
    SpanCheck = 11,
    Totals = 12,
}

bitfield! {
    /// A record's first word.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Header(pub u32);
    impl Debug;
    #[inline]
    pub words, _: 7, 0;
    #[inline]
    pub source, _: 11, 8;
    pub kind_code, _: 15, 12;
    pub check, _: 31, 16;
}

impl Header {
    /// A header that has no check yet.
    #[inline]
    pub const fn new(kind: Kind, source: u8, words: usize) -> Self {
        Self((kind as u32) << 12 | (source as u32 & 0xF) << 8 | (words as u32 & 0xFF))
    }

    #[inline]
    pub fn kind(self) -> Option<Kind> {
        Some(match self.kind_code() {
            1 => Kind::Ring,
            2 => Kind::Setup,
            3 => Kind::Sample,
            4 => Kind::Span,
            5 => Kind::Profile,
            6 => Kind::PlainHit,
            7 => Kind::Hit,
            8 => Kind::Checkpoint,
            9 => Kind::Name,
            10 => Kind::LongSpan,
            11 => Kind::SpanCheck,
            12 => Kind::Totals,
            _ => return None,
        })
    }

    /// Whether the record can tell one boot from another. One with no time and no address cannot.
    #[inline]
    pub fn is_witness(self) -> bool {
        !matches!(self.kind(), Some(Kind::Setup | Kind::Profile | Kind::Name | Kind::SpanCheck))
    }
}

/// The running check of a record: one multiply-add for each word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Check(pub u32);

impl Check {
    /// Thumb loads it in one instruction, and it shows every single-bit error in any record.
    const MULTIPLIER: u32 = 0x9B9B_9B9B;

    pub const START: Self = Self(0);

    #[inline]
    pub const fn add(&mut self, word: u32) {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(word);
    }

    /// `header` with the check of the words so far.
    #[inline]
    pub const fn seal(self, header: Header) -> Header {
        let sum = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_sub(header.0 << 16);
        Header(sum & 0xFFFF_0000 | header.0 & 0xFFFF)
    }
}

/// What lies at the start of some words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frame {
    /// A record that passes its check.
    Whole(Header),
    /// One word of [`PADDING`].
    Padding,
    /// Too few words to tell.
    Cut,
    /// No record.
    Invalid,
}

#[inline]
pub(crate) fn frame(mut words: impl ExactSizeIterator<Item = u32>) -> Frame {
    let Some(header) = words.next().map(Header) else { return Frame::Cut };
    let body = match header.words() as usize {
        _ if header.0 == PADDING => return Frame::Padding,
        ..2 => return Frame::Invalid,
        length if length - 1 > words.len() => return Frame::Cut,
        length => length - 1,
    };
    let mut check = Check::START;
    words.take(body).for_each(|word| check.add(word));
    if check.seal(header) == header { Frame::Whole(header) } else { Frame::Invalid }
}

/// Fills in the header of a record whose other words are in place.
pub(crate) fn seal(kind: Kind, source: u8, record: &mut [u32]) {
    let header = Header::new(kind, source, record.len());
    if let [first, body @ ..] = record {
        let mut check = Check::START;
        body.iter().for_each(|&word| check.add(word));
        *first = check.seal(header).0;
    }
}
