//! Finds a region's place in a table by its name.

use pmu_capture::Exclusive;
use pmu_capture::track::SpanTrack;
use pmu_traits::Clock;
use pmu_traits::driver::rolled;

/// The name of a region. A name usually comes from one place in the program, so its address finds
/// its region without the text being read.
pub trait RegionName: Copy {
    /// Two words that no other text has: its address, and its length if that is known.
    fn identity(self) -> [usize; 2];

    /// The text, unless it is not UTF-8.
    fn text(self) -> Option<&'static str>;
}

impl RegionName for &'static str {
    #[inline]
    fn identity(self) -> [usize; 2] {
        [self.as_ptr().addr(), self.len()]
    }

    #[inline]
    fn text(self) -> Option<&'static str> {
        Some(self)
    }
}

/// Hints for each name. With more, fewer names share one.
const HINTS: usize = 4;

/// A name with what is kept for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Entry<T> {
    /// That of the name by which it was last found.
    identity: [usize; 2],
    /// The round of the ring in which the name was last written, or zero.
    pub round: u32,
    pub name: Option<&'static str>,
    pub value: T,
}

impl<T> Entry<T> {
    pub const fn unnamed(value: T) -> Self {
        Self { identity: [0; 2], round: 0, name: None, value }
    }

    #[inline]
    pub fn forget_name(&mut self) {
        (self.identity, self.name) = ([0; 2], None);
    }
}

#[repr(C)]
pub(crate) struct Names<T, const NAMES: usize> {
    pub entries: [Entry<T>; NAMES],
    /// The entry that was last found for a name, placed by the name's address.
    hints: [[u16; HINTS]; NAMES],
}

impl<T: Copy, const NAMES: usize> Names<T, NAMES> {
    pub const fn new(value: T) -> Self {
        const { assert!(NAMES < 4096, "NAMES is at most 4,095") };
        Self { hints: [[0; HINTS]; NAMES], entries: [Entry::unnamed(value); NAMES] }
    }

    #[inline(always)]
    fn hint(&mut self, [address, _]: [usize; 2]) -> Option<&mut u16> {
        // Some compilers align each text, which leaves the low bits of its address zero.
        let place = (address ^ address >> 5).checked_rem(HINTS * NAMES)?;
        self.hints.as_flattened_mut().get_mut(place)
    }

    /// The place and the entry of a name that has been [added](Self::add) from the same address.
    #[inline(always)]
    pub fn recall(&mut self, identity: [usize; 2]) -> Option<(usize, &mut Entry<T>)> {
        let place = usize::from(*self.hint(identity)?) % NAMES.next_power_of_two();
        let entry = self.entries.get_mut(place)?;
        let [address, length] = identity;
        (entry.identity[0] == address && entry.identity[1] == length).then_some((place, entry))
    }

    /// The same place, also if another name has taken its hint.
    #[inline]
    pub fn search(&mut self, identity: [usize; 2]) -> Option<usize> {
        if let Some((place, _)) = self.recall(identity) {
            return Some(place);
        }
        let [address, length] = identity;
        let is_it = |entry: &Entry<T>| entry.identity[0] == address && entry.identity[1] == length;
        let place = rolled(self.entries.iter()).position(is_it)?;
        *self.hint(identity)? = place as u16;
        Some(place)
    }

    /// Whether any name has been added.
    #[inline]
    pub fn has_names(&self) -> bool {
        rolled(self.entries.iter()).any(|entry| entry.name.is_some())
    }

    #[inline(never)]
    pub fn find(&self, name: &str) -> Option<usize> {
        rolled(self.entries.iter()).position(|entry| is_same(entry.name, Some(name)))
    }

    /// The place of `name`, which takes a free one if it is new. `None` if the table is full.
    #[inline(never)]
    pub fn add(&mut self, identity: [usize; 2], name: &'static str) -> Option<usize> {
        let free = || rolled(self.entries.iter()).position(|entry| entry.name.is_none());
        let place = self.find(name).or_else(free)?;
        let entry = self.entries.get_mut(place)?;
        (entry.identity, entry.name) = (identity, Some(name));
        *self.hint(identity)? = place as u16;
        Some(place)
    }

    /// Writes the name at `place` to a ring, unless that has been done in this round.
    #[inline]
    pub fn write_if_due<C: Clock, const N: usize>(
        &mut self,
        lock: Exclusive<'_>,
        track: &mut SpanTrack<C, N>,
        place: usize,
    ) -> Option<()> {
        let entry = self.entries.get_mut(place).filter(|entry| entry.round != track.round())?;
        track.name(lock, place, entry.name?).then(|| entry.round = track.round())
    }
}

/// A loop of its own, since `==` would link `memcmp`.
#[inline(never)]
pub(crate) fn is_same(left: Option<&str>, right: Option<&str>) -> bool {
    let Some((left, right)) = left.zip(right) else { return left.is_none() && right.is_none() };
    left.len() == right.len() && rolled(left.bytes().zip(right.bytes())).all(|(a, b)| a == b)
}
