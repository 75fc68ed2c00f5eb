//! Hits added up on the target, for each range of addresses.

pub use pmu_capture::histogram_layout as layout;
mod map;
mod sink;
mod total;

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use pmu_capture::exclusively;
use pmu_capture::record::{HitRecord, ProfileRecord};
use pmu_traits::Count;

use super::Hits;
pub use map::MapError;
use total::Total;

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

    #[inline]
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
}

impl<const N: usize, const MAP: usize> Default for Histogram<N, MAP> {
    fn default() -> Self {
        Self::new()
    }
}
