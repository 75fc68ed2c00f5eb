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
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counts<E, const N: usize> {
    /// First, so that the error of a `Result` lies over them and not over the counts.
    events: Option<[E; N]>,
    len: usize,
    /// Those after the last event are [`NOT_MEASURED`].
    counts: [Count; N],
}

pub(crate) const NOT_MEASURED: Count = Count::Unavailable(Reason::NotMeasured);

/// A copy that the compiler can take apart, whereas a whole one takes a slow library call.
#[inline(always)]
pub(crate) fn one_by_one<const N: usize>(counts: &[Count; N]) -> [Count; N] {
    let mut copy = [NOT_MEASURED; N];
    crate::unroll!(position below N => {
        copy.get_mut(position).into_iter().zip(counts.get(position)).for_each(|(own, count)| *own = *count);
    });
    copy
}

impl<E, const N: usize> Counts<E, N> {
    #[inline]
    fn events(&self) -> &[E] {
        self.events.as_ref().and_then(|all| all.get(..self.len)).unwrap_or_default()
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    /// `events`, with their `counts` in the same order.
    #[inline]
    pub fn of(events: &Selection<E, N>, counts: [Count; N]) -> Self {
        Self { events: events.events, len: events.len, counts }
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
        Self { counts, len, events }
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
        self.counts.iter().take(self.len).all(|count| count.exact().is_some())
    }

    /// Applies `operation` to each count from the position `first` on.
    fn combine(&mut self, first: usize, other: &Self, operation: fn(Count, Count) -> Count) {
        for position in rolled(first..self.len) {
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
    #[inline]
    fn add_assign(&mut self, other: Self) {
        // The usual case, in place: the same events in the same order, all of them exact.
        let mut added = 0;
        if let (Some(own), Some(theirs)) = (&self.events, &other.events) {
            for (pair, (own, theirs)) in
                self.counts.iter_mut().zip(&other.counts).zip(own.iter().zip(theirs))
            {
                match pair {
                    (Count::Exact(sum), Count::Exact(count))
                        if own == theirs && sum.checked_add(*count).is_some() =>
                    {
                        *sum += count
                    }
                    _ => break,
                }
                added += 1;
            }
        }
        if added < self.len.max(1) {
            self.add_from(added, &other);
        }
    }
}

impl<E: PmuEvent, const N: usize> Counts<E, N> {
    #[cold]
    fn add_from(&mut self, first: usize, other: &Self) {
        match self.len {
            0 => *self = *other,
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
