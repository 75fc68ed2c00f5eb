//! One screen: the findings, and the top rows of each table in rounded figures.

use std::io::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::text::{head, wrapped};
use super::{ExportError, Exporter, printable};
use crate::Report;
use crate::table::{Cell, Record, Table};

const MAX_LINES: usize = 45;
/// A label is cut no shorter than this, before columns are left out.
const LEAST_LABEL: usize = 16;
/// A blank line and a heading.
const TABLE_LINES: usize = 2;
/// What the notes may take, while there are tables to show.
const NOTE_LINES: usize = 8;

/// The tables that are shown, most telling first, each with its columns in the same order.
const TABLES: [(&str, &[&str]); 8] = [
    (
        "inferences",
        &[
            "device",
            "count",
            "mean_cycles",
            "mean_time",
            "mean_wait",
            "failed",
            "includes",
            "stream",
            "max_cycles",
        ],
    ),
    (
        "layers",
        &[
            "name",
            "share",
            "time",
            "time_share",
            "bound",
            "missing",
            "cycles_per_inference",
            "vela_cycles",
            "operator",
            "npu",
        ],
    ),
    ("load", &["task", "load", "time", "polls", "core"]),
    ("regions", &["region", "device", "event", "calls", "total", "self", "mean"]),
    ("functions", &["name", "self_share", "total_share", "profile"]),
    ("tasks", &["task", "self_share", "profile"]),
    ("totals", &["device", "event", "total", "per_inference"]),
    ("metrics", &["device", "region", "port", "metric", "value"]),
];

/// The `table` format by default: at most 45 lines.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// The most columns in a line.
    pub width: usize,
}

impl Default for Summary {
    fn default() -> Self {
        Self { width: 100 }
    }
}

/// A table, with its rows in the order in which they earn a line.
struct Excerpt<'a> {
    table: &'a Table,
    keys: &'static [&'static str],
    rows: Vec<Record<'a>>,
    shown: usize,
}

impl Exporter for Summary {
    fn finish(&mut self, report: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        let width = self.width.max(2 * LEAST_LABEL);
        let [has_bounds, has_estimates] = report.marks();
        let estimate = if has_estimates { "; ~ marks an estimate" } else { "" };
        let bound = if has_bounds { "; >= marks a lower bound" } else { "" };
        let end = format!("Figures are rounded{estimate}{bound}. --all and --by give the rest.");
        let end = wrapped("", &end, width);
        let notes = report.reasons().into_iter().chain(report.other_notes());
        let mut notes: Vec<_> = notes.flat_map(|note| wrapped("* ", &note, width)).collect();
        if notes.len() > NOTE_LINES {
            notes.truncate(NOTE_LINES - 1);
            notes.push("* --all has more notes.".into());
        }
        let end: Vec<_> = [String::new()].into_iter().chain(notes).chain(end).collect();

        let mut lines = head(report, width);
        lines[0] = shortened(&lines[0], width);
        lines.truncate(MAX_LINES - end.len());
        let mut excerpts: Vec<_> = TABLES
            .iter()
            .filter_map(|&(key, keys)| Some(Excerpt::new(report.table(key)?, keys)))
            .collect();
        share_out(MAX_LINES - end.len() - lines.len(), &mut excerpts);
        for excerpt in excerpts.iter().filter(|excerpt| excerpt.shown != 0) {
            lines.push(String::new());
            lines.extend(excerpt.lines(width));
        }
        Ok(lines.iter().chain(&end).try_for_each(|line| writeln!(out, "{}", line.trim_end()))?)
    }
}

