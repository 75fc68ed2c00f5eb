//! Builds C firmware for the Cortex-M55.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// A configured CMake project.
pub struct Project {
    pub output: PathBuf,
    rust_flags: Option<&'static str>,
}

impl Project {
    /// Builds all of the project in `source`, which is relative to the repository.
    pub fn build(source: &str) -> Result<Self> {
        Self::build_with(source, None)
    }

    /// The same, with flags for the Rust compiler.
    pub fn build_with(source: &str, rust_flags: Option<&'static str>) -> Result<Self> {
        let project = Self { output: crate::root().join("target/c").join(source), rust_flags };
        quietly(
            Command::new("cmake")
                .arg("-S")
                .arg(crate::root().join(source))
                .arg("-B")
                .arg(&project.output)
                .arg("--toolchain")
                .arg(crate::root().join("examples/c/board/cortex-m55.cmake"))
                .arg("-DCMAKE_BUILD_TYPE=Release"),
        )?;
        project.build_target("all").map(|()| project)
    }

    /// The error holds what the tools printed.
    pub fn build_target(&self, target: &str) -> Result<()> {
        let mut command = Command::new("cmake");
        command.envs(self.rust_flags.map(|flags| ("RUSTFLAGS", flags)));
        quietly(command.arg("--build").arg(&self.output).args(["--target", target]))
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
