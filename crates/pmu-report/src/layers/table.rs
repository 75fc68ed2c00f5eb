//! The layers as a section of a report.

use pmu_traits::{Count, Coverage, Unit};

use super::{LayerCost, Layers};
use crate::table::{Cell, Column, Table};

const PER_INFERENCE: &str = "cycles_per_inference";

impl Layers {
    /// The key of [`table`](Self::table).
    pub const TABLE: &'static str = "layers";

    /// A row for each layer, and one for the rest. Its `cycles` add up to the total.
    pub fn table(&self) -> Table {
        let counted = |port: &usize| self.layers.iter().any(|cost| cost.bytes[*port].is_some());
        let ports: Vec<_> = (0..self.ports().len()).filter(counted).collect();
        let traffic = ports.iter().map(|&port| {
            let key = self.ports()[port];
            let (name, direction) = key.split_once('_').unwrap_or((key, ""));
            Column::count(&format!("{key}_bytes"), &format!("{} {direction}", name.to_uppercase()))
        });
        let columns = [
            Column::label("source_id", "Id"),
            Column::label("name", "Layer"),
            Column::label("operator", "Operator"),
            Column::count("cycles", "Cycles").compared_unless(PER_INFERENCE).summed(),
            Column::count("share", "Share"),
            Column::count("margin", "Margin"),
            Column::count(PER_INFERENCE, "Per inference").compared(),
            Column::integer("vela_cycles", "Vela's estimate"),
            Column::count("cycles_low", "Low"),
            Column::count("cycles_high", "High"),
            Column::integer("samples", "Samples"),
        ];
        let verdict = [Column::text("bound", "Bound"), Column::text("reason", "Why")];
        let columns = columns.into_iter().chain(traffic).chain(verdict);

        let mut table = Table::new(Self::TABLE, "Layers", columns);
        self.layers.iter().for_each(|cost| table.push(self.row(cost, &ports)));
        let rest = [cycles(self.unattributed), self.share(self.unattributed)];
        let labels = [Cell::Empty, Cell::text("unattributed"), Cell::text("unattributed")];
        table.push(labels.into_iter().chain(rest));
        table.note(format!(
            "The rows add up to {}. Cycles and bytes are summed over all inferences; Vela's \
             estimate is for one.",
            cycles(self.total)
        ));
        self.notes.iter().for_each(|note| table.note(note));
        table
    }

    fn row(&self, cost: &LayerCost, ports: &[usize]) -> impl Iterator<Item = Cell> {
        let layer = &cost.layer;
        let if_sampled =
            |cell| if cost.cycles.even_if_inexact().is_ok() { cell } else { Cell::Empty };
        let cells = [
            u64::try_from(layer.source_id).map_or(Cell::Empty, Cell::Integer),
            Cell::text(&layer.name),
            Cell::text(&layer.operator),
            cycles(cost.cycles),
            if_sampled(self.share(cost.cycles)),
            percentage(estimate(cost.margin), cost.cycles),
            cost.cycles_per_inference().map_or(Cell::Empty, cycles),
            layer.vela_cycles.map_or(Cell::Empty, Cell::Integer),
            if_sampled(cycles(estimate(*cost.range.start()))),
            if_sampled(cycles(estimate(*cost.range.end()))),
            Cell::Integer(cost.samples),
        ];
        let bytes = |&port: &usize| {
            cost.bytes[port].map_or(Cell::Empty, |bytes| Cell::decimal(bytes, 0, "bytes"))
        };
        let verdict = [Cell::text(cost.bound.to_string()), Cell::text(&cost.reason)];
        cells.into_iter().chain(ports.iter().map(bytes)).chain(verdict)
    }

    /// Of the cycles that were seen, even if the total is only a lower bound.
    fn share(&self, cycles: Count) -> Cell {
        percentage(cycles, self.total)
    }
}

fn estimate(value: u64) -> Count {
    Count::Estimated { value, coverage: Coverage::FULL }
}

fn cycles(count: Count) -> Cell {
    Cell::count(count, Unit::Cycles)
}

fn percentage(part: Count, whole: Count) -> Cell {
    match (part.even_if_inexact(), whole.even_if_inexact()) {
        (Ok(part), Ok(whole @ 1..)) => {
            Cell::decimal(estimate((1000.0 * part as f64 / whole as f64).round() as u64), 1, "%")
        }
        _ => Cell::Empty,
    }
}
