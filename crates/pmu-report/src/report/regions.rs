//! Sums spans into regions.
//!
//! A span comes after those that it encloses. So each task keeps, for each depth, what has ended
//! there and still waits for the span around it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use pmu_capture::decode::Span;
use pmu_capture::record::EventId;
use pmu_traits::{Count, Coverage, Reason};

use super::sums::Extremes;
use super::{Options, TooMany, estimated, nanoseconds};
use crate::input::Contents;
use crate::names;
use crate::table::{Cell, Column, Table};

const MAX_REGIONS: usize = 16_384;
const MAX_TASKS: usize = 4096;
/// Beyond this many spans at one depth, the oldest are merged.
const MAX_WAITING: usize = 16;

/// A zero that is true if a later span of the same boot and set-up shows that the inference hooks ran.
const UNPROVEN: Count = Count::Unavailable(Reason::NoStream);

/// The time in nanoseconds, then each event's count.
type Amounts = Vec<Count>;

#[derive(Debug, Default)]
pub(super) struct Regions {
    all: Vec<Region>,
    /// The places in `all` of the regions with each name.
    by_name: HashMap<String, Vec<usize>>,
    /// The different devices and events that spans have counted.
    setups: Vec<(String, Vec<EventId>)>,
    /// For each core, boot and set-up, the regions whose [`UNPROVEN`] zeros await their proof.
    unproven: BTreeMap<(u32, u32, usize), BTreeSet<usize>>,
    /// For each core, task and set-up, what waits at each depth.
    tasks: BTreeMap<(u32, u32, usize), Vec<VecDeque<Ended>>>,
    includes_preemption: bool,
}

#[derive(Debug)]
struct Region {
    name: String,
    setup: usize,
    is_proven: bool,
    calls: Vec<Option<Extremes>>,
    total: Amounts,
    own: Amounts,
}

/// One span, or several in a row.
#[derive(Debug)]
struct Ended {
    /// The target's restarts and the time, when the first and the last of them began.
    starts: [(u32, u64); 2],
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
    pub fn span(&mut self, span: &Span) -> Result<(), TooMany> {
        let place = self.place_of(span)?;
        let task = (span.origin.core, span.task, self.all[place].setup);
        if !self.tasks.contains_key(&task) {
            TooMany::check(self.tasks.len(), MAX_TASKS, "tasks, or sets of events in tasks")?;
        }
        self.includes_preemption |= span.includes_preemption;
        let (levels, depth) = (self.tasks.entry(task).or_default(), usize::from(span.depth));
        levels.resize_with(levels.len().max(depth + 1), VecDeque::new);

        let start = (span.origin.restarts, span.start);
        let time = nanoseconds(span.end.saturating_sub(span.start), span.origin.clock_hz);
        let counts = span.counts.iter().map(|(_, count)| *count);
        let boot = (span.origin.core, span.origin.restarts, self.all[place].setup);
        if counts.clone().any(|count| count == UNPROVEN) {
            self.unproven.entry(boot).or_default().insert(place);
        } else if counts.clone().any(|count| matches!(count, Count::Exact(_) | Count::AtLeast(1..)))
        {
            self.unproven.remove(&boot);
        }
        let counts = counts.map(|count| if count == UNPROVEN { Count::Exact(0) } else { count });
        let amounts: Amounts = [Count::Exact(time)].into_iter().chain(counts).collect();
        let mut children = Amounts::new();
        let mut totals = BTreeMap::new();
        let mut children_known = true;
        for inner in levels.drain(depth + 1..).flatten() {
            if inner.starts[0] >= start {
                add(&mut children, &inner.sum);
                merge(&mut totals, inner.totals);
            } else {
                // The span around these was not recorded, and they may be merged with this one's.
                children_known &= inner.starts[1] < start;
                settle(&mut self.all, inner);
            }
        }
        totals.insert(place, amounts.clone());
        let level = &mut levels[depth];
        level.push_back(Ended { starts: [start; 2], sum: amounts.clone(), totals });
        if level.len() > MAX_WAITING
            && let Some((next, oldest)) = level.remove(1).zip(level.front_mut())
        {
            oldest.starts[1] = next.starts[1];
            add(&mut oldest.sum, &next.sum);
            merge(&mut oldest.totals, next.totals);
        }

        let region = &mut self.all[place];
        children.resize(amounts.len(), Count::Exact(0));
        for (at, (amount, children)) in amounts.into_iter().zip(children).enumerate() {
            Extremes::add(&mut region.calls[at], amount);
            let own = amount - children;
            region.own[at] += if children_known { own } else { estimated(own, Coverage::FULL) };
        }
        Ok(())
    }

