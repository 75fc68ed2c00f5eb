//! An event, and its variations.

use core::fmt;
use core::num::NonZeroU16;

use pmu_traits::driver::rolled;
use pmu_traits::{Counter, EventDescriptor, PmuEvent, Unit};

use crate::compatibility::Refusal;
use crate::registers::{PMCAXI_CHAN, PMCCNTR_CFG, PMCLUT, PMEVTYPER};
use crate::setup::Setup;
use crate::{AxiFilter, Lut, Product, Route, compatibility, events};

/// Which products have an event. The U55 and U65 have the same ones.
pub(crate) mod family {
    pub const U55_U65: u8 = 1;
    pub const U85: u8 = 2;
    pub const ALL: u8 = U55_U65 | U85;
}

const CYCLES_BETWEEN: &str = "CYCLES_BETWEEN";

const EXCLUDED_PORTS: u8 = 0xF;
const FILTERED: u8 = 1 << 4;
const HAS_TABLE: u8 = 1 << 5;

/// Something that an Ethos-U counts: a constant from [`events`], or [`Event::raw`].
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub(crate) name: Option<&'static str>,
    pub(crate) code: u32,
    /// The value for PMCCNTR_CFG, or else a filter in bits 15:8 and a truth table above them.
    operand: u32,
    /// The excluded ports, [`FILTERED`] and [`HAS_TABLE`].
    shape: u8,
    pub(crate) families: u8,
    /// Not a `bool`: an `Option` would hide in one, and events would then be copied in odd pieces.
    pub(crate) assumed: u16,
    /// Set with a window, a filter or a table, so that only firmware that has one links its checks.
    pub(crate) validate: Option<compatibility::Validate>,
}

/// Some of the up to four ports in one of a U85's port groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ports(pub(crate) u8);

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
        Self { name: Some(name), code, operand: 0, shape: 0, families, assumed: 0, validate: None }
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

    /// What the cycle counter counts under a set-up that was read from the registers.
    #[inline]
    pub(crate) fn programmed_cycles(is_u85: bool, setup: &Setup) -> Self {
        let name = if setup.window == 0 { events::CYCLE.name } else { Some(CYCLES_BETWEEN) };
        let families = if is_u85 { family::U85 } else { family::U55_U65 };
        Self { name, operand: setup.window, families, ..events::CYCLE }
    }

    /// The same for an event `counter`. Only the events that
    /// ML frameworks use get their names, since all the names would take 10 KB.
    #[cold]
    #[inline(never)]
    pub(crate) fn programmed(is_u85: bool, setup: &Setup, counter: Counter) -> Self {
        let selector = setup.selector(counter);
        let code = PMEVTYPER::EVENT.read(selector);
        let families = if is_u85 { family::U85 } else { family::U55_U65 };
        let mut known = rolled(events::COMMON.iter());
        let name = known.find(|it| u32::from(it.1) == code && it.2 & families != 0).map(|it| it.0);
        let shape = PMEVTYPER::EXCLUDED_PORTS.read(selector) as u8;
        let mut event = Self { name, shape, ..Self::named("", code, families) };

        let channel = setup.axi_channel;
        if is_latency(code) && channel != 0
            || is_on_bus(code) && PMCAXI_CHAN::BANDWIDTH_TOO.is_set(channel)
        {
            let route =
                PMCAXI_CHAN::ROUTE.read(channel) + if is_u85 { Route::Sram as u32 } else { 0 };
            event.operand = (PMCAXI_CHAN::CHANNEL.read(channel) | route << 4) << 8;
            event.shape |= FILTERED;
        }
        if counter.index() == 0 && PMCLUT::ENABLE.is_set(setup.lut) {
            event.operand |= PMCLUT::TABLE.read(setup.lut) << 16;
            event.shape |= HAS_TABLE;
        }
        if event.is_shaped() {
            // The real checks are not linked, so it cannot be given to `count`.
            event.validate = Some(|_, _, _| Err(Refusal::ADOPTED));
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
                name: Some(CYCLES_BETWEEN),
                operand: window.value,
                families: start.families & stop.families,
                // An edge can have neither, so these get it refused.
                shape: (start.shape | stop.shape) & (FILTERED | HAS_TABLE),
                validate: Some(compatibility::require),
                ..events::CYCLE
            },
        }
    }

    /// The event, summed over its port group without `ports`. U85 only.
    pub const fn excluding(mut self, ports: Ports) -> Self {
        self.shape |= ports.0;
        if ports.0 != 0 {
            self.families &= family::U85;
        }
        self
    }

    /// The latency or bus event, for the traffic of `filter` alone. Without one, a latency event
    /// watches command reads on the first route.
    ///
    /// The NPU has one filter. It applies to all the latency events of a measurement, and to all
    /// its bus events or none.
    pub const fn filtered(mut self, filter: AxiFilter) -> Self {
        self.operand = self.operand & 0xFFFF_0000 | (filter.to_byte() as u32) << 8;
        self.shape |= FILTERED;
        self.validate = Some(compatibility::require);
        self
    }

    /// The cycles in which `table` is true. U85 only.
    ///
    /// List it first. The table's inputs are this event and the next three different events other
    /// than cycles, which are also counted as usual.
    pub const fn combined(mut self, table: Lut) -> Self {
        self.operand = self.operand & 0xFFFF | (table.0 as u32) << 16;
        self.shape |= HAS_TABLE;
        self.validate = Some(compatibility::require);
        self
    }

    /// What it was [`filtered`](Self::filtered) by.
    #[inline]
    pub fn filter(&self) -> Option<AxiFilter> {
        if self.shape & FILTERED == 0 {
            None
        } else {
            AxiFilter::from_byte((self.operand >> 8) as u8)
        }
    }

    /// The form of the event that a capture records as [`PmuEvent::variant`].
    pub fn with_variant(self, variant: u32) -> Self {
        if self.is_cycles() && variant != 0 {
            return Self { operand: variant, ..Self::cycles_between(self, self) };
        }
        let validate = Some(compatibility::require as _);
        Self { operand: variant & !0xFF, shape: variant as u8, validate, ..self }
    }

    /// The event, with your word that this NPU counts it, so that zero is reported as zero.
    ///
    /// This matters for the 61 events that Arm's headers name and the U85's manual reserves.
    pub const fn assume_supported(mut self) -> Self {
        self.assumed = 1;
        self
    }

    /// Whether `product` has the event, in any revision or configuration.
    #[inline]
    pub const fn exists_on(&self, product: Product) -> bool {
        let family = if matches!(product, Product::U85) { family::U85 } else { family::U55_U65 };
        self.families & family != 0
    }

    /// The value for PMCCNTR_CFG.
    #[inline]
    pub(crate) const fn window(&self) -> u32 {
        if self.is_shaped() { 0 } else { self.operand }
    }

    #[inline]
    pub(crate) const fn table(&self) -> Option<Lut> {
        if self.shape & HAS_TABLE != 0 { Some(Lut((self.operand >> 16) as u16)) } else { None }
    }

    /// Whether it has a filter or a truth table.
    #[inline]
    pub(crate) const fn is_shaped(&self) -> bool {
        self.shape & (FILTERED | HAS_TABLE) != 0
    }

    #[inline]
    pub(crate) const fn filters_bus(&self) -> bool {
        self.shape & FILTERED != 0 && is_on_bus(self.code)
    }

    /// The value for PMEVTYPER.
    #[inline]
    pub(crate) fn selector(&self) -> u32 {
        self.code & PMEVTYPER::EVENT.mask
            | u32::from(self.shape & EXCLUDED_PORTS) << PMEVTYPER::EXCLUDED_PORTS.shift
    }

    #[inline(always)]
    const fn unit(&self) -> Unit {
        match self.code {
            _ if self.table().is_some() => Unit::Cycles,
            _ if is_on_bus(self.code) => match self.code & 0xF {
                0x2 | 0x7 => Unit::Beats,
                0x3 | 0x8 | 0x9 | 0xC | 0xE | 0xF => Unit::Cycles,
                _ => Unit::Events,
            },
            0x011..=0x057 | 0x060..=0x073 => Unit::Cycles,
            _ => Unit::Events,
        }
    }
}

