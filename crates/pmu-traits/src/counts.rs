//! The result of a measurement, and how it is printed.

use core::array;
use core::fmt::{self, Write};
use core::iter::{Flatten, Sum};
use core::mem::MaybeUninit;
use core::ops::{Add, AddAssign, Index, Sub};

use crate::driver::rolled;
use crate::selection::List;
use crate::{Count, PmuEvent, Reason, Selection, Unit};

/// One [`Count`] for each event that was asked for, in that order.
///
/// Index it by event. An event that was not measured reads as unavailable.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counts<E, const N: usize> {
    /// `None` unless it was at hand.
    pub(crate) key: Option<ListKey>,
    /// The error of a `Result` lies over this and the key. Over the counts or the events, it would
    /// have them copied in pieces.
    room: MaybeUninit<[usize; 5]>,
    /// Those after the last event are [`NOT_MEASURED`].
    pub(crate) counts: [Count; N],
    list: List<E, N>,
}

/// The [`PmuEvent::key`]s of a list in one number, or zero if an event has none or they do not fit.
#[derive(Clone, Copy, Debug)]
// What follows the tag of an `Option` may be copied in one piece, which is slow unless it is aligned.
#[cfg_attr(target_pointer_width = "64", repr(align(8)))]
pub(crate) struct ListKey {
    low: u32,
    high: u32,
}

impl ListKey {
    pub const NONE: Self = Self { low: 0, high: 0 };
    const BITS: u32 = 12;

    #[inline(always)]
    pub fn of(events: &[impl PmuEvent]) -> Self {
        let key = events.iter().try_fold(0, |earlier: u64, event| {
            let key = u64::from(event.key()?.get());
            (key >> Self::BITS | earlier >> (u64::BITS - Self::BITS) == 0)
                .then_some(earlier << Self::BITS | key)
        });
        let key = key.unwrap_or(0);
        Self { low: key as u32, high: (key >> 32) as u32 }
    }

    /// Whether both lists are known to have equal events in the same order.
    #[inline(always)]
    fn proves_same(self, other: Self) -> bool {
        self.low != 0 && self.low == other.low && self.high == other.high
    }
}

pub(crate) const NOT_MEASURED: Count = Count::Unavailable(Reason::NotMeasured);

/// A copy that the compiler can take apart, whereas a whole one takes a slow library call.
#[inline(always)]
pub(crate) fn one_by_one<const N: usize>(counts: &[Count; N]) -> [Count; N] {
    let mut copy = const { [NOT_MEASURED; N] };
    crate::unroll!(position below N => {
        copy.get_mut(position).into_iter().zip(counts.get(position)).for_each(|(own, count)| *own = *count);
    });
    copy
}

/// Each of `values` as an exact count.
#[inline(always)]
pub(crate) fn all_exact<const N: usize>(values: &[u32; N]) -> [Count; N] {
    let mut counts = const { [Count::Exact(0); N] };
    crate::unroll!(position below N => {
        if let Some((count, &value)) = counts.get_mut(position).zip(values.get(position)) {
            *count = Count::Exact(value.into());
        }
    });
    counts
}

impl<E, const N: usize> Counts<E, N> {
    #[inline]
    fn events(&self) -> &[E] {
        self.list.as_slice()
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    /// `events`, with their `counts` in the same order.
    #[inline]
    pub fn of(events: &Selection<E, N>, counts: [Count; N]) -> Self {
        Self::keyed(events, None, counts)
    }

    #[inline(always)]
    pub(crate) fn keyed(
        events: &Selection<E, N>,
        key: Option<ListKey>,
        counts: [Count; N],
    ) -> Self {
        Self { key, room: MaybeUninit::uninit(), counts, list: events.list }
    }

    /// The first `N` of `entries`, for code that measures in its own way.
    #[inline]
    pub fn new(entries: impl IntoIterator<Item = (E, Count)>) -> Self {
        let (mut counts, mut len, mut events) = ([NOT_MEASURED; N], 0, None);
        for (place, (event, count)) in counts.iter_mut().zip(entries) {
            let events = events.get_or_insert([event; N]);
            events.get_mut(len).into_iter().for_each(|own| *own = event);
            (*place, len) = (count, len + 1);
        }
        let list = List { len, events };
        Self { key: Some(ListKey::of(list.as_slice())), room: MaybeUninit::uninit(), counts, list }
    }

    /// Each event with its count.
    pub fn iter(&self) -> impl Iterator<Item = (E, Count)> + Clone + '_ {
        self.events().iter().copied().zip(self.counts.iter().copied())
    }

