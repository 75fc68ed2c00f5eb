//! Tables as CSV, in which no text is a spreadsheet formula.

use super::{ExportError, Exporter, printable};
use crate::Report;
use crate::table::{Cell, Role, Table, fraction};

/// What follows a number, so that its kind is never lost.
const QUALIFIERS: [&str; 3] = ["unit", "kind", "coverage"];

/// The `csv` format for a whole report: one line for each value, and one for each note.
#[derive(Clone, Copy, Debug, Default)]
pub struct Csv;

/// The `csv` format for a report's first table: one line for each row.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableCsv;

impl Exporter for Csv {
    fn finish(&mut self, report: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        let mut writer = csv::Writer::from_writer(out);
        let headings = ["table", "row", "column", "value"].into_iter().chain(QUALIFIERS);
        writer.write_record(headings.chain(["simulated"]))?;
        let mut write = |table: &str, row: &str, column: &str, cell: &Cell| {
            let place = [table, row, column].map(inert).into_iter().chain([field(cell)]);
            writer.write_record(place.chain(qualifiers(cell)).chain([report.simulated.to_string()]))
        };
        for table in &report.tables {
            for row in &table.rows {
                let labels = table.labels(row).join(" / ");
                for (column, cell) in table.columns.iter().zip(row) {
                    if column.role != Role::Label && *cell != Cell::Empty {
                        write(&table.key, &labels, &column.key, cell)?;
                    }
                }
            }
            for note in &table.notes {
                write(&table.key, "", "note", &Cell::text(note))?;
            }
        }
        for note in report.notes.iter().chain(&report.reasons()) {
            write("", "", "note", &Cell::text(note))?;
        }
        Ok(writer.flush()?)
    }
}

impl TableCsv {
    /// Writes the columns of `table`, then the unit, kind and coverage of each that holds counts,
    /// then `simulated` if it is given.
    pub fn write(
        table: &Table,
        simulated: Option<bool>,
        out: &mut Vec<u8>,
    ) -> Result<(), ExportError> {
        let mut writer = csv::Writer::from_writer(out);
        let columns = || table.columns.iter().enumerate();
        let counts = || columns().filter(|(_, column)| column.role == Role::Count);
        let qualified = counts()
            .flat_map(|(_, column)| QUALIFIERS.map(|suffix| format!("{}_{suffix}", column.key)));
        let headings = columns().map(|(_, column)| column.key.clone()).chain(qualified);
        let headings = headings.chain(simulated.map(|_| "simulated".into()));
        writer.write_record(headings.map(|heading| inert(&heading)))?;
        for row in &table.rows {
            let qualifiers = counts().flat_map(|(place, _)| qualifiers(&row[place]));
            let fields = row.iter().map(field).chain(qualifiers);
            writer.write_record(fields.chain(simulated.map(|simulated| simulated.to_string())))?;
        }
        Ok(writer.flush()?)
    }
}

impl Exporter for TableCsv {
    fn finish(&mut self, report: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        Self::write(report.tables.first().ok_or("there is no table")?, Some(report.simulated), out)
    }

    fn remarks(&self, report: &Report) -> Vec<String> {
        let own = report.tables.iter().take(1).flat_map(|table| table.notes.clone());
        own.chain(report.notes.clone()).chain(report.reasons()).collect()
    }
}

fn field(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => inert(text),
        _ => cell.plain(),
    }
}

fn qualifiers(cell: &Cell) -> [String; 3] {
    cell.number().map_or_else(Default::default, |number| {
        let coverage = number.coverage().map(|coverage| fraction(coverage).to_string());
        [number.unit.into(), number.kind().into(), coverage.unwrap_or_default()]
    })
}

/// `text` as a spreadsheet or a terminal will only show it.
pub(super) fn inert(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
