//! The tab-separated file as an input of `pmu report`.

use std::fs;

use tempfile::TempDir;

use crate::{outcome, pmu, totals};

const FILE: &str = "\
Sample Count\tDelta Time\tTime Stamp\tTime Milliseconds\tCore 0 CycleCount\tCore 0 Event 0x08
0\t0.000012\t2016-8-7 9:5:3\t1470560703000.000000\t100\t50
1\t1.000000\t2016-8-7 9:5:4\t1470560704000.000000\t2100\t
2\t1.000000\t2016-8-7 9:5:5\t1470560705000.000000\t4100\t1050
";

fn saved(bytes: impl AsRef<[u8]>) -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("data.csv"), bytes).unwrap();
    directory
}

#[test]
fn it_reads_the_same_however_it_was_saved() {
    let wide = "\u{FEFF}".encode_utf16().chain(FILE.encode_utf16()).flat_map(u16::to_le_bytes);
    let texts = [
        FILE.to_owned(),
        FILE.replace('\n', "\r\n\r\n"),
        FILE.replace('\t', ","),
        FILE.replace('\t', ";").replace('.', ","),
        FILE.to_uppercase(),
        format!("Board 7, warm\n\n{FILE}"),
        FILE.trim_end().to_owned(),
        // A row that a crash cut short is left out.
        format!("{FILE}3\t1.000000\t2016-8-7 9:5:6\t1470560706000.000000\t6100\t20"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([wide.collect()]) {
        let expected = [
            ["pmuv3", "CPU_CYCLES", "4000", "estimated"],
            ["pmuv3", "INST_RETIRED", "1000", "estimated"],
        ];
        assert_eq!(totals(&saved(bytes).path().join("data.csv")), expected);
    }
}

#[test]
fn a_spoilt_file_is_refused_with_its_line() {
    let cases = [
        ("2100", "2.1E+3", "line 3: `2.1E+3` is not a count"),
        ("\t2100\t", "", "line 3: it does not have the 6 cells"),
        ("\n2\t", "\n7\t", "line 4: row 7 follows row 1"),
        ("Event 0x08", "Evnt 8", "line 1: `Core 0 Evnt 8` is not a title"),
    ];
    for (from, to, expected) in cases {
        let directory = saved(FILE.replace(from, to));
        let (status, message) = outcome(&mut pmu(directory.path(), &["report", "data.csv"]));
        assert!(status == 1 && message.contains(expected), "{message}");
    }
}

#[test]
fn a_column_that_starts_late_or_ends_early_is_a_lower_bound_with_no_ratio() {
    let full = FILE.replace("2100\t\n", "2100\t550\n");
    for cell in ["\t50\n", "\t1050\n"] {
        let directory = saved(full.replace(cell, "\t\n"));
        let totals = totals(&directory.path().join("data.csv"));
        assert_eq!(totals[1], ["pmuv3", "INST_RETIRED", "500", "at_least"]);
        let (_, shown) = outcome(&mut pmu(directory.path(), &["report", "data.csv"]));
        let ipc = shown.lines().find(|line| line.contains(" ipc "));
        assert!(ipc.unwrap().contains("unavailable"), "{shown}");
    }
}
