//! The set-up record, kept ready so that repeating it is a copy, and the names that go with it.

use pmu_traits::driver::rolled;
use pmu_traits::wrap::Rate;
use pmu_traits::{Capabilities, CounterSpec, PmuEvent};

use super::Exclusive;
use super::channel::Channel;
use super::storage::FixedLength;
use crate::format::Kind;
use crate::record::layout::{EventShape, Named, SetupShape};
use crate::record::{EventId, halves, text_word};

const FIXED_WORDS: usize = 8;
const EVENT_WORDS: usize = 5;

/// The longest name that is stored whole.
pub const MAX_NAME_BYTES: usize = 128;

/// How a capture describes a device with its cycle counter and up to `N` events. With constant
/// events, the compiler works most of it out.
#[derive(Clone, Copy, Debug)]
pub struct Setup<const N: usize> {
    words: Words<N>,
    events: usize,
    /// Those of the events that the host's tables lack, by position modulo `N`. Where there is one
    /// event more, the first is a cycle counter that needs no name.
    names: [Option<&'static str>; N],
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Words<const N: usize> {
    fixed: [u32; FIXED_WORDS],
    events: [[u32; EVENT_WORDS]; N],
    /// Room for one more event, since the cycle counter is sampled beside the `N`.
    last: [u32; EVENT_WORDS],
}

#[allow(unsafe_code)]
// SAFETY: it is `repr(C)` and made only of `u32`, so it has no padding and any bits are valid.
unsafe impl<const N: usize> bytemuck::Zeroable for Words<N> {}
#[allow(unsafe_code)]
// SAFETY: as above.
unsafe impl<const N: usize> bytemuck::Pod for Words<N> {}

impl<const N: usize> Setup<N> {
    /// The length of the longest record.
    pub(crate) const WORDS: usize = 1 + size_of::<Words<N>>() / 4;

    /// No device and no events.
    pub(crate) const EMPTY: Self = Self {
        words: Words {
            fixed: [0; FIXED_WORDS],
            events: [[0; EVENT_WORDS]; N],
            last: [0; EVENT_WORDS],
        },
        events: 0,
        names: [None; N],
    };

    /// Starts another description, which has no events yet.
    #[inline]
    pub(crate) fn restart(&mut self, shape: SetupShape) -> &mut Self {
        (self.words.fixed[0], self.events) = (shape.0, 0);
        self
    }

    /// Takes what a driver says of itself.
    #[inline(always)]
    pub fn name_device(&mut self, capabilities: Capabilities, identification: [u32; 2]) {
        let ([_, id0, id1, peak_clock_hz, ..], hz) = (&mut self.words.fixed, capabilities.clock_hz);
        ([*id0, *id1], *peak_clock_hz) = (identification, hz.map_or(0, u32::from));
        self.name(capabilities.device);
    }

    /// Names the device. The first 16 bytes are kept.
    #[inline]
    pub fn name(&mut self, device: &str) {
        // Built apart: an index into the set-up would have the compiler copy it through the stack.
        let mut bytes = [0; 16];
        for (own, byte) in bytes.iter_mut().zip(device.bytes()) {
            *own = byte;
        }
        let [_, _, _, _, name @ ..] = &mut self.words.fixed;
        *name = bytemuck::must_cast::<_, [u32; 4]>(bytes).map(u32::from_le);
    }

    /// Adds the event whose values are at `place` in each record. `None` is a cycle counter that
    /// no event named, and the place of a sample's cycles is that of
    /// [`Counter::CYCLES`](pmu_traits::Counter::CYCLES).
    #[inline(always)]
    pub fn push<E: PmuEvent>(&mut self, event: Option<E>, place: usize, spec: CounterSpec) {
        let mut shape = EventShape(0);
        shape.set_width(spec.width.bits().into());
        shape.set_confirmed(spec.confirmed);
        self.push_shaped(event, place, shape, spec.peak.map_or(0, Rate::to_bits));
    }

    /// Makes the next event the one at `position`. With a constant, the compiler can place it.
    #[inline]
    pub fn at(&mut self, position: usize) -> &mut Self {
        self.events = position;
        self
    }

    /// Adds an event of regions, with what an empty region counts of it.
    #[inline]
    pub fn push_judged<E: PmuEvent>(&mut self, event: E, place: usize, overhead: Option<u32>) {
        let mut shape = EventShape(0);
        shape.set_width(u64::BITS);
        shape.set_confirmed(true);
        shape.set_has_overhead(overhead.is_some());
        self.push_shaped(Some(event), place, shape, overhead.unwrap_or(0).into());
    }

    #[inline(always)]
    fn push_shaped<E: PmuEvent>(
        &mut self,
        event: Option<E>,
        place: usize,
        mut shape: EventShape,
        last_field: u64,
    ) {
        let id = event.map_or(EventId::CYCLE_COUNTER, |event| EventId::of(&event));
        shape.set_unit(id.unit as u32);
        shape.set_place(place as u32);
        let [low, high] = halves(last_field);
        let words = self.words.events.get_mut(self.events).unwrap_or(&mut self.words.last);
        *words = [shape.0, id.code, id.variant, low, high];
        if !E::IS_CATALOGUED
            && let Some(own) = self.events.checked_rem(N).and_then(|at| self.names.get_mut(at))
        {
            *own = event.and_then(|event| event.descriptor().name);
        }
        self.events += 1;
    }

    #[inline]
    pub(crate) fn shape(&self) -> SetupShape {
        SetupShape(self.words.fixed[0])
    }

    /// Writes the record, and notes in `channel` whether the ring had room.
    #[inline]
    pub(crate) fn write<R: FixedLength>(&self, lock: Exclusive<'_>, channel: &mut Channel<R>) {
        let all: &[u32] = bytemuck::must_cast_slice(core::slice::from_ref(&self.words));
        let body = all.get(..FIXED_WORDS + EVENT_WORDS * self.events).unwrap_or(all);
        let written =
            channel.write(lock, Kind::Setup, 1 + body.len(), 0, |record| record.put_all(body));
        channel.note_description(written, 1 + body.len());
    }

    /// Writes the names of events that the host's tables lack.
    pub(crate) fn write_names<R: FixedLength>(&self, lock: Exclusive<'_>, channel: &Channel<R>) {
        for position in self.events.saturating_sub(N)..self.events {
            if let Some(Some(name)) = position.checked_rem(N).and_then(|at| self.names.get(at)) {
                self.write_name(lock, channel, Named::Event, position as u32, name);
            }
        }
    }

    /// Writes a name that belongs to this set-up. Says whether the ring had room.
    #[inline]
    pub(crate) fn write_name<R: FixedLength>(
        &self,
        lock: Exclusive<'_>,
        channel: &Channel<R>,
        named: Named,
        number: u32,
        name: &str,
    ) -> bool {
        let text = Text::of(name);
        channel.write(lock, Kind::Name, 3 + text.words(), 0, |record| {
            record.put_all(&[self.shape().setup() << 16 | named as u32, number]);
            text.put(record);
        })
    }
}

/// A name, up to the last whole character that fits.
pub(crate) struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    #[inline(never)]
    pub fn of(name: &'a str) -> Self {
        let mut ends = rolled((0..name.len().min(MAX_NAME_BYTES) + 1).rev());
        Self(ends.find_map(|end| name.get(..end)).unwrap_or_default().as_bytes())
    }

    #[inline]
    pub fn words(&self) -> usize {
        self.0.len().div_ceil(4)
    }

    #[inline(never)]
    pub fn put(&self, record: &mut super::cursor::Cursor) {
        let (whole, rest) = self.0.as_chunks();
        let last = text_word(rest, 0);
        for index in rolled(0..self.words()) {
            record.put(whole.get(index).map_or(last, |&bytes| u32::from_le_bytes(bytes)));
        }
    }
}
