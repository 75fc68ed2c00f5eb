//! A histogram in a target's memory. docs/profiling.md gives the rules that a debugger follows.

use std::iter::repeat;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pmu_capture::decode::{Hit, Item, Origin, Profile};
use pmu_capture::record::{Charge, HitRecord};
use pmu_profile::histogram_layout as layout;
use pmu_report::profile::FunctionMap;
use pmu_report::symbols::Symbols;
use pmu_traits::Count;

use crate::elf::{Elf, Symbol};
use crate::transport::WriteMemory;

/// How long the target runs after a pause, so that a hit that was under way has ended.
const SETTLING: Duration = Duration::from_millis(5);

/// The histogram called `name`, or the only one.
pub fn choose<'a>(elf: &'a Elf, name: Option<&str>) -> Result<&'a Symbol> {
    let named =
        |symbol: &'a Symbol| Some((symbol.name.strip_prefix(layout::SYMBOL_PREFIX)?, symbol));
    let all: Vec<_> = elf.symbols.iter().filter_map(named).collect();
    let mut chosen = all.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
    match (chosen.next(), chosen.next()) {
        (Some((_, symbol)), None) => Ok(symbol),
        _ if all.is_empty() => {
            bail!("{} has no histogram; declare one with `pmu_profile::histogram!`", elf.name)
        }
        _ => {
            let names: Vec<_> = all.iter().map(|(name, _)| *name).collect();
            bail!("give --histogram one of those in {}: {}", elf.name, names.join(", "))
        }
    }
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
    pub hits: u64,
    profile: Profile,
    /// Whether its ranges are those of a [`FunctionMap`].
    is_by_function: bool,
    ranges: Vec<(Range<u64>, Count)>,
    outside: Count,
}

impl Histogram {
    /// The histogram at `symbol`, unless no profiler has started with it since the last reset.
    pub fn find(target: &mut dyn WriteMemory, symbol: &Symbol) -> Result<Option<Self>> {
        let mut own = Self { address: symbol.address, header: [0; layout::ADDRESSES] };
        target.read_words(own.address, &mut own.header)?;
        if !own.header.starts_with(&layout::MAGIC) {
            return Ok(None);
        }
        let version = own.header[layout::VERSION_WORD];
        ensure!(
            version == layout::VERSION,
            "the histogram has version {version}, and this tool reads {}",
            layout::VERSION
        );
        let fits = matches!(own.header[layout::ADDRESS_BYTES], 4 | 8)
            && own.capacity() != 0
            && [0, own.capacity()].contains(&own.map_capacity())
            && (4 * own.words() as u64).next_multiple_of(8) == symbol.bytes;
        ensure!(fits, "the target's {} is not of the size that the ELF file gives", symbol.name);
        Ok(Some(own))
    }

    /// The debugger's mark, which a reset erases.
    pub fn token(&self) -> u32 {
        self.header[layout::TOKEN]
    }

    pub fn has_map(&self) -> bool {
        self.header[layout::RANGES] != 0
    }

    pub fn is_paused(&self) -> bool {
        self.header[layout::PAUSED] != 0
    }

    /// Whether a profiler gives it hits.
    pub fn is_attached(&self) -> bool {
        self.header[layout::ATTACHED] != 0
    }

    /// Takes hits again.
    pub fn start(&self, target: &mut dyn WriteMemory) -> Result<()> {
        self.write(target, layout::PAUSED, &[0])
    }

    /// Turns hits away. Everything else that changes or reads the totals needs this first.
    pub fn stop(&self, target: &mut dyn WriteMemory) -> Result<()> {
        self.write(target, layout::PAUSED, &[1])?;
        target.release()?;
        target.wait(SETTLING)?;
        Ok(target.hold()?)
    }

    pub fn clear(&self, target: &mut dyn WriteMemory) -> Result<()> {
        self.write(target, layout::INEXACT, &[0])?;
        self.write(target, layout::HITS, &[0; layout::PROFILE - layout::HITS])?;
        self.write(target, self.totals(), &vec![0; 2 * self.capacity()])
    }

    /// The words that give it `map`, or buckets over all of that.
    pub fn plan(&self, map: &FunctionMap) -> Result<Plan> {
        let is_of_code = self.profile(&self.header)?.charge == Charge::Pc;
        ensure!(
            is_of_code,
            "the histogram counts the addresses that events carry, so a map of functions does not \
             fit; set its map in the firmware, and use `read`"
        );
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
    pub fn follows(&self, target: &mut dyn WriteMemory, plan: &Plan) -> Result<bool> {
        Ok(self.fetch(target, layout::ADDRESSES, plan.addresses.len())? == plan.addresses)
    }

    /// Replaces the map, clears the totals and leaves `token`.
    pub fn upload(&self, target: &mut dyn WriteMemory, plan: &Plan, token: u32) -> Result<()> {
        // First, so that a reset during the upload erases it.
        self.write(target, layout::TOKEN, &[token])?;
        self.write(target, layout::RANGES, &[plan.ranges])?;
        self.write(target, layout::SHIFT, &[plan.shift])?;
        self.write(target, layout::ADDRESSES, &plan.addresses)?;
        self.clear(target)
    }

    /// Its totals, unless the target has been reset or has cleared them since it was found.
    pub fn read(&self, target: &mut dyn WriteMemory, restarts: u32) -> Result<Option<Reading>> {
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
        profile.with_context(|| format!("the histogram at {:#x} is damaged", self.address))
    }

    fn fetch(&self, target: &mut dyn WriteMemory, place: usize, length: usize) -> Result<Vec<u32>> {
        let mut words = vec![0; length];
        target.read_words(self.address + 4 * place as u64, &mut words)?;
        Ok(words)
    }

    fn write(&self, target: &mut dyn WriteMemory, place: usize, words: &[u32]) -> Result<()> {
        Ok(target.write_words(self.address + 4 * place as u64, words)?)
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
