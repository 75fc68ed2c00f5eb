//! Names the addresses of a profile.

use pmu_capture::record::Charge;
use pmu_traits::Coverage;
use rustc_hash::FxHashMap;

use super::collect::{RawProfile, RawStack};
use super::{Amount, Frame, Naming, Profile, ProfileError, Site, Stack};
use crate::symbols::{Caller, Callers, Source, SourceFrame, SymbolError, Symbols, demangle};
use crate::table::Cell;

const OUTSIDE: &str = "[outside the map]";
const UNKNOWN_CALLER: &str = "[unknown caller]";
const TRUNCATED: &str = "[deeper callers]";

/// What an address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Instruction(u64),
    /// The address after a call.
    Return(u64),
    /// The start of a histogram's range of code, which says nothing of lines or inlining.
    Range(u64),
    Data(u64),
    Mark(&'static str),
}

pub fn profile(
    raw: RawProfile,
    number: usize,
    coverage: Coverage,
    symbols: &Symbols,
    naming: Naming,
) -> Result<Profile, ProfileError> {
    let RawProfile { setting, restarts, is_histogram, stacks } = raw;
    let displacement = symbols.displacement(setting.anchor)?;
    let mut stacks: Vec<_> = stacks.into_iter().collect();
    // The output is then the same each time, and neighbours share their debug information.
    stacks.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let mut total = Amount::default();
    stacks.iter().for_each(|(_, amount)| total += *amount);
    let has_callers = stacks.iter().any(|(stack, _)| stack.link.is_some());

    let source = Source::new(symbols)?;
    let mut resolver = Resolver {
        symbols,
        source: &source,
        callers: Callers::new(symbols),
        naming,
        displacement,
        is_histogram,
        sites: FxHashMap::default(),
        innermost: None,
        mangled: FxHashMap::default(),
        names: FxHashMap::default(),
        scratch: Vec::new(),
        broken: 0,
        profile: Profile {
            number,
            total,
            notes: Vec::new(),
            program: symbols.name().into(),
            coverage,
            places_hits: !is_histogram || setting.weight.is_none(),
            setting,
            stacks: Vec::with_capacity(stacks.len()),
            stack_sites: Vec::new(),
            sites: Vec::new(),
            frames: Vec::new(),
            names: Vec::new(),
        },
    };
    resolver.name("");
    stacks.iter().try_for_each(|(stack, amount)| resolver.add(stack, *amount))?;
    resolver.profile.notes = resolver.notes(restarts, has_callers);
    Ok(resolver.profile)
}

struct Resolver<'a, 's> {
    symbols: &'a Symbols,
    source: &'s Source<'a>,
    callers: Callers<'a>,
    naming: Naming,
    displacement: u64,
    is_histogram: bool,
    /// `None` for a return address that no call returns to.
    sites: FxHashMap<Place, Option<u32>>,
    /// Where the last stack began. Stacks come in that order, so those places need no map.
    innermost: Option<(Place, u32)>,
    mangled: FxHashMap<&'s [u8], u32>,
    names: FxHashMap<String, u32>,
    scratch: Vec<SourceFrame<'s>>,
    /// Hits whose chain led to something that is no return address.
    broken: u64,
    profile: Profile,
}

