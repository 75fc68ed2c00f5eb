//! Pieces that every driver needs, written once.

use core::fmt;
use core::ops::RangeBounds;

use crate::access::SystemRegister;
use crate::{Count, Counters, Error, PmuCounters, PmuResult, Reason, RegisterAccess};

pub use crate::counts::write_table;

/// The register that an access was aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
#[inline(always)]
pub fn ensure_fit<B>(needed: usize, available: usize) -> Result<(), Error<B>> {
    if needed > available { Err(Error::TooManyEvents { needed, available }) } else { Ok(()) }
}

/// Reads a running cycle counter until it moves, and says whether it did.
pub fn counter_moves<T: PartialEq, E>(mut read: impl FnMut() -> Result<T, E>) -> Result<bool, E> {
    // A read takes a cycle or more, and a divided counter steps once in 64.
    const READS: usize = 128;
    let first = read()?;
    for _ in 0..READS {
        if read()? != first {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A self-test: counts `event` while `stimulus` runs, and expects a number in `expected`.
pub fn expect_count<P: PmuCounters>(
    pmu: &mut P,
    event: P::Event,
    expected: impl RangeBounds<u64>,
    stimulus: impl FnOnce(&mut P) -> PmuResult<(), P>,
) -> PmuResult<(), P> {
    let mut counters = Counters::new(pmu, [event])?;
    counters.begin()?;
    stimulus(counters.pmu_mut())?;
    match counters.end()?[event] {
        Count::Unavailable(reason) => Err(Error::Unavailable(reason)),
        count if count.even_if_inexact().is_ok_and(|value| expected.contains(&value)) => Ok(()),
        _ => Err(Error::Unavailable(Reason::Silent)),
    }
}

/// Repeats a block with `$index` as a constant, for each listed index below `$limit`.
///
/// Fast paths use it because `opt-level = "s"` unrolls no loops, and because a system register's
/// index is part of the instruction.
#[macro_export]
macro_rules! unroll {
    ($index:ident in [$($value:literal)*] below $limit:expr => $body:block) => {
        $(if $value < $limit {
            let $index: usize = $value;
            $body
        })*
    };
}
