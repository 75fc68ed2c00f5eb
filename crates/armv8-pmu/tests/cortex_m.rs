//! The Armv8.1-M PMU and the DWT, and ways in which other drivers of them have gone wrong.

mod cortex_m {
    mod interference;
    mod proof;
    mod registers;
    mod repeated;
}

use armv8_pmu::Count::{AtLeast, Exact, Unavailable};
use armv8_pmu::cortex_m::cores::{cortex_m52, cortex_m55};
use armv8_pmu::cortex_m::events::*;
use armv8_pmu::cortex_m::{Dwt, Event, Pmu};
use armv8_pmu::traits::{OverflowTrigger, Sampled};
use armv8_pmu::{
    Count, Counter, Error, PmuCounters, Reason, RegisterAccess, SystemRegister, Timing,
};
use pmu_mock::{Action, Bus, CortexM, CortexMConfig, CortexMModel, ModelClock};

const DWT_CTRL: usize = 0x1000;
const CNTENSET: usize = 0x3C00;
const INTENSET: usize = 0x3C40;
const OVSCLR: usize = 0x3C80;
const CTRL: usize = 0x3E04;
const DFSR: usize = 0xED30;
const DEMCR: usize = 0xEDFC;
const TRCENA: u32 = 1 << 24;

type OnModel<'a> = Pmu<Bus<'a, CortexM>, ModelClock<'a, CortexM>>;

fn timing(model: &CortexMModel) -> Timing<ModelClock<'_, CortexM>> {
    Timing { clock: model.clock(), max_core_hz: CortexMModel::CORE_HZ }
}

fn pmu(model: &CortexMModel) -> OnModel<'_> {
    Pmu::probe(model.bus(), timing(model)).unwrap()
}

fn dwt(model: &CortexMModel) -> impl Sampled<Event = Event> {
    Dwt::probe(model.bus(), timing(model)).unwrap()
}

fn measure<const N: usize>(
    mut pmu: impl PmuCounters<Event = Event>,
    events: [Event; N],
    work: impl FnOnce(),
) -> [Count; N] {
    pmu.count(events).unwrap().measure(work).unwrap().1.to_array()
}

// RTIC pull request 221: the DWT was used before TRCENA, which only a debugger had set.
#[test]
fn works_only_with_a_debugger_attached() {
    let model = CortexMModel::m55();
    let work = || model.occur(STALL_BACKEND, 500);
    assert_eq!(measure(pmu(&model), [CPU_CYCLES, STALL_BACKEND], work), [Exact(500); 2]);
    // On a model, the second of two reads of the cycle counter takes a cycle.
    assert_eq!(measure(dwt(&model), [CPU_CYCLES], work), [Exact(501)]);
    assert_eq!([DEMCR, CTRL].map(|register| model.peek(register)), [0; 2]);
    assert_eq!(model.peek(DWT_CTRL) & 1, 0);
}

// M2351BSP issue 5: the part or the emulator has no cycle counter, and every time read zero.
#[test]
fn cycle_counter_is_always_zero() {
    let m23 = CortexMModel::new(CortexMConfig { cycle_counter: false, ..CortexMConfig::M33 });
    let emulator = CortexMModel::m55();
    emulator.apply(Action::Vanish);
    for model in [&m23, &emulator] {
        assert!(matches!(Dwt::probe(model.bus(), timing(model)), Err(Error::Absent { .. })));
        assert!(matches!(Pmu::probe(model.bus(), timing(model)), Err(Error::Absent { .. })));
        assert_eq!(model.peek(DEMCR), 0);
    }
    let model = CortexMModel::m55();
    model.apply(Action::Silence);
    let silent = [Unavailable(Reason::Silent)];
    assert_eq!(measure(dwt(&model), [CPU_CYCLES], || model.advance(9)), silent);
    assert_eq!(measure(pmu(&model), [CPU_CYCLES], || model.advance(9)), silent);
}

// CMSIS_5 issue 1682: the masks for freezing and tracing did not compile, so nothing had used them.
#[test]
fn broken_header_constants() {
    let (freeze, trace) = (1 << 9, 1 << 11);
    let model = CortexMModel::m55();
    model.poke(DEMCR, TRCENA);
    model.poke(CTRL, 1 | freeze | trace);
    let counts = measure(pmu(&model), [STALL_BACKEND], || {
        assert_eq!(model.peek(CTRL), 1 | trace, "freezing would break the pairs");
        model.occur(STALL_BACKEND, 100_000);
    });
    assert_eq!((counts, model.peek(CTRL)), ([Exact(100_000)], 1 | freeze | trace));
}

