//! Source lines and inlined functions, from DWARF.

use addr2line::Context;
use addr2line::gimli::{self, LittleEndian, UnitOffset};

use super::{Bytes, SymbolError, Symbols};

/// No function is longer, so a discarded one, which a linker leaves at zero, ends below this.
const DISCARDED_BELOW: u64 = 1 << 20;

/// One of the functions that an instruction belongs to.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceFrame<'a> {
    pub mangled: Option<&'a [u8]>,
    pub file: Option<&'a str>,
    pub line: u32,
}

/// The debug information of an ELF file.
pub struct Source<'a> {
    symbols: &'a Symbols,
    context: Context<Bytes<'a>>,
}

impl<'a> Source<'a> {
    pub fn new(symbols: &'a Symbols) -> Result<Self, SymbolError> {
        let dwarf = symbols.dwarf.borrow(|section| Bytes::new(section, LittleEndian));
        let context = Context::from_dwarf(dwarf).map_err(|cause| damaged(symbols, cause))?;
        Ok(Self { symbols, context })
    }

    /// Replaces `frames` with those of `address`, innermost first. All but the last are inlined.
    pub fn frames<'s>(
        &'s self,
        address: u64,
        frames: &mut Vec<SourceFrame<'s>>,
    ) -> Result<(), SymbolError> {
        frames.clear();
        self.find(address, frames).map_err(|cause| damaged(self.symbols, cause))
    }

    fn find<'s>(&'s self, address: u64, frames: &mut Vec<SourceFrame<'s>>) -> gimli::Result<()> {
        if !self.symbols.is_code(address) {
            return Ok(());
        }
        let mut found = self.context.find_frames(address).skip_all_loads()?;
        let mut outermost = None;
        while let Some(frame) = found.next()? {
            let location = frame.location.as_ref();
            frames.push(SourceFrame {
                mangled: frame.function.map(|function| function.name.slice()),
                file: location.and_then(|location| location.file),
                line: location.and_then(|location| location.line).unwrap_or(0),
            });
            outermost = frame.dw_die_offset;
        }
        if address < DISCARDED_BELOW && self.is_discarded(address, outermost) == Some(true) {
            frames.clear();
        }
        Ok(())
    }

    /// Whether `entry` starts at zero while the function at `address` does not.
    fn is_discarded(&self, address: u64, entry: Option<UnitOffset>) -> Option<bool> {
        let entry = entry?;
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let start = unit.die_ranges(&unit.entry(entry).ok()?).ok()?.next().ok()??.begin;
        Some(start <= 1 && self.symbols.function(address)?.addresses.start != 0)
    }
}

fn damaged(symbols: &Symbols, cause: gimli::Error) -> SymbolError {
    SymbolError::Debug { name: symbols.name.clone(), cause }
}
