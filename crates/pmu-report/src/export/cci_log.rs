//! The lines of `cci_pmu_logger` as `trace-cmd report` shows them, for Workload Automation.

use std::fmt::Write;

use pmu_capture::decode::{Item, Sample};
use pmu_traits::Count;

use super::{ExportError, Exporter};
use crate::Report;
use crate::input::{Format, SIMULATED_LINE};
use crate::names::Family;
use crate::report::nanoseconds;

/// The `cci-log` format. It takes the first CCI of a capture, which must count four events.
///
/// The format cannot mark a count, so an interval that is not exact becomes a comment.
#[derive(Debug)]
pub struct CciLog {
    /// Whether the counts came from this format, and so lose nothing by going back into it.
    verbatim: bool,
    /// The core and number of the source.
    source: Option<(u32, u8)>,
    run: Option<pmu_profile::CciLog>,
    line: String,
    left_out: u64,
    problem: Option<ExportError>,
}

impl CciLog {
    /// An exporter for the items of a file in the format `from`.
    pub fn new(from: Format) -> Self {
        let verbatim = from == Format::CciLog;
        Self { verbatim, source: None, run: None, line: String::new(), left_out: 0, problem: None }
    }

    fn sample(&mut self, sample: &Sample<'_>) -> Result<(), ExportError> {
        let source = sample.source;
        let place = (source.origin.core, source.number);
        if self.source.is_none() && source.origin.simulated {
            writeln!(self.line, "{SIMULATED_LINE}")?;
        }
        if *self.source.get_or_insert(place) != place {
            return Err("cci-log holds one CCI, and the capture has several".into());
        }
        let [cycles, events @ ..] = <&[_; 5]>::try_from(&source.columns[..]).map_err(|_| {
            let events = source.columns.len().saturating_sub(1);
            format!("cci-log holds cycles and four events, and the capture has {events} events")
        })?;

        let start = self.line.len();
        let microseconds = nanoseconds(sample.time, source.origin.clock_hz) / 1_000;
        let (seconds, fraction) = (microseconds / 1_000_000, microseconds % 1_000_000);
        let core = source.origin.core;
        write!(self.line, "pmu-0 [{core:03}] {seconds}.{fraction:06}: bprint: trace_values: ")?;
        let (Some(interval), Some(run)) = (sample.interval, &mut self.run) else {
            let (unit, codes) = (cycles.event.unit, events.map(|column| column.event.code));
            self.run = Some(pmu_profile::CciLog::start_with_codes(&mut self.line, unit, codes)?);
            return Ok(());
        };
        let counts = <[Count; 5]>::try_from(interval.counts)?.map(|count| match count {
            Count::AtLeast(value) if self.verbatim => Count::Exact(value),
            _ => count,
        });
        if let Err(error) = run.write_sample(&mut self.line, counts) {
            self.line.truncate(start);
            writeln!(self.line, "# left out at {seconds}.{fraction:06}, as {error}")?;
            self.left_out += 1;
        }
        Ok(())
    }
}

impl Exporter for CciLog {
    fn take(&mut self, item: Item<'_>, out: &mut Vec<u8>) {
        if let (Item::Sample(sample), None) = (item, &self.problem)
            && matches!(Family::of(&sample.source.device), Some(Family::Cci(_)))
        {
            self.line.clear();
            match self.sample(&sample) {
                Ok(()) => out.extend_from_slice(self.line.as_bytes()),
                Err(problem) => self.problem = Some(problem),
            }
        }
    }

    fn finish(&mut self, _: &Report, _: &mut Vec<u8>) -> Result<(), ExportError> {
        match (self.problem.take(), self.source) {
            (Some(problem), _) => Err(problem),
            (None, None) => Err("cci-log holds the samples of a CCI, and there are none".into()),
            (None, Some(_)) => Ok(()),
        }
    }

    fn remarks(&self, report: &Report) -> Vec<String> {
        let left_out = (self.left_out != 0).then(|| {
            format!("Inexact intervals left out, which the log's sums lack: {}.", self.left_out)
        });
        left_out.into_iter().chain(report.notes.iter().cloned()).chain(report.reasons()).collect()
    }
}
