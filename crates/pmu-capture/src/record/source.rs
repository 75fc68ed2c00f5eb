//! The source record, which describes the samples of one PMU on both sides of it.

use bitfield::bitfield;
use pmu_traits::wrap::Rate;
use pmu_traits::{CommandStream, Counter, CounterSpec, Health, PmuEvent, Unit};

use super::text_word;

/// Where in a run a description stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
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
    pub(crate) fn put(self, mut put: impl FnMut(u32)) {
        (0..Self::WORDS).for_each(|index| put(text_word(self.0.as_bytes(), index)));
    }
}

/// What a sampler says about its PMU, apart from the columns.
#[derive(Clone, Copy, Debug)]
pub struct Description<'a> {
    /// Where in the run this is.
    pub stage: Stage,
    /// What the device's latest full check found.
    pub health: Health,
    /// Whether the run is one inference.
    pub inference: bool,
    /// The command stream of the run, once it is known.
    pub stream: Option<CommandStream>,
    /// The device.
    pub device: DeviceName<'a>,
    /// See [`PmuCounters::identification`](pmu_traits::PmuCounters::identification).
    pub identification: [u32; 2],
    /// The rate of the clock that peak rates refer to, or zero if that is the cycle counter.
    pub peak_clock_hz: u32,
    /// Context words in each sample.
    pub context_words: usize,
    /// Words in each event counter's value.
    pub value_words: usize,
    /// Event counters in each sample, used or not.
    pub lanes: usize,
}

bitfield! {
    #[derive(Clone, Copy)]
    struct Shape(u32);
    stage, set_stage: 1, 0;
    inference, set_inference: 2;
    run_tag, set_run_tag: 5, 3;
    may_pause, set_may_pause: 6;
    unavailable, set_unavailable: 7;
    reason, set_reason: 13, 8;
    context_words, set_context_words: 17, 14;
    value_words, set_value_words: 20, 18;
    lanes, set_lanes: 25, 21;
    columns, set_columns: 31, 26;
}

bitfield! {
    #[derive(Clone, Copy)]
    struct ColumnShape(u32);
    counter, set_counter: 4, 0;
    confirmed, set_confirmed: 5;
    width, set_width: 15, 8;
    unit, set_unit: 23, 16;
}

/// The part of a description that the ring and its track supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub run_tag: u32,
    /// The number of the run's first sample, which identifies the run.
    pub run: u32,
    /// The number of the ring's next sample.
    pub next_sample: u32,
    /// The high word of the time of the samples before this record, and of those after it.
    pub time_high_before: u32,
    pub time_high_after: u32,
}

impl Description<'_> {
    /// The length of the record.
    #[inline(always)]
    pub(crate) const fn words(columns: usize) -> usize {
        12 + DeviceName::WORDS + 5 * columns
    }

    /// The words of the record that come before its columns.
    #[inline(always)]
    pub(crate) fn put(&self, at: Position, columns: usize, mut put: impl FnMut(u32)) {
        let mut shape = Shape(0);
        shape.set_stage(self.stage as u32);
        shape.set_inference(self.inference);
        shape.set_run_tag(at.run_tag);
        match self.health {
            Health::Counting => {}
            Health::MayPause => shape.set_may_pause(true),
            Health::Unavailable(reason) => {
                shape.set_unavailable(true);
                shape.set_reason(reason as u32);
            }
        }
        shape.set_context_words(self.context_words as u32);
        shape.set_value_words(self.value_words as u32);
        shape.set_lanes(self.lanes as u32);
        shape.set_columns(columns as u32);
        let stream = self.stream.unwrap_or_default();
        let [first_id, second_id] = self.identification;
        let words = [
            shape.0,
            at.run,
            at.next_sample,
            at.time_high_before,
            at.time_high_after,
            stream.address as u32,
            (stream.address >> 32) as u32,
            stream.bytes,
            first_id,
            second_id,
            self.peak_clock_hz,
        ];
        words.into_iter().for_each(&mut put);
        self.device.put(put);
    }
}

impl Column {
    #[inline(always)]
    pub(crate) fn put(&self, put: impl FnMut(u32)) {
        let mut shape = ColumnShape(0);
        shape.set_counter(self.counter.index() as u32);
        shape.set_confirmed(self.spec.confirmed);
        shape.set_width(self.spec.width.bits().into());
        shape.set_unit(self.event.unit as u32);
        let peak = self.spec.peak.map_or(0, Rate::to_bits);
        [shape.0, self.event.code, self.event.variant, peak as u32, (peak >> 32) as u32]
            .into_iter()
            .for_each(put);
    }
}

#[cfg(feature = "alloc")]
pub(crate) use parse::SourceRecord;

#[cfg(feature = "alloc")]
mod parse {
    use alloc::vec::Vec;

    use pmu_traits::Reason;
    use pmu_traits::wrap::Width;

    use super::*;
    use crate::record::{Fields, text_from};

    /// A source record as it was read.
    #[derive(Clone, Debug)]
    pub(crate) struct SourceRecord {
        /// Its `device` is empty: the name is beside it.
        pub description: Description<'static>,
        pub device: alloc::string::String,
        pub at: Position,
        pub columns: Vec<Column>,
    }

    impl SourceRecord {
        pub fn parse(mut fields: Fields<'_>) -> Option<Self> {
            let shape = Shape(fields.word()?);
            let [run, next_sample, time_high_before, time_high_after] = fields.array()?;
            let run_tag = shape.run_tag();
            let stream = CommandStream { address: fields.wide()?, bytes: fields.word()? };
            let description = Description {
                stage: match shape.stage() {
                    0 => Stage::Start,
                    1 => Stage::Repeat,
                    2 => Stage::Stop,
                    _ => Stage::Broken,
                },
                health: match (shape.unavailable(), shape.may_pause()) {
                    (true, _) => Health::Unavailable(Reason::from_code(shape.reason() as u8)),
                    (false, true) => Health::MayPause,
                    (false, false) => Health::Counting,
                },
                inference: shape.inference(),
                stream: (stream.bytes != 0).then_some(stream),
                device: DeviceName(""),
                identification: fields.array()?,
                peak_clock_hz: fields.word()?,
                context_words: shape.context_words() as usize,
                value_words: Some(shape.value_words() as usize)
                    .filter(|n| matches!(n, 1 | 2 | 6))?,
                lanes: shape.lanes() as usize,
            };
            let device = text_from(fields.words(DeviceName::WORDS)?);
            let columns = (0..shape.columns()).map(|_| column(&mut fields, description.lanes));
            Some(Self {
                description,
                device,
                at: Position { run_tag, run, next_sample, time_high_before, time_high_after },
                columns: columns.collect::<Option<_>>()?,
            })
        }
    }

    fn column(fields: &mut Fields<'_>, lanes: usize) -> Option<Column> {
        let [shape, code, variant] = fields.array()?;
        let shape = ColumnShape(shape);
        let counter = match Counter::event(shape.counter() as usize) {
            Some(counter) => Some(counter).filter(|counter| counter.index() < lanes)?,
            None => Counter::CYCLES,
        };
        Some(Column {
            event: EventId { code, variant, unit: Unit::from_code(shape.unit() as u8) },
            counter,
            spec: CounterSpec {
                width: Width::new(shape.width() as u8)?,
                peak: Some(fields.wide()?).filter(|&peak| peak != 0).map(Rate::from_bits),
                confirmed: shape.confirmed(),
            },
        })
    }
}
