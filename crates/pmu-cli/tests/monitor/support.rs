//! Runs the command in a directory of its own, and makes its inputs.

pub mod board;
pub mod npu;
pub mod recorder;
pub mod stub;

use std::path::PathBuf;
#[cfg(unix)]
use std::process::Child;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const PRECIOUS: &str = "an earlier capture";

pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
        command.current_dir(&self.0).arg("monitor").args(arguments.split_whitespace());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> Run {
        self.run(arguments).succeeded()
    }

    /// It must fail with one line that has `cause`, and leave an existing output file as it was.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, cause: &str) {
        std::fs::write(self.path("precious"), PRECIOUS).unwrap();
        self.run(&format!("{arguments} -o precious")).failed_with(cause);
        assert_eq!(self.read("precious"), PRECIOUS.as_bytes());
    }
}

/// A command that has ended.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self { code: status.code(), stdout, stderr: String::from_utf8(stderr).unwrap() }
    }
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn failed_with(self, cause: &str) -> Self {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        let last = self.last_note();
        assert!(last.starts_with("pmu: error: ") && last.contains(cause), "{}", self.stderr);
        assert!(self.stderr.lines().all(|line| line.starts_with("pmu: ")), "{}", self.stderr);
        self
    }

    pub fn last_note(&self) -> &str {
        self.stderr.lines().last().unwrap_or_default()
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn samples(&self) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["type"] == "sample").collect()
    }

    #[track_caller]
    pub fn summary(&self) -> Value {
        let last = self.lines().pop().unwrap();
        assert_eq!(last["type"], "summary");
        last
    }
}

/// Waits for `lines` lines of output, does `then`, and waits for the command to end.
#[cfg(unix)]
pub fn after_lines(mut child: Child, lines: usize, then: impl FnOnce(&Child)) -> Run {
    use std::io::{BufRead, BufReader, Read};

    // Waiting would close it, and so end a command that reads it.
    let _stdin = child.stdin.take();
    let (mut output, mut stdout) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
    for _ in 0..lines {
        output.read_until(b'\n', &mut stdout).unwrap();
    }
    then(&child);
    output.read_to_end(&mut stdout).unwrap();
    Run { stdout, ..child.wait_with_output().unwrap().into() }
}

#[cfg(unix)]
pub fn signal(child: &Child, name: &str) {
    let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status();
    assert!(sent.unwrap().success());
}

/// What ethosu_monitor.py prints for these samples of [`recorder::stream`].
pub fn arm_json(numbers: std::ops::Range<u32>) -> String {
    let line = |number| {
        let (time, [[low, high], [qread, status], pairs @ ..]) = recorder::sample(number);
        let cycles = u64::from(high) << 32 | u64::from(low);
        let [events, counts] =
            [0, 1].map(|half| pairs.map(|pair| pair[half].to_string()).join(", "));
        format!(
            "{{ \"timestamp\": {time}, \"qread\": {qread}, \"status\": {status}, \"cycleCount\": \
             {cycles}, \"eventConfig\": [ {events} ], \"eventCount\": [ {counts} ] }}\n"
        )
    };
    numbers.map(line).collect()
}
