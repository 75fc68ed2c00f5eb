//! The conformance suite on the CCI-400 driver.

mod support;

use pmu_mock::{Action, Cci400, Cci400Config, Cci400Model, CciSecurity};
use pmu_traits::{PmuCounters, PmuEvent};
use support::Driver;

struct Interconnect(Cci400Config, cci_pmu::Model);

impl Driver for Interconnect {
    type Device = Cci400;
    type Event = cci_pmu::Event;

    fn model(&self) -> Cci400Model {
        Cci400Model::new(Cci400Config { security: CciSecurity::NonSecureFaults, ..self.0 })
    }

    fn pmu(&self, model: &Cci400Model) -> impl PmuCounters<Event = Self::Event> {
        let timing =
            cci_pmu::Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
        cci_pmu::Cci::new(model.bus(), self.1, timing).unwrap()
    }

    /// Code 0 is among them because a select register holds that after a reset.
    fn events(&self) -> Vec<Self::Event> {
        let on_master = if self.1 == cci_pmu::Model::Cci400R0 { 0xB4 } else { 0xA1 };
        let events = [0x00, 0x63, 0x8A, on_master].map(Self::Event::from_code);
        [&[cci_pmu::events::CYCLES][..], &events].concat()
    }

    /// A master event of the other revision.
    fn bad_event(&self) -> Self::Event {
        Self::Event::from_code(if self.1 == cci_pmu::Model::Cci400R0 { 0xA1 } else { 0xB4 })
    }

    /// Its counters may hold any value, so nothing shows that they were zeroed.
    fn withstands(&self, fault: Action) -> bool {
        fault != Action::ResetAndRestore
    }
}

conforms! {
    cci_r0: Interconnect(Cci400Config::R0, cci_pmu::Model::Cci400R0);
    cci_r1: Interconnect(Cci400Config::R1, cci_pmu::Model::Cci400R1);
}
