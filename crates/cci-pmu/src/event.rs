//! An event is an interface and a code.

use core::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::registers::SELECT;
use crate::{Model, events};

/// A slave (subordinate) interface, which faces a cluster or another requester.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Slave {
    S0,
    S1,
    S2,
    S3,
    S4,
}

/// A master (manager) interface, which faces memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Master {
    M0,
    M1,
    M2,
}

/// Sources number the slave interfaces, then the master interfaces.
const FIRST_MASTER: u32 = 5;

/// The id that Linux and gator use for cycles. It is never written to the hardware.
const CYCLES_ID: u32 = 0xFF;

/// A named code, and the revisions that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub name: &'static str,
    pub number: u32,
    pub on_r0: bool,
    pub on_r1: bool,
    pub unit: Unit,
}

/// Something that can be counted on any slave interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlaveEvent(pub(crate) Code);

/// Something that can be counted on any master interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MasterEvent(pub(crate) Code);

impl SlaveEvent {
    /// The event on one interface.
    pub const fn on(self, interface: Slave) -> Event {
        Event::at(interface as u32, self.0)
    }
}

impl MasterEvent {
    /// The event on one interface.
    pub const fn on(self, interface: Master) -> Event {
        Event::at(FIRST_MASTER + interface as u32, self.0)
    }
}

/// Something that a CCI counts: see [`events`], or [`Event::raw`].
#[derive(Clone, Copy, Debug)]
pub struct Event {
    name: Option<&'static str>,
    id: u32,
    on_r0: bool,
    on_r1: bool,
    unit: Unit,
}

impl Event {
    pub(crate) const fn cycles(name: &'static str, unit: Unit) -> Self {
        Self { name: Some(name), id: CYCLES_ID, on_r0: true, on_r1: true, unit }
    }

    const fn at(source: u32, code: Code) -> Self {
        let Code { name, number, on_r0, on_r1, unit } = code;
        Self { name: Some(name), id: source << SELECT::SOURCE.shift | number, on_r0, on_r1, unit }
    }

    /// The event with this id: the source in bits 7:5 and the code in bits 4:0, or 0xFF for cycles.
    pub fn raw(id: u32) -> Self {
        // The whole id is compared, so that 0x1FF does not pass for 0xFF.
        let known = Model::ALL.into_iter().flat_map(events::of).find(|event| event.id == id);
        known.unwrap_or(Self { name: None, id, on_r0: false, on_r1: false, unit: Unit::Events })
    }

    /// Whether `model` has the event.
    pub const fn exists_on(&self, model: Model) -> bool {
        match model {
            Model::Cci400R0 => self.on_r0,
            Model::Cci400R1 => self.on_r1,
        }
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.unit) == (other.id, other.unit)
    }
}

impl Eq for Event {}

impl PmuEvent for Event {
    fn from_code(code: u32) -> Self {
        Self::raw(code)
    }

    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.id, name: self.name, unit: self.unit }
    }

    fn is_cycles(&self) -> bool {
        self.id == CYCLES_ID
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.is_some() && !self.is_cycles() {
            match SELECT::SOURCE.read(self.id) {
                slave @ ..FIRST_MASTER => write!(f, "S{slave} ")?,
                master => write!(f, "M{} ", master - FIRST_MASTER)?,
            }
        }
        self.descriptor().fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Event {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}
