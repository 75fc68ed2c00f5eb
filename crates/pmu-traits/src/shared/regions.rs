//! A shared PMU as the source of regions.

use super::Shared;
use crate::ledger::{Lap, Mark};
use crate::source::{Checked, Edge, Listener, RegionSource};
use crate::{Clock, Counters, PmuCounters, Selection};

/// The counters of a [`Shared`], which stay locked between the calls of regions. Any other user
/// has the holder give them back first.
#[cfg(not(target_arch = "aarch64"))]
pub struct Hold<P: PmuCounters + 'static, const N: usize>(
    crate::Locked<'static, Counters<P, N>, false>,
);

#[cfg(not(target_arch = "aarch64"))]
impl<P: PmuCounters, const N: usize> Hold<P, N> {
    #[inline]
    fn new(shared: &'static Shared<P, N>, epoch: u32) -> Option<Self> {
        let mut counters = shared.counters.lock()?;
        (counters.get().ledger.totals.epoch() == epoch).then_some(Self(counters))
    }

    #[inline(always)]
    fn with<R>(&mut self, read: impl FnOnce(&mut Counters<P, N>) -> Option<R>) -> Option<R> {
        read(self.0.get())
    }
}

/// A [`Shared`] and its epoch. Other cores use it too, and could not wait for a holder to give its
/// counters back, so each reading locks them.
#[cfg(target_arch = "aarch64")]
pub struct Hold<P: PmuCounters + 'static, const N: usize>(&'static Shared<P, N>, u32);

#[cfg(target_arch = "aarch64")]
impl<P: PmuCounters, const N: usize> Hold<P, N> {
    #[inline]
    fn new(shared: &'static Shared<P, N>, epoch: u32) -> Option<Self> {
        Some(Self(shared, epoch))
    }

    #[inline(always)]
    fn with<R>(&mut self, read: impl FnOnce(&mut Counters<P, N>) -> Option<R>) -> Option<R> {
        self.0.lock.with(|| {
            let mut counters = self.0.counters.lock()?;
            read(Some(counters.get()).filter(|it| it.ledger.totals.epoch() == self.1)?)
        })
    }
}

impl<P: PmuCounters + 'static, const N: usize> RegionSource<N> for Shared<P, N> {
    type Event = P::Event;
    type Value = P::Value;
    type Hold = Hold<P, N>;

    #[inline]
    fn hold(&'static self, epoch: u32, holder: &'static dyn Listener) -> Option<Hold<P, N>> {
        self.listen(Some(holder));
        Hold::new(self, epoch)
    }

    #[inline(always)]
    fn peek(hold: &mut Hold<P, N>, edge: Edge) -> Option<[u32; N]> {
        hold.with(
            #[inline(always)]
            |counters| {
                let (pmu, ledger, events) = counters.parts();
                ledger.peek(pmu, events, edge)
            },
        )
    }

    #[inline]
    fn deadline_on(&self, clock: &mut impl Clock) -> Option<u64> {
        self.with_counters(|it| Ok(it.ledger.deadline_on(it.pmu(), clock))).ok()?
    }

    #[inline]
    fn check(&self, restart: bool) -> Option<Checked> {
        let checked = self.with_counters(|counters| {
            if restart { counters.poll_or_restart() } else { counters.poll() }?;
            counters.ledger.extend(&counters.driver.0, &counters.selection);
            Ok(Checked {
                epoch: counters.ledger.totals.epoch(),
                unconfirmed: counters.selection.unconfirmed(),
                awaits_stream: false,
                hides_wraps: !counters.pmu().capabilities().overflow_flags,
            })
        });
        checked.ok()
    }

    #[inline]
    fn lap(&self, mark: &mut Mark<P::Value, N>, lap: &mut Lap<N>) -> bool {
        let taken = self.with_counters(|counters| {
            let (pmu, ledger, events) = counters.parts();
            ledger.lap(pmu, events, mark, lap);
            Ok(())
        });
        taken.is_ok()
    }

    #[inline]
    fn describe<R>(
        &self,
        read: impl FnOnce(&'static str, &Selection<P::Event, N>) -> R,
    ) -> Option<R> {
        self.with_counters(|it| Ok(read(it.pmu().capabilities().device, &it.selection))).ok()
    }

    #[inline(never)]
    fn listen(&self, listener: Option<&'static dyn Listener>) {
        self.lock.with(|| {
            drop(self.seize());
            self.listener.lock().map(|mut own| *own.get() = listener)
        });
    }
}
