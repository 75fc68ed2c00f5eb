//! The sampler and regions on the CPUs' 32-bit counters, through several wraps.
#![cfg(not(feature = "off"))]

#[path = "support/captures.rs"]
mod captures;

use armv8_pmu::cortex_m::{self, Dwt, Pmu};
use armv8_pmu::{Aarch32Pmu, Timing, events};
use captures::{Capture, ring};
use pmu_mock::{
    Action, CortexMModel, Device, Model, ModelClock, PmuV3Config, PmuV3Model, PmuVersion,
};
use pmu_profile::{Options, Regions, Sampler, Tap, Tracer};
use pmu_traits::{Count, Counters, Placement, Sampled, Shared};

/// Short enough to be proved at 16 events in a cycle.
const LAP: u64 = 100_000_000;
const LAPS: u64 = 100;

fn timing<D: Device>(model: &Model<D>) -> Timing<ModelClock<'_, D>> {
    let max_core_hz = CortexMModel::CORE_HZ;
    Timing { clock: model.clock_at(max_core_hz, 1_000_000.try_into().unwrap()), max_core_hz }
}

/// A driver's checks let a few cycles pass, in which no event happens.
fn assert_whole(cycles: Count, events: &[Count]) {
    let extra = cycles.exact().and_then(|cycles| cycles.checked_sub(LAP * LAPS));
    assert!(extra.is_some_and(|extra| extra < 5 * LAPS), "{cycles}");
    assert!(events.iter().all(|&count| count == Count::Exact(LAP * LAPS)), "{events:?}");
}

/// `events` begin with cycles, and are confirmed: a region that opens before an unconfirmed event
/// has ever moved has only a lower bound for it.
fn profile<D: Device, P: Sampled + 'static, const N: usize>(
    model: &'static Model<D>,
    probe: impl Fn() -> P,
    events: [P::Event; N],
    polls: bool,
) where
    Regions<Shared<P, N>, N, 4, 4>: Sync,
{
    let recorder = ring::<8192, _>(timing(model).clock, Options::default());
    let mut sampler = Sampler::new(probe(), events, recorder).unwrap();
    sampler.start().unwrap();
    for _ in 0..LAPS {
        model.apply(Action::Burst(LAP));
        sampler.sample();
    }
    sampler.stop().unwrap();
    let [run] = &Capture::of(&recorder).runs[..] else { panic!("the run was broken") };
    assert_eq!((run.totals.len(), &*run.source.device), (N, probe().capabilities().device));
    assert_whole(run.totals[0], &run.totals[1..]);

    let shared = &*Box::leak(Box::new(Shared::new()));
    shared.start(Counters::new(probe(), events).unwrap()).unwrap();
    let regions: &Regions<_, N, 4, 4> = Box::leak(Box::default());
    regions.count(shared);
    regions.measure("all", || {
        for _ in 0..LAPS {
            regions.measure("lap", || model.apply(Action::Burst(LAP)));
            if polls {
                shared.poll().unwrap();
            }
        }
    });
    for name in ["all", "lap"] {
        let total = regions.get(name).unwrap().total().to_array();
        assert_whole(total[0], &total[1..]);
    }
}

#[test]
fn the_armv8_1_m_pmu() {
    use cortex_m::events::{CPU_CYCLES, INST_RETIRED, MVE_INST_RETIRED, MVE_STALL, STALL};
    static MODEL: CortexMModel = CortexMModel::m55();
    let probe = || Pmu::probe(MODEL.bus(), timing(&MODEL)).unwrap();
    let events = [CPU_CYCLES, INST_RETIRED, MVE_INST_RETIRED, MVE_STALL, STALL];
    profile(&MODEL, probe, events.map(cortex_m::Event::assume_supported), true);
}

#[test]
fn the_dwt() {
    static MODEL: CortexMModel = CortexMModel::m33();
    let probe = || Dwt::probe(MODEL.bus(), timing(&MODEL)).unwrap();
    profile(&MODEL, probe, [cortex_m::events::CPU_CYCLES], false);
}

#[test]
fn pmuv2_and_pmuv3_from_aarch32() {
    for version in [PmuVersion::V2, PmuVersion::V3p5] {
        let config = PmuV3Config { aarch32: true, ..PmuV3Config::new(version) };
        let model = &*Box::leak(Box::new(PmuV3Model::new(config)));
        let probe = || Aarch32Pmu::probe(model.bus(), timing(model)).unwrap();
        let events = [events::CPU_CYCLES, events::INST_RETIRED, events::BR_PRED];
        profile(model, probe, events.map(armv8_pmu::Event::assume_supported), true);
    }
}

/// Each lap is short enough to be proved, so its entry and exit should do the work of a poll.
#[test]
fn short_regions_stay_exact_across_wraps_without_a_poll() {
    use cortex_m::events::{CPU_CYCLES, INST_RETIRED};
    static MODEL: CortexMModel = CortexMModel::m55();
    let probe = || Pmu::probe(MODEL.bus(), timing(&MODEL)).unwrap();
    profile(
        &MODEL,
        probe,
        [CPU_CYCLES, INST_RETIRED].map(cortex_m::Event::assume_supported),
        false,
    );
}

