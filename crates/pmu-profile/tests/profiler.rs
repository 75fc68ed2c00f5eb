//! The profiler, from a trigger to a histogram or a decoded ring.

#[path = "support/captures.rs"]
mod captures;

use std::cell::RefCell;
use std::convert::Infallible;

use pmu_profile::{Histogram, Interrupted, Period, Profiler};
use pmu_traits::{Count, Counted, Error, EventDescriptor, OverflowTrigger, Unit};

#[cfg(not(feature = "off"))]
mod profiler {
    mod histogram;
    mod hits;
    mod triggers;
}

/// A trigger that a test fires by calling `hit`. It notes each period, and gives the weights.
#[derive(Debug, Default)]
struct Manual {
    periods: RefCell<Vec<u32>>,
    weights: Option<RefCell<Vec<Count>>>,
}

impl OverflowTrigger for &Manual {
    type BusError = Infallible;

    fn counted(&self) -> Counted {
        let event = EventDescriptor { code: 7, name: None, unit: Unit::Cycles };
        Counted { device: "manual", event }
    }

    fn longest_period(&self) -> u32 {
        3_000_000
    }

    fn start(&mut self, period: u32) -> Result<(), Error> {
        self.rearm(period);
        Ok(())
    }

    fn rearm(&mut self, period: u32) {
        self.periods.borrow_mut().push(period);
    }

    fn stop(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn weighed(&self) -> Option<Counted> {
        self.weights.as_ref().map(|_| self.counted())
    }

    fn weight(&mut self) -> Option<Count> {
        Some(self.weights.as_ref()?.borrow_mut().remove(0))
    }
}

const PERIOD: Period = Period::about(100_000);

fn at(pc: usize) -> Interrupted {
    Interrupted { pc, ..Interrupted::default() }
}

#[test]
fn a_profiler_takes_hits_unless_profiling_is_off() {
    let (trigger, histogram, profiler) =
        (Manual::default(), Histogram::<1>::new(), Profiler::new());
    profiler.start(&trigger, PERIOD, &histogram).unwrap();
    profiler.hit(at(4));
    assert_eq!(profiler.stop().unwrap().is_some(), pmu_profile::ENABLED);
    profiler.hit(at(4));
    assert_eq!(histogram.hits(), pmu_profile::ENABLED.into());
    assert_eq!(trigger.periods.borrow().is_empty(), !pmu_profile::ENABLED);
}
