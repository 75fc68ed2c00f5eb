//! The `pmu` command.

use std::process::ExitCode;

use clap::Parser;
use pmu_cli::{monitor, output, terminal};

/// Record and analyse the performance counters of Arm CPUs, interconnects and Ethos-U NPUs
#[derive(Parser)]
#[command(name = "pmu", version)]
enum Command {
    Monitor(monitor::Arguments),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Monitor(arguments) => monitor::run(arguments),
    };
    match result {
        Err(error) if !error.is::<output::ClosedPipe>() => {
            terminal::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
