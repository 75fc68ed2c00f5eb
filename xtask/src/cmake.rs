//! Builds C firmware for the Cortex-M55.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::firmware::Profile;

/// A configured CMake project.
pub struct Project {
    pub output: PathBuf,
}

impl Project {
    /// Builds all of the project in `source`, which is relative to the repository.
    pub fn build(source: &str, profile: Profile) -> Result<Self> {
        let kind = if profile == Profile::Size { "MinSizeRel" } else { "Release" };
        let project = Self { output: crate::root().join("target/c").join(source).join(kind) };
        quietly(
            Command::new("cmake")
                .arg("-S")
                .arg(crate::root().join(source))
                .arg("-B")
                .arg(&project.output)
                .arg("--toolchain")
                .arg(crate::root().join("examples/c/board/cortex-m55.cmake"))
                .arg(format!("-DCMAKE_BUILD_TYPE={kind}")),
        )?;
        project.build_target("all").map(|()| project)
    }

    /// The error holds what the tools printed.
    pub fn build_target(&self, target: &str) -> Result<()> {
        quietly(Command::new("cmake").arg("--build").arg(&self.output).args(["--target", target]))
    }
}

/// Runs a tool of the C build, and shows its output only if it fails.
pub fn quietly(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output =
        output.with_context(|| format!("cannot start {program}; run `cargo xtask setup`"))?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&printed));
    Ok(())
}
