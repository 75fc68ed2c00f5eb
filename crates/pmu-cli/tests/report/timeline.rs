//! The `html` and `perfetto` formats. `pmu-report` tests their content in detail.

#[path = "../../../pmu-report/tests/timeline/viewer.rs"]
mod viewer;

use serde_json::json;

use crate::firmware::{Inferences, interconnect};
use crate::support::{Desk, refused};

#[test]
fn an_extension_chooses_the_format_and_ports_have_their_names() {
    let desk = Desk::new().with("in", interconnect(5));
    for (format, file) in [("html", "out.html"), ("perfetto", "out.pftrace")] {
        desk.pmu(&format!("report in --port S3=big -o {file}")).succeeded();
        let named = desk.pmu(&format!("report in --port S3=big --format {format}")).succeeded();
        assert!(desk.read(file) == named.stdout);
        assert!(String::from_utf8_lossy(&named.stdout).contains("big (S3) SI_RRQ"));
    }
    refused(interconnect(5), "--format perfetto --by event", "--by does not apply");
}

#[test]
#[ignore = "needs Chromium; .ci/run runs it"]
fn the_page_of_the_demo_shows_the_numbers_of_its_json() {
    let desk = Desk::new();
    desk.pmu("demo --out .").succeeded();
    let options = "--vela simulated_debug.xml --elf simulated.elf --port S3=cpu --port S1=camera";
    let report =
        desk.pmu(&format!("report ./simulated.pmu --format json {options}")).succeeded().stdout;
    let files = [("report.html", &desk.read("report.html")[..]), ("report.json", &report)];
    let seen = viewer::view("drive_page.py", &files);
    assert_eq!(seen["families"], json!(["Code", "CPU", "NPU", "Interconnect"]));
}

#[test]
#[ignore = "needs Perfetto's schema; .ci/run runs it"]
fn a_trace_holds_the_inferences_and_rates_of_the_firmware() {
    let desk = Desk::new().with("in", Inferences::default().record());
    let trace = desk.pmu("report in --format perfetto").succeeded().stdout;
    let tracks = viewer::view("read_trace.py", &[("trace", &trace)]);
    let npu = |name: &str| &tracks[format!("Core 0 (simulated) / ethos-u55 (source 0) / {name}")];
    let inferences = npu("Inferences").as_array().unwrap();
    let macs: Vec<_> = inferences.iter().map(|slice| &slice[4]["MAC_ACTIVE"]).collect();
    assert_eq!(macs, [&json!(5000); 6]);
    assert_eq!(npu("MAC_ACTIVE")["values"][0], json!([inferences[0][2], 50_000_000]));
}
