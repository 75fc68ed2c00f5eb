//! Matches one source's samples with their descriptions, and gathers them into runs.

use alloc::vec::Vec;

use pmu_traits::{Count, Health, Reason};

use super::interval::{Reading, Rules};
use super::{Interval, Item, Origin, Run, Sample, Source};
use crate::format::REPEAT_WORDS;
use crate::record::{Description, SampleTag, SourceRecord, Stage};

/// Follows the sample numbers of a ring, to see where some are missing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Continuity {
    next_sample: Option<u32>,
    /// Its low bits, which samples give even before a description has given the rest.
    next_sequence: Option<u32>,
    /// Rises wherever records may be missing, so two places with the same value have none between.
    gaps: u64,
}

impl Continuity {
    const SEQUENCES: u32 = 1 << SampleTag::SEQUENCE_BITS;

    pub fn next_sample(&self) -> Option<u32> {
        self.next_sample
    }

    /// Any number of records is missing.
    pub fn break_off(&mut self) {
        *self = Self { gaps: self.gaps + 1, ..Self::default() };
    }

    pub fn note_damage(&mut self) {
        self.gaps += 1;
    }

    /// How many samples are missing before the one with this sequence number.
    fn missing_before(&self, sequence: u32) -> u32 {
        self.next_sequence.map_or(0, |expected| sequence.wrapping_sub(expected) % Self::SEQUENCES)
    }

    /// Whether that sample is more likely an old one than one after a long gap.
    fn is_behind(&self, tag: SampleTag) -> bool {
        self.missing_before(tag.sequence()) >= Self::SEQUENCES / 2
    }

    fn pass_description(&mut self, next_sample: u32) {
        let jumped = self.next_sample.is_some_and(|expected| expected != next_sample);
        self.gaps += u64::from(jumped || self.missing_before(next_sample) != 0);
        (self.next_sample, self.next_sequence) = (Some(next_sample), Some(next_sample));
    }

    fn pass_sample(&mut self, tag: SampleTag) {
        let missing = self.missing_before(tag.sequence());
        self.gaps += u64::from(missing != 0);
        let expected = self.next_sample.filter(|_| !self.is_behind(tag));
        self.next_sample = expected.map(|expected| expected.wrapping_add(missing + 1));
        self.next_sequence = Some(tag.sequence() + 1);
    }
}

#[derive(Debug, Default)]
pub(super) struct SourceState {
    run: Option<OpenRun>,
    /// Whether descriptions may have been missed since the last.
    in_doubt: bool,
    /// The ring's gaps at the last description. Any later gap may hide another.
    described_at: u64,
    /// Samples that wait for the next description, each with the ring's continuity at its place.
    held: Vec<(Continuity, Vec<u32>)>,
    held_words: usize,
}

impl SourceState {
    pub fn held(&self) -> u64 {
        self.held.len() as u64
    }

    pub fn held_words(&self) -> usize {
        self.held_words
    }

    /// After a gap, the next description says nothing about the samples before the gap.
    pub fn doubt_description(&mut self) {
        (self.in_doubt, self.held, self.held_words) = (true, Vec::new(), 0);
    }

