//! Builds firmware images.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

/// The firmware's AArch64 flags without frame pointers, which only the profiler's example needs.
/// Costs are those of an ordinary build, and no later flag turns frame pointers off again.
const AARCH64_COST_FLAGS: &str = "-Clink-arg=-Timage.ld -Clink-arg=-Tmemory.ld";

/// A family of boards, which decides the Rust target.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    AArch32,
    AArch64,
    CortexM,
}

impl Family {
    fn target(self) -> &'static str {
        match self {
            Self::AArch32 => "armv7a-none-eabi",
            Self::AArch64 => "aarch64-unknown-none",
            Self::CortexM => "thumbv8m.main-none-eabihf",
        }
    }
}

/// A Cargo profile of the firmware workspace.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// Cargo's ordinary release build.
    Release,
    /// The same with `opt-level = "s"`.
    Size,
}

impl Profile {
    fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Size => "size",
        }
    }
}

/// One binary of the firmware workspace.
#[derive(Clone, Copy)]
pub struct Image {
    pub family: Family,
    pub package: &'static str,
    pub binary: &'static str,
    pub profile: Profile,
    pub features: &'static str,
}

impl Image {
    /// Its ordinary release build.
    pub fn new(family: Family, package: &'static str, binary: &'static str) -> Self {
        Self { family, package, binary, profile: Profile::Release, features: "" }
    }

    /// Builds it, and returns the path of its ELF file.
    pub fn build(self) -> Result<PathBuf> {
        self.build_with_library(None)
    }

    /// The same, linked with a static library of C.
    pub fn build_with_library(self, library: Option<&Path>) -> Result<PathBuf> {
        let command = if library.is_some() { "rustc" } else { "build" };
        let Self { family, package, binary, profile, features } = self;
        let target = family.target();
        let libraries = Command::new("rustc")
            .args(["--print", "target-libdir", "--target", target])
            .output()?;
        ensure!(
            Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir(),
            "the Rust target {target} is not installed; run `cargo xtask setup`"
        );

        let is_aarch64_cost = family == Family::AArch64 && package == "target-cost";
        let output = crate::root().join("target/firmware");
        crate::run(
            Command::new(env!("CARGO"))
                .current_dir(crate::root().join("examples/firmware"))
                // These would replace the linker scripts in the firmware's own configuration.
                .env_remove("RUSTFLAGS")
                .env_remove("CARGO_ENCODED_RUSTFLAGS")
                .envs(is_aarch64_cost.then_some(("RUSTFLAGS", AARCH64_COST_FLAGS)))
                .args([command, "--quiet", "--target", target, "--profile", profile.name()])
                .args([
                    "--package",
                    package,
                    "--bin",
                    binary,
                    "--features",
                    features,
                    "--target-dir",
                ])
                .arg(&output)
                .args(
                    library
                        .iter()
                        .flat_map(|it| ["--".into(), format!("-Clink-arg={}", it.display())]),
                ),
        )?;
        Ok(output.join(target).join(profile.name()).join(binary))
    }
}
