//! The probe's own cost, and its removal from counts.

use crate::driver::rolled;
use crate::{Count, Counts, Coverage, Error, PmuEvent, Reason};

/// What an empty measurement shows for each event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calibration<const N: usize> {
    /// A pointer, so that only firmware that calibrates links it.
    remove: Option<fn(&Self, &mut [Count; N])>,
    costs: [Cost; N],
}

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    least: u32,
    varies: bool,
}

impl<const N: usize> Calibration<N> {
    const RUNS: usize = 16;

    #[inline]
    pub fn none() -> Self {
        Self { costs: [Cost::default(); N], remove: None }
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        self.remove.is_none()
    }

    /// Learns the costs from repeated calls of `measure_nothing`.
    pub fn learn<E: PmuEvent, B>(
        mut measure_nothing: impl FnMut() -> Result<Counts<E, N>, Error<B>>,
    ) -> Result<Self, Error<B>> {
        let mut costs = [None::<Cost>; N];
        for _ in 0..Self::RUNS {
            for (cost, (_, count)) in rolled(costs.iter_mut()).zip(measure_nothing()?.iter()) {
                let seen = match count.even_if_inexact() {
                    Ok(value) => u32::try_from(value).unwrap_or(u32::MAX),
                    // The probe did not cause the event, whether or not the device has it.
                    Err(Reason::EventUnconfirmed) => 0,
                    Err(reason) => return Err(Error::Unavailable(reason)),
                };
                let cost = cost.get_or_insert(Cost { least: seen, varies: false });
                let inexact = matches!(count, Count::AtLeast(_) | Count::Estimated { .. });
                cost.varies |= inexact || seen != cost.least;
                cost.least = cost.least.min(seen);
            }
        }
        Ok(Self { costs: costs.map(Option::unwrap_or_default), remove: Some(Self::remove) })
    }

    /// For a probe whose path depends on what it finds: any cost at all may vary.
    pub fn assume_varying(mut self) -> Self {
        for cost in &mut self.costs {
            cost.varies |= cost.least != 0;
        }
        self
    }

    /// Takes its cost from each count.
    #[inline]
    pub fn remove_from(&self, counts: &mut [Count; N]) {
        if let Some(remove) = self.remove {
            remove(self, counts);
        }
    }

    fn remove(&self, counts: &mut [Count; N]) {
        rolled(self.costs.iter().zip(counts))
            .for_each(|(cost, count)| *count = cost.remove_from(*count));
    }
}

impl Cost {
    fn remove_from(self, count: Count) -> Count {
        let least = u64::from(self.least);
        match count {
            // A count below the cost shows that the cost was not constant after all.
            Count::Exact(value) if self.varies || value < least => {
                Count::Estimated { value: value.saturating_sub(least), coverage: Coverage::FULL }
            }
            // What is left of a lower bound, less an unknown amount, is no bound.
            Count::AtLeast(_) if self.varies => Count::Unavailable(Reason::NoBound),
            Count::Exact(value) => Count::Exact(value - least),
            Count::AtLeast(value) => Count::AtLeast(value.saturating_sub(least)),
            Count::Estimated { value, coverage } => {
                Count::Estimated { value: value.saturating_sub(least), coverage }
            }
            Count::Unavailable(_) => count,
        }
    }
}
