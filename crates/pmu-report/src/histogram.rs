//! A histogram in a target's memory. docs/profiling.md gives the rules that a debugger follows.

use std::iter::repeat;
use std::ops::Range;
use std::time::Duration;

use pmu_capture::decode::{Hit, Item, Origin, Profile};
use pmu_capture::record::{Charge, HitRecord};
use pmu_capture::{TargetMemory, histogram_layout as layout};
use pmu_traits::Count;

use crate::profile::{FunctionMap, MapError};
use crate::symbols::Symbols;

/// How long the target runs after a pause, so that a hit that was under way has ended.
const SETTLING: Duration = Duration::from_millis(5);

/// A target that a debugger holds, and may write to.
pub trait Target: TargetMemory<Error: std::error::Error + Send + Sync + 'static> {
    /// Writes little-endian words from the 4-byte-aligned `address` upwards.
    fn write_words(&mut self, address: u64, words: &[u32]) -> Result<(), Self::Error>;

    /// Lets the target run for `time`, and holds it again.
    fn run_for(&mut self, time: Duration) -> Result<(), Self::Error>;
}

/// Why a histogram cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistogramError {
    /// The target's memory was not reached.
    #[error(transparent)]
    Target(Box<dyn std::error::Error + Send + Sync>),
    /// Its layout is of this version.
    #[error("the histogram has version {0}, and this tool reads {known}", known = layout::VERSION)]
    Version(u32),
    /// The one at this address does not fill its symbol.
    #[error("the target's histogram at {0:#x} is not of the size that the ELF file gives")]
    Size(u64),
    /// The one at this address does not say what it counts.
    #[error("the histogram at {0:#x} is damaged")]
    Damaged(u64),
    /// It was given a map of functions, and counts something else.
    #[error(
        "the histogram counts the addresses that events carry, so a map of functions does not \
         fit; set its map in the firmware, and use `read`"
    )]
    NotOfCode,
    /// The map does not fit.
    #[error(transparent)]
    Map(#[from] MapError),
}

type Result<T, E = HistogramError> = std::result::Result<T, E>;

fn unreached(error: impl std::error::Error + Send + Sync + 'static) -> HistogramError {
    HistogramError::Target(error.into())
}

/// A histogram that a profiler has opened.
#[derive(Clone, Debug)]
pub struct Histogram {
    address: u64,
    /// Its words before the addresses, when it was found.
    header: [u32; layout::ADDRESSES],
}

/// The totals of one moment.
#[derive(Clone, Debug)]
pub struct Reading {
    /// How many resets came before it.
    pub restarts: u32,
    /// All hits, inside the map or not.
    pub hits: u64,
    profile: Profile,
    /// Whether its ranges are those of a [`FunctionMap`].
    is_by_function: bool,
    ranges: Vec<(Range<u64>, Count)>,
    outside: Count,
}

impl Histogram {
    /// The histogram whose symbol has this `address` and size, unless no profiler has started with
    /// it since the last reset.
    pub fn find(
        target: &mut (impl Target + ?Sized),
        address: u64,
        bytes: u64,
    ) -> Result<Option<Self>> {
        let mut own = Self { address, header: [0; layout::ADDRESSES] };
        target.read_words(own.address, &mut own.header).map_err(unreached)?;
        if !own.header.starts_with(&layout::MAGIC) {
            return Ok(None);
        }
        let version = own.header[layout::VERSION_WORD];
        if version != layout::VERSION {
            return Err(HistogramError::Version(version));
        }
        let fits = matches!(own.header[layout::ADDRESS_BYTES], 4 | 8)
            && own.capacity() != 0
            && [0, own.capacity()].contains(&own.map_capacity())
            && (4 * own.words() as u64).next_multiple_of(8) == bytes;
        fits.then_some(Some(own)).ok_or(HistogramError::Size(address))
    }

    /// The debugger's mark, which a reset erases.
    pub fn token(&self) -> u32 {
        self.header[layout::TOKEN]
    }

