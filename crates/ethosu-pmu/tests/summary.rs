//! The preset.

mod support;

use ethosu_pmu::Count::{AtLeast, Exact, Unavailable};
use ethosu_pmu::{Event, Reason, Summary, Traffic};
use pmu_mock::{EthosUConfig, EthosUModel};
use support::probe;

/// 100 idle cycles, then an inference with reads and writes on the first and the second port.
fn summarise(config: EthosUConfig, active: u64, beats: [u64; 4]) -> Summary {
    let model = EthosUModel::new(config);
    let mut npu = probe(&model);
    let traffic: Vec<_> =
        [0x82, 0x87, 0x182, 0x187].map(Event::raw).into_iter().zip(beats).collect();
    let work = || {
        model.advance(100);
        model.infer(active, &traffic);
    };
    let (_, counts) = npu.count_summary().unwrap().measure(work).unwrap();
    Summary::new(npu.identity(), &counts)
}

#[test]
fn every_product_reports_cycles_beats_and_bytes() {
    for (config, beat_bytes, second_write) in [
        (EthosUConfig::U55, 8, None),
        (EthosUConfig::EARLY_U55, 8, None),
        (EthosUConfig::U65, 16, None),
        (EthosUConfig::U85, 16, Some(4)),
    ] {
        let summary = summarise(config, 900, [1, 2, 3, 4]);
        let traffic = |beats| Traffic { beats: Exact(beats), bytes: Exact(beats * beat_bytes) };
        assert_eq!([summary.total, summary.active, summary.idle], [1000, 900, 100].map(Exact));
        let ports = [summary.axi0_read, summary.axi0_write, summary.axi1_read];
        assert_eq!(
            (ports, summary.axi1_write),
            ([1, 2, 3].map(traffic), second_write.map(traffic))
        );
    }
}

#[test]
fn one_wrap_gives_the_true_count() {
    for config in [EthosUConfig::U55, EthosUConfig::EARLY_U55, EthosUConfig::U85] {
        let summary = summarise(config, 5_000_000_000, [0, 0, 4_500_000_000, 0]);
        assert_eq!([summary.active, summary.idle], [Exact(5_000_000_000), Exact(100)]);
        assert_eq!(summary.axi1_read.beats, Exact(4_500_000_000));
    }
}

#[test]
fn two_wraps_give_marked_lower_bounds() {
    let summary = summarise(EthosUConfig::U55, 2 << 32, [2 << 32, 5, 0, 0]);
    assert_eq!(summary.total, Exact((2 << 32) + 100));
    assert_eq!([summary.active, summary.idle], [AtLeast(1 << 32), Unavailable(Reason::NoBound)]);
    assert_eq!(summary.axi0_read, Traffic { beats: AtLeast(1 << 32), bytes: AtLeast(8 << 32) });
    assert_eq!(summary.axi0_write.beats, Exact(5));
}

#[test]
fn a_sum_of_four_ports_may_wrap_twice_in_2_to_the_31_cycles() {
    let summary = summarise(EthosUConfig::U85_2048, 1 << 31, [2 << 32, 0, 0, 0]);
    assert_eq!(summary.axi0_read.beats, AtLeast(1 << 32));
}

#[test]
fn it_prints_the_products_own_port_names() {
    let expected = "\
total       1000 cycles
active       900 cycles
idle         100 cycles
AXI0 read      1 beats
AXI0 read      8 bytes
AXI0 write     2 beats
AXI0 write    16 bytes
AXI1 read      3 beats
AXI1 read     24 bytes";
    assert_eq!(summarise(EthosUConfig::U55, 900, [1, 2, 3, 4]).to_string(), expected);
    let u85 = summarise(EthosUConfig::U85, 900, [1, 2, 3, 4]).to_string();
    assert!(u85.contains("SRAM read") && u85.ends_with("EXT write     64 bytes"), "{u85}");
}