// kvm-unit-tests b5489580, on pairs of 16 bits.
#[test]
fn low_half_of_a_pair_also_sets_its_flag() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    let mut counters = pmu.count([STALL_BACKEND]).unwrap();
    counters.begin().unwrap();
    model.occur(STALL_BACKEND, 1 << 16);
    assert_eq!(model.peek(OVSCLR), 0b01);
    assert!(counters.snapshot().unwrap().overflow.is_empty());
    assert_eq!(counters.end().unwrap()[STALL_BACKEND], Exact(1 << 16));
}

// perf_counter's perfc_port_pmu.c retries on less-than, which misses the wrap of the upper half.
#[test]
fn torn_read_of_a_pair() {
    for (high, access) in [0, 0xFFFF].into_iter().flat_map(|a| (0..6).map(move |b| (a, b))) {
        let model = CortexMModel::m55();
        let mut pmu = pmu(&model);
        let mut counters = pmu.count([STALL_BACKEND]).unwrap();
        counters.begin().unwrap();
        model.poke(0x3000, 0xFFFF);
        model.poke(0x3004, high);
        model.before_access(access, Action::occur(STALL_BACKEND, 3));
        let [value] = counters.snapshot().unwrap().events;
        assert!(value.wrapping_sub(high << 16 | 0xFFFF) <= 3, "{value:#x} at access {access}");
        assert_eq!(model.cancel(), None);
    }
}

#[test]
fn an_rtos_keeps_its_time_through_a_measurement() {
    let through_the_pmu = [(CTRL, 1), (CNTENSET, 1 << 31), (INTENSET, 1 << 31)];
    for time_base in [&[(DWT_CTRL, 0x4000_0001)][..], &through_the_pmu] {
        let model = CortexMModel::m55();
        model.poke(DEMCR, TRCENA);
        time_base.iter().for_each(|&(register, value)| model.poke(register, value));
        let work = || model.advance(1000);
        assert_eq!(measure(pmu(&model), [CPU_CYCLES, STALL], work)[0], Exact(1000));
        assert!(measure(dwt(&model), [CPU_CYCLES], work)[0].exact().is_some());
        work();
        assert_eq!(u128::from(model.counter(Counter::CYCLES)), model.cycles());
        assert!(time_base.iter().all(|&(register, value)| model.peek(register) == value));
    }
}

#[test]
fn a_measurement_is_exact_wherever_the_cycle_counter_wraps() {
    for before_wrap in 0..400 {
        let model = CortexMModel::m55();
        // A counter that nobody runs would be moved away from its top.
        model.poke(DWT_CTRL, 1);
        model.set_counter(Counter::CYCLES, u64::from(u32::MAX) - before_wrap);
        model.move_before_every_access(before_wrap);
        let [cycles] = measure(pmu(&model), [CPU_CYCLES], || model.advance(100));
        assert!(matches!(cycles, Exact(100..170)), "{cycles} at {before_wrap}");
    }
}

#[test]
fn zeroing_by_other_software_is_reported() {
    for (bit, event) in [(1 << 1, STALL_BACKEND), (1 << 2, CPU_CYCLES)] {
        let model = CortexMModel::m55();
        model.set_counter(Counter::CYCLES, 1_000_000);
        let counts = measure(pmu(&model), [event, STALL, BR_PRED, LD_RETIRED], || {
            model.bus().write(CTRL, 1 | bit).unwrap();
            model.apply(Action::Burst(1000));
        });
        assert_eq!(counts[0], Unavailable(Reason::StateLost));
    }
    let model = CortexMModel::m33();
    model.set_counter(Counter::CYCLES, 1_000_000);
    let counts = measure(dwt(&model), [CPU_CYCLES], || model.set_counter(Counter::CYCLES, 0));
    assert_eq!(counts, [Unavailable(Reason::RateExceeded)]);
}

#[test]
fn zeroing_a_cycle_counter_that_was_idle_shows_wherever_it_stood() {
    for idle_at in [0, u64::from(u32::MAX) - 500] {
        let model = CortexMModel::m55();
        let work = || {
            model.advance(100);
            model.set_counter(Counter::CYCLES, 0);
            model.advance(1_000_000);
        };
        model.set_counter(Counter::CYCLES, idle_at);
        assert_eq!(measure(dwt(&model), [CPU_CYCLES], work), [Unavailable(Reason::RateExceeded)]);
        model.set_counter(Counter::CYCLES, idle_at);
        assert_eq!(measure(pmu(&model), [CPU_CYCLES], work), [Unavailable(Reason::StateLost)]);
    }
}

