//! The span record: one pass through a named region. It needs no other record to be understood.

use bitfield::bitfield;
use pmu_traits::Count;
use pmu_traits::driver::keep_rolled;

use super::{DeviceName, EventId, halves};

/// One pass through a region, apart from its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanRecord<'a> {
    /// The region. At most [`MAX_NAME_BYTES`](Self::MAX_NAME_BYTES) of it are stored.
    pub name: &'a str,
    /// The device that was counted.
    pub device: DeviceName<'a>,
    /// The task that it ran in.
    pub task: u32,
    /// How many of that task's regions enclose it.
    pub depth: u8,
    /// Whether the counts may include other tasks and interrupts.
    pub includes_preemption: bool,
    /// When it was entered, on the ring's clock.
    pub start: u64,
    /// When it was left.
    pub end: u64,
}

bitfield! {
    #[derive(Clone, Copy)]
    struct Shape(u32);
    #[inline] name_words, set_name_words: 7, 0;
    #[inline] counts, set_counts: 15, 8;
    #[inline] depth, set_depth: 23, 16;
    #[inline] includes_preemption, set_includes_preemption: 24;
}

bitfield! {
    #[derive(Clone, Copy)]
    struct CountShape(u32);
    #[inline] kind, set_kind: 1, 0;
    #[inline] unit, set_unit: 9, 2;
    /// An estimate's coverage in parts per million, or the reason that there is no count.
    #[inline] detail, set_detail: 31, 10;
}

impl SpanRecord<'_> {
    /// The longest name that is stored whole.
    pub const MAX_NAME_BYTES: usize = 128;

    #[inline(always)]
    fn stored_name(&self) -> &[u8] {
        if self.name.len() <= Self::MAX_NAME_BYTES { self.name.as_bytes() } else { self.cut_name() }
    }

    #[cold]
    fn cut_name(&self) -> &[u8] {
        let mut ends = pmu_traits::driver::rolled((0..Self::MAX_NAME_BYTES + 1).rev());
        ends.find_map(|end| self.name.get(..end)).unwrap_or_default().as_bytes()
    }

    /// The length of the record, without the number that the ring puts first.
    #[inline(always)]
    pub(crate) fn words(&self, counts: usize) -> usize {
        7 + DeviceName::WORDS + self.stored_name().len().div_ceil(4) + 5 * counts
    }

    #[inline(always)]
    pub(crate) fn put(
        &self,
        count: usize,
        counts: impl Iterator<Item = (EventId, Count)>,
        mut put: impl FnMut(u32),
    ) {
        let name = self.stored_name();
        let name_words = name.len().div_ceil(4);
        let mut shape = Shape(0);
        shape.set_name_words(name_words as u32);
        shape.set_counts(count as u32);
        shape.set_depth(self.depth.into());
        shape.set_includes_preemption(self.includes_preemption);
        let ([start_low, start_high], [end_low, end_high]) = (halves(self.start), halves(self.end));
        let fixed = [shape.0, self.task, start_low, start_high, end_low, end_high];
        put_each(fixed, &mut put);
        put_text(self.device.0.as_bytes(), DeviceName::WORDS, &mut put);
        put_text(name, name_words, &mut put);
        for (event, count) in counts.take(count) {
            keep_rolled();
            let (kind, detail, value) = super::count_parts(count);
            let mut shape = CountShape(0);
            shape.set_kind(kind);
            shape.set_unit(event.unit as u32);
            shape.set_detail(detail);
            let [low, high] = halves(value);
            put_each([shape.0, event.code, event.variant, low, high], &mut put);
        }
    }
}

/// Unrolled, so that the words stay in registers even when optimising for size.
#[inline(always)]
fn put_each<const N: usize>(words: [u32; N], put: &mut impl FnMut(u32)) {
    const { assert!(N <= 6) };
    pmu_traits::unroll!(index below N, [0 1 2 3 4 5] => {
        put(words.get(index).copied().unwrap_or(0));
    });
}

/// Puts `text` as this many words, padded with zeros. It reads a word at a time while it can.
#[inline(always)]
fn put_text(mut text: &[u8], words: usize, put: &mut impl FnMut(u32)) {
    for _ in 0..words {
        keep_rolled();
        let (word, rest) = match text.split_first_chunk() {
            Some((bytes, rest)) => (u32::from_le_bytes(*bytes), rest),
            None => (text.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)), &[][..]),
        };
        put(word);
        text = rest;
    }
}
