//! Builds firmware images.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

/// A family of boards, which decides the Rust target.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    AArch64,
    CortexM,
}

impl Family {
    fn target(self) -> &'static str {
        match self {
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

/// Builds one binary of the firmware workspace, and returns the path of its ELF file.
pub fn build(family: Family, package: &str, binary: &str, profile: Profile) -> Result<PathBuf> {
    let target = family.target();
    let libraries =
        Command::new("rustc").args(["--print", "target-libdir", "--target", target]).output()?;
    ensure!(
        Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir(),
        "the Rust target {target} is not installed; run `cargo xtask setup`"
    );

    let output = crate::root().join("target/firmware");
    crate::run(
        Command::new(env!("CARGO"))
            .current_dir(crate::root().join("examples/firmware"))
            // These would replace the linker scripts in the firmware's own configuration.
            .env_remove("RUSTFLAGS")
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .args(["build", "--quiet", "--target", target, "--profile", profile.name()])
            .args(["--package", package, "--bin", binary, "--target-dir"])
            .arg(&output),
    )?;
    Ok(output.join(target).join(profile.name()).join(binary))
}
