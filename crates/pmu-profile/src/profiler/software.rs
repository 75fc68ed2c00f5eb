//! Profiles events that software reports.

use core::convert::Infallible;

use pmu_capture::record::{Charge, DeviceEvent, EventId};
use pmu_traits::{Counted, Error, EventDescriptor, OverflowTrigger, Unit};

use super::{Interrupted, Period, Profiler, ProfilerError, Running, Sink};
use crate::ENABLED;

/// Which reported events are profiled, and which address each is charged to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventFilter {
    /// The bits of an event's id that matter. With none, every event matches.
    pub mask: u32,
    /// What those bits must be.
    pub value: u32,
    /// The place of the report, or one of its two addresses.
    pub charge: Charge,
}

/// Profiles events that software reports, such as allocations, each with an id and two addresses.
/// It is made to be a `static`.
pub struct SoftwareEvents<S>(Profiler<Countdown, S>);

struct Countdown {
    filter: EventFilter,
    left: u32,
}

impl<S: Sink> SoftwareEvents<S> {
    /// A stopped profiler.
    pub const fn new() -> Self {
        Self(Profiler::new())
    }

    /// Starts to take one in each `period` of the events that match; `Period::exactly(1)` is all.
    pub fn start(&self, filter: EventFilter, period: Period, sink: S) -> Result<(), ProfilerError> {
        if filter.value & !filter.mask != 0 {
            return Err(ProfilerError::Trigger(Error::InvalidSetting {
                setting: "the filter's value",
                value: filter.value,
                remedy: "no event can match it; set no bit that the mask lacks",
            }));
        }
        let schedule = period.schedule(1, u32::MAX)?;
        let event = EventId { code: filter.value, variant: filter.mask, unit: Unit::Events };
        let profile = period.describe(DeviceEvent { device: DEVICE, event }, filter.charge);
        self.0.launch(Running { schedule, trigger: Countdown { filter, left: 0 }, sink }, &profile)
    }

    /// Stops, and gives the sink back. With the `off` feature it has none.
    pub fn stop(&self) -> Result<Option<S>, ProfilerError> {
        Ok(self.0.stop()?.map(|(_, sink)| sink))
    }

    /// Reports an event, from a task or an interrupt. It is inlined, so its place is the caller's.
    #[inline(always)]
    pub fn report(&self, id: u32, first: usize, second: usize) {
        if ENABLED {
            self.report_from(Interrupted::here(), id, first, second);
        }
    }

    /// The same, for an event that belongs to another place, as in a fault handler.
    #[inline(never)]
    pub fn report_from(&self, place: Interrupted, id: u32, first: usize, second: usize) {
        self.0.hit_if(
            |Countdown { filter, .. }| {
                (id & filter.mask == filter.value).then_some(match filter.charge {
                    Charge::Pc => place.pc,
                    Charge::First => first,
                    Charge::Second => second,
                })
            },
            || place,
        );
    }
}

impl<S: Sink> Default for SoftwareEvents<S> {
    fn default() -> Self {
        Self::new()
    }
}

const DEVICE: &str = "software";

impl OverflowTrigger for Countdown {
    type BusError = Infallible;

    fn counted(&self) -> Counted {
        let event = EventDescriptor { code: self.filter.value, name: None, unit: Unit::Events };
        Counted { device: DEVICE, event }
    }

    fn longest_period(&self) -> u32 {
        u32::MAX
    }

    fn start(&mut self, period: u32) -> Result<(), Error> {
        self.rearm(period);
        Ok(())
    }

    fn rearm(&mut self, period: u32) {
        self.left = period;
    }

    fn stop(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn acknowledge(&mut self) -> bool {
        self.left = self.left.saturating_sub(1);
        self.left == 0
    }
}
