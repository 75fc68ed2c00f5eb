//! A source like Linux perf: fallible, with no cycle counter, and with events that take turns. It
//! uses none of the models, as a rig from outside this crate would not.

use std::cell::RefCell;

use pmu_mock::Action;
use pmu_mock::conformance::{Injector, Rig};
use pmu_traits::driver::{Location, ensure_fit, expect_count};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent, Reason,
    Snapshot, TimedValue,
};

use crate::code::Code;

const EVENTS: [Code; 3] = [Code(0), Code(1), Code(2)];
/// How many open events have a counter at once.
const COUNTERS: usize = 2;
const MOST_OPEN: usize = 8;

#[derive(Default)]
struct State {
    time: u128,
    truth: [u128; EVENTS.len()],
    open: Vec<(Code, TimedValue)>,
    enabled: bool,
    turn: usize,
    writes: u64,
    script: Option<(u64, Action)>,
    failing: bool,
    silent: bool,
}

impl State {
    /// One time slice. The events that have a counter change after each.
    fn slice(&mut self, time: u64, count_of: impl Fn(Code) -> u64) {
        self.time += u128::from(time);
        for (truth, event) in self.truth.iter_mut().zip(EVENTS) {
            *truth += u128::from(count_of(event));
        }
        self.turn += 1;
        let open = self.open.len();
        for (index, (event, reading)) in self.open.iter_mut().enumerate().filter(|_| self.enabled) {
            reading.enabled += time;
            if (index + self.turn) % open < COUNTERS && !self.silent {
                reading.running += time;
                reading.value += count_of(*event);
            }
        }
    }

    fn apply(&mut self, action: Action) {
        match action {
            Action::Burst(time) => self.slice(time, |_| time),
            Action::FailAlways => self.failing = true,
            Action::Silence => self.silent = true,
            Action::Repair => (self.failing, self.silent) = (false, false),
            _ => assert_eq!(action, Action::Ungate),
        }
    }
}

pub struct Kernel {
    state: RefCell<State>,
    /// Whether the driver passes on the enabled and running times.
    reports_times: bool,
}

type Outcome<T = ()> = Result<T, Error<&'static str>>;

impl Kernel {
    pub fn new(reports_times: bool) -> Self {
        Self { state: RefCell::default(), reports_times }
    }

    fn system_call<T>(&self, call: impl FnOnce(&mut State) -> T) -> Outcome<T> {
        let mut state = self.state.borrow_mut();
        match state.script.take() {
            Some((0, action)) => state.apply(action),
            later => state.script = later.map(|(calls, action)| (calls - 1, action)),
        }
        if state.failing {
            return Err(Error::Bus { register: Location::Offset(0), cause: "ENODEV" });
        }
        Ok(call(&mut state))
    }

    fn set_enabled(&self, enabled: bool) -> Outcome {
        self.system_call(|state| (state.enabled, state.writes) = (enabled, state.writes + 1))
    }
}

impl Injector for Kernel {
    fn apply(&self, action: Action) {
        self.state.borrow_mut().apply(action);
    }

    fn before_access(&self, index: u64, action: Action) {
        self.state.borrow_mut().script = Some((index, action));
    }

    fn cancel(&self) -> Option<Action> {
        self.state.borrow_mut().script.take().map(|(_, action)| action)
    }
}

impl Rig for Kernel {
    type Event = Code;

    fn pmu(&self) -> impl PmuCounters<Event = Code> {
        Toy { kernel: self, events: Vec::new(), armed: false }
    }

    fn events(&self) -> Vec<Code> {
        EVENTS.into()
    }

    fn bad_event(&self) -> Code {
        Code(9)
    }

    fn work(&self, cycles: u64, events: &[(Code, u64)]) {
        let count_of = |wanted| events.iter().find(|it| it.0 == wanted).map_or(0, |it| it.1);
        self.state.borrow_mut().slice(cycles, count_of);
    }

    fn cycles(&self) -> u128 {
        self.state.borrow().time
    }

    fn truth(&self, event: Code) -> u128 {
        self.state.borrow().truth[event.0 as usize]
    }

    fn writes(&self) -> u64 {
        self.state.borrow().writes
    }

    fn is_counting(&self) -> bool {
        self.state.borrow().enabled
    }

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

struct Toy<'a> {
    kernel: &'a Kernel,
    events: Vec<Code>,
    armed: bool,
}

impl PmuCounters for Toy<'_> {
    type Event = Code;
    type Value = TimedValue;
    type BusError = &'static str;

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: "toy",
            event_counters: MOST_OPEN,
            cycle_counter: false,
            overflow_flags: true,
            clock_hz: None,
        }
    }

    fn configure(&mut self, _cycles: Option<Code>, events: &[Code]) -> Outcome {
        ensure_fit(events.len(), MOST_OPEN)?;
        match events.iter().find(|event| !EVENTS.contains(event)) {
            Some(bad) => return Err(Error::UnknownEvent(bad.descriptor())),
            None => self.events = events.into(),
        }
        Ok(())
    }

    fn spec(&self, _counter: Counter) -> CounterSpec {
        CounterSpec { width: Width::BITS_64, peak: None, confirmed: true }
    }

    fn arm(&mut self) -> Outcome<Health> {
        self.armed = true;
        self.stop()?;
        let opened = self.events.iter().map(|&event| (event, TimedValue::default())).collect();
        self.kernel.system_call(|state| state.open = opened)?;
        self.check()
    }

    fn start(&mut self) -> Outcome {
        self.kernel.set_enabled(true)
    }

    fn stop(&mut self) -> Outcome {
        self.kernel.set_enabled(false)
    }

    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<TimedValue, N>) -> Outcome {
        for (index, value) in into.events.iter_mut().enumerate().take(self.events.len()) {
            *value = self.kernel.system_call(|state| state.open[index].1)?;
            if !self.kernel.reports_times {
                value.running = value.enabled;
            }
        }
        Ok(())
    }

    fn clear_overflow(&mut self, _counters: CounterSet) -> Outcome {
        Ok(())
    }

    fn check(&mut self) -> Outcome<Health> {
        let all_open = self.kernel.system_call(|state| state.open.len())? == self.events.len();
        Ok(if all_open { Health::Counting } else { Health::Unavailable(Reason::StateLost) })
    }

    fn release(&mut self) -> Outcome {
        if std::mem::take(&mut self.armed) {
            // Closing a descriptor cannot fail.
            self.kernel.state.borrow_mut().enabled = false;
        }
        Ok(())
    }

    fn self_test(&mut self) -> Outcome {
        expect_count(self, [EVENTS[0]], 10..=10, |toy| {
            toy.kernel.work(10, &[(EVENTS[0], 10)]);
            Ok(())
        })
    }
}