    /// The counts in the order of the events: `let [cycles, beats] = counts.to_array();`.
    #[inline]
    pub fn to_array(&self) -> [Count; N] {
        self.counts
    }

    /// Whether every count is exact.
    pub fn all_exact(&self) -> bool {
        self.counts.iter().take(self.list.len).all(|count| count.exact().is_some())
    }

    /// Applies `operation` to each count from the position `first` on.
    fn combine(&mut self, first: usize, other: &Self, operation: impl Fn(Count, Count) -> Count) {
        for position in rolled(first..self.list.len) {
            let Some(&event) = self.events().get(position) else { break };
            // By position first, so that duplicates on separate counters stay apart.
            let beside =
                other.counts.get(position).filter(|_| other.events().get(position) == Some(&event));
            let theirs = *beside.unwrap_or_else(|| &other[event]);
            self.counts
                .get_mut(position)
                .into_iter()
                .for_each(|own| *own = operation(*own, theirs));
        }
    }
}

impl<E: PartialEq, const N: usize> PartialEq for Counts<E, N> {
    fn eq(&self, other: &Self) -> bool {
        self.events() == other.events() && self.counts == other.counts
    }
}

impl<E: fmt::Debug, const N: usize> fmt::Debug for Counts<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.events().iter().zip(&self.counts)).finish()
    }
}

impl<E: PmuEvent, const N: usize> Index<E> for Counts<E, N> {
    type Output = Count;

    fn index(&self, wanted: E) -> &Count {
        let position = self.events().iter().position(|event| *event == wanted);
        position.and_then(|position| self.counts.get(position)).unwrap_or(&NOT_MEASURED)
    }
}

/// No events: the start of a sum.
impl<E: PmuEvent, const N: usize> Default for Counts<E, N> {
    fn default() -> Self {
        Self::new([])
    }
}

/// Sums measurements event by event. An event that `other` lacks becomes unavailable. A sum that
/// has no events yet takes those of `other`.
impl<E: PmuEvent, const N: usize> Add for Counts<E, N> {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

impl<E: PmuEvent, const N: usize> AddAssign for Counts<E, N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        // Each slow path copies `other` for itself, so that the usual case need not.
        let Some(key) = other.key else {
            return self.add_from(0, &Self { counts: one_by_one(&other.counts), ..other });
        };
        let added = if self.key.is_some_and(|own| key.proves_same(own)) {
            self.add_exact(&other.counts)
        } else {
            0
        };
        if added < N {
            self.add_from(added, &Self { counts: one_by_one(&other.counts), ..other });
        }
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    /// Adds by position for as long as the sums are exact, and says how many it added.
    #[inline(always)]
    fn add_exact(&mut self, counts: &[Count; N]) -> usize {
        crate::unroll!(position below N => {
            let pair = self.counts.get_mut(position).zip(counts.get(position));
            let Some((Count::Exact(own), Count::Exact(count))) = pair else { return position };
            // On a 32-bit core, this takes fewer instructions than `checked_add`.
            if (*own | count) >> 63 != 0 {
                return position;
            }
            *own += count;
        });
        N
    }

