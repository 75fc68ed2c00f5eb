//! Finds a histogram in an ELF file, and reaches it through a debugger.

use std::time::Duration;

use anyhow::{Result, bail};
use pmu_capture::histogram_layout as layout;
use pmu_report::histogram::Target;

use crate::elf::{Elf, Symbol};
use crate::transport::{TransportError, WriteMemory};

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

impl Target for dyn WriteMemory + '_ {
    fn write_words(&mut self, address: u64, words: &[u32]) -> Result<(), TransportError> {
        WriteMemory::write_words(self, address, words)
    }

    fn run_for(&mut self, time: Duration) -> Result<(), TransportError> {
        self.release()?;
        self.wait(time)?;
        self.hold()
    }
}
