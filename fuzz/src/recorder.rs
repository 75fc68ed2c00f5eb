//! Event Recorder files. Chance never meets the hundred fixed bits of a sample, so they are spelled.

use arbitrary::Arbitrary;
use pmu_capture::event_recorder::{Format, id};

use crate::bytes_of;

/// A stretch of a file.
#[derive(Arbitrary, Debug)]
pub enum Part<'a> {
    Whole(Event),
    /// Some of an event's bytes.
    Cut {
        event: Event,
        front: u8,
        back: u8,
    },
    Bytes(&'a [u8]),
}

/// A sound event.
#[derive(Arbitrary, Debug)]
pub struct Event {
    pub time: u32,
    pub context: u8,
    pub data: Data,
}

/// What an event holds.
#[derive(Arbitrary, Debug)]
pub enum Data {
    Sample {
        wide: bool,
        cycles: u64,
        context: [u32; 2],
        event: u8,
        count: u32,
    },
    /// One of the events that the readers act on.
    Notice {
        which: u8,
        values: [u32; 2],
    },
    /// Zeros from some other component.
    Foreign {
        message: u8,
        records: u8,
    },
}

impl Event {
    fn contents(&self) -> (u16, Vec<[u32; 2]>) {
        const NOTICES: [u16; 6] = [
            id::INITIALISED,
            id::STARTED,
            id::CLOCK_CHANGED,
            id::STATE_LOST,
            id::WRAPPED,
            id::MAY_PAUSE,
        ];
        match self.data {
            Data::Sample { wide, cycles, context, event, count } => {
                let counters = (0..if wide { 8 } else { 4 }).map(|n| [u32::from(event) + n, count]);
                let head = [[cycles as u32, (cycles >> 32) as u32], context];
                (id::SAMPLE, head.into_iter().chain(counters).collect())
            }
            Data::Notice { which, values } => {
                (NOTICES[usize::from(which) % NOTICES.len()], vec![values])
            }
            Data::Foreign { message, records } => {
                (0x100 | u16::from(message), vec![[0; 2]; usize::from(records % 32) + 1])
            }
        }
    }

    /// Its records, on lap 0.
    pub fn records(&self) -> Vec<[u32; 4]> {
        let (id, values) = self.contents();
        let last = values.len() as u32 - 1;
        let context = u32::from(self.context % 8) << 16;
        let record = |(position, [first, second]): (u32, [u32; 2])| {
            let place = match position {
                0 if last == 0 => 0x0300_0000 | u32::from(id),
                0 => 0x0100_0000 | context | u32::from(id),
                _ if position == last => 0x0200_0800 | context | position,
                _ => 0xFF00 | context | position,
            };
            let top_bits = (self.time >> 31) << 28 | (first >> 31) << 29 | (second >> 31) << 30;
            [self.time, first, second, 0x0800_0000 | top_bits | place].map(|word| word | 1 << 31)
        };
        (0..).zip(values).map(record).collect()
    }

    fn bytes(&self, format: Format) -> Vec<u8> {
        if format == Format::Records {
            return bytes_of(self.records().as_flattened());
        }
        let (id, values) = self.contents();
        let length = 8 * values.len() as u32;
        let header = [1 | (12 + length) << 16, self.time, 0, u32::from(id) | length << 16];
        bytes_of(&[&header, values.as_flattened()].concat())
    }
}

/// The file that `parts` make.
pub fn file(format: Format, parts: &[Part<'_>]) -> Vec<u8> {
    let bytes = |part: &Part<'_>| match part {
        Part::Whole(event) => event.bytes(format),
        Part::Cut { event, front, back } => {
            let mut bytes = event.bytes(format);
            bytes.truncate(bytes.len().saturating_sub(usize::from(*back)));
            bytes.split_off(bytes.len().min(usize::from(*front)))
        }
        Part::Bytes(bytes) => bytes.to_vec(),
    };
    parts.iter().flat_map(bytes).collect()
}
