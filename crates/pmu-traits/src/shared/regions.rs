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
    fn new(shared: &'static Shared<P, N>) -> Option<Self> {
        shared.counters.lock().map(Self)
    }

    #[inline(always)]
    fn with<R>(&mut self, access: impl FnOnce(&mut Counters<P, N>) -> Option<R>) -> Option<R> {
        access(self.0.get())
    }

    #[inline]
    fn has_flags(&mut self) -> bool {
        self.0.get().pmu().capabilities().overflow_flags
    }

    /// Only the holder can end the epoch.
    #[inline(always)]
    fn epoch(&self) -> Option<u32> {
        None
    }

    #[inline]
    fn note_epoch(&mut self, _: u32) {}
}

/// A [`Shared`], its epoch, and whether it has overflow flags. Other cores use it too, and could not
/// wait for a holder to give its counters back, so each access locks them.
#[cfg(target_arch = "aarch64")]
pub struct Hold<P: PmuCounters + 'static, const N: usize>(&'static Shared<P, N>, u32, bool);

#[cfg(target_arch = "aarch64")]
impl<P: PmuCounters, const N: usize> Hold<P, N> {
    #[inline]
    fn new(shared: &'static Shared<P, N>) -> Option<Self> {
        let flags =
            Self(shared, 0, false).with(|it| Some(it.pmu().capabilities().overflow_flags))?;
        Some(Self(shared, 0, flags))
    }

    #[inline]
    fn has_flags(&mut self) -> bool {
        self.2
    }

    #[inline(always)]
    fn with<R>(&mut self, access: impl FnOnce(&mut Counters<P, N>) -> Option<R>) -> Option<R> {
        self.0.lock.with(|| access(self.0.counters.lock()?.get()))
    }

    #[inline(always)]
    fn epoch(&self) -> Option<u32> {
        Some(self.1)
    }

    #[inline]
    fn note_epoch(&mut self, epoch: u32) {
        self.1 = epoch;
    }
}

impl<P: PmuCounters + 'static, const N: usize> RegionSource<N> for Shared<P, N> {
    type Event = P::Event;
    type Value = P::Value;
    type Hold = Hold<P, N>;
    type Words = [u32; N];

    #[inline]
    fn hold(&'static self, holder: &'static dyn Listener) -> Option<Hold<P, N>> {
        self.listen(Some(holder));
        Hold::new(self)
    }

    #[inline]
    fn enter_epoch(hold: &mut Hold<P, N>, epoch: u32) -> bool {
        hold.note_epoch(epoch);
        hold.with(|counters| Some(counters.ledger.totals.epoch())) == Some(epoch)
    }

    #[inline(always)]
    fn peek(hold: &mut Hold<P, N>, edge: Edge) -> Option<[u32; N]> {
        let epoch = hold.epoch();
        hold.with(
            #[inline(always)]
            |counters| {
                let (pmu, ledger, events) = counters.parts();
                epoch.is_none_or(|epoch| epoch == ledger.totals.epoch()).then_some(())?;
                ledger.peek(pmu, events, edge)
            },
        )
    }

    #[inline]
    fn hides_wraps(hold: &mut Hold<P, N>) -> bool {
        !hold.has_flags()
    }

    #[inline(always)]
    fn rules_out_wraps(hold: &mut Hold<P, N>) -> bool {
        let epoch = hold.epoch();
        let is_early = hold.with(|counters| {
            let (pmu, ledger, _) = counters.parts();
            Some(epoch.is_none_or(|it| it == ledger.totals.epoch()) && ledger.rules_out_wraps(pmu))
        });
        is_early == Some(true)
    }

    #[inline]
    fn deadline_on(hold: &mut Hold<P, N>, clock: &mut impl Clock) -> Option<u64> {
        hold.with(|counters| counters.ledger.deadline_on(counters.pmu(), clock))
    }

    #[inline]
    fn check(hold: &mut Hold<P, N>, restart: bool) -> Option<Checked> {
        hold.with(|counters| {
            if restart { counters.poll_or_restart() } else { counters.poll() }.ok()?;
            counters.ledger.extend(&counters.driver.0, &counters.selection);
            Some(Checked {
                epoch: counters.ledger.totals.epoch(),
                unconfirmed: counters.selection.unconfirmed(),
                awaits_stream: false,
            })
        })
    }

    #[inline]
    fn lap(hold: &mut Hold<P, N>, mark: &mut Mark<P::Value, N>, lap: &mut Lap<N>) -> Option<()> {
        hold.with(|counters| {
            let (pmu, ledger, events) = counters.parts();
            ledger.lap(pmu, events, mark, lap);
            Some(())
        })
    }

    #[inline]
    fn describe<R>(
        hold: &mut Hold<P, N>,
        read: impl FnOnce(&'static str, &Selection<P::Event, N>) -> R,
    ) -> Option<R> {
        hold.with(|it| Some(read(it.pmu().capabilities().device, &it.selection)))
    }

    #[inline(never)]
    fn listen(&self, listener: Option<&'static dyn Listener>) {
        self.lock.with(|| {
            // A holder that has been interrupted keeps the counters, and must stay within reach.
            let is_free = self.seize().is_some() || self.counters.is_empty();
            if is_free && let Some(mut own) = self.listener.lock() {
                *own.get() = listener;
            }
        });
    }
}
