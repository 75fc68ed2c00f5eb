//! Prints and saves what `pmu stat` counted, wherever that was.

use std::io::Cursor;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use pmu_capture::decode::Item;
use pmu_capture::record::EventId;
use pmu_report::input::{Input, Options};
use pmu_report::names::event_label;
use pmu_report::table::{Cell, Column, Table};
use pmu_traits::Count;

use crate::export::{Export, TableFormat, Watcher};
use crate::output::{Output, was_closed};
use crate::report::Analysis;

/// Where the results go.
#[derive(clap::Args, Debug)]
pub struct Destinations {
    /// How to show the counts
    #[arg(long, ignore_case = true, default_value = "table")]
    format: TableFormat,
    /// Where to show them
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Also save a capture, for `pmu diff` and `pmu report`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

/// Outputs that are known to be usable, and have not been touched.
pub struct Presentation {
    export: Export,
    saved: Option<Output>,
}

impl Presentation {
    /// Call it before counting, so that a bad path wastes no run.
    pub fn new(Destinations { format, output, save }: &Destinations) -> Result<Self> {
        let saved = save.as_ref().map(|path| Output::new(path, &[])).transpose()?;
        let other = save.as_deref().filter(|path| path.is_file());
        let shown = Output::new(output, other.as_slice())?;
        ensure!(
            !saved.as_ref().is_some_and(|saved| saved.is_same_as(&shown)),
            "--save and the counts have one output; give each its own"
        );
        let export = Export::new(format.exporter(), shown);
        Ok(Self { export, saved })
    }

    /// Saves `capture`, and shows its report with these further notes. A closed pipe is no error.
    pub fn show(self, title: &str, capture: Vec<u8>, notes: Vec<String>) -> Result<()> {
        // The counts are shown even if they cannot be saved.
        let saved = self.saved.map_or(Ok(()), |output| output.whole().finish(&capture));
        let input = Input::open(title, Box::new(Cursor::new(capture)) as _, &Options::default())?;
        let mut repeats = Repeats::default();
        let mut report = Analysis::default().report(input, &mut repeats)?;
        report.tables.retain(|table| table.key != "capture");
        report.tables.extend(repeats.table());
        report.notes.extend(notes);
        let shown = self.export.finish(&report);
        was_closed(saved).and(was_closed(shown)).map(drop)
    }
}

/// Each event's count in every run.
#[derive(Default)]
struct Repeats(Vec<(String, EventId, Vec<Count>)>);

impl Watcher for Repeats {
    fn take(&mut self, item: Item<'_>) {
        let Item::Run(run) = item else { return };
        let device = &run.source.device;
        for (column, &total) in run.source.columns.iter().zip(run.totals) {
            match self.0.iter_mut().find(|it| (&it.0, it.1) == (device, column.event)) {
                Some((.., counts)) => counts.push(total),
                None => self.0.push((device.clone(), column.event, vec![total])),
            }
        }
    }
}

impl Repeats {
    fn table(&self) -> Option<Table> {
        let columns = [
            Column::label("device", "Device"),
            Column::label("event", "Event"),
            Column::count("mean", "Mean"),
            Column::count("min", "Least"),
            Column::count("max", "Most"),
        ];
        let mut table = Table::new("runs", "Each run", columns);
        for (device, event, counts) in self.0.iter().filter(|it| it.2.len() > 1) {
            let all = || counts.iter().copied();
            let mean = all().sum::<Count>() / counts.len() as u64;
            let figures = [mean, all().reduce(Count::min)?, all().reduce(Count::max)?];
            let labels = [device.clone(), event_label(device, *event)].map(Cell::text);
            table.push(labels.into_iter().chain(figures.map(|it| Cell::count(it, event.unit))));
        }
        (!table.rows.is_empty()).then_some(table)
    }
}
