//! A timer that follows a model's time.

use core::num::NonZeroU32;

use pmu_traits::Clock;

use crate::{Device, Model};

/// A [`Clock`] on a model's time, from [`Model::clock_at`]. Reading it is not an access.
pub struct ModelClock<'a, D: Device> {
    model: &'a Model<D>,
    device_hz: NonZeroU32,
    hz: NonZeroU32,
}

impl<D: Device> Model<D> {
    /// A clock of `hz`, given that the model runs at `device_hz`.
    pub const fn clock_at(&self, device_hz: NonZeroU32, hz: NonZeroU32) -> ModelClock<'_, D> {
        ModelClock { model: self, device_hz, hz }
    }
}

impl<D: Device> Clock for ModelClock<'_, D> {
    fn now(&mut self) -> u64 {
        let scaled = self.model.cycles().saturating_mul(self.hz.get().into());
        u64::try_from(scaled / u128::from(self.device_hz.get())).unwrap_or(u64::MAX)
    }

    fn hz(&self) -> NonZeroU32 {
        self.hz
    }
}

// Not derived, which would ask the same of `D`.
impl<D: Device> Clone for ModelClock<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device> Copy for ModelClock<'_, D> {}

impl<D: Device> core::fmt::Debug for ModelClock<'_, D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("ModelClock").field("hz", &self.hz).finish_non_exhaustive()
    }
}
