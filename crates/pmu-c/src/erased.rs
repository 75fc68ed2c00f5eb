//! Every source as one type, so that the library holds the code and the table of regions once.

use core::fmt;

use critical_section::CriticalSection;
use pmu_traits::lap::{Lap, LapSource, Mark, Sums};
use pmu_traits::{EventDescriptor, PmuEvent, Reason, Unit};

use crate::arguments::EVENTS;

pub(crate) type AnySource = dyn LapSource<EVENTS, Event = AnyEvent, Value = u32> + Sync;

/// An event of any device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AnyEvent {
    descriptor: EventDescriptor,
    variant: u32,
}

impl PmuEvent for AnyEvent {
    fn from_code(code: u32) -> Self {
        Self { descriptor: EventDescriptor { code, name: None, unit: Unit::Events }, variant: 0 }
    }

    fn descriptor(&self) -> EventDescriptor {
        self.descriptor
    }

    fn variant(&self) -> u32 {
        self.variant
    }

    /// It only labels counts, and is never given to a counter.
    fn is_cycles(&self) -> bool {
        false
    }
}

impl fmt::Display for AnyEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor.fmt(f)
    }
}

/// A source whose events are [`AnyEvent`]s.
pub(crate) struct Erased<S: 'static>(pub &'static S);

impl<S: LapSource<EVENTS, Value = u32>> LapSource<EVENTS> for Erased<S> {
    type Event = AnyEvent;
    type Value = u32;

    fn add_lap(
        &self,
        section: CriticalSection<'_>,
        from: &mut Mark<u32, EVENTS>,
        sums: &mut Sums<EVENTS>,
    ) -> Lap {
        self.0.add_lap(section, from, sums)
    }

    fn device(&self) -> &'static str {
        self.0.device()
    }

    fn event(&self, position: usize) -> Option<(AnyEvent, usize)> {
        let (event, column) = self.0.event(position)?;
        Some((AnyEvent { descriptor: event.descriptor(), variant: event.variant() }, column))
    }

    fn unproven(&self) -> Option<Reason> {
        self.0.unproven()
    }
}
