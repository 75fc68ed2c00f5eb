//! Sums spans into regions.
//!
//! A target that keeps a table of regions says what each call adds to its region's self and total.
//! For time, and for other spans, that is derived here. A span comes after those that it encloses,
//! so each task keeps, for each depth, what has ended there and still waits for the span around it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::AddAssign;
use std::time::Duration;

use pmu_capture::decode::{Origin, Span};
use pmu_capture::record::EventId;
use pmu_traits::{Count, Coverage, Reason};

use super::devices::waiting;
use super::sums::Extremes;
use super::{Options, Split, TooMany, nanoseconds, scale};
use crate::completeness::{Completeness, estimated};
use crate::names;
use crate::table::{Allowance, Cell, Column, Table};

const MAX_REGIONS: usize = 16_384;
const MAX_TASKS: usize = 4096;
/// Beyond this many spans at one depth, the oldest are merged.
const MAX_WAITING: usize = 16;

/// The time in nanoseconds, then each event's count.
type Amounts = Vec<Amount>;

/// The target's restarts, and the time since the last.
type Moment = (u32, u64);

/// The core, task and source within which spans nest. Time nests across a change of events, so the
/// set-up is added only where counts are nested here too.
type Task = (u32, u32, u8, Option<usize>);

#[derive(Debug, Default)]
pub(super) struct Regions {
    all: Vec<Region>,
    /// The places in `all` of the regions with each name.
    by_name: HashMap<String, Vec<usize>>,
    /// The first span of each different device and set of events.
    setups: Vec<Span>,
    /// For each core, boot, set-up and column, the regions whose zeros await their proof.
    unproven: BTreeMap<(u32, u32, usize, usize), BTreeMap<usize, Reason>>,
    /// For each task, what waits at each depth.
    tasks: BTreeMap<Task, Vec<VecDeque<Ended>>>,
    /// For each core, the time by which all of its missing spans had ended.
    missing_until: BTreeMap<u32, Moment>,
    includes_preemption: bool,
    /// Whether some span has no name, and so may be missing from any region.
    has_nameless: bool,
}

#[derive(Debug)]
struct Region {
    name: String,
    /// Its core and task, as far as they tell regions apart.
    ran_on: (Option<u32>, Option<u32>),
    task_name: Option<String>,
    setup: usize,
    /// The columns of `calls`, `total` and `own` that are derived here, and not by the target.
    derived: usize,
    /// Whether overlapping calls leave a derived self, or a derived total, in doubt.
    own_overlaps: bool,
    total_overlaps: bool,
    /// For each column, why its zeros prove nothing.
    unproven: Vec<Option<Reason>>,
    calls: Vec<Option<Extremes>>,
    total: Amounts,
    own: Amounts,
}

impl Region {
    fn labels(&self) -> impl Iterator<Item = Cell> {
        let (core, task) = self.ran_on;
        let task = task.map(|task| Cell::text(self.task_name.clone().unwrap_or(task.to_string())));
        core.map(|core| Cell::Integer(core.into())).into_iter().chain(task)
    }

    /// Takes off its self what `inner`, which was entered inside it and outlived it, counted in the
    /// ticks that they shared. Each end of those is known only to a tick.
    fn take_off(&mut self, column: usize, count: Count, shared_ticks: u64, inner: &Span) {
        let ticks = inner.end.saturating_sub(inner.start).max(1);
        let part = scale(count.even_if_inexact().unwrap_or(0), ticks.min(shared_ticks + 2), ticks);
        let own = &mut self.own[column];
        own.sum = estimated(own.sum, Coverage::FULL) - Count::Exact(part);
        own.least = own.least.saturating_sub(part);
    }
}

/// A sum, and the part of it that is a lower bound whatever spans are missing.
#[derive(Clone, Copy, Debug)]
struct Amount {
    sum: Count,
    least: u64,
}

impl Amount {
    const ZERO: Self = Self { sum: Count::Exact(0), least: 0 };

    fn of(sum: Count) -> Self {
        match sum {
            Count::Exact(least) | Count::AtLeast(least) => Self { sum, least },
            _ => Self { sum, least: 0 },
        }
    }

