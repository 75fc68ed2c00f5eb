//! One counter's tracks: its rate, with a track for each kind of count, and its gaps.

use pmu_traits::{Count, Reason};

use super::packets::{Packets, Uuid};
use super::schema::{CounterDescriptor, DebugAnnotation};
use crate::timeline::Reading;

/// Perfetto holds a value until the next one, and has no other way to say that there is none.
const NO_VALUE: f64 = f64::NAN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Exact,
    AtLeast,
    Estimated,
    Gaps,
}

impl Kind {
    fn suffix(self) -> &'static str {
        match self {
            Self::Exact => "",
            Self::AtLeast => " (at least)",
            Self::Estimated => " (estimated)",
            Self::Gaps => " (gaps)",
        }
    }
}

/// What the trace shows until something else is written.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shown {
    Rate(Uuid, f64),
    Unavailable(Uuid, Reason),
    Lost(Uuid),
}

#[derive(Debug)]
pub struct Counter {
    name: String,
    unit: String,
    parent: Uuid,
    /// By kind. Each is added when it is first needed.
    tracks: [Option<Uuid>; 4],
    shown: Option<Shown>,
    until: u64,
}

impl Counter {
    pub fn new(name: String, unit: String, parent: Uuid) -> Self {
        Self { name, unit, parent, tracks: [None; 4], shown: None, until: 0 }
    }

    pub fn add(&mut self, reading: Reading, packets: &mut Packets) {
        let Reading { time, count, spans_gap, .. } = reading;
        let kind = match count {
            Count::Exact(_) if !spans_gap => Kind::Exact,
            Count::AtLeast(_) if !spans_gap => Kind::AtLeast,
            Count::Estimated { .. } if !spans_gap => Kind::Estimated,
            _ => Kind::Gaps,
        };
        let track = self.track(kind, packets);
        let next = match (reading.rate(), count) {
            (Some(rate), _) => Shown::Rate(track, rate),
            (None, Count::Unavailable(reason)) if !spans_gap => Shown::Unavailable(track, reason),
            (None, _) => Shown::Lost(track),
        };
        let adjoins = self.until == time.start;
        let replaces = matches!(self.shown, Some(Shown::Rate(last, _)) if last == track);
        // Each loss has a count of its own to show.
        let is_same = self.shown == Some(next) && !spans_gap;
        if !(adjoins && (replaces || is_same)) {
            self.close(packets);
        }
        if !(adjoins && is_same) {
            let event = match next {
                Shown::Rate(_, rate) => track.value(rate),
                Shown::Unavailable(_, reason) => {
                    track.begin("unavailable", vec![DebugAnnotation::text("reason", reason)])
                }
                Shown::Lost(_) => {
                    track.begin("samples lost", vec![DebugAnnotation::count(&self.name, count)])
                }
            };
            packets.event(time.start, event);
        }
        (self.shown, self.until) = (Some(next), time.end);
    }

    /// Ends what is shown where the last reading ended.
    pub fn close(&mut self, packets: &mut Packets) {
        match self.shown.take() {
            Some(Shown::Rate(track, _)) => packets.event(self.until, track.value(NO_VALUE)),
            Some(Shown::Unavailable(track, _) | Shown::Lost(track)) => {
                packets.event(self.until, track.end());
            }
            None => {}
        }
    }

    fn track(&mut self, kind: Kind, packets: &mut Packets) -> Uuid {
        *self.tracks[kind as usize].get_or_insert_with(|| {
            let counter = (kind != Kind::Gaps).then(|| CounterDescriptor {
                unit_name: self.unit.clone(),
                y_axis_share_key: self.name.clone(),
            });
            packets.track(format!("{}{}", self.name, kind.suffix()), Some(self.parent), counter)
        })
    }
}
