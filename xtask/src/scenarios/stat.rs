//! `pmu stat gdb` on a Cortex-M55 whose NPU, PMU and DWT all read as zero.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::record::build_pmu;
use crate::firmware::{Family, Image};
use crate::qemu::{Board, Guest};

pub fn run() -> Result<()> {
    let pmu = build_pmu()?;
    let image = Image::new(Family::CortexM, "cortex-m-firmware", "profile-live").build()?;
    println!("== stat: mps3-an547");
    let (_guest, address) = Guest::start_with_stub(&mut Board::An547.command(&image))?;
    let output = Command::new(pmu)
        .args(["stat", "gdb", &address.to_string(), "--duration", "100ms", "--format", "json"])
        .args(["--npu", "0x48102000", "--cpu", "--dwt"])
        .output()?;
    let report: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("no report: {}", String::from_utf8_lossy(&output.stderr)))?;

    let rows = report["tables"]["totals"]["rows"].as_array().context("there are no totals")?;
    let notes = report["notes"].to_string();
    for (device, name) in
        [("ethos-u", "Ethos-U"), ("armv8.1-m", "Armv8.1-M PMU"), ("dwt", "DWT cycle counter")]
    {
        let own = rows.iter().filter(|row| row["device"] == device);
        let is_unavailable = own.map(|row| &row["total"]["kind"]).eq(["unavailable"]);
        ensure!(
            is_unavailable && notes.contains(&format!("no {name} found")),
            "{device}: {report:#}"
        );
        println!("ok: {device} is unavailable");
    }
    ensure!(output.status.code() == Some(1), "with no count, it ended with {}", output.status);
    Ok(())
}
