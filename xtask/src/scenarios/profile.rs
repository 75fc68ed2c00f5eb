//! Profiles firmware whose shares are known, and holds `pmu report` and pprof to them.

mod live;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::record::build_pmu;
use crate::firmware::{Family, Image};
use crate::qemu::{Board, Guest};

const SHARES: [(&str, f64); 3] =
    [("workload::heavy", 60.0), ("workload::medium", 30.0), ("workload::light", 10.0)];
const TOLERANCE: f64 = 2.0;

/// Each function of the workload, and the only one that calls it.
const CALLERS: [(&str, &str); 4] = [
    ("workload::heavy", "workload::iteration"),
    ("workload::middleman", "workload::iteration"),
    ("workload::medium", "workload::middleman"),
    ("workload::light", "workload::middleman"),
];

const STACKS: &str = "stacks-in-step.pmu";
const CAPTURES: [&str; 4] = ["histogram.pmu", "histogram-in-step.pmu", "hits.pmu", STACKS];

pub fn run() -> Result<()> {
    let pmu = build_pmu()?;
    let other = Image::new(Family::CortexM, "cortex-m-firmware", "profile-live").build()?;
    let runs = [
        (Image::new(Family::CortexM, "cortex-m-firmware", "profile-m"), Board::An547),
        (
            Image::new(Family::AArch64, "aarch64-firmware", "profile-a"),
            Board::Virt { cpu: "cortex-a53", level: 1 },
        ),
    ];
    for (image, board) in runs {
        println!("== profile: {}", image.binary);
        let elf = image.build()?;
        let folder = elf.with_extension("captures");
        // An earlier run's captures must not pass for this one's.
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        print!("{}", Guest::start(board.command(&elf).current_dir(&folder))?.finish()?);

        let report = |capture: &str, elf: &Path, options: &[&str]| {
            let mut command = Command::new(&pmu);
            output(
                command
                    .current_dir(&folder)
                    .args(["report", capture, "--elf"])
                    .arg(elf)
                    .args(options),
            )
        };
        for capture in CAPTURES {
            let json = report(capture, &elf, &["--by", "function", "--format", "json"])?;
            let rows = function_rows(&json)?;
            ensure_shares(capture, &rows)?;
            report(capture, &elf, &["-o", "profile.pprof"])?;
            ensure_pprof_agrees(&folder.join("profile.pprof"), &rows)?;
            ensure_refused(report(capture, &other, &[]), "is not the firmware that was profiled")?;
        }
        println!(
            "ok: pprof shows the same hits in every function, and another ELF file is refused"
        );
        ensure_callers(&report(STACKS, &elf, &["--format", "folded"])?)?;
    }
    println!("== profile: profile-live");
    live::run(&pmu, &other)
}

/// What `command` prints. Its messages are the error if it fails.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output =
        output.with_context(|| format!("cannot run {program}; run `cargo xtask setup`"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn ensure_refused(outcome: Result<String>, cause: &str) -> Result<()> {
    let is_refused = outcome.as_ref().is_err_and(|error| error.to_string().contains(cause));
    ensure!(is_refused, "expected an error with `{cause}`, and got {outcome:?}");
    Ok(())
}

fn function_rows(json: &str) -> Result<Vec<Value>> {
    let mut report: Value = serde_json::from_str(json)?;
    Ok(serde_json::from_value(report["tables"]["functions"]["rows"].take())?)
}

fn hits(rows: &[Value]) -> u64 {
    rows.iter().filter_map(|row| row["self_hits"].as_u64()).sum()
}

fn ensure_shares(what: &str, rows: &[Value]) -> Result<()> {
    let mut shares = Vec::new();
    for (function, truth) in SHARES {
        let row = rows.iter().find(|row| row["name"] == function);
        let share = row.and_then(|row| row["total_share"]["value"].as_f64());
        let share = share.with_context(|| format!("{what} has no share for {function}"))?;
        ensure!(
            (share - truth).abs() <= TOLERANCE,
            "{what}: {function} has {share}%, not {truth}%"
        );
        shares.push(share);
    }
    println!("ok: {what} has {shares:?} percent of {} hits", hits(rows));
    Ok(())
}

fn ensure_callers(folded: &str) -> Result<()> {
    let mut seen = BTreeMap::<_, u64>::new();
    for line in folded.lines() {
        let (stack, hits) = line.rsplit_once(' ').context("a folded line has no number")?;
        let frames: Vec<_> = stack.split(';').collect();
        ensure!(frames[0] == "[task 7]", "it is not in its task: {line}");
        for (function, caller) in CALLERS {
            for pair in frames.windows(2).filter(|pair| pair[1] == function) {
                ensure!(pair[0] == caller, "{caller} calls {function}, unlike in: {line}");
                *seen.entry(function).or_default() += hits.parse::<u64>()?;
            }
        }
    }
    ensure!(seen.len() == CALLERS.len(), "some functions are in no stack: {seen:?}");
    ensure!(folded.contains("workload::heavy;workload::spin "), "an inlined function is missing");
    println!("ok: every caller is right, in these hits: {seen:?}");
    Ok(())
}

fn ensure_pprof_agrees(file: &Path, rows: &[Value]) -> Result<()> {
    let options = ["tool", "pprof", "-top", "-nodefraction=0", "-nodecount=100000"];
    let top = output(Command::new("go").args(options).arg(file))?;
    ensure!(top.contains(&format!("of {} total", hits(rows))), "pprof has another total:\n{top}");
    // Its columns are flat, flat%, sum%, cum, cum% and the name.
    let their_row = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let name = words.get(5..)?.join(" ");
        let name = name.trim_end_matches(" (inline)").trim_end_matches(" (partial-inline)");
        Some((name.to_owned(), words[0].parse::<u64>().ok()?, words[3].parse::<u64>().ok()?))
    };
    let our_row = |row: &Value| {
        let name = row["name"].as_str()?.to_owned();
        Some((name, row["self_hits"].as_u64()?, row["total_hits"].as_u64()?))
    };
    let mut theirs: Vec<_> = top.lines().filter_map(their_row).collect();
    let mut ours: Vec<_> = rows.iter().filter_map(our_row).collect();
    theirs.sort();
    ours.sort();
    ensure!(theirs == ours, "pprof shows {theirs:?}, and pmu {ours:?}");
    Ok(())
}
