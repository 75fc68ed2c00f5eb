//! `pmu profile`, against memory that holds a histogram. `cargo xtask qemu profile` has real ones.

use pmu_profile::histogram_layout as layout;

use crate::hits::histogram;
use crate::monitor::support::stub::{acknowledged, plain_reply_at, scripted};
use crate::program::{HISTOGRAM, Program};
use crate::support::{Desk, Report, Run};

/// Runs the command on `words`, and leaves in them what it wrote.
fn profile(words: &mut [u32], arguments: &str) -> Run {
    let memory: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let program = Program { histogram_bytes: memory.len() as u64, ..Program::default() };
    let place = |digits: &str| usize::from_str_radix(digits, 16).unwrap();
    let stub = scripted(move |command| {
        let written = command.starts_with('M').then(|| "OK".into());
        acknowledged(written.or_else(|| plain_reply_at(HISTOGRAM, &memory, command)))
    });
    let desk = Desk::new().with("elf", program.elf());
    let run = desk.pmu(&format!("profile gdb {} elf {arguments}", stub.address));
    for write in stub.finish().iter().filter_map(|command| command.strip_prefix('M')) {
        let [at, _, data] = write.split([',', ':']).collect::<Vec<_>>()[..] else { panic!() };
        let own = &mut words[(place(at) - HISTOGRAM as usize) / 4..];
        for (word, bytes) in own.iter_mut().zip(hex::decode(data).unwrap().as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
    }
    run
}

#[test]
fn a_map_with_wide_addresses_is_uploaded_and_read_back() {
    let mut words = histogram(4, 4, 2);
    profile(&mut words, "start --only main --only leaf").succeeded();
    let (addresses, totals) = words[layout::ADDRESSES..].split_at_mut(12);
    assert_eq!(addresses, [0x100, 0, 0x140, 0, 0x100, 0, 0x110, 0, 0x130, 0, u32::MAX, u32::MAX]);
    totals.copy_from_slice(&[1, 0, 2, 0, 3, 1, 0, 0]);
    (words[layout::HITS], words[layout::OUTSIDE]) = (10, 4);

    let report = Report::from(&profile(&mut words, "read --format json").succeeded());
    let hits = ["main", "[outside the map]", "dsp::leaf(short const*, int)"]
        .map(|name| report.cell("functions", &[name], "self_hits"));
    assert_eq!(hits, ["1", "6", "4294967299"]);
    assert_eq!(words[layout::PAUSED], 0);
}

#[test]
fn buckets_are_spread_over_the_functions() {
    let mut words = histogram(3, 0, 1);
    profile(&mut words, "start").succeeded();
    assert_eq!([words[layout::RANGES], words[layout::SHIFT]], [3, 5]);
    assert_eq!(words[layout::ADDRESSES..][..2], [0x100, 0x150]);
}

#[test]
fn a_refusal_gives_the_reason_and_writes_nothing() {
    let mut words = histogram(4, 4, 1);
    profile(&mut words, "start").failed_with("the map has 5 ranges and the histogram holds 4");
    profile(&mut words, "read").failed_with("was reset");
    assert_eq!(words, histogram(4, 4, 1));
    words[layout::CAPACITY] = u32::MAX;
    profile(&mut words, "start").failed_with("not of the size");
    profile(&mut [0; 48], "run --duration 50ms").failed_with("has not started a profiler");
}