/// After the first zeroing the counter is low, so it passes its last checked value at once.
#[test]
fn a_region_in_which_the_dwt_is_zeroed_is_never_exact() {
    static MODEL: CortexMModel = CortexMModel::m33();
    let (dwt, shared) = (Dwt::probe(MODEL.bus(), timing(&MODEL)), &*Box::leak(Box::default()));
    let counters = Counters::new(dwt.unwrap(), [cortex_m::events::CPU_CYCLES]).unwrap();
    Shared::start(shared, counters).unwrap();
    let regions: &Regions<_, 1, 4, 4, _> = Box::leak(Box::default());
    regions.count(shared);
    let recorder = ring::<1024, _>(captures::TestClock::new(), Options::default());
    regions.record_spans(recorder);
    for name in ["first", "leaf", "leaf", "leaf", "frame"] {
        regions.measure(name, || {
            if name == "frame" {
                regions.measure("inner", || ());
            }
            MODEL.advance(12_000);
            MODEL.apply(Action::Zero(pmu_traits::CounterSet::CYCLES));
            MODEL.advance(300);
        });
        MODEL.advance(if name == "first" { 0 } else { 100_000 });
        let [total] = regions.get(name).unwrap().total().to_array();
        assert!(matches!(total, Count::Unavailable(_)), "{name}: {total}");
        regions.measure("inner", || ());
    }
    for span in Capture::of(&recorder).spans.iter().filter(|span| span.name != "inner") {
        assert!(matches!(span.counts[0].1, Count::Unavailable(_)), "{span:?}");
    }
}

#[test]
fn a_tap_refuses_a_counter_that_has_become_narrower() {
    use cortex_m::events::{INST_RETIRED, LD_RETIRED, MVE_INST_RETIRED, MVE_STALL, STALL};
    static MODEL: CortexMModel = CortexMModel::m55();
    let events = [INST_RETIRED, LD_RETIRED, MVE_INST_RETIRED, MVE_STALL, STALL]
        .map(cortex_m::Event::assume_supported);
    let (pmu, shared) = (Pmu::probe(MODEL.bus(), timing(&MODEL)).unwrap(), Shared::<_, 5>::new());
    shared.start(Counters::placed(pmu, &events[..1], Placement::Packed).unwrap()).unwrap();
    let recorder = ring::<1024, _>(timing(&MODEL).clock, Options::default());
    let mut sampler = Sampler::new(Tap::new(&shared).unwrap(), [events[0]], recorder).unwrap();
    // Five events leave no room to chain counters.
    shared.reconfigure(&events, Placement::Packed).unwrap();
    if sampler.start().is_err() {
        sampler.set_events(&events[..1]).unwrap();
        sampler.start().unwrap();
    }
    MODEL.apply(Action::Burst(70_000));
    sampler.stop().unwrap();
    let total = Capture::of(&recorder).runs[0].totals[1];
    assert!(matches!(total, Count::Exact(70_000) | Count::AtLeast(..=70_000)), "{total}");
}

/// The counts of the calls that `program` makes with a tracer of the M55's cycles, on a clock of
/// one tick to the cycle.
fn traced(program: impl FnOnce(&CortexMModel, &dyn Fn(&dyn Fn()))) -> Vec<Count> {
    let model = &*Box::leak(Box::new(CortexMModel::m55()));
    let clock = || model.clock_at(CortexMModel::CORE_HZ, CortexMModel::CORE_HZ);
    let pmu = Pmu::probe(model.bus(), Timing { clock: clock(), ..timing(model) }).unwrap();
    let recorder = ring::<4096, _>(clock(), Options::default());
    let tracer: &Tracer<_, 1, 4, _> = Box::leak(Box::default());
    tracer.start(Counters::new(pmu, [cortex_m::events::CPU_CYCLES]).unwrap(), recorder).unwrap();
    program(model, &|work| tracer.measure("job", work));
    Capture::of(&recorder).spans.iter().map(|span| span.counts[0].1).collect()
}

#[test]
fn a_traced_call_in_which_cycles_are_zeroed_is_never_exact() {
    let counts = traced(|model, call| {
        for pause in [0, 20_000] {
            model.advance(pause);
            call(&|| {
                model.apply(Action::Zero(pmu_traits::CounterSet::CYCLES));
                model.advance(300);
            });
        }
        // The counter passes the value that it had at the last check.
        model.advance(20_000);
    });
    assert!(matches!(counts[..], [Count::Unavailable(_), Count::Unavailable(_)]), "{counts:?}");
}

#[test]
fn a_traced_call_that_ends_below_its_start_is_never_exact_without_a_clock() {
    use ethosu_pmu::events::NPU_ACTIVE;
    const NONE: &[(ethosu_pmu::Event, u64)] = &[];
    let model = &*Box::leak(Box::new(pmu_mock::EthosUModel::u55()));
    let npu = ethosu_pmu::EthosU::probe(model.bus()).unwrap();
    let recorder = ring::<4096, _>(captures::TestClock::new(), Options::default());
    let tracer: &Tracer<_, 1, 4, _> = Box::leak(Box::default());
    tracer.start(Counters::new(npu, [NPU_ACTIVE]).unwrap(), recorder).unwrap();
    tracer.measure("job", || model.infer(1200, NONE));
    tracer.measure("job", || {
        model.apply(Action::Zero(pmu_traits::CounterSet::first_events(1)));
        model.infer(300, NONE);
    });
    // The counter passes the value that it had at the last check.
    model.infer((1 << 30) + 1200, NONE);
    let last = Capture::of(&recorder).spans[1].counts[0].1;
    assert_eq!(last, Count::Unavailable(pmu_traits::Reason::StateLost));
}
