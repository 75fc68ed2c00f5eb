//! `cargo xtask`: sets a machine up, runs the firmware on QEMU, and measures costs.

mod bench;
mod firmware;
mod qemu;
mod scenarios;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use scenarios::Scenario;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install QEMU and the Rust targets that the emulator runs need
    Setup,
    /// Run a firmware example on QEMU and check its results, or run them all
    Qemu { name: Option<Scenario> },
    /// Measure each cost, and fail if one is over its budget
    Bench {
        /// Print one JSON object of figures and nothing else
        #[arg(long)]
        json: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Setup => run(Command::new("bash").arg(root().join(".ci/setup"))),
        Task::Qemu { name } => scenarios::run(name),
        Task::Bench { json } => bench::run(json),
    }
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}
