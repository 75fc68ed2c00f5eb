//! Measures the C API's calls, and what each use of it adds to an image.

use anyhow::Result;

use super::{Figures, flash, parse_figures};
use crate::cmake::Project;
use crate::qemu::Board;

/// The library is built in one way, so it has no figures for each profile.
pub fn measure() -> Result<Figures> {
    let output = Project::build("benches/c")?.output;
    let mut figures = parse_figures(&Board::An547.run(&output.join("cost"))?)?;
    let bytes = |uses: &str| {
        flash::contents(&output.join(format!("flash-{uses}"))).map(|flash| flash.len() as f64)
    };
    for uses in ["HOOKS", "SUMMARY", "NPU_REGIONS", "CPU_REGIONS"] {
        let key = format!("c_{}_flash_bytes", uses.to_lowercase());
        figures.insert(key, bytes(uses)? - bytes("NOTHING")?);
    }
    let ram = |uses: &str| flash::ram(&output.join(format!("flash-{uses}")));
    for uses in ["HOOKS", "NPU_REGIONS"] {
        figures
            .insert(format!("c_{}_ram_bytes", uses.to_lowercase()), ram(uses)? - ram("NOTHING")?);
    }
    Ok(figures)
}