    /// The table, and each region's totals.
    pub fn finish(mut self, contents: &Contents, options: &Options) -> (Table, Vec<RegionTotals>) {
        let waiting = std::mem::take(&mut self.tasks).into_values().flatten().flatten();
        waiting.for_each(|ended| settle(&mut self.all, ended));
        self.unproven.values().flatten().for_each(|&place| self.all[place].is_proven = false);
        let time = |region: &Region| region.total[0].even_if_inexact().unwrap_or(0);
        self.all.sort_by_key(|region| std::cmp::Reverse(time(region)));

        let mut table = self.empty_table();
        let (seen, lost) = (contents.statistics.spans, contents.statistics.lost_spans);
        let coverage = (lost != 0 || contents.is_broken)
            .then(|| Coverage::of(seen, seen.saturating_add(lost)));
        let bound = |count| coverage.map_or(count, |_| count + Count::AtLeast(0));
        let guess = |count| coverage.map_or(count, |coverage| estimated(count, coverage));
        let mut totals = Vec::new();
        for region in &self.all {
            let (device, events) = &self.setups[region.setup];
            let events: Vec<_> = events.iter().map(|id| names::canonical(device, *id)).collect();
            let judged = |count| if region.is_proven { count } else { UNPROVEN };
            let measures = [None].into_iter().chain(events.iter().map(Some));
            for (at, (event, calls)) in measures.zip(region.calls.iter().flatten()).enumerate() {
                let label =
                    event.map_or("time".into(), |id| options.ports.event_label(device, *id));
                let cell = |count| match event {
                    Some(event) => Cell::count(judged(count), event.unit),
                    None => Cell::decimal(count, 3, "us"),
                };
                table.push([
                    Cell::text(&region.name),
                    Cell::text(device),
                    Cell::text(label),
                    Cell::decimal(bound(Count::Exact(calls.count)), 0, ""),
                    cell(bound(region.total[at])),
                    cell(guess(region.own[at])),
                    cell(guess(calls.min)),
                    cell(guess(calls.mean())),
                    cell(bound(calls.max)),
                ]);
            }
            totals.push(RegionTotals {
                name: region.name.clone(),
                device: device.clone(),
                events,
                counts: region.total[1..].iter().copied().map(guess).map(judged).collect(),
                elapsed: Some(Duration::from_nanos(time(region))).filter(|time| !time.is_zero()),
            });
        }
        (table, totals)
    }

    fn empty_table(&self) -> Table {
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
        let mut table = Table::new("regions", "Regions", columns);
        if self.includes_preemption {
            table.note("Counts may include other tasks and interrupts.");
        }
        table
    }

    fn place_of(&mut self, span: &Span) -> Result<usize, TooMany> {
        let events = || span.counts.iter().map(|(event, _)| *event);
        let is_setup = |(device, own): &(String, Vec<EventId>)| {
            *device == span.device && events().eq(own.iter().copied())
        };
        let mut namesakes = self.by_name.get(&span.name).into_iter().flatten();
        if let Some(place) = namesakes.find(|place| is_setup(&self.setups[self.all[**place].setup]))
        {
            return Ok(*place);
        }
        TooMany::check(self.all.len(), MAX_REGIONS, "regions")?;
        let setup = self.setups.iter().position(is_setup).unwrap_or_else(|| {
            self.setups.push((span.device.clone(), events().collect()));
            self.setups.len() - 1
        });
        let zeros = vec![Count::Exact(0); span.counts.len() + 1];
        let (name, calls) = (span.name.clone(), vec![None; zeros.len()]);
        self.by_name.entry(name.clone()).or_default().push(self.all.len());
        self.all.push(Region {
            name,
            setup,
            is_proven: true,
            calls,
            total: zeros.clone(),
            own: zeros,
        });
        Ok(self.all.len() - 1)
    }
}

fn add(sum: &mut Amounts, amounts: &[Count]) {
    sum.resize(sum.len().max(amounts.len()), Count::Exact(0));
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
