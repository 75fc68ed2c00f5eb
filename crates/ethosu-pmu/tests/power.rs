//! Clock, power and reset, and leaving inferences alone.

mod support;

use std::sync::mpsc;

use ethosu_pmu::Count::{AtLeast, Exact, Unavailable};
use ethosu_pmu::events::{CYCLE, MAC_ACTIVE, NPU_ACTIVE};
use ethosu_pmu::{EthosU, PmuCounters, Reason, RegisterAccess};
use pmu_mock::mocks::MockRegisters;
use pmu_mock::{Action, Commands, EthosUModel};
use support::{CDriver, CMD, PRODUCTS, beside, counters, measure};

/// Every write of a self-test and a measurement on a U55, as offset and value.
fn writes_of(beside_driver: bool) -> Vec<(usize, u32)> {
    let model: &EthosUModel = Box::leak(Box::new(EthosUModel::u55()));
    if beside_driver {
        CDriver(model).request_power();
    }
    let (log, writes) = mpsc::channel();
    let mut bus = MockRegisters::new();
    bus.expect_barrier().return_const(());
    bus.expect_read().returning(|offset| model.bus().read(offset));
    bus.expect_write().returning(move |offset, value| {
        log.send((offset, value)).unwrap();
        model.bus().write(offset, value)
    });
    let probe = if beside_driver { EthosU::probe_beside_driver } else { EthosU::probe };
    let mut npu = probe(bus).unwrap();
    npu.self_test().unwrap();
    npu.count([MAC_ACTIVE]).unwrap().measure(|| model.infer(9, &[(MAC_ACTIVE, 5)])).unwrap();
    writes.try_iter().collect()
}

#[test]
fn power_is_held_and_the_pmu_enabled_around_every_other_write() {
    let writes = writes_of(false);
    let measurements: Vec<_> = writes.split_inclusive(|&write| write == (CMD, 0xC)).collect();
    assert_eq!(measurements.len(), 2);
    for writes in measurements {
        let [(CMD, 0), (0x180, 1), between @ .., (0x180, 0), (CMD, 0xC)] = writes else {
            panic!("{writes:x?}");
        };
        assert!(between.iter().all(|&(at, value)| at > 0x180 || at == 0x180 && value & 1 == 1));
    }
}

#[test]
fn beside_the_c_driver_only_pmu_registers_are_written() {
    let writes = writes_of(true);
    assert_eq!(writes[0], (0x180, 1));
    assert!(writes.iter().all(|(offset, _)| (0x180..0x390).contains(offset)), "{writes:x?}");
}

#[test]
fn the_power_bits_are_given_back_as_they_were_found() {
    for found in [0x0, 0x4, 0x8, 0xC] {
        let model = EthosUModel::u55();
        model.poke(CMD, found);
        let mut counters = counters(&model, [CYCLE]);
        measure(&mut counters, || assert_eq!(model.peek(CMD), 0));
        assert_eq!(model.peek(CMD), found);

        // Also when a measurement is begun twice, and abandoned.
        counters.begin().unwrap();
        counters.begin().unwrap();
        drop(counters);
        assert_eq!(model.peek(CMD), found);
        assert!(model.running().is_empty());
    }
}

#[test]
fn an_inference_is_never_started_stopped_reset_or_acknowledged() {
    for (config, _) in PRODUCTS {
        // It ends before, during and after the measurement. Each time CMD reads back its run bit.
        for duration in [0, 50, 1000] {
            let model = EthosUModel::new(config);
            model.start_inference(0x1000, 64, duration);
            let mut counters = counters(&model, [NPU_ACTIVE]);
            counters.pmu_mut().self_test().unwrap();
            counters.calibrate().unwrap();
            measure(&mut counters, || model.advance(100));
            drop(counters);
            assert_eq!(model.commands(), Commands::NONE);
            assert_eq!(model.peek(0x004), if duration == 1000 { 0x1 } else { 0xFFFF_0022 });
        }
    }
}

#[test]
fn the_hooks_measure_each_job_although_every_job_resets_the_npu() {
    for (config, _) in PRODUCTS {
        let model = EthosUModel::new(config);
        let driver = CDriver(&model);
        let mut counters = beside(&model, [CYCLE, NPU_ACTIVE, MAC_ACTIVE]);
        for cycles in [1000, 2000, 3000] {
            driver.request_power();
            counters.begin().unwrap();
            model.advance(40);
            driver.infer(cycles, &[(MAC_ACTIVE, 600)]);
            let counts = counters.end().unwrap();
            driver.release_power();
            assert_eq!(counts.to_array(), [cycles + 40, cycles, 600].map(Exact));
        }
        assert_eq!(model.commands(), Commands { resets: 3, acknowledged: 3, ..Commands::NONE });
    }
}

#[test]
fn a_reset_shows_even_if_the_whole_setup_is_written_again() {
    let model = EthosUModel::u55();
    let counts = measure(&mut counters(&model, [MAC_ACTIVE]), || {
        model.occur(MAC_ACTIVE, 10);
        model.apply(Action::ResetAndRestore);
        model.occur(MAC_ACTIVE, 1000);
    });
    assert_eq!(counts, [Unavailable(Reason::StateLost)]);
}

#[test]
fn letting_the_clock_stop_in_mid_run_gives_a_lower_bound() {
    let model = EthosUModel::u55();
    let counts = measure(&mut counters(&model, [CYCLE]), || {
        model.advance(10);
        model.apply(Action::Gate);
        model.advance(1000);
    });
    assert_eq!(counts, [AtLeast(10)]);
}

#[test]
fn freeing_the_counters_gives_back_the_power_and_the_driver() {
    let model = EthosUModel::u55();
    let found = model.peek(CMD);
    let mut counters = counters(&model, [MAC_ACTIVE]);
    counters.begin().unwrap();
    assert_ne!(model.peek(CMD), found);
    let mut npu = counters.free().unwrap();
    assert!(model.peek(CMD) == found && model.running().is_empty());
    assert_eq!(npu.self_test(), Ok(()));
}
