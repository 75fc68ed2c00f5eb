//! The JSON line of Arm's script.

use alloc::vec::Vec;

use super::Sample;

/// The longest line has 349 bytes, and digits are stored eight at a time.
const ROOM: usize = 360;
const EIGHT_DIGITS: u64 = 100_000_000;
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

impl Sample {
    /// Appends the line that `ethosu_monitor.py` prints for this sample, newline included.
    pub fn append_json(&self, output: &mut Vec<u8>) {
        let start = output.len();
        output.resize(start + ROOM, 0);
        let Some(bytes) = output.last_chunk_mut() else { return };
        let mut line = Line { bytes, length: 0 };
        line.text(b"{ \"timestamp\": ");
        line.number((self.time as u32).into());
        line.text(b", \"qread\": ");
        line.number(self.qread.into());
        line.text(b", \"status\": ");
        line.number(self.status.into());
        line.text(b", \"cycleCount\": ");
        line.number(self.cycles);
        line.text(b", \"eventConfig\": [ ");
        line.list(self.counters().iter().map(|&[event, _]| event));
        line.text(b" ], \"eventCount\": [ ");
        line.list(self.counters().iter().map(|&[_, count]| count));
        line.text(b" ] }\n");
        let end = start + line.length;
        output.truncate(end);
    }
}

/// Every store has a fixed size, so none is a call to `memcpy`.
struct Line<'a> {
    bytes: &'a mut [u8; ROOM],
    length: usize,
}

impl Line<'_> {
    #[inline(always)]
    fn text<const N: usize>(&mut self, text: &[u8; N]) {
        self.put(*text, N);
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N], used: usize) {
        if let Some(place) = self.bytes.get_mut(self.length..self.length + N) {
            place.copy_from_slice(&bytes);
        }
        self.length += used;
    }

    #[inline(always)]
    fn list(&mut self, numbers: impl Iterator<Item = u32>) {
        for (place, number) in numbers.enumerate() {
            self.put(*b", ", if place == 0 { 0 } else { 2 });
            self.number(number.into());
        }
    }

    #[inline(always)]
    fn number(&mut self, number: u64) {
        if number < EIGHT_DIGITS {
            return self.leading_digits(number);
        }
        let high = number / EIGHT_DIGITS;
        if high < EIGHT_DIGITS {
            self.leading_digits(high);
        } else {
            self.leading_digits(high / EIGHT_DIGITS);
            self.eight_digits(high % EIGHT_DIGITS);
        }
        self.eight_digits(number % EIGHT_DIGITS);
    }

    #[inline(always)]
    fn leading_digits(&mut self, number: u64) {
        if number < 100 {
            let tens = (number * 103) >> 10;
            let pair = tens | (number - 10 * tens) << 8 | ASCII_ZEROS;
            let zeros = usize::from(tens == 0);
            return self.put((pair >> (8 * zeros)).to_le_bytes(), 2 - zeros);
        }
        let digits = digits(number);
        let zeros = digits.trailing_zeros() as usize / 8;
        self.put(((digits | ASCII_ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros);
    }

    #[inline(always)]
    fn eight_digits(&mut self, number: u64) {
        self.text(&(digits(number) | ASCII_ZEROS).to_le_bytes());
    }
}

/// The eight digits of a number below 10^8, the first in the lowest byte. Each step halves every
/// lane at once, dividing by multiplication.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (twos - 10 * tens) << 8
}
