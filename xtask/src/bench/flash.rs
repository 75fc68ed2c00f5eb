//! Measures what sampling adds to an image.

use anyhow::Result;
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile32, ProgramHeader};

use super::Figures;
use crate::firmware::{Family, Image, Profile};

pub fn measure(profile: Profile) -> Result<Figures> {
    let bytes = |features| -> Result<f64> {
        let image =
            Image { profile, features, ..Image::new(Family::CortexM, "target-cost", "flash") };
        let file = std::fs::read(image.build()?)?;
        let elf: ElfFile32<'_> = ElfFile32::parse(&*file)?;
        let loaded =
            elf.elf_program_headers().iter().filter(|it| it.p_type(elf.endian()) == PT_LOAD);
        Ok(loaded.map(|segment| f64::from(segment.p_filesz(elf.endian()))).sum())
    };
    let without = bytes("")?;
    Ok(Figures::from([
        ("ethosu_monitor_flash_bytes".to_owned(), bytes("monitor")? - without),
        ("ethosu_monitor_off_flash_bytes".to_owned(), bytes("monitor,pmu-profile/off")? - without),
    ]))
}
