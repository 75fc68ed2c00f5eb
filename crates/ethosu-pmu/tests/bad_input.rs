//! Each refusal names the value and the remedy, and writes nothing.

mod support;

use ethosu_pmu::events::*;
use ethosu_pmu::{
    AxiFilter, Channel, Counter, Error, EthosU, Event, Lut, PmuCounters, Ports, Register, Route,
};
use pmu_mock::{Action, BusError, EthosUConfig as Config, EthosUModel};
use support::{Npu, probe};

#[track_caller]
fn assert_refused(
    config: Config,
    call: impl FnOnce(&mut Npu) -> Option<Error<BusError>>,
    [value, remedy]: [&str; 2],
) {
    let model = EthosUModel::new(config);
    let before = model.dump();
    let message = call(&mut probe(&model)).expect("a refusal").to_string();
    assert!(message.contains(value) && message.contains(remedy), "{message}");
    assert_eq!((model.dump(), model.writes()), (before, 0));
}

#[test]
fn unknown_codes() {
    // 0x411 would be CYCLE if it were cut to the register's ten bits.
    for code in [0x0, 0x12, 0x411, u32::MAX] {
        let bad = Event::raw(code);
        for event in [bad, Event::cycles_between(NPU_ACTIVE, bad)] {
            let words = [&format!("{code:#x} is unknown"), "choose one"];
            assert_refused(Config::U55, |npu| npu.count([MAC_ACTIVE, event]).err(), words);
        }
    }
}

#[test]
fn events_of_another_product_revision_or_configuration() {
    for (config, event, name) in [
        (Config::U55, SRAM_RD_DATA_BEAT_RECEIVED, "SRAM_RD_DATA_BEAT_RECEIVED (code 0x82)"),
        (Config::U85, WD_PARSE_ACTIVE, "WD_PARSE_ACTIVE (code 0x54)"),
        (Config::U85, SRAM2_ENABLED_CYCLES, "SRAM2_ENABLED_CYCLES"),
        (Config::U85, EXT1_ENABLED_CYCLES, "EXT1_ENABLED_CYCLES"),
        (Config::U65, Event::raw(0x82).excluding(Ports::P1), "0x82"),
        (Config::EARLY_U55, Event::cycles_between(NPU_ACTIVE, NPU_IDLE), "CYCLES_BETWEEN"),
    ] {
        assert_refused(config, |npu| npu.count([event]).err(), [name, "one that it implements"]);
    }
}

#[test]
fn gated_cycles_with_the_cycle_counter_taken() {
    let events = [CYCLE, Event::cycles_between(NPU_ACTIVE, NPU_IDLE)];
    assert_refused(Config::U55, |npu| npu.count(events).err(), ["CYCLES_BETWEEN", "choose one"]);
}

#[test]
fn a_reserved_start_or_stop_event_unless_assumed() {
    for (start, stop) in [(MAC_STALLED_BY_W, NPU_IDLE), (NPU_ACTIVE, MAC_STALLED_BY_W)] {
        let gated = Event::cycles_between(start, stop);
        assert_refused(Config::U85, |npu| npu.count([gated]).err(), ["0x35", "assume_supported"]);
        assert!(probe(&EthosUModel::u85()).count([gated.assume_supported()]).is_ok());
    }
}

#[test]
fn too_many_events() {
    let five = [NPU_IDLE, NPU_ACTIVE, MAC_ACTIVE, AO_ACTIVE, WD_ACTIVE];
    let words = ["5 event counters are needed and 4", "count fewer"];
    assert_refused(Config::U65, |npu| npu.count(five).err(), words);
}

#[test]
fn settings_that_the_product_lacks() {
    for (config, channel, route, words) in [
        (Config::U55, Channel::CopyIndexReads, Route::Axi0Limit0, ["0xa0", "only a U85"]),
        (Config::U55, Channel::WeightReads, Route::Ext, ["0xa0", "an `Axi` route on a U55"]),
        (Config::U85, Channel::WeightReads, Route::Axi0Limit1, ["0xa0", "by `Sram` or `Ext`"]),
    ] {
        let event = AXI_LATENCY_ANY.filtered(AxiFilter { channel, route });
        assert_refused(config, |npu| npu.count([event]).err(), words);
    }
}

