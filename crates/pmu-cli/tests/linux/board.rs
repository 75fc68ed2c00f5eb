//! `pmu record` on two clusters and a CCI, which no emulator has.

#[allow(dead_code)]
#[path = "../../../pmu-linux/tests/linux/sysfs.rs"]
mod sysfs;

use std::path::PathBuf;
use std::{fs, io};

use clap::Parser;
use pmu_cli::record;
use pmu_linux::TimedValue;
use pmu_linux::kernel::{Kernel, Request};
use tempfile::TempDir;

use crate::totals;

/// Between two reads, each event happens 64 times its number. Event 0xC0 never has a counter.
struct Steady;

impl Kernel for Steady {
    /// The reads so far, and the members' numbers.
    type Descriptor = (u64, Vec<u64>);

    fn open(
        &self,
        request: &Request,
        leader: Option<&mut Self::Descriptor>,
    ) -> io::Result<Self::Descriptor> {
        match (request.config[0], leader) {
            (0xC0, Some(_)) => return Err(io::ErrorKind::InvalidInput.into()),
            (number, Some(leader)) => leader.1.push(number),
            _ => {}
        }
        Ok((0, vec![request.config[0]]))
    }

    fn set_enabled(&self, _: &mut Self::Descriptor, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn read(
        &self,
        (reads, members): &mut Self::Descriptor,
        into: &mut Vec<TimedValue>,
    ) -> io::Result<()> {
        *reads += 1;
        let (enabled, running) = (*reads, if members[0] == 0xC0 { 0 } else { *reads });
        into.extend(members.iter().map(|it| TimedValue {
            value: 64 * it * running,
            enabled,
            running,
        }));
        Ok(())
    }
}

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    arguments: record::Arguments,
}

/// Records the first sample and one more, over a file that holds `old`.
fn record(words: &str) -> (anyhow::Result<()>, PathBuf, TempDir) {
    let (system, files) = sysfs::board(&[]);
    let path = files.path().join("out");
    fs::write(&path, "old").unwrap();
    let fixed = ["record", "--duration", "1ms", "-o", path.to_str().unwrap()];
    let line = Line::parse_from(fixed.into_iter().chain(words.split_whitespace()));
    (record::run_on(Steady, system, line.arguments).map(drop), path, files)
}

fn lines(words: &str) -> Vec<String> {
    let (result, path, _files) = record(words);
    result.unwrap();
    fs::read_to_string(path).unwrap().split_terminator('\n').map(String::from).collect()
}

#[test]
fn the_columns_are_datalog_recorders() {
    let lines = lines("3 8 0x8 11 0 0 0 2 0X04 C0 -e armv8_cortex_a72/l1d_cache_refill/,cci/0x6a/");
    let rows: Vec<Vec<_>> = lines.iter().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows.len(), 3);
    assert_eq!(rows[0][..4], ["Sample Count", "Delta Time", "Time Stamp", "Time Milliseconds"]);
    let columns: Vec<_> = (4..rows[0].len()).map(|at| [0, 1, 2].map(|row| rows[row][at])).collect();
    let expected = [
        ["Core 0 CycleCount", "0", "1088"],
        ["Core 0 Event 0x08", "0", "512"],
        ["Core 0 Event 0x08", "0", "512"],
        ["Core 0 Event 0x11", "0", "1088"],
        ["Core 1 CycleCount", "0", "1088"],
        ["Core 4 CycleCount", "0", "1088"],
        ["Core 4 Event 0x04", "0", "256"],
        ["Core 4 Event 0xc0", "0", ""],
        ["Core 4 Event 0x03", "0", "192"],
        ["Core 5 CycleCount", "0", "1088"],
        ["Core 5 Event 0x03", "0", "192"],
        ["CCI_400_r1 Event 0x6a", "0", "6784"],
    ];
    assert_eq!(columns, expected);
    let [number, delta, stamp, milliseconds] = rows[2][..4] else { panic!() };
    assert_eq!((number, rows[1][1], delta.split_once('.').unwrap().1.len()), ("1", "0.000000", 6));
    let fields: Vec<_> = stamp.split(['-', ' ', ':']).collect();
    assert!(
        fields.len() == 6 && fields.iter().all(|it| *it == "0" || !it.starts_with('0')),
        "{stamp}"
    );
    assert!(milliseconds.strip_suffix(".000000").unwrap().parse::<u64>().unwrap() > 1 << 40);
}

#[test]
fn both_formats_feed_the_report() {
    for (format, kind) in [("capture", "exact"), ("tsv", "estimated")] {
        let (result, path, _files) =
            record(&format!("--format {format} 1 c0 -e instructions,cci/0xff/,page-faults"));
        result.unwrap();
        let totals = totals(&path);
        for expected in [
            ["pmuv3 core 0", "0xc0", "", "unavailable"],
            ["pmuv3 core 5", "INST_RETIRED", "512", kind],
            ["pmuv3 core 4", "page-faults", "128", kind],
            ["cci-400-r1", "CYCLES", "16320", kind],
        ] {
            assert!(totals.contains(&expected.map(String::from)), "no {expected:?} in {totals:?}");
        }
    }
}

#[test]
fn the_cci_loggers_lines_have_its_default_events() {
    let lines = lines("--format cci-log");
    let values: Vec<_> =
        lines.iter().map(|it| it.split_once(": bprint: trace_values: ").unwrap().1).collect();
    let sample = "Cycles: 000000ff Counter_0: 00001a80 Counter_1: 000018c0 Counter_2: 00002280 Counter_3: 000020c0";
    assert_eq!(values, ["Counter_0: 6a Counter_1: 63 Counter_2: 8a Counter_3: 83", sample]);
}

#[test]
fn bad_arguments_are_explained_and_the_old_file_is_kept() {
    let too_many: String = (0xC1..0xE1).map(|code| format!(" {code:x}")).collect();
    let cases = [
        ("2 8", "Incorrect number of events specified."),
        ("0x1 8", "Incorrect number of events specified."),
        ("1 8g", "`8g` in CPU 0's group is no event"),
        ("1 10008", "from 0 to 0xffff"),
        ("0 0 1 8", "More cores specified than in the system. There is no CPU 2"),
        ("0 0 0 0 0 0 0", "There is no CPU 6"),
        ("0 0 0 0 1 6", "armv8_cortex_a72 does not count LD_RETIRED"),
        ("-e inst_retierd", "did you mean INST_RETIRED?"),
        ("--format cci-log -e cci/0x6a/,cycles", "one to four CCI events"),
        (&format!("--format capture 32{too_many}"), "a capture holds 31 events"),
        ("-- /no/such/program", "cannot run `/no/such/program`"),
    ];
    for (words, expected) in cases {
        let (result, path, _files) = record(words);
        let message = format!("{:#}", result.unwrap_err());
        assert!(message.contains(expected), "{words}: {message}");
        assert_eq!(fs::read_to_string(path).unwrap(), "old");
    }
}

#[test]
fn the_cci_loggers_zeros_need_an_event_that_occurs() {
    // Event 0 never does.
    assert!(lines("--format cci-log -e cci/0x0/")[1].starts_with("# left out"));
    assert!(lines("--format cci-log -e cci/0x0/,cci/0x6a/")[1].contains("Counter_0: 00000000"));
}
