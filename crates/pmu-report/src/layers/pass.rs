//! Cuts one NPU's samples into passes through a command stream.

use ethosu_pmu::Status;
use pmu_capture::decode::{Interval, Sample};
use pmu_capture::record::EventId;
use pmu_traits::{Count, Reason};

/// More than any NPU has counters. Further columns are left out.
const MAX_COLUMNS: usize = 16;

/// What each column has counted since a pass began.
pub(super) type Progress = [u64; MAX_COLUMNS];

/// Samples that the timer took at one place, and the time that they stand for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hits {
    pub count: u64,
    /// How many followed another of the timer's samples, which shows the period.
    timed: u64,
    /// The sum of those periods, in cycles.
    periods: u64,
}

impl Hits {
    fn one(period: Option<u64>) -> Self {
        Self { count: 1, timed: period.is_some().into(), periods: period.unwrap_or(0) }
    }

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.timed += other.timed;
        self.periods = self.periods.saturating_add(other.periods);
    }

    /// The mean period, if any is known.
    pub fn period(&self) -> Option<f64> {
        (self.periods != 0).then(|| self.periods as f64 / self.timed as f64)
    }

    /// Each sample stands for one period. The first of a run does too, however early it came:
    /// weighing it by its delay would favour the later layers.
    pub fn weight(&self, usual_period: f64) -> f64 {
        self.periods as f64 + (self.count - self.timed) as f64 * usual_period
    }
}

/// Consecutive samples with no operation's command between their QREADs.
#[derive(Clone, Debug)]
pub(super) struct Stay {
    /// The highest QREAD.
    pub qread: u32,
    pub hits: Hits,
    pub first: Progress,
    pub last: Progress,
}

/// One inference, or one of several that a run saw.
#[derive(Clone, Debug, Default)]
pub(super) struct Pass {
    pub stays: Vec<Stay>,
    /// Samples that found the NPU stopped.
    pub idle: Hits,
    pub totals: Progress,
    pub cycles: u64,
    pub ticks: u64,
    /// Cycles from the start of the run to the timer's first sample.
    pub delay: Option<u64>,
    /// The stream's length, if a sample found the NPU stopped at its end.
    pub end: Option<u32>,
    /// Whether samples are missing, or the NPU faulted.
    pub spoilt: bool,
    /// The columns whose totals are not exact, as bits.
    inexact: u32,
    unconfirmed: u32,
}

impl Pass {
    pub fn is_exact(&self, column: usize) -> bool {
        column < MAX_COLUMNS && (self.inexact | self.unconfirmed) >> column & 1 == 0
    }

    fn count(&mut self, interval: &Interval<'_>, cycles: u64) {
        self.cycles = self.cycles.saturating_add(cycles);
        self.ticks = self.ticks.saturating_add(interval.ticks);
        self.spoilt |= interval.spans_gap;
        self.unconfirmed = 0;
        for (column, (total, count)) in self.totals.iter_mut().zip(interval.counts).enumerate() {
            match count {
                Count::Exact(events) => *total = total.saturating_add(*events),
                // It is a true zero if the event occurs later.
                Count::Unavailable(Reason::EventUnconfirmed) => self.unconfirmed |= 1 << column,
                _ => self.inexact |= 1 << column,
            }
        }
    }
}

/// The latest sample. Only the next shows that the timer took it, and not the end of the run.
#[derive(Clone, Copy, Debug)]
struct Latest {
    qread: u32,
    status: Status,
    period: Option<u64>,
}

/// Follows one run.
#[derive(Debug)]
pub(super) struct Cutter {
    pub cycle_column: usize,
    /// Whether the cycle counter stands still while the NPU is stopped.
    gated: bool,
    pass: Pass,
    latest: Option<Latest>,
    /// Whether the run has held more than one pass.
    pub continuous: bool,
    /// The cycles of all its passes.
    pub cycles: u64,
}

impl Cutter {
    pub fn new(cycle_column: usize, cycles: EventId) -> Self {
        let gated = cycles.variant != 0;
        Self {
            cycle_column,
            gated,
            pass: Pass::default(),
            latest: None,
            continuous: false,
            cycles: 0,
        }
    }

    /// Takes a sample, and gives the pass that it shows to be over. `commands` are the sorted
    /// offsets of every stream's operations, as the stream is not yet known.
    pub fn push(&mut self, sample: &Sample<'_>, commands: &[u32]) -> Option<Pass> {
        let (&[qread, status, ..], Some(interval)) = (sample.context, &sample.interval) else {
            return None;
        };
        let status = Status(status);
        let earlier = self.latest.take();
        if let Some(earlier) = earlier {
            self.record(earlier, commands);
        }
        let has_restarted = status.is_running()
            && self.pass.stays.last().is_some_and(|stay| {
                qread < stay.qread || earlier.is_some_and(|earlier| !earlier.status.is_running())
            });
        let finished = has_restarted.then(|| std::mem::take(&mut self.pass));
        self.continuous |= has_restarted;

        let cycles = interval.counts.get(self.cycle_column).map(|count| count.even_if_inexact());
        let cycles = cycles.and_then(Result::ok);
        self.pass.spoilt |= cycles.is_none() || status.has_fault();
        self.pass.count(interval, cycles.unwrap_or(0));
        self.cycles = self.cycles.saturating_add(cycles.unwrap_or(0));
        if status.end_reached() && !status.is_running() {
            self.pass.end = Some(qread);
        } else if status.is_running() {
            // An end that was seen before this belongs to the stream that ran before.
            self.pass.end = None;
        }
        self.latest = Some(Latest { qread, status, period: earlier.and(cycles) });
        finished
    }

    fn record(&mut self, sample: Latest, commands: &[u32]) {
        let (pass, hit) = (&mut self.pass, Hits::one(sample.period));
        if sample.period.is_none() {
            pass.delay = Some(pass.cycles);
        }
        if !sample.status.is_running() {
            return pass.idle.add(if self.gated { Hits::default() } else { hit });
        }
        let issued = |qread| commands.partition_point(|&offset| offset <= qread);
        let qread = sample.qread;
        match pass.stays.last_mut() {
            Some(stay) if stay.qread == qread || issued(stay.qread) == issued(qread) => {
                (stay.qread, stay.last) = (qread, pass.totals);
                stay.hits.add(hit);
            }
            _ => pass.stays.push(Stay { qread, hits: hit, first: pass.totals, last: pass.totals }),
        }
    }

    /// The run's last pass, and whether the NPU was still running at its end.
    pub fn finish(self) -> (Pass, bool) {
        (self.pass, self.latest.is_some_and(|latest| latest.status.is_running()))
    }
}
