//! How fast `pmu monitor file` writes JSON lines. Each line of output is a key and a figure.

#[path = "../tests/monitor/support/npu.rs"]
mod npu;
#[path = "../tests/monitor/support/recorder.rs"]
mod recorder;

use std::process::{Command, Stdio};
use std::time::Instant;

const SAMPLES: u32 = 200_000;
const RUNS: usize = 15;

fn main() {
    report("decode_samples_per_second", &recorder::stream(SAMPLES));
    report("capture_decode_samples_per_second", &npu::record::<4096>(0, SAMPLES as usize, |_| ()));
}

fn report(key: &str, records: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, records).unwrap();
    let mut times: [_; RUNS] = std::array::from_fn(|_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
        command.args(["monitor", "file"]).arg(file.path()).stdout(Stdio::null());
        let began = Instant::now();
        let output = command.output().unwrap();
        let time = began.elapsed();
        let summary = String::from_utf8_lossy(&output.stderr);
        assert!(summary.starts_with(&format!("pmu: {SAMPLES} samples,")), "{summary}");
        time
    });
    times.sort();
    println!("{key} {:.0}", f64::from(SAMPLES) / times[RUNS / 2].as_secs_f64());
}
