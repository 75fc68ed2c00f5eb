//! The C API: a report from a C application, each way to link the hooks, and the manual's code.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::cmake::{Project, quietly};
use crate::firmware::{Family, Image};
use crate::qemu::{Board, Guest};

pub fn run() -> Result<()> {
    let project = Project::build("examples/c")?;
    println!("== c: a C application on a simulated NPU");
    report(&project.output)?;
    println!("== c: weak and strong hooks");
    linking(&project)?;
    println!("== c: the manual");
    manual(&project.output)
}

fn report(output: &Path) -> Result<()> {
    let capture = output.join("capture.pmu");
    // An earlier run's capture must not pass for this one's.
    fs::write(&capture, "")?;
    let mut qemu = Board::An547.command(&output.join("example"));
    let printed = Guest::start(qemu.current_dir(output))?.finish()?;
    let (summary, truth) = printed.split_once("truth ").context("it printed no truth")?;
    print!("{summary}");
    let truth: Vec<u64> = truth.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [inferences, streams, active, beats] = truth[..] else { bail!("unexpected: {truth:?}") };

    let mut pmu = Command::new(super::record::build_pmu()?);
    let report = pmu.args(["report", "--format", "json"]).arg(&capture).output()?;
    ensure!(report.status.success(), "pmu report: {}", String::from_utf8_lossy(&report.stderr));
    let report: Value = serde_json::from_slice(&report.stdout)?;
    ensure!(report["simulated"] == true, "the report is not labelled as simulated");

    let row = |table: &str, event: &str| {
        let mut rows = report["tables"][table]["rows"].as_array().into_iter().flatten();
        rows.find(|row| row["event"] == event).with_context(|| format!("no {event} in {table}"))
    };
    let is_exactly =
        |cell: &Value, figure| cell["kind"] == "exact" && cell["value"] == json!(figure);
    for (event, figure) in [("NPU_ACTIVE", active), ("AXI0_RD_DATA_BEAT_RECEIVED", beats)] {
        let (total, region) = (row("totals", event)?, row("regions", event)?);
        let right = is_exactly(&total["total"], figure) && total["runs"] == streams;
        ensure!(right, "{streams} streams counted {figure}, and the report has {total}");
        let right =
            is_exactly(&region["total"], figure) && is_exactly(&region["calls"], inferences);
        ensure!(right, "{inferences} calls counted {figure}, and the report has {region}");
        println!("ok: {event} is exactly {figure}, in {streams} streams and {inferences} regions");
    }
    let health = &report["tables"]["capture"]["rows"][0];
    let is_whole =
        ["lost_samples", "lost_spans", "torn", "damaged"].iter().all(|key| health[key] == 0);
    // The hooks take two samples of each stream, so the others came from the tick.
    ensure!(is_whole && health["samples"].as_u64() > Some(3 * streams), "unexpected: {health}");
    println!("ok: all {} samples arrived", health["samples"]);
    Ok(())
}

fn linking(project: &Project) -> Result<()> {
    const MEASURED: &str = "Command streams: 2";
    let cases = [
        ("our-hooks", MEASURED, "ours win from a library that follows the driver"),
        ("our-hooks-first", MEASURED, "ours win from a library that comes before the driver"),
        ("own-hooks", MEASURED, "an application's own win from an object file"),
        (
            "own-hooks-in-a-library",
            "its own weak hooks",
            "they lose from a library, and it says so",
        ),
    ];
    for (program, expected, claim) in cases {
        let printed = Board::An547.run(&project.output.join("checks").join(program))?;
        ensure!(printed.contains(expected), "{program} did not print `{expected}`:\n{printed}");
        println!("ok: {claim}");
    }

    let error = project.build_target("both-hooks").err().context("two sets of hooks linked")?;
    ensure!(error.to_string().contains("multiple definition of `ethosu_inference_"), error);
    println!("ok: ours and an application's own together are a link error");

    let driver = project.output.join("libnpu_driver.a");
    let image =
        Image { features: "c-driver", ..Image::new(Family::CortexM, "cortex-m-firmware", "hooks") };
    let printed = Board::An547.run(&image.build_with_library(Some(&driver))?)?;
    ensure!(printed.contains(MEASURED), "the Rust firmware printed:\n{printed}");
    println!("ok: Rust firmware's win over the C driver's");
    Ok(())
}

/// Compiles each block of C and C++ in docs/c.md, after the example's headers.
fn manual(output: &Path) -> Result<()> {
    let page = fs::read_to_string(crate::root().join("docs/c.md"))?;
    let mut compiled = 0;
    for block in page.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').context("a block has no lines")?;
        let standard = match language.trim() {
            "c" => "-std=c99",
            "cpp" => "-std=c++11",
            _ => continue,
        };
        let file = output.join("manual").with_extension(language.trim());
        fs::write(&file, code)?;
        quietly(
            Command::new("arm-none-eabi-gcc")
                .current_dir(crate::root())
                .args([standard, "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"])
                .args(["-Icrates/pmu-c/include", "-include", "examples/c/checks/manual.h"])
                .arg(file),
        )?;
        compiled += 1;
    }
    ensure!(compiled > 0, "docs/c.md has no C");
    println!("ok: its {compiled} blocks of code compile");
    Ok(())
}
