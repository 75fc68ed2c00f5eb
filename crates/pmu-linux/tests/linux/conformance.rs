//! The suite that every driver passes, for a thread that moves between two types of core.

use std::cell::Cell;

use armv8_pmu::Event;
use armv8_pmu::events::{INST_RETIRED, L1D_CACHE, L1D_CACHE_REFILL, LD_RETIRED};
use pmu_linux::{LinuxPmu, PmuCounters, PmuEvent, System, Target};
use pmu_mock::Action;
use pmu_mock::conformance::{self, Injector, Rig};

use crate::fake::Fake;
use crate::sysfs::board;

struct Board {
    kernel: Fake,
    system: System,
    cpu: Cell<u32>,
}

impl Injector for Board {
    fn apply(&self, action: Action) {
        self.kernel.0.borrow_mut().apply(action);
    }

    fn before_access(&self, index: u64, action: Action) {
        self.kernel.0.borrow_mut().script = Some((index, action));
    }

    fn cancel(&self) -> Option<Action> {
        self.kernel.0.borrow_mut().script.take().map(|(_, action)| action)
    }
}

impl Rig for Board {
    type Event = Event;

    fn pmu(&self) -> impl PmuCounters<Event = Event> {
        LinuxPmu::on(&self.kernel, self.system.clone(), Target::Thread)
    }

    fn events(&self) -> Vec<Event> {
        vec![INST_RETIRED, L1D_CACHE, L1D_CACHE_REFILL]
    }

    fn bad_event(&self) -> Event {
        // Only the little cores have it.
        LD_RETIRED
    }

    fn work(&self, cycles: u64, events: &[(Event, u64)]) {
        let count_of = |code| {
            let named = events.iter().find(|it| u64::from(it.0.descriptor().code) == code);
            named.map_or(0, |it| it.1)
        };
        self.kernel.0.borrow_mut().run(self.cpu.replace(4 - self.cpu.get()), cycles, count_of);
    }

    fn cycles(&self) -> u128 {
        self.kernel.0.borrow().time
    }

    fn truth(&self, event: Event) -> u128 {
        self.kernel.0.borrow().truth.get(&event.descriptor().code.into()).copied().unwrap_or(0)
    }

    fn writes(&self) -> u64 {
        self.kernel.0.borrow().writes
    }

    fn is_counting(&self) -> bool {
        self.kernel.0.borrow().groups.values().any(|group| group.on)
    }

    /// Even events that fit can find the counters taken.
    fn is_multiplexed(&self) -> bool {
        true
    }

    fn injector(&self) -> Option<&dyn Injector> {
        Some(self)
    }

    fn faults(&self) -> Vec<Action> {
        vec![Action::FailAlways, Action::Silence]
    }
}

fn conforms(counters: usize) {
    let (system, _files) = board(&[]);
    let rig =
        |_| Board { kernel: Fake::with_counters(counters), system: system.clone(), cpu: 0.into() };
    conformance::run(rig).unwrap();
}

#[test]
fn events_that_fit_conform() {
    conforms(6);
}

#[test]
fn events_that_take_turns_conform() {
    conforms(2);
}
