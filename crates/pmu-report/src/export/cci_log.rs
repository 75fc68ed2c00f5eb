//! The lines of `cci_pmu_logger` as `trace-cmd report` shows them, for Workload Automation.

use std::fmt::Write;

use pmu_capture::decode::{Item, Sample};
use pmu_capture::record::Column;
use pmu_traits::{Count, Counter};

use super::{ExportError, Exporter};
use crate::Report;
use crate::input::{Format, SIMULATED_LINE};
use crate::names::Family;
use crate::report::nanoseconds;

/// The `cci-log` format. It takes the samples of one CCI-400.
///
/// The format cannot mark a count, so an interval that is not exact becomes a comment.
#[derive(Debug)]
pub struct CciLog {
    /// Whether the counts came from this format, and so lose nothing by going back into it.
    verbatim: bool,
    /// The core and number of the source.
    source: Option<(u32, u8)>,
    run: Option<pmu_capture::CciLog>,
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
        // Linux gives the cycle counter's readings as those of an event.
        let cycles = Family::of(&source.device).map(Family::cycles);
        let is_cycles = |it: &Column| it.counter == Counter::CYCLES || Some(it.event) == cycles;
        if !(2..=5).contains(&source.columns.len()) || !is_cycles(&source.columns[0]) {
            return Err("cci-log holds a cycle counter and one to four events".into());
        }
        let [cycles, events @ ..] = padded(&source.columns);

        let start = self.line.len();
        let microseconds = nanoseconds(sample.time, source.origin.clock_hz) / 1_000;
        let (seconds, fraction) = (microseconds / 1_000_000, microseconds % 1_000_000);
        let core = source.origin.core;
        write!(self.line, "pmu-0 [{core:03}] {seconds}.{fraction:06}: bprint: trace_values: ")?;
        let (Some(interval), Some(run)) = (sample.interval, &mut self.run) else {
            let (unit, codes) = (cycles.event.unit, events.map(|column| column.event.code));
            self.run = Some(pmu_capture::CciLog::start_with_codes(&mut self.line, unit, codes)?);
            return Ok(());
        };
        let counts = padded(interval.counts).map(|count| match count {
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

/// A line has five fields. Spare ones repeat the last, as zeros would be made up.
fn padded<T: Copy>(values: &[T]) -> [T; 5] {
    std::array::from_fn(|place| values[place.min(values.len() - 1)])
}
