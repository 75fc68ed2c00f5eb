//! What the host makes of a capture.

use pmu_capture::decode::{Item, Span, Statistics};
use pmu_profile::{Drain, Recorder};
use pmu_report::input::{self, Input};
use pmu_report::{Options, Report, ReportBuilder};
use pmu_traits::Count;

/// Calls, total, self, min, max and mean.
pub type Figures = [Count; 6];

pub struct Host {
    pub spans: Vec<Span>,
    pub statistics: Statistics,
    pub report: Report,
}

impl Host {
    pub fn read(capture: &[u8]) -> Self {
        let (mut spans, mut builder) = (Vec::new(), ReportBuilder::new(Options::default()));
        let input = Input::open("capture", capture, &input::Options::default()).unwrap();
        let take = |item: Item<'_>| {
            if let Item::Span(span) = item {
                spans.push(span.clone());
            }
            builder.take(item);
        };
        let contents = input.read_all(take).unwrap();
        Self { spans, statistics: contents.statistics, report: builder.finish(&contents).unwrap() }
    }

    pub fn drain<C>(recorder: &Recorder<C>) -> Self {
        let mut capture = Vec::new();
        Drain::new(recorder).write_to(&mut capture).unwrap();
        Self::read(&capture)
    }

    /// Each event's figures for the region `name`. It is empty if the report lacks the region.
    pub fn figures(&self, name: &str) -> Vec<Figures> {
        self.rows(name).into_iter().skip(1).collect()
    }

    /// The region's calls, total and self in the second event, which is beats on an NPU.
    pub fn beats(&self, name: &str) -> [Count; 3] {
        let [calls, total, own, ..] = self.figures(name)[1];
        [calls, total, own]
    }

    /// The region's figures in nanoseconds.
    pub fn time(&self, name: &str) -> Option<Figures> {
        self.rows(name).first().copied()
    }

    fn rows(&self, name: &str) -> Vec<Figures> {
        let Some(table) = self.report.table("regions") else { return Vec::new() };
        let columns =
            ["calls", "total", "self", "min", "max", "mean"].map(|key| table.column(key).unwrap());
        let rows = table.rows.iter().filter(|row| table.labels(row)[0] == name);
        rows.map(|row| columns.map(|column| row[column].number().unwrap().scaled)).collect()
    }
}
