//! [`PmuCounters`] on perf events.

use std::hint::black_box;
use std::marker::PhantomData;
use std::{fmt, iter};

use pmu_traits::driver::ensure_fit;
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent, Reason,
    Sampled, Snapshot, TimedValue,
};

use crate::event::Family;
use crate::groups::Groups;
use crate::kernel::{Kernel, Linux};
use crate::{Event, Omission, OsError, Support, System, Target, events};

type Outcome<T = ()> = Result<T, Error<OsError>>;

/// The counters of a thread, of child processes or of a CPU.
///
/// `E` is the type of the events that it is given: [`Event`], or that of `armv8-pmu` or `cci-pmu`.
/// It takes up to 31 of them. Those that do not fit the hardware take turns, and are estimated.
pub struct LinuxPmu<E = Event, K: Kernel = Linux> {
    /// From `arm` until `release`.
    open: Option<Groups<K>>,
    whole: bool,
    /// That of the measurement that was released last.
    omission: Option<Omission>,
    /// The counters whose zeros that measurement proved.
    vouched: CounterSet,
    events: Vec<Event>,
    support: Vec<Support>,
    target: Target,
    with_kernel: bool,
    system: System,
    kernel: K,
    given: PhantomData<fn(E)>,
}

impl<E> LinuxPmu<E> {
    /// Counts for `target`: on a CPU everything, and otherwise user space, which needs the least
    /// permission; but see [`Event::always_includes_kernel`]. Nothing is opened until a
    /// measurement begins.
    pub fn new(target: Target) -> Outcome<Self> {
        Ok(Self::on(Linux, System::this().map_err(Error::System)?, target))
    }
}

impl<E, K: Kernel> LinuxPmu<E, K> {
    /// The same, on any kernel and system.
    pub fn on(kernel: K, system: System, target: Target) -> Self {
        Self {
            open: None,
            whole: false,
            omission: None,
            vouched: CounterSet::EMPTY,
            events: Vec::new(),
            support: Vec::new(),
            target,
            with_kernel: matches!(target, Target::Cpu(_)),
            system,
            kernel,
            given: PhantomData,
        }
    }

    /// Chooses whether events in the kernel and the hypervisor are counted too.
    pub fn with_kernel(mut self, included: bool) -> Self {
        self.with_kernel = included;
        self
    }

    /// Why the latest counts of [`Target::Children`] or [`Target::Task`] are lower bounds, if so.
    #[inline]
    pub fn omission(&self) -> Option<Omission> {
        self.open.as_ref().map_or(self.omission, |open| open.watch.omission())
    }

    /// Whether the running counters can be read without a system call.
    pub fn reads_directly(&self) -> bool {
        let pages = self.open.as_ref().and_then(|open| open.pages.as_ref());
        // One try can fall on a context switch.
        let mut tries = iter::repeat_n(pages, 3).flatten();
        tries.any(|pages| pages.read(&mut [TimedValue::default()]))
    }

    /// What a snapshot gives, but always from the kernel's `read()`.
    #[inline(never)]
    pub fn read_from_kernel(&mut self, into: &mut [TimedValue]) -> Outcome {
        let open = self.open.as_mut().ok_or(Error::NotStarted)?;
        self.whole &= open.read(&self.kernel, into).map_err(Error::System)?;
        Ok(())
    }

    fn vouches_for(&self, counter: Counter) -> bool {
        let released = self.vouched.contains(counter);
        self.open.as_ref().map_or(released, |open| open.vouches_for(counter.index()))
    }

    fn open(&self, events: &[Event], target: Target) -> Result<Groups<K>, OsError> {
        Groups::open(&self.kernel, &self.system, events, target, self.with_kernel)
    }

    /// An event that the core lacks gives the same error as on bare metal.
    fn support(&self, event: Event) -> Outcome<Support> {
        self.system.support(event, self.target).map_err(|error| match error {
            OsError::Unsupported { .. } if !matches!(event.family, Family::Cci(_)) => {
                Error::UnsupportedEvent {
                    device: self.system.core_device(),
                    event: event.descriptor(),
                }
            }
            error => Error::System(error),
        })
    }

