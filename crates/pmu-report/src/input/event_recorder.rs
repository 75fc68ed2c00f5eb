//! Gathers the Ethos-U samples of CMSIS Event Recorder into runs.
//!
//! Counts restart from zero with each inference, and nothing marks a restart, a wrap or a missing
//! sample. A run ends only where the data proves a restart. If one may be hidden, the difference of
//! two samples is still a lower bound, and is given as one.

use std::num::NonZeroU32;

use ethosu_pmu::{Event, Product, Status, events};
use pmu_capture::decode::{Interval, Item, Origin, Run, Sample, Source, Statistics};
use pmu_capture::event_recorder::{self as recorder, Decoder, id};
use pmu_capture::record::{Column, EventId};
use pmu_traits::judge::{Evidence, Flag};
use pmu_traits::wrap::Width;
use pmu_traits::{Count, Counter, CounterSpec, Health, Outcome};

use super::{Cause, Contents};

/// No event of any Ethos-U occurs more often in one cycle.
const PEAK_PER_CYCLE: u64 = 4;

pub(super) struct Reader {
    decoder: Decoder,
    runs: Runs,
}

struct Runs {
    product: Product,
    /// The product's events, each at its position in Arm's C enum.
    by_ordinal: Vec<Option<Event>>,
    /// Whether the event at each position has been seen to count.
    has_moved: Vec<bool>,
    stated_clock_hz: Option<NonZeroU32>,
    announced_clock_hz: u32,
    open: Option<OpenRun>,
    ended: u32,
    next_may_pause: bool,
    untimed: bool,
    interrupted: bool,
    may_hide_restart: bool,
    statistics: Statistics,
    problem: Option<Cause>,
}

struct OpenRun {
    source: Source,
    start: u64,
    previous: recorder::Sample,
    samples: u64,
    /// Whether its writer marks each start with a sample of zeros, as ours does.
    has_baseline: bool,
    may_pause: bool,
    values: Vec<u64>,
    counts: Vec<Count>,
    totals: Vec<Count>,
}

impl Reader {
    pub fn new(format: recorder::Format, product: Product, clock_hz: Option<NonZeroU32>) -> Self {
        let positions = 0..=events::of(product).count() as u32;
        let by_ordinal: Vec<_> = positions.map(|at| Event::from_ordinal(product, at)).collect();
        let runs = Runs {
            product,
            has_moved: vec![false; by_ordinal.len()],
            by_ordinal,
            stated_clock_hz: clock_hz,
            announced_clock_hz: 0,
            open: None,
            ended: 0,
            next_may_pause: false,
            untimed: false,
            interrupted: false,
            may_hide_restart: false,
            statistics: Statistics::default(),
            problem: None,
        };
        Self { decoder: Decoder::new(format), runs }
    }

