//! Measures what sampling and named events add to an image.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use armv8_pmu::{PmuEvent, cores, cortex_m, events};
use object::elf::{PF_W, PT_LOAD};
use object::read::elf::{ElfFile32, ProgramHeader};

use super::Figures;
use crate::firmware::{Family, Image, Profile};

pub fn measure(profile: Profile) -> Result<Figures> {
    let built = |binary, features| {
        Image { profile, features, ..Image::new(Family::CortexM, "target-cost", binary) }.build()
    };
    let loaded = |binary, features| contents(&built(binary, features)?);
    let bytes = |features| loaded("flash", features).map(|flash| flash.len() as f64);
    let without = bytes("")?;
    let drain = loaded("flash-drain", "")?.len() as f64 - without;
    let (named, searching) = (loaded("flash-events", "")?, loaded("flash-events", "lookup")?);
    ensure!(unused_names(&searching)? > 100, "the search for names misses those that are linked");
    Ok(Figures::from([
        ("drain_flash_bytes".to_owned(), drain),
        ("ethosu_monitor_flash_bytes".to_owned(), bytes("monitor")? - without),
        ("ethosu_monitor_off_flash_bytes".to_owned(), bytes("monitor,pmu-profile/off")? - without),
        ("unused_event_names_in_flash".to_owned(), unused_names(&named)? as f64),
        ("event_lookup_flash_bytes".to_owned(), searching.len() as f64 - named.len() as f64),
    ]))
}

/// What an image puts in flash.
pub fn contents(image: &Path) -> Result<Vec<u8>> {
    let file = std::fs::read(image)?;
    let elf: ElfFile32<'_> = ElfFile32::parse(&*file)?;
    let segments = elf.elf_program_headers().iter().filter(|it| it.p_type(elf.endian()) == PT_LOAD);
    let contents = segments.map(|segment| segment.data(elf.endian(), &*file).ok());
    Ok(contents.collect::<Option<Vec<_>>>().context("a segment is cut short")?.concat())
}

/// The bytes of an image's static data.
pub fn ram(image: &Path) -> Result<f64> {
    let file = std::fs::read(image)?;
    let elf: ElfFile32<'_> = ElfFile32::parse(&*file)?;
    let endian = elf.endian();
    let segments = elf.elf_program_headers().iter().filter(|it| it.p_type(endian) == PT_LOAD);
    let writable = segments.filter(|segment| segment.p_flags(endian).contains(PF_W));
    Ok(writable.map(|segment| f64::from(segment.p_memsz(endian))).sum())
}

/// How many names and descriptions of CPU events are in `flash` without being part of one that the
/// `flash-events` image uses.
fn unused_names(flash: &[u8]) -> Result<usize> {
    const USED: [&str; 2] = ["MVE_INST_RETIRED", "PF_LINEFILL"];
    let flash = String::from_utf8_lossy(flash);
    ensure!(flash.contains(USED[1]), "the image lacks the name of an event that it prints");
    let a_profile = cores::ALL.iter().flat_map(|core| core.events()).chain(events::ALL.to_vec());
    let m_profile = cortex_m::cores::ALL.iter().flat_map(|core| core.events());
    let texts: BTreeSet<_> = (a_profile.flat_map(|it| [it.descriptor().name, it.description()]))
        .chain(m_profile.flat_map(|it| [it.descriptor().name, it.description()]))
        .flatten()
        .collect();
    let is_used = |text: &str| USED.iter().any(|used| used.contains(text));
    Ok(texts.into_iter().filter(|text| !is_used(text) && flash.contains(text)).count())
}
