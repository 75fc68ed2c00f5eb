//! What interrupts a program, so that a profiler can see where it is.

use core::fmt::{Debug, Display};
use core::num::NonZeroU32;

use crate::{Count, Error, EventDescriptor};

/// An event, and the device that counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Counted {
    /// As in [`Capabilities::device`](crate::Capabilities::device), or a timer's name.
    pub device: &'static str,
    /// The event.
    pub event: EventDescriptor,
}

/// A counter that interrupts after a number of events: a timer, or a PMU counter that overflows.
///
/// A profiler calls `start`; then in each interrupt `acknowledge`, `weight` and `rearm`; and at
/// last `stop`. The three in the middle are interrupt paths and cannot fail.
pub trait OverflowTrigger {
    /// The error of its register back end; `Infallible` on a target.
    type BusError: Debug + Display + 'static;

    /// What a period counts.
    fn counted(&self) -> Counted;

    /// The longest period that the counter can be given.
    fn longest_period(&self) -> u32;

    /// The shortest that leaves a program time to run: a few times the events that leaving a
    /// handler and entering the next can cause.
    fn shortest_period(&self) -> u32 {
        500
    }

    /// Asks for an interrupt after `period` events. A counter that cannot count is an error.
    fn start(&mut self, period: u32) -> Result<(), Error<Self::BusError>>;

    /// Asks for the next interrupt after `period` events.
    fn rearm(&mut self, period: u32);

    /// Stops counting, and leaves no interrupt pending in the device. It is an error if something
    /// else had stopped or reprogrammed the counter, since hits are then missing.
    fn stop(&mut self) -> Result<(), Error<Self::BusError>>;

    /// Clears the interrupt, and says whether this trigger raised it.
    #[inline]
    fn acknowledge(&mut self) -> bool {
        true
    }

    /// Events in one second, if that is steady.
    fn hz(&self) -> Option<NonZeroU32> {
        None
    }

    /// What [`weight`](Self::weight) counts, if hits are weighted.
    fn weighed(&self) -> Option<Counted> {
        None
    }

    /// What another counter counted since `start` or `rearm`, if hits are weighted.
    #[inline]
    fn weight(&mut self) -> Option<Count> {
        None
    }
}
