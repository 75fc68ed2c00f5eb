//! What `pmu record` and `pmu stat` share on Linux.

pub(crate) mod capture;
pub(crate) mod command;

use anyhow::{Result, anyhow};
use pmu_linux::{Event, OsError, System, events, split_list};
use pmu_report::catalogue;
use pmu_report::names::{Family, event_label};

/// The events in comma-separated `lists`, under the kernel's names or those of `pmu events`.
pub(crate) fn named_events(system: &System, lists: &[String]) -> Result<Vec<Event>> {
    let event = |name| match system.event(name) {
        Err(OsError::UnknownEvent(_)) => Ok(system.event(&proper_name(name)?)?),
        known => Ok(known?),
    };
    lists.iter().flat_map(|list| split_list(list)).map(event).collect()
}

/// Forgives other separators, and offers the nearest name for a mistake.
fn proper_name(typed: &str) -> Result<String> {
    let arm = Family::of("pmuv3").into_iter().flat_map(Family::events);
    let names = arm.map(|event| event_label("pmuv3", event));
    let names = names.chain(events::ALL.iter().map(Event::to_string));
    catalogue::choose("event", typed, names, String::clone)
        .map_err(|unknown| anyhow!("{unknown} (`pmu events pmuv3` and `perf list` show names)"))
}
