//! Samples an Ethos-U into an Event Recorder ring, for Arm's script and for Keil.

use pmu_capture::event_recorder::{Readings, Writer, id};
use pmu_capture::{Exclusive, exclusively};
use pmu_traits::{
    Clock, Counter, CounterSet, Error, Health, PmuEvent, PmuResult, Sampled, Snapshot,
};

use crate::ENABLED;

/// QREAD and STATUS, and the counters.
type Reading<const COUNTERS: usize> = ([u32; 2], Snapshot<u32, COUNTERS>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Run {
    None,
    Counting,
    /// Its counts could not go on, and the next sample starts another.
    Ended,
}

/// Records the samples of Arm's Ethos-U monitor: cycles, QREAD, STATUS and `COUNTERS` counts.
///
/// Counts run from the start of the run, whose first sample is all zeros. The format cannot mark
/// a count, so a reading that is not the true total is never written: if the PMU loses its state or
/// a counter wraps, [`id::STATE_LOST`] or [`id::WRAPPED`] takes the sample's place, and the next
/// call of [`sample`](Self::sample) starts a new run. [`Sampler`](crate::Sampler) counts through
/// wraps, and costs less.
#[derive(Debug)]
pub struct EventRecorderSampler<P, C, const SLOTS: usize, const COUNTERS: usize>
where
    P: Sampled<Value = u32>,
    C: Clock,
{
    pmu: P,
    writer: Writer<C, SLOTS, COUNTERS>,
    run: Run,
    ordinals: [u16; COUNTERS],
    in_use: CounterSet,
    baseline: Snapshot<u32, COUNTERS>,
    /// The low half of the cycle counter at the last sample.
    last_cycles: u32,
}

impl<P, C, const SLOTS: usize, const COUNTERS: usize> EventRecorderSampler<P, C, SLOTS, COUNTERS>
where
    P: Sampled<Value = u32>,
    C: Clock,
{
    /// A stopped sampler with event *n* on counter *n*. It has written no register and no record.
    ///
    /// `ordinal` gives an event's position in Arm's C enum: `|event| event.ordinal(product)`. An
    /// event is refused if it has none, or if the device may not implement it, since the format
    /// could not tell its zero from a count.
    pub fn new(
        mut pmu: P,
        events: &[P::Event],
        ordinal: impl Fn(&P::Event) -> Option<u16>,
        writer: Writer<C, SLOTS, COUNTERS>,
    ) -> PmuResult<Self, P> {
        const {
            assert!(
                P::CONTEXT_WORDS == 2 && P::SNAPSHOT_SHOWS_RESET,
                "Event Recorder samples are those of an Ethos-U"
            );
        }
        pmu_traits::driver::ensure_fit(events.len(), COUNTERS)?;
        pmu.configure(None, events)?;
        let mut ordinals = [0; COUNTERS];
        for ((place, event), counter) in ordinals.iter_mut().zip(events).zip(Counter::events()) {
            *place = ordinal(event).filter(|_| pmu.spec(counter).confirmed).ok_or_else(|| {
                Error::UnsupportedEvent { device: "Event Recorder", event: event.descriptor() }
            })?;
        }
        let in_use = CounterSet::first_events(events.len()) | CounterSet::CYCLES;
        let baseline = Snapshot::default();
        Ok(Self { pmu, writer, run: Run::None, ordinals, in_use, baseline, last_cycles: 0 })
    }

    /// Whether it has been started and not stopped.
    pub fn is_running(&self) -> bool {
        self.run != Run::None
    }

    /// Programs the PMU, takes a first sample and starts counting, unless it is running.
    #[inline]
    pub fn start(&mut self) -> PmuResult<(), P> {
        if ENABLED && self.run == Run::None { self.open_run() } else { Ok(()) }
    }

    /// Takes a sample. It does nothing, and leaves the device alone, while it is stopped.
    ///
    /// Interrupts are masked while it reads and writes. It never blocks, divides or panics.
    #[inline(always)]
    pub fn sample(&mut self) -> PmuResult<(), P> {
        match self.run {
            _ if !ENABLED => Ok(()),
            Run::Counting => self.take_sample(),
            Run::Ended => self.open_run(),
            Run::None => Ok(()),
        }
    }

    /// Stops counting, checks the PMU, takes a last sample and releases the PMU, if it is running.
    pub fn stop(&mut self) -> PmuResult<(), P> {
        if !ENABLED || self.run == Run::None {
            return Ok(());
        }
        let closed = if self.run == Run::Counting { self.close_run() } else { Ok(()) };
        self.run = Run::None;
        closed.and(self.pmu.release())
    }

    /// Starts a run from zero, after ending any other. It is made for the `ethosu_inference_begin`
    /// hook.
    pub fn begin_inference(&mut self) -> PmuResult<(), P> {
        self.stop()?;
        self.start()
    }

    /// [`stop`](Self::stop), for the `ethosu_inference_end` hook.
    pub fn end_inference(&mut self) -> PmuResult<(), P> {
        self.stop()
    }

    #[cold]
    fn open_run(&mut self) -> PmuResult<(), P> {
        let opened = self.arm_and_start();
        if opened.is_err() {
            self.run = Run::None;
            // The first error names the cause.
            self.pmu.release().ok();
        }
        opened
    }

    fn arm_and_start(&mut self) -> PmuResult<(), P> {
        let health = self.pmu.arm()?;
        self.announce(health);
        if let Health::Unavailable(reason) = health {
            return Err(Error::Unavailable(reason));
        }
        let first = self.read()?;
        (self.run, self.baseline) = (Run::Counting, first.1);
        self.record_rarely(first);
        self.pmu.start()
    }

    fn close_run(&mut self) -> PmuResult<(), P> {
        self.pmu.stop()?;
        // The check may run the counters, so they are read first, and written only if it passes.
        let last = self.read()?;
        let health = self.pmu.check()?;
        self.announce(health);
        if !matches!(health, Health::Unavailable(_)) {
            self.record_rarely(last);
        }
        Ok(())
    }

    fn announce(&mut self, health: Health) {
        match health {
            Health::Counting => {}
            Health::MayPause => self.writer.event(id::MAY_PAUSE, [0; 2]),
            Health::Unavailable(_) => self.writer.event(id::STATE_LOST, [0; 2]),
        }
    }

    #[inline(never)]
    fn take_sample(&mut self) -> PmuResult<(), P> {
        exclusively(
            #[inline(always)]
            |lock| {
                let reading = self.read()?;
                if reading.1.cycles as u32 == self.last_cycles {
                    return self.sample_standstill();
                }
                self.record(lock, reading);
                Ok(())
            },
        )
    }

    /// Only the full check tells an NPU at rest from counters that have been turned off.
    #[cold]
    fn sample_standstill(&mut self) -> PmuResult<(), P> {
        let reading = self.read()?;
        match self.pmu.check()? {
            Health::Unavailable(_) => self.end_run(id::STATE_LOST, CounterSet::EMPTY),
            _ => self.record_rarely(reading),
        }
        Ok(())
    }

    /// One copy of the writer serves every path that is not timed.
    #[inline(never)]
    fn record_rarely(&mut self, reading: Reading<COUNTERS>) {
        exclusively(|lock| self.record(lock, reading));
    }

    #[inline]
    fn read(&mut self) -> PmuResult<Reading<COUNTERS>, P> {
        Ok((self.pmu.context()?, Snapshot::of(&mut self.pmu)?))
    }

    /// Flags are never cleared during a run, so clear ones prove that no counter has wrapped.
    #[inline(always)]
    fn record(&mut self, lock: Exclusive<'_>, (context, now): Reading<COUNTERS>) {
        let wrapped = now.overflow & self.in_use;
        let (cycles, went_back) = now.cycles.overflowing_sub(self.baseline.cycles);
        if now.state_lost() || went_back {
            return self.end_run(id::STATE_LOST, CounterSet::EMPTY);
        }
        if !wrapped.is_empty() {
            return self.end_run(id::WRAPPED, wrapped);
        }
        self.last_cycles = now.cycles as u32;
        let mut counts = now.events;
        pmu_traits::unroll!(counter, count in counts, [0 1 2 3 4 5 6 7] => {
            match count.checked_sub(self.baseline.value(counter).unwrap_or(0) as u32) {
                Some(events) => *count = events,
                // Someone has zeroed it.
                None => return self.end_run(id::STATE_LOST, CounterSet::EMPTY),
            }
        });
        self.writer.sample(lock, &Readings { cycles, context, events: self.ordinals, counts });
    }

    #[cold]
    fn end_run(&mut self, why: u16, counters: CounterSet) {
        self.writer.event(why, [counters.bits(), 0]);
        self.run = Run::Ended;
    }
}

impl<P, C, const SLOTS: usize, const COUNTERS: usize> Drop
    for EventRecorderSampler<P, C, SLOTS, COUNTERS>
where
    P: Sampled<Value = u32>,
    C: Clock,
{
    fn drop(&mut self) {
        // A caller that wants the error calls `stop` first.
        self.stop().ok();
    }
}
