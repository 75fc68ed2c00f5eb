//! An event is an interface and a code.

use core::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::model::Models;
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
    /// Not on a CCI-400.
    S5,
    /// Not on a CCI-400.
    S6,
}

impl Slave {
    /// Those of the largest model.
    pub const ALL: [Self; 7] =
        [Self::S0, Self::S1, Self::S2, Self::S3, Self::S4, Self::S5, Self::S6];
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
    /// Not on a CCI-400.
    M3,
    /// Not on a CCI-400.
    M4,
    /// Not on a CCI-400.
    M5,
    /// Only on a CCI-550.
    M6,
}

impl Master {
    /// Those of the largest model.
    pub const ALL: [Self; 7] =
        [Self::M0, Self::M1, Self::M2, Self::M3, Self::M4, Self::M5, Self::M6];
}

/// Where an event happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Slave(Slave),
    Master(Master),
    Whole,
}

/// Sources number the slave interfaces, then the master interfaces.
const FIRST_MASTER_400: u32 = 5;
const FIRST_MASTER_5XX: u32 = 8;
const GLOBAL_5XX: u32 = 0xF;

/// The id that Linux and gator use for cycles. It is never written to the hardware.
const CYCLES_ID: u32 = 0xFF;
const LAST_ID: u32 = 0x1FF;

/// A named code, and the models that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub name: &'static str,
    pub number: u32,
    pub models: Models,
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
        let models =
            if interface as u32 > Slave::S4 as u32 { Models::CCI_5XX } else { Models::ALL };
        Event::at(Place::Slave(interface), interface as u32, models, self.0)
    }
}

impl MasterEvent {
    /// The event on one interface.
    pub const fn on(self, interface: Master) -> Event {
        let models = match interface {
            Master::M0 | Master::M1 | Master::M2 => Models::ALL,
            Master::M3 | Master::M4 | Master::M5 => Models::CCI_5XX,
            Master::M6 => Models::CCI_550,
        };
        let is_5xx = self.0.models.contains(Model::Cci550);
        let first = if is_5xx { FIRST_MASTER_5XX } else { FIRST_MASTER_400 };
        Event::at(Place::Master(interface), first + interface as u32, models, self.0)
    }
}

/// Something that a CCI counts: see [`events`], or [`Event::raw`].
#[derive(Clone, Copy, Debug)]
pub struct Event {
    name: Option<&'static str>,
    id: u32,
    place: Place,
    models: Models,
    unit: Unit,
}

impl Event {
    pub(crate) const fn cycles(name: &'static str, unit: Unit) -> Self {
        Self { name: Some(name), id: CYCLES_ID, place: Place::Whole, models: Models::CCI_400, unit }
    }

    pub(crate) const fn global(code: Code) -> Self {
        Self::at(Place::Whole, GLOBAL_5XX, Models::CCI_5XX, code)
    }

    /// `code` at `place`, which `models` have and number as `source`.
    const fn at(place: Place, source: u32, models: Models, code: Code) -> Self {
        let id = source << SELECT::SOURCE.shift | code.number;
        Self { name: Some(code.name), id, place, models: code.models.and(models), unit: code.unit }
    }

    /// The CCI-400 event with this id: the source in bits 7:5 and the code in bits 4:0, or 0xFF for
    /// cycles.
    pub fn raw(id: u32) -> Self {
        Self::among([Model::Cci400R0, Model::Cci400R1].into_iter().flat_map(events::of), id)
    }

    /// The event with this id on `model`. A CCI-500 or CCI-550 has the source in bits 8:5, and gives
    /// other meanings to the ids of a CCI-400.
    pub fn raw_on(model: Model, id: u32) -> Self {
        if model.is_5xx() { Self::among(events::of(Model::Cci550), id) } else { Self::raw(id) }
    }

    fn among(mut known: impl Iterator<Item = Self>, id: u32) -> Self {
        let (place, models, unit) = (Place::Whole, Models::NONE, Unit::Events);
        // The whole id is compared, so that 0x1FF does not pass for 0xFF.
        let found = if id <= LAST_ID { known.find(|event| event.id == id) } else { None };
        found.unwrap_or(Self { name: None, id, place, models, unit })
    }

    /// Whether `model` has the event.
    pub const fn exists_on(&self, model: Model) -> bool {
        self.models.contains(model)
    }

    /// The name of its interface, such as `S3`, unless it is an event of the whole interconnect.
    pub fn interface(&self) -> Option<&'static str> {
        let (names, index) = match self.place {
            Place::Slave(slave) => (&["S0", "S1", "S2", "S3", "S4", "S5", "S6"], slave as usize),
            Place::Master(master) => (&["M0", "M1", "M2", "M3", "M4", "M5", "M6"], master as usize),
            Place::Whole => return None,
        };
        names.get(index).copied()
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.unit, self.models) == (other.id, other.unit, other.models)
    }
}

impl Eq for Event {}

impl PmuEvent for Event {
    const IS_CATALOGUED: bool = true;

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
        if let Some(interface) = self.interface() {
            write!(f, "{interface} ")?;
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
