//! Runs the commands, and reads their JSON.

use std::process::Command;

use serde_json::Value;

pub use crate::monitor::support::{Desk, Run};

impl Desk {
    /// `pmu` with these arguments.
    pub fn pmu_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
        command.current_dir(self.path("")).args(arguments.split_whitespace());
        command
    }

    pub fn pmu(&self, arguments: &str) -> Run {
        self.pmu_command(arguments).output().unwrap().into()
    }
}

/// A report in JSON.
pub struct Report(pub Value);

impl Report {
    #[track_caller]
    pub fn of(file: impl AsRef<[u8]>, options: &str) -> Self {
        let run = Desk::new().with("in", file).pmu(&format!("report in --format json {options}"));
        Self::from(&run.succeeded())
    }

    pub fn from(run: &Run) -> Self {
        Self(serde_json::from_slice(&run.stdout).unwrap())
    }

    /// The rows of `table` that have all of these texts.
    pub fn rows(&self, table: &str, labels: &[&str]) -> Vec<&Value> {
        let has =
            |row: &Value, label: &str| row.as_object().unwrap().values().any(|own| own == label);
        let rows = self.0["tables"][table]["rows"].as_array().into_iter().flatten();
        rows.filter(|row| labels.iter().all(|label| has(row, label))).collect()
    }

    /// A cell of the one row that has these texts. A count reads as in `estimated 5 0.25`.
    #[track_caller]
    pub fn cell(&self, table: &str, labels: &[&str], column: &str) -> String {
        let rows = self.rows(table, labels);
        assert_eq!(rows.len(), 1, "{labels:?} in {:#}", self.0["tables"][table]);
        let cell = &rows[0][column];
        let parts = match cell.is_object() {
            true => vec![&cell["kind"], &cell["value"], &cell["coverage"]],
            false => vec![cell],
        };
        let parts = parts.into_iter().filter(|part| !part.is_null());
        let text = |part: &Value| part.as_str().map_or(part.to_string(), String::from);
        parts.map(text).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn total(&self, event: &str) -> String {
        self.cell("totals", &[event], "total")
    }

    #[track_caller]
    pub fn metric(&self, labels: &[&str]) -> String {
        self.cell("metrics", labels, "value")
    }

    pub fn says(&self, text: &str) -> bool {
        self.0.to_string().contains(text)
    }
}

/// It must fail with `cause`, and leave an existing output file as it was.
#[track_caller]
pub fn refused(file: impl AsRef<[u8]>, options: &str, cause: &str) {
    let desk = Desk::new().with("in", file).with("out", "kept");
    desk.pmu(&format!("report in -o out {options}")).failed_with(cause);
    assert_eq!(desk.read("out"), b"kept");
}
