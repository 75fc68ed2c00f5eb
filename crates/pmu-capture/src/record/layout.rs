//! The packed words of format 2. docs/capture-format.md is the specification.

use bitfield::bitfield;
use pmu_traits::Health;
#[cfg(feature = "alloc")]
use pmu_traits::Reason;

/// What the records of a source are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Samples = 0,
    /// Spans that the target has judged and nested.
    Regions = 1,
    /// Spans that the host must judge and nest.
    Trace = 2,
}

/// What a name record names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Named {
    Region = 0,
    Task = 1,
    Event = 2,
}

/// Where in its run a checkpoint stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Start = 0,
    Middle = 1,
    Stop = 2,
}

bitfield! {
    /// The first word of a set-up.
    #[derive(Clone, Copy)]
    pub(crate) struct SetupShape(pub u32);
    #[inline] pub role, set_role: 1, 0;
    #[inline] pub context_words, set_context_words: 3, 2;
    #[inline] pub value_words, set_value_words: 6, 4;
    #[inline] pub values, set_values: 13, 8;
    #[inline] pub setup, set_setup: 31, 16;
}

bitfield! {
    /// The first word of an event in a set-up.
    #[derive(Clone, Copy)]
    pub(crate) struct EventShape(pub u32);
    #[inline] pub width, set_width: 6, 0;
    #[inline] pub confirmed, set_confirmed: 7;
    #[inline] pub unit, set_unit: 15, 8;
    #[inline] pub place, set_place: 20, 16;
    /// The set-up ends with what an empty region counts of this event.
    #[inline] pub has_overhead, set_has_overhead: 21;
}

bitfield! {
    /// The state word of a checkpoint, and of a span check.
    #[derive(Clone, Copy)]
    pub(crate) struct State(pub u32);
    impl Debug;
    #[inline] pub point, set_point: 1, 0;
    #[inline] pub inference, set_inference: 2;
    #[inline] pub outcome, set_outcome: 4, 3;
    #[inline] pub wrapped, set_wrapped: 5;
    #[inline] pub same_high_words, set_same_high_words: 6;
    #[inline] pub no_stream, set_no_stream: 7;
    #[inline] health_code, set_health_code: 15, 8;
    #[inline] pub setup, set_setup: 31, 16;
}

impl State {
    const UNAVAILABLE: u32 = 128;
    /// The fields that a checkpoint hands on to the next: `inference`, the health and the set-up.
    pub const OF_RUN: u32 = 0xFFFF_FF04;

    /// Sets the health, unless it is worse already.
    #[inline]
    pub fn worsen(&mut self, health: Health) {
        self.set_health_code(self.health_code().max(match health {
            Health::Counting => 0,
            Health::MayPause => 1,
            Health::Unavailable(reason) => Self::UNAVAILABLE | reason as u32,
        }));
    }

    #[cfg(feature = "alloc")]
    pub fn health(self) -> Health {
        match self.health_code() {
            0 => Health::Counting,
            1 => Health::MayPause,
            code => Health::Unavailable(Reason::from_code((code % Self::UNAVAILABLE) as u8)),
        }
    }
}

bitfield! {
    /// The first word of a span.
    #[derive(Clone, Copy)]
    pub(crate) struct SpanTag(pub u32);
    #[inline] pub name, set_name: 11, 0;
    #[inline] pub includes_preemption, set_includes_preemption: 12;
    #[inline] pub has_inner, set_has_inner: 13;
    #[inline] pub wrapped, set_wrapped: 14;
    #[inline] pub overlaps, set_overlaps: 15;
    #[inline] pub depth, set_depth: 23, 16;
    #[inline] pub task, set_task: 31, 24;
}

impl SpanTag {
    /// As a name, says that the text ends the record.
    pub const NAME_FOLLOWS: u32 = 0xFFF;
    /// As a task, says that the task's number ends the record.
    pub const TASK_FOLLOWS: u32 = 0xFF;
}
