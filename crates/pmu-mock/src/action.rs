//! What the rest of the system can do to a PMU.

use pmu_traits::{CounterSet, PmuEvent};

/// Something that happens to a model: now, with [`Model::apply`](crate::Model::apply), or in the
/// middle of a driver's call, with [`Model::before_access`](crate::Model::before_access).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// This many cycles pass.
    Advance(u64),
    /// This many cycles pass, and every event happens once in each, on every port. Events that
    /// follow time, `SW_INCR` and `CHAIN` keep to their own rules.
    Burst(u64),
    /// One event happens, in as few cycles as it can. See [`Action::occur`].
    Occur {
        /// The event's hardware code.
        code: u32,
        /// How often it happens.
        count: u64,
    },
    /// The PMU is reset. On an Ethos-U this is a soft reset of the NPU.
    Reset,
    /// A reset, after which other software sets the global enable and enables every counter.
    ResetAndEnable,
    /// A reset, after which other software writes the same configuration again. Only the counts
    /// and overflow flags, which are zero, show that it happened.
    ResetAndRestore,
    /// Power is lost and comes back, whatever the device asked for. On PMUv3 this also resets the
    /// `MDCR` registers of the current exception level and below.
    PowerLoss,
    /// Other software leaves arbitrary values in every PMU register.
    Scramble,
    /// Other software zeroes these hardware counters, and leaves their flags and the set-up.
    Zero(CounterSet),
    /// Other software clears the enable of every counter.
    DisableCounters,
    /// Other software clears the global enable.
    DisableGlobally,
    /// Counting is gated: NIDEN falls on a CCI, event counting is prohibited on PMUv3 by a control
    /// that software cannot read, and `CMD` permits an idle Ethos-U to lose its clock.
    Gate,
    /// Undoes [`Gate`](Self::Gate).
    Ungate,
    /// The next access fails, and has no effect.
    FailOnce,
    /// Every access fails from now on.
    FailAlways,
    /// The registers hold values but nothing counts, as in a simulator without the PMU.
    Silence,
    /// The device is not there: reads give zero and writes are dropped.
    Vanish,
    /// Undoes [`FailOnce`](Self::FailOnce), [`FailAlways`](Self::FailAlways),
    /// [`Silence`](Self::Silence) and [`Vanish`](Self::Vanish).
    Repair,
}

impl Action {
    /// `event` happens `count` times.
    pub fn occur(event: impl PmuEvent, count: u64) -> Self {
        Self::Occur { code: event.descriptor().code, count }
    }
}
