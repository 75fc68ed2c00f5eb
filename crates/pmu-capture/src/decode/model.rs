//! What a capture holds.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Add;

use pmu_traits::{CommandStream, Count, Outcome};

use crate::record::{Column, EventId, HitRecord, ProfileOf};

/// One thing in a capture.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Item<'a> {
    /// A reading of one PMU.
    Sample(Sample<'a>),
    /// The end of a run of samples, with its totals.
    Run(Run<'a>),
    /// One pass through a region.
    Span(&'a Span),
    /// Where a program was when its profiler looked.
    Hit(Hit<'a>),
}

/// How a profile was taken.
pub type Profile = ProfileOf<String>;

/// Where a program was when its profiler looked.
#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    /// Its ring.
    pub origin: Origin,
    /// What it stands for.
    pub profile: &'a Profile,
    /// Its address, and any task and weight.
    pub record: HitRecord<u64>,
    /// The return addresses in the chain of frame records, innermost first. If the interrupted
    /// function had no frame record just then, its own is in the record's `link` and not here.
    pub frames: &'a [u64],
}

/// The ring that an item came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The core that wrote the ring.
    pub core: u32,
    /// Ticks of the items' times in one second.
    pub clock_hz: u32,
    /// Whether the firmware said that its devices are models.
    pub simulated: bool,
    /// How often the target has restarted since the capture began. Each restart resets the time.
    pub restarts: u32,
}

/// A sampled PMU, as it was configured for one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// Its ring.
    pub origin: Origin,
    /// Its number in that ring.
    pub number: u8,
    /// The device, such as `ethos-u55`.
    pub device: String,
    /// The device's ID and CONFIG on an NPU; MIDR and affinity on a CPU.
    pub identification: [u32; 2],
    /// Its columns, the cycle counter's first.
    pub columns: Vec<Column>,
    /// The names that the capture gives to events which no table of ours has.
    pub event_names: Vec<(EventId, String)>,
}

/// A reading of one PMU.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The PMU.
    pub source: &'a Source,
    /// Identifies the run in its ring.
    pub run: u32,
    /// When it was taken.
    pub time: u64,
    /// QREAD and STATUS on an NPU.
    pub context: &'a [u32],
    /// The raw value of each column. Only differences mean anything.
    pub values: &'a [u64],
    /// What happened since the run's previous sample in this capture, if there is one.
    pub interval: Option<Interval<'a>>,
}

/// The time between two samples.
#[derive(Clone, Copy, Debug)]
pub struct Interval<'a> {
    /// Its length.
    pub ticks: u64,
    /// What each column counted. Counters run free, so this includes the time of lost samples.
    /// These are estimates if no check of the PMU followed, and unavailable if that check failed.
    pub counts: &'a [Count],
    /// Whether samples may be missing from it.
    pub spans_gap: bool,
}

/// The samples of one PMU from a start to a stop, such as one inference.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// The PMU.
    pub source: &'a Source,
    /// Identifies the run in its ring.
    pub run: u32,
    /// The times of the first and last of its samples in this capture.
    pub start: u64,
    /// See `start`.
    pub end: u64,
    /// Whether `start` is when the run began. If not, the run lasted longer than its samples show.
    pub has_start: bool,
    /// How many of its samples are in this capture.
    pub samples: u64,
    /// Whether it is one inference.
    pub inference: bool,
    /// The command stream that ran, if the capture has the run's end.
    pub stream: Option<CommandStream>,
    /// How it ended. A run whose stop is not in the capture was cut short.
    pub outcome: Outcome,
    /// What each column counted. These are lower bounds if the capture lacks the start, or if the
    /// run was cancelled, cut short or failed a check of the PMU. They are unavailable if nothing
    /// was counted before that check.
    pub totals: &'a [Count],
}

/// One pass through a region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Its ring.
    pub origin: Origin,
    /// The number of its source in that ring, which stays when the events change. It is zero in
    /// format 1, and a [`Writer`](crate::Writer) chooses its own.
    pub source: u8,
    /// The region.
    pub name: String,
    /// Whether the capture lacks the region's name, so that `name` gives only its number.
    pub is_nameless: bool,
    /// The device that was counted.
    pub device: String,
    /// The task that it ran in.
    pub task: u32,
    /// The task's name, if the capture gives one.
    pub task_name: Option<String>,
    /// How many of that task's regions enclose it.
    pub depth: u8,
    /// Whether the counts may include other tasks and interrupts.
    pub includes_preemption: bool,
    /// Whether the target saw it end out of the order in which its task's regions were entered.
    pub overlaps: bool,
    /// Whether spans may be missing just before it.
    pub follows_gap: bool,
    /// When it was entered.
    pub start: u64,
    /// When it was left.
    pub end: u64,
    /// What was counted, enclosed regions included.
    pub counts: Vec<(EventId, Count)>,
    /// The same without the enclosed regions, if the target worked that out.
    pub own: Option<Vec<Count>>,
    /// What it adds to its region's total, if the target worked that out. That is less than
    /// `counts` where another call of the region has added the same events, as in recursion.
    pub added: Option<Vec<Count>>,
    /// What an empty region counts, for the events of which the target measured that.
    pub overhead: Vec<(EventId, u64)>,
    /// As [`Source::event_names`].
    pub event_names: Vec<(EventId, String)>,
}

/// What a capture holds and lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Samples that were decoded.
    pub samples: u64,
    /// Samples that the target took and the capture lacks: overwritten, refused, torn or damaged.
    pub lost_samples: u64,
    /// Those of the lost samples that lie inside runs whose start and stop are in the capture.
    /// Counters run free, so these take no work with them. Any others may take whole runs.
    pub bridged_samples: u64,
    /// Spans that were decoded.
    pub spans: u64,
    /// Spans that the target recorded and the capture lacks.
    pub lost_spans: u64,
    /// A profiler's hits that were decoded.
    pub hits: u64,
    /// Hits that the target recorded and the capture lacks.
    pub lost_hits: u64,
    /// Decoded samples and spans that no check of the PMU followed, whose counts are estimates.
    pub unchecked: u64,
    /// Reads that the writer overtook, and records that the end of the capture cut off.
    pub torn: u64,
    /// Stretches that are not intact records.
    pub damaged: u64,
    /// The bytes in those stretches.
    pub damaged_bytes: u64,
    /// Intact records of a kind that this version does not know.
    pub unknown_records: u64,
    /// Restarts of the target. Each takes with it the records that had not been read.
    pub restarts: u64,
    /// Rings whose records stop early: within a run, or before the end of their download.
    pub unfinished: u64,
}

impl Add for Statistics {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            lost_samples: self.lost_samples.saturating_add(other.lost_samples),
            bridged_samples: self.bridged_samples.saturating_add(other.bridged_samples),
            spans: self.spans + other.spans,
            lost_spans: self.lost_spans.saturating_add(other.lost_spans),
            hits: self.hits + other.hits,
            lost_hits: self.lost_hits.saturating_add(other.lost_hits),
            unchecked: self.unchecked + other.unchecked,
            torn: self.torn + other.torn,
            damaged: self.damaged + other.damaged,
            damaged_bytes: self.damaged_bytes.saturating_add(other.damaged_bytes),
            unknown_records: self.unknown_records + other.unknown_records,
            restarts: self.restarts + other.restarts,
            unfinished: self.unfinished + other.unfinished,
        }
    }
}
