//! Ways in which other Ethos-U profilers have gone wrong in public.

mod support;

use ethosu_pmu::Count::{AtLeast, Exact, Unavailable};
use ethosu_pmu::events::*;
use ethosu_pmu::{Count, Counter, Error, Event, PmuCounters, Reason, Shared, Summary};
use pmu_mock::{Action, EthosUConfig, EthosUModel};
use support::{CDriver, CMD, PRODUCTS, beside, counters, measure, probe};

const LOST: Count = Unavailable(Reason::StateLost);

// ML evaluation kit 17b4aee: the first request for power reset a PMU that was already set up.
#[test]
fn set_up_before_power_was_requested() {
    let model = EthosUModel::new(EthosUConfig { saves_power: false, ..EthosUConfig::U55 });
    let counts = measure(&mut beside(&model, [MAC_ACTIVE]), || {
        CDriver(&model).request_power();
        CDriver(&model).infer(100, &[(MAC_ACTIVE, 60)]);
    });
    assert_eq!(counts, [LOST]);
}

// MPS4 lab notes: with CMD at 0xC, settings read back correctly and then vanished.
#[test]
fn settings_vanish_while_cmd_permits_power_off() {
    let model = EthosUModel::u85();
    let work = || {
        model.advance(1024);
        model.infer(100, &[(MAC_ACTIVE, 60)]);
    };
    assert_eq!(model.peek(CMD), 0xC);
    assert_eq!(measure(&mut beside(&model, [MAC_ACTIVE]), work), [LOST]);
    assert_eq!(measure(&mut counters(&model, [MAC_ACTIVE]), work), [Exact(60)]);
}

// MPS4 lab notes: everything read zero after the inference call had returned.
#[test]
fn read_after_the_driver_released_power() {
    let model = EthosUModel::u85();
    let driver = CDriver(&model);
    driver.request_power();
    let counts = measure(&mut beside(&model, [MAC_ACTIVE]), || {
        driver.infer(100, &[(MAC_ACTIVE, 60)]);
        driver.release_power();
    });
    assert_eq!(counts, [LOST]);
}

// MPS4 lab notes: 66 runs of zeros, from writes made while PMCR's enable was off.
#[test]
fn writes_dropped_while_the_pmu_is_disabled() {
    let model = EthosUModel::u85();
    assert_eq!(model.peek(0x1180) & 1, 0);
    let counts = measure(&mut counters(&model, [MAC_ACTIVE]), || model.occur(MAC_ACTIVE, 60));
    assert_eq!(counts, [Exact(60)]);
}

// Core driver 4dc73dc and ef387ea: power-off and soft reset erased counts and settings.
#[test]
fn counts_and_settings_lost_between_jobs() {
    let model = EthosUModel::u55();
    let mut counters = counters(&model, [MAC_ACTIVE]);
    let totals = [Action::PowerLoss, Action::Reset].map(|loss| {
        model.apply(loss);
        measure(&mut counters, || model.infer(100, &[(MAC_ACTIVE, 60)]))[0]
    });
    assert_eq!(totals, [Exact(60); 2]);
}

// Core driver 0a61429: an idle NPU gave up its clock, so the cycle count missed idle time.
#[test]
fn cycle_count_misses_idle_time() {
    let model = EthosUModel::u55();
    model.poke(CMD, 0x4);
    let work = || {
        model.advance(900);
        model.infer::<Event>(100, &[]);
    };
    assert_eq!(measure(&mut counters(&model, [CYCLE]), work), [Exact(1000)]);
    assert_eq!(measure(&mut beside(&model, [CYCLE]), work), [AtLeast(100)]);
}

// ML evaluation kit a0a6aa3: the U55 in Alif's revision A has no NPU_ACTIVE.
#[test]
fn npu_active_is_missing_on_early_silicon() {
    let model = EthosUModel::new(EthosUConfig::EARLY_U55);
    let mut npu = probe(&model);
    assert!(matches!(npu.count([NPU_ACTIVE]), Err(Error::UnsupportedEvent { .. })));
    let work = || model.infer::<Event>(100, &[]);
    let (_, counts) = npu.count_summary().unwrap().measure(work).unwrap();
    assert_eq!(Summary::new(npu.identity(), &counts).active, Exact(100));
}

