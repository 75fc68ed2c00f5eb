//! The ring in a target's memory, and the handle that writes to it.
//!
//! A writer moves `claim` past the words that it is about to write, writes them, and then moves
//! `head` up to `claim`. A reader takes the words below `head`, and afterwards reads `claim` to
//! learn which of them may have been overwritten meanwhile. It never writes.

mod channel;
mod cursor;
mod exclusive;
mod hits;
#[cfg(all(test, loom))]
mod ordering;
mod samples;
mod setup;
mod spans;
mod storage;
mod this_core;
mod words;

pub use channel::TrackError;
pub use exclusive::{Exclusive, exclusively};
pub use hits::HitTrack;
pub use samples::{SampleTrack, Stage};
pub use setup::{MAX_NAME_BYTES, Setup};
pub use spans::{Call, CallCount, Counted, SpanTrack, Verdict};
pub(crate) use storage::{Control, Storage};
pub use storage::{MAX_WORDS, MIN_WORDS, Ring};
pub use this_core::this_core;
pub(crate) use words::{fence, load};

use core::sync::atomic::Ordering::Release;

use pmu_traits::Clock;

use crate::format::{MAGIC, VERSION};
use crate::record::RingFlags;
use words::store;

/// Which records a full ring keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// New records overwrite old ones: for live download, and as a flight recorder.
    #[default]
    Newest,
    /// New records are refused until a [`Drain`](crate::Drain) makes room. A host makes none.
    Oldest,
}

/// How a ring is used.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Which records it keeps when it is full.
    pub keep: Keep,
    /// The core that writes it. Each core has a ring with a different number, and all of them
    /// have the same clock. The default is [`this_core`].
    pub core: u32,
    /// Labels the capture as coming from models and not from hardware.
    pub simulated: bool,
    /// Cleans the data cache for an address and a length in bytes, and waits for that. A debugger
    /// or another bus master needs it unless the ring is in uncached memory, which is cheaper.
    pub clean_cache: Option<fn(usize, usize)>,
}

impl Default for Options {
    #[inline]
    fn default() -> Self {
        Self { keep: Keep::Newest, core: this_core(), simulated: false, clean_cache: None }
    }
}

/// Writes to a [`Ring`], from any task or interrupt of one core. Copies share the ring.
#[derive(Clone, Copy, Debug)]
pub struct Recorder<C> {
    pub(crate) storage: Storage,
    clock: C,
}

impl<const WORDS: usize> Ring<WORDS> {
    /// Makes the ring visible to readers, with `clock` as the time of all its records.
    #[inline]
    pub fn open<C: Clock>(&'static self, clock: C) -> Recorder<C> {
        self.open_with(clock, Options::default())
    }

    /// The same, with options. Opening a ring again keeps its records.
    #[inline]
    pub fn open_with<C: Clock>(&'static self, clock: C, options: Options) -> Recorder<C> {
        #[cfg(feature = "off")]
        if !crate::ENABLED {
            // Nothing then refers to the user's ring, and the linker drops it.
            static UNUSED: Ring<MIN_WORDS> = Ring::new();
            return Recorder { storage: UNUSED.storage(Keep::Newest, None), clock };
        }
        Recorder::open(self.storage(options.keep, options.clean_cache), clock, options)
    }
}

impl<C: Clock> Recorder<C> {
    #[inline(always)]
    fn open(storage: Storage, mut clock: C, options: Options) -> Self {
        let mut flags = RingFlags::default();
        flags.set_simulated(options.simulated);
        flags.set_keeps_oldest(options.keep == Keep::Oldest);
        let control = storage.control();
        if load(&control.boot) == 0 {
            let time = clock.now();
            store(&control.boot, ((time ^ time >> 32) as u32).max(1));
        }
        store(&control.version, VERSION);
        store(&control.flags, flags.0);
        store(&control.core, options.core);
        store(&control.clock_hz, clock.hz().get());
        store(&control.words, storage.words());
        store(&control.magic[1], MAGIC[1]);
        fence(Release);
        storage.publish(&control.magic[0], MAGIC[0]);
        Self { storage, clock }
    }

    /// The time on the ring's clock.
    #[inline]
    pub fn now(&mut self) -> u64 {
        self.clock.now()
    }

    /// The ring's clock.
    pub fn clock(&mut self) -> &mut C {
        &mut self.clock
    }

    /// How many samples have been offered to the ring, stored or not, modulo 2^32.
    pub fn samples(&self) -> u32 {
        load(&self.storage.control().samples)
    }

    /// The same for a profiler's hits.
    pub fn hits(&self) -> u32 {
        load(&self.storage.control().hits)
    }
}
