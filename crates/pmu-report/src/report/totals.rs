//! The table of what each device counted.

use pmu_capture::record::EventId;
use pmu_traits::{Count, Coverage};

use super::devices::{Device, Group};
use super::sums::Sum;
use super::{Options, estimated};
use crate::input::Contents;
use crate::names::identified;
use crate::table::{Cell, Column, Table};

pub(super) fn table(
    devices: &[(String, &Device)],
    contents: &Contents,
    options: &Options,
) -> Table {
    let columns = [
        Column::label("device", "Device"),
        Column::label("event", "Event"),
        Column::count("total", "Total").compared_unless("per_inference").summed(),
        Column::count("per_inference", "Per inference").compared(),
        Column::count("counted", "Counted"),
        Column::integer(Column::RUNS, "Runs"),
    ];
    let mut table = Table::new("totals", "Totals", columns);
    for (label, device) in devices {
        let may_lack_runs = device.may_lack_runs(contents);
        if may_lack_runs {
            table.note("Whole runs may be among what was lost, so totals are lower bounds.");
        }
        let mut events: Vec<EventId> = Vec::new();
        for event in device.groups.iter().flat_map(|group| &group.events) {
            if !events.contains(event) {
                events.push(*event);
            }
        }
        for event in events {
            let own = identified(&device.name, device.identification, event);
            let name = options.ports.label_among(&device.name, own, &device.event_names);
            add_row(&mut table, [label, &name], device, event, may_lack_runs);
        }
    }
    table
}

fn add_row(
    table: &mut Table,
    labels: [&String; 2],
    device: &Device,
    event: EventId,
    may_lack_runs: bool,
) {
    let groups: Vec<&Group> =
        device.groups.iter().filter(|group| group.events.contains(&event)).collect();
    let sum = groups.iter().filter_map(|group| group.total(event)).fold(Sum::default(), Sum::merge);
    let (counted, is_partial) = (sum.count(), groups.len() < device.groups.len());
    let total = device.extrapolate(counted, &groups);
    if is_partial {
        table.note(
            "Some events were counted in only some runs. Counted is what those runs saw; the total \
             assumes that the other runs were like them.",
        );
    }
    if let (Some(reason), Ok(_)) = (sum.missing, counted.even_if_inexact()) {
        table.note(format!("Some runs of {} have no count: {reason}.", labels[0]));
    }
    let runs = device.sum(|group| group.runs);
    let all_are_inferences = device.sum(|group| group.inferences) == runs;
    // An inference that is unfinished, or that the capture cuts, would drag the mean down.
    let mean = match sum.exact {
        Some(exact) if device.unfinished.any() || matches!(total, Count::AtLeast(_)) => {
            estimated(exact.mean(), Coverage::of(exact.count, runs))
        }
        None if device.unfinished.any() => (total / runs).incomplete(),
        _ => total / runs,
    };
    let cell = |count: Option<Count>| count.map_or(Cell::Empty, |own| Cell::count(own, event.unit));
    let numbers = [
        cell(Some(if may_lack_runs { total.incomplete() } else { total })),
        cell(all_are_inferences.then_some(mean)),
        cell(is_partial.then_some(counted)),
        Cell::Integer(groups.iter().map(|group| group.runs).sum()),
    ];
    table.push(labels.map(Cell::text).into_iter().chain(numbers));
}
