//! How a host's own readings stand in a capture.

use std::time::Duration;

use anyhow::Result;
use pmu_capture::decode::Origin;
use pmu_capture::record::EventId;
use pmu_capture::{SourceId, Writer};
use pmu_linux::recording::Plan;
use pmu_linux::{Pmu, Support, System};
use pmu_report::names::USER_ONLY;

/// The ring of `core`, whose times are [`ticks`].
pub fn origin(core: u32) -> Origin {
    Origin { core, clock_hz: 1_000_000_000, ..Origin::default() }
}

pub fn ticks(time: Duration) -> u64 {
    time.as_nanos() as u64
}

/// Adds the source for `plan`, in the ring of its CPU. `support` has an entry for each event.
pub fn add_source(
    writer: &mut Writer,
    system: &System,
    plan: &Plan,
    midr: Option<u32>,
    support: impl IntoIterator<Item = Support>,
    user_only: bool,
) -> Result<SourceId> {
    let is_never_narrowed = plan.events.iter().all(pmu_linux::Event::always_includes_kernel);
    let (device, identification) = match &plan.uncore {
        Some(name) => (Pmu::device_name(name), [0; 2]),
        None if user_only && is_never_narrowed => ("linux".into(), [0; 2]),
        None => {
            let scope = if user_only { USER_ONLY } else { 0 };
            (system.core_device().into(), [midr.unwrap_or(0), scope])
        }
    };
    let specs = support.into_iter().map(Into::into);
    let events: Vec<_> = plan.events.iter().map(EventId::of).zip(specs).collect();
    Ok(writer.add_source(origin(plan.cpu), &device, identification, &events)?)
}
