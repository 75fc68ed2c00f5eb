//! Ways in which other PMUv3 drivers have gone wrong in public.

mod support;

use std::sync::mpsc;

use armv8_pmu::Count::{AtLeast, Exact, Unavailable};
use armv8_pmu::SystemRegister::{
    MdcrEl2, Pmcntenclr, Pmcntenset, Pmcr, Pmintenclr, Pmintenset, Pmovsclr, Pmovsset, Pmselr,
    Pmuserenr, Type,
};
use armv8_pmu::events::{BR_PRED, CPU_CYCLES, INST_RETIRED, STALL_BACKEND};
use armv8_pmu::traits::OverflowTrigger;
use armv8_pmu::{
    Barrier, Counter, Counters, Error, Event, PmuCounters, PmuV3, Reason, SystemRegister,
    SystemRegisterAccess,
};
use pmu_mock::ExceptionLevel::{El0, El1, El2, El3};
use pmu_mock::mocks::MockSystemRegisters;
use pmu_mock::{Action, PmuV3Config, PmuV3Model};
use support::{CHAINED, NARROW, WIDE, counters, measure, pmevcntr, pmevtyper, probe};

// Linux a737823d3766: a counter wrapped and passed its last value before the interrupt was taken.
#[test]
fn wrap_missed_because_the_interrupt_is_late() {
    const EVENTS: u64 = (1 << 32) + 5;
    let model = PmuV3Model::new(NARROW);
    let mut counters = counters(&model, [STALL_BACKEND, BR_PRED]);
    counters.pmu_mut().set_overflow_interrupts(true).unwrap();
    let counts = measure(&mut counters, || model.apply(Action::Burst(EVENTS)));
    assert_eq!(counts, [Exact(EVENTS), AtLeast(EVENTS)]);
}

// Linux cbbf2e6ed7c2: with a period near full range, the counter overtook its start value.
#[test]
fn period_near_full_range_loses_events() {
    for period in [1_u64 << 31, (1 << 32) - 1, 1 << 32] {
        let model = PmuV3Model::new(NARROW);
        let mut counters = counters(&model, [STALL_BACKEND]);
        counters.pmu_mut().set_start_value(period.wrapping_neg() as u32);
        let counts = measure(&mut counters, || model.occur(STALL_BACKEND, period + 100));
        assert_eq!(counts, [Exact(period + 100)]);
    }
}

// FreeBSD D27945 and D33654: a wrap during a read left the software's upper half out of step.
#[test]
fn overflow_races_with_a_read() {
    for access in 0.. {
        let model = PmuV3Model::new(NARROW);
        let mut counters = counters(&model, [BR_PRED]);
        counters.pmu_mut().set_start_value(u32::MAX - 3);
        counters.begin().unwrap();
        model.before_access(access, Action::occur(BR_PRED, 9));
        let during = counters.read().unwrap()[BR_PRED];
        if model.cancel().is_some() {
            return assert!(access > 4, "a read has more accesses than that");
        }
        assert!([Exact(0), Exact(9)].contains(&during), "{during} at access {access}");
        assert_eq!(counters.end().unwrap()[BR_PRED], Exact(9));
    }
}

// sDDF issue 525: no chaining, and flags neither cleared nor checked.
#[test]
fn counters_wrap_unnoticed_in_a_benchmark() {
    for (config, long) in [(NARROW, AtLeast(1 << 32)), (CHAINED, Exact(3 << 32))] {
        let model = PmuV3Model::new(config);
        model.poke(Pmovsset, u64::MAX);
        let mut counters = counters(&model, [INST_RETIRED]);
        assert_eq!(measure(&mut counters, || model.occur(INST_RETIRED, 9)), [Exact(9)]);
        assert_eq!(measure(&mut counters, || model.occur(INST_RETIRED, 3 << 32)), [long]);
    }
}

// kvm-unit-tests 39d1347a: on v3p5 the count carries into bit 32.
#[test]
fn v3p5_counters_do_not_wrap_at_32_bits() {
    for (config, raw) in [(NARROW, 90), (WIDE, (1 << 32) + 90)] {
        let model = PmuV3Model::new(config);
        let mut counters = counters(&model, [INST_RETIRED]);
        counters.pmu_mut().set_start_value(u32::MAX - 9);
        assert_eq!(measure(&mut counters, || model.occur(INST_RETIRED, 100)), [Exact(100)]);
        assert_eq!(model.peek(pmevcntr(0)), raw);
    }
}