    /// Whether the firmware or a debugger has given it ranges.
    pub fn has_map(&self) -> bool {
        self.header[layout::RANGES] != 0
    }

    /// Whether it turned hits away when it was found.
    pub fn is_paused(&self) -> bool {
        self.header[layout::PAUSED] != 0
    }

    /// Whether a profiler gives it hits.
    pub fn is_attached(&self) -> bool {
        self.header[layout::ATTACHED] != 0
    }

    /// Takes hits again.
    pub fn start(&self, target: &mut (impl Target + ?Sized)) -> Result<()> {
        self.write(target, layout::PAUSED, &[0])
    }

    /// Turns hits away. Everything else that changes or reads the totals needs this first.
    pub fn stop(&self, target: &mut (impl Target + ?Sized)) -> Result<()> {
        self.write(target, layout::PAUSED, &[1])?;
        target.run_for(SETTLING).map_err(unreached)
    }

    /// Zeroes the totals.
    pub fn clear(&self, target: &mut (impl Target + ?Sized)) -> Result<()> {
        self.write(target, layout::INEXACT, &[0])?;
        self.write(target, layout::HITS, &[0; layout::PROFILE - layout::HITS])?;
        self.write(target, self.totals(), &vec![0; 2 * self.capacity()])
    }

    /// The words that give it `map`, or buckets over all of that.
    pub fn plan(&self, map: &FunctionMap) -> Result<Plan> {
        if self.profile(&self.header)?.charge != Charge::Pc {
            return Err(HistogramError::NotOfCode);
        }
        let Range { start: first, end } = map.addresses();
        let (starts, ranges, shift) = if self.map_capacity() == 0 {
            let last = end - first - 1;
            let shift = (0..63).find(|shift| last >> shift < self.capacity() as u64).unwrap_or(63);
            (&[][..], (last >> shift) as u32 + 1, shift)
        } else {
            let starts = map.starts(self.map_capacity())?;
            (starts, starts.len() as u32, 0)
        };
        let starts = starts.iter().copied().chain(repeat(u64::MAX)).take(self.map_capacity());
        let words = |address: u64| [address as u32, (address >> 32) as u32].into_iter();
        let addresses = [first, end].into_iter().chain(starts);
        let addresses = addresses.flat_map(|address| words(address).take(self.address_words()));
        Ok(Plan { ranges, shift, addresses: addresses.collect() })
    }

    /// Whether it has the map of `plan` already.
    pub fn follows(&self, target: &mut (impl Target + ?Sized), plan: &Plan) -> Result<bool> {
        Ok(self.fetch(target, layout::ADDRESSES, plan.addresses.len())? == plan.addresses)
    }

    /// Replaces the map, clears the totals and leaves `token`.
    pub fn upload(
        &self,
        target: &mut (impl Target + ?Sized),
        plan: &Plan,
        token: u32,
    ) -> Result<()> {
        // First, so that a reset during the upload erases it.
        self.write(target, layout::TOKEN, &[token])?;
        self.write(target, layout::RANGES, &[plan.ranges])?;
        self.write(target, layout::SHIFT, &[plan.shift])?;
        self.write(target, layout::ADDRESSES, &plan.addresses)?;
        self.clear(target)
    }

