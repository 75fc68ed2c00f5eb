//! Writes the repeats of a benchmark to a ring.

use pmu_capture::record::BENCHMARK_TASK;
use pmu_capture::track::{Call, CallCount, Counted, SpanTrack, Verdict};
use pmu_capture::{Recorder, TrackError, exclusively};
use pmu_traits::driver::rolled;
use pmu_traits::source::Listener;
use pmu_traits::{Clock, Health, PmuEvent};

use super::Benchmark;

/// The counts have been judged already.
const JUDGED: Verdict = Verdict { health: Health::Counting, unconfirmed: 0, awaits_stream: false };

struct NothingToCheck;

impl Listener for NothingToCheck {
    fn check(&self) -> bool {
        true
    }
}

impl<E: PmuEvent, const N: usize> Benchmark<E, N> {
    /// Writes each repeat to a ring, for `pmu report` and `pmu diff`. One takes `N + 5` words, or
    /// `7 * N + 7` if a count is inexact, so drain the ring between benchmarks or make room for all.
    pub fn record<C: Clock + Clone>(&self, recorder: &Recorder<C>) -> Result<(), TrackError> {
        static LISTENER: &dyn Listener = &NothingToCheck;
        if !crate::ENABLED {
            return Ok(());
        }
        let mut track = SpanTrack::<C, N>::reserve(recorder.clone(), LISTENER)?();
        let setup = track.set_up(false);
        setup.name(self.device);
        for (place, &event) in rolled(self.events.iter().enumerate()) {
            setup.push_judged(event, place, None);
        }
        let mut named_in = 0;
        for repeat in rolled(0..self.repeats) {
            let counts = self.series.each_ref().map(|series| {
                let (whole, kind) = (series.values.get(repeat).copied().unwrap_or(0), series.kind);
                CallCount { whole, own: whole, added: whole, kind, own_kind: kind }
            });
            exclusively(|lock| {
                track.describe_if_due(lock, !E::IS_CATALOGUED);
                if named_in != track.round() && track.name(lock, 0, self.name) {
                    named_in = track.round();
                    track.check(lock, &JUDGED);
                }
                let (task, now) = (BENCHMARK_TASK, track.now());
                track.span(
                    lock,
                    &Call { task, start: now, end: now, ..Call::default() },
                    None,
                    Counted::Any(&counts),
                );
            });
        }
        exclusively(|lock| track.check(lock, &JUDGED));
        Ok(())
    }
}
