//! The `pmu` command.

use std::process::ExitCode;

use clap::Parser;
use pmu_cli::{diff, events, monitor, output, report, terminal};

/// Record and analyse the performance counters of Arm CPUs, interconnects and Ethos-U NPUs
#[derive(Parser)]
#[command(name = "pmu", version)]
enum Command {
    Monitor(monitor::Arguments),
    Report(report::Arguments),
    Diff(diff::Arguments),
    Events(events::Arguments),
}

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    let result = match Command::parse() {
        Command::Monitor(arguments) => monitor::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Diff(arguments) => diff::run(arguments).map(|verdict| status = verdict),
        Command::Events(arguments) => events::run(arguments),
    };
    match result {
        Err(error) if !error.is::<output::ClosedPipe>() => {
            terminal::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => status,
    }
}