    /// Its totals, unless the target has been reset or has cleared them since it was found.
    pub fn read(
        &self,
        target: &mut (impl Target + ?Sized),
        restarts: u32,
    ) -> Result<Option<Reading>> {
        // The target may be halted meanwhile, so ranges that are not in use are not read.
        let header = self.fetch(target, 0, layout::ADDRESSES)?;
        let used = self.capacity().min(header[layout::RANGES] as usize);
        let address_words = (2 + self.map_capacity().min(used + 1)) * self.address_words();
        let addresses = self.fetch(target, layout::ADDRESSES, address_words)?;
        let totals = self.fetch(target, self.totals(), 2 * used)?;
        // A probe reads while the target runs, so the token counts only after the totals.
        let after = self.fetch(target, 0, layout::TOKEN + 1)?;
        if !after.starts_with(&layout::MAGIC) || after[layout::TOKEN] != self.token() {
            return Ok(None);
        }

        let number =
            |words: &[u32]| words.iter().rev().fold(0, |high, &low| high << 32 | u64::from(low));
        let count = |words: &[u32]| match number(&words[..2]) {
            total if total == u64::MAX || header[layout::INEXACT] != 0 => Count::AtLeast(total),
            total => Count::Exact(total),
        };
        let addresses: Vec<_> = addresses.chunks(self.address_words()).map(number).collect();
        let (first, end, starts) = (addresses[0], addresses[1], &addresses[2..]);
        let bucket = 1u64.unbounded_shl(header[layout::SHIFT]);
        let start = |index: usize| match starts {
            [] => first.saturating_add((index as u64).saturating_mul(bucket)).min(end),
            _ => starts.get(index).map_or(end, |&start| start.min(end)),
        };
        let range = |index| (start(index)..start(index + 1), count(&totals[2 * index..]));
        Ok(Some(Reading {
            restarts,
            hits: number(&header[layout::HITS..][..2]),
            profile: self.profile(&header)?,
            is_by_function: self.token() != 0 && !starts.is_empty(),
            ranges: (0..used).map(range).collect(),
            outside: count(&header[layout::OUTSIDE..]),
        }))
    }

    fn profile(&self, words: &[u32]) -> Result<Profile> {
        let profile = Profile::parse(&words[layout::PROFILE..layout::ADDRESSES]);
        profile.ok_or(HistogramError::Damaged(self.address))
    }

    fn fetch(
        &self,
        target: &mut (impl Target + ?Sized),
        place: usize,
        length: usize,
    ) -> Result<Vec<u32>> {
        let mut words = vec![0; length];
        target.read_words(self.address + 4 * place as u64, &mut words).map_err(unreached)?;
        Ok(words)
    }

    fn write(
        &self,
        target: &mut (impl Target + ?Sized),
        place: usize,
        words: &[u32],
    ) -> Result<()> {
        target.write_words(self.address + 4 * place as u64, words).map_err(unreached)
    }

    fn capacity(&self) -> usize {
        self.header[layout::CAPACITY] as usize
    }

    fn map_capacity(&self) -> usize {
        self.header[layout::MAP_CAPACITY] as usize
    }

    fn address_words(&self) -> usize {
        self.header[layout::ADDRESS_BYTES] as usize / 4
    }

    /// The place of the first total.
    fn totals(&self) -> usize {
        layout::ADDRESSES + (2 + self.map_capacity()) * self.address_words()
    }

    fn words(&self) -> usize {
        self.totals() + 2 * self.capacity()
    }
}

/// A map as one histogram stores it.
#[derive(Clone, Debug)]
pub struct Plan {
    /// How many ranges it has.
    pub ranges: u32,
    shift: u32,
    addresses: Vec<u32>,
}

impl Reading {
    /// Passes on its totals as the items that `Histogram::write_to` would put in a capture.
    pub fn replay(&self, symbols: &Symbols, mut take: impl FnMut(Item<'_>)) {
        let origin = Origin { core: 0, clock_hz: 0, simulated: false, restarts: self.restarts };
        let mut put = |address: Option<u64>, hits, weight| {
            let (outside, address) = (address.is_none(), address.unwrap_or(0));
            let record =
                HitRecord { address, outside, weight, hits: Some(hits), ..HitRecord::default() };
            take(Item::Hit(Hit { origin, profile: &self.profile, record, frames: &[] }));
        };
        let is_weighted = self.profile.weight.is_some();
        let inside = self.ranges.iter().map(|(range, total)| {
            let is_gap = self.is_by_function && FunctionMap::is_gap(symbols, range);
            ((!is_gap).then_some(range.start), *total)
        });
        for (address, total) in inside.chain([(None, self.outside)]) {
            match total.even_if_inexact().unwrap_or(0) {
                0 => {}
                _ if is_weighted => put(address, 0, Some(total)),
                hits => put(address, hits, None),
            }
        }
        if is_weighted {
            put(None, self.hits, None);
        }
    }
}
