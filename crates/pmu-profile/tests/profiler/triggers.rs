//! Periods, and the triggers on the models.

use std::convert::Infallible;
use std::num::NonZeroU32;

use armv8_pmu::PmuV3;
use armv8_pmu::events::{INST_RETIRED, INST_SPEC, L1D_CACHE_REFILL};
use ethosu_pmu::EthosU;
use ethosu_pmu::events::{CYCLE, MAC_ACTIVE, NPU_ACTIVE};
use pmu_mock::{Action, EthosUModel, PmuV3Model};
use pmu_profile::ProfilerError::{NotRunning, PeriodTooLong, PeriodTooShort, Running, Trigger};
use pmu_profile::{Histogram, Hits, Options, Period, Profiler, SysTick, Weighted};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{Counters, Error, Placement, Reason, RegisterAccess, Shared};

use crate::captures::{Capture, TestClock, ring};
use crate::{Manual, PERIOD, at};

fn periods(period: Period) -> Vec<u32> {
    let (trigger, histogram, profiler) =
        (Manual::default(), Histogram::<1>::new(), Profiler::new());
    profiler.start(&trigger, period, &histogram).unwrap();
    (0..100_000).for_each(|_| profiler.hit(at(0)));
    trigger.periods.take()
}

#[test]
fn a_jittered_period_has_its_mean_and_every_phase() {
    let drawn = periods(Period::about(1000));
    assert_eq!((drawn.iter().min(), drawn.iter().max()), (Some(&500), Some(&1500)));
    let (mut now, mut tenths) = (0, [0u32; 10]);
    for period in drawn {
        now += period;
        tenths[now as usize % 1000 / 100] += 1;
    }
    assert!(now.abs_diff(100_000_000) < 300_000, "{now}");
    assert!(tenths.iter().all(|hits| hits.abs_diff(10_000) < 400), "{tenths:?}");
    assert!(periods(Period::exactly(1000)).iter().all(|&period| period == 1000));
}

#[test]
fn a_period_that_cannot_work_is_refused_with_one_that_can() {
    let (trigger, histogram, profiler) =
        (Manual::default(), Histogram::<1>::new(), Profiler::new());
    let start = |period| profiler.start(&trigger, period, &histogram);
    assert_eq!(start(Period::exactly(0)), Err(PeriodTooShort { period: 0, least: 500 }));
    assert_eq!(start(Period::about(998)), Err(PeriodTooShort { period: 998, least: 999 }));
    let too_long = PeriodTooLong { period: u32::MAX, most: 2_000_000 };
    assert_eq!(start(Period::about(u32::MAX)), Err(too_long));
    assert!(trigger.periods.borrow().is_empty());
    assert_eq!(periods(Period::about(999)).iter().min(), Some(&500));
    assert!(periods(Period::about(2_000_000)).iter().all(|&period| period <= 3_000_000));
}

#[test]
fn starting_or_stopping_twice_is_an_error() {
    let (trigger, histogram, profiler) =
        (Manual::default(), Histogram::<1>::new(), Profiler::new());
    profiler.start(&trigger, PERIOD, &histogram).unwrap();
    assert_eq!(profiler.start(&trigger, PERIOD, &histogram), Err(Running));
    profiler.hit(at(0));
    profiler.stop().unwrap();
    assert_eq!((profiler.stop().err(), histogram.hits()), (Some(NotRunning), 1));
}

#[test]
fn pmu_overflow_finds_the_misses_and_weighs_the_instructions() {
    for model in [PmuV3Model::v3(), PmuV3Model::v3p5()] {
        let pmu = PmuV3::probe(model.bus()).unwrap();
        let trigger = pmu.into_trigger(L1D_CACHE_REFILL, Some(INST_RETIRED)).unwrap();
        let (recorder, profiler) =
            (ring::<1024, _>(TestClock::new(), Options::default()), Profiler::new());
        profiler.start(trigger, Period::exactly(100), Hits::new(&recorder).unwrap()).unwrap();
        for pc in 1..=35 {
            model.run(1000, &[(L1D_CACHE_REFILL, 10), (INST_RETIRED, 300)]);
            assert_eq!(model.interrupt(), pc % 10 == 0);
            // Another device may share the interrupt, so the handler can run at any time.
            profiler.hit(at(pc));
            assert!(!model.interrupt());
        }
        model.occur(L1D_CACHE_REFILL, 100);
        profiler.stop().unwrap();
        assert!(!model.interrupt() && model.running().is_empty());

        let hits = Capture::of(&recorder).hits;
        let seen = hits.iter().map(|hit| (hit.record.address, hit.record.weight.unwrap()));
        assert_eq!(Vec::from_iter(seen), [10, 20, 30].map(|pc| (pc, Exact(3000))));
    }
}

