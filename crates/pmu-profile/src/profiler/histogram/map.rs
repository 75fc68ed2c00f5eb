//! The ranges of a histogram, and the search for an address among them.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use super::{Buckets, Histogram, Total, layout};

/// Why a map was refused. The histogram is then as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
    fn cover(&self, addresses: Range<usize>, ranges: usize) {
        self.first.store(addresses.start, Relaxed);
        self.end.store(addresses.end, Relaxed);
        self.word(layout::RANGES).store(ranges as u32, Relaxed);
    }

    #[inline]
    pub(super) fn total_for(&self, address: usize) -> &Total {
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