#[test]
fn a_debugger_never_writes_the_cycle_counter() {
    let model = CortexMModel::m55();
    let (mut pmu, mut dwt) = (pmu(&model), Dwt::probe(model.bus(), timing(&model)).unwrap());
    pmu.set_halted_for_access(true);
    dwt.set_halted_for_access(true);
    measure(pmu, [CPU_CYCLES], || model.advance(9));
    measure(dwt, [CPU_CYCLES], || model.advance(9));
    assert!(u128::from(model.counter(Counter::CYCLES)) <= model.cycles());
}

#[test]
fn the_dwt_is_left_enabled_if_it_was_so_without_trace() {
    let model = CortexMModel::m55();
    model.poke(DWT_CTRL, 1);
    measure(dwt(&model), [CPU_CYCLES], || ());
    assert_eq!((model.peek(DWT_CTRL) & 1, model.peek(DEMCR)), (1, 0));
}

#[test]
fn firmware_keeps_the_events_that_it_selected_before_or_during_a_measurement() {
    let selection = |counter: usize| 0x3400 + 4 * counter;
    let model = CortexMModel::m55();
    (0..8).for_each(|counter| model.poke(selection(counter), 0x100 + counter as u32));
    let mut pmu = pmu(&model);
    let mut counters = pmu.count([STALL_BACKEND, STALL]).unwrap();
    // Arming twice must not take our own selections for the firmware's.
    counters.begin().unwrap();
    counters.begin().unwrap();
    model.poke(selection(2), 0x200);
    assert_eq!(counters.end().unwrap()[STALL], Unavailable(Reason::StateLost));
    let selected = [0, 1, 2, 3, 4].map(|counter| model.peek(selection(counter)));
    assert_eq!(selected, [0x100, 0x101, 0x200, 0x103, 0x104]);
}

#[test]
fn a_trigger_whose_weight_was_reprogrammed_says_so() {
    let model = CortexMModel::m55();
    let mut trigger = pmu(&model).into_trigger(CPU_CYCLES, Some(STALL_BACKEND)).unwrap();
    trigger.start(1000).unwrap();
    model.poke(0x3408, 0x08);
    assert_eq!(trigger.stop(), Err(Error::Unavailable(Reason::StateLost)));
}

#[test]
fn a_trigger_whose_exception_a_debugger_disabled_says_so() {
    let model = CortexMModel::m55();
    let mut trigger = pmu(&model).into_trigger(CPU_CYCLES, None).unwrap();
    trigger.start(1000).unwrap();
    // What OpenOCD writes when it examines a core: TRCENA alone.
    model.poke(DEMCR, 0x0100_0000);
    model.advance(1000);
    assert!(!model.interrupt());
    assert_eq!(trigger.stop(), Err(Error::Unavailable(Reason::StateLost)));
}

#[test]
fn the_dwts_profiling_counters_are_not_taken_for_events() {
    let model = CortexMModel::m55();
    let enable = || model.poke(DWT_CTRL, 1 << 17);
    assert_eq!(measure(pmu(&model), [STALL_BACKEND], enable), [Unavailable(Reason::StateLost)]);
    let refusal = pmu(&model).count([STALL_BACKEND]).unwrap().begin();
    assert!(matches!(refusal, Err(Error::InvalidSetting { setting: "DWT_CTRL", .. })));
    // The overflow flags are unknown too, so cycles alone are no safer.
    assert_eq!(pmu(&model).count([CPU_CYCLES]).unwrap().begin(), refusal);
}

#[test]
fn forbidden_events_do_not_read_zero() {
    let locked = CortexMConfig { secure: true, secure_debug: false, ..CortexMConfig::M55 };
    for halted in [false, true] {
        let model = CortexMModel::new(locked);
        let mut pmu = pmu(&model);
        pmu.set_halted_for_access(halted);
        let counts = measure(pmu, [STALL_BACKEND], || model.occur(STALL_BACKEND, 9));
        assert_eq!(counts, [Unavailable(Reason::Prohibited)]);
    }
}

#[test]
fn a_core_that_is_halted_for_each_access_must_have_run_in_between() {
    for (runs, expected) in [(true, Exact(9)), (false, Unavailable(Reason::Silent))] {
        let model = CortexMModel::m55();
        let mut pmu = pmu(&model);
        pmu.set_halted_for_access(true);
        model.apply(Action::Silence);
        let counts = measure(pmu, [STALL_BACKEND], || {
            model.apply(if runs { Action::Repair } else { Action::Silence });
            model.occur(STALL_BACKEND, 9);
            model.apply(Action::Silence);
        });
        assert_eq!(counts, [expected]);
    }
}

