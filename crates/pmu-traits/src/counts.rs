//! The result of a measurement, and how it is printed.

use core::array;
use core::fmt::{self, Write};
use core::iter::{Flatten, Sum};
use core::ops::{Add, AddAssign, Index, Sub};

use crate::driver::rolled;
use crate::{Count, PmuEvent, Reason, Selection, Unit};

/// One [`Count`] for each event that was asked for, in that order.
///
/// Index it by event. An event that was not measured reads as unavailable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts<E, const N: usize> {
    pub(crate) entries: [Entry<E>; N],
}

/// The tag is a word, so that a `Result` around it is copied by words and not by bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(usize)]
pub(crate) enum Entry<E> {
    Unused,
    Used(E, Count),
}

impl<E> Entry<E> {
    #[inline(always)]
    fn get(&self) -> Option<(&E, &Count)> {
        if let Self::Used(event, count) = self { Some((event, count)) } else { None }
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    /// Not a constant, which would be stored whole by a library call.
    #[inline(always)]
    pub(crate) fn empty() -> Self {
        Self { entries: core::array::from_fn(|_| Entry::Unused) }
    }

    /// Each of `events`, with the count of its column.
    #[inline]
    pub fn judged(events: &Selection<E, N>, count: impl Fn(usize) -> Count) -> Self {
        let placed = (0..N).map_while(|position| events.get(position));
        Self::new(placed.map(|(event, column)| (event, count(column))))
    }

    /// The same with no loop, for counts that take only a few instructions each.
    #[inline(always)]
    pub(crate) fn of(events: &Selection<E, N>, count: impl Fn(usize) -> Count) -> Self {
        let mut counts = Self::empty();
        crate::unroll!(position below N => {
            if let Some((entry, (event, column))) =
                counts.entries.get_mut(position).zip(events.get(position))
            {
                *entry = Entry::Used(event, count(column));
            }
        });
        counts
    }

    /// The first `N` of `entries`, for code that measures in its own way.
    pub fn new(entries: impl IntoIterator<Item = (E, Count)>) -> Self {
        let mut counts = Self::empty();
        for (place, (event, count)) in rolled(counts.entries.iter_mut()).zip(entries) {
            *place = Entry::Used(event, count);
        }
        counts
    }

    /// Each event with its count.
    pub fn iter(&self) -> impl Iterator<Item = (E, Count)> + Clone + '_ {
        self.entries.iter().map_while(Entry::get).map(|(event, count)| (*event, *count))
    }

    /// The counts in the order of the events: `let [cycles, beats] = counts.to_array();`.
    #[inline]
    pub fn to_array(&self) -> [Count; N] {
        self.entries.each_ref().map(|entry| entry.get().map_or(NOT_MEASURED, |(_, count)| *count))
    }

    /// Whether every count is exact.
    pub fn all_exact(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| matches!(entry, Entry::Unused | Entry::Used(_, Count::Exact(_))))
    }

    /// Applies `operation` to each count from the position `first` on.
    fn combine(&mut self, first: usize, other: &Self, operation: fn(Count, Count) -> Count) {
        for (mine, theirs) in rolled(self.entries.iter_mut().zip(&other.entries).skip(first)) {
            if let Entry::Used(event, count) = mine {
                // By position first, so that duplicates on separate counters stay apart.
                let theirs = match theirs {
                    Entry::Used(same, count) if same == event => *count,
                    _ => other[*event],
                };
                *count = operation(*count, theirs);
            }
        }
    }
}

const NOT_MEASURED: Count = Count::Unavailable(Reason::NotMeasured);

impl<E: PmuEvent, const N: usize> Index<E> for Counts<E, N> {
    type Output = Count;

    fn index(&self, wanted: E) -> &Count {
        let found = self.entries.iter().map_while(Entry::get).find(|(event, _)| **event == wanted);
        found.map_or(&NOT_MEASURED, |(_, count)| count)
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
    #[inline]
    fn add_assign(&mut self, other: Self) {
        // The usual case, in place: the same events in the same order, all of them exact.
        let mut added = 0;
        for pair in self.entries.iter_mut().zip(&other.entries) {
            match pair {
                (Entry::Used(event, Count::Exact(sum)), Entry::Used(same, Count::Exact(count)))
                    if event == same && sum.checked_add(*count).is_some() =>
                {
                    *sum += count;
                }
                _ => break,
            }
            added += 1;
        }
        if added < N {
            self.add_from(added, &other);
        }
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    #[cold]
    fn add_from(&mut self, first: usize, other: &Self) {
        match self.entries.first() {
            Some(Entry::Unused) => *self = *other,
            _ => self.combine(first, other, Count::add),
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