    #[cold]
    #[inline(never)]
    fn add_from(&mut self, first: usize, other: &Self) {
        match self.list.len {
            0 => *self = *other,
            _ => self.combine(first, other, Count::add),
        }
        if self.key.is_none() {
            self.key = Some(ListKey::of(self.events()));
        }
    }
}

impl<E: PmuEvent, const N: usize> Sum for Counts<E, N> {
    fn sum<I: Iterator<Item = Self>>(measurements: I) -> Self {
        measurements.fold(Self::default(), Add::add)
    }
}

/// Subtracts event by event, as `+` adds.
impl<E: PmuEvent, const N: usize> Sub for Counts<E, N> {
    type Output = Self;

    fn sub(mut self, other: Self) -> Self {
        self.combine(0, &other, Count::sub);
        self
    }
}

impl<E: PmuEvent, const N: usize> IntoIterator for &Counts<E, N> {
    type Item = (E, Count);
    type IntoIter = Flatten<array::IntoIter<Option<(E, Count)>, N>>;

    fn into_iter(self) -> Self::IntoIter {
        let mut entries = self.iter();
        array::from_fn(|_| entries.next()).into_iter().flatten()
    }
}

impl<E: PmuEvent, const N: usize> fmt::Display for Counts<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, self.iter().map(|(event, count)| (event, count, event.descriptor().unit)))
    }
}

#[cfg(feature = "defmt")]
impl<E: PmuEvent + defmt::Format, const N: usize> defmt::Format for Counts<E, N> {
    fn format(&self, f: defmt::Formatter<'_>) {
        for (event, count) in self.iter() {
            defmt::write!(f, "{}: {} {=str}\n", event, count, event.descriptor().unit.name());
        }
    }
}

/// Writes one line for each label, count and unit, in columns, with no line end after the last.
pub fn write_table<L: fmt::Display>(
    f: &mut fmt::Formatter<'_>,
    rows: impl Iterator<Item = (L, Count, Unit)> + Clone,
) -> fmt::Result {
    // Reasons are long and carry no number, so they take no part in the alignment.
    let number_length = |count: Count| match count {
        Count::Estimated { value, .. } => Some("about ".len() + length(&value)),
        Count::Unavailable(_) => None,
        _ => Some(length(&count)),
    };
    let (mut labels, mut numbers) = (0, 0);
    for (label, count, _) in rolled(rows.clone()) {
        labels = labels.max(length(&label));
        numbers = numbers.max(number_length(count).unwrap_or(0));
    }
    let mut line_end = "";
    for (label, count, unit) in rolled(rows) {
        f.write_str(core::mem::replace(&mut line_end, "\n"))?;
        let gap = labels - length(&label) + 2 + number_length(count).map_or(0, |own| numbers - own);
        write!(f, "{label}{}{}", Spaces(gap), count.with_unit(unit))?;
    }
    Ok(())
}

/// Displays as this many spaces, with less code than padding a `str` takes.
#[derive(Clone, Copy, Debug)]
pub struct Spaces(pub usize);

impl fmt::Display for Spaces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RUN: &str = "                ";
        let mut runs = (1..=self.0).rev().step_by(RUN.len());
        runs.try_for_each(|left| f.write_str(RUN.get(..left).unwrap_or(RUN)))
    }
}

/// Writes `text` within the formatter's width, to the right unless it asks for the left.
pub(crate) fn pad(f: &mut fmt::Formatter<'_>, text: &dyn fmt::Display) -> fmt::Result {
    let gap = Spaces(f.width().map_or(0, |width| width.saturating_sub(length(text))));
    match f.align() {
        Some(fmt::Alignment::Left) => write!(f, "{text}{gap}"),
        _ => write!(f, "{gap}{text}"),
    }
}

fn length(text: &dyn fmt::Display) -> usize {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.0 += part.len();
            Ok(())
        }
    }
    let mut length = Length(0);
    write!(length, "{text}").map_or(0, |()| length.0)
}
