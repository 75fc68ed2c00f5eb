//! The log files that the recorder writes by semihosting, and that `eventlist` reads.

use super::Event;
use super::event::{MAX_DATA_BYTES, counters_in};
use crate::event_recorder::layout::words_at;

pub(super) const HEADER_BYTES: usize = 16;

/// The start of an entry.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// The whole entry's size.
    pub bytes: usize,
    time: u64,
    id: u16,
    in_handler: bool,
}

impl Header {
    /// The header at `offset`, if its type and both of its lengths agree.
    pub fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        let [frame, time_low, time_high, event] = words_at(bytes, offset)?;
        let data_bytes = match (frame & 0xFFFF, (event >> 16 & 0x7FFF) as usize) {
            (1, length @ ..=MAX_DATA_BYTES) => length,
            (2, 0) => 8,
            (3, 0) => 16,
            _ => return None,
        };
        let bytes = HEADER_BYTES + data_bytes;
        ((frame >> 16) as usize + 4 == bytes).then_some(Self {
            bytes,
            time: u64::from(time_high) << 32 | u64::from(time_low),
            id: event as u16,
            in_handler: event >> 31 != 0,
        })
    }

    /// The event of the entry that `bytes` start with, unless bytes have gone from it: then what
    /// follows is out of step, and a sample starts inside it.
    pub fn event(self, bytes: &[u8]) -> Option<Event<'_>> {
        let data = bytes.get(HEADER_BYTES..self.bytes)?;
        let in_step = bytes.len() == self.bytes || Self::at(bytes, self.bytes).is_some();
        let event = Event { time: self.time, id: self.id, in_handler: self.in_handler, data };
        (in_step || !(1..self.bytes).any(|offset| is_sample_at(bytes, offset))).then_some(event)
    }
}

fn is_sample_at(bytes: &[u8], offset: usize) -> bool {
    Header::at(bytes, offset).and_then(|h| counters_in(h.id, h.bytes - HEADER_BYTES)).is_some()
}

/// Whether a file that starts with `head` is a log.
pub(super) fn is_log(head: &[u8]) -> bool {
    Header::at(head, 0).is_some() || (0..head.len()).any(|offset| is_sample_at(head, offset))
}