/// Gives each table a few rows while there is room, and then the rest a row at a time.
fn share_out(mut room: usize, excerpts: &mut [Excerpt<'_>]) {
    for excerpt in excerpts.iter_mut() {
        let rows = excerpt.rows.len().min(3);
        if let Some(rest) = room.checked_sub(TABLE_LINES + rows) {
            (room, excerpt.shown) = (rest, rows);
        }
    }
    for _ in 0..MAX_LINES {
        let open = excerpts.iter_mut().filter(|it| (1..it.rows.len()).contains(&it.shown));
        for excerpt in open.take(room) {
            (room, excerpt.shown) = (room - 1, excerpt.shown + 1);
        }
    }
}

impl<'a> Excerpt<'a> {
    fn new(table: &'a Table, keys: &'static [&'static str]) -> Self {
        let size = |cell: &Cell| cell.number().and_then(|it| it.scaled.even_if_inexact().ok());
        let mut rows: Vec<_> = table.records().collect();
        match table.key.as_str() {
            "layers" | "load" => rows
                .sort_by_key(|row| std::cmp::Reverse((size(&row["time"]), size(&row["cycles"])))),
            "regions" => {
                // With no clock there are only the events.
                rows.retain(|row| row["event"].plain() != "time" || size(&row["total"]) != Some(0));
                let first = rows.first().map(|row| row["event"].clone());
                rows.sort_by_cached_key(|row| {
                    let is_first = Some(&row["event"]) == first.as_ref();
                    (!is_first, std::cmp::Reverse(size(&row["self"]).filter(|_| is_first)))
                });
            }
            "totals" | "metrics" => {
                // Each device gets its first rows, before any region's.
                let mut seen = std::collections::HashMap::<_, usize>::new();
                let place = |row: Record<'a>| {
                    let count = seen.entry(row["device"].plain()).or_default();
                    *count += 1;
                    ((row["region"] != Cell::Empty, *count), row)
                };
                let mut placed: Vec<_> = rows.into_iter().map(place).collect();
                placed.sort_by_key(|(place, _)| *place);
                rows = placed.into_iter().map(|(_, row)| row).collect();
            }
            _ => {}
        }
        Self { table, keys, rows, shown: 0 }
    }

    /// Its heading and rows. The table's title stands over the first column.
    fn lines(&self, width: usize) -> Vec<String> {
        let mut rows = self.rows[..self.shown].to_vec();
        rows.sort_by_cached_key(|row| self.keys.contains(&"device").then(|| row["device"].plain()));
        // Beside other labels, the device only tells rows apart.
        let has_one_device = || self.rows.iter().all(|row| row["device"] == self.rows[0]["device"]);
        let is_needless = |key| key == "device" && self.keys[0] != key && has_one_device();
        let columns = self.keys.iter().filter(|key| !is_needless(**key)).filter_map(|key| {
            let column = &self.table.columns[self.table.column(key)?];
            let cells = rows.iter().map(|row| text(&row[key]));
            let cells: Vec<_> = [printable(&column.title)].into_iter().chain(cells).collect();
            cells[1..].iter().any(|cell| !cell.is_empty()).then_some((cells, column.is_numeric()))
        });
        let mut columns: Vec<_> = columns.collect();
        let Some((first, _)) = columns.first_mut() else { return Vec::new() };
        first.iter_mut().for_each(|cell| cell.insert_str(0, "  "));
        first[0] = match self.rows.len() {
            all if all == self.shown => self.table.title.clone(),
            all => {
                format!("{} ({} of {})", self.table.title, self.shown, Cell::Integer(all as u64))
            }
        };

        let widest = |cells: &[String]| cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
        let mut widths: Vec<_> = columns.iter().map(|(cells, _)| widest(cells)).collect();
        while let excess @ 1.. =
            (widths.iter().sum::<usize>() + 2 * widths.len() - 2).saturating_sub(width)
        {
            let labels = widths.iter_mut().zip(&columns).filter(|(_, column)| !column.1);
            let least = (width / 3).max(LEAST_LABEL);
            match labels.map(|(own, _)| own).filter(|own| **own > least).max() {
                Some(longest) => *longest = longest.saturating_sub(excess).max(least),
                None => drop(widths.pop()),
            }
        }
        let line = |row: usize| {
            let cells = columns.iter().zip(&widths).map(|((cells, is_numeric), &width)| {
                let cell = shortened(&cells[row], width);
                let padding = " ".repeat(width - cell.width());
                if *is_numeric { padding + &cell } else { cell + &padding }
            });
            Vec::from_iter(cells).join("  ")
        };
        (0..=self.shown).map(line).collect()
    }
}

fn text(cell: &Cell) -> String {
    match *cell {
        Cell::Number(number) => number.rounded(),
        Cell::Integer(large @ 100_000..) => {
            text(&Cell::decimal(pmu_traits::Count::Exact(large), 0, ""))
        }
        _ => printable(&cell.to_string()),
    }
}

/// `text` in `width` columns. Both ends of a name tell more than its middle.
fn shortened(text: &str, width: usize) -> String {
    fn fitting(letters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits = |letter: &char| {
            room.checked_sub(letter.width().unwrap_or(0)).map(|rest| room = rest).is_some()
        };
        letters.take_while(fits).collect()
    }
    if text.width() <= width {
        return text.into();
    }
    let (start, end) =
        (fitting(text.chars(), width / 3), fitting(text.chars().rev(), width - width / 3 - 1));
    let mut short: String = start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect();
    // Letters that join can be wider together than apart.
    while short.width() > width {
        short.pop();
    }
    short
}
