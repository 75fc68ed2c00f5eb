//! The guards that hold a region open.

use embedded_hal::digital::{OutputPin, PinState};
use pmu_traits::source::RegionSource;
use pmu_traits::{Clock, FnClock};

use super::Regions;
use crate::ENABLED;

/// An open call of a region. Dropping it ends the call.
#[must_use = "the region ends when its guard is dropped"]
pub struct Region<
    'a,
    S: RegionSource<N> + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C: Clock = FnClock,
> {
    pub(super) regions: &'a Regions<S, N, NAMES, OPEN, C>,
    pub(super) key: usize,
}

/// A [`Region`] that holds a pin high.
#[must_use = "the region ends when its guard is dropped"]
pub struct PinnedRegion<
    'a,
    O: OutputPin,
    S: RegionSource<N> + 'static,
    const N: usize,
    const NAMES: usize = 16,
    const OPEN: usize = 8,
    C: Clock = FnClock,
> {
    region: Region<'a, S, N, NAMES, OPEN, C>,
    pin: O,
}

impl<'a, S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    Region<'a, S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    /// Holds `pin`, which may be a `&mut`, high until the region ends: a marker for a power or
    /// logic analyser. It stays high while the task is preempted. Its errors are counted in
    /// [`Regions::status`].
    #[inline]
    pub fn with_pin<O: OutputPin>(self, pin: O) -> PinnedRegion<'a, O, S, N, NAMES, OPEN, C> {
        let mut pinned = PinnedRegion { region: self, pin };
        pinned.drive(PinState::High);
        pinned
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Drop
    for Region<'_, S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    #[inline(always)]
    fn drop(&mut self) {
        if ENABLED {
            self.regions.leave(self.key);
        }
    }
}

impl<O: OutputPin, S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock>
    PinnedRegion<'_, O, S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    #[inline]
    fn drive(&mut self, state: PinState) {
        if ENABLED && self.pin.set_state(state).is_err() {
            self.region.regions.lock(|state, _| {
                state.status.pin_errors = state.status.pin_errors.saturating_add(1);
            });
        }
    }
}

impl<O: OutputPin, S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> Drop
    for PinnedRegion<'_, O, S, N, NAMES, OPEN, C>
where
    S: RegionSource<N>,
{
    fn drop(&mut self) {
        self.drive(PinState::Low);
    }
}
