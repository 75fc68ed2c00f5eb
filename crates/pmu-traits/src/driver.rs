//! Pieces that every driver needs, written once.

mod block;
mod events;
mod traffic;

use core::fmt;
use core::ops::RangeBounds;

use crate::access::SystemRegister;
use crate::wrap::Width;
use crate::{
    Counter, CounterSet, Counters, Error, Health, Placement, PmuCounters, PmuResult, Reason,
    RegisterAccess, Snapshot,
};

pub use crate::counts::{Spaces, write_table};
pub use block::{BlockPmu, BlockResult, CounterBlock};
pub use traffic::Traffic;

/// The register that an access was aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Location {
    /// A byte offset from the device's base.
    Offset(usize),
    /// A system register.
    System(SystemRegister),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => write!(f, "the register at offset {offset:#x}"),
            Self::System(register) => write!(f, "system register {register:?}"),
        }
    }
}

/// Reads a register, and names it if that fails.
#[inline(always)]
pub fn read<B: RegisterAccess>(bus: &mut B, offset: usize) -> Result<u32, Error<B::Error>> {
    match bus.read(offset) {
        Ok(value) => Ok(value),
        Err(cause) => Err(Error::Bus { register: Location::Offset(offset), cause }),
    }
}

/// Writes a register, and names it if that fails.
#[inline(always)]
pub fn write<B: RegisterAccess>(
    bus: &mut B,
    offset: usize,
    value: u32,
) -> Result<(), Error<B::Error>> {
    match bus.write(offset, value) {
        Ok(()) => Ok(()),
        Err(cause) => Err(Error::Bus { register: Location::Offset(offset), cause }),
    }
}

/// Refuses more events than there are counters.
#[inline]
pub fn ensure_fit<B>(needed: usize, available: usize) -> Result<(), Error<B>> {
    if needed > available { Err(Error::TooManyEvents { needed, available }) } else { Ok(()) }
}

/// Refuses a counter that is not one of the `available` event counters.
pub fn ensure_exists<B>(counter: Counter, available: usize) -> Result<(), Error<B>> {
    if counter.index() < available {
        Ok(())
    } else {
        Err(Error::NoSuchCounter { counter, available })
    }
}

/// Where a counter of `width` starts: a quarter of the way up, so that one that is zeroed is seen
/// to have gone back.
pub const fn start_value(width: Width) -> u64 {
    width.max_value() / 4 + 1
}

/// The usual [`PmuCounters::peek`].
#[inline(always)]
pub fn peek<P: PmuCounters + ?Sized, const N: usize>(
    pmu: &mut P,
    in_use: CounterSet,
    cycles_high: u32,
) -> PmuResult<Option<Snapshot<P::Value, N>>, P> {
    let now = Snapshot::of(pmu)?;
    let is_usual = (now.overflow & in_use).is_empty() && !now.state_lost();
    Ok((is_usual && (now.cycles >> 32) as u32 == cycles_high).then_some(now))
}

/// How far each of `words` has moved since it was `earlier`, if that is less than 2^32.
#[inline(always)]
pub fn differences<const N: usize>(earlier: &[u32; N], mut words: [u32; N]) -> [u32; N] {
    crate::unroll!(column below N => {
        if let Some((word, earlier)) = words.get_mut(column).zip(earlier.get(column)) {
            *word = word.wrapping_sub(*earlier);
        }
    });
    words
}

/// The usual [`PmuCounters::bracket`]: arms `pmu`, and afterwards checks and releases it.
///
/// `run` starts the counters if it is told that they are armed, does the work in any case, and
/// stops them.
// In a function of its own, the compiler knows that no register write changes the driver's fields.
#[inline(never)]
pub fn bracket<P: PmuCounters + ?Sized, R, const N: usize>(
    pmu: &mut P,
    [earlier, later]: &mut [Snapshot<P::Value, N>; 2],
    run: impl FnOnce(&mut P, bool) -> (R, PmuResult<(), P>),
) -> (R, PmuResult<Health, P>) {
    let armed = pmu.arm().and_then(|health| pmu.snapshot_into(earlier).map(|()| health));
    let (output, ran) = run(pmu, armed.is_ok());
    let health = armed.and_then(|health| {
        ran?;
        pmu.snapshot_into(later)?;
        let checked = pmu.check()?;
        let is_whole = earlier.control & later.control & 1 != 0;
        Ok(match (health, checked) {
            (Health::Counting, Health::Counting) if is_whole => Health::Counting,
            _ => earlier.limit(later.limit(health.worse(checked))),
        })
    });
    let released = pmu.release();
    (output, health.and_then(|health| released.map(|()| health)))
}