    pub fn close(&mut self, take: &mut impl FnMut(Item<'_>)) {
        self.doubt_description();
        if let Some(run) = self.run.take() {
            run.end(None, take);
        }
    }

    pub fn sample(
        &mut self,
        body: &[u32],
        ring: &mut Continuity,
        take: &mut impl FnMut(Item<'_>),
    ) -> bool {
        let Some(tag) = body.last().copied().map(SampleTag) else { return false };
        if let (Some(run), false) = (&mut self.run, self.in_doubt)
            && ring.gaps == self.described_at
            && run.tag_of(body).is_some()
        {
            let mut passed = *ring;
            passed.pass_sample(tag);
            if passed.gaps == ring.gaps || ring.is_behind(tag) {
                let in_order = passed.gaps == ring.gaps && run.sample(body, passed, take);
                if in_order {
                    *ring = passed;
                }
                return in_order;
            }
        }
        // A writer describes itself sooner than this, so these have lost their description.
        if self.held_words > 2 * REPEAT_WORDS as usize {
            self.doubt_description();
        }
        self.in_doubt = true;
        ring.pass_sample(tag);
        self.held.push((*ring, body.to_vec()));
        self.held_words += body.len() + 1;
        true
    }

    pub fn describe(
        &mut self,
        record: SourceRecord,
        origin: Origin,
        number: u8,
        ring: &mut Continuity,
        take: &mut impl FnMut(Item<'_>),
    ) {
        let SourceRecord { description, device, identification, columns } = record;
        ring.pass_description(description.next_sample);
        let source = Source { origin, number, device, identification, columns };
        let is_start = description.stage == Stage::Start;
        let mut unchanged = false;
        let mut run = match self.run.take() {
            Some(run) if !is_start && run.id == description.run && run.source == source => {
                unchanged = run.time_high == description.time_high_before;
                run
            }
            other => {
                other.into_iter().for_each(|run| run.end(None, take));
                OpenRun::new(source, &description)
            }
        };

        if is_start {
            run.started_at = Some(ring.gaps);
        } else {
            run.time_high = description.time_high_before;
            run.check(&description);
            for (place, body) in &self.held {
                // With a gap on both sides, a sample may belong to a description that was lost.
                if (unchanged || place.gaps == ring.gaps) && run.tag_of(body).is_some() {
                    run.sample(body, *place, take);
                }
            }
        }
        self.doubt_description();
        (self.in_doubt, self.described_at) = (false, ring.gaps);
        run.time_high = description.time_high_after;
        match description.stage {
            Stage::Start | Stage::Repeat => self.run = Some(run),
            Stage::Stop | Stage::Broken => run.end(Some((&description, ring.gaps)), take),
        }
    }
}

#[derive(Debug)]
struct OpenRun {
    source: Source,
    rules: Rules,
    id: u32,
    tag: u32,
    inference: bool,
    time_high: u32,
    /// The ring's gaps at the run's start record, if the capture has it.
    started_at: Option<u64>,
    has_baseline: bool,
    /// Why no later interval can be trusted.
    spoilt: Option<Reason>,
    /// Why the totals cannot be trusted.
    failed_check: Option<Reason>,
    paused: bool,
    samples: u64,
    first_time: u64,
    previous: Reading,
    previous_place: Continuity,
    current: Reading,
    counts: Vec<Count>,
    totals: Vec<Count>,
    /// For each column, the length of the intervals in which it never had a counter.
    unscheduled: Vec<u64>,
}

impl OpenRun {
    fn new(source: Source, description: &Description) -> Self {
        let spoilt = match (description.stage, description.health) {
            (Stage::Start, Health::Unavailable(reason)) => Some(reason),
            _ => None,
        };
        Self {
            rules: Rules::new(description, source.origin.clock_hz),
            totals: alloc::vec![Count::Exact(0); source.columns.len()],
            unscheduled: alloc::vec![0; source.columns.len()],
            source,
            id: description.run,
            tag: description.run_tag,
            inference: description.inference,
            time_high: 0,
            started_at: None,
            has_baseline: false,
            spoilt,
            failed_check: None,
            paused: false,
            samples: 0,
            first_time: 0,
            previous: Reading::default(),
            previous_place: Continuity::default(),
            current: Reading::default(),
            counts: Vec::new(),
        }
    }

    /// Takes the result of a full check of the PMU, which covers the time before it.
    fn check(&mut self, description: &Description) {
        match description.health {
            Health::Counting => {}
            Health::MayPause => self.paused = true,
            // The sample that found the loss says so itself, and those before it stand.
            Health::Unavailable(_) if description.stage == Stage::Broken => {}
            Health::Unavailable(reason) => {
                self.failed_check = Some(reason);
                self.spoilt = Some(reason);
            }
        }
    }

    /// The sample's tag, if it is one of this run's.
    fn tag_of(&self, body: &[u32]) -> Option<SampleTag> {
        self.rules.tag_of(body).filter(|tag| tag.run() == self.tag)
    }

    /// Says whether the sample was in order. One that is not is stale memory, or a copy.
    fn sample(&mut self, body: &[u32], place: Continuity, take: &mut impl FnMut(Item<'_>)) -> bool {
        let columns = &self.source.columns;
        let context = self.rules.read(body, columns, self.time_high, &mut self.current);
        let has_previous = self.samples != 0;
        if has_previous && self.current.time < self.previous.time {
            return false;
        }

        let spans_gap = place.gaps != self.previous_place.gaps;
        if has_previous {
            self.count_interval(spans_gap);
        } else {
            self.first_time = self.current.time;
            self.has_baseline = self.started_at == Some(place.gaps);
        }
        if self.current.is_lost() {
            self.spoilt.get_or_insert(Reason::StateLost);
        }
        take(Item::Sample(Sample {
            source: &self.source,
            run: self.id,
            time: self.current.time,
            context,
            values: &self.current.values,
            interval: has_previous.then(|| Interval {
                ticks: self.current.time - self.previous.time,
                counts: &self.counts,
                spans_gap,
            }),
        }));
        self.samples += 1;
        self.previous_place = place;
        core::mem::swap(&mut self.previous, &mut self.current);
        true
    }

    fn count_interval(&mut self, spans_gap: bool) {
        let columns = &self.source.columns;
        self.rules.count(columns, &self.previous, &self.current, spans_gap, &mut self.counts);
        // One counter that cannot be right shows that none can.
        let broken = self.counts.iter().find_map(|count| match count {
            Count::Unavailable(reason @ (Reason::StateLost | Reason::RateExceeded)) => {
                Some(*reason)
            }
            _ => None,
        });
        self.spoilt = self.spoilt.or(broken);
        if let Some(reason) = self.spoilt {
            return self.counts.fill(Count::Unavailable(reason));
        }
        let ticks = self.current.time - self.previous.time;
        let sums = self.totals.iter_mut().zip(&mut self.unscheduled);
        for ((count, (total, unscheduled)), column) in self.counts.iter_mut().zip(sums).zip(columns)
        {
            match *count {
                Count::Unavailable(Reason::NeverScheduled) => {
                    *unscheduled = unscheduled.saturating_add(ticks.max(1));
                }
                Count::Unavailable(_) => *total += Count::AtLeast(0),
                count => *total += count,
            }
            if !column.spec.confirmed && total.even_if_inexact() == Ok(0) {
                *count = Count::Unavailable(Reason::EventUnconfirmed);
            }
        }
    }

    /// `ending` is the closing description and the ring's gaps there, if the capture has it.
    fn end(mut self, ending: Option<(&Description, u64)>, take: &mut impl FnMut(Item<'_>)) {
        if self.samples == 0 {
            return;
        }
        let stopped = ending.is_some_and(|(description, gaps)| {
            description.stage == Stage::Stop && gaps == self.previous_place.gaps
        });
        let whole = self.has_baseline && stopped && self.spoilt.is_none() && !self.paused;
        let ticks = self.previous.time - self.first_time;
        let sums = self.totals.iter_mut().zip(self.unscheduled);
        for ((total, unscheduled), column) in sums.zip(&self.source.columns) {
            *total = total.extrapolate(ticks.saturating_sub(unscheduled), ticks.max(unscheduled));
            let nothing_seen = total.even_if_inexact() == Ok(0);
            *total = match (self.failed_check, self.spoilt) {
                (Some(reason), _) => Count::Unavailable(reason),
                (_, Some(reason)) if nothing_seen => Count::Unavailable(reason),
                _ if nothing_seen && !column.spec.confirmed => {
                    Count::Unavailable(Reason::EventUnconfirmed)
                }
                _ if whole => *total,
                _ => *total + Count::AtLeast(0),
            };
        }
        take(Item::Run(Run {
            source: &self.source,
            run: self.id,
            start: self.first_time,
            end: self.previous.time,
            samples: self.samples,
            inference: self.inference,
            stream: ending.and_then(|(description, _)| description.stream),
            totals: &self.totals,
        }));
    }
}
