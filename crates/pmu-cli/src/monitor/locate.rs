//! Decides where a target's rings are.

use std::ops::Range;

use anyhow::{Result, bail};

use super::arguments::Search;
use super::capture;
use super::sink::Decode;
use crate::elf::{Elf, Symbol};
use crate::transport::Transport;

/// The rings of one format in a target.
pub trait Rings {
    /// Appends the records that are new since the last poll.
    fn poll(&mut self, target: &mut dyn Transport, records: &mut Vec<u8>) -> Result<()>;

    /// A decoder for those records.
    fn decoder(&self) -> Box<dyn Decode>;
}

enum Method {
    Symbols(Vec<Symbol>),
    Scan(Vec<Range<u64>>),
}

pub struct Locator {
    method: Method,
    /// The firmware, until it has been compared with the target.
    unchecked: Option<Elf>,
}

impl Locator {
    /// It scans `scan` if that is given, or else goes by symbol. With no symbols it scans `image`,
    /// which is all the memory there is, or else what the firmware can write.
    pub fn new(
        elf: Option<Elf>,
        search: &Search,
        scan: &[Range<u64>],
        image: Option<Range<u64>>,
    ) -> Result<Self> {
        let method = match (&elf, image) {
            _ if !scan.is_empty() => Method::Scan(scan.to_vec()),
            (Some(elf), _) if !elf.symbols.is_empty() => by_symbol(elf)?,
            (_, Some(image)) => Method::Scan(vec![image]),
            (Some(elf), None) if !elf.writable.is_empty() => Method::Scan(elf.writable.clone()),
            _ => bail!("the ELF file has no symbols and no writable segment; give --scan ADDR:LEN"),
        };
        Ok(Self { method, unchecked: elf.filter(|_| !search.no_elf_check) })
    }

    /// The rings, once the firmware has opened one.
    pub fn find_open(&mut self, target: &mut dyn Transport) -> Result<Option<Box<dyn Rings>>> {
        if let Some(elf) = self.unchecked.take() {
            elf.ensure_runs_on(target)?;
        }
        match &self.method {
            Method::Symbols(symbols) => capture::attach(target, symbols),
            Method::Scan(ranges) => capture::scan(target, ranges),
        }
    }

    pub fn why_not_found(&self) -> String {
        let places: Vec<String> = match &self.method {
            Method::Symbols(symbols) => {
                symbols.iter().map(|ring| format!("{} at {:#x}", ring.name, ring.address)).collect()
            }
            Method::Scan(ranges) => ranges
                .iter()
                .map(|range| format!("{:#x} to {:#x}", range.start, range.end))
                .collect(),
        };
        format!(
            "no open ring in {}; check that this firmware ran and opened one",
            places.join(", ")
        )
    }
}

fn by_symbol(elf: &Elf) -> Result<Method> {
    let rings = elf.symbols.iter().filter(|symbol| symbol.name.starts_with(capture::SYMBOL_PREFIX));
    let rings: Vec<Symbol> = rings.cloned().collect();
    if rings.is_empty() {
        bail!("{} has no symbol {}*; is it the right firmware?", elf.name, capture::SYMBOL_PREFIX);
    }
    Ok(Method::Symbols(rings))
}
