//! What a firmware's ELF file says about its target's memory.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::elf::{PF_W, PT_LOAD};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef, SectionKind};

use crate::input::open_file;
use crate::transport::{Transport, TransportError};

/// The pieces of each constant section that are compared with a target: few, for a slow probe.
const PIECES: u64 = 16;
const PIECE_BYTES: u64 = 256;

/// A named object in the target's memory.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// Its name in the symbol table.
    pub name: String,
    /// Where it starts.
    pub address: u64,
    /// Its length, or zero if the file does not say.
    pub bytes: u64,
}

/// A firmware image.
#[derive(Debug)]
pub struct Elf {
    /// What to call it in a message.
    pub name: String,
    /// Its defined symbols. A stripped file has none.
    pub symbols: Vec<Symbol>,
    /// The memory that it can write.
    pub writable: Vec<Range<u64>>,
    /// Pieces of its code and constants, by address.
    constants: Vec<(u64, Vec<u8>)>,
}

impl Elf {
    /// Reads the file at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let data = ReadCache::new(open_file(path)?);
        let not_elf = || format!("{name} is not an intact ELF file");
        match object::File::parse(&data).with_context(not_elf)? {
            object::File::Elf32(file) => Self::read(name, &file),
            object::File::Elf64(file) => Self::read(name, &file),
            _ => bail!(not_elf()),
        }
    }

    fn read<'a, H: FileHeader, R: ReadRef<'a>>(
        name: String,
        file: &ElfFile<'a, H, R>,
    ) -> Result<Self> {
        ensure!(file.is_little_endian(), "{name} is big-endian, which is not supported");
        let endian = file.endian();
        let (mut writable, mut in_place) = (Vec::new(), Vec::new());
        for segment in file.elf_program_headers() {
            let start: u64 = segment.p_vaddr(endian).into();
            let range = start..start.saturating_add(segment.p_memsz(endian).into());
            if segment.p_type(endian) != PT_LOAD {
                continue;
            }
            if segment.p_flags(endian).contains(PF_W) {
                writable.push(range.clone());
            }
            // What start-up code copies into place may not be there yet.
            if segment.p_paddr(endian).into() == start {
                in_place.push(range);
            }
        }

        let mut constants = Vec::new();
        for section in file.sections() {
            let is_constant =
                matches!(section.kind(), SectionKind::Text | SectionKind::ReadOnlyData);
            let is_loaded = in_place.iter().any(|range| range.contains(&section.address()));
            if is_constant && is_loaded {
                let data = section.data().with_context(|| format!("{name} is cut short"))?;
                constants.extend(pieces(section.address(), data));
            }
        }

        let symbols = file.symbols().filter(|symbol| !symbol.is_undefined()).filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| !name.is_empty())?.to_owned();
            Some(Symbol { name, address: symbol.address(), bytes: symbol.size() })
        });
        Ok(Self { symbols: symbols.collect(), name, writable, constants })
    }

    /// Fails if the target's code or constants differ from the file's, where they can be read.
    pub fn ensure_runs_on(&self, target: &mut dyn Transport) -> Result<()> {
        for (address, expected) in &self.constants {
            let mut words = vec![0; expected.len() / 4];
            match target.read_words(*address, &mut words) {
                Err(TransportError::Unreachable { .. }) => continue,
                read => read?,
            }
            let found = words.iter().flat_map(|word| word.to_le_bytes());
            if let Some(offset) = found.zip(expected).position(|(found, &byte)| found != byte) {
                bail!(
                    "{} is not the target's firmware: they differ at {:#x}; give the ELF file that \
                     was loaded, or --no-elf-check if the image was patched after linking",
                    self.name,
                    address + offset as u64
                );
            }
        }
        Ok(())
    }
}

/// Whole words of `data`, which lies at `address`: all of a short section, or some of a long one.
fn pieces(address: u64, data: &[u8]) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let stride = (data.len() as u64 / PIECES).max(PIECE_BYTES).next_multiple_of(4) as usize;
    let first = (address.wrapping_neg() % 4) as usize;
    (first..data.len()).step_by(stride).filter_map(move |offset| {
        let length = (data.len() - offset).min(PIECE_BYTES as usize) / 4 * 4;
        address.checked_add((offset + length) as u64)?;
        Some((address + offset as u64, data[offset..][..length].to_vec()))
    })
}
