//! `pmu report`, `pmu diff` and `pmu events`, run as their users run them.

mod captures;
mod cci_log;
mod diff;
mod event_recorder;
mod events;
mod firmware;
mod formats;
mod regions;
mod support;

#[allow(dead_code, reason = "the tests of `pmu monitor` use the rest")]
#[path = "../monitor"]
mod monitor {
    pub mod support;
}
