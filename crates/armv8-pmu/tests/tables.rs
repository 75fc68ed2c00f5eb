//! Events against a table made from Arm's data.

use std::collections::HashSet;

use armv8_pmu::{Event, PmuEvent, events};

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn the_common_events_are_exactly_arms() {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    let table = csv::Reader::from_path(format!("{folder}/tables/pmuv3-common-events.csv"));
    let theirs: Vec<(u32, String)> = table.unwrap().deserialize().map(Result::unwrap).collect();

    let describe = |event: Event| (event.descriptor().code, event.to_string());
    assert_eq!(events::ALL.iter().copied().map(describe).collect::<Vec<_>>(), theirs);
    let named = (0..=0xFFFF).map(Event::raw).filter(|event| event.descriptor().name.is_some());
    assert_eq!(named.map(describe).collect::<Vec<_>>(), theirs);
    assert_eq!(theirs.iter().map(|(_, name)| name).collect::<HashSet<_>>().len(), theirs.len());
}
