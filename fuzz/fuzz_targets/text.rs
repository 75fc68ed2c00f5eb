//! The text of cci_pmu_logger and of `pmu record`, on through every format of report.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pmu_fuzz::analysis::{self, DATABASE};
use pmu_report::input::{Input, Options};

/// `Input` reads this much at a time.
const CHUNK_BYTES: usize = 64 << 10;

fuzz_target!(|file: &[u8]| {
    let cci_events = file.len().is_multiple_of(3).then_some([0x63, 0x6A, 0x83, 0x8A]);
    let options = Options { cci_events, ..Options::default() };
    analysis::check(file, &options, &DATABASE);

    let Ok(text) = str::from_utf8(file) else { return };
    let is_plain = !text.contains(|it: char| it == '\u{FEFF}' || it < ' ' && !"\t\n".contains(it));
    let Some((first_line, rest)) = text.split_once('\n').filter(|_| is_plain) else { return };
    let saved_otherwise = match file.len() % 17 {
        0..4 => text.replace('\n', "\r\n").into_bytes(),
        4..8 => text.replace('\n', "\r").into_bytes(),
        8..12 => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        12 => {
            // A blank line moves the end of a chunk into the rest.
            let blank = " ".repeat((CHUNK_BYTES - rest.len() / 2).saturating_sub(first_line.len()));
            format!("{first_line}\n{blank}\n{rest}").replace('\n', "\r\n").into_bytes()
        }
        _ => return,
    };
    // The format is told from the start of a file, which these changes move.
    let Ok(input) = Input::open("file", file, &options) else { return };
    let options = Options { format: Some(input.format()), ..options };
    assert!(read(file, &options) == read(&saved_otherwise, &options));
});

fn read(file: &[u8], options: &Options) -> Option<impl PartialEq + use<>> {
    let mut counts = Vec::new();
    let contents = Input::open("file", file, options).ok()?.read_all(|item| {
        if let pmu_capture::decode::Item::Run(run) = item {
            counts.push((run.source.clone(), run.start, run.end, run.totals.to_vec()));
        }
    });
    Some((contents.ok()?, counts))
}
