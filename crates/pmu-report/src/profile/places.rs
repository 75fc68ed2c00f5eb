//! The different places of one profile's hits, with the sum at each.
//!
//! New hits are sorted into the known ones in batches. A hash table of a million places would miss
//! the cache at every hit, and they are wanted in order anyway.

use indexmap::IndexSet;
use pmu_capture::decode::Hit;
use rustc_hash::FxBuildHasher;

use super::Amount;

/// The fewest hits that are sorted at a time.
const LEAST_BATCH: usize = 4096;

/// What tells hits at one address apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// Whether they are outside a histogram's map, and so have no address.
    pub outside: bool,
    pub link: Option<u64>,
    pub frames: Vec<u64>,
    pub task: Option<u32>,
    pub truncated: bool,
}

/// The hits that have one address and one context.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    pub address: u64,
    /// Its place in [`Places::contexts`].
    pub context: u32,
    /// How many frames that has.
    depth: u32,
    pub amount: Amount,
}

#[derive(Debug, Default)]
pub struct Places {
    pub contexts: IndexSet<Context, FxBuildHasher>,
    /// In order and all different, after [`settle`](Self::settle).
    pub tallies: Vec<Tally>,
    /// How many addresses those that are settled stand for, with an allowance for each tally.
    pub size: usize,
    settled: usize,
    /// That of the latest hit, which is kept for its buffer.
    latest: Context,
}

impl Places {
    pub fn add(&mut self, Hit { record, frames, .. }: &Hit<'_>) {
        let Self { contexts, latest, .. } = self;
        (latest.outside, latest.link) = (record.outside, record.link);
        (latest.task, latest.truncated) = (record.task, record.truncated);
        (*frames).clone_into(&mut latest.frames);
        let known = contexts.get_index_of(latest);
        self.tallies.push(Tally {
            address: if record.outside { 0 } else { record.address },
            context: known.unwrap_or_else(|| contexts.insert_full(latest.clone()).0) as u32,
            depth: frames.len() as u32,
            amount: Amount { hits: record.hits.unwrap_or(1), weight: record.weight },
        });
        if self.tallies.len() >= self.settled + self.settled / 2 + LEAST_BATCH {
            self.settle();
        }
    }

    pub fn settle(&mut self) {
        let place = |tally: &Tally| u128::from(tally.address) << 32 | u128::from(tally.context);
        // A stable sort merges with what is in order already.
        self.tallies.sort_by_key(place);
        self.tallies.dedup_by(|later, kept| {
            let is_same = place(later) == place(kept);
            if is_same {
                kept.amount += later.amount;
            }
            is_same
        });
        self.settled = self.tallies.len();
        self.size = self.tallies.iter().map(|tally| 4 + tally.depth as usize).sum();
    }
}
