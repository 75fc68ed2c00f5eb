//! A table of the report, as a section of the page.

use pmu_traits::Coverage;

use super::{Escaped, Section, list};
use crate::Report;
use crate::table::{Cell, Column, Number, Table};

pub fn section(table: &Table) -> Section {
    let has_content = |place: &usize| table.rows.iter().any(|row| row[*place] != Cell::Empty);
    let places: Vec<_> = (0..table.columns.len()).filter(has_content).collect();

    let mut markup = String::from("<div class=\"scrolls\"><table>\n<thead><tr>");
    markup.extend(places.iter().map(|&place| heading(&table.columns[place])));
    markup += "</tr></thead>\n<tbody>\n";
    for row in &table.rows {
        markup += "<tr>";
        markup.extend(places.iter().map(|&place| cell(&row[place])));
        markup += "</tr>\n";
    }
    markup += "</tbody>\n</table></div>\n";
    markup += &list("notes", &table.notes);
    Section { key: table.key.clone(), title: table.title.clone(), markup }
}

/// Says which tables have numbers that are not exact, if any has.
pub fn inexact(report: &Report) -> Option<String> {
    let shares = report.tables.iter().filter_map(|table| {
        let numbers = || table.rows.iter().flatten().filter_map(Cell::number);
        let inexact = numbers().filter(|number| number.scaled.exact().is_none()).count();
        (inexact != 0).then(|| format!("{inexact} of {} in {}", numbers().count(), table.title))
    });
    let shares: Vec<_> = shares.collect();
    (!shares.is_empty()).then(|| format!("Numbers that are not exact: {}.", shares.join(", ")))
}

fn heading(column: &Column) -> String {
    let class = if column.is_numeric() { r#" class="number""# } else { "" };
    let (key, title) = (Escaped(&column.key), Escaped(&column.title));
    format!(r#"<th scope="col" data-key="{key}"{class}><button>{title}</button></th>"#)
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Empty => "<td></td>".into(),
        Cell::Text(text) => format!("<td>{}</td>", Escaped(text)),
        Cell::Integer(value) => format!(r#"<td class="number" data-value="{value}">{cell}</td>"#),
        Cell::Number(own) => number(own),
    }
}

fn number(number: &Number) -> String {
    let (kind, marked, unit) = (number.kind(), number.marked(), Escaped(number.unit));
    let marked = Escaped(&marked);
    let Some(digits) = number.digits() else {
        let reason = number.reason().map(|reason| reason.to_string()).unwrap_or_default();
        return format!(r#"<td class="number {kind}" title="{}">{marked}</td>"#, Escaped(&reason));
    };
    let is_share = number.unit == "%" && !number.negative;
    let bar = if is_share { format!(r#" style="--share:{digits}%""#) } else { String::new() };
    let coverage = number.coverage().filter(|share| *share != Coverage::FULL);
    let coverage = coverage.map(|share| format!(" [{share}]")).unwrap_or_default();
    format!(
        r#"<td class="number {kind}" data-value="{digits}"{bar}>{marked} <small>{unit}{coverage}</small></td>"#
    )
}
