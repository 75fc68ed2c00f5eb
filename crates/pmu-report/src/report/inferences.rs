//! The table of how long inferences took.

use pmu_traits::{Count, Coverage, Unit};

use super::devices::Device;
use super::estimated;
use crate::input::Contents;
use crate::table::{Cell, Column, Table};

pub(super) fn table(devices: &[(String, &Device)], contents: &Contents) -> Table {
    let columns = [
        Column::label("device", "Device"),
        Column::label("stream", "Stream"),
        Column::integer("count", "Count"),
        Column::integer("inexact", "Inexact"),
        Column::count("min_cycles", "Min"),
        Column::count("mean_cycles", "Mean").compared(),
        Column::count("max_cycles", "Max"),
        Column::count("mean_time", "Mean time"),
        Column::integer("failed", "Failed"),
        Column::integer("cancelled", "Cancelled"),
        Column::integer("cut_short", "Cut short"),
    ];
    let if_any = |count| if count == 0 { Cell::Empty } else { Cell::Integer(count) };
    let mut table = Table::new("inferences", "Inferences", columns);
    for (label, device) in devices {
        let streams = device.inferences.keys().flatten().count();
        for (place, (stream, inferences)) in device.inferences.iter().enumerate() {
            // Addresses move from build to build, so `pmu diff` could not match them.
            let stream = match stream {
                Some(_) if streams > 1 => {
                    (place + streams + 1 - device.inferences.len()).to_string()
                }
                None if streams > 0 => "unknown".into(),
                _ => String::new(),
            };
            if streams > 1 {
                table.note("Command streams are numbered in the order of their addresses.");
            }
            let Some(all) = inferences.cycles else { continue };
            let exact = inferences.exact_cycles.map_or(0, |exact| exact.count);
            // An inference that is unfinished, or that the capture cuts, would drag the figures down.
            let typical = inferences.exact_cycles.unwrap_or(all);
            let qualified = |count| match typical.count < all.count {
                true => estimated(count, Coverage::of(exact, all.count)),
                false => count,
            };
            let max = match all.max {
                Count::Unavailable(_) => typical.max.incomplete(),
                max => max,
            };
            let time = inferences.exact_nanoseconds.checked_div(exact);
            let time = time.filter(|time| *time != 0 && !contents.untimed).map(Count::Exact);
            table.push([
                Cell::text(label),
                if stream.is_empty() { Cell::Empty } else { Cell::text(stream) },
                Cell::Integer(all.count),
                Cell::Integer(all.count - exact),
                Cell::count(qualified(typical.min), Unit::Cycles),
                Cell::count(qualified(typical.mean()), Unit::Cycles),
                Cell::count(max, Unit::Cycles),
                time.map_or(Cell::Empty, |time| Cell::decimal(qualified(time), 3, "us")),
                if_any(inferences.unfinished.failed),
                if_any(inferences.unfinished.cancelled),
                if_any(inferences.unfinished.cut_short),
            ]);
        }
    }
    table
}
