//! The JSON line of Arm's script.

use alloc::vec::Vec;

use super::Sample;

impl Sample {
    /// Appends the line that `ethosu_monitor.py` prints for this sample, newline included.
    pub fn append_json(&self, line: &mut Vec<u8>) {
        put(line, b"{ \"timestamp\": ", self.time as u32);
        put(line, b", \"qread\": ", self.qread);
        put(line, b", \"status\": ", self.status);
        put(line, b", \"cycleCount\": ", self.cycles);
        line.extend_from_slice(b", \"eventConfig\": [ ");
        put_list(line, self.counters().iter().map(|&[event, _]| event));
        line.extend_from_slice(b" ], \"eventCount\": [ ");
        put_list(line, self.counters().iter().map(|&[_, count]| count));
        line.extend_from_slice(b" ] }\n");
    }
}

fn put<const N: usize>(line: &mut Vec<u8>, prefix: &[u8; N], number: impl itoa::Integer) {
    line.extend_from_slice(prefix);
    line.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn put_list(line: &mut Vec<u8>, mut numbers: impl Iterator<Item = u32>) {
    if let Some(first) = numbers.next() {
        put(line, b"", first);
    }
    numbers.for_each(|number| put(line, b", ", number));
}
