//! The report, and the builder that makes it from a stream of items.

mod benchmarks;
mod devices;
mod early_spans;
mod inferences;
mod load;
mod metrics;
mod plausible;
mod regions;
mod sums;
mod totals;

use std::collections::BTreeMap;
use std::time::Duration;

use pmu_capture::decode::{Item, Run, Span, Statistics};
use pmu_traits::{Count, Outcome};

use crate::completeness::{Basis, Gap};
use crate::findings::Finding;
use crate::input::{Contents, Format};
use crate::names::Ports;
use crate::profile::Profile;
use crate::table::{Cell, Column, Number, Record, Table};
use devices::{Device, Devices, Unfinished};
use regions::Regions;

/// Everything that an exporter shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// What it is about: the name of the file.
    pub title: String,
    /// Whether any of it came from a model. Every format says so.
    pub simulated: bool,
    /// What stands out, once [`add_findings`](Self::add_findings) has looked.
    pub findings: Option<Vec<Finding>>,
    /// How a comparison ended, if it is one.
    pub conclusion: Option<Conclusion>,
    /// Its sections, in order. Add others with [`insert`](Self::insert).
    pub tables: Vec<Table>,
    /// Its profiles, for the formats that show call stacks. See [`add_profiles`](Self::add_profiles).
    pub profiles: Vec<Profile>,
    /// The layers of each NPU, for the formats that draw them. See [`add_layers`](Self::add_layers).
    pub layers: Vec<crate::layers::Layers>,
    /// How long each device was counted, if that is known.
    pub durations: BTreeMap<String, Duration>,
    /// Why it does not show the whole of the work. The figures allow for these already.
    pub gaps: Vec<Gap>,
    /// What bears on every section, starting with a sentence for each gap.
    pub notes: Vec<String>,
}

/// The outcome of a comparison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conclusion {
    /// What programs call it: `passed`, `undecided` or `regressed`, or `compared` with no gate.
    pub outcome: &'static str,
    /// The same for people, and then its causes.
    pub sentences: Vec<String>,
}

impl Report {
    /// The rows of the table with this key, if there is one.
    pub fn records(&self, key: &str) -> impl Iterator<Item = Record<'_>> + use<'_> {
        self.table(key).into_iter().flat_map(Table::records)
    }

    /// The table with this key.
    pub fn table(&self, key: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.key == key)
    }

    /// Adds a section, before the account of the capture itself.
    pub fn insert(&mut self, table: Table) {
        let place = self.tables.iter().position(|table| table.key == CAPTURE);
        self.tables.insert(place.unwrap_or(self.tables.len()), table);
    }

    /// The notes for people: its own, what the marks on its numbers mean, and the `reasons`.
    pub(crate) fn all_notes(&self) -> Vec<String> {
        let [has_bounds, has_estimates] = self.marks();
        let bound = has_bounds.then_some(
            ">= marks a lower bound: part of the time, or a wrap, may have been missed.",
        );
        let estimate = has_estimates
            .then_some("~ marks an estimate. A share in brackets is how much of it was observed.");
        let legend = bound.into_iter().chain(estimate).map(String::from);
        self.other_notes().chain(legend).chain(self.reasons()).collect()
    }

    /// Whether it has lower bounds, and whether it has estimates.
    pub(crate) fn marks(&self) -> [bool; 2] {
        let has = |kind: fn(Count) -> bool| self.numbers().any(|number| kind(number.scaled));
        [has(|it| matches!(it, Count::AtLeast(_))), has(|it| matches!(it, Count::Estimated { .. }))]
    }

    /// Its own notes, but for those that a finding repeats.
    pub(crate) fn other_notes(&self) -> impl Iterator<Item = String> {
        let is_new = |note: &&String| self.findings.iter().flatten().all(|it| it.text != **note);
        self.notes.iter().filter(is_new).cloned()
    }

    /// Why numbers are unavailable, once for each cause.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<_> = self.numbers().filter_map(|number| number.reason()).collect();
        reasons.sort_by_key(|reason| *reason as u8);
        reasons.dedup();
        reasons.into_iter().map(|reason| format!("Unavailable: {reason}.")).collect()
    }

    fn numbers(&self) -> impl Iterator<Item = Number> {
        self.tables.iter().flat_map(|table| table.rows.iter().flatten()).filter_map(Cell::number)
    }
}

