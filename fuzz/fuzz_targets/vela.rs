//! Vela's debug database, and the layers of an inference that fits it.
#![no_main]

use ethosu_pmu::Product;
use libfuzzer_sys::fuzz_target;
use pmu_capture::event_recorder::Format;
use pmu_fuzz::analysis;
use pmu_fuzz::recorder::{self, Data, Event, Part};
use pmu_report::input::Options;
use pmu_report::layers::{Database, Stream};

fuzz_target!(|xml: &[u8]| {
    let parsed = Database::parse(xml).inspect_err(analysis::check_message).ok();
    if let Ok(text) = str::from_utf8(xml)
        && !text.contains(['\r', '\u{FEFF}'])
    {
        let from_windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        assert_eq!(Database::parse(from_windows.as_bytes()).ok(), parsed);
    }
    let Some(database) = parsed else { return };

    let mut unused = vec![true; database.layers().len()];
    for Stream { operations, .. } in database.streams() {
        assert!(!operations.is_empty() && operations.is_sorted_by(|a, b| a.offset < b.offset));
        operations.iter().for_each(|operation| unused[operation.layer] = false);
    }
    assert!(!unused.contains(&true));

    let samples: Vec<_> = database.streams().iter().flat_map(inference).collect();
    let options = Options { npu: Some(Product::U55), ..Options::default() };
    analysis::check(&recorder::file(Format::Records, &samples), &options, &database).unwrap();
});

/// Samples at the start, in each operation, and at the end.
fn inference(stream: &Stream) -> impl Iterator<Item = Part<'static>> {
    const RUNNING: u32 = 1;
    const END_REACHED: u32 = 1 << 5;
    let running = stream.operations.iter().map(|operation| [operation.offset, RUNNING]);
    let contexts = [[0, 0]].into_iter().chain(running).chain([[stream.bytes(), END_REACHED]]);
    (0..).step_by(1000).zip(contexts).map(|(time, context)| {
        let data =
            Data::Sample { wide: false, cycles: time.into(), context, event: 2, count: time };
        Part::Whole(Event { time, context: 0, data })
    })
}
