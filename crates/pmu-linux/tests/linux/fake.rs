//! perf's rules for groups, multiplexing, core types and hotplug, on the board of `sysfs`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;

use pmu_linux::kernel::{Kernel, Request};
use pmu_linux::{Target, TimedValue};
use pmu_mock::Action;

use crate::sysfs::{BIG, CCI, LITTLE};

const SOFTWARE: u32 = 1;
const CPU_CYCLES: u64 = 0x11;

pub struct Group {
    pub members: Vec<(Request, u64)>,
    pub on: bool,
    enabled: u64,
    running: u64,
}

#[derive(Default)]
pub struct State {
    pub groups: BTreeMap<usize, Group>,
    /// Counters of each hardware PMU.
    pub counters: usize,
    pub offline: Vec<u32>,
    /// Somebody else holds every counter.
    pub starved: bool,
    /// The error number that every call fails with.
    pub failing: Option<i32>,
    pub script: Option<(u64, Action)>,
    pub time: u128,
    pub truth: BTreeMap<u64, u128>,
    pub writes: u64,
    pub reads: u64,
    opened: usize,
    turn: usize,
}

impl State {
    /// One time slice, with the thread on `cpu`. Each PMU runs one group, and another next time.
    pub fn run(&mut self, cpu: u32, time: u64, count_of: impl Fn(u64) -> u64) {
        self.time += u128::from(time);
        for code in [3, 4, 8] {
            *self.truth.entry(code).or_default() += u128::from(count_of(code));
        }
        self.turn += 1;
        let mut rivals = BTreeMap::<_, Vec<_>>::new();
        for group in self.groups.values_mut().filter(|group| group.on) {
            group.enabled += time;
            let Request { perf_type, target, .. } = group.members[0].0;
            let place = if let Target::Cpu(own) = target { own } else { cpu };
            if [SOFTWARE, CCI, core_type(place)].contains(&perf_type) && !self.starved {
                rivals.entry((perf_type, place)).or_default().push(group);
            }
        }
        for mut groups in rivals.into_values() {
            let group = groups.swap_remove(self.turn % groups.len());
            group.running += time;
            for (request, value) in &mut group.members {
                *value += count_of(request.config[0]);
            }
        }
    }

    /// Its groups fall apart, and never count again.
    pub fn take_offline(&mut self, cpu: u32) {
        self.offline.push(cpu);
        for group in self.groups.values_mut() {
            let leader = group.members[0].0;
            if leader.target == Target::Cpu(cpu) && leader.perf_type != CCI {
                group.members.truncate(1);
                group.on = false;
            }
        }
    }

    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Burst(time) => self.run(0, time, |_| time),
            Action::FailAlways => self.failing = Some(5),
            Action::Silence => self.starved = true,
            Action::Repair => (self.failing, self.starved) = (None, false),
            _ => assert_eq!(action, Action::Ungate),
        }
    }
}

fn core_type(cpu: u32) -> u32 {
    if cpu < 4 { LITTLE } else { BIG }
}

pub struct Fake(pub RefCell<State>);

impl Fake {
    pub fn with_counters(counters: usize) -> Self {
        Self(RefCell::new(State { counters, ..State::default() }))
    }

    /// A slice in which every event happens `count` times.
    pub fn run(&self, cpu: u32, time: u64, count: u64) {
        self.0.borrow_mut().run(cpu, time, |_| count);
    }

    /// The type and first configuration word of each group's members.
    pub fn groups(&self) -> Vec<Vec<(u32, u64)>> {
        let member = |(request, _): &(Request, u64)| (request.perf_type, request.config[0]);
        self.0.borrow().groups.values().map(|it| it.members.iter().map(member).collect()).collect()
    }

    fn call<T>(&self, call: impl FnOnce(&mut State) -> Result<T, i32>) -> io::Result<T> {
        let mut state = self.0.borrow_mut();
        match state.script.take() {
            Some((0, action)) => state.apply(action),
            later => state.script = later.map(|(calls, action)| (calls - 1, action)),
        }
        state.failing.map_or_else(|| call(&mut state), Err).map_err(io::Error::from_raw_os_error)
    }
}

pub struct Descriptor<'a>(&'a Fake, usize);

impl Drop for Descriptor<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().groups.remove(&self.1);
    }
}

impl<'a> Kernel for &'a Fake {
    type Descriptor = Descriptor<'a>;

    fn open(
        &self,
        &request: &Request,
        leader: Option<&mut Descriptor<'a>>,
    ) -> io::Result<Descriptor<'a>> {
        const ENOENT: i32 = 2;
        const ENODEV: i32 = 19;
        const EINVAL: i32 = 22;
        let number = self.call(|state| {
            match (request.target, request.perf_type) {
                (Target::Cpu(cpu), _) if state.offline.contains(&cpu) => return Err(ENODEV),
                (Target::Cpu(cpu), own @ (LITTLE | BIG)) if own != core_type(cpu) => {
                    return Err(ENOENT);
                }
                (Target::Cpu(_), CCI) if request.with_kernel => {}
                (_, CCI) => return Err(EINVAL),
                _ => {}
            }
            state.opened += 1;
            state.writes += 1;
            // A leader counts from when it is opened.
            let new = Group { members: vec![(request, 77)], on: true, enabled: 50, running: 20 };
            match leader.and_then(|leader| state.groups.get_mut(&leader.1)) {
                None => drop(state.groups.insert(state.opened, new)),
                Some(group) => {
                    let fits = group.members.len() < state.counters
                        && group.members[0].0.perf_type == request.perf_type;
                    if !fits && request.perf_type != SOFTWARE {
                        return Err(EINVAL);
                    }
                    group.members.extend(new.members);
                }
            }
            Ok(state.opened)
        })?;
        Ok(Descriptor(self, number))
    }

    fn set_enabled(&self, leader: &mut Descriptor<'a>, enabled: bool) -> io::Result<()> {
        self.call(|state| {
            state.writes += 1;
            let group = state.groups.get_mut(&leader.1).unwrap();
            group.on = enabled;
            // The call itself takes a cycle, which is all that a self-test can see here.
            if let [(Request { config: [CPU_CYCLES, ..], .. }, value)] = &mut group.members[..] {
                *value += u64::from(!state.starved);
            }
            Ok(())
        })
    }

    fn read(&self, leader: &mut Descriptor<'a>, into: &mut Vec<TimedValue>) -> io::Result<()> {
        self.call(|state| {
            state.reads += 1;
            let Group { ref members, enabled, running, .. } = state.groups[&leader.1];
            into.extend(members.iter().map(|&(_, value)| TimedValue { value, enabled, running }));
            Ok(())
        })
    }
}
