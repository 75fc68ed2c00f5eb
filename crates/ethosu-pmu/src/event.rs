//! An event, and its variations.

use core::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::registers::{PMCCNTR_CFG, PMEVTYPER};
use crate::{Product, events};

/// Which products have an event. The U55 and U65 have the same ones.
pub(crate) mod family {
    pub const U55_U65: u8 = 1;
    pub const U85: u8 = 2;
    pub const ALL: u8 = U55_U65 | U85;
}

/// Something that an Ethos-U counts: a constant from [`events`], or [`Event::raw`].
#[derive(Clone, Copy, Debug)]
pub struct Event {
    name: Option<&'static str>,
    pub(crate) code: u32,
    /// The value for PMCCNTR_CFG.
    pub(crate) window: u32,
    pub(crate) excluded: Ports,
    pub(crate) families: u8,
    pub(crate) assumed: bool,
}

/// Some of the up to four ports in one of a U85's port groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ports(u8);

impl Ports {
    /// No port.
    pub const NONE: Self = Self(0);
    /// Port 0.
    pub const P0: Self = Self(1);
    /// Port 1.
    pub const P1: Self = Self(2);
    /// Port 2.
    pub const P2: Self = Self(4);
    /// Port 3.
    pub const P3: Self = Self(8);

    /// These ports and `other`.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Event {
    pub(crate) const fn named(name: &'static str, code: u32, families: u8) -> Self {
        Self { name: Some(name), code, window: 0, excluded: Ports::NONE, families, assumed: false }
    }

    /// The event with this hardware code, which is not its position in Arm's C enum.
    ///
    /// It has a name if every product agrees on one. Outside a `const`, this links all the names.
    pub const fn raw(code: u32) -> Self {
        let mut event = Self { name: None, ..Self::named("", code, 0) };
        let mut rest = events::ALL;
        while let [known, tail @ ..] = rest {
            if known.code == code {
                event.name = if event.families == 0 { known.name } else { None };
                event.families |= known.families;
            }
            rest = tail;
        }
        event
    }

    /// Cycles from each `start` event to the next `stop` event, on the cycle counter. List it
    /// before any plain [`CYCLE`](events::CYCLE).
    ///
    /// The cycle counter then no longer times the other counters, so one that wraps gives a lower
    /// bound.
    pub fn cycles_between(start: Self, stop: Self) -> Self {
        let window =
            PMCCNTR_CFG::START.val(start.selector()) + PMCCNTR_CFG::STOP.val(stop.selector());
        match [start, stop].into_iter().find(|edge| edge.families == 0) {
            // Refused later, under its own code.
            Some(unknown) => unknown,
            None => Self {
                name: Some("CYCLES_BETWEEN"),
                window: window.value,
                families: start.families & stop.families,
                ..events::CYCLE
            },
        }
    }

    /// The event, summed over its port group without `ports`. U85 only.
    pub const fn excluding(mut self, ports: Ports) -> Self {
        self.excluded = self.excluded.and(ports);
        if ports.0 != 0 {
            self.families &= family::U85;
        }
        self
    }

    /// The event, with your word that this NPU counts it, so that zero is reported as zero.
    ///
    /// This matters for the 61 events that Arm's headers name and the U85's manual reserves.
    pub const fn assume_supported(mut self) -> Self {
        self.assumed = true;
        self
    }

    /// Whether `product` has the event, in any revision or configuration.
    #[inline(always)]
    pub const fn exists_on(&self, product: Product) -> bool {
        let family = if matches!(product, Product::U85) { family::U85 } else { family::U55_U65 };
        self.families & family != 0
    }

    /// The value for PMEVTYPER.
    #[inline(always)]
    pub fn selector(&self) -> u32 {
        self.code & PMEVTYPER::EVENT.mask
            | u32::from(self.excluded.0) << PMEVTYPER::EXCLUDED_PORTS.shift
    }

    #[inline(always)]
    const fn unit(&self) -> Unit {
        match self.code {
            // A bus event is a port's base plus an offset that says what is counted.
            0x080..=0x08F | 0x180..=0x18F | 0x200..=0x2FF => match self.code & 0xF {
                0x2 | 0x7 => Unit::Beats,
                0x3 | 0x8 | 0x9 | 0xC | 0xE | 0xF => Unit::Cycles,
                _ => Unit::Events,
            },
            0x011..=0x057 | 0x060..=0x073 => Unit::Cycles,
            _ => Unit::Events,
        }
    }
}

impl PartialEq for Event {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        // Thirteen codes mean one thing on a U85 and another on a U55.
        let same_meaning = self.families & other.families != 0 || self.families == other.families;
        same_meaning
            && (self.code, self.window, self.excluded) == (other.code, other.window, other.excluded)
    }
}

impl PmuEvent for Event {
    fn from_code(code: u32) -> Self {
        Self::raw(code)
    }

    #[inline(always)]
    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.code, name: self.name, unit: self.unit() }
    }

    /// PMCCNTR_CFG for [`cycles_between`](Self::cycles_between), or else the excluded ports.
    #[inline(always)]
    fn variant(&self) -> u32 {
        self.window | u32::from(self.excluded.0)
    }

    #[inline(always)]
    fn is_cycles(&self) -> bool {
        self.code == events::CYCLE.code
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)?;
        if self.excluded != Ports::NONE {
            f.write_str(" without")?;
            for port in (0..4).filter(|port| self.excluded.0 >> port & 1 != 0) {
                write!(f, " P{port}")?;
            }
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
