//! A record as it was found in a slot or a file.

use crate::event_recorder::layout::words_at;
use crate::event_recorder::record::{InfoWord, TOGGLE};

#[derive(Clone, Copy, Debug)]
pub(super) struct Record(pub [u32; 4]);

impl Record {
    pub fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        words_at(bytes, offset).map(Self)
    }

    pub fn info(self) -> InfoWord {
        InfoWord(self.0[3])
    }

    /// Whether it was caught while being written.
    pub fn is_torn(self) -> bool {
        let [time, first, second, info] = self.0;
        let toggles_differ = ((time ^ info) | (first ^ info) | (second ^ info)) & TOGGLE != 0;
        self.info().valid() & (self.info().locked() | toggles_differ)
    }

    pub fn is_whole(self) -> bool {
        self.info().valid() & !self.is_torn()
    }

    /// Whether it is whole and was written on this lap.
    pub fn is_of_lap(self, lap: u32) -> bool {
        self.is_whole() && self.info().lap() == lap
    }

    /// Whether it is a later record of some event. Only empty data is otherwise not marked first.
    pub fn is_sequel(self) -> bool {
        let info = self.info();
        !info.first() && (info.last() || info.tail_bytes() == InfoWord::MIDDLE)
    }

    pub fn timestamp(self) -> u32 {
        self.restored(self.0[0], 0)
    }

    pub fn values(self) -> [u32; 2] {
        [self.restored(self.0[1], 1), self.restored(self.0[2], 2)]
    }

    /// What all records of an event share.
    pub fn key(self) -> (u32, u32) {
        (self.timestamp(), self.info().context())
    }

    fn restored(self, word: u32, place: u32) -> u32 {
        word & !TOGGLE | self.info().top_bits() >> place << 31
    }
}
