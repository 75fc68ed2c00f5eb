//! `pmu events`: lists devices, or the events of one.

use std::path::Path;

use anyhow::{Result, anyhow};
use pmu_report::catalogue;
use pmu_report::export::{Json, TableCsv, Text};

use crate::export::TableFormat;
use crate::output::Output;

/// List the devices, or the events of one
#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// The device, such as ethos-u85, cci-400-r1, cortex-a53 or cortex-m55
    device: Option<String>,
    /// Part of a name, in which * stands for anything, or a code such as 0x23
    pattern: Option<String>,
    /// What to write
    #[arg(long, ignore_case = true, default_value = "table")]
    format: TableFormat,
}

/// Runs the subcommand.
pub fn run(arguments: Arguments) -> Result<()> {
    let table = match &arguments.device {
        Some(device) => catalogue::events(device, arguments.pattern.as_deref())?,
        None => catalogue::devices(),
    };
    let mut bytes = Vec::new();
    let written = match arguments.format {
        TableFormat::Table => Text::write(&table, &mut bytes),
        TableFormat::Csv => TableCsv::write(&table, None, &mut bytes),
        TableFormat::Json => Json::write(&table, &mut bytes),
    };
    written.map_err(|error| anyhow!(error))?;
    Output::new(Path::new("-"), &[])?.write(&bytes)
}
