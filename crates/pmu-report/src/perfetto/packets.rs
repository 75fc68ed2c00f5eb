//! Writes a trace's packets.

use pmu_traits::Count;
use prost::Message;

use super::schema::{
    CounterDescriptor, DebugAnnotation, Trace, TracePacket, TrackDescriptor, TrackEvent, Type,
};

/// Any number but zero will do, since there is one writer.
const SEQUENCE: u32 = 1;

/// Identifies a track of the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uuid(u64);

impl Uuid {
    fn event(self, kind: Type) -> TrackEvent {
        TrackEvent { r#type: kind.into(), track_uuid: self.0, ..TrackEvent::default() }
    }

    /// A counter's value from now on.
    pub fn value(self, value: f64) -> TrackEvent {
        TrackEvent { double_counter_value: Some(value), ..self.event(Type::Counter) }
    }

    pub fn begin(self, name: &str, debug_annotations: Vec<DebugAnnotation>) -> TrackEvent {
        TrackEvent { name: Some(name.into()), debug_annotations, ..self.event(Type::SliceBegin) }
    }

    /// Ends the slice that began last.
    pub fn end(self) -> TrackEvent {
        self.event(Type::SliceEnd)
    }

    pub fn instant(self, name: &str) -> TrackEvent {
        TrackEvent { name: Some(name.into()), ..self.event(Type::Instant) }
    }
}

impl DebugAnnotation {
    pub fn text(name: &str, text: impl ToString) -> Self {
        Self { name: name.into(), string_value: Some(text.to_string()), uint_value: None }
    }

    /// Only an exact count is a number, so that no query adds up the others unawares.
    pub fn count(name: &str, count: Count) -> Self {
        match count.exact() {
            None => Self::text(name, count),
            uint_value => Self { name: name.into(), string_value: None, uint_value },
        }
    }
}

#[derive(Debug, Default)]
pub struct Packets {
    /// What has been written and not yet taken.
    pub bytes: Vec<u8>,
    tracks: u64,
}

impl Packets {
    /// Adds a track, which holds slices and other tracks unless it is a `counter`.
    pub fn track(
        &mut self,
        name: String,
        parent: Option<Uuid>,
        counter: Option<CounterDescriptor>,
    ) -> Uuid {
        self.tracks += 1;
        let parent_uuid = parent.map(|parent| parent.0);
        let track = TrackDescriptor { uuid: self.tracks, name, parent_uuid, counter };
        self.write(TracePacket { track_descriptor: Some(track.into()), ..TracePacket::default() });
        Uuid(self.tracks)
    }

    pub fn event(&mut self, time: u64, event: TrackEvent) {
        let (timestamp, track_event) = (Some(time), Some(event));
        self.write(TracePacket { timestamp, track_event, ..TracePacket::default() });
    }

    fn write(&mut self, packet: TracePacket) {
        let packet = TracePacket { trusted_packet_sequence_id: SEQUENCE, ..packet };
        Trace { packet }.encode(&mut self.bytes).expect("a vector grows as needed");
    }
}
