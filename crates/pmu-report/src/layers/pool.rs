//! Gathers every pass through one command stream, and estimates from them.

use std::collections::BTreeMap;

use pmu_capture::record::Column;
use pmu_traits::Count;

use super::database::Stream;
use super::pass::{Hits, Pass};

/// How many first delays are kept to judge their spread, and how many that needs.
const DELAYS: std::ops::RangeInclusive<usize> = 16..=4096;

/// What the passes that counted one event showed.
#[derive(Clone, Debug)]
pub(super) struct EventPool {
    passes: u64,
    total: u64,
    /// For each operation: its samples, and the least and most of a pass's total counted by then.
    seen: Vec<(u64, f64, f64)>,
}

impl EventPool {
    /// For each operation, its samples and its share of the event.
    ///
    /// Inferences repeat the same work, so the share that is done when one operation gives way to
    /// the next lies between the most seen in the one and the least seen in the other. That holds
    /// also when no inference has two samples.
    pub fn shares(&self) -> Vec<(u64, f64)> {
        let mut shares = vec![(0, 0.0); self.seen.len()];
        let mut sampled = self.seen.iter().enumerate().filter(|(_, seen)| seen.0 != 0).peekable();
        let mut done = 0.0;
        while let Some((position, &(hits, _, most))) = sampled.next() {
            let next = sampled.peek().map_or(1.0, |(_, (_, least, _))| most.midpoint(*least));
            shares[position] = (hits, (next - done).max(0.0));
            done = next.max(done);
        }
        shares
    }

    /// The event's total over `passes`, of which it was counted in some.
    pub fn scaled_to(&self, passes: u64) -> Count {
        Count::Exact(self.total).extrapolate(self.passes, passes)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pool {
    pub passes: u64,
    pub cycles: u64,
    pub ticks: u64,
    /// Whether some passes were cut from a longer run.
    pub continuous: bool,
    /// By hardware code.
    pub events: BTreeMap<u32, EventPool>,
    /// For each operation.
    hits: Vec<Hits>,
    /// Those, and the samples that found the NPU stopped.
    all: Hits,
    most_in_a_pass: u64,
    delays: Vec<u64>,
}

impl Pool {
    pub fn add(&mut self, pass: &Pass, stream: &Stream, columns: &[Column]) {
        let operations = stream.operations.len();
        self.passes += 1;
        self.cycles = self.cycles.saturating_add(pass.cycles);
        self.ticks = self.ticks.saturating_add(pass.ticks);
        self.hits.resize(operations, Hits::default());
        self.all.add(pass.idle);
        let stays: Vec<_> = pass.stays.iter().map(|it| (it, stream.position(it.qread))).collect();
        for &(stay, position) in &stays {
            self.hits[position].add(stay.hits);
            self.all.add(stay.hits);
        }
        let hits = pass.stays.iter().map(|stay| stay.hits.count).sum();
        self.most_in_a_pass = self.most_in_a_pass.max(hits);
        self.delays.extend(pass.delay.filter(|_| self.delays.len() < *DELAYS.end()));

        for (index, column) in columns.iter().enumerate() {
            let repeated = columns[..index].iter().any(|other| other.event == column.event);
            if !pass.is_exact(index) || column.event.variant != 0 || repeated {
                continue;
            }
            let event = self.events.entry(column.event.code).or_insert_with(|| EventPool {
                passes: 0,
                total: 0,
                seen: vec![(0, 1.0, 0.0); operations],
            });
            event.passes += 1;
            event.total = event.total.saturating_add(pass.totals[index]);
            let share = |count: u64| count as f64 / pass.totals[index].max(1) as f64;
            for &(stay, position) in &stays {
                let (hits, least, most) = &mut event.seen[position];
                *hits += stay.hits.count;
                *least = least.min(share(stay.first[index]));
                *most = most.max(share(stay.last[index]));
            }
        }
    }

    /// The timer's samples that found the NPU running.
    pub fn samples(&self) -> u64 {
        self.hits.iter().map(|hits| hits.count).sum()
    }

    /// The cycles that one sample stands for.
    pub fn period(&self) -> f64 {
        self.cycles as f64 / self.all.count.max(1) as f64
    }

    /// Whether the first samples of runs are spread evenly, so that errors cancel between runs.
    /// `None` if there are too few to tell. It is Kolmogorov's test at the 0.1% level.
    pub fn phases_are_even(&self) -> Option<bool> {
        if self.continuous || self.delays.len() < *DELAYS.start() {
            return None;
        }
        let window = self.period().min(self.cycles as f64 / self.passes as f64);
        let mut delays = self.delays.clone();
        delays.sort_unstable();
        let count = delays.len() as f64;
        Some(delays.iter().enumerate().all(|(rank, &delay)| {
            let distance = (delay as f64 / window).min(1.0) - (rank as f64 + 0.5) / count;
            distance.abs() < 1.95 / count.sqrt()
        }))
    }

    /// The cycles spent with QREAD at the `positions`, which are in order.
    pub fn estimate(&self, positions: &[usize], even_phases: bool) -> Estimate {
        let mut hits = Hits::default();
        positions.iter().for_each(|&position| hits.add(self.hits[position]));
        let usual = self.all.period().unwrap_or(1.0);
        let share = hits.weight(usual) / self.all.weight(usual).max(f64::MIN_POSITIVE);
        let (cycles, samples, passes) =
            (share * self.cycles as f64, hits.count as f64, self.passes as f64);

        // In one pass, each unbroken stretch has less than one sample too many or too few, and so
        // has the whole pass.
        let stretches = positions.chunk_by(|a, b| a + 1 == *b).count() as f64;
        let per_pass = stretches + share;
        let mut error = per_pass * passes;
        if even_phases {
            let at_once = stretches.min(self.most_in_a_pass as f64);
            let variance = (samples * at_once).min(passes * per_pass * per_pass / 4.0);
            // Two standard deviations, and three samples for when few or none were seen.
            error = error.min(2.0 * variance.sqrt() + 3.0);
        }
        let period = self.period().max(cycles / samples.max(1.0));
        Estimate { cycles, margin: (error * period).min(self.cycles as f64), samples: hits.count }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub cycles: f64,
    /// What sampling may have added or missed.
    pub margin: f64,
    pub samples: u64,
}
