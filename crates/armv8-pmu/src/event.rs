//! An event, and its variations.

use core::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::events;

/// Something that a CPU counts: a constant from [`events`], or [`Event::raw`].
#[derive(Clone, Copy, Debug)]
pub struct Event {
    name: Option<&'static str>,
    pub(crate) code: u32,
    pub(crate) peak_per_cycle: u16,
    pub(crate) assumed: bool,
    avoids_cycle_counter: bool,
}

impl Event {
    pub(crate) const fn new(name: Option<&'static str>, code: u32) -> Self {
        let peak_per_cycle = match code {
            0x11 | 0x23 | 0x24 | 0x3C => 1,
            // Instructions, operations and accesses. No core with 32-bit counters is wider.
            ..0xC0 => 16,
            // These may add up lanes or queue depths. Arm's thresholds on one step have 12 bits.
            _ => 4095,
        };
        Self { name, code, peak_per_cycle, assumed: false, avoids_cycle_counter: false }
    }

    /// The event with this number. Outside a `const`, this links all the common events' names.
    pub const fn raw(code: u32) -> Self {
        let mut rest = events::ALL;
        while let [known, tail @ ..] = rest {
            if known.code == code {
                return *known;
            }
            rest = tail;
        }
        Self::new(None, code)
    }

    /// The event, with your word that this core counts it, so that zero is reported as zero.
    ///
    /// A core can vouch only for events 0x00 to 0x3F and 0x4000 to 0x403F. This does not override
    /// its word on those.
    pub const fn assume_supported(mut self) -> Self {
        self.assumed = true;
        self
    }

    /// The event, with your word that it happens at most `events` times in a cycle. The lower that
    /// is, the less often a 32-bit counter needs polling to stay exact across a wrap.
    pub const fn at_most_per_cycle(mut self, events: u16) -> Self {
        self.peak_per_cycle = events;
        self
    }

    /// Keeps `CPU_CYCLES` off the cycle counter, for cores on which the two differ.
    pub const fn on_event_counter(mut self) -> Self {
        self.avoids_cycle_counter = self.code == events::CPU_CYCLES.code;
        self
    }

    const fn unit(&self) -> Unit {
        match self.code {
            0x08 | 0x1B => Unit::Instructions,
            0x11 | 0x1D | 0x23 | 0x24 | 0x3C | 0x4004 | 0x4005 | 0x8158..=0x816D => Unit::Cycles,
            _ => Unit::Events,
        }
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        (self.code, self.avoids_cycle_counter) == (other.code, other.avoids_cycle_counter)
    }
}

impl Eq for Event {}

impl PmuEvent for Event {
    fn from_code(code: u32) -> Self {
        Self::raw(code)
    }

    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.code, name: self.name, unit: self.unit() }
    }

    fn is_cycles(&self) -> bool {
        *self == events::CPU_CYCLES
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)?;
        if self.avoids_cycle_counter {
            f.write_str(" on an event counter")?;
        }
        Ok(())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Event {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}
