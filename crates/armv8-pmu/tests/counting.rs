//! Finding the PMU, and counting on 32 bits, on pairs and on 64 bits.

mod support;

use armv8_pmu::Count::{AtLeast, Exact, Unavailable};
use armv8_pmu::SystemRegister::{self, Pmcntenset, Pmcr, Pmintenset, Pmovsset, Pmzr};
use armv8_pmu::events::*;
use armv8_pmu::traits::Sampled;
use armv8_pmu::traits::{OverflowTrigger, Unit};
use armv8_pmu::{
    Counter, CounterSet, Error, Event, PmuCounters, PmuEvent, Reason, Support, Version,
};
use pmu_mock::{Action, PmuV3Config, PmuV3Model, PmuVersion};
use support::{CHAINED, NARROW, WIDE, counters, measure, pmevcntr, pmevtyper, probe};

#[test]
fn every_version_is_recognised_and_counts() {
    for (reported, version, bits, pmcr) in [
        (PmuVersion::V3, Version::V3, 32, 0x3061),
        (PmuVersion::V3p1, Version::V3p1, 32, 0x3061),
        (PmuVersion::V3p4, Version::V3p4, 32, 0x3061),
        (PmuVersion::V3p5, Version::V3p5, 64, 0x30E1),
        (PmuVersion::V3p7, Version::V3p7, 64, 0x30E1),
        (PmuVersion::V3p8, Version::V3p8, 64, 0x30E1),
        (PmuVersion::V3p9, Version::V3p9, 64, 0x30E1),
    ] {
        let model = PmuV3Model::new(PmuV3Config::new(reported));
        let mut counters = counters(&model, [CPU_CYCLES, INST_RETIRED]);
        let features = counters.pmu().features();
        assert_eq!((features.version, features.counter_width().bits()), (version, bits));
        assert_eq!(model.writes(), 0);
        let counts = measure(&mut counters, || {
            assert_eq!(model.peek(Pmcr), pmcr);
            model.run(100, &[(INST_RETIRED, 250)]);
        });
        assert_eq!(counts, [Exact(100), Exact(250)]);
    }
}

#[test]
fn each_bit_of_pmceid_stands_for_one_event() {
    for (word, bit) in [0, 1].into_iter().flat_map(|word| (0..64).map(move |bit| (word, bit))) {
        let mut pmceid = [0; 2];
        pmceid[word] = 1 << bit;
        let code = 0x4000 * (bit / 32) + 0x20 * word as u32 + bit % 32;
        let model = PmuV3Model::new(PmuV3Config { pmceid, chain: code == 0x1E, ..WIDE });
        let features = *probe(&model).features();
        for other in (0..0x40).chain(0x4000..0x4040) {
            let expected = if other == code { Support::Yes } else { Support::No };
            assert_eq!(features.supports(Event::raw(other)), expected, "{code:#x}, {other:#x}");
        }
    }
}

#[test]
fn an_undiscoverable_event_reads_zero_only_once_it_has_moved_or_is_assumed() {
    let model = PmuV3Model::v3p5();
    let vendors = Event::raw(0xC0);
    let mut counters = counters(&model, [vendors, L1D_CACHE_RD.assume_supported()]);
    assert_eq!(counters.pmu().features().supports(vendors), Support::Unknown);
    assert_eq!(measure(&mut counters, || ()), [Unavailable(Reason::EventUnconfirmed), Exact(0)]);
    assert_eq!(measure(&mut counters, || model.occur(vendors, 3)), [Exact(3), Exact(0)]);
    assert_eq!(measure(&mut counters, || ()), [Exact(0); 2]);
}

#[test]
fn counters_are_paired_while_all_the_events_fit() {
    let model = PmuV3Model::v3();
    let work = || model.occur(BR_PRED, 3 << 32);
    let mut three = counters(&model, [LD_RETIRED, ST_RETIRED, BR_PRED]);
    assert_eq!(measure(&mut three, work), [0, 0, 3 << 32].map(Exact));
    let codes = [0, 1, 2, 3, 4, 5].map(|index| model.peek(pmevtyper(index)) & 0xFFFF);
    assert_eq!(codes, [0x06, 0x1E, 0x07, 0x1E, 0x12, 0x1E]);

    three.pmu_mut().set_chaining(false);
    assert_eq!(measure(&mut three, work)[2], AtLeast(1 << 32));
    let mut four = counters(&model, [LD_RETIRED, ST_RETIRED, BR_PRED, EXC_TAKEN]);
    assert_eq!(measure(&mut four, work)[2], AtLeast(1 << 32));
}

#[test]
fn the_last_of_15_pairs_counts() {
    let model = PmuV3Model::new(PmuV3Config { counters: 31, ..CHAINED });
    let events: [_; 15] = std::array::from_fn(|index| Event::raw(0x20 + index as u32));
    let counts = measure(&mut counters(&model, events), || model.occur(events[14], 3 << 32));
    assert_eq!((counts[14], model.peek(pmevcntr(29))), (Exact(3 << 32), 0x4000_0003));
}

#[test]
fn a_stated_peak_rate_proves_a_wrap_that_the_default_cannot() {
    let model = PmuV3Model::new(NARROW);
    let work = || model.occur(BR_PRED, 1 << 32);
    assert_eq!(measure(&mut counters(&model, [BR_PRED]), work), [AtLeast(1 << 32)]);
    let stated = BR_PRED.at_most_per_cycle(1);
    assert_eq!(measure(&mut counters(&model, [stated]), work), [Exact(1 << 32)]);
}