// kvm-unit-tests b5489580: tests and emulator both assumed that it does not.
#[test]
fn low_half_of_a_pair_also_sets_its_flag() {
    let model = PmuV3Model::new(CHAINED);
    let mut counters = counters(&model, [BR_PRED]);
    counters.pmu_mut().set_overflow_interrupts(true).unwrap();
    counters.begin().unwrap();
    model.occur(BR_PRED, 1 << 32);
    assert_eq!((model.peek(Pmovsset), model.peek(Pmintenset)), (0b01, 0b10));
    assert!(counters.snapshot().unwrap().overflow.is_empty());
    assert_eq!(counters.end().unwrap()[BR_PRED], Exact(1 << 32));
}

// perf_counter's perfc_port_pmu.c retries on less-than, so a count can jump by 2^32.
#[test]
fn torn_read_of_a_pair() {
    for (start, access) in [0xFFFF, u32::MAX].into_iter().flat_map(|a| (0..6).map(move |b| (a, b)))
    {
        let model = PmuV3Model::new(CHAINED);
        let mut counters = counters(&model, [BR_PRED]);
        counters.pmu_mut().set_start_value(start);
        counters.begin().unwrap();
        model.before_access(access, Action::occur(BR_PRED, 3));
        let [value] = counters.snapshot().unwrap().events;
        // The upper half starts a quarter of the way up.
        assert!(
            value.wrapping_sub(1 << 62 | u64::from(start)) <= 3,
            "{value:#x} at access {access}"
        );
        assert_eq!(model.cancel(), None);
    }
}

// Linux 21cbe3cc8a48: the host left PMSELR at 31, and a guest's access was undefined.
#[test]
fn stale_pmselr() {
    let model = PmuV3Model::new(WIDE);
    model.poke(Pmselr, 31);
    assert_eq!(probe(&model).self_test(), Ok(()));
    assert_eq!(model.peek(Pmselr), 31);
    model.move_before_every_access(1);
    assert_eq!(probe(&model).self_test(), Ok(()));
}

// Trusted Firmware-A advisory TFV-5: PMCR.DP and other state were never initialised.
#[test]
fn unknown_reset_values() {
    let cycle_filter = Type(Counter::CYCLES);
    let state = [Pmcr, Pmcntenset, Pmintenset, Pmovsset, Pmuserenr, pmevtyper(0), cycle_filter];
    for seed in 0..32 {
        let model = PmuV3Model::new(PmuV3Config { instruction_counter: true, ..WIDE });
        model.garbage_at_reset(seed);
        let counts = measure(&mut counters(&model, [BR_PRED]), || {
            let expected = [0x30E1, 0x8000_0001, 0, 0, 0, 0x0400_0012, 0x0400_0000];
            assert_eq!(state.map(|register| model.peek(register)), expected);
            model.occur(BR_PRED, 9);
        });
        assert_eq!((counts, model.peek(Pmcr)), ([Exact(9)], 0x3060));
    }
}

// armv8_pmu_cycle_counter_el0 pull request 12: zeros written to a SET register do nothing.
#[test]
fn writing_zero_to_a_set_register_to_disable() {
    // Someone else is using counter 5.
    let found = [(Pmcr, 0x3001), (Pmcntenset, 1 << 5), (Pmintenset, 1 << 5), (Pmovsset, 1 << 5)];
    let model = PmuV3Model::new(CHAINED);
    found.into_iter().for_each(|(register, value)| model.poke(register, value));
    let mut counters = counters(&model, [BR_PRED]);
    counters.pmu_mut().set_overflow_interrupts(true).unwrap();
    measure(&mut counters, || ());
    assert_eq!(found.map(|(register, _)| (register, model.peek(register))), found);
    counters.begin().unwrap();
    drop(counters);
    assert_eq!(found.map(|(register, _)| (register, model.peek(register))), found);
}

