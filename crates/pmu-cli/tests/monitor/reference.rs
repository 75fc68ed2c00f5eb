//! Captures that Arm's recorder wrote, against what Arm's script made of them.

use std::path::PathBuf;

use crate::support::Desk;

fn read(name: &str) -> Vec<u8> {
    let root = std::env::var_os("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    std::fs::read(PathBuf::from(root).join("data/event-recorder").join(name)).unwrap()
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn streams_print_exactly_what_arms_script_prints() {
    for set in ["plain", "mixed"] {
        let stream = read(&format!("{set}/stream.bin"));
        let desk = Desk::new().with("in", &stream);
        assert_eq!(desk.succeed("file in").stdout, read(&format!("{set}/expected.jsonl")));
        assert_eq!(desk.succeed("file in --output-format binary").stdout, stream);
    }
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn dumps_print_the_samples_that_are_still_in_the_ring() {
    for (set, kept) in [("plain", 10), ("mixed", 7)] {
        let expected = String::from_utf8(read(&format!("{set}/expected.jsonl"))).unwrap();
        let lines: Vec<&str> = expected.split_inclusive('\n').collect();
        let desk = Desk::new().with("dump.bin", read(&format!("{set}/dump.bin")));
        let run = desk.succeed("dump dump.bin --base 0x21000000");
        assert_eq!(run.text(), lines[lines.len() - kept..].concat());
    }
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn the_log_of_eventlist_is_read_and_holds_no_sample() {
    let run = Desk::new().with("log", read("eventlist.log")).succeed("file log");
    assert_eq!(run.text(), "");
    assert!(run.last_note().ends_with("0 torn, 0 damaged, 4 other events"), "{}", run.stderr);
}