/// The key of the table that says what the capture holds and lacks.
const CAPTURE: &str = "capture";

/// What only the user knows about the system, and how its regions are wanted.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What is attached to the interconnect's interfaces.
    pub ports: Ports,
    /// The bytes in one CCI transaction. Without it a CCI-400 has no metrics in bytes.
    pub transaction_bytes: Option<std::num::NonZeroU32>,
    /// What regions are told apart by, besides their names.
    pub split: Option<Split>,
}

/// Where a region's calls ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Their core.
    Core,
    /// Their core and task.
    Task,
}

/// A capture has more of something than a report can hold in flat memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the capture has more than {limit} {what}")]
pub struct TooMany {
    what: &'static str,
    limit: usize,
}

impl TooMany {
    /// Checks that there is room for one more than `count`.
    fn check(count: usize, limit: usize, what: &'static str) -> Result<(), Self> {
        if count < limit { Ok(()) } else { Err(Self { what, limit }) }
    }
}

/// Sums a stream of items into a [`Report`].
#[derive(Debug, Default)]
pub struct ReportBuilder {
    options: Options,
    devices: Devices,
    early_spans: early_spans::EarlySpans,
    regions: Regions,
    load: load::Load,
    benchmarks: benchmarks::Benchmarks,
    simulated: bool,
    refusal: Option<TooMany>,
}

impl ReportBuilder {
    /// A builder that has seen nothing.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Takes the next item.
    #[inline]
    pub fn take(&mut self, item: Item<'_>) {
        let taken = match item {
            _ if self.refusal.is_some() => return,
            Item::Sample(sample) => self.devices.sample(&sample),
            Item::Run(run) => {
                self.simulated |= run.source.origin.simulated;
                self.devices.run(&Run { totals: &plausible::totals(&run), ..run })
            }
            Item::Span(span) => {
                self.simulated |= span.origin.simulated;
                match span.task {
                    pmu_capture::record::BENCHMARK_TASK => self.benchmarks.span(span),
                    _ => {
                        let add = |span: &Span| self.regions.span(span, self.options.split);
                        self.load.span(span).and(self.early_spans.take(span, add))
                    }
                }
            }
            Item::Hit(hit) => {
                self.simulated |= hit.origin.simulated;
                Ok(())
            }
            _ => Ok(()),
        };
        self.refusal = taken.err();
    }

    /// Whether the items so far are within the limits, so that it is worth going on.
    pub fn check(&self) -> Result<(), TooMany> {
        self.refusal.map_or(Ok(()), Err)
    }

    /// The report, with the tables `totals`, `inferences`, `benchmarks`, `load`, `regions`,
    /// `metrics` and `capture`. Those with no rows are left out.
    pub fn finish(mut self, contents: &Contents) -> Result<Report, TooMany> {
        self.check()?;
        let split = self.options.split;
        self.early_spans.rest().try_for_each(|span| self.regions.span(&span, split))?;
        let (devices, statistics) = (self.devices.labelled(), &contents.statistics);
        let [runs, spans] = [Basis::Runs, Basis::Spans].map(|basis| contents.completeness(basis));
        let (regions, region_totals) = self.regions.finish(spans, &self.options);
        let mut tables = vec![
            totals::table(&devices, runs, &self.options),
            inferences::table(&devices, runs),
            self.benchmarks.table(spans, &self.options),
            self.load.table(spans),
            regions,
            metrics::table(&devices, &region_totals, contents, &self.options),
            capture_table(contents),
        ];
        tables.retain(|table| !table.rows.is_empty());
        let gaps: Vec<_> = unfinished_runs(&devices).chain(contents.gaps.iter().cloned()).collect();
        let notes = gaps.iter().map(Gap::to_string).chain(other_losses(statistics));
        let notes = notes.chain(contents.notes.iter().cloned()).collect();
        let (title, simulated) = (contents.name.clone(), self.simulated);
        let time = |device: &Device| Duration::from_nanos(device.sum(|group| group.nanoseconds));
        let durations = devices.iter().map(|(label, device)| (label.clone(), time(device)));
        let durations = durations.filter(|_| !contents.untimed).collect();
        Ok(Report { title, simulated, tables, durations, gaps, notes, ..Report::default() })
    }
}

