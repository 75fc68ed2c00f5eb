//! Hits added up on the target, for each range of addresses.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use pmu_capture::record::{HitRecord, ProfileRecord};
use pmu_capture::{Exclusive, exclusively};
use pmu_traits::Count;

use super::{Hits, Interrupted, Sink};

/// Where a debugger finds a histogram's fields, in 32-bit words from its start.
/// docs/profiling.md gives the rules.
pub mod layout {
    /// The first two words, once a profiler has started.
    pub const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"\x89PMU"), u32::from_le_bytes(*b"hist")];
    /// The version of this layout.
    pub const VERSION: u32 = 1;
    /// What the symbol of a histogram starts with.
    pub const SYMBOL_PREFIX: &str = "PMU_HISTOGRAM_";

    /// The place of [`VERSION`].
    pub const VERSION_WORD: usize = 2;
    /// Bytes in an address: 4 or 8.
    pub const ADDRESS_BYTES: usize = 3;
    /// How many totals there are.
    pub const CAPACITY: usize = 4;
    /// How many starts there are: as many, or none for uniform buckets.
    pub const MAP_CAPACITY: usize = 5;
    /// Not zero while hits are turned away.
    pub const PAUSED: usize = 6;
    /// The debugger's own. It is zero after a reset, and after the firmware clears the totals.
    pub const TOKEN: usize = 7;
    /// The ranges in use.
    pub const RANGES: usize = 8;
    /// A bucket is 2 to this power of bytes.
    pub const SHIFT: usize = 9;
    /// Not zero if a weight was not exact or hits are missing, which makes every total a lower bound.
    pub const INEXACT: usize = 10;
    /// Not zero while a profiler is running.
    pub const ATTACHED: usize = 11;
    /// All hits, and then the total outside the map, in two words each.
    pub const HITS: usize = 12;
    /// See [`HITS`].
    pub const OUTSIDE: usize = 14;
    /// The words of `ProfileRecord::encode`.
    pub const PROFILE: usize = 16;
    /// The first address and the end; then the starts, with all bits set in those not in use; then
    /// the totals, in two words each.
    pub const ADDRESSES: usize = 34;
}

/// Why a map was refused. The histogram is then as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    /// There is no range.
    #[error("the map is empty; give the start of each range, and then the end of the last")]
    Empty,
    /// The addresses do not rise.
    #[error("address {index} of the map, {address:#x}, is not above the one before; sort the map")]
    Unsorted {
        /// Its place.
        index: usize,
        /// The address.
        address: usize,
    },
    /// The ranges do not fit.
    #[error("the map has {ranges} ranges and the histogram holds {capacity}; make it larger")]
    TooLarge {
        /// Ranges in the map.
        ranges: usize,
        /// Ranges that fit.
        capacity: usize,
    },
}

/// 64 bits as two words, for targets with no wider atomics. It stops at its largest value.
#[derive(Debug)]
#[repr(C)]
struct Total([AtomicU32; 2]);

impl Total {
    const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; 2])
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        u64::from(self.0[1].load(Relaxed)) << 32 | u64::from(self.0[0].load(Relaxed))
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.0[0].store(value as u32, Relaxed);
        self.0[1].store((value >> 32) as u32, Relaxed);
    }

    #[inline(always)]
    fn add_one(&self) {
        match self.0[0].load(Relaxed).checked_add(1) {
            Some(low) => self.0[0].store(low, Relaxed),
            None => self.add(1),
        }
    }

    #[inline(never)]
    fn add(&self, amount: u64) {
        self.set(self.get().saturating_add(amount));
    }
}

/// A total for each of up to `N` ranges of addresses: of hits, or of their weights if they have any.
///
/// Declare it with [`histogram!`](crate::histogram), so that `pmu profile` finds it and can give it
/// a map of the firmware's functions; or call [`set_map`](Self::set_map). Until it has a map, every
/// hit is outside. It is all zeros at first, so it takes no flash. A debugger reads it in place, so
/// keep it in uncached memory.
#[derive(Debug)]
#[repr(C, align(8))]
pub struct Histogram<const N: usize, const MAP: usize = N> {
    control: [AtomicU32; layout::HITS],
    hits: Total,
    outside: Total,
    profile: [AtomicU32; layout::ADDRESSES - layout::PROFILE],
    first: AtomicUsize,
    end: AtomicUsize,
    starts: [AtomicUsize; MAP],
    totals: [Total; N],
}

/// A [`Histogram`] of `N` equal buckets, which has no map.
pub type Buckets<const N: usize> = Histogram<N, 0>;

