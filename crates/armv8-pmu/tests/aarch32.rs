//! What differs in AArch32 state, and on PMUv2.

use armv8_pmu::Count::{Exact, Unavailable};
use armv8_pmu::cores::{cortex_a53, cortex_a55};
use armv8_pmu::events::{CPU_CYCLES, STALL_BACKEND, SW_INCR};
use armv8_pmu::traits::OverflowTrigger;
use armv8_pmu::traits::Sampled;
use armv8_pmu::{Aarch32Pmu, Error, Event, PmuCounters, Reason, SystemRegister, Timing};
use pmu_mock::{Action, Bus, BusError, ModelClock, PmuV3, PmuV3Config, PmuV3Model, PmuVersion};

type Pmu<'a> = Aarch32Pmu<Bus<'a, PmuV3>, ModelClock<'a, PmuV3>>;

fn core(version: PmuVersion) -> PmuV3Model {
    PmuV3Model::new(PmuV3Config { aarch32: true, midr: 0x412F_D050, ..PmuV3Config::new(version) })
}

fn probe(model: &PmuV3Model) -> Result<Pmu<'_>, Error<BusError>> {
    let [max_core_hz, hz] = [1_000_000_000, 1_000].map(|hz| hz.try_into().unwrap());
    Aarch32Pmu::probe(model.bus(), Timing { clock: model.clock_at(max_core_hz, hz), max_core_hz })
}

#[test]
fn a_missing_or_a_vendors_pmu_is_never_touched() {
    for version in [PmuVersion::Absent, PmuVersion::Vendor] {
        let refusal = probe(&core(version)).err();
        assert!(matches!(refusal, Some(Error::Absent { register: "ID_DFR0.PerfMon", .. })));
    }
}

#[test]
fn the_clock_proves_one_wrap_of_the_cycle_counter_and_no_more() {
    let model = core(PmuVersion::V3p5);
    let mut pmu = probe(&model).unwrap();
    let mut counters = pmu.count([CPU_CYCLES]).unwrap();
    let mut cycles = |cycles| counters.measure(|| model.advance(cycles)).unwrap().1[CPU_CYCLES];
    assert_eq!(cycles(4_000_000_000), Exact(4_000_000_000));
    assert!(matches!(cycles(3 << 32), armv8_pmu::Count::AtLeast(0x1_0000_0000)));
}

#[test]
fn a_zeroing_shows_even_after_the_counters_have_caught_up() {
    for version in [PmuVersion::V2, PmuVersion::V3] {
        let model = core(version);
        let mut pmu = probe(&model).unwrap();
        let ((), counts) = (pmu.count([STALL_BACKEND]).unwrap())
            .measure(|| {
                model.apply(Action::ResetAndRestore);
                model.apply(Action::Burst(2_000_000_000));
            })
            .unwrap();
        assert_eq!(counts[STALL_BACKEND], Unavailable(Reason::StateLost));
    }
}

#[test]
fn pmuv2_refuses_what_it_lacks() {
    let config = PmuV3Config { el2: false, ..PmuV3Config::new(PmuVersion::V2) };
    let model = PmuV3Model::new(config);
    let mut pmu = probe(&model).unwrap();
    assert_eq!((pmu.self_test(), pmu.capabilities().device), (Ok(()), "pmuv2"));
    assert!(matches!(pmu.count([Event::raw(0x100)]), Err(Error::UnsupportedEvent { .. })));
    for register in [SystemRegister::Pmceid0, SystemRegister::Pmovsset, SystemRegister::IdAa64Dfr0]
    {
        assert!(matches!(pmu.read_register(register), Err(Error::NoSuchRegister(_))));
    }
    assert!(matches!(pmu.save(), Err(Error::NoSuchRegister(_))));
}

#[test]
fn a_cores_own_event_is_confirmed_on_it_and_refused_elsewhere() {
    let model = core(PmuVersion::V3p1);
    let mut pmu = probe(&model).unwrap();
    let ((), counts) = pmu.count([cortex_a55::STALL_BACKEND_ST]).unwrap().measure(|| ()).unwrap();
    assert_eq!(counts.to_array(), [Exact(0)]);
    let foreign = cortex_a53::CORE.event(0xE8);
    assert!(matches!(pmu.count([foreign]), Err(Error::UnsupportedEvent { .. })));
}

#[test]
fn the_trigger_interrupts_after_exactly_each_period() {
    for version in [PmuVersion::V2, PmuVersion::V3p5] {
        let model = core(version);
        let mut trigger = probe(&model).unwrap().into_trigger(STALL_BACKEND, None).unwrap();
        trigger.start(1000).unwrap();
        for _ in 0..3 {
            model.occur(STALL_BACKEND, 999);
            assert!(!model.interrupt());
            model.occur(STALL_BACKEND, 1);
            assert!(model.interrupt() && trigger.acknowledge());
            trigger.rearm(1000);
        }
        trigger.stop().unwrap();
        assert!(model.running().is_empty());
    }
}

#[test]
fn hyp_mode_on_pmuv2_is_counted_and_so_is_a_zero_of_sw_incr() {
    let level = pmu_mock::ExceptionLevel::El2;
    let model = PmuV3Model::new(PmuV3Config { level, ..PmuV3Config::new(PmuVersion::V2) });
    let mut pmu = probe(&model).unwrap();
    assert_eq!(pmu.identification(), [0x000F_0000, 0]);
    let work = || model.occur(STALL_BACKEND, 5);
    let ((), counts) = pmu.count([STALL_BACKEND, SW_INCR]).unwrap().measure(work).unwrap();
    assert_eq!(counts.to_array(), [Exact(5), Exact(0)]);
}