/// Where a driver is in a measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Not armed: the device is not ours to write.
    Released,
    /// Armed, with the counters stopped.
    Stopped,
    /// Counting.
    Running,
    /// Stopping found that someone else had disabled the counters. That has to be remembered,
    /// because afterwards the registers look the same either way.
    Disturbed,
}

impl Phase {
    /// Notes a start, or refuses it if the device is not armed.
    #[inline(always)]
    pub fn start<B>(&mut self) -> Result<(), Error<B>> {
        match self {
            Self::Released => return Err(Error::NotStarted),
            Self::Stopped => *self = Self::Running,
            Self::Running | Self::Disturbed => {}
        }
        Ok(())
    }

    /// Notes a stop, and whether the counters were `still_enabled` just before it.
    #[inline]
    pub fn stop(&mut self, still_enabled: bool) {
        *self =
            if still_enabled && *self == Self::Running { Self::Stopped } else { Self::Disturbed };
    }

    /// Whether a start is in force, and so a stop has something to do.
    #[inline]
    pub fn may_be_counting(self) -> bool {
        matches!(self, Self::Running | Self::Disturbed)
    }

    /// Which of the counters `in_use` should be counting, or `None` if the state is lost.
    #[inline(always)]
    pub fn expected(self, in_use: CounterSet) -> Option<CounterSet> {
        match self {
            Self::Stopped => Some(CounterSet::EMPTY),
            Self::Running => Some(in_use),
            Self::Released | Self::Disturbed => None,
        }
    }
}

/// Marks the branch that calls it as rare.
#[cold]
#[inline]
pub fn cold() {}

/// Keeps the enclosing loop from being unrolled, which on a slow path only costs flash.
#[inline]
pub fn keep_rolled() {
    if !cfg!(optimized_for_size) {
        core::hint::black_box(());
    }
}

/// The same for a loop over `items`, whose length is hidden too unless it is one.
#[inline(always)]
pub fn rolled<I: Iterator>(items: I) -> impl Iterator<Item = I::Item> {
    let is_plain = cfg!(optimized_for_size) || items.size_hint() == (1, Some(1));
    let items = if is_plain { items } else { core::hint::black_box(items) };
    items.inspect(|_| keep_rolled())
}

/// Calls `function`, of which a build for size has one copy for all such calls.
#[doc(hidden)]
#[cfg_attr(optimized_for_size, inline(never))]
#[cfg_attr(not(optimized_for_size), inline(always))]
pub fn call_shared<T, R>(function: impl FnOnce(T) -> R, argument: T) -> R {
    function(argument)
}

/// Reads a running cycle counter until it moves, and says whether it did.
#[inline(always)]
pub fn counter_moves<T: PartialEq, E>(mut read: impl FnMut() -> Result<T, E>) -> Result<bool, E> {
    // A read takes a cycle or more, and a divided counter steps once in 64.
    const READS: usize = 128;
    let first = read()?;
    for _ in 0..READS {
        keep_rolled();
        if read()? != first {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A self-test: counts `events`, each on its own counter, while `stimulus` runs, and expects each
/// number to be in `expected`.
pub fn expect_count<P: PmuCounters, const N: usize>(
    pmu: &mut P,
    events: [P::Event; N],
    expected: impl RangeBounds<u64>,
    stimulus: impl FnOnce(&mut P) -> PmuResult<(), P>,
) -> PmuResult<(), P> {
    let mut counters = Counters::<_, N>::placed(pmu, &events, Placement::Separate)?;
    counters.begin()?;
    stimulus(counters.parts().0)?;
    counters.end()?.iter().try_for_each(|(_, count)| match count.even_if_inexact() {
        Ok(value) if expected.contains(&value) => Ok(()),
        Ok(_) => Err(Error::Unavailable(Reason::Silent)),
        Err(reason) => Err(Error::Unavailable(reason)),
    })
}

/// Repeats a block for each listed event counter that has a place in `$values`, with the
/// [`Counter`] as a constant and a mutable reference to its place. The form with `below` gives
/// plain indices under a limit.
///
/// Fast paths use it because `opt-level = "s"` unrolls no loops, and because a system register's
/// index is part of the instruction.
#[macro_export]
macro_rules! unroll {
    ($name:ident below $limit:expr => $body:block) => {
        $crate::unroll!($name below $limit, [0 1 2 3 4 5 6 7 8] => $body);
        for $name in 9..$limit $body
    };
    ($name:ident below $limit:expr, [$($index:literal)*] => $body:block) => {
        $(if $index < $limit {
            let $name: usize = $index;
            $body
        })*
    };
    ($counter:ident, $value:ident in $values:expr, [$($index:literal)*] => $body:block) => {
        $(if let (Some($counter), Some($value)) =
            (const { $crate::Counter::event($index) }, $values.get_mut($index))
        $body)*
    };
}
