//! Finds this core's profile, for code that knows nothing of it.

use pmu_capture::this_core;
use pmu_traits::OnceRef;
use pmu_traits::driver::rolled;

use crate::{ENABLED, RegionName};

/// Only an AArch64 core knows its number.
const CORES: usize = if cfg!(target_arch = "aarch64") { 64 } else { 1 };

/// They fill up from the first.
static PROFILES: [OnceRef<&'static dyn Hooks>; CORES] = [const { OnceRef::new() }; CORES];

/// What a profile does, without its types. A key is what a call of a region is ended by.
pub(super) trait Hooks: Sync {
    fn core(&self) -> u32;
    fn enter(&self, name: &'static str) -> usize;
    fn leave(&self, key: usize);
    fn leave_poll(&self, key: usize);
    /// `address` tells apart the tasks that share a name. Gives the task that was running.
    fn switch_to(&self, address: usize, name: &'static str) -> u32;
    fn switch_back(&self, task: u32);
    fn task(&self) -> u32;
}

/// Says whether `hooks` now serve this core.
pub(super) fn register(hooks: &'static &'static dyn Hooks) -> bool {
    let mut taken = rolled(PROFILES.iter()).map(|place| *place.get_or_set(hooks));
    taken.find(|own| own.core() == this_core()).is_some_and(|own| core::ptr::addr_eq(own, *hooks))
}

#[inline]
pub(super) fn profile() -> Option<&'static dyn Hooks> {
    let mut started = PROFILES.iter().map_while(|place| place.get().filter(|_| ENABLED));
    started.find(|own| CORES == 1 || own.core() == this_core()).copied()
}

/// The id that spans give for the task that runs on this core, or 0 outside any task. Pass this
/// function to [`Hits::and_task`](crate::Hits::and_task).
pub fn current_task() -> u32 {
    profile().map_or(0, Hooks::task)
}

/// An open call of a [`region!`](crate::region!). Dropping it ends the call.
#[must_use = "the region ends when its guard is dropped; write `let _region = region!(..);`"]
pub struct OpenRegion(Option<(&'static dyn Hooks, usize)>);

impl OpenRegion {
    /// What [`region!`](crate::region!) does.
    #[inline]
    pub fn enter(name: &'static str) -> Self {
        Self(profile().map(|profile| (profile, profile.enter(name))))
    }

    /// Ends it as a poll, which no call inside it should outlive.
    #[inline]
    pub(super) fn leave_poll(&mut self) {
        if let Some((profile, key)) = self.0.take() {
            profile.leave_poll(key);
        }
    }
}

impl Drop for OpenRegion {
    #[inline]
    fn drop(&mut self) {
        if let Some((profile, key)) = self.0 {
            profile.leave(key);
        }
    }
}

/// One run of a [`task!`](crate::task!). Dropping it lets the task that it preempted count again.
#[must_use = "the task ends when its guard is dropped; write `let _task = task!(..);`"]
pub struct RunningTask {
    region: OpenRegion,
    preempted: u32,
}

impl RunningTask {
    /// What [`task!`](crate::task!) does.
    #[inline]
    pub fn begin(name: &'static str) -> Self {
        Self::begin_at(name.identity()[0], name)
    }

    /// The same for one of several tasks that may have this name.
    #[inline]
    pub(super) fn begin_at(address: usize, name: &'static str) -> Self {
        let Some(profile) = profile() else {
            return Self { region: OpenRegion(None), preempted: 0 };
        };
        let preempted = profile.switch_to(address, name);
        Self { region: OpenRegion(Some((profile, profile.enter(name)))), preempted }
    }
}

impl Drop for RunningTask {
    #[inline]
    fn drop(&mut self) {
        if let Some((profile, _)) = self.region.0 {
            self.region.leave_poll();
            profile.switch_back(self.preempted);
        }
    }
}