// Core driver 6a10d3c: a table indexed by position made NPU_ACTIVE count MAC_ACTIVE on the U85.
#[test]
fn u85_event_table_shifted_by_one() {
    let model = EthosUModel::u85();
    measure(&mut counters(&model, [NPU_ACTIVE, SRAM_RD_DATA_BEAT_RECEIVED]), || ());
    assert_eq!([model.peek(0x1380), model.peek(0x1384)], [0x23, 0x82]);
}

// Core driver 1683665: the same fault made AXI1 read beats program a latency event on the U55.
#[test]
fn axi1_read_beats_programmed_a_latency_event() {
    let model = EthosUModel::u55();
    measure(&mut counters(&model, [AXI1_RD_DATA_BEAT_RECEIVED]), || ());
    assert_eq!(model.peek(0x380), 0x182);
}

// Core driver bad5a49: absurd cycle counts.
#[test]
fn cycle_counter_words_swapped() {
    let model = EthosUModel::u55();
    model.poke(0x1A0, 0x89AB_CDEF);
    model.poke(0x1A4, 0x4567);
    assert_eq!(probe(&model).cycles(), Ok(0x4567_89AB_CDEF));
}

// Core driver 0fd65ce: these two calls took hardware codes, and the rest took enum positions.
#[test]
fn start_and_stop_events_numbered_differently() {
    let model = EthosUModel::u55();
    let gated = Event::cycles_between(MAC_ACTIVE, AO_ACTIVE);
    measure(&mut counters(&model, [gated, MAC_ACTIVE, AO_ACTIVE]), || ());
    assert_eq!([0x1A8, 0x380, 0x384].map(|offset| model.peek(offset)), [0x0040_0030, 0x30, 0x40]);
}

// Core driver 77514da: the wrong shadow variable was cleared.
#[test]
fn cycle_reset_did_not_reset() {
    let model = EthosUModel::u55();
    let mut counters = counters(&model, [CYCLE]);
    for cycles in [5 << 32, 7] {
        assert_eq!(measure(&mut counters, || model.advance(cycles)), [Exact(cycles)]);
    }
}

// ML evaluation kit de54e16: the idle count was too high.
#[test]
fn counters_ran_outside_the_inference() {
    let model = EthosUModel::u55();
    CDriver(&model).request_power();
    let mut counters = beside(&model, [NPU_IDLE]);
    for _ in 0..2 {
        model.advance(5000);
        assert_eq!(measure(&mut counters, || model.infer::<Event>(100, &[])), [Exact(0)]);
        assert!(model.running().is_empty());
    }
}

// ML evaluation kit dc8f3c8: bus counts were labelled as cycles.
#[test]
fn beats_shown_as_cycles() {
    let model = EthosUModel::u55();
    let mut counters = counters(&model, [AXI0_WR_DATA_BEAT_WRITTEN, AXI0_WR_DATA_BEAT_STALLED]);
    let text = counters.measure(|| ()).unwrap().1.to_string();
    assert_eq!(text, "AXI0_WR_DATA_BEAT_WRITTEN  0 beats\nAXI0_WR_DATA_BEAT_STALLED  0 cycles");
}

// MPS4 lab notes: read in turn while running, the two differed by 249.
#[test]
fn cycle_event_and_cycle_counter_are_skewed() {
    let model = EthosUModel::u85();
    let mut counters = counters(&model, [CYCLE, NPU_IDLE]);
    model.move_before_every_access(1);
    let [cycles, idle] = measure(&mut counters, || model.advance(1000));
    assert!(cycles.exact() > Some(1000));
    assert_eq!(cycles, idle);
}

// Arm's Linux driver stack e87446c: 32-bit counts were summed into 32 bits.
#[test]
fn totals_did_not_fit_32_bits() {
    let model = EthosUModel::u65();
    let mut counters = counters(&model, [MAC_ACTIVE]);
    counters.begin().unwrap();
    for _ in 0..10 {
        model.occur(MAC_ACTIVE, 1 << 31);
        counters.poll().unwrap();
    }
    assert_eq!(counters.end().unwrap()[MAC_ACTIVE], Exact(5 << 32));
}