    /// Gives the number of samples so far.
    pub fn push(&mut self, bytes: &[u8], take: &mut impl FnMut(Item<'_>)) -> Result<u64, Cause> {
        self.decoder.push(bytes, |item| self.runs.take(item, take));
        self.runs.problem.take().map_or(Ok(self.runs.statistics.samples), Err)
    }

    pub fn finish(
        &mut self,
        contents: &mut Contents,
        take: &mut impl FnMut(Item<'_>),
    ) -> Result<(), Cause> {
        let runs = &mut self.runs;
        self.decoder.finish(|item| runs.take(item, take));
        runs.end_run(true, take);
        let damage = self.decoder.damage();
        contents.statistics = Statistics {
            torn: damage.torn_records + u64::from(damage.truncated_bytes != 0),
            damaged: damage.damaged_records,
            damaged_bytes: damage.skipped_bytes + damage.truncated_bytes,
            ..runs.statistics
        };
        contents.untimed = runs.untimed;
        contents.may_lack_runs = !damage.is_none() || runs.interrupted;
        contents.note_those_that_hold([
            (
                true,
                "Event Recorder does not show samples or inferences that are missing altogether, \
                    or whether the cycle counter ran while the NPU was idle.",
            ),
            (damage.dropped_records != 0, "Some events lack records, and were left out."),
            (runs.interrupted, "The firmware reported a wrap, or that the PMU lost its state."),
            (
                runs.may_hide_restart,
                "Some samples do not show whether a new inference began, so \
                                     there may be more inferences.",
            ),
            (runs.clock_hz() == 0, "The rate of the timestamps is unknown; give --clock-hz."),
        ]);
        runs.problem.take().map_or(Ok(()), Err)
    }
}

impl Runs {
    fn clock_hz(&self) -> u32 {
        self.stated_clock_hz.map_or(self.announced_clock_hz, u32::from)
    }

    fn take(&mut self, item: recorder::Item<'_>, take: &mut impl FnMut(Item<'_>)) {
        match item {
            _ if self.problem.is_some() => {}
            recorder::Item::Sample(sample) => {
                self.statistics.samples += 1;
                if let Err(problem) = self.sample(sample, take) {
                    self.problem = Some(Cause::Sample { sample: self.statistics.samples, problem });
                }
            }
            recorder::Item::Event(event) => self.notice(event, take),
        }
    }

    fn notice(&mut self, event: recorder::Event<'_>, take: &mut impl FnMut(Item<'_>)) {
        match event.id {
            id::STATE_LOST | id::WRAPPED => {
                self.interrupted = true;
                self.end_run(false, take);
            }
            // It comes before a run's first sample, or before its last.
            id::MAY_PAUSE => {
                self.next_may_pause = true;
                self.open.iter_mut().for_each(|run| run.may_pause = true);
            }
            id::INITIALISED => {
                self.end_run(true, take);
                self.statistics.restarts += u64::from(self.statistics.samples != 0);
            }
            _ => {}
        }
        self.announced_clock_hz = event.clock_hz().unwrap_or(self.announced_clock_hz);
    }

