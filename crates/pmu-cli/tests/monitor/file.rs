use std::fs::File;

use pmu_capture::Writer;
use pmu_capture::decode::Span;
use pmu_capture::record::EventId;
use pmu_traits::{Count, Coverage, Reason, Unit};
use serde_json::json;

use crate::support::board::{self, RING};
use crate::support::npu::{BEATS, PERIOD};
use crate::support::{Desk, Run, arm_json, npu, recorder};

fn capture(samples: usize) -> Vec<u8> {
    npu::record::<1024>(0, samples, |_| ())
}

fn decode(bytes: impl AsRef<[u8]>) -> Run {
    Desk::new().with("in", bytes).succeed("file in")
}

#[test]
fn a_capture_becomes_samples_a_run_and_a_summary() {
    let run = decode(capture(5));
    let lines = run.lines();
    let types = lines.iter().map(|line| line["type"].as_str().unwrap());
    assert!(types.eq(["sample"; 5].into_iter().chain(["run", "summary"])));

    let (first, second) = (&lines[0], &lines[1]);
    for (key, value) in [
        ("core", json!(0)),
        ("device", json!("ethos-u55")),
        ("simulated", json!(true)),
        ("clock_hz", json!(400_000_000)),
        ("ticks", json!(second["time"].as_u64().unwrap() - first["time"].as_u64().unwrap())),
        ("spans_gap", json!(false)),
    ] {
        assert_eq!(second[key], value, "{key}");
    }
    assert!(second["qread"].is_u64() && second["status"].is_u64());
    assert_eq!(first["counters"][2].get("count"), None);
    let baseline = first["counters"][2]["raw"].as_u64().unwrap();
    let beats = json!({
        "event": "AXI0_RD_DATA_BEAT_RECEIVED", "code": 0x82, "unit": "beats",
        "raw": baseline + BEATS, "kind": "exact", "count": BEATS,
    });
    assert_eq!(second["counters"][2], beats);
    assert_eq!(lines[5]["counters"][1]["count"], 4 * PERIOD);
    assert_eq!(run.stderr, "pmu: 5 samples, 0 lost, 0 torn, 0 damaged\n");
}

