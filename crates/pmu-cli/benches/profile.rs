//! How long `pmu report --by function` takes for a million hits, spread evenly over all the code of
//! the ELF file that PMU_BENCH_ELF names. Each line of output is a key and a figure.

#[path = "../tests/report/hits.rs"]
mod hits;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use pmu_capture::record::HitRecord;

const HITS: usize = 1_000_000;
const LEAST_ELF_BYTES: u64 = 20_000_000;
const CALL_SITES: usize = 10_000;
const RUNS: usize = 3;

fn main() {
    let elf = std::env::var_os("PMU_BENCH_ELF").expect("`cargo xtask bench` sets PMU_BENCH_ELF");
    let elf = Path::new(&elf);
    let bytes = elf.metadata().unwrap().len();
    assert!(bytes >= LEAST_ELF_BYTES, "{} has only {bytes} bytes", elf.display());
    let symbols = pmu_cli::report::read_symbols(elf).unwrap();
    let code: Vec<_> = symbols.functions().iter().flat_map(|own| own.addresses.clone()).collect();

    let mut random = fastrand::Rng::with_seed(1);
    let mut any = |addresses: &[u64]| addresses[random.usize(..addresses.len())];
    let call_sites: Vec<_> = (0..CALL_SITES).map(|_| any(&code)).collect();
    for (key, depth) in [("report_profile_ms", 0), ("report_profile_stacks_ms", 4)] {
        let hits = (0..HITS).map(|_| {
            let frames: Vec<_> = (0..depth).map(|_| any(&call_sites)).collect();
            let link = frames.first().copied();
            (HitRecord { address: any(&code), link, ..HitRecord::default() }, frames)
        });
        report(key, &hits::capture(&hits::TIMER, hits), elf);
    }
}

fn report(key: &str, capture: &[u8], elf: &Path) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, capture).unwrap();
    let mut times: [_; RUNS] = std::array::from_fn(|_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pmu"));
        command.arg("report").arg(file.path()).args(["--by", "function", "--elf"]).arg(elf);
        let began = Instant::now();
        let output = command.output().unwrap();
        let time = began.elapsed();
        let table = String::from_utf8_lossy(&output.stdout);
        assert!(table.contains("1,000,000 hits"), "{}", String::from_utf8_lossy(&output.stderr));
        time
    });
    times.sort();
    println!("{key} {}", times[RUNS / 2].as_millis());
}
