//! The sampler and regions on a device with no cycle counter.
#![cfg(not(feature = "off"))]

#[path = "support/captures.rs"]
mod captures;

use captures::{Capture, ring};
use cci_pmu::events::cci5xx::{MI_R_DATA_BEAT_ANY, SI_W_DATA_BEAT};
use cci_pmu::{Cci5xx, Event, Master, Model, Slave, Timing};
use pmu_mock::{Bus, Cci5xxClock, Cci5xxModel, CciSecurity};
use pmu_profile::{Options, Regions, Sampler};
use pmu_traits::{Count, Counters, Reason, Shared};

const READS: Event = MI_R_DATA_BEAT_ANY.on(Master::M6);
const WRITES: Event = SI_W_DATA_BEAT.on(Slave::S5);

type Driver = Cci5xx<Bus<'static, pmu_mock::Cci5xx>, Cci5xxClock<'static>>;

fn cci550() -> (&'static Cci5xxModel, Driver) {
    let model = Box::leak(Box::new(Cci5xxModel::cci550(CciSecurity::NonSecureFaults)));
    let timing = Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
    (model, Cci5xx::new(model.bus(), Model::Cci550, timing).unwrap())
}

#[test]
fn samples_add_up_across_a_wrap() {
    let (model, driver) = cci550();
    let recorder = ring::<4096, _>(model.clock(), Options::default());
    let mut sampler = Sampler::new(driver, [READS, WRITES], recorder).unwrap();
    sampler.start().unwrap();
    for beats in [0].into_iter().chain([500_000_000; 10]) {
        model.run(500_000_000, &[(READS, beats)]);
        sampler.sample();
    }
    sampler.stop().unwrap();
    let totals: Vec<_> = Capture::of(&recorder).runs.into_iter().map(|run| run.totals).collect();
    let never_moved = Count::Unavailable(Reason::EventUnconfirmed);
    assert_eq!(totals, [[Count::Exact(5_000_000_000), never_moved]]);
}

#[test]
fn regions_count_their_own_beats() {
    let (model, driver) = cci550();
    let shared = Box::leak(Box::new(Shared::new()));
    shared.start(Counters::new(driver, [READS, WRITES]).unwrap()).unwrap();
    let regions: &Regions<_, 2, 4, 4> = Box::leak(Box::default());
    regions.count(&*shared);
    model.occur(READS, 1);
    regions.measure("copy", || model.occur(READS, 7654));
    let counts = regions.get("copy").unwrap().total().to_array();
    assert_eq!(counts, [7654, 0].map(Count::Exact));
}
