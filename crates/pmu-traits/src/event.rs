//! What generic code knows about an event.

use core::fmt;

/// Something that a device can count. Two events are equal if they count the same thing.
pub trait PmuEvent: Copy + PartialEq + fmt::Debug + fmt::Display {
    /// The event with this hardware code. The device checks it when asked to count it.
    fn from_code(code: u32) -> Self;

    /// The event's code, name and unit.
    fn descriptor(&self) -> EventDescriptor;

    /// Device-specific bits that narrow what the code counts, such as excluded ports. Zero for the
    /// plain event.
    fn variant(&self) -> u32 {
        0
    }

    /// Whether the event belongs on the cycle counter.
    fn is_cycles(&self) -> bool;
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
    Events,
    /// A cycle of the device's clock.
    Cycles,
    /// 64 cycles of the device's clock.
    Cycles64,
    /// An instruction.
    Instructions,
    /// One data transfer on a bus.
    Beats,
    /// A byte.
    Bytes,
}

impl Unit {
    /// The unit as it is written after a number.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Cycles => "cycles",
            Self::Cycles64 => "x 64 cycles",
            Self::Instructions => "instructions",
            Self::Beats => "beats",
            Self::Bytes => "bytes",
        }
    }
}