#[test]
fn a_span_keeps_its_kinds_of_count_and_its_name_stays_text() {
    let name = "a\"\\\n\x1b[2J\u{9b}\u{202e}é";
    let counts = [
        Count::AtLeast(3),
        Count::Estimated { value: 8, coverage: Coverage::of(1, 4) },
        Count::Unavailable(Reason::StateLost),
    ];
    let event = EventId { code: 0x1234, variant: 0, unit: Unit::Events };
    let span = Span {
        name: name.into(),
        device: "\x07".into(),
        counts: counts.map(|count| (event, count)).into(),
        ..Span::default()
    };
    let mut writer = Writer::new();
    writer.span(&span).unwrap();

    let run = decode(writer.take_bytes());
    assert!(!run.text().contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']));
    let span = &run.lines()[0];
    assert_eq!([&span["type"], &span["name"], &span["device"]], ["span", name, "\x07"]);
    let [bound, estimate, none] = [0, 1, 2].map(|index| &span["counters"][index]);
    assert_eq!([&bound["event"], &bound["kind"]], ["0x1234", "at_least"]);
    assert_eq!([&estimate["count"], &estimate["coverage_ppm"]], [8, 250_000]);
    assert_eq!(none["reason"], Reason::StateLost.to_string());
    assert_eq!(none.get("count"), None);
}

#[test]
fn event_recorder_records_print_as_arms_script_prints_them() {
    assert_eq!(decode(recorder::stream(2000)).text(), arm_json(0..2000));
    assert_eq!(decode(recorder::stream(1)).text(), arm_json(0..1));
}

#[test]
fn an_event_recorder_log_prints_the_same() {
    let entry = |number| {
        let (time, values) = recorder::sample(number);
        [[60 << 16 | 1, time, 0, 48 << 16].as_slice(), values.as_flattened()].concat()
    };
    let log: Vec<u8> = (0..3).flat_map(entry).flat_map(u32::to_le_bytes).collect();
    assert_eq!(decode(log).text(), arm_json(0..3));
}

#[test]
fn standard_input_and_binary_output_change_nothing() {
    for bytes in [capture(300), recorder::stream(300)] {
        let desk = Desk::new().with("in", &bytes);
        assert_eq!(desk.succeed("file in --output-format binary").stdout, bytes);
        let piped = desk.command("file -").stdin(File::open(desk.path("in")).unwrap()).output();
        assert_eq!(Run::from(piped.unwrap()).succeeded().stdout, desk.succeed("file in").stdout);
    }
}

#[test]
fn a_cut_file_yields_its_whole_samples_and_says_that_it_was_cut() {
    let run = decode(&recorder::stream(10)[..9 * 96 + 40]);
    assert_eq!(run.text(), arm_json(0..9));
    assert!(run.last_note().contains("1 torn, 0 damaged, 8 bytes skipped"), "{}", run.stderr);

    let whole = capture(50);
    let run = decode(&whole[..whole.len() - 6]);
    // The cut takes the stop, which is the last sample and its check. Nothing else shows that the
    // target took that sample, so it is torn and not lost. Those before it become estimates.
    let (kept, all) = (run.samples(), decode(&whole).samples());
    assert_eq!((kept.len(), run.summary()["lost_samples"].as_u64()), (49, Some(0)));
    assert_eq!(kept.last().unwrap()["counters"][0]["kind"], "estimated");
    for (kept, whole) in kept.iter().zip(&all) {
        let as_exact = kept.to_string().replace("estimated", "exact");
        assert_eq!(as_exact.replace(r#","coverage_ppm":1000000"#, ""), whole.to_string());
    }
    assert!(run.last_note().contains("1 torn, 0 damaged"), "{}", run.stderr);
}

#[test]
fn damage_costs_only_the_samples_that_it_touches() {
    let mut damaged = capture(50);
    let middle = damaged.len() / 2;
    damaged[middle] ^= 0x10;
    let summary = decode(damaged).summary();
    assert_eq!(["samples", "lost_samples", "damaged"].map(|key| &summary[key]), [49, 1, 1]);

    let mut damaged = recorder::stream(200);
    damaged[..50 * 96].fill(0);
    let run = decode(damaged);
    assert_eq!(run.text(), arm_json(50..200));
    assert!(run.last_note().contains("300 damaged"), "{}", run.stderr);
}

#[test]
fn a_wrong_file_is_refused() {
    let text = "Arm's script would find records in this.\n".repeat(2000).into_bytes();
    for wrong in [text, board::elf(&[RING]), vec![0; 100_000], board::sampled(&[0], 5)] {
        Desk::new().with("in", wrong).refuse("file in", "in is not a capture");
    }
    Desk::new().with("in", "").refuse("file in", "in is empty");
    Desk::new().refuse("file .", "is a directory");
    Desk::new().refuse("file \x1b[2J", r"cannot open \u{1b}[2J");
}

#[test]
fn a_later_version_is_refused() {
    // The ring record that opens a capture. Whichever check is right for version 3 is among these.
    let mut record = capture(2);
    record.truncate(4 * usize::from(record[0]));
    record[12] = 3;
    let sealed = (0..=u16::MAX).find(|check| {
        record[2..4].copy_from_slice(&check.to_le_bytes());
        pmu_capture::decode::is_capture(&record)
    });
    assert!(sealed.is_some());
    let desk = Desk::new().with("in", record);
    desk.refuse("file in", "format version 3");
    desk.refuse("file in --output-format binary", "format version 3");
}

#[cfg(unix)]
#[test]
fn a_stream_is_decoded_as_it_comes_and_ctrl_c_completes_it() {
    use std::io::Write;

    use crate::support::{after_lines, signal};

    for bytes in [capture(3), recorder::stream(3)] {
        let desk = Desk::new();
        let child = desk.command("file -").stdin(std::process::Stdio::piped()).spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(&bytes).unwrap();
        let run = after_lines(child, 3, |child| signal(child, "INT")).succeeded();
        assert_eq!(run.stdout, decode(bytes).stdout);
    }
}
