//! Each hit as a record in a ring.

use core::mem::MaybeUninit;

use pmu_capture::record::{HitRecord, ProfileRecord};
use pmu_capture::track::HitTrack;
use pmu_capture::{Exclusive, Recorder, TrackError};
use pmu_traits::Count;

use super::{Interrupted, Sink, Stacks};

/// Writes each hit to a ring, where it takes 8 bytes on Cortex-M if it is only an address.
#[derive(Debug)]
#[repr(C)]
pub struct Hits {
    track: HitTrack,
    stacks: Option<Stacks>,
    task: Option<fn() -> u32>,
}

impl Hits {
    /// Hits that are only addresses.
    pub fn new<C>(recorder: &Recorder<C>) -> Result<Self, TrackError> {
        Ok(Self { track: HitTrack::new(recorder, 0)?, stacks: None, task: None })
    }

    /// Hits with call stacks.
    pub fn with_stacks<C>(recorder: &Recorder<C>, stacks: Stacks) -> Result<Self, TrackError> {
        Ok(Self {
            track: HitTrack::new(recorder, stacks.frames)?,
            stacks: Some(stacks),
            task: None,
        })
    }

    /// Also records the task that was interrupted. `task` is called from the profiler's handler.
    pub fn and_task(self, task: fn() -> u32) -> Self {
        Self { task: Some(task), ..self }
    }

    pub(super) fn track(&mut self) -> &mut HitTrack {
        &mut self.track
    }

    #[inline]
    fn write(
        &mut self,
        lock: Exclusive<'_>,
        address: usize,
        weight: Option<Count>,
        place: &Interrupted,
    ) {
        let task = self.task.map(|task| task());
        let mut hit = HitRecord { address, task, weight, ..HitRecord::default() };
        match self.stacks {
            Some(_) => self.write_with_stack(lock, &mut hit, place),
            None => self.track.write(lock, &hit, &[]),
        }
    }

    /// A function of its own, so that only hits with stacks need room for one.
    #[inline(never)]
    fn write_with_stack(&mut self, lock: Exclusive<'_>, hit: &mut HitRecord, place: &Interrupted) {
        let Some(stacks) = &self.stacks else { return };
        let mut buffer = [MaybeUninit::uninit(); Stacks::MOST_FRAMES];
        let (frames, truncated) = stacks.walk(place.frame_pointer, &mut buffer);
        (hit.link, hit.truncated) = (Some(place.link), truncated);
        self.track.write(lock, hit, frames);
    }

    /// `place` comes first, to stay in the registers in which a handler gets it.
    #[inline(never)]
    fn write_unweighted(
        place: impl FnOnce() -> Interrupted,
        address: usize,
        hits: &mut Self,
        lock: Exclusive<'_>,
    ) {
        hits.write(lock, address, None, &place());
    }
}

impl Sink for Hits {
    fn open(&mut self, profile: &ProfileRecord<'_>) {
        self.track.start(profile);
    }

    #[inline]
    fn hit(
        &mut self,
        lock: Exclusive<'_>,
        address: usize,
        weight: Option<Count>,
        place: impl FnOnce() -> Interrupted,
    ) {
        // With stacks or tasks the track opens no window, so they need no test here.
        if weight.is_some() {
            self.write(lock, address, weight, &place());
        } else if !self.track.try_plain(lock, address) {
            Self::write_unweighted(place, address, self, lock);
        }
    }

    fn close(&mut self, _: bool) {
        self.track.stop();
    }

    fn frames(&self) -> usize {
        self.stacks.as_ref().map_or(0, |stacks| stacks.frames)
    }
}
