//! Groups of metrics, and the events that they need.

use core::ops::Deref;

use pmu_traits::PmuEvent;

use crate::Metric;

/// A question that a group of metrics answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// How busy an NPU and its MACs were, or a CPU's instructions in a cycle.
    Utilisation,
    /// What moved through each port.
    Traffic,
    /// What the device waited for.
    Stalls,
    /// How long an NPU's bus transactions took.
    Latency,
    /// A CPU's cache misses.
    Cache,
    /// A CPU's TLB misses.
    Tlb,
    /// A CPU's mispredicted branches.
    Branches,
    /// How much of a Cortex-M's work is in vectors, and of what kind.
    Helium,
    /// An interconnect's snoop hits.
    Snoops,
}

impl Preset {
    /// Its name, such as `traffic`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Utilisation => "utilisation",
            Self::Traffic => "traffic",
            Self::Stalls => "stalls",
            Self::Latency => "latency",
            Self::Cache => "cache",
            Self::Tlb => "tlb",
            Self::Branches => "branches",
            Self::Helium => "helium",
            Self::Snoops => "snoops",
        }
    }

    /// The events of those among a device's `metrics` that belong to this preset: see
    /// [`Events::of`].
    pub fn events<E: PmuEvent, const N: usize>(
        self,
        metrics: impl IntoIterator<Item = Metric<E>>,
    ) -> Option<Events<E, N>> {
        Events::of(metrics.into_iter().filter(|metric| metric.preset == self))
    }
}

/// Up to `N` different events. It dereferences to a slice.
#[derive(Clone, Copy, Debug)]
pub struct Events<E, const N: usize> {
    events: [E; N],
    len: usize,
}

impl<E: PmuEvent, const N: usize> Events<E, N> {
    /// The events that `metrics` need, each once. `None` if there are none, or more than `N`.
    pub fn of(metrics: impl IntoIterator<Item = Metric<E>>) -> Option<Self> {
        let mut needed = metrics.into_iter().flat_map(Metric::events).peekable();
        let mut own = Self { events: [*needed.peek()?; N], len: 0 };
        for event in needed {
            if !own.contains(&event) {
                *own.events.get_mut(own.len)? = event;
                own.len += 1;
            }
        }
        Some(own)
    }

    /// The events, for `count` or a multiplexer. Spare places repeat the first event, which takes
    /// no further counter.
    pub fn to_array(self) -> [E; N] {
        self.events
    }
}

impl<E, const N: usize> Deref for Events<E, N> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        self.events.get(..self.len).unwrap_or_default()
    }
}
