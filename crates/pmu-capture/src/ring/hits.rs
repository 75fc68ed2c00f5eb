//! A profiler's hits in a ring, and the descriptions that say what they stand for.

use core::sync::atomic::Ordering::Release;

use super::channel::{Channel, TrackError};
use super::storage::{Appender, FixedLength};
use super::words::{fence, load, store};
use super::{Exclusive, Recorder, exclusively};
use crate::format::{Header, Kind, MAX_RECORD_WORDS};
use crate::record::{Address, HitRecord, ProfileRecord, Stage};

/// Writes the hits of one profile, whose addresses are of type `A`. `pmu_profile::Hits` is built
/// on it.
#[derive(Debug)]
pub struct HitTrack<A = usize> {
    channel: Channel<Plain<A>>,
    description: [u32; ProfileRecord::WORDS],
    /// Where the last description starts, unless another is due at once.
    described_at: Option<u32>,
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
        let channel = Channel::new(recorder.storage, Kind::PlainHit, longest)?;
        Ok(Self { channel, description: [0; ProfileRecord::WORDS], described_at: None })
    }

    /// Starts a profile.
    pub fn start(&mut self, profile: &ProfileRecord<'_>) {
        self.start_encoded(profile.encode());
    }

    /// The same, from the profile's words.
    pub fn start_encoded(&mut self, profile: [u32; ProfileRecord::WORDS]) {
        self.description = profile;
        exclusively(|lock| self.describe(lock, Stage::Start));
    }

    /// Ends it.
    pub fn stop(&mut self) {
        exclusively(|lock| self.describe(lock, Stage::Stop));
    }

    /// Writes a hit that is only an address, or returns false if that takes
    /// [`write`](Self::write). After a `write` with any detail it always does.
    #[inline(always)]
    pub fn try_plain(&mut self, lock: Exclusive<'_>, address: A) -> bool {
        let control = self.channel.storage.control();
        let Some(mut record) = self.channel.begin(lock) else { return false };
        let end = record.end;
        address.put_words(
            #[inline(always)]
            |word| record.put(word),
        );
        let _published_below = record.seal(self.channel.header);
        store(&control.hits, load(&control.hits).wrapping_add(1));
        fence(Release);
        store(&control.head, end);
        true
    }

    /// Writes any hit, with the return addresses of its stack, innermost first. If it does not
    /// fit, it is counted as lost.
    #[inline(never)]
    pub fn write(&mut self, lock: Exclusive<'_>, hit: &HitRecord<A>, frames: &[A]) {
        let frames = frames.get(..Self::MOST_FRAMES).unwrap_or(frames);
        let is_plain = hit.is_plain() && frames.is_empty();
        let words = if is_plain { Plain::<A>::WORDS } else { hit.length(frames.len()) };
        let offered = &self.channel.storage.control().hits;
        let described = self.until_description() > 0 || self.describe(lock, Stage::Repeat);
        // A copy, whose fields can stay in registers while the words are stored.
        let storage = self.channel.storage;
        if !described || storage.room() < words as u32 {
            self.described_at = None;
            return storage.refuse(offered);
        }
        let kind = if is_plain { Kind::PlainHit } else { Kind::Hit };
        let header = Header::new(kind, self.channel.header.source() as u8, words);
        let mut record = Appender::new(&storage, lock, header);
        if is_plain {
            hit.address.put_words(|word| record.put(word));
        } else {
            hit.put(
                frames,
                #[inline(always)]
                |word| record.put(word),
            );
        }
        store(offered, load(offered).wrapping_add(1));
        record.commit();
        // `try_plain` cleans no cache.
        if is_plain && !storage.is_cached() {
            let words = storage.room().min(self.until_description());
            self.channel.window = storage.window(load(&storage.control().head), words);
        } else {
            self.channel.window.close();
        }
    }

    /// The words that may be written before the next description.
    fn until_description(&self) -> u32 {
        let head = load(&self.channel.storage.control().head);
        let since = |start| head.wrapping_sub(start);
        self.described_at.map_or(0, |start| self.channel.spacing().saturating_sub(since(start)))
    }

    /// Says whether the ring had room.
    fn describe(&mut self, lock: Exclusive<'_>, stage: Stage) -> bool {
        const WORDS: usize = 3 + ProfileRecord::WORDS;
        self.channel.window.close();
        let control = self.channel.storage.control();
        let fits = self.channel.storage.room() >= WORDS as u32;
        self.described_at = fits.then(|| load(&control.head));
        if fits {
            let mut record = self.channel.append(lock, Kind::Profile, WORDS);
            record.put_all(&[stage as u32, load(&control.hits)]);
            record.put_all(&self.description);
            record.commit();
        }
        fits
    }
}
