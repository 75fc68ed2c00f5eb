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
        let Self { family, package, binary, profile, features } = self;
        let target = family.target();
        let libraries = Command::new("rustc")
            .args(["--print", "target-libdir", "--target", target])
            .output()?;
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
                .args([
                    "--package",
                    package,
                    "--bin",
                    binary,
                    "--features",
                    features,
                    "--target-dir",
                ])
                .arg(&output),
        )?;
        Ok(output.join(target).join(profile.name()).join(binary))
    }
}