// OP-TEE issue 3806: zeros or SIGILL after the set-up had vanished.
#[test]
fn set_up_vanishes() {
    let model = PmuV3Model::new(NARROW);
    let mut kernel = counters(&model, [BR_PRED]);
    let power_down = || model.apply(Action::PowerLoss);
    assert_eq!(measure(&mut kernel, power_down), [Unavailable(Reason::StateLost)]);

    kernel.begin().unwrap();
    model.occur(BR_PRED, 9);
    let saved = kernel.pmu_mut().save().unwrap();
    power_down();
    kernel.pmu_mut().restore(&saved).unwrap();
    assert_eq!(kernel.end().unwrap()[BR_PRED], Exact(9));

    let grant = kernel.pmu_mut().grant_el0().unwrap();
    model.set_level(El0);
    let mut task = Counters::new(PmuV3::at_el0(model.bus(), grant).unwrap(), [BR_PRED]).unwrap();
    task.begin().unwrap();
    power_down();
    assert_eq!(task.end(), Err(Error::Unavailable(Reason::AccessDenied)));
}

// Trusted Firmware-A pull request 1831: nothing counts at EL2 without NSH, or at EL3 without SPME.
#[test]
fn counters_read_zero_at_some_exception_level() {
    for level in [El1, El2, El3] {
        let model = PmuV3Model::new(PmuV3Config { level, ..NARROW });
        let mut pmu = probe(&model);
        if level == El3 {
            assert_eq!(pmu.self_test(), Err(Error::Unavailable(Reason::Prohibited)));
            pmu.permit_counting().unwrap();
        }
        assert_eq!(pmu.self_test(), Ok(()));
    }
}

// Trusted Firmware-A 7f8561985: MDCR_EL2 was zeroed, which left lower levels no counters.
#[test]
fn hpmn_left_at_zero() {
    for (level, hpmn) in [El1, El2].into_iter().flat_map(|a| [0, 1, 31].map(|b| (a, b))) {
        let model = PmuV3Model::new(PmuV3Config { level, counters: 31, ..CHAINED });
        model.poke(MdcrEl2, hpmn as u64);
        let mut pmu = probe(&model);
        let events: Vec<_> = (0x20..=0x3F).map(Event::raw).collect();
        let refusal = pmu.configure(None, &events[..=hpmn]);
        assert_eq!(refusal, Err(Error::TooManyEvents { needed: hpmn + 1, available: hpmn }));
        assert_eq!(pmu.self_test(), Ok(()));
        let mut all = Counters::<_, 31>::placed(pmu, &events[..hpmn], Default::default()).unwrap();
        assert!(all.measure(|| ()).unwrap().1.all_exact());
    }
}

/// A core on which `kept` says which bits of each register take a write.
fn core_that_keeps(
    config: PmuV3Config,
    kept: fn(SystemRegister) -> u64,
) -> (&'static PmuV3Model, PmuV3<MockSystemRegisters>) {
    let model = &*Box::leak(Box::new(PmuV3Model::new(config)));
    let mut registers = MockSystemRegisters::new();
    registers.expect_read().returning(|register| model.bus().read(register));
    (registers.expect_write())
        .returning(move |register, value| model.bus().write(register, value & kept(register)));
    registers.expect_barrier().return_const(());
    (model, PmuV3::probe(registers).unwrap())
}

// KVM has masked a guest's event types with 0xC800_FFFF, which lacks the M bit. And PMCR.DP is RES0
// on a core with neither EL3 nor v3p1.
#[test]
fn optional_bits_do_not_stick() {
    let cores = [
        core_that_keeps(NARROW, |it| if matches!(it, Type(_)) { 0xC800_FFFF } else { !0 }),
        core_that_keeps(PmuV3Config { el3: false, ..NARROW }, |it| !(u64::from(it == Pmcr) << 5)),
    ];
    for (model, mut pmu) in cores {
        let measured = pmu.count([BR_PRED]).unwrap().measure(|| model.occur(BR_PRED, 9));
        assert_eq!(measured.unwrap().1[BR_PRED], Exact(9));
    }
    // With EL3, counting can be prohibited, and only DP would show it.
    let (_, mut pmu) = core_that_keeps(NARROW, |it| !(u64::from(it == Pmcr) << 5));
    let measured = pmu.count([BR_PRED]).unwrap().measure(|| ());
    assert_eq!(measured.unwrap().1[BR_PRED], Unavailable(Reason::StateLost));
}

