//! The arguments that add the NPU's layers to a report.

use std::path::PathBuf;

use anyhow::{Context, Result};
use pmu_report::layers::{Database, MAX_LEAD, Options};

use crate::input::read_at_most;
use crate::values;

/// Far more than Vela writes for a network that fits an Ethos-U.
const MAX_DATABASE_MIB: u64 = 256;

/// Where the network's layers are described, and what the capture does not say about them.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "NPU layers")]
pub struct LayerArguments {
    /// The debug database that `vela --enable-debug-db` wrote with the model
    #[arg(long, value_name = "DEBUG.xml")]
    pub vela: Option<PathBuf>,
    /// How many operations QREAD is ahead of the one that executes, if that is known
    #[arg(long, value_name = "OPERATIONS", requires = "vela")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=MAX_LEAD as i64))]
    qread_lead: Option<u8>,
    /// The QBASE of one of the database's command streams; those not given are unattributed
    #[arg(long, value_name = "ID=ADDRESS", requires = "vela", value_parser = stream)]
    stream: Vec<(i64, u64)>,
}

impl LayerArguments {
    /// Reads the database, if there is one.
    pub fn database(&self) -> Result<Option<Database>> {
        let Some(path) = &self.vela else { return Ok(None) };
        let xml = read_at_most(path, MAX_DATABASE_MIB)?;
        Database::parse(&xml).map(Some).with_context(|| path.display().to_string())
    }

    /// What the attribution needs.
    pub fn options(&self) -> Options {
        Options { lead: self.qread_lead.map(usize::from), streams: self.stream.clone() }
    }
}

fn stream(typed: &str) -> Result<(i64, u64), String> {
    let mistake = "give a stream's id and address, as in 1=0x70000400";
    let (id, address) = typed.split_once('=').ok_or(mistake)?;
    Ok((id.trim().parse().map_err(|_| mistake)?, values::number(address.trim())?))
}
