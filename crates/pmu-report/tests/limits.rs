//! Text past a limit is refused at once, in a few words.

use std::io::{self, Read};

use pmu_report::input::{Contents, Input, InputError, Options};

fn read(file: impl Read) -> Result<Contents, InputError> {
    Input::open("file", file, &Options::default())?.read_all(|_| {})
}

fn table(titles: impl IntoIterator<Item = String>, row: &str) -> String {
    let titles = Vec::from_iter(titles).join("\t");
    format!("Sample Count\tDelta Time\tTime Stamp\tTime Milliseconds\t{titles}\n{row}\n")
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let (long, one_title) = ("x".repeat(5000), || ["Core 0 cycles".into()]);
    for (file, cause) in [
        (table((0..4097).map(|core| format!("Core {core} cycles")), ""), "more than 4096 PMUs"),
        (table((0..257).map(|pmu| format!("p{pmu} Event 0x1")), ""), "more than 255 PMUs"),
        (table([format!("{long} Event 0x1")], ""), "over 256 bytes"),
        (table(one_title(), &format!("{long}\t0\t\t\t0")), "not the number of a row"),
        (table(one_title(), &format!("0\t{long}\t\t\t0")), "not a time"),
        (table(one_title(), &format!("0\t0\t\t\t{long}")), "not a count"),
    ] {
        let error = read(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.len() < 200, "{error:.200}");
    }
}

#[test]
fn endless_text_is_refused() {
    struct Prose;
    impl Read for Prose {
        fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
            bytes.fill(b'y');
            bytes[0] = b'\n';
            Ok(bytes.len())
        }
    }
    let error = read(io::repeat(b'y')).unwrap_err().to_string();
    assert!(error.contains("line 1: it is longer than"), "{error}");
    let error = read(Prose).unwrap_err().to_string();
    assert!(error.contains("first 256 MiB hold no samples"), "{error}");
}

/// Each colon could end a timestamp. A search from each to the line's start would take minutes.
#[test]
fn a_line_of_colons_is_read_once() {
    let sample = "Cycles: 1 Counter_0: 1 Counter_1: 1 Counter_2: 1 Counter_3: 1\n";
    let file = format!("[1.5] {} {sample}", ":".repeat(500_000));
    assert_eq!(read(file.as_bytes()).unwrap().statistics.samples, 1);
}