// ML evaluation kit 8df12f3: an overflow gave 0, and later a wrapped value.
#[test]
fn overflow_gave_zero_or_a_wrapped_value() {
    let model = EthosUModel::u55();
    let mut counters = counters(&model, [MAC_ACTIVE]);
    let counts = [1 << 32, (2 << 32) + 5]
        .map(|events| measure(&mut counters, || model.occur(MAC_ACTIVE, events))[0]);
    assert_eq!(counts, [Exact(1 << 32), AtLeast((1 << 32) + 5)]);
}

// ExecuTorch pull request 22560: stopping disabled the cycle counter for later measurements.
#[test]
fn cycle_counter_stayed_off_after_the_first_stop() {
    let model = EthosUModel::u85();
    let mut counters = counters(&model, [CYCLE]);
    for _ in 0..3 {
        counters.begin().unwrap();
        model.advance(100);
        assert_eq!(counters.end().unwrap()[CYCLE], Exact(100));
    }
}

// MPS4 lab notes: a tool that knew only the U55's labels dropped every U85 memory count.
#[test]
fn u85_memory_counts_missing() {
    let model = EthosUModel::u85();
    let mut npu = probe(&model);
    let work = || model.occur(EXT_RD_DATA_BEAT_RECEIVED, 9);
    let (_, counts) = npu.count_summary().unwrap().measure(work).unwrap();
    assert_eq!(Summary::new(npu.identity(), &counts).axi1_read.beats, Exact(9));
    assert_eq!(counts[AXI1_RD_DATA_BEAT_RECEIVED], Unavailable(Reason::NotMeasured));
}

// MPS4 lab notes: sections split by the mask command added up to less than the whole.
#[test]
fn counts_lost_where_the_mask_switches() {
    let model = EthosUModel::u85();
    let mut counters = counters(&model, [MAC_ACTIVE]);
    counters.pmu_mut().obey_stream_mask(true);
    let counts = measure(&mut counters, || {
        model.occur(MAC_ACTIVE, 12);
        model.mask_command(true);
        model.occur(MAC_ACTIVE, 500);
    });
    assert_eq!(counts, [AtLeast(500)]);
}

// The core driver reads low then high, so a carry between them adds 2^32.
#[test]
fn torn_cycle_counter_read() {
    for access in 0..3 {
        let model = EthosUModel::u55();
        let mut counters = counters(&model, [CYCLE]);
        counters.begin().unwrap();
        model.set_counter(Counter::CYCLES, 0x1_FFFF_FFFF);
        model.before_access(access, Action::Advance(5));
        let cycles = counters.pmu_mut().cycles().unwrap();
        assert!((0x1_FFFF_FFFF..=0x2_0000_0004).contains(&cycles), "{cycles:#x}");
        assert_eq!(model.cancel(), None);
    }
}

// The core driver's handler takes any interrupt for the end of the job.
#[test]
fn overflow_interrupt_fails_the_inference() {
    for (config, shift) in PRODUCTS {
        let model = EthosUModel::new(config);
        model.poke(shift + 0x194, u32::MAX);
        measure(&mut counters(&model, [MAC_ACTIVE]), || model.occur(MAC_ACTIVE, 1 << 32));
        assert_eq!(model.peek(shift + 0x18C), 0, "the flag was handled");
        assert!(!model.interrupt());
    }
}

// The core driver resets the NPU after a fault, and nothing restores a set-up made at boot.
#[test]
fn pmu_stays_erased_after_an_npu_fault() {
    let model = EthosUModel::u55();
    let shared = Shared::new();
    shared.start(counters(&model, [MAC_ACTIVE])).unwrap();
    let (_, faulted) = shared.measure(|| CDriver(&model).soft_reset()).unwrap();
    let (_, next) = shared.measure(|| model.infer(100, &[(MAC_ACTIVE, 60)])).unwrap();
    assert_eq!([faulted[MAC_ACTIVE], next[MAC_ACTIVE]], [LOST, Exact(60)]);
}

// Linux a737823d3766, on another PMU: a counter wrapped and passed its last value unseen.
#[test]
fn wrap_missed_by_a_late_poll() {
    let model = EthosUModel::u55();
    let mut counters = counters(&model, [MAC_ACTIVE]);
    counters.begin().unwrap();
    for events in [100, (1 << 32) + 5] {
        model.occur(MAC_ACTIVE, events);
        counters.poll().unwrap();
    }
    assert_eq!(counters.end().unwrap()[MAC_ACTIVE], Exact((1 << 32) + 105));
}
