//! Adds up the runs of a PMU that other code drives.

use core::num::NonZeroU32;

use crate::driver::{ensure_fit, rolled};
use crate::lap::{Lap, Mark, Sums};
use crate::ledger::{self, Ledger};
use crate::{
    Capabilities, CommandStream, Count, Counter, CounterSet, CounterSpec, Counts, Health,
    PmuCounters, PmuResult, Reason, Snapshot,
};

/// A PMU that also adds up what it counts in each run, from `arm` to `stop` and `release`.
///
/// It reads nothing in between, so it costs a sampler nothing and takes no flag from it. A run is
/// therefore one interval, and one in which a counter wraps may be a lower bound. `N` is the most
/// events, cycles included.
pub struct Tally<P: PmuCounters, const N: usize> {
    pmu: P,
    events: [Option<(P::Event, Counter)>; N],
    run: Run,
    /// Whether the open run was armed again, and so has lost its earlier part.
    rearmed: bool,
    runs: u32,
    has_run: bool,
    ledger: Ledger<P::Value, N>,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Released,
    Open,
    Stopped,
}

/// What outlasts a [`Tally`].
#[derive(Clone, Copy, Debug, Default)]
pub struct TallyHistory {
    /// Whether any run has ended, in it or in those before it.
    pub has_run: bool,
    generation: u32,
}

impl<P: PmuCounters, const N: usize> Tally<P, N> {
    /// No runs yet. If it takes the place of an `earlier` tally, that one's marks give no counts.
    #[inline(always)]
    pub fn new(pmu: P, earlier: Option<TallyHistory>) -> Self {
        let mut ledger = Ledger::new();
        let TallyHistory { has_run, generation } = earlier.unwrap_or_default();
        ledger.now.generation = generation;
        Self {
            pmu,
            events: [None; N],
            run: Run::Released,
            rearmed: false,
            runs: 0,
            has_run,
            ledger,
        }
    }

    /// The driver.
    pub fn pmu(&self) -> &P {
        &self.pmu
    }

    /// How many runs have ended, modulo 2^32.
    pub fn runs(&self) -> u32 {
        self.runs
    }

    /// What a tally that takes its place must know.
    pub fn history(&self) -> TallyHistory {
        TallyHistory { has_run: self.has_run, generation: self.ledger.now.generation }
    }

    /// A baseline. A run that is open belongs wholly to what follows it.
    pub fn mark(&self) -> Mark<P::Value, N> {
        self.ledger.now
    }

    /// What the runs since `mark` counted. Cycles come first.
    #[inline(never)]
    pub fn since(&self, mark: &Mark<P::Value, N>) -> Counts<P::Event, N> {
        let count = |counter| match self.has_run {
            true => self.ledger.since(mark, self.ledger.column(counter)),
            false => Count::Unavailable(Reason::NoStream),
        };
        let placed = self.events.iter().map_while(|placed| *placed);
        Counts::new(placed.map(|(event, counter)| (event, count(counter))))
    }

    /// As [`LapSource::add_lap`](crate::lap::LapSource::add_lap), for the runs since `from`.
    #[inline(always)]
    pub fn add_lap(&self, from: &mut Mark<P::Value, N>, sums: &mut Sums<N>) -> Lap {
        self.ledger.add_lap(from, sums)
    }

    /// The event at `position`, and its column in a lap.
    pub fn event(&self, position: usize) -> Option<(P::Event, usize)> {
        self.events.get(position)?.map(|(event, counter)| (event, self.ledger.column(counter)))
    }
}

impl<P: PmuCounters, const N: usize> PmuCounters for Tally<P, N> {
    type Event = P::Event;
    type Value = P::Value;
    type BusError = P::BusError;

    const CONTEXT_WORDS: usize = P::CONTEXT_WORDS;
    const SNAPSHOT_SHOWS_RESET: bool = P::SNAPSHOT_SHOWS_RESET;

    fn configure(&mut self, cycles: Option<P::Event>, events: &[P::Event]) -> PmuResult<(), P> {
        ensure_fit(events.len() + usize::from(cycles.is_some()), N)?;
        self.pmu.configure(cycles, events)?;
        let first_lane = usize::from(cycles.is_some());
        for (position, place) in rolled(self.events.iter_mut().enumerate()) {
            *place = match position.checked_sub(first_lane) {
                Some(lane) => events.get(lane).copied().zip(Counter::event(lane)),
                None => cycles.map(|event| (event, Counter::CYCLES)),
            };
        }
        self.ledger.reconfigure(&self.pmu, events.len(), cycles.is_some());
        Ok(())
    }

    fn arm(&mut self) -> PmuResult<Health, P> {
        self.rearmed = core::mem::replace(&mut self.run, Run::Open) != Run::Released;
        let health = self.pmu.arm()?;
        self.ledger.open(&mut self.pmu, health).map(|()| health)
    }

    fn start(&mut self) -> PmuResult<(), P> {
        self.pmu.start()
    }

    fn stop(&mut self) -> PmuResult<(), P> {
        self.pmu.stop().map(|()| self.run = Run::Stopped)
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> PmuResult<(), P> {
        self.ledger.note_raised(counters);
        self.pmu.clear_overflow(counters)
    }

    fn release(&mut self) -> PmuResult<(), P> {
        let run = core::mem::replace(&mut self.run, Run::Released);
        if run == Run::Released {
            return self.pmu.release();
        }
        (self.runs, self.has_run) = (self.runs.wrapping_add(1), true);
        if self.rearmed {
            self.ledger.fault(Reason::StateLost);
        }
        let read = self.ledger.advance_in_any_case(&mut self.pmu);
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

    #[inline(always)]
    fn spec(&self, counter: Counter) -> CounterSpec {
        ledger::spec(&self.pmu, counter)
    }

    #[inline(always)]
    fn check(&mut self) -> PmuResult<Health, P> {
        ledger::check(&mut self.pmu)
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
