//! The results of regions, and their table.

use core::fmt;

use pmu_traits::driver::{Spaces, rolled};
use pmu_traits::lap::LapSource;
use pmu_traits::{Clock, Count, Counts, Maybe, PmuEvent};

use super::Regions;
use super::row::{Figure, Row};
use crate::ENABLED;

/// What the calls of one region that have ended add up to. One call that is a lower bound or
/// unavailable makes the figures so, until [`Regions::reset`].
#[derive(Clone, Copy, Debug)]
pub struct RegionCounts<E, const N: usize> {
    /// Each event with its column in `row`.
    pub(super) events: [Maybe<(E, usize)>; N],
    pub(super) row: Row<N>,
}

impl<E: PmuEvent, const N: usize> RegionCounts<E, N> {
    /// The region.
    pub fn name(&self) -> &'static str {
        self.row.name.unwrap_or_default()
    }

    /// How many calls have ended, recursive ones included.
    pub fn calls(&self) -> u64 {
        self.row.calls
    }

    /// Counted in the region and in those inside it. Recursion counts nothing twice.
    pub fn total(&self) -> Counts<E, N> {
        self.label(Figure::Total)
    }

    /// Counted in the region and in none inside it: the table's `self`.
    pub fn own(&self) -> Counts<E, N> {
        self.label(Figure::Own)
    }

    /// The least that one call counted, with the regions inside it.
    pub fn min(&self) -> Counts<E, N> {
        self.label(Figure::Min)
    }

    /// The most that one call counted, with the regions inside it.
    pub fn max(&self) -> Counts<E, N> {
        self.label(Figure::Max)
    }

    /// What the average call counted, with the regions inside it, rounded down. With recursion
    /// that is more than the total divided by the calls.
    pub fn mean(&self) -> Counts<E, N> {
        self.label(Figure::Mean)
    }

    fn events(&self) -> impl Iterator<Item = &(E, usize)> {
        self.events.iter().map_while(Maybe::as_ref)
    }

    #[inline(always)]
    fn label(&self, figure: Figure) -> Counts<E, N> {
        Counts::new(self.events().map(|&(event, column)| (event, self.row.figure(figure, column))))
    }

    /// One line for each event. The event comes last, since only its `Display` knows its length.
    fn write_lines(&self, f: &mut fmt::Formatter<'_>, width: usize) -> fmt::Result {
        f.write_str("\n")?;
        f.write_str(self.name())?;
        write!(f, "{} {:>8}", Spaces(width.saturating_sub(self.name_width())), self.calls())?;
        if self.events().next().is_none() {
            return f.write_str("  no counts: the PMU was not started, or not given to `count`");
        }
        for (position, (event, column)) in rolled(self.events().enumerate()) {
            if position > 0 {
                write!(f, "\n{}", Spaces(width + " ".len() + 8))?;
            }
            let mut missing = None;
            let figures = [Figure::Total, Figure::Own, Figure::Min, Figure::Max, Figure::Mean];
            for &figure in rolled(figures.iter()) {
                match self.row.figure(figure, *column) {
                    count @ Count::Unavailable(_) => {
                        missing.get_or_insert(count);
                        write!(f, "{}-", Spaces(CELL))?;
                    }
                    count => write!(f, " {count:>CELL$}")?,
                }
            }
            write!(f, "  {event} (")?;
            f.write_str(event.descriptor().unit.name())?;
            match missing {
                Some(why) => write!(f, ") {why}")?,
                None => f.write_str(")")?,
            }
        }
        Ok(())
    }

    /// In characters. Asking the `str` for them would link a kilobyte that is tuned for long text.
    fn name_width(&self) -> usize {
        rolled(self.name().chars()).count()
    }
}

/// The width of a count in the table.
const CELL: usize = 12;

/// What the counts of [`Regions`] include, and what is missing from them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionStatus {
    /// Whether some calls were counted without the context-switch hook.
    pub includes_preemption: bool,
    /// Calls that have not ended, and so are not yet counted.
    pub open_calls: usize,
    /// Calls of regions beyond the first `NAMES`. They are left out of the `self` around them.
    pub calls_without_row: u32,
    /// Calls made while `OPEN` others were open. They are left out of the `self` around them,
    /// have no span, and make their own region's counts lower bounds.
    pub calls_too_deep: u32,
    /// Calls that were ignored because they came in the middle of another, as from an NMI.
    pub reentered: u32,
    /// Times that a region's pin could not be driven.
    pub pin_errors: u32,
}

impl RegionStatus {
    pub(super) const CLEAR: Self = Self {
        includes_preemption: false,
        open_calls: 0,
        calls_without_row: 0,
        calls_too_deep: 0,
        reentered: 0,
        pin_errors: 0,
    };
}

impl fmt::Display for RegionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.includes_preemption {
            "Preemption is included; call `switch_to` at each context switch to leave it out."
        } else {
            "Other tasks are left out, and so are handlers that run in `interrupt`."
        })?;
        let notes = [
            (self.open_calls as u32, "Calls still open, and not yet counted"),
            (self.calls_without_row, "Calls of regions that have no row (raise NAMES)"),
            (self.calls_too_deep, "Calls nested too deep to be measured (raise OPEN)"),
            (self.reentered, "Calls ignored in the middle of another (use none in an NMI)"),
            (self.pin_errors, "Failures to drive a pin"),
        ];
        for &(count, note) in rolled(notes.iter()).filter(|(count, _)| *count != 0) {
            f.write_str("\n")?;
            f.write_str(note)?;
            write!(f, ": {}", u64::from(count))?;
        }
        Ok(())
    }
}

impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> fmt::Debug
    for Regions<S, N, NAMES, OPEN, C>
where
    S: LapSource<N> + ?Sized,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Regions").field("status", &self.status()).finish_non_exhaustive()
    }
}

/// The table, with no line end after the last line. No lock is held while it is formatted.
impl<S, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> fmt::Display
    for Regions<S, N, NAMES, OPEN, C>
where
    S: LapSource<N> + ?Sized,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !ENABLED {
            return f.write_str("Profiling is off.");
        }
        let width = self.iter().map(|region| region.name_width()).fold("region".len(), usize::max);
        write!(
            f,
            "region{}    calls        total         self          min          max         mean  event",
            Spaces(width - "region".len())
        )?;
        self.iter().try_for_each(|region| region.write_lines(f, width))?;
        write!(f, "\n{}", self.status())
    }
}
