//! The driver on a model.
#![allow(dead_code)]

use cci_pmu::{Cci, Count, Counters, Event, Model, Slave, Timing, events};
use pmu_mock::{Bus, Cci400, Cci400Clock, Cci400Model};

pub type Driver<'a> = Cci<Bus<'a, Cci400>, Cci400Clock<'a>>;

/// Id 0x6A.
pub const SNOOP_HITS: Event = events::SI_R_DATA_LAST_HS_SNOOP.on(Slave::S3);

pub fn timing(model: &Cci400Model) -> Timing<Cci400Clock<'_>> {
    Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() }
}

pub fn probe(model: &Cci400Model) -> Driver<'_> {
    Cci::probe_secure(model.bus(), timing(model)).unwrap()
}

pub fn model_of(revision: Model) -> Cci400Model {
    if revision == Model::Cci400R0 { Cci400Model::r0() } else { Cci400Model::r1() }
}

pub fn counters<const N: usize>(
    model: &Cci400Model,
    events: [Event; N],
) -> Counters<Driver<'_>, N> {
    Counters::new(probe(model), events).unwrap()
}

pub fn measure<const N: usize>(
    counters: &mut Counters<Driver<'_>, N>,
    work: impl FnOnce(),
) -> [Count; N] {
    counters.measure(work).unwrap().1.to_array()
}
