//! How long `pmu report` takes, and in how much memory. Each line of output is a key and a figure.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/report/firmware.rs"]
mod firmware;

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const MILLION: usize = 1_000_000;
const RUNS: usize = 3;

/// Each format's key and arguments.
const FORMATS: &[(&str, &[&str])] = &[
    ("summary", &[]),
    ("csv", &["--format", "csv"]),
    ("json", &["--format", "json"]),
    ("html", &["--format", "html"]),
    ("perfetto", &["--format", "perfetto"]),
    ("series", &["--by", "sample"]),
    ("cci_log", &["--format", "cci-log"]),
];

fn main() {
    let npu = firmware::Inferences {
        count: MILLION / 100,
        intervals: 99,
        groups: 3,
        ..Default::default()
    };
    let captures = [npu.record(), firmware::interconnect(MILLION - 1)];
    // Each copy reads as a restart of the target.
    let [npu, cci] = captures.map(|capture| [1, 10].map(|copies| file(&capture, copies)));
    let (mut most_growth, mut most_megabytes) = (0f64, 0f64);
    for (key, arguments) in FORMATS {
        let [million, ten_million] = if *key == "cci_log" { &cci } else { &npu };
        let before = children_ticks();
        let mut times: [_; RUNS] = std::array::from_fn(|_| run(million, arguments).0);
        times.sort();
        let between = children_ticks();
        let (time, (long_time, megabytes)) = (times[RUNS / 2], run(ten_million, arguments));
        println!("report_{key}_ms {}", time.as_millis());
        println!("report_{key}_10m_ms {}", long_time.as_millis());
        // Processor time, as a ratio of two single timings would mostly show the machine's load.
        let growth = (children_ticks() - between) * RUNS as f64 / (between - before);
        most_growth = most_growth.max(growth);
        most_megabytes = most_megabytes.max(megabytes);
    }
    println!("report_10m_time_factor {most_growth:.1}");
    println!("report_10m_peak_megabytes {most_megabytes:.1}");
}

/// A file of `copies` million samples, which the command must find there.
fn file(capture: &[u8], copies: usize) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    (0..copies).for_each(|_| file.write_all(capture).unwrap());
    let json = report(&file, &["--format", "json"]).output().unwrap().stdout;
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(json["tables"]["capture"]["rows"][0]["samples"], copies * MILLION);
    file
}

fn report(file: &NamedTempFile, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
    command.arg("report").arg(file.path()).args(arguments);
    command
}

/// The time that it took, and its peak memory as Linux last showed it.
fn run(file: &NamedTempFile, arguments: &[&str]) -> (Duration, f64) {
    let began = Instant::now();
    let mut child =
        report(file, arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        peak = peak_megabytes(child.id()).or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "pmu report {arguments:?} failed");
    (began.elapsed(), peak.expect("memory is read from Linux's /proc"))
}

fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kibibytes.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// The user and system time of the commands that have ended.
fn children_ticks() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
    after_name.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum()
}
