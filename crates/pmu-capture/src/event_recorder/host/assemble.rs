//! Joins records into events, though other events come between them.

use alloc::vec::Vec;

use super::event::MAX_DATA_BYTES;
use super::stored::Record;
use super::{Damage, Event};
use crate::event_recorder::record::InfoWord;

/// How many events may be unfinished at once. Beyond that, the oldest is given up.
const MAX_OPEN: usize = 32;

#[derive(Clone, Debug)]
struct Partial {
    first: Record,
    records: usize,
    data: [[[u8; 4]; 2]; MAX_DATA_BYTES / 8],
}

impl Partial {
    fn new(first: Record) -> Self {
        let mut partial = Self { first, records: 0, data: Default::default() };
        partial.add(first);
        partial
    }

    fn add(&mut self, record: Record) {
        if let Some(data) = self.data.get_mut(self.records) {
            *data = record.values().map(u32::to_le_bytes);
        }
        self.records += 1;
    }

    fn event(&self, tail_bytes: usize) -> Option<Event<'_>> {
        let info = self.first.info();
        let data = self.data.as_flattened().as_flattened();
        Some(Event {
            time: self.first.timestamp().into(),
            id: info.id(),
            in_handler: info.in_handler(),
            data: data.get(..8 * (self.records - 1) + tail_bytes)?,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Assembler {
    /// The oldest first.
    open: Vec<Partial>,
    pub damage: Damage,
}

impl Assembler {
    /// Takes a record, and passes on the event that it ends. Its time is the bare timestamp.
    pub fn push(&mut self, record: Record, deliver: impl FnOnce(Event<'_>)) {
        let info = record.info();
        if record.is_torn() {
            self.damage.torn_records += 1;
        } else if !info.valid() {
            self.damage.damaged_records += 1;
        } else if record.is_sequel() {
            self.extend(record, deliver);
        } else if info.first() && !info.last() {
            self.supersede(record);
            if self.open.len() == MAX_OPEN {
                self.give_up(0);
            }
            self.open.push(Partial::new(record));
        } else {
            let bytes = match info.context() {
                _ if !info.first() => 0,
                0 => 8,
                bytes => bytes as usize,
            };
            Partial::new(record).event(bytes).map(deliver);
        }
    }

    /// Whether `record` is the next one of an unfinished event.
    pub fn awaits(&self, record: Record) -> bool {
        record.is_whole() && record.is_sequel() && self.owner(record).is_some()
    }

    /// Gives up an unfinished event that could not be told from the one that `first` begins.
    pub fn supersede(&mut self, first: Record) {
        if let Some(twin) = self.open.iter().position(|open| open.first.key() == first.key()) {
            self.give_up(twin);
        }
    }

    pub fn give_up_all(&mut self) {
        self.damage.dropped_records += self.unfinished_records();
        self.open.clear();
    }

    pub fn unfinished_records(&self) -> u64 {
        self.open.iter().map(|open| open.records as u64).sum()
    }

    fn give_up(&mut self, place: usize) {
        self.damage.dropped_records += self.open.remove(place).records as u64;
    }

    fn owner(&self, record: Record) -> Option<usize> {
        let position = usize::from(record.info().position());
        self.open.iter().position(|o| o.first.key() == record.key() && o.records == position)
    }

    fn extend(&mut self, record: Record, deliver: impl FnOnce(Event<'_>)) {
        let info = record.info();
        let owner = self.owner(record).and_then(|place| Some((place, self.open.get_mut(place)?)));
        let Some((place, partial)) = owner else {
            self.damage.dropped_records += 1;
            return;
        };
        let tail_bytes = match (info.tail_bytes(), partial.records) {
            (InfoWord::MIDDLE, _) if !info.last() => return partial.add(record),
            // The second half of four values.
            (0, 1) => Some(8),
            (bytes @ 1..=8, _) => Some(bytes.into()),
            _ => None,
        };
        partial.add(record);
        if tail_bytes.and_then(|bytes| partial.event(bytes)).map(deliver).is_none() {
            self.damage.damaged_records += 1;
            self.damage.dropped_records += partial.records as u64 - 1;
        }
        self.open.remove(place);
    }
}
