//! Measures every command stream that an accelerator's own driver runs.

mod sums;

use core::cell::RefCell;
use core::fmt;
use core::num::NonZeroU32;

use critical_section::Mutex;
use pmu_capture::Recorder;
use pmu_traits::{Clock, Counts, Error, FnClock, PmuCounters, PmuEvent, PmuResult};
use pmu_traits::{Tally, TallyMark};

use crate::{ENABLED, Sampler, SamplerError};
pub use sums::StreamSums;

/// Samples each command stream into a ring, and adds the streams up. It is made to be a `static`
/// that the hooks of Arm's Ethos-U driver and a timer interrupt all reach.
///
/// Each stream programs the PMU afresh, so the driver's resets and power-downs between streams lose
/// nothing. `N` is the most events, cycles included. Every call masks interrupts while it runs.
pub struct Inferences<P: PmuCounters, const N: usize, C: Clock = FnClock> {
    state: Mutex<RefCell<Option<Started<P, N, C>>>>,
}

#[repr(C)]
struct Started<P: PmuCounters, const N: usize, C: Clock> {
    sampler: Sampler<Tally<P, N>, C, N>,
    /// Changes with each `start`, after which older marks mean nothing.
    generation: u32,
    origin: TallyMark<P, N>,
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
        Self { state: Mutex::new(RefCell::new(None)) }
    }

    /// Takes over `pmu`, in place of any earlier one, and zeroes the totals. It writes no register
    /// until a stream begins. If the events are refused, nothing changes.
    pub fn start(
        &self,
        pmu: P,
        events: &[P::Event],
        recorder: Recorder<C>,
    ) -> Result<(), SamplerError<P::BusError>> {
        let sampler = Sampler::of_up_to(Tally::new(pmu), events, recorder)?;
        let origin = sampler.pmu().mark();
        critical_section::with(|section| {
            let mut state = self.state.borrow(section).try_borrow_mut().or(Err(Error::Busy))?;
            let generation = state.as_ref().map_or(0, |old| old.generation.wrapping_add(1));
            *state = Some(Started { sampler, generation, origin });
            Ok(())
        })
    }

    /// The work of `ethosu_inference_begin`. A stream that was never ended is ended first. A hook
    /// may ignore the error, because the totals show it too.
    pub fn begin(&self) -> PmuResult<(), P> {
        self.begin_timed(NonZeroU32::MIN).map(drop)
    }

    /// The same, with the delay of [`Sampler::begin_inference`] for the sampling timer.
    pub fn begin_timed(&self, period: NonZeroU32) -> PmuResult<u32, P> {
        self.lock(|started| {
            // A failure of the stream before is in the totals, and must not cost this one.
            let _ = started.sampler.end_inference();
            started.sampler.begin_inference(period)
        })?
    }

    /// The work of `ethosu_inference_end`. It does nothing if no stream is open.
    pub fn end(&self) -> PmuResult<(), P> {
        self.lock(|started| started.sampler.end_inference())?
    }

    /// Takes a sample, from a timer interrupt. Between streams it leaves the device alone.
    #[inline(always)]
    pub fn sample(&self) {
        if ENABLED {
            // Before `start` there is nothing to sample.
            let _ = self.lock(
                #[inline(always)]
                |started| started.sampler.sample(),
            );
        }
    }

    /// The streams that have ended since [`start`](Self::start) or [`reset`](Self::reset).
    pub fn totals(&self) -> PmuResult<StreamTotals<P::Event, N>, P> {
        if !ENABLED {
            return Err(Error::NotStarted);
        }
        self.lock(|Started { sampler, origin, .. }| StreamTotals {
            streams: sampler.pmu().runs_since(origin),
            counts: sampler.pmu().since(origin),
        })
    }

    /// Zeroes the totals. The ring and regions keep what they have.
    pub fn reset(&self) -> PmuResult<(), P> {
        self.lock(|started| started.origin = started.sampler.pmu().mark())
    }

    /// Calls `access` with the driver, as for its identity.
    pub fn with_pmu<R>(&self, access: impl FnOnce(&P) -> R) -> PmuResult<R, P> {
        self.lock(|started| access(started.sampler.pmu().pmu()))
    }

    #[inline(always)]
    fn lock<R>(&self, access: impl FnOnce(&mut Started<P, N, C>) -> R) -> PmuResult<R, P> {
        critical_section::with(
            #[inline(always)]
            |section| match self.state.borrow(section).try_borrow_mut().as_deref_mut() {
                Ok(Some(started)) => Ok(access(started)),
                Ok(None) => Err(Error::NotStarted),
                Err(_) => Err(Error::Busy),
            },
        )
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
            streams => write!(f, "Command streams: {streams}\n{}", self.counts),
        }
    }
}
