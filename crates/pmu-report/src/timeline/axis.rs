//! One time axis for all cores, which carries on where a restart resets their clocks.

use std::collections::BTreeMap;

use pmu_capture::decode::Origin;

use super::{Mark, Stretch};

const NANOSECONDS: u32 = 1_000_000_000;
/// Perfetto's times are signed.
const LAST: u64 = i64::MAX as u64;
/// The room left for a restart, as a share of the time since the one before.
const RESTART_PAUSE_DIVISOR: u64 = 50;

/// The rate of `origin`'s clock. Where it is not stated, a tick is drawn as a nanosecond.
fn clock_hz(origin: Origin) -> u32 {
    if origin.clock_hz == 0 { NANOSECONDS } else { origin.clock_hz }
}

/// The time from one start of the target to the next.
#[derive(Clone, Copy, Debug, Default)]
struct Boot {
    restarts: u32,
    /// Where the target's time zero lies on the axis.
    offset: u64,
}

#[derive(Debug, Default)]
pub(super) struct Axis {
    newest: Boot,
    /// The first and last place used since the newest boot.
    used: Option<Stretch>,
    /// Each core's boot, and its last place.
    cores: BTreeMap<u32, (Boot, u64)>,
}

impl Axis {
    pub fn place(
        &mut self,
        origin: Origin,
        start: u64,
        end: u64,
        draw: &mut impl FnMut(Mark<'_>),
    ) -> Stretch {
        let (boot, last) = self.cores.entry(origin.core).or_default();
        if origin.restarts > boot.restarts {
            // Cores that restart together share a clock, so the later ones join the first.
            let joins = origin.restarts == self.newest.restarts && *last <= self.newest.offset;
            if !joins && let Some(Stretch { start, end }) = self.used.take() {
                let pause = (end - start) / RESTART_PAUSE_DIVISOR + 2;
                self.newest.offset = (end + pause).min(LAST);
                draw(Mark::Restart((end + pause / 2).min(LAST)));
            }
            self.newest.restarts = origin.restarts;
            *boot = self.newest;
        }
        let at = |ticks: u64| {
            let time = u128::from(ticks) * u128::from(NANOSECONDS) / u128::from(clock_hz(origin));
            (time + u128::from(boot.offset)).min(LAST.into()) as u64
        };
        let time = Stretch { start: at(start), end: at(end.max(start)) };
        *last = time.end.max(*last);
        self.used = Some(self.used.map_or(time, |used| used.union(time)));
        time
    }
}

impl Stretch {
    /// The shortest stretch that holds both.
    pub fn union(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// Its length in nanoseconds.
    pub fn length(self) -> u64 {
        self.end - self.start
    }
}
