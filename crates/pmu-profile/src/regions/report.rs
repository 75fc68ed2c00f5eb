//! The results of regions, and their table.

use core::fmt;

use pmu_traits::{Clock, Count, Counts, PmuCounters, PmuEvent};

use super::Regions;
use super::amounts::Amounts;
use super::table::Row;
use crate::ENABLED;

/// What the calls of one region that have ended add up to. One call that is a lower bound or
/// unavailable makes the figures so, until [`Regions::reset`].
#[derive(Clone, Copy, Debug)]
pub struct RegionCounts<E, const N: usize> {
    pub(super) name: &'static str,
    pub(super) events: [Option<E>; N],
    pub(super) row: Row<N>,
}

impl<E: PmuEvent, const N: usize> RegionCounts<E, N> {
    /// The region.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many calls have ended, recursive ones included.
    pub fn calls(&self) -> u64 {
        self.row.calls
    }

    /// Counted in the region and in those inside it. Recursion counts nothing twice.
    pub fn total(&self) -> Counts<E, N> {
        self.label(self.row.total)
    }

    /// Counted in the region and in none inside it: the table's `self`.
    pub fn own(&self) -> Counts<E, N> {
        self.label(self.row.own)
    }

    /// The least that one call counted, with the regions inside it.
    pub fn min(&self) -> Counts<E, N> {
        self.label(self.row.min)
    }

    /// The most that one call counted, with the regions inside it.
    pub fn max(&self) -> Counts<E, N> {
        self.label(self.row.max)
    }

    /// What the average call counted, with the regions inside it, rounded down. With recursion
    /// that is more than the total divided by the calls.
    pub fn mean(&self) -> Counts<E, N> {
        let mut sum = self.row.total;
        sum.add(&self.row.repeated);
        self.label(Amounts::of(sum.to_array().map(|count| count / Count::Exact(self.row.calls))))
    }

    fn label(&self, amounts: Amounts<N>) -> Counts<E, N> {
        Counts::new(self.events.into_iter().flatten().zip(amounts.to_array()))
    }

    /// One line for each event. The event comes last, since only its `Display` knows its length.
    fn write_lines(&self, f: &mut fmt::Formatter<'_>, width: usize) -> fmt::Result {
        let columns = [self.total(), self.own(), self.min(), self.max(), self.mean()];
        write!(f, "\n{:width$} {:>8}", self.name, self.calls())?;
        if self.events.iter().all(Option::is_none) {
            return f.write_str("  no counts: the PMU was not started");
        }
        for (position, event) in self.events.into_iter().flatten().enumerate() {
            if position > 0 {
                write!(f, "\n{:width$} {:8}", "", "")?;
            }
            let mut missing = None;
            for (_, count) in columns.iter().filter_map(|column| column.iter().nth(position)) {
                if let Count::Unavailable(reason) = count {
                    missing.get_or_insert(reason);
                    write!(f, " {:>CELL$}", "-")?;
                } else {
                    write!(f, " {count:>CELL$}")?;
                }
            }
            write!(f, "  {event} ({})", event.descriptor().unit.name())?;
            if let Some(reason) = missing {
                write!(f, " {}", Count::Unavailable(reason))?;
            }
        }
        Ok(())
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
        let mut notes = notes.into_iter().filter(|(count, _)| *count != 0);
        notes.try_for_each(|(count, note)| write!(f, "\n{note}: {count}"))
    }
}

/// The table, with no line end after the last line. No lock is held while it is formatted.
impl<P: PmuCounters, const N: usize, const NAMES: usize, const OPEN: usize, C: Clock> fmt::Display
    for Regions<P, N, NAMES, OPEN, C>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !ENABLED {
            return f.write_str("Profiling is off.");
        }
        let lengths = self.iter().map(|region| region.name.chars().count());
        let width = lengths.fold("region".len(), usize::max);
        write!(f, "{:width$} {:>8}", "region", "calls")?;
        for heading in ["total", "self", "min", "max", "mean"] {
            write!(f, " {heading:>CELL$}")?;
        }
        f.write_str("  event")?;
        self.iter().try_for_each(|region| region.write_lines(f, width))?;
        write!(f, "\n{}", self.status())
    }
}
