//! The hit records: where a program was when a profiler looked.

use bitfield::bitfield;
use pmu_traits::{Count, Coverage};

use super::halves;

const PERCENT: u32 = Coverage::FULL.parts_per_million() / 100;

/// An address on the target.
pub trait Address: Copy + Default + core::fmt::Debug {
    /// One or two.
    const WORDS: usize;

    /// Passes each of its words to `put`, the least significant first.
    fn put_words(self, put: impl FnMut(u32));
}

macro_rules! addresses {
    ($($type:ty),*) => {$(
        impl Address for $type {
            const WORDS: usize = size_of::<Self>().div_ceil(4);

            #[inline]
            fn put_words(self, mut put: impl FnMut(u32)) {
                let [low, high] = halves(self as u64);
                put(low);
                if Self::WORDS == 2 {
                    put(high);
                }
            }
        }
    )*};
}
addresses!(usize, u32, u64);

/// One hit, or several at one address, apart from the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HitRecord<A = usize> {
    /// The program counter, or the address that a software event was charged to.
    pub address: A,
    /// The link register, if a stack was walked.
    pub link: Option<A>,
    /// The task that ran.
    pub task: Option<u32>,
    /// What another counter counted since the hit before.
    pub weight: Option<Count>,
    /// How many hits it stands for, if it is a histogram's total and not one hit.
    pub hits: Option<u64>,
    /// Whether the hits fell outside a histogram's map, and so have no address.
    pub outside: bool,
    /// Whether the stack goes on past the return addresses that were kept.
    pub truncated: bool,
}

bitfield! {
    #[derive(Clone, Copy)]
    struct Shape(u32);
    #[inline] frames, set_frames: 7, 0;
    #[inline] wide, set_wide: 8;
    #[inline] has_link, set_has_link: 9;
    #[inline] has_task, set_has_task: 10;
    #[inline] has_weight, set_has_weight: 11;
    #[inline] has_hits, set_has_hits: 12;
    #[inline] outside, set_outside: 13;
    #[inline] truncated, set_truncated: 14;
    #[inline] weight_kind, set_weight_kind: 16, 15;
    #[inline] weight_reason, set_weight_reason: 24, 17;
    #[inline] weight_percent, set_weight_percent: 31, 25;
}

impl<A: Address> HitRecord<A> {
    /// The length of the longest record with this many return addresses.
    pub(crate) const fn words(frames: usize) -> usize {
        7 + (2 + frames) * A::WORDS
    }

    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        let Self { link, task, weight, hits, outside, truncated, .. } = self;
        link.is_none()
            && task.is_none()
            && weight.is_none()
            && hits.is_none()
            && !outside
            && !truncated
    }

    #[inline]
    pub(crate) fn length(&self, frames: usize) -> usize {
        let addresses = 1 + usize::from(self.link.is_some()) + frames;
        let wide_fields = usize::from(self.weight.is_some()) + usize::from(self.hits.is_some());
        2 + addresses * A::WORDS + usize::from(self.task.is_some()) + 2 * wide_fields
    }

    #[inline(always)]
    pub(crate) fn put(&self, frames: &[A], mut put: impl FnMut(u32)) {
        let mut shape = Shape(0);
        shape.set_frames(frames.len() as u32);
        shape.set_wide(A::WORDS == 2);
        shape.set_has_link(self.link.is_some());
        shape.set_has_task(self.task.is_some());
        shape.set_has_weight(self.weight.is_some());
        shape.set_has_hits(self.hits.is_some());
        shape.set_outside(self.outside);
        shape.set_truncated(self.truncated);
        let (kind, detail, weight) = super::count_parts(self.weight.unwrap_or(Count::Exact(0)));
        shape.set_weight_kind(kind);
        match self.weight {
            Some(Count::Estimated { .. }) => shape.set_weight_percent(detail / PERCENT),
            _ => shape.set_weight_reason(detail),
        }
        put(shape.0);
        if let Some(task) = self.task {
            put(task);
        }
        if self.weight.is_some() {
            weight.put_words(&mut put);
        }
        if let Some(hits) = self.hits {
            hits.put_words(&mut put);
        }
        self.address.put_words(&mut put);
        if let Some(link) = self.link {
            link.put_words(&mut put);
        }
        for frame in frames {
            pmu_traits::driver::keep_rolled();
            frame.put_words(&mut put);
        }
    }
}

#[cfg(feature = "alloc")]
impl HitRecord<u64> {
    /// Reads either kind of record, and puts its return addresses in `frames`.
    pub(crate) fn parse(
        plain: bool,
        mut fields: super::Fields<'_>,
        frames: &mut alloc::vec::Vec<u64>,
    ) -> Option<Self> {
        frames.clear();
        let shape = if plain { Shape(0) } else { Shape(fields.word()?) };
        let wide = shape.wide() || plain && fields.0.len() == 2;
        let task = if shape.has_task() { Some(fields.word()?) } else { None };
        let weight = if shape.has_weight() { Some(fields.wide()?) } else { None };
        let hits = if shape.has_hits() { Some(fields.wide()?) } else { None };
        let mut next = || if wide { fields.wide() } else { fields.word().map(u64::from) };
        let address = next()?;
        let link = if shape.has_link() { Some(next()?) } else { None };
        for _ in 0..shape.frames() {
            frames.push(next()?);
        }
        let detail = if shape.weight_kind() == 2 {
            shape.weight_percent() * PERCENT
        } else {
            shape.weight_reason()
        };
        let weight = weight.map(|value| super::count_from(shape.weight_kind(), detail, value));
        Some(Self {
            address,
            link,
            task,
            weight,
            hits,
            outside: shape.outside(),
            truncated: shape.truncated(),
        })
        .filter(|_| !plain || fields.0.is_empty())
    }
}
