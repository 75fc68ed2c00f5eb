//! Adds up the runs of a PMU that other code drives.

use core::num::NonZeroU32;

use crate::ledger::{Ledger, Mark};
use crate::{
    Capabilities, CommandStream, Counter, CounterSet, CounterSpec, Counts, Health, PmuCounters,
    PmuResult, Reason, Snapshot,
};

/// A PMU that also adds up what it counts in each run, from `arm` to `stop` and `release`.
///
/// It reads nothing in between, so it costs a sampler nothing and takes no flag from it. A run is
/// therefore one interval, and one in which a counter wraps may be a lower bound. `N` is the most
/// events, cycles included.
pub struct Tally<P: PmuCounters, const N: usize> {
    pmu: P,
    events: [Option<(P::Event, Counter)>; N],
    in_use: CounterSet,
    run: Run,
    runs: u32,
    ledger: Ledger<P::Value, N>,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Released,
    Open,
    Stopped,
}

/// A [`Tally`] at one moment.
pub struct TallyMark<P: PmuCounters, const N: usize> {
    runs: u32,
    ledger: Mark<P::Value, N>,
}

impl<P: PmuCounters, const N: usize> Tally<P, N> {
    /// No runs yet.
    pub fn new(pmu: P) -> Self {
        let (events, in_use) = ([None; N], CounterSet::EMPTY);
        Self { pmu, events, in_use, run: Run::Released, runs: 0, ledger: Ledger::new() }
    }

    /// The driver.
    pub fn pmu(&self) -> &P {
        &self.pmu
    }

    /// A baseline. A run that is open belongs wholly to what follows it.
    pub fn mark(&self) -> TallyMark<P, N> {
        TallyMark { runs: self.runs, ledger: self.ledger.now }
    }

    /// How many runs have ended since `mark`, modulo 2^32.
    #[inline(always)]
    pub fn runs_since(&self, mark: &TallyMark<P, N>) -> u32 {
        self.runs.wrapping_sub(mark.runs)
    }

    /// What those runs counted. Cycles come first.
    #[inline(never)]
    pub fn since(&self, mark: &TallyMark<P, N>) -> Counts<P::Event, N> {
        let count = |(event, counter)| (event, self.ledger.since(&mark.ledger, counter));
        Counts { entries: self.events.map(|entry| entry.map(count)) }
    }

    /// Whether `event` is counted, and the device is known to implement it.
    pub fn confirms(&self, event: P::Event) -> bool {
        let mut placed = self.events.iter().flatten();
        placed.any(|&(own, counter)| own == event && self.pmu.spec(counter).confirmed)
    }
}

impl<P: PmuCounters, const N: usize> PmuCounters for Tally<P, N> {
    type Event = P::Event;
    type Value = P::Value;
    type BusError = P::BusError;

    const CONTEXT_WORDS: usize = P::CONTEXT_WORDS;
    const SNAPSHOT_SHOWS_RESET: bool = P::SNAPSHOT_SHOWS_RESET;

    fn configure(&mut self, cycles: Option<P::Event>, events: &[P::Event]) -> PmuResult<(), P> {
        crate::driver::ensure_fit(events.len() + usize::from(cycles.is_some()), N)?;
        self.pmu.configure(cycles, events)?;
        let lanes = events.iter().copied().zip(Counter::events());
        let mut placed = cycles.map(|event| (event, Counter::CYCLES)).into_iter().chain(lanes);
        self.events.fill_with(|| placed.next());
        self.in_use = CounterSet::first_events(events.len());
        if self.pmu.capabilities().cycle_counter {
            self.in_use = self.in_use.with(Counter::CYCLES);
        }
        self.ledger.reconfigured();
        Ok(())
    }

    fn arm(&mut self) -> PmuResult<Health, P> {
        if core::mem::replace(&mut self.run, Run::Open) != Run::Released {
            // The run so far is lost with the values that arming overwrites.
            self.ledger.invalidate(Reason::StateLost);
        }
        let health = self.pmu.arm()?;
        self.ledger.open(&mut self.pmu, self.in_use, health).map(|()| health)
    }

    fn start(&mut self) -> PmuResult<(), P> {
        self.pmu.start()
    }

    fn stop(&mut self) -> PmuResult<(), P> {
        self.pmu.stop().map(|()| self.run = Run::Stopped)
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> PmuResult<(), P> {
        self.ledger.note_raised(counters & self.in_use);
        self.pmu.clear_overflow(counters)
    }

    fn release(&mut self) -> PmuResult<(), P> {
        let run = core::mem::replace(&mut self.run, Run::Released);
        if run == Run::Released {
            return self.pmu.release();
        }
        self.runs = self.runs.wrapping_add(1);
        let read = self.ledger.advance(&mut self.pmu, self.in_use);
        // A run that was abandoned holds only part of the work, however sound its counters are.
        if read.is_err() || run == Run::Open && !self.ledger.state_lost() {
            self.ledger.invalidate(Reason::ReadFailed);
        }
        read.and(self.pmu.release())
    }

    #[inline(always)]
    fn snapshot_into<const M: usize>(
        &mut self,
        into: &mut Snapshot<P::Value, M>,
    ) -> PmuResult<(), P> {
        self.pmu.snapshot_into(into)
    }

    #[inline(always)]
    fn context(&mut self, index: usize) -> PmuResult<u32, P> {
        self.pmu.context(index)
    }

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        self.pmu.capabilities()
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        self.pmu.spec(counter)
    }

    fn check(&mut self) -> PmuResult<Health, P> {
        self.pmu.check()
    }

    fn self_test(&mut self) -> PmuResult<(), P> {
        self.pmu.self_test()
    }

    fn clock(&mut self) -> Option<u64> {
        self.pmu.clock()
    }

    fn clock_hz(&self) -> Option<NonZeroU32> {
        self.pmu.clock_hz()
    }

    fn identification(&self) -> [u32; 2] {
        self.pmu.identification()
    }

    fn command_stream(&mut self) -> PmuResult<Option<CommandStream>, P> {
        self.pmu.command_stream()
    }
}
