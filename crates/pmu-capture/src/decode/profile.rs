//! Matches one profiler's hits with their descriptions.

use alloc::vec::Vec;

use super::ledger::Output;
use super::{Hit, Profile};
use crate::format::REPEAT_WORDS;
use crate::record::layout::Point;
use crate::record::{Fields, HitRecord};

#[derive(Debug, Default)]
pub(super) struct ProfileState {
    /// `None` before the first description, and after any gap or stop.
    profile: Option<Profile>,
    /// Hits that wait for the next description.
    held: Vec<(HitRecord<u64>, Vec<u64>)>,
    held_words: usize,
    frames: Vec<u64>,
}

impl ProfileState {
    pub fn held(&self) -> u64 {
        self.held.len() as u64
    }

    pub fn held_words(&self) -> usize {
        self.held_words
    }

    /// After a gap, neither description can be trusted with the hits on the other side of it.
    pub fn doubt_description(&mut self) {
        (self.profile, self.held, self.held_words) = (None, Vec::new(), 0);
    }

    pub fn hit(&mut self, plain: bool, body: &[u32], out: &mut Output<'_>) -> bool {
        let Some(record) = HitRecord::parse(plain, Fields(body), &mut self.frames) else {
            return false;
        };
        match &self.profile {
            Some(profile) => {
                out.hit(Hit { origin: out.origin, profile, record, frames: &self.frames })
            }
            // A writer describes itself sooner than this, so these have lost their description.
            None if self.held_words > 2 * REPEAT_WORDS as usize => self.doubt_description(),
            None => {
                self.held.push((record, self.frames.clone()));
                self.held_words += body.len() + 1;
            }
        }
        true
    }

    /// Returns the number of the ring's next hit.
    pub fn describe(&mut self, body: &[u32], out: &mut Output<'_>) -> Option<u32> {
        let &[stage, next_hit, ref words @ ..] = body else { return None };
        let profile = Profile::parse(words)?;
        for (record, frames) in self.held.drain(..).filter(|_| stage != Point::Start as u32) {
            out.hit(Hit { origin: out.origin, profile: &profile, record, frames: &frames });
        }
        self.doubt_description();
        self.profile = (stage != Point::Stop as u32).then_some(profile);
        Some(next_hit)
    }
}
