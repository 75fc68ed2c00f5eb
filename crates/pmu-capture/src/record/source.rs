//! The source record, which describes the samples of one PMU on both sides of it.

use bitfield::bitfield;
use pmu_traits::driver::keep_rolled;
use pmu_traits::wrap::Rate;
use pmu_traits::{
    CommandStream, Counter, CounterSpec, Health, PmuCounters, PmuEvent, RawValue, Unit,
};

use super::{halves, text_word};

/// Where in a run a description stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Before the first sample, which is the baseline.
    Start = 0,
    /// In the middle, for readers that missed the start.
    Repeat = 1,
    /// After the last sample. Its health covers the whole run.
    Stop = 2,
    /// After a sample that found the state lost. Those before it stand.
    Broken = 3,
}

/// An event as a capture names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId {
    /// The hardware code, or [`EventId::CYCLE_COUNTER`]'s.
    pub code: u32,
    /// See [`PmuEvent::variant`].
    pub variant: u32,
    /// What one count stands for.
    pub unit: Unit,
}

impl EventId {
    /// The cycle counter, when no event named it.
    pub const CYCLE_COUNTER: Self = Self { code: u32::MAX, variant: 0, unit: Unit::Cycles };

    /// The identity of a driver's event.
    #[inline(always)]
    pub fn of(event: &impl PmuEvent) -> Self {
        let descriptor = event.descriptor();
        Self { code: descriptor.code, variant: event.variant(), unit: descriptor.unit }
    }
}

/// One counter of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// What it counts.
    pub event: EventId,
    /// Which counter it is.
    pub counter: Counter,
    /// Its width and peak rate.
    pub spec: CounterSpec,
}

/// The first 16 bytes of a device's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceName<'a>(pub &'a str);

impl DeviceName<'_> {
    pub(crate) const WORDS: usize = 4;

    #[inline(always)]
    pub(crate) fn words(self) -> [u32; DeviceName::WORDS] {
        let name = self.0.as_bytes();
        [text_word(name, 0), text_word(name, 1), text_word(name, 2), text_word(name, 3)]
    }
}

bitfield! {
    /// The part of a description that changes from run to run.
    #[derive(Clone, Copy)]
    struct State(u32);
    #[inline] stage, set_stage: 1, 0;
    #[inline] inference, set_inference: 2;
    #[inline] run_tag, set_run_tag: 5, 3;
    #[inline] may_pause, set_may_pause: 6;
    #[inline] unavailable, set_unavailable: 7;
    #[inline] reason, set_reason: 15, 8;
}

bitfield! {
    /// The layout of a sample.
    #[derive(Clone, Copy)]
    struct Shape(u32);
    #[inline] context_words, set_context_words: 7, 0;
    #[inline] value_words, set_value_words: 15, 8;
    #[inline] lanes, set_lanes: 23, 16;
}

bitfield! {
    /// A width of zero stands for a counter that is not in use.
    #[derive(Clone, Copy)]
    struct ColumnShape(u32);
    #[inline] width, set_width: 6, 0;
    #[inline] confirmed, set_confirmed: 7;
    #[inline] unit, set_unit: 15, 8;
}

// Places in the fixed part of the record.
const STATE: usize = 0;
const RUN: usize = 1;
const NEXT_SAMPLE: usize = 2;
const TIME_HIGH_BEFORE: usize = 3;
const TIME_HIGH_AFTER: usize = 4;
const STREAM: usize = 8;

const COLUMN_WORDS: usize = 5;

/// A source record without its header, kept ready so that repeating it is a copy. With constant
/// events, the compiler works most of it out.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct SourceWords<const N: usize> {
    /// The fixed fields, and the cycle counter's column.
    fixed: [u32; 16 + COLUMN_WORDS],
    events: [[u32; COLUMN_WORDS]; N],
}

impl<const N: usize> SourceWords<N> {
    /// The length of the record.
    pub const WORDS: usize = 1 + size_of::<Self>() / 4;

