//! A record of what happened, without a heap.

/// How many different sources a tally tells apart.
pub const CAPACITY: usize = 64;

/// An event at one place in the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    pub code: u32,
    /// The Ethos-U channel and route, laid out as in PMCAXI_CHAN, if the test named them.
    pub path: Option<u16>,
}

impl Source {
    pub const fn new(code: u32) -> Self {
        Self { code, path: None }
    }
}

/// Cycles and events: of one cycle, of one step of a test, or of all time.
#[derive(Clone, Debug)]
pub struct Tally {
    pub cycles: u128,
    /// Occurrences of every event at once, on top of those that are listed.
    pub of_each: u128,
    /// Whether a source was left out for want of room.
    pub incomplete: bool,
    sources: [Source; CAPACITY],
    counts: [u128; CAPACITY],
    used: usize,
}

impl Tally {
    pub const fn new(cycles: u128, of_each: u128) -> Self {
        Self {
            cycles,
            of_each,
            incomplete: false,
            // As a constant, so that a debug build copies it and does not loop.
            sources: const { [Source::new(0); CAPACITY] },
            counts: const { [0; CAPACITY] },
            used: 0,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Source, u128)> + '_ {
        self.sources.iter().copied().zip(self.counts.iter().copied()).take(self.used)
    }

    pub fn counts_mut(&mut self) -> impl Iterator<Item = (Source, &mut u128)> {
        self.sources.iter().copied().zip(&mut self.counts).take(self.used)
    }

    pub fn add(&mut self, source: Source, events: u128) {
        if events == 0 {
            return;
        }
        let index = self.iter().position(|(listed, _)| listed == source).unwrap_or(self.used);
        match self.sources.get_mut(index).zip(self.counts.get_mut(index)) {
            Some((listed, count)) => {
                *listed = source;
                *count += events;
                self.used = self.used.max(index + 1);
            }
            None => self.incomplete = true,
        }
    }

    /// Adds `other`, `times` times over.
    pub fn add_repeated(&mut self, other: &Self, times: u128) {
        self.cycles += other.cycles * times;
        self.of_each += other.of_each * times;
        other.iter().for_each(|(source, count)| self.add(source, count * times));
    }

    /// The listed occurrences of `code` on the paths that `watched` accepts. Those without a path
    /// are on whichever is watched.
    pub fn listed_on(&self, code: u32, watched: impl Fn(u16) -> bool) -> u128 {
        self.iter()
            .filter(|(source, _)| source.code == code && source.path.is_none_or(&watched))
            .map(|(_, count)| count)
            .sum()
    }

    /// The listed occurrences of `code`.
    pub fn listed(&self, code: u32) -> u128 {
        self.listed_on(code, |_| true)
    }

    /// All occurrences of `code`.
    pub fn total(&self, code: u32) -> u128 {
        self.listed(code) + self.of_each
    }
}
