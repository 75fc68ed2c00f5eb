//! The guards that hold a region open.

use embedded_hal::digital::{OutputPin, PinState};
use pmu_traits::{Clock, FnClock, PmuCounters};

use super::Regions;
use super::nest::Ticket;
use crate::ENABLED;

/// An open call of a region. Dropping it ends the call.
#[must_use = "the region ends when its guard is dropped"]
pub struct Region<
    'a,
    P: PmuCounters + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C: Clock = FnClock,
> {
    regions: &'a Regions<P, N, NAMES, OPEN, C>,
    name: &'static str,
    ticket: Option<Ticket>,
}

/// A [`Region`] that holds a pin high.
#[must_use = "the region ends when its guard is dropped"]
pub struct PinnedRegion<
    'a,
    O: OutputPin,
    P: PmuCounters + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C: Clock = FnClock,
> {
    region: Region<'a, P, N, NAMES, OPEN, C>,
    pin: O,
}

impl<'a, P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Region<'a, P, N, NAMES, OPEN, C>
{
    #[inline(always)]
    pub(super) fn enter(regions: &'a Regions<P, N, NAMES, OPEN, C>, name: &'static str) -> Self {
        Self { regions, name, ticket: regions.lock(|profiler| profiler.enter(name)) }
    }

    /// Holds `pin`, which may be a `&mut`, high until the region ends: a marker for a power or
    /// logic analyser. It stays high while the task is preempted. Its errors are counted in
    /// [`Regions::status`].
    #[inline(always)]
    pub fn with_pin<O: OutputPin>(self, pin: O) -> PinnedRegion<'a, O, P, N, NAMES, OPEN, C> {
        let mut pinned = PinnedRegion { region: self, pin };
        pinned.drive(PinState::High);
        pinned
    }
}

impl<P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Drop
    for Region<'_, P, N, NAMES, OPEN, C>
{
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(ticket) = &self.ticket {
            self.regions.lock(|profiler| profiler.exit(self.name, ticket));
        }
    }
}

impl<O: OutputPin, P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    PinnedRegion<'_, O, P, N, NAMES, OPEN, C>
{
    #[inline(always)]
    fn drive(&mut self, state: PinState) {
        if ENABLED && self.pin.set_state(state).is_err() {
            self.region.regions.lock(|profiler| profiler.note_pin_error());
        }
    }
}

impl<O: OutputPin, P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Drop for PinnedRegion<'_, O, P, N, NAMES, OPEN, C>
{
    #[inline(always)]
    fn drop(&mut self) {
        self.drive(PinState::Low);
    }
}
