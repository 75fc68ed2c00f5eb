//! Positions in Arm's C enum.

use ethosu_pmu::{Event, PmuEvent, Ports, Product, events};

#[test]
fn an_events_position_depends_on_the_product() {
    assert_eq!(events::NPU_ACTIVE.ordinal(Product::U55), Some(5));
    assert_eq!(events::NPU_ACTIVE.ordinal(Product::U85), Some(4));
    assert_eq!(Event::from_ordinal(Product::U65, 40), Some(events::AXI0_RD_DATA_BEAT_RECEIVED));
}

#[test]
fn what_the_enum_lacks_has_no_position() {
    let beats = events::SRAM_RD_DATA_BEAT_RECEIVED;
    let window = Event::cycles_between(events::NPU_ACTIVE, events::NPU_IDLE);
    for event in [beats, window, Event::raw(0), Event::raw(u32::MAX)] {
        assert_eq!(event.ordinal(Product::U55), None);
    }
    assert_eq!(beats.excluding(Ports::P1).ordinal(Product::U85), None);
    assert_eq!([0, 74, 1 << 16 | 1].map(|n| Event::from_ordinal(Product::U55, n)), [None; 3]);
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn positions_are_those_of_arms_driver() {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    let table =
        std::fs::read_to_string(format!("{folder}/tables/ethos-u-api-ordinals.csv")).unwrap();
    let theirs: Vec<_> =
        table.lines().skip(1).filter(|row| !row.contains(",0,NO_EVENT,")).collect();
    let mut ours = Vec::new();
    for product in [Product::U55, Product::U65, Product::U85] {
        for event in (1..).map_while(|ordinal| Event::from_ordinal(product, ordinal)) {
            let (ordinal, code) = (event.ordinal(product).unwrap(), event.descriptor().code);
            ours.push(format!("{product:?},{ordinal},{event},{code:#05X}"));
        }
    }
    assert_eq!(ours, theirs);
}