#[test]
fn a_trigger_that_was_stopped_by_others_leaves_lower_bounds() {
    for action in [Action::Reset, Action::DisableCounters, Action::DisableGlobally] {
        let (model, histogram, profiler) =
            (PmuV3Model::v3(), Histogram::<1>::new(), Profiler::new());
        let trigger = PmuV3::probe(model.bus()).unwrap().into_trigger(INST_RETIRED, None).unwrap();
        profiler.start(trigger, Period::exactly(1000), &histogram).unwrap();
        model.occur(INST_RETIRED, 1000);
        profiler.hit(at(0));
        model.apply(action);
        assert_eq!(profiler.stop().err(), Some(Trigger(Error::Unavailable(Reason::StateLost))));
        assert_eq!(histogram.outside(), AtLeast(1));
    }
}

#[test]
fn an_event_that_comes_several_times_a_cycle_needs_a_longer_period() {
    let (model, histogram) = (PmuV3Model::v3(), Histogram::<1>::new());
    let trigger = PmuV3::probe(model.bus()).unwrap().into_trigger(INST_SPEC, None).unwrap();
    let refused = Profiler::new().start(trigger, Period::exactly(1000), &histogram);
    assert_eq!(refused, Err(PeriodTooShort { period: 1000, least: 4000 }));
}

#[test]
fn a_pmu_that_does_not_count_is_refused() {
    let (model, histogram) = (PmuV3Model::v3(), Histogram::<1>::new());
    let trigger = PmuV3::probe(model.bus()).unwrap().into_trigger(INST_RETIRED, None).unwrap();
    model.apply(Action::Silence);
    let refused = Profiler::new().start(trigger, PERIOD, &histogram);
    assert!(matches!(refused, Err(Trigger(Error::Unavailable(_)))), "{refused:?}");
}

#[test]
fn a_timer_is_weighted_by_a_shared_pmu_whatever_its_events_become() {
    let (model, shared, timer) = (EthosUModel::u55(), Shared::new(), Manual::default());
    let npu = EthosU::probe(model.bus()).unwrap();
    shared.start(Counters::new(npu, [CYCLE, NPU_ACTIVE]).unwrap()).unwrap();
    assert!(matches!(
        Weighted::new(&timer, &shared, MAC_ACTIVE),
        Err(Error::UnsupportedEvent { .. })
    ));

    let trigger = Weighted::new(&timer, &shared, NPU_ACTIVE).unwrap();
    let (recorder, profiler) =
        (ring::<1024, _>(TestClock::new(), Options::default()), Profiler::new());
    model.occur(NPU_ACTIVE, 999);
    profiler.start(trigger, PERIOD, Hits::new(&recorder).unwrap()).unwrap();
    let hit = || {
        model.run(100, &[(NPU_ACTIVE, 40), (MAC_ACTIVE, 7)]);
        profiler.hit(at(0));
    };
    hit();
    for events in [[NPU_ACTIVE, MAC_ACTIVE], [MAC_ACTIVE, CYCLE]] {
        shared.reconfigure(&events, Placement::default()).unwrap();
        hit();
        hit();
    }

    let weights = Capture::of(&recorder).hits.into_iter().map(|hit| hit.record.weight.unwrap());
    let changed = Unavailable(Reason::Reconfigured);
    assert_eq!(Vec::from_iter(weights), [Exact(40), changed, Exact(40), changed, changed]);
}

/// SysTick's control, reload and current registers. The last moves by `step` at each read.
struct Timer {
    registers: [u32; 3],
    step: u32,
}

impl RegisterAccess for Timer {
    type Error = Infallible;

    fn read(&mut self, offset: usize) -> Result<u32, Infallible> {
        self.registers[2] = self.registers[2].wrapping_sub(self.step);
        Ok(self.registers[offset / 4])
    }

    fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
        self.registers[offset / 4] = value;
        Ok(())
    }
}

#[test]
fn systick_is_refused_when_it_is_in_use_or_stands_still() {
    let profile = |control, step| {
        let (mut timer, histogram) =
            (Timer { registers: [control, 55, 0], step }, Histogram::<1>::new());
        let trigger = SysTick::new(&mut timer, NonZeroU32::MAX);
        let started = Profiler::new().start(trigger, Period::exactly(1000), &histogram);
        (started.map_err(|error| error.to_string()), timer.registers[0], timer.registers[1])
    };
    assert_eq!(profile(0, 1), (Ok(()), 0b111, 999));
    assert!(matches!(profile(0b101, 1), (Err(error), 0b101, 55) if error.contains("in use")));
    assert!(matches!(profile(0, 0), (Err(_), 0, _)));
}