    fn cycles_move(&self) -> Result<bool, OsError> {
        let target = if let Target::Cpu(_) = self.target { self.target } else { Target::Thread };
        let mut open = self.open(&[events::CYCLES], target)?;
        let (mut before, mut after) = ([TimedValue::default()], [TimedValue::default()]);
        open.read(&self.kernel, &mut before)?;
        open.start(&self.kernel)?;
        (0..1000).for_each(|step| _ = black_box(step));
        open.stop(&self.kernel)?;
        Ok(open.read(&self.kernel, &mut after)? && after[0].value > before[0].value)
    }
}

impl<E: PmuEvent + Into<Event>, K: Kernel> PmuCounters for LinuxPmu<E, K> {
    type Event = E;
    type Value = TimedValue;
    type BusError = OsError;

    /// Cycles can take turns like any event, so they are not given a counter without times.
    #[inline]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: self.system.core_device(),
            event_counters: Counter::MAX_EVENT_COUNTERS,
            cycle_counter: false,
            overflow_flags: true,
            clock_hz: None,
        }
    }

    fn configure(&mut self, cycles: Option<E>, events: &[E]) -> Outcome {
        if cycles.is_some() {
            let available = Counter::MAX_EVENT_COUNTERS;
            return Err(Error::NoSuchCounter { counter: Counter::CYCLES, available });
        }
        ensure_fit(events.len(), Counter::MAX_EVENT_COUNTERS)?;
        let events: Vec<Event> = events.iter().map(|&event| event.into()).collect();
        self.support = events.iter().map(|&event| self.support(event)).collect::<Outcome<_>>()?;
        self.whole &= self.events == events;
        self.vouched = CounterSet::EMPTY;
        self.events = events;
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let is_doubted = self.support.get(counter.index()) == Some(&Support::Unconfirmed)
            && !self.vouches_for(counter);
        if is_doubted { Support::Unconfirmed } else { Support::Confirmed }.into()
    }

    fn arm(&mut self) -> Outcome<Health> {
        self.open = None;
        self.open = Some(self.open(&self.events, self.target).map_err(Error::System)?);
        self.whole = true;
        Ok(Health::Counting)
    }

    fn start(&mut self) -> Outcome {
        self.open.as_mut().ok_or(Error::NotStarted)?.start(&self.kernel).map_err(Error::System)
    }

    fn stop(&mut self) -> Outcome {
        self.open.as_mut().map_or(Ok(()), |open| open.stop(&self.kernel)).map_err(Error::System)
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<TimedValue, N>) -> Outcome {
        let pages = self.open.as_ref().and_then(|open| open.pages.as_ref());
        if !pages.is_some_and(|pages| pages.read(&mut into.events)) {
            self.read_from_kernel(&mut into.events)?;
        }
        into.control = self.whole.into();
        Ok(())
    }

    fn clear_overflow(&mut self, _: CounterSet) -> Outcome {
        Ok(())
    }

    /// Nobody else can change an open event, and each reading shows whether its CPU went offline.
    #[inline]
    fn check(&mut self) -> Outcome<Health> {
        Ok(match (self.whole, self.omission()) {
            (true, None) => Health::Counting,
            (true, Some(_)) => Health::MayPause,
            (false, _) => Health::Unavailable(Reason::StateLost),
        })
    }

    fn release(&mut self) -> Outcome {
        let vouched = Counter::events().filter(|&counter| self.vouches_for(counter));
        self.vouched = vouched.fold(CounterSet::EMPTY, CounterSet::with);
        (self.omission, self.open, self.whole) = (self.omission(), None, false);
        Ok(())
    }

    fn self_test(&mut self) -> Outcome {
        let moved = self.cycles_move().map_err(Error::System)?;
        if moved { Ok(()) } else { Err(Error::Unavailable(Reason::Silent)) }
    }
}

impl<E: PmuEvent + Into<Event>, K: Kernel> Sampled for LinuxPmu<E, K> {
    const SNAPSHOT_SHOWS_RESET: bool = true;

    fn identification(&self) -> [u32; 2] {
        let midr = match self.target {
            Target::Cpu(cpu) => self.system.midr(cpu),
            _ => self.system.common_midr(),
        };
        [midr.unwrap_or(0), 0]
    }
}

impl<E, K: Kernel> fmt::Debug for LinuxPmu<E, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("LinuxPmu");
        fields.field("target", &self.target).field("events", &self.events).finish_non_exhaustive()
    }
}