#[test]
fn more_than_four_events_have_16_bits_and_say_so() {
    let events = [STALL_BACKEND, STALL, BR_PRED, LD_RETIRED, ST_RETIRED];
    let model = CortexMModel::m55();
    let burst = |cycles| measure(pmu(&model), events, || model.apply(Action::Burst(cycles)))[0];
    assert_eq!(burst(40_000), Exact(40_000));
    assert!(matches!(burst(1_000_000), AtLeast(..1_000_000)));
}

#[test]
fn polling_from_debug_monitor_keeps_16_bits_exact() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    pmu.set_chaining(false);
    pmu.set_overflow_interrupts(true);
    let mut counters = pmu.count([STALL_BACKEND]).unwrap();
    counters.begin().unwrap();
    let mut interrupts = 0;
    for _ in 0..1000 {
        model.occur(STALL_BACKEND, 1000);
        if model.interrupt() {
            counters.poll().unwrap();
            interrupts += 1;
        }
    }
    assert_eq!((counters.end().unwrap()[STALL_BACKEND], interrupts), (Exact(1_000_000), 15));
    assert_eq!([DEMCR, DFSR, INTENSET].map(|register| model.peek(register)), [0; 3]);
}

#[test]
fn only_this_cores_events_are_accepted() {
    let model = CortexMModel::m55();
    let mut pmu = pmu(&model);
    assert_eq!(measure(&mut pmu, [cortex_m55::PF_LF_LA_5], || ()), [Exact(0)]);
    assert_eq!(measure(&mut pmu, [MVE_PRED], || ()), [Unavailable(Reason::EventUnconfirmed)]);
    for event in [cortex_m52::CAHB_WRITE_ACCESS, Event::raw(0x130)] {
        assert!(matches!(pmu.count([event]), Err(Error::UnsupportedEvent { .. })));
        assert!(pmu.count([event.assume_supported()]).is_ok());
    }
    for event in [CHAIN, Event::raw(0x1_0008).assume_supported()] {
        assert!(matches!(pmu.count([event]), Err(Error::UnknownEvent(_))));
    }
    let ninth = SystemRegister::Count(Counter::event(8).unwrap());
    assert!(matches!(pmu.read_register(ninth), Err(Error::NoSuchCounter { .. })));
    assert!(matches!(pmu.read_register(SystemRegister::Pmselr), Err(Error::NoSuchRegister(_))));
    pmu.write_register(SystemRegister::Type(Counter::FIRST), 0x200).unwrap();
    assert_eq!(pmu.read_register(SystemRegister::Type(Counter::FIRST)), Ok(0x200));
}

#[test]
fn the_trigger_raises_debug_monitor_after_exactly_each_period() {
    let model = CortexMModel::m55();
    model.garbage_at_reset(7);
    let mut trigger = pmu(&model).into_trigger(CPU_CYCLES, Some(STALL_BACKEND)).unwrap();
    trigger.start(10).unwrap();
    for period in [1, 0xFFFF, 0x1_0000, 1_000_003, trigger.longest_period()] {
        trigger.rearm(period);
        model.occur(STALL_BACKEND, u64::from(period) - 1);
        assert!(!model.interrupt() && !trigger.acknowledge(), "early for {period}");
        model.advance(1);
        assert!(model.interrupt() && trigger.acknowledge() && !model.interrupt());
        assert_eq!(trigger.weight(), Some(Exact(u64::from(period) - 1)));
    }
    trigger.stop().unwrap();
    assert!(model.peek(DEMCR) == 0 && model.running().is_empty());
}

#[test]
fn a_trigger_that_cannot_interrupt_is_refused() {
    let config = CortexMConfig { event_interrupts: false, counters: 2, ..CortexMConfig::M55 };
    let model = CortexMModel::new(config);
    let refusal = pmu(&model).into_trigger(CPU_CYCLES, None).unwrap().start(10);
    assert!(matches!(refusal, Err(Error::InvalidSetting { setting: "PMU_INTENSET", .. })));
    assert_eq!(model.peek(DEMCR), 0);
    let weighted = pmu(&model).into_trigger(CPU_CYCLES, Some(STALL));
    assert_eq!(weighted.err(), Some(Error::TooManyEvents { needed: 4, available: 2 }));
}