// A handler that is held up for a whole period must not clear the flag of the next.
#[test]
fn interrupt_lost_while_rearming() {
    for access in 0.. {
        let model = PmuV3Model::new(NARROW);
        let mut trigger = probe(&model).into_trigger(BR_PRED, None).unwrap();
        trigger.start(1000).unwrap();
        model.occur(BR_PRED, 1000);
        model.before_access(access, Action::occur(BR_PRED, 1500));
        trigger.rearm(1000);
        if model.cancel().is_some() {
            return assert!(access > 1, "rearming has more accesses than that");
        }
        model.occur(BR_PRED, 1000);
        assert!(model.interrupt(), "at access {access}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Read(SystemRegister),
    Write(SystemRegister, u64),
    Isb,
    Dsb,
    Work,
}

/// Every access and barrier while `work` uses the driver, with the steps that it notes itself.
fn record(
    model: &'static PmuV3Model,
    work: impl FnOnce(PmuV3<MockSystemRegisters>, &dyn Fn(Step)),
) -> Vec<Step> {
    let (log, steps) = mpsc::channel();
    let note = move |step| log.send(step).unwrap();
    let [on_read, on_write, on_barrier] = [(); 3].map(|()| note.clone());
    let mut registers = MockSystemRegisters::new();
    registers.expect_read().returning(move |register| {
        on_read(Step::Read(register));
        model.bus().read(register)
    });
    registers.expect_write().returning(move |register, value| {
        on_write(Step::Write(register, value));
        model.bus().write(register, value)
    });
    registers.expect_barrier().returning(move |barrier| {
        on_barrier(if barrier == Barrier::Data { Step::Dsb } else { Step::Isb });
    });
    work(PmuV3::probe(registers).unwrap(), &note);
    steps.try_iter().collect()
}

// kvm-unit-tests 9f2f6819: ISB alone let memory accesses from outside a region be counted in it.
#[test]
fn missing_barriers() {
    use Step::*;
    const GATE: u64 = 0x8000_0001;
    static MODEL: PmuV3Model = PmuV3Model::new(CHAINED);
    let steps = record(&MODEL, |mut pmu, note| {
        let mut counters = pmu.count([BR_PRED]).unwrap();
        counters.measure(|| note(Work)).unwrap();
        counters.begin().unwrap();
        counters.end().unwrap();
    });
    let times = |run: &[Step]| steps.windows(run.len()).filter(|&window| window == run).count();
    let open = [Dsb, Write(Pmcntenset, GATE), Isb, Dsb];
    let close = [Dsb, Read(Pmcntenset), Write(Pmcntenclr, GATE), Isb];
    assert_eq!([times(&open), times(&close)], [2, 2]);
    assert_eq!(times(&[&open[..], &[Work], &close].concat()), 1);

    // The upper half of the pair is enabled first, and every read of the pair waits its turn.
    assert_eq!(times(&[Write(Pmcntenset, 0b10), Isb]), 2);
    let reading = [Isb, Read(SystemRegister::Count(Counter::CYCLES)), Read(pmevcntr(1))];
    assert_eq!(times(&reading), times(&[Read(pmevcntr(0))]));
    for pair in steps.windows(2) {
        if let Write(Pmcr | Pmcntenset | Pmcntenclr | Pmintenclr | Pmovsclr, _) = pair[0] {
            assert_eq!(pair[1], Isb, "after {:?}", pair[0]);
        }
    }
}

// Cortex-A53 erratum 855827: retired instructions and stores can be overcounted.
#[test]
fn self_test_fails_on_a_core_that_overcounts() {
    let model = PmuV3Model::new(NARROW);
    model.move_before_every_access(1);
    assert_eq!(probe(&model).self_test(), Ok(()));
    assert_eq!(model.peek(pmevtyper(0)) & 0xFFFF, 0, "only SW_INCR is compared");
}

// NVIDIA NV-Kernels pull request 383: on Olympus, the cycle counter and event 0x11 disagree in WFI.
#[test]
fn cycle_counter_counts_in_wfi() {
    let model = PmuV3Model::new(WIDE);
    let mut counters = counters(&model, [CPU_CYCLES.on_event_counter(), CPU_CYCLES]);
    let counts = measure(&mut counters, || {
        model.advance(100);
        model.set_counter(Counter::CYCLES, model.counter(Counter::CYCLES) + 900);
    });
    assert_eq!((counts, model.peek(pmevtyper(0)) & 0xFFFF), ([Exact(100), Exact(1000)], 0x11));
}
