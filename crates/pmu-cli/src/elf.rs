//! What a firmware's ELF file says about its target's memory.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::elf::{PF_W, PT_LOAD};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef, SectionKind};

use crate::input::open_file;
use crate::transport::{Transport, TransportError, read_bytes};

/// How much of each constant section is compared with a target. A probe is too slow for more.
const PIECES: usize = 64;
const PIECE_BYTES: usize = 1024;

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

/// A firmware image. The default one says nothing about its target.
#[derive(Debug, Default)]
pub struct Elf {
    /// What to call it in a message.
    pub name: String,
    /// Its defined symbols. A stripped file has none.
    pub symbols: Vec<Symbol>,
    /// The memory that it can write.
    pub writable: Vec<Range<u64>>,
    sections: Vec<Section>,
}

/// Bytes that the file puts in the target's memory.
#[derive(Debug)]
struct Section {
    address: u64,
    data: Vec<u8>,
    /// Whether they are there from the first instruction on, and never change.
    is_fixed: bool,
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

        let mut sections = Vec::new();
        for section in file.sections() {
            let is_constant = match section.kind() {
                SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => true,
                SectionKind::Data => false,
                _ => continue,
            };
            let address = section.address();
            let data = section.data().with_context(|| format!("{name} is cut short"))?.to_vec();
            let is_fixed = is_constant && in_place.iter().any(|range| range.contains(&address));
            sections.push(Section { address, data, is_fixed });
        }

        let symbols = file.symbols().filter(|symbol| !symbol.is_undefined()).filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| !name.is_empty())?.to_owned();
            Some(Symbol { name, address: symbol.address(), bytes: symbol.size() })
        });
        Ok(Self { symbols: symbols.collect(), name, writable, sections })
    }

    /// Each section's address and initial bytes.
    pub fn contents(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.sections.iter().map(|section| (section.address, section.data.as_slice()))
    }

    /// The initial bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.contents().find_map(|(start, data)| {
            let rest = data.get(usize::try_from(address.checked_sub(start)?).ok()?..)?;
            (!rest.is_empty()).then_some(rest)
        })
    }

    /// Fails if the target's code or constants differ from the file's, where they can be read.
    pub fn ensure_runs_on(&self, target: &mut dyn Transport) -> Result<()> {
        let fixed = self.sections.iter().filter(|section| section.is_fixed);
        for (address, expected) in fixed.flat_map(Section::pieces) {
            let mut found = Vec::new();
            match read_bytes(target, address..address + expected.len() as u64, &mut found) {
                Err(TransportError::Unreachable { .. }) => continue,
                read => read?,
            }
            if let Some(offset) = found.iter().zip(expected).position(|(one, other)| one != other) {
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

impl Section {
    /// Whole words, by address: all of a short section, or some of a long one.
    fn pieces(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let Self { address, data, .. } = self;
        let stride = (data.len() / PIECES).max(PIECE_BYTES).next_multiple_of(4);
        let first = (address.wrapping_neg() % 4) as usize;
        (first..data.len()).step_by(stride).filter_map(move |offset| {
            let length = (data.len() - offset).min(PIECE_BYTES) / 4 * 4;
            address.checked_add((offset + length) as u64)?;
            Some((address + offset as u64, &data[offset..][..length]))
        })
    }
}
