//! The `pmu` command.

fn main() -> std::process::ExitCode {
    pmu_cli::run()
}
