//! A target's memory that changes, or fails, between any two reads.

use std::collections::VecDeque;

use arbitrary::Arbitrary;
use pmu_capture::TargetMemory;

/// What happens before one read. A place is a word's index, modulo the memory's size.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Change {
    Nothing,
    Failure,
    Set {
        place: u8,
        value: u32,
    },
    Add {
        place: u8,
        amount: i8,
    },
    Flip {
        place: u8,
        bit: u8,
    },
    /// The firmware runs, and the memory becomes the next of [`Memory::future`].
    Run,
}

/// The error of a read.
#[derive(Debug, PartialEq)]
pub struct Unreadable;

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("unreadable")
    }
}

/// Words from the address `base`.
#[derive(Default)]
pub struct Memory {
    pub base: u64,
    pub words: Vec<u32>,
    pub future: VecDeque<Vec<u32>>,
    pub changes: VecDeque<Change>,
    /// How many words have been asked for.
    pub words_read: usize,
}

impl Memory {
    /// Applies `change` now.
    pub fn apply(&mut self, change: Change) -> Result<(), Unreadable> {
        let size = self.words.len();
        let index = |place| usize::from(place) % size;
        match change {
            Change::Nothing => {}
            Change::Failure => return Err(Unreadable),
            Change::Set { place, value } => self.words[index(place)] = value,
            Change::Add { place, amount } => {
                let word = &mut self.words[index(place)];
                *word = word.wrapping_add_signed(amount.into());
            }
            Change::Flip { place, bit } => self.words[index(place)] ^= 1 << (bit % 32),
            Change::Run => {
                if let Some(next) = self.future.pop_front() {
                    self.words = next;
                }
            }
        }
        Ok(())
    }
}

impl TargetMemory for Memory {
    type Error = Unreadable;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Unreadable> {
        assert_eq!(address % 4, 0, "a misaligned read");
        self.words_read += words.len();
        self.changes.pop_front().map_or(Ok(()), |change| self.apply(change))?;
        let first = address.checked_sub(self.base).ok_or(Unreadable)? as usize / 4;
        let found = self.words.get(first..).and_then(|rest| rest.get(..words.len()));
        words.copy_from_slice(found.ok_or(Unreadable)?);
        Ok(())
    }
}