/// Declares a [`Histogram`] or [`Buckets`] as a `static` whose symbol `pmu profile` looks for.
///
/// ```
/// pmu_profile::histogram!(static FUNCTIONS: 1024 ranges);
/// pmu_profile::histogram!(static CODE: 256 buckets);
/// ```
#[macro_export]
macro_rules! histogram {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $size:tt ranges) => {
        $crate::histogram!($(#[$attribute])* $visibility $name, $size, $size);
    };
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $size:tt buckets) => {
        $crate::histogram!($(#[$attribute])* $visibility $name, $size, 0);
    };
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $size:tt, $map:tt) => {
        $(#[$attribute])*
        #[unsafe(export_name = concat!("PMU_HISTOGRAM_", stringify!($name)))]
        $visibility static $name: $crate::Histogram<$size, $map> = $crate::Histogram::new();
    };
}

impl<const N: usize> Histogram<N, N> {
    /// Replaces the map and clears the totals. `bounds` is the start of each range, rising, and
    /// then the end of the last.
    pub fn set_map(&self, bounds: &[usize]) -> Result<(), MapError> {
        let &[ref starts @ .., end] = bounds else { return Err(MapError::Empty) };
        let &first = starts.first().ok_or(MapError::Empty)?;
        if starts.len() > N {
            return Err(MapError::TooLarge { ranges: starts.len(), capacity: N });
        }
        let pairs = bounds.iter().zip(bounds.iter().enumerate().skip(1));
        if let Some((_, (index, &address))) =
            pairs.into_iter().find(|(before, (_, at))| at <= before)
        {
            return Err(MapError::Unsorted { index, address });
        }
        self.rewrite(|| {
            let padded = starts.iter().copied().chain(core::iter::repeat(usize::MAX));
            self.starts.iter().zip(padded).for_each(|(place, start)| place.store(start, Relaxed));
            self.cover(first..end, starts.len());
        });
        Ok(())
    }
}

impl<const N: usize> Buckets<N> {
    /// Spreads the buckets over `addresses`, and clears the totals. A bucket is the least power of
    /// two of bytes that lets them cover it.
    pub fn set_range(&self, addresses: Range<usize>) -> Result<(), MapError> {
        let last = addresses.len().checked_sub(1).ok_or(MapError::Empty)?;
        let shift = (0..usize::BITS).find(|shift| last >> shift < N);
        let shift = shift.ok_or(MapError::TooLarge { ranges: 2, capacity: N })?;
        self.rewrite(|| {
            self.word(layout::SHIFT).store(shift, Relaxed);
            self.cover(addresses, (last >> shift) + 1);
        });
        Ok(())
    }
}

impl<const N: usize, const MAP: usize> Histogram<N, MAP> {
    /// An empty histogram, which takes hits as soon as a profiler starts.
    pub const fn new() -> Self {
        const { assert!(N > 0 && (MAP == N || MAP == 0), "a histogram has a full map or none") };
        Self {
            control: [const { AtomicU32::new(0) }; layout::HITS],
            hits: Total::new(),
            outside: Total::new(),
            profile: [const { AtomicU32::new(0) }; layout::ADDRESSES - layout::PROFILE],
            first: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            starts: [const { AtomicUsize::new(0) }; MAP],
            totals: [const { Total::new() }; N],
        }
    }

    /// Takes hits again.
    pub fn start(&self) {
        self.word(layout::PAUSED).store(0, Relaxed);
    }

    /// Turns hits away, and keeps the totals. The profiler goes on interrupting.
    pub fn stop(&self) {
        self.word(layout::PAUSED).store(1, Relaxed);
    }

    /// Sets every total to zero.
    pub fn clear(&self) {
        self.rewrite(|| ());
    }

    /// Each range with its total. Stop first if the totals must be of one moment.
    pub fn read(&self) -> impl Iterator<Item = (Range<usize>, Count)> + '_ {
        let (first, end) = (self.first.load(Relaxed), self.end.load(Relaxed));
        let start_of = move |index: usize| match self.starts.get(index) {
            Some(start) => start.load(Relaxed).min(end),
            None if MAP == 0 => {
                let bucket = 1usize.unbounded_shl(self.word(layout::SHIFT).load(Relaxed));
                first.saturating_add(index.saturating_mul(bucket)).min(end)
            }
            None => end,
        };
        let totals = self.totals.iter().take(self.word(layout::RANGES).load(Relaxed) as usize);
        totals
            .enumerate()
            .map(move |(index, total)| (start_of(index)..start_of(index + 1), self.count(total)))
    }

    /// The total of the hits that fell in no range.
    pub fn outside(&self) -> Count {
        self.count(&self.outside)
    }

    /// How many hits there were, inside the map or not.
    pub fn hits(&self) -> u64 {
        exclusively(|_| self.hits.get())
    }

    /// Moves the totals to a ring, as a profile for `pmu report`, and leaves zeros, so that it can
    /// be called again. Each range that has any takes up to 28 bytes, and is charged to its first
    /// address. Hits are turned away meanwhile.
    pub fn move_to(&self, hits: &mut Hits) {
        self.rewrite(|| self.write_to(hits));
    }

    fn write_to(&self, hits: &mut Hits) {
        let mut profile = [0; ProfileRecord::WORDS];
        profile.iter_mut().zip(&self.profile).for_each(|(word, own)| *word = own.load(Relaxed));
        let weighted = ProfileRecord::is_weighted(&profile);
        let track = hits.track();
        track.start_encoded(profile);
        let inside = self.read().map(|(range, total)| (range.start, false, total));
        // Weighted totals do not say how many hits each range had, so the last record has them all.
        for (address, outside, total) in inside.chain([(0, true, self.outside())]) {
            let amount = total.even_if_inexact().unwrap_or(0);
            let (weight, hits) = match weighted {
                true => (Some(total), if outside { self.hits() } else { 0 }),
                false => (None, amount),
            };
            if amount != 0 || hits != 0 {
                let hit = HitRecord {
                    address,
                    outside,
                    weight,
                    hits: Some(hits),
                    ..HitRecord::default()
                };
                exclusively(|lock| track.write(lock, &hit, &[]));
            }
        }
        track.stop();
    }

    #[inline(always)]
    fn word(&self, place: usize) -> &AtomicU32 {
        self.control.get(place).unwrap_or(&self.control[0])
    }

    fn count(&self, total: &Total) -> Count {
        match exclusively(|_| total.get()) {
            total if total == u64::MAX || self.word(layout::INEXACT).load(Relaxed) != 0 => {
                Count::AtLeast(total)
            }
            total => Count::Exact(total),
        }
    }

    fn cover(&self, addresses: Range<usize>, ranges: usize) {
        self.first.store(addresses.start, Relaxed);
        self.end.store(addresses.end, Relaxed);
        self.word(layout::RANGES).store(ranges as u32, Relaxed);
    }

    /// Makes a change with hits turned away, and not with interrupts masked, since it takes long.
    fn rewrite(&self, change: impl FnOnce()) {
        let paused = self.word(layout::PAUSED);
        let was_paused = exclusively(|_| (paused.load(Relaxed), paused.store(1, Relaxed)).0);
        change();
        self.totals.iter().chain([&self.hits, &self.outside]).for_each(|total| total.set(0));
        self.word(layout::INEXACT).store(0, Relaxed);
        self.word(layout::TOKEN).store(0, Relaxed);
        exclusively(|_| paused.store(was_paused, Relaxed));
    }

    #[inline(always)]
    fn total_for(&self, address: usize) -> &Total {
        let first = self.first.load(Relaxed);
        if address < first || address >= self.end.load(Relaxed) {
            return &self.outside;
        }
        let index = if MAP == 0 {
            (address - first).unbounded_shr(self.word(layout::SHIFT).load(Relaxed))
        } else {
            // The starts that are not in use are above every address, so the steps are constants.
            let mut index = 0;
            pmu_traits::unroll!(bit below (usize::BITS - (MAP.max(1) - 1).leading_zeros()) as usize, [
                23 22 21 20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0
            ] => {
                let next = index | 1 << bit;
                if let Some(start) = self.starts.get(next) {
                    index = if start.load(Relaxed) <= address { next } else { index };
                }
            });
            index
        };
        self.totals.get(index).unwrap_or(&self.outside)
    }
}

impl<const N: usize, const MAP: usize> Default for Histogram<N, MAP> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize, const MAP: usize> Sink for &Histogram<N, MAP> {
    fn open(&mut self, profile: &ProfileRecord<'_>) {
        const { assert!(N <= 1 << 24, "a histogram has at most 2^24 ranges") };
        let words = profile.encode();
        // Totals of one trigger, period or weight cannot be added to those of another.
        if self.profile.iter().zip(words).any(|(own, word)| own.load(Relaxed) != word) {
            if self.hits.get() != 0 {
                self.clear();
            }
            self.profile.iter().zip(words).for_each(|(own, word)| own.store(word, Relaxed));
        }
        let fields = [
            (layout::VERSION_WORD, layout::VERSION),
            (layout::ADDRESS_BYTES, size_of::<usize>() as u32),
            (layout::CAPACITY, N as u32),
            (layout::MAP_CAPACITY, MAP as u32),
            (layout::ATTACHED, 1),
            (1, layout::MAGIC[1]),
            (0, layout::MAGIC[0]),
        ];
        fields.into_iter().for_each(|(place, value)| self.word(place).store(value, Relaxed));
    }

    #[inline(always)]
    fn hit(
        &mut self,
        _: Exclusive<'_>,
        address: usize,
        weight: Option<Count>,
        _: impl FnOnce() -> Interrupted,
    ) {
        if self.word(layout::PAUSED).load(Relaxed) != 0 {
            return;
        }
        self.hits.add_one();
        let total = self.total_for(address);
        match weight {
            None => total.add_one(),
            Some(Count::Exact(weight)) => total.add(weight),
            Some(weight) => {
                self.word(layout::INEXACT).store(1, Relaxed);
                total.add(if let Count::AtLeast(least) = weight { least } else { 0 });
            }
        }
    }

    fn close(&mut self, whole: bool) {
        if !whole {
            self.word(layout::INEXACT).store(1, Relaxed);
        }
        self.word(layout::ATTACHED).store(0, Relaxed);
    }
}
