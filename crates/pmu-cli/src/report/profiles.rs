//! The arguments that name a profile's addresses.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmu_report::profile::Naming;
use pmu_report::symbols::Symbols;

use crate::input::open_file;

/// How the hits of a profiler are named.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Profiles")]
pub struct ProfileArguments {
    /// The firmware that was profiled; without it, addresses are shown
    #[arg(long, value_name = "FILE")]
    pub elf: Option<PathBuf>,
    /// Show only this one of the capture's profiles, counting from 1
    #[arg(long, value_name = "NUMBER")]
    pub profile: Option<usize>,
    /// Charge inlined code to the function that it was inlined into
    #[arg(long)]
    pub no_inlines: bool,
}

impl ProfileArguments {
    /// What the ELF file says, which is nothing if there is none.
    pub fn symbols(&self) -> Result<Symbols> {
        self.elf.as_deref().map_or_else(|| Ok(Symbols::default()), read_symbols)
    }

    /// The same for the library.
    pub fn naming(&self) -> Naming {
        Naming { only: self.profile, no_inlines: self.no_inlines }
    }
}

/// Reads the ELF file at `path`.
pub fn read_symbols(path: &Path) -> Result<Symbols> {
    let (name, mut file, mut bytes) = (path.display().to_string(), open_file(path)?, Vec::new());
    // What is no ELF file may also have no end.
    let read = file.by_ref().take(64).read_to_end(&mut bytes).and_then(|_| {
        if bytes.starts_with(&object::elf::ELFMAG) { file.read_to_end(&mut bytes) } else { Ok(0) }
    });
    read.with_context(|| format!("cannot read {name}"))?;
    Ok(Symbols::parse(&name, &bytes)?)
}
