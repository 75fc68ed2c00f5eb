//! `pmu demo`, and the layers of its capture.

use crate::monitor::support::Desk;
use crate::support::Report;

const CAPTURE: &str = "pmu-demo/simulated.pmu";
const DATABASE: &str = "pmu-demo/simulated_debug.xml";

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[test]
fn the_demo_is_labelled_whole_and_finds_its_slow_layer() {
    let desk = Desk::new();
    let summary = desk.pmu("demo").succeeded().stdout;
    assert!(text(&summary).contains("(simulated)") && text(&summary).contains("head/conv"));
    assert!(!text(&summary).contains(">=") && !text(&summary).contains("unavailable"));
    let page = desk.read("pmu-demo/report.html");
    assert!(text(&page).contains("simulated") && text(&page).contains("head/conv"));

    let json = desk.pmu(&format!("report {CAPTURE} --vela {DATABASE} --format json"));
    let report = Report::from(&json.succeeded());
    assert_eq!(report.cell("layers", &["head/conv"], "bound"), "memory");
    assert_eq!(report.cell("layers", &["stem/conv"], "bound"), "compute");

    let csv = desk.pmu(&format!("report {CAPTURE} --vela {DATABASE} --by layer --format csv"));
    let csv = csv.succeeded().stdout;
    let mut reader = csv::Reader::from_reader(csv.as_slice());
    let headers = reader.headers().unwrap().clone();
    let [id, operator, cycles] = ["source_id", "operator", "cycles"]
        .map(|key| headers.iter().position(|header| header == key).unwrap());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let cycles_of = |row: &&csv::StringRecord| row[cycles].parse::<u64>().unwrap();
    let slowest = rows.iter().max_by_key(cycles_of).unwrap();
    assert_eq!((&slowest[id], &slowest[operator]), ("7", "Conv2D"));
    let sum: u64 = rows.iter().map(|row| cycles_of(&row)).sum();
    assert_eq!(report.cell("totals", &["ethos-u55", "CYCLE"], "total"), format!("exact {sum}"));

    let diff = desk.pmu(&format!("diff {CAPTURE} {CAPTURE} --vela {DATABASE} --only layers"));
    assert!(text(&diff.succeeded().stdout).contains("head/conv"));

    let cut = [desk.read(CAPTURE), vec![0; 64]].concat();
    let desk = desk.with("cut", cut);
    let run = desk.pmu(&format!("report cut --vela {DATABASE} --by layer")).succeeded();
    assert!(run.text().contains("add up to >= "), "{}", run.text());

    let other = text(&desk.read(DATABASE)).replace("1776,", "2776,");
    let desk = desk.with("other.xml", other);
    desk.pmu(&format!("report {CAPTURE} --vela other.xml")).failed_with("does not fit");
    desk.pmu(&format!("report {CAPTURE} --by layer")).failed_with("needs --vela");
    desk.pmu(&format!("report {CAPTURE} --vela {CAPTURE}")).failed_with("*_debug.xml");
    desk.pmu(&format!("report {CAPTURE} --vela other.xml -o other.xml")).failed_with("an input");

    assert_eq!(desk.pmu("demo").succeeded().stdout, summary, "it replaces its own files");
}

#[test]
fn the_demo_leaves_other_files_alone() {
    for name in ["report.html", "simulated.pmu", "simulated_debug.xml"] {
        let desk = Desk::new().with(name, "mine");
        desk.pmu("demo --out .").failed_with("is not the demo's");
        assert_eq!(desk.read(name), b"mine");
        assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 1);
    }
}
