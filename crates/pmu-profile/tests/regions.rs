//! Regions on the Ethos-U55 model.

use std::cell::RefCell;

use embedded_hal::digital::{ErrorKind, ErrorType, OutputPin};
use ethosu_pmu::EthosU;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as BEATS, CYCLE};
use pmu_mock::{Bus, EthosUModel};
use pmu_profile::{Inferences, Regions, Tracer};
use pmu_traits::{Counters, Shared};

#[cfg(not(feature = "off"))]
mod regions {
    mod counting;
    mod faults;
    mod output;
}

type Npu = EthosU<Bus<'static, pmu_mock::EthosU>>;

struct Rig<const NAMES: usize = 16, const OPEN: usize = 8> {
    model: &'static EthosUModel,
    shared: &'static Shared<Npu, 2>,
    regions: &'static Regions<Shared<Npu, 2>, 2, NAMES, OPEN>,
}

impl<const NAMES: usize, const OPEN: usize> Rig<NAMES, OPEN> {
    fn stopped() -> Self {
        let shared = Box::leak(Box::new(Shared::new()));
        let regions = &*Box::leak(Box::new(Regions::new()));
        regions.count(&*shared);
        Self { model: Box::leak(Box::new(EthosUModel::u55())), shared, regions }
    }

    fn start(&self) {
        let npu = EthosU::probe(self.model.bus()).unwrap();
        self.shared.start(Counters::new(npu, [CYCLE, BEATS]).unwrap()).unwrap();
    }

    fn new() -> Self {
        let rig = Self::stopped();
        rig.start();
        rig
    }
}

/// A pin that logs its levels, and fails to go low.
struct Pin<'a>(&'a RefCell<Vec<&'static str>>);

impl ErrorType for Pin<'_> {
    type Error = ErrorKind;
}

impl OutputPin for Pin<'_> {
    fn set_high(&mut self) -> Result<(), ErrorKind> {
        self.0.borrow_mut().push("high");
        Ok(())
    }

    fn set_low(&mut self) -> Result<(), ErrorKind> {
        self.0.borrow_mut().push("low");
        Err(ErrorKind::Other)
    }
}

#[cfg(not(feature = "off"))]
impl<const NAMES: usize, const OPEN: usize> Rig<NAMES, OPEN> {
    fn work(&self, beats: u64) {
        self.model.occur(BEATS, beats);
    }

    fn call(&self, name: &'static str, beats: u64) {
        self.regions.measure(name, || self.work(beats));
    }

    /// Total, self, min, max and mean.
    fn beats(&self, name: &str) -> [pmu_traits::Count; 5] {
        let region = self.regions.get(name).unwrap();
        [region.total(), region.own(), region.min(), region.max(), region.mean()]
            .map(|counts| counts[BEATS])
    }
}

#[test]
fn user_code_runs_whether_profiling_is_on_or_off() {
    let rig: Rig = Rig::new();
    let (accesses, levels) = (rig.model.accesses(), RefCell::default());
    rig.regions.switch_to(1);
    let pinned = rig.regions.enter("pinned").with_pin(Pin(&levels));
    assert_eq!(rig.regions.measure("closure", || 6), 6);
    assert_eq!(rig.regions.interrupt(|| 7), 7);
    drop(pinned);

    if pmu_profile::ENABLED {
        assert_eq!(rig.regions.iter().count(), 2);
        assert_eq!(*levels.borrow(), ["high", "low"]);
        assert_eq!(rig.regions.status().pin_errors, 1);
    } else {
        assert_eq!(rig.model.accesses(), accesses);
        assert!(levels.borrow().is_empty() && rig.regions.get("closure").is_none());
        assert_eq!(rig.regions.to_string(), "Profiling is off.");
    }
}

#[test]
fn with_profiling_off_statics_take_next_to_no_ram() {
    let sizes = [
        size_of::<Regions<Shared<Npu, 5>, 5>>(),
        size_of::<Inferences<Npu, 5>>(),
        size_of::<Tracer<Npu, 5>>(),
    ];
    assert_eq!(sizes.map(|bytes| bytes > 8), [pmu_profile::ENABLED; 3], "{sizes:?}");
}
