//! Every interval between two samples, as CSV.

use pmu_capture::decode::{Item, Sample, Source};
use pmu_traits::Count;
use rustc_hash::FxHashMap;

use super::csv::inert;
use super::{ExportError, Exporter};
use crate::Report;
use crate::names::{self, Ports};
use crate::table::{fraction, kind_name};

const HEADING: &str = "time,ticks,clock_hz,core,source,run,gap,qread,status,simulated,device,event,unit,count,kind,coverage\n";

/// How many sets of events may take turns on one source before they are named anew each time.
const REMEMBERED_SETS: usize = 16;

/// A source, with the fields from `simulated` to `unit` for each of its columns.
type Named = (Source, Vec<Vec<u8>>);

/// The `csv` format for samples: one line for each event in each interval, since the events can
/// change from run to run.
#[derive(Debug, Default)]
pub struct SeriesCsv {
    ports: Ports,
    started: bool,
    /// By core and source number.
    known: FxHashMap<(u32, u8), Vec<Named>>,
    /// The fields that the lines of one interval share.
    shared: Vec<u8>,
}

impl SeriesCsv {
    /// An exporter that gives interconnect events these port names.
    pub fn new(ports: Ports) -> Self {
        Self { ports, ..Self::default() }
    }

    fn start(&mut self, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.started, true) {
            out.extend_from_slice(HEADING.as_bytes());
        }
    }

    fn sample(&mut self, sample: &Sample<'_>, out: &mut Vec<u8>) {
        let (Some(interval), source) = (sample.interval, sample.source) else { return };
        self.start(out);
        let context = |word: usize| {
            sample.context.get(word).filter(|_| names::npu(&source.device).is_some()).copied()
        };
        self.shared.clear();
        for value in [
            Some(sample.time),
            Some(interval.ticks),
            Some(source.origin.clock_hz.into()).filter(|hz| *hz != 0),
            Some(source.origin.core.into()),
            Some(source.number.into()),
            Some(sample.run.into()),
            Some(interval.spans_gap.into()),
            context(0).map(u64::from),
            context(1).map(u64::from),
        ] {
            number(value, &mut self.shared);
        }
        let known = self.known.entry((source.origin.core, source.number)).or_default();
        for (labels, count) in labels(source, known, &self.ports).iter().zip(interval.counts) {
            out.extend_from_slice(&self.shared);
            out.extend_from_slice(labels);
            number(count.even_if_inexact().ok(), out);
            out.extend_from_slice(kind_name(*count).as_bytes());
            out.push(b',');
            if let Count::Estimated { coverage, .. } = count {
                out.extend(fraction(*coverage).to_string().bytes());
            }
            out.push(b'\n');
        }
    }
}

impl Exporter for SeriesCsv {
    fn take(&mut self, item: Item<'_>, out: &mut Vec<u8>) {
        if let Item::Sample(sample) = item {
            self.sample(&sample, out);
        }
    }

    fn finish(&mut self, _: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        self.start(out);
        Ok(())
    }

    fn remarks(&self, report: &Report) -> Vec<String> {
        report.notes.iter().cloned().chain(report.reasons()).collect()
    }
}

fn labels<'a>(source: &Source, known: &'a mut Vec<Named>, ports: &Ports) -> &'a [Vec<u8>] {
    let place = known.iter().rposition(|(own, _)| own == source).unwrap_or_else(|| {
        if known.len() == REMEMBERED_SETS {
            known.clear();
        }
        let labels = source.columns.iter().map(|column| {
            let own = names::identified(&source.device, source.identification, column.event);
            let event = ports.label_among(&source.device, own, &source.event_names);
            let simulated = source.origin.simulated.to_string();
            fields([&simulated, &source.device, &event, column.event.unit.name()])
        });
        known.push((source.clone(), labels.collect()));
        known.len() - 1
    });
    &known[place].1
}

fn number(value: Option<u64>, out: &mut Vec<u8>) {
    if let Some(value) = value {
        out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }
    out.push(b',');
}

/// Fields of text, each followed by a comma.
fn fields(texts: [&str; 4]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    // The empty field puts a comma after the last of the others.
    for text in texts.into_iter().chain([""]) {
        writer.write_field(inert(text)).expect("memory takes every write");
    }
    writer.into_inner().expect("memory takes every write")
}
