//! Removing the probe's own cost.

mod support;

use std::cell::RefCell;

use armv8_pmu::events::{EXC_TAKEN, INST_RETIRED};
use armv8_pmu::{Event, PmuV3};
use pmu_mock::{Action, BusError, PmuV3Model};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
use pmu_traits::{Count, Counter, Counters, Coverage, Error, Placement, Reason, Shared};
use support::narrow_core;

/// A core on which each probe costs the next of `costs` in instructions, round and round.
struct Costly {
    model: PmuV3Model,
    costs: RefCell<Vec<u64>>,
}

impl SystemRegisterAccess for &Costly {
    type Error = BusError;

    fn read(&mut self, register: SystemRegister) -> Result<u64, BusError> {
        // The driver reads this once in each measurement, while the counters run.
        if register == SystemRegister::Pmcntenset && self.model.running().contains(Counter::FIRST) {
            self.model.occur(INST_RETIRED, self.costs.borrow()[0]);
            self.costs.borrow_mut().rotate_left(1);
        }
        self.model.bus().read(register)
    }

    fn write(&mut self, register: SystemRegister, value: u64) -> Result<(), BusError> {
        self.model.bus().write(register, value)
    }

    fn barrier(&mut self, _: Barrier) {}
}

type Probe<'a> = Counters<PmuV3<&'a Costly>, 2>;

impl Costly {
    fn new(costs: &[u64]) -> Self {
        Self { model: narrow_core(6), costs: RefCell::new(costs.to_vec()) }
    }

    fn calibrated(&self) -> Probe<'_> {
        let mut counters =
            Counters::new(PmuV3::probe(self).unwrap(), [INST_RETIRED, EXC_TAKEN]).unwrap();
        counters.calibrate().unwrap();
        counters
    }

    fn work(&self, instructions: u64) {
        self.model.run(0, &[(INST_RETIRED, instructions), (EXC_TAKEN, 1)]);
    }

    fn measure(&self, counters: &mut Probe<'_>, instructions: u64) -> [Count; 2] {
        counters.measure(|| self.work(instructions)).unwrap().1.to_array()
    }
}

fn about(value: u64) -> Count {
    Count::Estimated { value, coverage: Coverage::FULL }
}

#[test]
fn a_constant_cost_is_removed_exactly() {
    let core = Costly::new(&[5]);
    let mut counters = core.calibrated();
    for _ in 0..2 {
        assert_eq!(core.measure(&mut counters, 0), [Exact(0), Exact(1)]);
        assert_eq!(core.measure(&mut counters, 100), [Exact(100), Exact(1)]);
        assert_eq!(core.measure(&mut counters, 3 << 32)[0], AtLeast(1 << 32));
        counters.calibrate().unwrap();
    }
}

#[test]
fn a_varying_cost_makes_an_estimate_of_that_event_alone() {
    let core = Costly::new(&[7, 5]);
    let mut counters = core.calibrated();
    assert_eq!(core.measure(&mut counters, 100), [about(102), Exact(1)]);
    assert_eq!(core.measure(&mut counters, 3 << 32)[0], Unavailable(Reason::NoBound));
}

#[test]
fn a_count_below_the_cost_is_not_exact() {
    let core = Costly::new(&[5]);
    let mut counters = core.calibrated();
    core.costs.replace(vec![2]);
    assert_eq!(core.measure(&mut counters, 0)[0], about(0));
}

#[test]
fn new_events_drop_the_calibration_and_refused_ones_keep_it() {
    let core = Costly::new(&[5]);
    let mut counters = core.calibrated();
    counters.reconfigure(&[Event::raw(0x1_0000)], Placement::Packed).unwrap_err();
    assert_eq!(core.measure(&mut counters, 100)[0], Exact(100));
    counters.reconfigure(&[INST_RETIRED], Placement::Packed).unwrap();
    assert_eq!(core.measure(&mut counters, 100)[0], Exact(105));
}

#[test]
fn a_silent_pmu_cannot_be_calibrated() {
    let core = Costly::new(&[5]);
    let mut counters = core.calibrated();
    core.model.apply(Action::Silence);
    assert_eq!(counters.calibrate(), Err(Error::Unavailable(Reason::Silent)));
}

#[test]
fn a_shared_pmu_has_its_own_calibration_which_gives_estimates() {
    let core = Costly::new(&[5]);
    let shared = Shared::new();
    shared.start(core.calibrated()).unwrap();
    let measure = || shared.measure(|| core.work(100)).unwrap().1.to_array();
    assert_eq!(measure(), [Exact(105), Exact(1)]);
    shared.calibrate().unwrap();
    assert_eq!(measure(), [about(100), Exact(1)]);
}
