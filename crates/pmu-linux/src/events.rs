//! The kernel's generic and software events, under the names that `perf` gives them.

use pmu_traits::{PmuEvent, Unit};

use crate::Event;
use crate::event::Family;

macro_rules! events {
    ($($constant:ident = $family:ident $number:literal $name:literal $unit:ident,)*) => {
        $(
            #[doc = concat!("`", $name, "`.")]
            pub const $constant: Event = Event::new(Family::$family, $number, $name, Unit::$unit);
        )*

        /// Every generic and software event.
        pub const ALL: &[Event] = &[$($constant,)*];
    };
}

events! {
    CYCLES = Generic 0 "cycles" Cycles,
    INSTRUCTIONS = Generic 1 "instructions" Instructions,
    CACHE_REFERENCES = Generic 2 "cache-references" Events,
    CACHE_MISSES = Generic 3 "cache-misses" Events,
    BRANCHES = Generic 4 "branches" Instructions,
    BRANCH_MISSES = Generic 5 "branch-misses" Events,
    BUS_CYCLES = Generic 6 "bus-cycles" Cycles,
    STALLED_CYCLES_FRONTEND = Generic 7 "stalled-cycles-frontend" Cycles,
    STALLED_CYCLES_BACKEND = Generic 8 "stalled-cycles-backend" Cycles,
    CPU_CLOCK = Software 0 "cpu-clock" Nanoseconds,
    TASK_CLOCK = Software 1 "task-clock" Nanoseconds,
    PAGE_FAULTS = Software 2 "page-faults" Events,
    CONTEXT_SWITCHES = Software 3 "context-switches" Events,
    CPU_MIGRATIONS = Software 4 "cpu-migrations" Events,
    MINOR_FAULTS = Software 5 "minor-faults" Events,
    MAJOR_FAULTS = Software 6 "major-faults" Events,
    ALIGNMENT_FAULTS = Software 7 "alignment-faults" Events,
    EMULATION_FAULTS = Software 8 "emulation-faults" Events,
}

/// The event that has this code in a capture.
pub fn from_code(code: u32) -> Option<Event> {
    ALL.iter().copied().find(|event| event.descriptor().code == code)
}

/// The event with this name, in any letter case.
pub fn from_name(name: &str) -> Option<Event> {
    ALL.iter().copied().find(|event| event.name.is_some_and(|it| it.eq_ignore_ascii_case(name)))
}
