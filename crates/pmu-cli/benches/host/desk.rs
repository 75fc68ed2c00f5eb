//! Runs `pmu` in a folder of inputs, and says what that took.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use tempfile::TempDir;

pub struct Desk(TempDir);

/// What one run took.
#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time, which a busy machine does not stretch.
    pub time: Duration,
    /// The peak as Linux last showed it, if the run was long enough to be seen.
    pub megabytes: Option<f64>,
}

impl Desk {
    pub fn new() -> Self {
        let keep = std::env::var_os("PMU_BENCH_KEEP").is_some();
        Self(tempfile::Builder::new().prefix("pmu-bench").disable_cleanup(keep).tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.put_copies(name, contents.as_ref(), 1);
    }

    pub fn put_copies(&self, name: &str, contents: &[u8], copies: usize) {
        let mut file = File::create(self.path(name)).unwrap();
        (0..copies).for_each(|_| file.write_all(contents).unwrap());
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    /// Checks that the command says `text`, so that what is timed is known to do its work.
    pub fn expect(&self, arguments: &str, text: &str) {
        let output = self.command(arguments).output().unwrap();
        let said = [output.stdout, output.stderr].concat();
        let end = String::from_utf8_lossy(&said[said.len().saturating_sub(2000)..]);
        let has_text = String::from_utf8_lossy(&said).contains(text);
        assert!(output.status.success() && has_text, "pmu {arguments} lacks `{text}`: {end}");
    }

    /// One run, with its output thrown away.
    pub fn run(&self, arguments: &str) -> Cost {
        let mut command = self.command(arguments);
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let before = children_time();
        let child = command.spawn().unwrap();
        let process = child.id();
        let watcher = std::thread::spawn(move || {
            let peaks = std::iter::from_fn(|| peak_megabytes(process));
            peaks.inspect(|_| std::thread::sleep(Duration::from_millis(2))).last()
        });
        let output = child.wait_with_output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "pmu {arguments} failed: {errors}");
        Cost { time: children_time() - before, megabytes: watcher.join().unwrap() }
    }

    /// The run with the median time.
    pub fn median(&self, runs: usize, arguments: &str) -> Cost {
        let mut costs: Vec<_> = (0..runs).map(|_| self.run(arguments)).collect();
        costs.sort_by_key(|cost| cost.time);
        costs[runs / 2]
    }

    /// Prints the median of three runs as `KEY_ms`.
    pub fn time(&self, key: &str, arguments: &str) -> Cost {
        let cost = self.median(3, arguments);
        print_time(key, cost.time);
        cost
    }
}

pub fn print_time(key: &str, time: Duration) {
    println!("{key}_ms {:.1}", time.as_secs_f64() * 1e3);
}

/// Prints the highest peak among `costs` as `KEY_peak_megabytes`.
pub fn print_peak(key: &str, costs: impl IntoIterator<Item = Cost>) {
    let peak = costs.into_iter().filter_map(|cost| cost.megabytes).reduce(f64::max);
    println!("{key}_peak_megabytes {:.1}", peak.expect("memory is read from Linux's /proc"));
}

/// `None` once the process has ended.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kibibytes.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// The user and system time of the commands that have ended.
fn children_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}
