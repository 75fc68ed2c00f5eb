//! How a histogram takes a profiler's hits.

use core::sync::atomic::Ordering::Relaxed;

use pmu_capture::Exclusive;
use pmu_capture::record::ProfileRecord;
use pmu_traits::Count;

use super::{Histogram, layout};
use crate::{Interrupted, Sink};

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

    #[inline]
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
