//! Opens our output in the programs that users open it with, which `.ci/setup-checks` installs.

use std::process::Command;

use serde_json::Value;

const CRATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Runs `script` on files with these names and contents, and returns what it saw.
pub fn view(script: &str, files: &[(&str, &[u8])]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(format!("{CRATES}/../target/checks/bin/python"));
    command.arg(format!("{CRATES}/pmu-report/tests/timeline/{script}"));
    for (name, contents) in files {
        let path = folder.path().join(name);
        std::fs::write(&path, contents).unwrap();
        command.arg(path);
    }
    let output = command.output().expect("run .ci/setup-checks first");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
