//! Measures the `pmu` command on this machine.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::{Figures, parse_figures};

pub fn measure() -> Result<Figures> {
    let output = Command::new(env!("CARGO"))
        .current_dir(crate::root())
        .args(["bench", "--quiet", "--package", "pmu-cli"])
        .args(["--bench", "host"])
        // This program, with its debug information, is an ELF file of the size that is wanted.
        .env("PMU_BENCH_ELF", std::env::current_exe()?)
        // None uses probe-rs, which takes minutes to build.
        .arg("--no-default-features")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "a host benchmark failed: {}", output.status);
    parse_figures(&String::from_utf8(output.stdout)?)
}
