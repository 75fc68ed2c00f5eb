//! Runs inside the arm64 Linux guest of `cargo xtask qemu linux` and `cargo xtask bench`.

mod bench;
mod commands;
mod library;

use std::fs;
use std::hint::black_box;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    // It changes the kernel's settings and takes CPUs offline.
    let is_guest = fs::read_to_string("/proc/cmdline").is_ok_and(|it| it.contains("pmu_guest="));
    ensure!(is_guest, "this runs only in the guest of `cargo xtask qemu linux`");
    match std::env::args().nth(1).as_deref() {
        Some("check") => commands::check().and_then(|()| library::check()),
        Some("bench") => bench::run(),
        Some("workload") => {
            spin(50_000_000);
            Ok(())
        }
        _ => bail!("give check, bench or workload"),
    }
}

/// The same instructions every time.
#[inline(never)]
fn spin(passes: u64) {
    (0..passes).for_each(|pass| _ = black_box(pass));
}

fn set_sysctl(name: &str, value: i32) -> Result<()> {
    fs::write(format!("/proc/sys/kernel/{name}"), value.to_string()).context(name.to_owned())
}

/// Confines this process, and those that it starts, to the CPUs in `mask`.
fn run_on_cpus(mask: u32) -> Result<()> {
    shell(&format!("taskset -p {mask:x} {}", std::process::id()), 0).map(drop)
}

/// What a shell command prints on both its outputs, if it ends with `status`.
fn shell(script: &str, status: i32) -> Result<String> {
    let output = Command::new("sh").args(["-c", &format!("exec 2>&1; {script}")]).output()?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(
        output.status.code() == Some(status),
        "`{script}` ended with {}:\n{text}",
        output.status
    );
    Ok(text)
}

/// The instructions of a command, in the kernel too, as `perf stat` counts them.
fn perf_instructions(command: &str) -> Result<u64> {
    let text = shell(&format!("perf stat -x, -e instructions -- {command}"), 0)?;
    let line = text.lines().find(|line| line.contains(",instructions,"));
    line.and_then(|line| line.split(',').next()?.parse().ok()).context(text)
}

fn percent_off(value: u64, truth: u64) -> f64 {
    100.0 * value.abs_diff(truth) as f64 / truth as f64
}
