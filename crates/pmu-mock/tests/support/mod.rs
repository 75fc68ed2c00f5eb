//! A conformance rig for any driver on one of the models.

use pmu_mock::conformance::{FAULTS, Injector, Rig};
use pmu_mock::{Action, Device, Model};
use pmu_traits::{PmuCounters, PmuEvent};

/// What differs between the drivers.
pub trait Driver {
    type Device: Device;
    type Event: PmuEvent;

    fn model(&self) -> Model<Self::Device>;
    fn pmu(&self, model: &Model<Self::Device>) -> impl PmuCounters<Event = Self::Event>;
    fn events(&self) -> Vec<Self::Event>;
    fn bad_event(&self) -> Self::Event;

    fn peak(&self, _event: Self::Event) -> u64 {
        1
    }

    fn needs_traffic(&self) -> bool {
        false
    }

    fn starts_high(&self) -> bool {
        true
    }

    fn withstands(&self, _fault: Action) -> bool {
        true
    }
}

pub struct OnModel<T: Driver> {
    driver: T,
    model: Model<T::Device>,
}

impl<T: Driver> OnModel<T> {
    pub fn quiet(driver: T) -> Self {
        Self { model: driver.model(), driver }
    }

    pub fn hostile(driver: T, seed: u64) -> Self {
        let rig = Self::quiet(driver);
        rig.model.garbage_at_reset(seed);
        rig.model.move_before_every_access(seed);
        rig
    }
}

impl<T: Driver> Rig for OnModel<T> {
    type Event = T::Event;

    fn pmu(&self) -> impl PmuCounters<Event = T::Event> {
        self.driver.pmu(&self.model)
    }

    fn events(&self) -> Vec<T::Event> {
        self.driver.events()
    }

    fn bad_event(&self) -> T::Event {
        self.driver.bad_event()
    }

    fn work(&self, cycles: u64, events: &[(T::Event, u64)]) {
        self.model.run(cycles, events);
    }

    fn cycles(&self) -> u128 {
        self.model.cycles()
    }

    fn truth(&self, event: T::Event) -> u128 {
        self.model.truth(event).unwrap()
    }

    fn writes(&self) -> u64 {
        self.model.writes()
    }

    fn is_counting(&self) -> bool {
        !self.model.running().is_empty()
    }

    fn peak(&self, event: T::Event) -> u64 {
        self.driver.peak(event)
    }

    fn needs_traffic(&self) -> bool {
        self.driver.needs_traffic()
    }

    fn starts_high(&self) -> bool {
        self.driver.starts_high()
    }

    fn injector(&self) -> Option<&dyn Injector> {
        Some(&self.model)
    }

    fn faults(&self) -> Vec<Action> {
        FAULTS.into_iter().filter(|&fault| self.driver.withstands(fault)).collect()
    }
}

/// Tests that each driver passes the suite, on a quiet model and on a hostile one.
#[macro_export]
macro_rules! conforms {
    ($($name:ident: $driver:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn quiet() {
                pmu_mock::conformance::run(|_| support::OnModel::quiet($driver)).unwrap();
            }

            #[test]
            fn hostile() {
                pmu_mock::conformance::run(|seed| support::OnModel::hostile($driver, seed)).unwrap();
            }
        }
    )*};
}