/// A bus event is a port's base plus an offset that says what is counted.
#[inline]
pub(crate) const fn is_on_bus(code: u32) -> bool {
    matches!(code, 0x080..=0x08F | 0x180..=0x18F | 0x200..=0x2FF)
}

pub(crate) const fn is_latency(code: u32) -> bool {
    matches!(code, 0x0A0..=0x0A6)
}

impl PartialEq for Event {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // Thirteen codes mean one thing on a U85 and another on a U55.
        (self.code, self.operand, self.shape) == (other.code, other.operand, other.shape)
            && (self.families == other.families || self.families & other.families != 0)
    }
}

impl PmuEvent for Event {
    const IS_CATALOGUED: bool = true;

    fn from_code(code: u32) -> Self {
        Self::raw(code)
    }

    #[inline(never)]
    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.code, name: self.name, unit: self.unit() }
    }

    #[inline]
    fn key(&self) -> Option<NonZeroU16> {
        let code = u16::try_from(self.code).ok().filter(|code| code >> 14 == 0)?;
        NonZeroU16::new(code << 2 | u16::from(self.families)).filter(|_| self.variant() == 0)
    }

    /// PMCCNTR_CFG for [`cycles_between`](Self::cycles_between), or else the excluded ports, the
    /// filter and the truth table.
    #[inline]
    fn variant(&self) -> u32 {
        self.operand | u32::from(self.shape)
    }

    #[inline]
    fn is_cycles(&self) -> bool {
        self.code == events::CYCLE.code
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)?;
        if self.shape & EXCLUDED_PORTS != 0 {
            f.write_str(" without")?;
            for port in (0..4).filter(|port| self.shape >> port & 1 != 0) {
                write!(f, " P{port}")?;
            }
        }
        if let Some(AxiFilter { channel, route }) = self.filter() {
            write!(f, " of {channel:?} on {route:?}")?;
        }
        self.table().map_or(Ok(()), |Lut(table)| write!(f, " combined by table {table:#06x}"))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Event {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}
