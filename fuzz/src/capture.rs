//! The layouts of docs/capture-format.md, without which no record gets past its check.

use pmu_capture::format::{MAGIC, VERSION};

/// The words before a ring's records, and the places of two of them.
pub const CONTROL_WORDS: usize = 16;
pub const HEAD: usize = 10;
pub const CLAIM: usize = 11;

/// The memory of a ring of `size` words that has been given `records`.
pub fn ring(size: usize, records: &[u32]) -> Vec<u32> {
    let mut words = vec![MAGIC[0], MAGIC[1], VERSION, 0, 0, 1000, size as u32];
    words.resize(CONTROL_WORDS + size, 0);
    words[HEAD..=CLAIM].fill(records.len() as u32);
    words[CONTROL_WORDS..][..records.len()].copy_from_slice(records);
    words
}

/// Gives `record` the length and the check of its words. Its kind and source stay.
pub fn seal(record: &mut [u32]) {
    let low = record[0] & 0xFF00 | record.len() as u32;
    let sum =
        record[1..].iter().fold(0, |sum: u32, &it| sum.wrapping_add(it).wrapping_mul(0x9B9B_9B9B));
    record[0] = (sum >> 16).wrapping_sub(low) << 16 | low;
}

/// The records at the start of `words`, by their lengths alone.
pub fn records(mut words: &[u32]) -> Vec<Vec<u32>> {
    let next = || {
        let length = Some(*words.first()? as u8).filter(|&length| length >= 2)?;
        words.split_off(..usize::from(length)).map(Vec::from)
    };
    std::iter::from_fn(next).collect()
}
