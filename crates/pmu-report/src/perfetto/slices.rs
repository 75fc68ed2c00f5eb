//! A track of nested slices.
//!
//! Perfetto sorts events by time and keeps the file's order for equal times. A capture has a region
//! before the one that encloses it, so where both begin on the same tick we must swap them.

use pmu_capture::record::EventId;

use super::packets::{Packets, Uuid};
use super::schema::{DebugAnnotation, TrackEvent};
use crate::names::Ports;
use crate::timeline::Slice;

/// Only a first child can begin with its parent. More wait in case their own parents were lost.
const WAITING_PER_DEPTH: usize = 16;

#[derive(Debug)]
pub struct Slices {
    track: Uuid,
    device: String,
    ports: Ports,
    labels: Vec<(EventId, String)>,
    /// The deepest are last.
    waiting: Vec<Beginnings>,
}

/// Slices that begin together, the innermost first.
#[derive(Debug)]
struct Beginnings {
    time: u64,
    outermost_depth: u8,
    events: Vec<TrackEvent>,
}

impl Beginnings {
    fn write(self, packets: &mut Packets) {
        self.events.into_iter().rev().for_each(|event| packets.event(self.time, event));
    }
}

impl Slices {
    pub fn new(track: Uuid, device: String, ports: Ports) -> Self {
        Self { track, device, ports, labels: Vec::new(), waiting: Vec::new() }
    }

    pub fn add(&mut self, slice: Slice<'_>, packets: &mut Packets) {
        let Slice { time, depth, .. } = slice;
        let mut events = Vec::new();
        while let Some(inner) = self.waiting.pop_if(|inner| inner.outermost_depth > depth) {
            if inner.time == time.start && events.is_empty() {
                events = inner.events;
            } else {
                inner.write(packets);
            }
        }
        events.push(self.track.begin(slice.name, self.annotations(slice)));
        let beginnings = Beginnings { time: time.start, outermost_depth: depth, events };
        let siblings = self.waiting.iter().rev().take_while(|other| other.outermost_depth == depth);
        // A slice of no length cannot wait, or its end would come first.
        if depth == 0 || time.length() == 0 || siblings.count() == WAITING_PER_DEPTH {
            beginnings.write(packets);
        } else {
            self.waiting.push(beginnings);
        }
        packets.event(time.end, self.track.end());
    }

    pub fn close(&mut self, packets: &mut Packets) {
        self.waiting.drain(..).for_each(|beginnings| beginnings.write(packets));
    }

    fn annotations(&mut self, slice: Slice<'_>) -> Vec<DebugAnnotation> {
        let counts = slice.counts.iter().map(|&(event, count)| {
            let known = self.labels.iter().position(|(known, _)| *known == event);
            let index = known.unwrap_or_else(|| {
                self.labels.push((event, self.ports.event_label(&self.device, event)));
                self.labels.len() - 1
            });
            DebugAnnotation::count(&self.labels[index].1, count)
        });
        let preemption = (slice.includes_preemption)
            .then(|| DebugAnnotation::text("includes", "other tasks and interrupts"));
        counts.chain(preemption).collect()
    }
}
