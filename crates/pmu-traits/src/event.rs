//! What generic code knows about an event.

use core::fmt;
use core::num::NonZeroU16;

/// Something that a device can count. Two events are equal if they count the same thing.
pub trait PmuEvent: Copy + PartialEq + fmt::Debug + fmt::Display {
    /// Whether the host tools know these events by their codes. If not, captures carry their names.
    const IS_CATALOGUED: bool = false;

    /// The event with this hardware code. The device checks it when asked to count it.
    fn from_code(code: u32) -> Self;

    /// The event's code, name and unit.
    fn descriptor(&self) -> EventDescriptor;

    /// Device-specific bits that narrow what the code counts, such as excluded ports. Zero for the
    /// plain event.
    fn variant(&self) -> u32 {
        0
    }

    /// A number that only equal events share, if this event has one. It lets a sum of
    /// [`Counts`](crate::Counts) match its events without comparing them.
    #[doc(hidden)]
    #[inline]
    fn key(&self) -> Option<NonZeroU16> {
        None
    }

    /// Whether the event belongs on the cycle counter.
    fn is_cycles(&self) -> bool;
}

/// An event of a PMU whose events are `E`: that is, an `E`. Lists of events ask for this and not for
/// `E` itself, so that the compiler can say where the right events are.
#[diagnostic::on_unimplemented(
    message = "this PMU cannot count a `{Self}`",
    label = "take these events from the driver's own `events` module",
    note = "`Pmu` and `Dwt` on a Cortex-M count `armv8_pmu::cortex_m::events`",
    note = "`PmuV3` and `Aarch32Pmu` count `armv8_pmu::events`",
    note = "for an event's number, use the driver's `Event::raw`"
)]
pub trait EventOf<E>: Sized {
    #[doc(hidden)]
    fn same(events: &[Self]) -> &[E];
}

#[diagnostic::do_not_recommend]
impl<E: PmuEvent> EventOf<E> for E {
    #[inline]
    fn same(events: &[E]) -> &[E] {
        events
    }
}

/// An event's hardware code, name and unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EventDescriptor {
    /// The code that the hardware takes, never a position in a list.
    pub code: u32,
    /// The vendor's name for it, if it has one.
    pub name: Option<&'static str>,
    /// What one count stands for.
    pub unit: Unit,
}

impl fmt::Display for EventDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => f.write_str(name),
            None => write!(f, "{:#x}", self.code),
        }
    }
}

/// What one count stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Unit {
    /// An occurrence.
    Events = 0,
    /// A cycle of the device's clock.
    Cycles = 1,
    /// 64 cycles of the device's clock.
    Cycles64 = 2,
    /// An instruction.
    Instructions = 3,
    /// One data transfer on a bus.
    Beats = 4,
    /// A byte.
    Bytes = 5,
    /// A nanosecond of an operating system's clock.
    Nanoseconds = 6,
}

impl Unit {
    /// The unit whose number, `unit as u8`, a capture stored. An unknown one reads as events.
    pub fn from_code(code: u8) -> Self {
        [
            Self::Cycles,
            Self::Cycles64,
            Self::Instructions,
            Self::Beats,
            Self::Bytes,
            Self::Nanoseconds,
        ]
        .into_iter()
        .find(|unit| *unit as u8 == code)
        .unwrap_or(Self::Events)
    }

    /// The unit as it is written after a number.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Cycles => "cycles",
            Self::Cycles64 => "x 64 cycles",
            Self::Instructions => "instructions",
            Self::Beats => "beats",
            Self::Bytes => "bytes",
            Self::Nanoseconds => "ns",
        }
    }
}
