//! Boots Debian's arm64 kernel on four CPUs, with `pmu`, its peers and `examples/linux-guest`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::qemu::Guest;
use crate::{root, run};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const COMPILER: &str = "aarch64-linux-gnu-gcc";

/// Runs the guest's checks, and prints what they found.
pub fn check() -> Result<()> {
    println!("== linux: cortex-a57, 4 CPUs");
    print!("{}", boot("check")?);
    Ok(())
}

/// Runs the guest's benchmarks, and gives a line with a key and a figure for each.
pub fn bench() -> Result<String> {
    let output = boot("bench")?;
    Ok(output
        .lines()
        .filter_map(|line| line.strip_prefix("figure "))
        .collect::<Vec<_>>()
        .join("\n"))
}

fn boot(task: &str) -> Result<String> {
    let guest = root().join("target/linux-guest");
    let kernel = guest.join("vmlinuz");
    ensure!(kernel.is_file(), "the Linux guest is not installed; run `cargo xtask setup`");
    pack(&guest)?;
    let mut qemu = Command::new("qemu-system-aarch64");
    // PAPI does not know `-cpu max`. Without `sleep`, idle time passes at once.
    qemu.args(["-M", "virt", "-cpu", "cortex-a57", "-smp", "4", "-m", "1G"])
        .args(["-icount", "shift=0,sleep=off", "-nic", "none", "-no-reboot"])
        .args(["-display", "none", "-serial", "stdio", "-kernel"])
        .arg(kernel)
        .arg("-initrd")
        .arg(guest.join("initrd"))
        .args(["-append", &format!("quiet console=ttyAMA0 panic=-1 pmu_guest={task}")]);
    let output = Guest::start(&mut qemu)?.finish()?;
    ensure!(output.contains("guest: passed"), "the guest failed after printing:\n{output}");
    Ok(output)
}

/// Builds our programs into the guest's files, and packs those as its initial RAM disk.
fn pack(guest: &Path) -> Result<()> {
    let (sources, programs) = (root().join("examples/linux-guest"), guest.join("root/bin"));
    run(Command::new(env!("CARGO"))
        .current_dir(root())
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", COMPILER)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .args(["build", "--quiet", "--release", "--target", TARGET, "--no-default-features"])
        // No figure depends on it, and optimising it is much of the build.
        .args(["--config", "profile.release.package.pmu-report.opt-level=0"])
        .args(["--package", "pmu-cli", "--package", "linux-guest", "--target-dir"])
        .arg(guest.join("build")))?;
    for program in ["pmu", "linux-guest"] {
        fs::copy(
            guest.join("build").join(TARGET).join("release").join(program),
            programs.join(program),
        )?;
    }
    fs::copy(sources.join("init"), guest.join("root/init"))?;
    run(Command::new(COMPILER)
        .current_dir(guest)
        .arg(sources.join("papi_read.c"))
        .args(["-O2", "-Wall", "-Wextra", "-Werror", "-I.", "-L.", "-lpapi"])
        .args(["-Wl,--allow-shlib-undefined,-rpath-link=root/lib", "-o", "root/bin/papi_read"]))?;
    run(Command::new("sh")
        .current_dir(guest.join("root"))
        .args(["-c", "find . | cpio --quiet --create --format newc --owner 0:0 >../initrd"]))
}
