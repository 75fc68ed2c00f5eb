//! A debugger, as the registers and the clock that a driver takes.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::{Duration, Instant};

use pmu_traits::{Clock, RegisterAccess};

use crate::transport::{Stops, TransportError, WriteMemory, pause};

/// The connection, which the devices share.
pub struct Link {
    target: Rc<RefCell<Box<dyn WriteMemory>>>,
    connected: Instant,
    /// How often the target was let run, and for how long in all.
    runs: Cell<(u64, Duration)>,
}

impl Link {
    pub fn new(target: Box<dyn WriteMemory>) -> Self {
        Self { target: Rc::new(target.into()), connected: Instant::now(), runs: Cell::default() }
    }

    /// The registers from `base` upwards.
    pub fn window(&self, base: u64) -> Window {
        Window { target: self.target.clone(), base, abandoned: Rc::default() }
    }

    pub fn clock(&self) -> HostClock {
        HostClock(self.connected)
    }

    /// Lets the target run for `time`, or until Ctrl-C.
    pub fn let_run(&self, time: Duration) -> Result<(), TransportError> {
        let (mut target, began) = (self.target.borrow_mut(), Instant::now());
        let outcome = target.release().and_then(|()| pause(target.as_mut(), time));
        self.runs.update(|(runs, total)| (runs + 1, total + began.elapsed()));
        outcome
    }

    pub fn stops(&self) -> Stops {
        self.target.borrow().stops()
    }

    /// Gives the target up, and says how much it was halted, if it was.
    pub fn leave(self) -> impl Iterator<Item = String> {
        let (Stops { count, time }, (runs, running)) = (self.stops(), self.runs.get());
        let stopped = (count != 0).then(|| {
            format!(
                "The target stopped by itself (stops: {count}, about {time:.1?} in all), so counts \
                 and rates are lower bounds. Remove its breakpoints and semihosting calls."
            )
        });
        let (halts, halted) = (runs + 1, self.connected.elapsed().saturating_sub(running));
        let halted = self.target.borrow().halts_for_access().then(|| {
            format!(
                "The debugger halted the core for each access (halts: {halts}, about {halted:.1?} \
                 in all). A halted core counts nothing; an NPU or a CCI counts on."
            )
        });
        halted.into_iter().chain(stopped)
    }
}

/// One device's registers, each reached in a single 32-bit access.
#[derive(Clone)]
pub struct Window {
    target: Rc<RefCell<Box<dyn WriteMemory>>>,
    base: u64,
    abandoned: Rc<Cell<bool>>,
}

impl Window {
    /// Drops every later write, through any copy: the device is the firmware's again.
    pub fn abandon(&self) {
        self.abandoned.set(true);
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.get()
    }
}

impl RegisterAccess for Window {
    type Error = TransportError;

    fn read(&mut self, offset: usize) -> Result<u32, TransportError> {
        self.target.borrow_mut().read_register(self.base + offset as u64)
    }

    fn write(&mut self, offset: usize, value: u32) -> Result<(), TransportError> {
        if self.is_abandoned() {
            return Ok(());
        }
        self.target.borrow_mut().write_words(self.base + offset as u64, &[value])
    }
}

/// The host's time, which bounds what a target can have counted.
#[derive(Clone, Copy)]
pub struct HostClock(Instant);

impl Clock for HostClock {
    fn now(&mut self) -> u64 {
        self.0.elapsed().as_micros() as u64
    }

    fn hz(&self) -> NonZeroU32 {
        const { NonZeroU32::new(1_000_000).unwrap() }
    }
}