fn capture_table(contents: &Contents) -> Table {
    let own = &contents.statistics;
    // Only our format numbers its samples.
    let knows_losses = contents.format == Format::Capture;
    let is_profiled = own.hits != 0 || own.lost_hits != 0;
    let counts = [
        ("samples", "Samples", Some(own.samples)),
        ("lost_samples", "Lost", knows_losses.then_some(own.lost_samples)),
        ("spans", "Spans", knows_losses.then_some(own.spans)),
        ("lost_spans", "Spans lost", knows_losses.then_some(own.lost_spans)),
        ("hits", "Hits", is_profiled.then_some(own.hits)),
        ("lost_hits", "Hits lost", is_profiled.then_some(own.lost_hits)),
        ("torn", "Torn", Some(own.torn)),
        ("damaged", "Damaged", Some(own.damaged)),
        ("restarts", "Restarts", Some(own.restarts)),
    ];
    let columns = counts.map(|(key, title, _)| Column::integer(key, title));
    let format = Column::label("format", "Format");
    let mut table = Table::new(CAPTURE, "Capture", [format].into_iter().chain(columns));
    let cells = counts.map(|(.., count)| count.map_or(Cell::Empty, Cell::Integer));
    table.push([Cell::text(contents.format.name())].into_iter().chain(cells));
    table
}

fn unfinished_runs(devices: &[(String, &Device)]) -> impl Iterator<Item = Gap> {
    devices.iter().flat_map(|(label, device)| {
        let Unfinished { failed, cancelled, cut_short } = device.unfinished;
        let all = device.sum(|group| group.runs);
        [(Outcome::Failed, failed), (Outcome::Cancelled, cancelled), (Outcome::CutShort, cut_short)]
            .into_iter()
            .filter(|(_, count)| *count != 0)
            .map(move |(outcome, count)| Gap::Runs { device: label.clone(), outcome, count, all })
    })
}

/// Those that are no [`Gap`].
fn other_losses(statistics: &Statistics) -> impl Iterator<Item = String> {
    const CHECK: &str = ". Their counts are estimates; drain the ring, call `poll` (in C, \
                         `pmu_sample`), or read the table of regions on the target before the \
                         download";
    let Statistics { lost_samples, bridged_samples, .. } = *statistics;
    let bridged = if lost_samples > bridged_samples { 0 } else { lost_samples };
    let losses = [
        ("Samples lost", bridged, ", all from the middle of runs, whose counters ran on"),
        ("Samples and spans that no check of the PMU followed", statistics.unchecked, CHECK),
        ("Records torn or cut off", statistics.torn, ""),
        ("Bytes skipped", statistics.damaged_bytes, ""),
        ("Records of an unknown kind", statistics.unknown_records, "; use a newer version"),
    ];
    let seen = losses.into_iter().filter(|(_, count, _)| *count != 0);
    seen.map(|(what, count, remedy)| format!("{what}: {count}{remedy}."))
}

/// The last part of `path`, for what may be sent to others.
pub(crate) fn without_folder(path: &str) -> &str {
    std::path::Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

/// Ticks in nanoseconds, or zero if the clock's rate is unknown.
pub(crate) fn nanoseconds(ticks: u64, clock_hz: u32) -> u64 {
    let nanoseconds = (u128::from(ticks) * 1_000_000_000).checked_div(clock_hz.into());
    nanoseconds.unwrap_or(0).try_into().unwrap_or(u64::MAX)
}

/// `value` times `part` over `whole`, which is no less than `part` and not zero.
fn scale(value: u64, part: u64, whole: u64) -> u64 {
    (u128::from(value) * u128::from(part) / u128::from(whole)) as u64
}