#[test]
fn filters_that_would_count_something_else() {
    let [weights, inputs] = [Channel::WeightReads, Channel::InputReads].map(|channel| {
        move |event: Event| event.filtered(AxiFilter { channel, route: Route::Ext })
    });
    let (reads, writes) = (SRAM_RD_DATA_BEAT_RECEIVED, EXT_WR_DATA_BEAT_WRITTEN);
    assert_ne!(weights(reads), inputs(reads));
    assert_eq!(weights(reads).to_string(), "SRAM_RD_DATA_BEAT_RECEIVED of WeightReads on Ext");
    let between = |start| Event::cycles_between(start, NPU_IDLE);
    for (events, words) in [
        ([weights(reads), writes], ["0x187", "every bus event"]),
        ([weights(reads), inputs(writes)], ["0x187", "one filter"]),
        ([weights(reads), AXI_LATENCY_32], ["0xa1", "every latency event"]),
        ([reads, weights(MAC_ACTIVE)], ["0x30", "no other event"]),
        ([weights(CYCLE), WD_ACTIVE], ["0x11", "take no filter"]),
        ([between(weights(reads)), WD_ACTIVE], ["0x11", "take no filter"]),
        ([between(writes), weights(reads)], ["0x11", "take no filter"]),
        ([between(AXI_LATENCY_32), weights(AXI_LATENCY_ANY)], ["0x11", "take no filter"]),
    ] {
        assert_refused(Config::U85, |npu| npu.count(events).err(), words);
    }
}

#[test]
fn one_event_on_two_inputs_of_a_truth_table() {
    let combined = MAC_ACTIVE.combined(Lut::from_fn(|[_, second, third, _]| second && !third));
    let events = [combined, WD_ACTIVE, WD_ACTIVE];
    assert_refused(Config::U85, |npu| npu.configure(None, &events).err(), ["0x30", "a different"]);
}

#[test]
fn truth_tables_that_would_count_something_else() {
    let combined = MAC_ACTIVE.combined(Lut::from_fn(|[first, _, third, _]| first && !third));
    let (second, reserved) = (WD_ACTIVE, CC_STALLED_ON_BLOCKDEP);
    let [between, both] = [NPU_IDLE, combined].map(|stop| Event::cycles_between(combined, stop));
    for (config, events, words) in [
        (Config::U65, [combined, second, AO_ACTIVE], ["0x30", "only a U85"]),
        (Config::U85, [second, combined, AO_ACTIVE], ["0x30", "`combined` first"]),
        (Config::U85, [combined, second, second], ["0x30", "a different event for each"]),
        (Config::U85, [combined, CYCLE, second], ["0x30", "a different event for each"]),
        (Config::U85, [combined, second, reserved], ["0x30", "`assume_supported` on that"]),
        (Config::U85, [between, second, AO_ACTIVE], ["0x11", "no filter or truth table"]),
        (Config::U85, [both, second, AO_ACTIVE], ["0x11", "no filter or truth table"]),
    ] {
        assert_refused(config, |npu| npu.count(events).err(), words);
    }
    let model = EthosUModel::u85();
    for events in [[combined, reserved, second], [combined, second, reserved.assume_supported()]] {
        assert!(probe(&model).count(events).is_ok());
    }
}

#[test]
fn registers_that_are_absent_or_would_drop_the_write() {
    for (register, words) in [
        (Register::Pmclut, ["0x1b0", "check its product"]),
        (Register::Pmevcntr(Counter::event(4).unwrap()), ["event counter 4", "one of the 4"]),
        (Register::Pmevtyper(Counter::CYCLES), ["the cycle counter", "one of the 4"]),
    ] {
        assert_refused(Config::U55, |npu| npu.read_register(register).err(), words);
        assert_refused(Config::U55, |npu| npu.write_register(register, 1).err(), words);
    }
    let disabled = |npu: &mut Npu| npu.write_register(Register::Pmccntr, 0x77).err();
    assert_refused(Config::U55, disabled, ["0x77", "set bit 0 of PMCR first"]);
}

#[test]
fn an_absent_npu() {
    let non_secure = Config { secure: false, ..Config::U55 };
    let [future, floating] = [0x3000_0118, u32::MAX].map(|config| Config { config, ..Config::U55 });
    for (config, value) in [(non_secure, 0), (future, 0x3000_0118), (floating, u32::MAX)] {
        let model = EthosUModel::new(config);
        let error = EthosU::probe(model.bus()).unwrap_err();
        assert_eq!(error, Error::Absent { device: "Ethos-U", register: "CONFIG", value });
        assert!(error.to_string().contains("security alias"));
        assert_eq!(model.writes(), 0);
    }
}

#[test]
fn a_bus_error() {
    let model = EthosUModel::u55();
    let before = model.dump();
    let mut npu = probe(&model);
    model.apply(Action::FailAlways);
    let message = npu.count([CYCLE]).unwrap().begin().unwrap_err().to_string();
    assert!(message.contains("offset 0x8") && message.contains("is powered"), "{message}");
    assert_eq!(model.dump(), before);
}