    fn count(self, lacks_spans: bool, overlaps: bool) -> Count {
        let sum = if overlaps { estimated(self.sum, Coverage::FULL) } else { self.sum };
        match sum {
            _ if !lacks_spans => sum,
            Count::Unavailable(_) => sum,
            Count::Estimated { .. } if overlaps || self.least == 0 => sum.incomplete(),
            _ => Count::AtLeast(self.least),
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = Self { sum: self.sum + other.sum, least: self.least.saturating_add(other.least) };
    }
}

/// One span, or several in a row.
#[derive(Debug)]
struct Ended {
    /// When the first and the last of them began.
    starts: [Moment; 2],
    end: Moment,
    /// The region of the last.
    place: usize,
    /// Whether any of them overlaps another call.
    overlaps: bool,
    sum: Amounts,
    /// The outermost calls of each region in or under them. Recursion thus counts nothing twice.
    totals: BTreeMap<usize, Amounts>,
}

/// What a region counted in all, for its metrics.
pub(super) struct RegionTotals {
    pub name: String,
    pub device: String,
    pub events: Vec<EventId>,
    pub counts: Vec<Count>,
    pub elapsed: Option<Duration>,
}

impl Regions {
    pub fn span(&mut self, span: &Span, split: Option<Split>) -> Result<(), TooMany> {
        let place = self.place_of(span, split)?;
        self.includes_preemption |= span.includes_preemption;
        self.has_nameless |= span.is_nameless;
        self.note_proof(span, place);
        let time = nanoseconds(span.end.saturating_sub(span.start), span.origin.clock_hz);
        let counts = span.counts.iter().map(|(_, count)| as_zero(*count));
        let wholes = [Count::Exact(time)].into_iter().chain(counts);
        let region = &mut self.all[place];
        if region.task_name.is_none() {
            region.task_name.clone_from(&span.task_name);
        }
        region.calls.iter_mut().zip(wholes.clone()).for_each(|(all, own)| Extremes::add(all, own));

        let nested = span.own.as_ref().zip(span.added.as_ref());
        if let Some((own, added)) = nested {
            for (sums, counts) in [(&mut region.own, own), (&mut region.total, added)] {
                let counts = counts.iter().map(|count| Amount::of(as_zero(*count)));
                sums[1..].iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
        }
        let derived = if nested.is_some() { 1 } else { 1 + span.counts.len() };
        region.derived = region.derived.max(derived);
        self.nest(span, place, wholes.take(derived).map(Amount::of).collect())
    }

    /// A zero that proved nothing is true if a later span of its boot and set-up has a count.
    fn note_proof(&mut self, span: &Span, place: usize) {
        let Origin { core, restarts, .. } = span.origin;
        let awaits_stream = span.counts.iter().any(|it| doubt(it.1) == Some(Reason::NoStream));
        for (at, &(_, count)) in (1..).zip(&span.counts) {
            let column = (core, restarts, self.all[place].setup, at);
            if let Some(reason) = doubt(count) {
                self.unproven.entry(column).or_default().insert(place, reason);
            } else if !awaits_stream && matches!(count, Count::Exact(_) | Count::AtLeast(1..)) {
                self.unproven.remove(&column);
            }
        }
    }

    /// Derives self and total for the first columns, of which the span has these `amounts`.
    fn nest(&mut self, span: &Span, place: usize, amounts: Amounts) -> Result<(), TooMany> {
        let Origin { core, restarts, .. } = span.origin;
        let task =
            (core, span.task, span.source, span.own.is_none().then_some(self.all[place].setup));
        if !self.tasks.contains_key(&task) {
            TooMany::check(self.tasks.len(), MAX_TASKS, "tasks, or sets of events in tasks")?;
        }
        let (levels, depth) = (self.tasks.entry(task).or_default(), usize::from(span.depth));
        levels.resize_with(levels.len().max(depth + 1), VecDeque::new);
        let (start, end) = ((restarts, span.start), (restarts, span.end));
        if span.follows_gap {
            let until = self.missing_until.entry(core).or_default();
            *until = end.max(*until);
        }

        let mut children = Amounts::new();
        let mut totals = BTreeMap::new();
        let mut children_known = true;
        let mut orphans = Vec::new();
        let mut overlaps = span.overlaps;
        for inner in levels.drain(depth + 1..).flatten() {
            if inner.starts[0] >= start {
                children_known &= !inner.overlaps;
                add(&mut children, &inner.sum);
                merge(&mut totals, inner.totals);
            } else {
                // The span around these was not recorded, and they may be merged with this one's.
                children_known &= inner.starts[1] < start;
                if inner.starts[1] < start && inner.end > start {
                    overlaps = true;
                    note_overlap(&mut self.all, &inner, |own| own == place);
                }
                // An overlap shifts the depths, so a call of the same region may yet enclose these.
                if inner.overlaps {
                    note_overlap(&mut self.all, &inner, |_| true);
                }
                orphans.push(inner);
            }
        }
        // They wait in place of that span, since a call of their region may enclose them too.
        levels[depth].extend(orphans);
        totals.insert(place, amounts.clone());
        let mut outlived = None;
        for (outer_depth, level) in levels.iter_mut().enumerate() {
            // A coarse clock may not show what the target saw.
            let was_open = |outer: &&mut Ended| {
                outer.end > start || outer.end == start && outer.overlaps && outer_depth < depth
            };
            for outer in level.iter_mut().rev().take_while(was_open) {
                (overlaps, outer.overlaps) = (true, true);
                note_overlap(&mut self.all, outer, |own| totals.contains_key(&own));
                if outer.starts[1] <= start {
                    outlived = Some((outer.place, outer.end.1.saturating_sub(span.start)));
                }
            }
        }

        self.all[place].own_overlaps |= overlaps;
        // With a call inside it missing, its self would be too high.
        // A call that was too deep shows only in the self that the target gives.
        let may_lack_children = self.missing_until.get(&core).is_some_and(|until| start <= *until)
            || span.own.iter().flatten().any(|own| as_zero(*own).exact().is_none());
        children.resize(amounts.len(), Amount::ZERO);
        for (at, (whole, children)) in amounts.iter().zip(children).enumerate() {
            // Before subtracting, as calls that overlap may add up to more than the one round them.
            let whole =
                if children_known { whole.sum } else { estimated(whole.sum, Coverage::FULL) };
            let own = whole - children.sum;
            self.all[place].own[at] +=
                if may_lack_children { Amount { sum: own, least: 0 } } else { Amount::of(own) };
            if let Some((outer, shared_ticks)) = outlived {
                self.all[outer].take_off(at, own, shared_ticks, span);
            }
        }

        let level = &mut levels[depth];
        level.push_back(Ended { starts: [start; 2], end, place, overlaps, sum: amounts, totals });
        while level.len() > MAX_WAITING
            && let Some((next, oldest)) = level.remove(1).zip(level.front_mut())
        {
            (oldest.starts[1], oldest.end, oldest.place) = (next.starts[1], next.end, next.place);
            oldest.overlaps |= next.overlaps;
            add(&mut oldest.sum, &next.sum);
            merge(&mut oldest.totals, next.totals);
        }
        Ok(())
    }

    /// The table, and each region's totals.
    pub fn finish(
        mut self,
        mut completeness: Completeness,
        options: &Options,
    ) -> (Table, Vec<RegionTotals>) {
        let outermost = std::mem::take(&mut self.tasks).into_values().flatten().flatten();
        outermost.for_each(|ended| settle(&mut self.all, ended));
        for (&(.., at), regions) in &self.unproven {
            regions.iter().for_each(|(&place, &why)| self.all[place].unproven[at] = Some(why));
        }
        let time = |region: &Region| region.total[0].sum.even_if_inexact().unwrap_or(0);
        self.all.sort_by_key(|region| (region.ran_on, std::cmp::Reverse(time(region))));

        let mut table = self.empty_table(options);
        if self.has_nameless && completeness == Completeness::Whole {
            completeness = Completeness::Part(Coverage::FULL);
        }
        let lacks_spans = completeness != Completeness::Whole;
        let (bound, guess) = (|it| completeness.bound(it), |it| completeness.estimate(it));
        let mut totals = Vec::new();
        for region in &self.all {
            let Span { device, counts, event_names, overhead, .. } = &self.setups[region.setup];
            let events: Vec<_> = counts.iter().map(|it| names::canonical(device, it.0)).collect();
            let judged = |at: usize, count| region.unproven[at].map_or(count, Count::Unavailable);
            let total = |at: usize, lacks_spans| {
                region.total[at].count(lacks_spans, region.total_overlaps && at < region.derived)
            };
            let measures = [None].into_iter().chain(events.iter().map(Some));
            for (at, (event, calls)) in measures.zip(region.calls.iter().flatten()).enumerate() {
                let label = |id: &EventId| options.ports.label_among(device, *id, event_names);
                let cell = |count| match event {
                    Some(event) => Cell::count(judged(at, count), event.unit),
                    None => Cell::decimal(count, 3, "us"),
                };
                let own_overlaps = region.own_overlaps && at < region.derived;
                table.push(region.labels().chain([
                    Cell::text(&region.name),
                    Cell::text(device),
                    Cell::text(event.map_or("time".into(), label)),
                    Cell::decimal(bound(Count::Exact(calls.count)), 0, ""),
                    cell(total(at, lacks_spans)),
                    cell(region.own[at].count(lacks_spans, own_overlaps)),
                    cell(guess(calls.min)),
                    cell(guess(calls.mean())),
                    cell(bound(calls.max)),
                ]));
                let own = at.checked_sub(1).map(|at| counts[at].0);
                if let Some(&(_, cost)) = overhead.iter().find(|it| Some(it.0) == own) {
                    let times =
                        |calls| Allowance { overhead: cost.saturating_mul(calls), noise: 0 };
                    table.allow("mean", times(1));
                    table.allow("total", times(calls.count));
                }
                let counted = || [&events[..]].into_iter();
                table.mark_waiting(event.and_then(|event| waiting(device, counted(), *event)));
            }
            totals.push(RegionTotals {
                name: region.name.clone(),
                device: device.clone(),
                counts: (1..=events.len()).map(|at| judged(at, guess(total(at, false)))).collect(),
                events,
                elapsed: Some(Duration::from_nanos(time(region))).filter(|time| !time.is_zero()),
            });
        }
        (table, totals)
    }

    fn empty_table(&self, options: &Options) -> Table {
        let columns = [
            Column::label("region", "Region"),
            Column::label("device", "Device"),
            Column::label("event", "Event"),
            Column::count("calls", "Calls"),
            Column::count("total", "Total").compared().summed(),
            Column::count("self", "Self"),
            Column::count("min", "Min"),
            Column::count("mean", "Mean").compared(),
            Column::count("max", "Max"),
        ];
        let core = options.split.map(|_| Column::label("core", "Core"));
        let task = (options.split == Some(Split::Task)).then(|| Column::label("task", "Task"));
        let mut table =
            Table::new("regions", "Regions", core.into_iter().chain(task).chain(columns));
        if self.includes_preemption {
            table.note("Counts may include other tasks and interrupts.");
        }
        if self.all.iter().any(|region| region.own_overlaps) {
            table.note(
                "Some calls overlap without nesting, so figures derived from them are estimates.",
            );
        }
        for Span { device, overhead, event_names, .. } in &self.setups {
            let cost = |&(event, cost): &(EventId, u64)| {
                format!("{cost} {}", options.ports.label_among(device, event, event_names))
            };
            let costs: Vec<_> = overhead.iter().filter(|(_, cost)| *cost != 0).map(cost).collect();
            if !costs.is_empty() {
                let costs = costs.join(", ");
                table.note(format!(
                    "An empty region counts {costs} on {device}; each call includes that."
                ));
            }
        }
        table
    }

    fn place_of(&mut self, span: &Span, split: Option<Split>) -> Result<usize, TooMany> {
        let events = || span.counts.iter().map(|(event, _)| *event);
        let is_setup = |first: &Span| {
            first.device == span.device && events().eq(first.counts.iter().map(|(own, _)| *own))
        };
        let ran_on =
            (split.map(|_| span.origin.core), (split == Some(Split::Task)).then_some(span.task));
        let namesakes = self.by_name.get(&span.name).into_iter().flatten();
        let mut namesakes = namesakes.filter(|place| self.all[**place].ran_on == ran_on);
        if let Some(place) = namesakes.find(|place| is_setup(&self.setups[self.all[**place].setup]))
        {
            return Ok(*place);
        }
        TooMany::check(self.all.len(), MAX_REGIONS, "regions")?;
        let setup = self.setups.iter().position(is_setup).unwrap_or_else(|| {
            self.setups.push(span.clone());
            self.setups.len() - 1
        });
        let zeros = vec![Amount::ZERO; span.counts.len() + 1];
        let (name, calls) = (span.name.clone(), vec![None; zeros.len()]);
        self.by_name.entry(name.clone()).or_default().push(self.all.len());
        self.all.push(Region {
            name,
            ran_on,
            task_name: None,
            setup,
            derived: 0,
            own_overlaps: false,
            total_overlaps: false,
            unproven: vec![None; zeros.len()],
            calls,
            total: zeros.clone(),
            own: zeros,
        });
        Ok(self.all.len() - 1)
    }
}

/// Why `count` is a zero that proves nothing yet, if it is one.
fn doubt(count: Count) -> Option<Reason> {
    count
        .even_if_inexact()
        .err()
        .filter(|it| matches!(it, Reason::NoStream | Reason::EventUnconfirmed))
}

fn as_zero(count: Count) -> Count {
    doubt(count).map_or(count, |_| Count::Exact(0))
}

/// Marks the regions in `ended`, which overlap a later call. The total of one that is in that call
/// too may have events twice.
fn note_overlap(regions: &mut [Region], ended: &Ended, is_in_both: impl Fn(usize) -> bool) {
    for &place in ended.totals.keys() {
        regions[place].own_overlaps = true;
        regions[place].total_overlaps |= is_in_both(place);
    }
}

fn add(sum: &mut Amounts, amounts: &[Amount]) {
    sum.resize(sum.len().max(amounts.len()), Amount::ZERO);
    sum.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += *amount);
}

fn merge(sums: &mut BTreeMap<usize, Amounts>, mut totals: BTreeMap<usize, Amounts>) {
    // A span at each depth takes over the totals under it, which must not be copied each time.
    if sums.len() < totals.len() {
        std::mem::swap(sums, &mut totals);
    }
    for (place, amounts) in totals {
        sums.entry(place).and_modify(|sum| add(sum, &amounts)).or_insert(amounts);
    }
}

/// Adds calls that no later span encloses to their regions' totals.
fn settle(regions: &mut [Region], ended: Ended) {
    ended.totals.into_iter().for_each(|(place, amounts)| add(&mut regions[place].total, &amounts));
}