    fn sample(
        &mut self,
        sample: &recorder::Sample,
        take: &mut impl FnMut(Item<'_>),
    ) -> Result<(), String> {
        let run = match &mut self.open {
            Some(run) if !has_restarted(&run.previous, sample) => run,
            _ => {
                self.end_run(true, take);
                let run = self.start_run(sample)?;
                self.open.insert(run)
            }
        };
        self.next_may_pause = false;
        let interval = run.count(sample).map(|(ticks, spans_gap)| Interval {
            ticks,
            counts: &run.counts,
            spans_gap,
        });
        self.may_hide_restart |= interval.is_some_and(|interval| interval.spans_gap);
        take(Item::Sample(Sample {
            source: &run.source,
            run: self.ended,
            time: run.previous.time,
            context: &[sample.qread, sample.status],
            values: &run.values,
            interval,
        }));
        Ok(())
    }

    fn start_run(&mut self, first: &recorder::Sample) -> Result<OpenRun, String> {
        let (name, counters) = (self.product.name(), first.counters());
        if counters.len() != self.product.event_counters() {
            let count = counters.len();
            return Err(format!("it has {count} counters, which {name} does not; check --npu"));
        }
        let column = |event: Event, counter, width| Column {
            event: EventId::of(&event),
            counter,
            spec: CounterSpec { width, peak: None, confirmed: true },
        };
        let mut columns = vec![column(events::CYCLE, Counter::CYCLES, Width::BITS_48)];
        for (&[ordinal, _], counter) in counters.iter().zip(Counter::events()) {
            let event = self.by_ordinal.get(ordinal as usize).ok_or_else(|| {
                format!("{name} has no event at position {ordinal} of Arm's enum; check --npu")
            })?;
            columns.extend(event.map(|event| column(event, counter, Width::BITS_32)));
        }
        let has_baseline = first.cycles == 0;
        self.untimed |= !has_baseline;
        let restarts = self.statistics.restarts as u32;
        let origin = Origin { core: 0, clock_hz: self.clock_hz(), simulated: false, restarts };
        Ok(OpenRun {
            values: vec![0; columns.len()],
            counts: vec![Count::Exact(0); columns.len()],
            totals: vec![Count::Exact(0); columns.len()],
            source: Source { origin, device: name.into(), columns, ..Source::default() },
            start: first.time,
            previous: *first,
            samples: 0,
            has_baseline,
            may_pause: self.next_may_pause,
        })
    }

    /// `intact` is false if the writer said that it could not go on.
    fn end_run(&mut self, intact: bool, take: &mut impl FnMut(Item<'_>)) {
        let Some(mut run) = self.open.take() else { return };
        let has_ended = intact && has_finished(&run.previous);
        let whole = has_ended && !run.may_pause;
        for (total, column) in run.totals.iter_mut().zip(&run.source.columns) {
            let mut has_moved = total.even_if_inexact() != Ok(0);
            if let Some(&[ordinal, _]) = run.previous.counters().get(column.counter.index()) {
                self.has_moved[ordinal as usize] |= has_moved;
                has_moved = self.has_moved[ordinal as usize];
            }
            // A counter that has never moved may not have been counting.
            if !(whole && has_moved) {
                *total = total.incomplete();
            }
        }
        take(Item::Run(Run {
            source: &run.source,
            run: self.ended,
            start: run.start,
            end: run.previous.time,
            samples: run.samples,
            inference: true,
            stream: None,
            outcome: if has_ended { Outcome::Whole } else { Outcome::CutShort },
            totals: &run.totals,
        }));
        self.ended = self.ended.wrapping_add(1);
    }
}

impl OpenRun {
    /// Counts up to `sample`. Gives the interval's ticks, and whether it may hide a restart.
    fn count(&mut self, sample: &recorder::Sample) -> Option<(u64, bool)> {
        let is_first = self.samples == 0;
        let may_hide_restart = !is_first
            && !self.has_baseline
            && (has_finished(&self.previous) || sample.qread < self.previous.qread);
        // A hidden restart loses events, as a pause does.
        let health =
            if may_hide_restart || self.may_pause { Health::MayPause } else { Health::Counting };
        let cycles = sample.cycles - self.values[0];
        for (place, column) in self.source.columns.iter().enumerate() {
            let (width, later, flag) = match sample.counters().get(column.counter.index()) {
                Some(&[_, value]) => (Width::BITS_32, value.into(), Flag::Unknown),
                None => (Width::BITS_64, sample.cycles, Flag::Clear),
            };
            let (earlier, at_most) = (self.values[place], Some(most_in(cycles)));
            let count = Evidence { width, earlier, later, flag, at_most, health }.judge();
            (self.values[place], self.counts[place]) = (later, count);
            self.totals[place] += count;
        }
        // An event can be stored after a later one.
        let ticks = sample.time.saturating_sub(self.previous.time);
        let time = self.previous.time + ticks;
        self.previous = *sample;
        self.previous.time = time;
        self.samples += 1;
        (!is_first).then_some((ticks, may_hide_restart))
    }
}

fn most_in(cycles: u64) -> u64 {
    cycles.saturating_mul(PEAK_PER_CYCLE)
}

fn has_finished(sample: &recorder::Sample) -> bool {
    let status = Status(sample.status);
    status.end_reached() && !status.is_running()
}

/// Whether the counters were zeroed or reprogrammed between two samples. A count that fell has
/// wrapped only if there were cycles enough for that.
fn has_restarted(earlier: &recorder::Sample, later: &recorder::Sample) -> bool {
    let Some(cycles) = later.cycles.checked_sub(earlier.cycles) else { return true };
    let (earlier, later) = (earlier.counters(), later.counters());
    earlier.len() != later.len()
        || earlier.iter().zip(later).any(|(&[was, before], &[is, after])| {
            let fell = after < before && u64::from(after.wrapping_sub(before)) > most_in(cycles);
            was != is || fell
        })
}