impl<'s> Resolver<'_, 's> {
    fn add(&mut self, raw: &RawStack, amount: Amount) -> Result<(), SymbolError> {
        let (start, displacement) = (self.profile.stack_sites.len(), self.displacement);
        let in_file = |address: u64| address.wrapping_sub(displacement);
        let mut chain = raw.frames.iter().copied().map(in_file).peekable();
        let place = match raw.address.map(in_file) {
            None => Place::Mark(OUTSIDE),
            Some(address) if self.profile.setting.charge != Charge::Pc => Place::Data(address),
            Some(address) if self.is_histogram => Place::Range(address),
            Some(address) => Place::Instruction(self.symbols.code_address(address)),
        };
        let caller = match (place, raw.link.map(in_file)) {
            (Place::Instruction(pc), Some(link)) => {
                match self.callers.of(pc, link, chain.peek().copied()) {
                    Caller::Link => Some(Place::Return(link)),
                    Caller::Unknown => Some(Place::Mark(UNKNOWN_CALLER)),
                    Caller::Chain => None,
                }
            }
            // The function that reported the event is not recorded.
            (Place::Data(_), Some(_)) => Some(Place::Mark(UNKNOWN_CALLER)),
            _ => None,
        };
        let rest = chain.map(Place::Return).chain(raw.truncated.then_some(Place::Mark(TRUNCATED)));
        let site = match self.innermost {
            Some((last, site)) if last == place => site,
            _ => self.new_site(place)?,
        };
        self.innermost = Some((place, site));
        self.profile.stack_sites.push(site);
        for place in caller.into_iter().chain(rest) {
            let Some(site) = self.site(place)? else {
                self.broken += amount.hits;
                break;
            };
            self.profile.stack_sites.push(site);
        }
        let sites = start..self.profile.stack_sites.len();
        self.profile.stacks.push(Stack { sites, task: raw.task, amount });
        Ok(())
    }

    fn site(&mut self, place: Place) -> Result<Option<u32>, SymbolError> {
        if let Some(&known) = self.sites.get(&place) {
            return Ok(known);
        }
        let is_false = matches!(place, Place::Return(address)
            if self.callers.is_return_address(address) == Some(false));
        let site = if is_false { None } else { Some(self.new_site(place)?) };
        self.sites.insert(place, site);
        Ok(site)
    }

    fn new_site(&mut self, place: Place) -> Result<u32, SymbolError> {
        let (symbols, start) = (self.symbols, self.profile.frames.len());
        let (shown, address) = match place {
            // The next instruction may belong to another line, or to another function.
            Place::Return(after) => (after, symbols.code_address(after).saturating_sub(1)),
            Place::Instruction(at) | Place::Range(at) | Place::Data(at) => (at, at),
            Place::Mark(_) => (0, 0),
        };
        let shown = shown.wrapping_add(self.displacement);
        let mut frames = std::mem::take(&mut self.scratch);
        match place {
            Place::Instruction(_) | Place::Return(_) => self.source.frames(address, &mut frames)?,
            _ => frames.clear(),
        }
        let symbol = match place {
            Place::Mark(mark) => Some(mark),
            Place::Data(_) => (symbols.variable(address).or_else(|| symbols.function(address)))
                .map(|symbol| symbol.mangled.as_str()),
            _ => symbols.function(address).map(|symbol| symbol.mangled.as_str()),
        };
        // The symbol names the outermost function, as it does in a histogram.
        let mut outermost = frames.pop().unwrap_or_default();
        outermost.mangled = symbol.map(str::as_bytes).or(outermost.mangled);
        let inlined = if self.naming.no_inlines { &[][..] } else { &frames };
        for frame in inlined.iter().chain([&outermost]) {
            let function = match frame.mangled {
                Some(mangled) => self.function(mangled),
                None => self.name(&format!("{shown:#x}")),
            };
            let file = frame.file.map_or(0, |file| self.name(file));
            self.profile.frames.push(Frame { function, file, line: frame.line });
        }
        self.scratch = frames;
        let frames = start..self.profile.frames.len();
        self.profile.sites.push(Site { address: shown, frames });
        Ok(self.profile.sites.len() as u32 - 1)
    }

    fn function(&mut self, mangled: &'s [u8]) -> u32 {
        self.mangled.get(mangled).copied().unwrap_or_else(|| {
            let name = self.name(&demangle(&String::from_utf8_lossy(mangled)));
            *self.mangled.entry(mangled).or_insert(name)
        })
    }

    fn name(&mut self, name: &str) -> u32 {
        self.names.get(name).copied().unwrap_or_else(|| {
            self.profile.names.push(name.into());
            *self.names.entry(name.into()).or_insert(self.profile.names.len() as u32 - 1)
        })
    }

    fn notes(&self, restarts: u32, has_callers: bool) -> Vec<String> {
        let Self { profile, symbols, .. } = self;
        let has_names = !symbols.functions().is_empty();
        let no_names = match symbols.name() {
            "" => "Give `--elf` to see names in place of addresses.".into(),
            name => format!("{name} has no symbols, so addresses are shown."),
        };
        let doubtful_weights = profile.total.weight.is_some() && !profile.is_by_weight();
        let notes = [
            (true, profile.description()),
            (restarts != 0, format!("It was taken after restart {restarts} of the target.")),
            (!has_names, no_names),
            (
                !has_names && has_callers,
                "Without symbols, the caller of a function that has no frame record is left out."
                    .into(),
            ),
            (
                self.is_histogram,
                "Each range of the histogram is charged to what is at its first address.".into(),
            ),
            (
                doubtful_weights,
                "The weights give no total to divide by, so shares are of hits.".into(),
            ),
            (
                self.broken != 0,
                format!(
                    "Stacks cut short at an address that follows no call: {}. Check the ELF \
                     file, and that all code keeps frame pointers.",
                    Cell::Integer(self.broken)
                ),
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }
}
