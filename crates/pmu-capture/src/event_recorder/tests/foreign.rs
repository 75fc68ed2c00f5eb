//! Records and log entries that only Arm's recorder writes, spelled with literal bits.

use super::*;

pub fn record(info: u32, time: u32, first: u32, second: u32) -> Vec<u8> {
    let top_bits = (time >> 31) << 28 | (first >> 31) << 29 | (second >> 31) << 30;
    bytes_of(&[time, first, second, 0x0800_0000 | top_bits | info].map(|word| word | 0x8000_0000))
}

/// The records of an event with more than 8 bytes of data.
pub fn data_event(id: u32, context: u32, time: u32, data: &[u8]) -> Vec<Vec<u8>> {
    let encode = |(position, chunk): (usize, &[u8])| {
        let mut padded = [0; 8];
        padded[..chunk.len()].copy_from_slice(chunk);
        let values = u64::from_le_bytes(padded);
        let info = match position as u32 {
            0 => 0x0100_0000 | id,
            last if 8 * position + 8 >= data.len() => {
                0x0200_0000 | (chunk.len() as u32) << 8 | last
            }
            middle => 0xFF00 | middle,
        };
        record(info | context << 16, time, values as u32, (values >> 32) as u32)
    };
    data.chunks(8).enumerate().map(encode).collect()
}

pub fn sample_data(number: u32, counters: usize) -> Vec<u8> {
    let Readings { cycles, context, events, counts } = readings::<8>(number);
    let mut words = vec![cycles as u32, (cycles >> 32) as u32, context[0], context[1]];
    words.extend((0..counters).flat_map(|counter| [events[counter].into(), counts[counter]]));
    bytes_of(&words)
}

pub fn sample(number: u32, time: u32) -> Vec<Vec<u8>> {
    data_event(0, number % 8, time, &sample_data(number, 4))
}

pub fn log_entry(kind: u32, id: u32, time: u64, data: &[u8]) -> Vec<u8> {
    let length = data.len() as u32;
    let event = if kind == 1 { id | length << 16 } else { id };
    let header = [kind | (12 + length) << 16, time as u32, (time >> 32) as u32, event];
    [&bytes_of(&header), data].concat()
}
