use pmu_mock::{Action, BusError, Commands, EthosUConfig, EthosUModel};
use pmu_traits::{Counter, RegisterAccess};

use crate::code::Code;
use crate::{counts, write_all};

const IDLE: Code = Code(0x20);
const ACTIVE: Code = Code(0x23);
const MAC_ACTIVE: Code = Code(0x30);
const READ_BEATS: Code = Code(0x82);

/// An NPU that is held awake, and counts cycles and what `types` select.
fn counting(config: EthosUConfig, types: &[u32]) -> EthosUModel {
    let model = EthosUModel::new(config);
    let base = if config.config >> 28 == 2 { 0x1000 } else { 0 };
    write_all(&model, &[(0x008, 0), (base + 0x180, 1), (base + 0x184, u32::MAX)]);
    write_all(&model, &(base + 0x380..).step_by(4).zip(types.iter().copied()).collect::<Vec<_>>());
    model
}

#[test]
fn the_pmu_of_a_u85_is_beyond_the_end_of_a_u55() {
    let (u55, u85) = (EthosUModel::u55(), EthosUModel::u85());
    assert_eq!([0x180, 0x1180].map(|at| u55.bus().read(at)), [Ok(0x2000), Err(BusError::Unmapped)]);
    assert_eq!([0x180, 0x1180].map(|at| u85.bus().read(at)), [Ok(0), Ok(0x4000)]);
}

#[test]
fn writes_are_dropped_until_the_pmu_is_enabled() {
    let model = EthosUModel::u65();
    write_all(&model, &[(0x380, 0x11), (0x180, 1), (0x384, 0x11)]);
    assert_eq!([model.peek(0x380), model.peek(0x384)], [0, 0x11]);
}

#[test]
fn an_idle_npu_loses_its_clock_and_power_when_cmd_permits() {
    for (cmd, pmcr, cycles) in [(0x0, 0x2001, 110), (0x4, 0x2001, 100), (0x8, 0x2000, 0)] {
        let model = counting(EthosUConfig::U55, &[]);
        write_all(&model, &[(0x008, cmd)]);
        model.infer(100, &[(READ_BEATS, 1)]);
        assert_eq!(model.counter(Counter::CYCLES), 100);
        model.advance(10);
        assert_eq!((model.peek(0x180), model.counter(Counter::CYCLES)), (pmcr, cycles));
    }
}

#[test]
fn an_inference_moves_qread_and_ends_by_itself() {
    let model = counting(EthosUConfig::U65, &[ACTIVE.0, IDLE.0]);
    model.start_inference(0x12_3000_0000, 400, 1000);
    model.advance(255);
    assert_eq!([0x004, 0x010, 0x014, 0x018].map(|at| model.peek(at)), [1, 0x3000_0000, 0x12, 100]);
    model.advance(1000);
    assert_eq!([0x004, 0x018].map(|at| model.peek(at)), [0xFFFF_0022, 400]);
    assert_eq!((counts(&model), model.truth(IDLE)), ([1000, 255], Some(255)));
    assert_eq!(model.commands(), Commands::NONE);
}

#[test]
fn writing_back_what_cmd_reads_restarts_the_npu() {
    let model = counting(EthosUConfig::U55, &[]);
    model.infer(10, &[(READ_BEATS, 1)]);
    write_all(&model, &[(0x008, model.peek(0x008) | 2)]);
    assert!(model.is_inferring());
    write_all(&model, &[(0x008, 0x10), (0x00C, 1)]);
    assert_eq!(model.commands(), Commands { started: 1, stopped: 1, acknowledged: 1, resets: 1 });
}

#[test]
fn a_soft_reset_hides_the_registers_and_then_shows_them_wiped() {
    let model = counting(EthosUConfig::U55, &[]);
    write_all(&model, &[(0x00C, 1)]);
    let reads = [0x004, 0x028, 0x004, 0x180].map(|at| model.bus().read(at).unwrap());
    assert_eq!(reads, [8, 0, 0, 0x2000]);
}

