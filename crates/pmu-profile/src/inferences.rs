//! Measures every command stream that an accelerator's own driver runs.

use core::fmt;
use core::num::NonZeroU32;

use critical_section::CriticalSection;
use pmu_capture::{Recorder, exclusively};
use pmu_traits::lap::{Lap, LapSource, Mark, Sums};
use pmu_traits::{Clock, Counts, Error, FnClock, PmuCounters, PmuEvent, PmuResult, Reason, Tally};

use crate::slot::Slot;
use crate::{ENABLED, Sampler, SamplerError};

/// Samples each command stream into a ring, and adds the streams up. It is made to be a `static`
/// that the hooks of Arm's Ethos-U driver and a timer interrupt all reach, on one core.
///
/// Each stream programs the PMU afresh, so the driver's resets and power-downs between streams lose
/// nothing. `N` is the most events, cycles included. Every call masks interrupts while it runs.
///
/// Give it to [`Regions::count`](crate::Regions::count), and a region counts the streams that end
/// inside it, however often the NPU is reset between them.
pub struct Inferences<P: PmuCounters, const N: usize, C: Clock = FnClock> {
    state: Slot<Started<P, N, C>>,
}

#[repr(C)]
struct Started<P: PmuCounters, const N: usize, C: Clock> {
    sampler: Sampler<Tally<P, N>, C, N>,
    /// Where the totals begin, and how many streams had ended there.
    origin: Mark<P::Value, N>,
    streams_before: u32,
}

/// What some command streams counted together. One that faulted or timed out is among them, with
/// the work that it did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StreamTotals<E, const N: usize> {
    /// How many streams have ended. None after an inference means that the hooks did not run.
    pub streams: u32,
    /// Their sum, which has the weakest kind among them.
    pub counts: Counts<E, N>,
}

impl<P: PmuCounters, const N: usize, C: Clock> Inferences<P, N, C> {
    /// Its hooks do nothing until it is started.
    pub const fn new() -> Self {
        Self { state: Slot::new() }
    }

    /// Takes over `pmu`, in place of any earlier one, and zeroes the totals. It writes no register
    /// until a stream begins. If the events are refused, nothing changes.
    pub fn start(
        &self,
        pmu: P,
        events: &[P::Event],
        recorder: Recorder<C>,
    ) -> Result<(), SamplerError<P::BusError>> {
        critical_section::with(|_| {
            let earlier = self.state.with(|earlier| earlier.sampler.pmu().history());
            let sampler = Sampler::of_up_to(Tally::new(pmu, earlier), events, recorder)?;
            self.state.clear();
            let origin = sampler.pmu().mark();
            let filled = self.state.fill(|| Ok(Started { sampler, origin, streams_before: 0 }));
            filled.unwrap_or(Err(Error::Busy.into()))
        })
    }

    /// The work of `ethosu_inference_begin`. A stream that was never ended is ended first. A hook
    /// may ignore the error, because the totals show it too.
    pub fn begin(&self) -> PmuResult<(), P> {
        self.begin_timed(NonZeroU32::MIN).map(drop)
    }

    /// The same, with the delay of [`Sampler::begin_inference`] for the sampling timer.
    pub fn begin_timed(&self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.try_lock(|started| {
            // A failure of the stream before is in the totals, and must not cost this one.
            let _ = started.sampler.end_inference();
            started.sampler.begin_inference(period)
        })
    }

    /// The work of `ethosu_inference_end`. It does nothing if no stream is open.
    pub fn end(&self) -> PmuResult<(), P> {
        self.try_lock(|started| started.sampler.end_inference())
    }

    /// Takes a sample, from a timer interrupt. Between streams it leaves the device alone.
    #[inline(always)]
    pub fn sample(&self) {
        if ENABLED {
            // Masking alone is quicker than a critical section, and is enough on the ring's core.
            exclusively(
                #[inline(always)]
                |_| {
                    self.state.with(
                        #[inline(always)]
                        |started| {
                            if started.sampler.is_running() {
                                started.sampler.sample();
                            }
                        },
                    )
                },
            );
        }
    }

    /// The streams that have ended since [`start`](Self::start) or [`reset`](Self::reset).
    pub fn totals(&self) -> PmuResult<StreamTotals<P::Event, N>, P> {
        if !ENABLED {
            return Err(Error::NotStarted);
        }
        self.lock(|Started { sampler, origin, streams_before }| StreamTotals {
            streams: sampler.pmu().runs().wrapping_sub(*streams_before),
            counts: sampler.pmu().since(origin),
        })
    }

    /// Zeroes the totals. The ring and regions keep what they have.
    pub fn reset(&self) -> PmuResult<(), P> {
        self.lock(|Started { sampler, origin, streams_before }| {
            (*origin, *streams_before) = (sampler.pmu().mark(), sampler.pmu().runs());
        })
    }

    /// Calls `access` with the driver, as for its identity.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&P) -> R) -> PmuResult<R, P> {
        self.lock(|started| access(started.sampler.pmu().pmu()))
    }

    #[inline(always)]
    fn lock<R>(&self, access: impl FnOnce(&mut Started<P, N, C>) -> R) -> PmuResult<R, P> {
        self.try_lock(|started| Ok(access(started)))
    }

    #[inline(always)]
    fn try_lock<R>(
        &self,
        access: impl FnOnce(&mut Started<P, N, C>) -> PmuResult<R, P>,
    ) -> PmuResult<R, P> {
        let refusal = || Err(if self.state.is_empty() { Error::NotStarted } else { Error::Busy });
        critical_section::with(|_| self.state.with_or(access, refusal))
    }
}

/// It never touches the device: its counts rise as each stream ends.
impl<P: PmuCounters, const N: usize, C: Clock> LapSource<N> for Inferences<P, N, C> {
    type Event = P::Event;
    type Value = P::Value;

    #[inline(always)]
    fn add_lap(
        &self,
        _: CriticalSection<'_>,
        from: &mut Mark<P::Value, N>,
        sums: &mut Sums<N>,
    ) -> Lap {
        self.state.with(|started| started.sampler.pmu().add_lap(from, sums)).unwrap_or(Lap::Failed)
    }

    fn device(&self) -> &'static str {
        self.with_pmu(|pmu| pmu.capabilities().device).unwrap_or_default()
    }

    fn event(&self, position: usize) -> Option<(P::Event, usize)> {
        self.lock(|started| started.sampler.pmu().event(position)).ok()?
    }

    fn unproven(&self) -> Option<Reason> {
        let has_run = self.lock(|started| started.sampler.pmu().history().has_run);
        matches!(has_run, Ok(false)).then_some(Reason::NoStream)
    }
}

impl<P: PmuCounters, const N: usize, C: Clock> Default for Inferences<P, N, C> {
    fn default() -> Self {
        Self::new()
    }
}

/// The number of streams and a line for each event, with no line end after the last.
impl<E: PmuEvent, const N: usize> fmt::Display for StreamTotals<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.streams {
            0 => f.write_str(
                "No command stream has ended. If one has run, the driver called its own weak \
                 hooks, or ran it on another NPU.",
            ),
            streams => write!(f, "Command streams: {}\n{}", u64::from(streams), self.counts),
        }
    }
}
