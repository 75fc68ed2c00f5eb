//! Counts without their events, in a form that is cheap to add up.

use crate::Count;

/// What [`Span::lap_into`](crate::Span::lap_into) gives: one count for each event, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lap<const N: usize> {
    /// The usual case: every count is exact. Places past the last event hold zero.
    Exact([u64; N]),
    /// Counts of any kind.
    Mixed([Count; N]),
}

impl<const N: usize> Lap<N> {
    /// Each count with its kind.
    pub fn to_array(&self) -> [Count; N] {
        match self {
            Self::Exact(values) => values.map(Count::Exact),
            Self::Mixed(counts) => *counts,
        }
    }
}
