//! `pmu record` and `pmu stat`: on a simulated board, and as they are run on this host.

mod board;
mod columns;
#[cfg(target_os = "linux")]
mod host;

use std::path::Path;
use std::process::{Command, Output};

fn pmu(directory: &Path, words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
    command.current_dir(directory).args(words);
    command
}

/// Its status, and what it wrote on both outputs.
fn outcome(command: &mut Command) -> (i32, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

/// The device, event, total and kind of each row of a file's totals.
fn totals(file: &Path) -> Vec<[String; 4]> {
    let words = ["report", file.to_str().unwrap(), "--by", "event", "--format", "csv"];
    let output = pmu(Path::new("."), &words).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let rows = csv::Reader::from_reader(&output.stdout[..]).into_deserialize();
    let cells = |row: std::collections::BTreeMap<String, String>| {
        ["device", "event", "total", "total_kind"].map(|title| row[title].clone())
    };
    rows.map(|row| cells(row.unwrap())).collect()
}
