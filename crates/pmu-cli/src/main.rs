//! The `pmu` command.

use std::process::ExitCode;

use clap::Parser;
use pmu_cli::{NotRun, demo, diff, events, monitor, output, profile, record, report, stat, terminal};

/// Record and analyse the performance counters of Arm CPUs, interconnects and Ethos-U NPUs
#[derive(Parser)]
#[command(name = "pmu", version)]
enum Command {
    Monitor(monitor::Arguments),
    Profile(profile::Arguments),
    Record(record::Arguments),
    Stat(stat::Arguments),
    Report(report::Arguments),
    Diff(diff::Arguments),
    Events(events::Arguments),
    Demo(demo::Arguments),
}

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    let result = match parse() {
        Command::Monitor(arguments) => monitor::run(arguments),
        Command::Profile(arguments) => profile::run(arguments),
        Command::Record(arguments) => record::run(arguments).map(|own| status = own),
        Command::Stat(arguments) => stat::run(arguments).map(|own| status = own),
        Command::Report(arguments) => report::run(arguments),
        Command::Diff(arguments) => diff::run(arguments).map(|verdict| status = verdict),
        Command::Events(arguments) => events::run(arguments),
        Command::Demo(arguments) => demo::run(arguments),
    };
    match result {
        Err(error) if !error.is::<output::ClosedPipe>() => {
            terminal::note(format_args!("error: {error:#}"));
            error.downcast_ref().map_or(ExitCode::FAILURE, NotRun::status)
        }
        _ => status,
    }
}

fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        // Scripts expect datalog-recorder's status for bad arguments.
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|name| name == "record") {
            let _ = error.print();
            std::process::exit(1);
        }
        error.exit()
    })
}