#[test]
fn a_non_secure_driver_sees_nothing_of_a_secure_npu() {
    let model = EthosUModel::new(EthosUConfig { secure: false, ..EthosUConfig::U55 });
    assert_eq!(model.bus().read(0x028), Ok(0));
    model.poke(0x024, 0b11);
    assert_eq!(model.bus().read(0x028), Ok(0x1807));
}

#[test]
fn cycles_wrap_at_48_bits_and_the_interrupt_returns_while_the_flag_is_set() {
    let model = counting(EthosUConfig::U55, &[]);
    write_all(&model, &[(0x194, 1 << 31)]);
    model.advance((1 << 50) + (3 << 32) + 7);
    assert_eq!([0x1A0, 0x1A4, 0x18C].map(|at| model.peek(at)), [7, 3, 1 << 31]);
    write_all(&model, &[(0x008, 2)]);
    assert!(model.interrupt());
    write_all(&model, &[(0x190, 1 << 31), (0x008, 2)]);
    assert!(!model.interrupt());
}

#[test]
fn start_and_stop_events_gate_the_cycle_counter() {
    let model = counting(EthosUConfig::U55, &[]);
    write_all(&model, &[(0x1A8, 0x0020_0023)]);
    for _ in 0..2 {
        model.advance(50);
        model.run(100, &[(ACTIVE, 30)]);
    }
    assert_eq!(model.counter(Counter::CYCLES), 60);
}

#[test]
fn an_early_u55_does_not_count_active_cycles() {
    let model = counting(EthosUConfig::EARLY_U55, &[ACTIVE.0, READ_BEATS.0]);
    model.infer(100, &[(READ_BEATS, 7)]);
    assert_eq!((counts(&model), model.truth(ACTIVE)), ([0, 7], Some(100)));
}

#[test]
fn u85_groups_sum_the_ports_that_exist_and_are_not_excluded() {
    let model = counting(EthosUConfig::U85, &[0x82, 0x1082, 0x202, 0x222, 0x8C]);
    model.occur(READ_BEATS, 11);
    model.occur(Code(0x212), 100);
    model.occur(Code(0x222), 100);
    assert_eq!((counts(&model), model.cycles()), ([111, 105, 6, 0, 212], 106));
    assert_eq!(model.truth(READ_BEATS), Some(111));
}

#[test]
fn the_channel_filters_latency_events_and_on_request_bandwidth_events() {
    for (selection, expected) in [(0x002, [1, 7]), (0x402, [1, 3])] {
        let model = counting(EthosUConfig::U55, &[0xA0, READ_BEATS.0]);
        write_all(&model, &[(0x1AC, selection)]);
        for (channel, route, count) in [(2, 0, 1), (2, 1, 2), (1, 0, 4)] {
            model.occur_on_channel(channel, route, Code(0xA0), count);
            model.occur_on_channel(channel, route, READ_BEATS, count);
        }
        assert_eq!(counts(&model), expected);
    }
}

#[test]
fn the_lut_counts_cycles_that_match_its_table() {
    let model = counting(EthosUConfig::U85, &[MAC_ACTIVE.0, READ_BEATS.0]);
    // Only row 1: the first event without the second.
    write_all(&model, &[(0x11B0, 0x0002_0001)]);
    model.run(100, &[(MAC_ACTIVE, 50), (READ_BEATS, 40)]);
    assert_eq!(counts(&model), [30, 40]);
}

#[test]
fn mask_commands_are_obeyed_only_on_request() {
    let model = counting(EthosUConfig::U55, &[MAC_ACTIVE.0]);
    model.mask_command(false);
    model.apply(Action::Burst(1));
    write_all(&model, &[(0x180, 0b1001)]);
    model.apply(Action::Burst(10));
    model.mask_command(true);
    model.apply(Action::Burst(100));
    assert_eq!(counts(&model), [101]);
}
