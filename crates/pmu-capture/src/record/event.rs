//! How records name events and devices.

use pmu_traits::driver::rolled;
use pmu_traits::{Counter, CounterSpec, PmuEvent, Unit};

use super::text_word;

/// An event as a capture names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId {
    /// The hardware code, or [`EventId::CYCLE_COUNTER`]'s.
    pub code: u32,
    /// See [`PmuEvent::variant`].
    pub variant: u32,
    /// What one count stands for.
    pub unit: Unit,
}

impl EventId {
    /// The cycle counter, when no event named it.
    pub const CYCLE_COUNTER: Self = Self { code: u32::MAX, variant: 0, unit: Unit::Cycles };

    /// The identity of a driver's event.
    #[inline]
    pub fn of(event: &impl PmuEvent) -> Self {
        let descriptor = event.descriptor();
        Self { code: descriptor.code, variant: event.variant(), unit: descriptor.unit }
    }
}

/// One counter of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// What it counts.
    pub event: EventId,
    /// Which counter it is.
    pub counter: Counter,
    /// Its width and peak rate.
    pub spec: CounterSpec,
}

/// The first 16 bytes of a device's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceName<'a>(pub &'a str);

impl DeviceName<'_> {
    pub(crate) const WORDS: usize = 4;

    #[inline(never)]
    pub(crate) fn words(self) -> [u32; DeviceName::WORDS] {
        let mut words = [0; Self::WORDS];
        for (index, word) in rolled(words.iter_mut().enumerate()) {
            *word = text_word(self.0.as_bytes(), index);
        }
        words
    }
}
