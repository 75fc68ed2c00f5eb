//! How far apart hits are.

use pmu_capture::record::{Charge, DeviceEvent, ProfileRecord};
use pmu_traits::{OverflowTrigger, Unit};

use super::ProfilerError;

/// The mean number of the trigger's events from one hit to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    mean: u32,
    jittered: bool,
}

impl Period {
    /// Each period is drawn at random, from half of `events` to one and a half times as many. So a
    /// workload that repeats cannot keep step with the profiler and hide from it.
    pub const fn about(events: u32) -> Self {
        Self { mean: events, jittered: true }
    }

    /// Each period is the same. Use it only where nothing in the workload repeats.
    pub const fn exactly(events: u32) -> Self {
        Self { mean: events, jittered: false }
    }

    /// Refuses a mean that could give a period outside `least..=most`.
    pub(super) fn schedule<B>(self, least: u32, most: u32) -> Result<Schedule, ProfilerError<B>> {
        let period = self.mean;
        let (least, most) = match self.jittered {
            true => (least.saturating_mul(2) - 1, most / 3 * 2),
            false => (least, most),
        };
        if period < least {
            return Err(ProfilerError::PeriodTooShort { period, least });
        }
        if period > most {
            return Err(ProfilerError::PeriodTooLong { period, most });
        }
        let swing = if self.jittered { period / 2 } else { 0 };
        Ok(Schedule {
            random: 0x2545_F491,
            multiplier: 0x93D7_65DD,
            shortest: period - swing,
            spread: 2 * swing,
        })
    }

    pub(super) fn describe(self, trigger: DeviceEvent<&str>, charge: Charge) -> ProfileRecord<'_> {
        let anchor = (super::anchor as fn() -> u32 as usize) as u64;
        ProfileRecord {
            trigger,
            hz: 0,
            period: self.mean,
            jittered: self.jittered,
            charge,
            weight: None,
            anchor,
        }
    }
}

/// The shortest period that leaves a program time to run between hits. A timer also runs during
/// the handler, which takes longer with stacks and weights.
pub(super) fn least(trigger: &impl OverflowTrigger, frames: usize) -> u32 {
    let handler = match trigger.counted().event.unit {
        Unit::Cycles | Unit::Instructions => {
            100 * frames as u32 + 1500 * u32::from(trigger.weighed().is_some())
        }
        _ => 0,
    };
    trigger.shortest_period().saturating_add(handler).max(1)
}

/// The periods of a running profiler.
#[repr(C)]
pub(super) struct Schedule {
    /// An odd number from a multiplicative generator, of which only the top bits are used.
    random: u32,
    /// A field, so that one instruction loads it with the others.
    multiplier: u32,
    shortest: u32,
    /// The longest period less the shortest.
    spread: u32,
}

impl Schedule {
    #[inline]
    pub fn next(&mut self) -> u32 {
        self.random = self.random.wrapping_mul(self.multiplier);
        // `shortest + random * (spread + 1) / 2^32`, written as one multiply-accumulate.
        let random = u64::from(self.random);
        let start = u64::from(self.shortest) << 32 | random;
        (start.wrapping_add(random * u64::from(self.spread)) >> 32) as u32
    }
}
