//! The span record: one pass through a named region. It needs no other record to be understood.

use bitfield::bitfield;
use pmu_traits::Count;

use super::{DeviceName, EventId, halves, text_word};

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
    name_words, set_name_words: 7, 0;
    counts, set_counts: 15, 8;
    depth, set_depth: 23, 16;
    includes_preemption, set_includes_preemption: 24;
}

bitfield! {
    #[derive(Clone, Copy)]
    struct CountShape(u32);
    kind, set_kind: 1, 0;
    unit, set_unit: 9, 2;
    /// An estimate's coverage in parts per million, or the reason that there is no count.
    detail, set_detail: 31, 10;
}

impl SpanRecord<'_> {
    /// The longest name that is stored whole.
    pub const MAX_NAME_BYTES: usize = 128;

    fn stored_name(&self) -> &[u8] {
        let longest = self.name.len().min(Self::MAX_NAME_BYTES);
        (0..=longest).rev().find_map(|end| self.name.get(..end)).unwrap_or_default().as_bytes()
    }

    /// The length of the record, without the number that the ring puts first.
    pub(crate) fn words(&self, counts: usize) -> usize {
        7 + DeviceName::WORDS + self.stored_name().len().div_ceil(4) + 5 * counts
    }

    #[inline]
    pub(crate) fn put(
        &self,
        count: usize,
        counts: impl Iterator<Item = (EventId, Count)>,
        mut put: impl FnMut(&[u32]),
    ) {
        let name = self.stored_name();
        let name_words = name.len().div_ceil(4);
        let mut shape = Shape(0);
        shape.set_name_words(name_words as u32);
        shape.set_counts(count as u32);
        shape.set_depth(self.depth.into());
        shape.set_includes_preemption(self.includes_preemption);
        let ([start_low, start_high], [end_low, end_high]) = (halves(self.start), halves(self.end));
        put(&[shape.0, self.task, start_low, start_high, end_low, end_high]);
        put(&self.device.words());
        (0..name_words).for_each(|index| put(&[text_word(name, index)]));
        for (event, count) in counts.take(count) {
            let (kind, detail, value) = super::count_parts(count);
            let mut shape = CountShape(0);
            shape.set_kind(kind);
            shape.set_unit(event.unit as u32);
            shape.set_detail(detail);
            let [low, high] = halves(value);
            put(&[shape.0, event.code, event.variant, low, high]);
        }
    }
}

#[cfg(feature = "alloc")]
impl crate::decode::Span {
    pub(crate) fn parse(
        mut fields: super::Fields<'_>,
        origin: crate::decode::Origin,
    ) -> Option<Self> {
        use pmu_traits::Unit;

        let shape = Shape(fields.word()?);
        let (task, start, end) = (fields.word()?, fields.wide()?, fields.wide()?);
        let device = super::text_from(fields.words(DeviceName::WORDS)?);
        let name = super::text_from(fields.words(shape.name_words() as usize)?);
        let counts = (0..shape.counts()).map(|_| {
            let ([shape, code, variant], value) = (fields.array()?, fields.wide()?);
            let shape = CountShape(shape);
            let count = super::count_from(shape.kind(), shape.detail(), value);
            Some((EventId { code, variant, unit: Unit::from_code(shape.unit() as u8) }, count))
        });
        Some(Self {
            counts: counts.collect::<Option<_>>()?,
            origin,
            name,
            device,
            task,
            depth: shape.depth() as u8,
            includes_preemption: shape.includes_preemption(),
            start,
            end,
        })
    }
}
