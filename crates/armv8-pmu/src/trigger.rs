//! What the overflow triggers of PMUv3 and the Armv8.1-M PMU have in common.

use pmu_traits::judge::{Evidence, Flag};
use pmu_traits::wrap::Width;
use pmu_traits::{Count, Error, Health, PmuCounters, PmuResult, Reason};

/// Half the range, so that a late handler cannot find the counter past where it started.
pub(crate) const LONGEST_PERIOD: u32 = 1 << 31;

/// Calls `choose` with the trigger's event, and then its weight if it has one.
pub(crate) fn with_events<E: Copy, T>(
    event: E,
    weight: Option<E>,
    choose: impl FnOnce(&[E]) -> T,
) -> T {
    let both = [event, weight.unwrap_or(event)];
    choose(both.get(..1 + usize::from(weight.is_some())).unwrap_or_default())
}

/// Arms `pmu`, and refuses one that will not count.
pub(crate) fn arm<P: PmuCounters>(pmu: &mut P) -> PmuResult<(), P> {
    match pmu.arm()? {
        Health::Unavailable(reason) => Err(Error::Unavailable(reason)),
        Health::Counting | Health::MayPause => Ok(()),
    }
}

/// Releases `pmu` if it was not `launched`.
pub(crate) fn keep_if<P: PmuCounters>(pmu: &mut P, launched: PmuResult<(), P>) -> PmuResult<(), P> {
    // The first error names the cause; a second would only repeat it.
    launched.inspect_err(|_| drop(pmu.release()))
}

/// Releases `pmu` in any case, and reports a trigger that was not `intact` just before.
pub(crate) fn stop<P: PmuCounters>(pmu: &mut P, intact: PmuResult<bool, P>) -> PmuResult<(), P> {
    pmu.release()?;
    intact?.then_some(()).ok_or(Error::Unavailable(Reason::StateLost))
}

/// What a counter that started from zero counted. `is_confirmed` is set once it has moved.
#[inline]
pub(crate) fn weight<E>(
    value: Result<u64, E>,
    wrapped: Result<bool, E>,
    is_confirmed: &mut bool,
) -> Count {
    let (Ok(value), Ok(wrapped)) = (value, wrapped) else {
        return Count::Unavailable(Reason::ReadFailed);
    };
    *is_confirmed |= value != 0 || wrapped;
    let flag = if wrapped { Flag::Unknown } else { Flag::Clear };
    Evidence { flag, ..Evidence::new(Width::BITS_64, 0, value) }.judge().confirmed_if(*is_confirmed)
}
