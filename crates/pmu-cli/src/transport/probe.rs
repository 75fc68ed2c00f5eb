//! A debug probe, through probe-rs. This has not been run on a probe.

#[cfg(feature = "probe-rs")]
mod session;

use std::path::PathBuf;

use anyhow::Result;

use super::WriteMemory;

/// Which chip is behind the probe, and how to attach to it.
#[derive(clap::Args, Debug)]
#[group(id = "probe")]
pub struct Options {
    /// The chip, by its name in probe-rs; pyOCD's names for MPS boards work too
    #[arg(long, value_name = "NAME", default_value = "mps3_an540")]
    pub target: String,
    /// A probe-rs target description (YAML), for a chip that probe-rs lacks
    #[arg(long, value_name = "FILE")]
    pub chip_description: Option<PathBuf>,
    /// Reset the target first, as ethosu_monitor.py always does
    #[arg(long)]
    pub reset: bool,
}

impl Options {
    /// Attaches through the one probe that is connected.
    pub fn attach(&self) -> Result<Box<dyn WriteMemory>> {
        #[cfg(feature = "probe-rs")]
        return Ok(Box::new(session::Probe::attach(self)?));
        #[cfg(not(feature = "probe-rs"))]
        anyhow::bail!("this pmu was built without its `probe-rs` feature; use `gdb`, or rebuild it")
    }
}