#[test]
fn a_wrap_interrupts_on_request_and_a_poll_acknowledges_it() {
    let model = PmuV3Model::new(NARROW);
    let mut counters = counters(&model, [BR_PRED]);
    counters.pmu_mut().set_start_value(u32::MAX - 9);
    for wanted in [false, true] {
        counters.pmu_mut().set_overflow_interrupts(wanted).unwrap();
        counters.begin().unwrap();
        let line = [9, 1].map(|events| {
            model.occur(BR_PRED, events);
            model.interrupt()
        });
        assert_eq!(line, [false, wanted]);
        counters.poll().unwrap();
        assert!(!model.interrupt());
        assert_eq!(counters.end().unwrap()[BR_PRED], Exact(10));
        assert_eq!(model.peek(Pmintenset), 0);
    }
}

#[test]
fn a_software_increment_reaches_the_named_counter() {
    for config in [NARROW, CHAINED, WIDE] {
        let model = PmuV3Model::new(config);
        let mut counters = counters(&model, [BR_PRED, SW_INCR]);
        counters.begin().unwrap();
        for index in [0, 1, 1, 2] {
            counters.pmu_mut().increment(CounterSet::of(Counter::event(index).unwrap())).unwrap();
        }
        assert_eq!(counters.end().unwrap().to_array(), [Exact(0), Exact(2)]);
    }
}

#[test]
fn a_silent_pmu_gives_no_number() {
    let model = PmuV3Model::v3();
    model.apply(Action::Silence);
    assert_eq!(probe(&model).self_test(), Err(Error::Unavailable(Reason::Silent)));
    let counts = measure(&mut counters(&model, [CPU_CYCLES]), || model.advance(100));
    assert_eq!(counts, [Unavailable(Reason::Silent)]);
}

#[test]
fn every_counter_can_be_in_use_beside_cycles() {
    let model = PmuV3Model::new(PmuV3Config { counters: 2, ..WIDE });
    let mut counters = counters(&model, [CPU_CYCLES, LD_RETIRED, BR_PRED]);
    assert_eq!(measure(&mut counters, || model.occur(BR_PRED, 5)), [5, 0, 5].map(Exact));
}

#[test]
fn a_counter_that_is_given_another_event_or_filter_gives_no_number() {
    for change in [1, 1 << 30] {
        let model = PmuV3Model::new(WIDE);
        let work = || model.poke(pmevtyper(0), model.peek(pmevtyper(0)) ^ change);
        let counts = measure(&mut counters(&model, [BR_PRED, LD_RETIRED]), work);
        assert_eq!(counts, [Unavailable(Reason::StateLost); 2]);
    }
}

#[test]
fn a_snapshot_alone_shows_a_reset_that_was_covered_up() {
    let model = PmuV3Model::new(WIDE);
    let mut counters = counters(&model, [BR_PRED]);
    counters.begin().unwrap();
    assert!(!counters.snapshot().unwrap().state_lost());
    model.apply(Action::ResetAndRestore);
    assert!(counters.snapshot().unwrap().state_lost());
}

#[test]
fn giving_the_pmu_back_stops_only_the_counters_that_were_armed() {
    let model = PmuV3Model::new(WIDE);
    model.poke(Pmcr, 1);
    model.poke(Pmcntenset, 0b10);
    let mut pmu = probe(&model);
    pmu.configure(None, &[BR_PRED]).and_then(|()| pmu.arm()).unwrap();
    pmu.configure(None, &[BR_PRED, LD_RETIRED]).and_then(|()| pmu.release()).unwrap();
    assert_eq!(model.peek(Pmcntenset), 0b10);
}

#[test]
fn the_register_api_reaches_what_the_core_has() {
    let model = PmuV3Model::new(PmuV3Config { el2: false, ..PmuV3Config::new(PmuVersion::V3p9) });
    let (mut pmu, cycles) = (probe(&model), SystemRegister::Count(Counter::CYCLES));
    for (register, written, watched, held) in
        [(cycles, 7, cycles, 7), (Pmzr, 1 << 31, cycles, 0), (Pmovsset, 5, Pmovsset, 5)]
    {
        pmu.write_register(register, written).unwrap();
        assert_eq!(model.peek(watched), held);
    }
}

#[test]
fn a_capture_is_told_the_core_and_what_is_counted() {
    let model = PmuV3Model::new(PmuV3Config { midr: 0x410F_D034, mpidr: 0x8000_0102, ..WIDE });
    assert_eq!(probe(&model).identification(), [0x410F_D034, 0x102]);
    let trigger = probe(&model).into_trigger(CPU_CYCLES, Some(Event::raw(0xFFFF))).unwrap();
    assert_eq!(trigger.weighed().unwrap().event.code, 0xFFFF);
    let own = armv8_pmu::cores::cortex_a53::CORE.event(0xE8);
    assert_eq!([BR_PRED, own].map(|event| event.variant()), [0, 0x41D03]);
}

#[test]
fn a_code_has_the_unit_of_its_own_profile() {
    for (code, on_a_profile, on_m_profile) in [
        (0x0200, Unit::Events, Unit::Instructions),
        (0x02CC, Unit::Events, Unit::Cycles),
        (0x4005, Unit::Cycles, Unit::Events),
    ] {
        assert_eq!(Event::raw(code).descriptor().unit, on_a_profile);
        assert_eq!(armv8_pmu::cortex_m::Event::raw(code).descriptor().unit, on_m_profile);
    }
}