    #[inline(always)]
    pub fn new<P: PmuCounters>(pmu: &P, cycles: Option<P::Event>, events: &[P::Event]) -> Self {
        let mut shape = Shape(0);
        shape.set_context_words(P::CONTEXT_WORDS as u32);
        shape.set_value_words(P::Value::WORDS as u32);
        shape.set_lanes(N as u32);
        let [id0, id1] = pmu.identification();
        let peak_hz = pmu.clock_hz().map_or(0, u32::from);
        let [n0, n1, n2, n3] = DeviceName(pmu.capabilities().device).words();
        let cycles = cycles.map_or(EventId::CYCLE_COUNTER, |event| EventId::of(&event));
        let [c0, c1, c2, c3, c4] = match pmu.capabilities().cycle_counter {
            true => column(cycles, pmu.spec(Counter::CYCLES)),
            false => [0; COLUMN_WORDS],
        };
        #[rustfmt::skip]
        let fixed = [
            0, 0, 0, 0, 0, shape.0, id0, id1, 0, 0, 0, peak_hz, n0, n1, n2, n3, c0, c1, c2, c3, c4,
        ];
        let mut columns = [[0; COLUMN_WORDS]; N];
        pmu_traits::unroll!(counter, words in columns, [
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
        ] => {
            if let Some(event) = events.get(counter.index()) {
                *words = column(EventId::of(event), pmu.spec(counter));
            }
        });
        Self { fixed, events: columns }
    }

    /// The same with a loop, which takes less flash unless `events` are constants.
    #[inline(always)]
    pub fn of_any<P: PmuCounters>(pmu: &P, cycles: Option<P::Event>, events: &[P::Event]) -> Self {
        let mut columns = [[0; COLUMN_WORDS]; N];
        for ((words, event), counter) in columns.iter_mut().zip(events).zip(Counter::events()) {
            keep_rolled();
            *words = column(EventId::of(event), pmu.spec(counter));
        }
        Self { events: columns, ..Self::new(pmu, cycles, &[]) }
    }

    /// A run is known by the number of its first sample.
    #[inline(always)]
    pub fn begin_run(&mut self, first_sample: u32, tag: u32, health: Health, inference: bool) {
        let mut state = State(HealthBits::of(health).0);
        state.set_run_tag(tag);
        state.set_inference(inference);
        (self.fixed[STATE], self.fixed[RUN]) = (state.0, first_sample);
    }

    #[inline(always)]
    pub fn health(&self) -> HealthBits {
        HealthBits(self.fixed[STATE] & HealthBits::MASK)
    }

    /// Adds to what is known against the run. The first reason for having no counts stands.
    #[inline(always)]
    pub fn add_health(&mut self, health: HealthBits) {
        if !State(self.fixed[STATE]).unavailable() {
            self.fixed[STATE] |= health.0;
        }
    }

    #[inline(always)]
    pub fn set_stream(&mut self, CommandStream { address, bytes }: CommandStream) {
        [self.fixed[STREAM], self.fixed[STREAM + 1]] = halves(address);
        self.fixed[STREAM + 2] = bytes;
    }

    /// Says where the record stands.
    #[inline(always)]
    pub fn place(&mut self, stage: Stage, next_sample: u32, time_high: u32) {
        let mut state = State(self.fixed[STATE]);
        state.set_stage(stage as u32);
        (self.fixed[STATE], self.fixed[NEXT_SAMPLE]) = (state.0, next_sample);
        (self.fixed[TIME_HIGH_BEFORE], self.fixed[TIME_HIGH_AFTER]) = (self.time_high(), time_high);
    }

    /// The high word of the time of the samples after the record.
    #[inline(always)]
    pub fn time_high(&self) -> u32 {
        self.fixed[TIME_HIGH_AFTER]
    }

    #[inline(always)]
    pub fn parts(&self) -> [&[u32]; 2] {
        [&self.fixed, self.events.as_flattened()]
    }
}

/// A [`Health`] in its place in a description's first word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct HealthBits(pub u32);

impl HealthBits {
    const MASK: u32 = 0xFFC0;

    #[inline(always)]
    pub fn of(health: Health) -> Self {
        let mut state = State(0);
        match health {
            Health::Counting => {}
            Health::MayPause => state.set_may_pause(true),
            Health::Unavailable(reason) => {
                state.set_unavailable(true);
                state.set_reason(reason as u32);
            }
        }
        Self(state.0)
    }
}

#[inline(always)]
fn column(event: EventId, spec: CounterSpec) -> [u32; COLUMN_WORDS] {
    let mut shape = ColumnShape(0);
    shape.set_width(spec.width.bits().into());
    shape.set_confirmed(spec.confirmed);
    shape.set_unit(event.unit as u32);
    let [peak_low, peak_high] = halves(spec.peak.map_or(0, Rate::to_bits));
    [shape.0, event.code, event.variant, peak_low, peak_high]
}
