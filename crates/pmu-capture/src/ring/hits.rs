//! A profiler's hits in a ring, and the descriptions that say what they stand for.

use super::channel::{Channel, TrackError};
use super::storage::FixedLength;
use super::words::{count, load};
use super::{Exclusive, Recorder, exclusively};
use crate::format::{Header, Kind, MAX_RECORD_WORDS};
use crate::record::layout::Point;
use crate::record::{Address, HitRecord, ProfileRecord};

/// Writes the hits of one profile, whose addresses are of type `A`. `pmu_profile::Hits` is built
/// on it.
#[derive(Debug)]
pub struct HitTrack<A = usize> {
    channel: Channel<Plain<A>>,
    /// The header of a plain hit, without its check.
    plain: Header,
    description: [u32; ProfileRecord::WORDS],
}

/// A hit that is only an address.
#[derive(Debug)]
struct Plain<A>(core::marker::PhantomData<A>);

impl<A: Address> FixedLength for Plain<A> {
    const WORDS: usize = 1 + A::WORDS;
}

impl<A: Address> HitTrack<A> {
    /// The most return addresses in one hit.
    pub const MOST_FRAMES: usize = 64;

    /// Takes a source number in the ring, for hits with up to `frames` return addresses.
    pub fn new<C>(recorder: &Recorder<C>, frames: usize) -> Result<Self, TrackError> {
        const { assert!(HitRecord::<A>::words(Self::MOST_FRAMES) <= MAX_RECORD_WORDS) };
        let longest =
            3 + ProfileRecord::WORDS + HitRecord::<A>::words(frames.min(Self::MOST_FRAMES));
        let channel = Channel::new(recorder.storage, longest)?;
        let plain = channel.header(Kind::PlainHit, Plain::<A>::WORDS);
        Ok(Self { channel, plain, description: [0; ProfileRecord::WORDS] })
    }

    /// Starts a profile.
    pub fn start(&mut self, profile: &ProfileRecord<'_>) {
        self.start_encoded(profile.encode());
    }

    /// The same, from the profile's words.
    pub fn start_encoded(&mut self, profile: [u32; ProfileRecord::WORDS]) {
        self.description = profile;
        exclusively(|lock| self.describe(lock, Point::Start));
    }

    /// Ends it.
    pub fn stop(&mut self) {
        exclusively(|lock| self.describe(lock, Point::Stop));
    }

    /// Writes a hit that is only an address, or returns false if that takes
    /// [`write`](Self::write). After a `write` with any detail it always does.
    #[inline]
    pub fn try_plain(&mut self, lock: Exclusive<'_>, address: A) -> bool {
        let Some(mut draft) = self.channel.begin(lock, Plain::<A>::WORDS) else { return false };
        address.put_words(|word| draft.cursor.put(word));
        count(&draft.control.hits);
        self.channel.publish(draft, self.plain);
        true
    }

    /// Writes any hit, with the return addresses of its stack, innermost first. If it does not
    /// fit, it is counted as lost.
    #[inline(never)]
    pub fn write(&mut self, lock: Exclusive<'_>, hit: &HitRecord<A>, frames: &[A]) {
        let frames = frames.get(..Self::MOST_FRAMES).unwrap_or(frames);
        let is_plain = hit.is_plain() && frames.is_empty();
        let words = if is_plain { Plain::<A>::WORDS } else { hit.length(frames.len()) };
        if self.channel.until_description() == 0 {
            self.describe(lock, Point::Middle);
        }
        let kind = if is_plain { Kind::PlainHit } else { Kind::Hit };
        let is_written = self.channel.until_description() != 0
            && self.channel.write(lock, kind, words, 0, |record| match is_plain {
                true => hit.address.put_words(|word| record.put(word)),
                false => hit.put(frames, |word| record.put(word)),
            });
        count(&self.channel.storage.control().hits);
        if !is_written {
            self.channel.forget_description();
            self.channel.storage.refuse();
        } else if is_plain {
            self.channel.open(lock, 0);
        } else {
            self.channel.window.close();
        }
    }

    fn describe(&mut self, lock: Exclusive<'_>, point: Point) {
        const WORDS: usize = 3 + ProfileRecord::WORDS;
        self.channel.window.close();
        let written = self.channel.write(lock, Kind::Profile, WORDS, 0, |record| {
            record.put_all(&[point as u32, load(&self.channel.storage.control().hits)]);
            record.put_all(&self.description);
        });
        self.channel.note_description(written, WORDS);
    }
}
