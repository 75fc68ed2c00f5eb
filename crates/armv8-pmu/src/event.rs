//! An event, and its variations.

use core::fmt;
use core::marker::PhantomData;
use core::num::NonZeroU16;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

use crate::{Family, cortex_m, events};

const CPU_CYCLES: u32 = 0x11;

const ASSUMED: u16 = 1 << 0;
const AVOIDS_CYCLE_COUNTER: u16 = 1 << 1;

/// Makes a constant of each common event, and lists them. `Event` must be in scope.
macro_rules! common_events {
    ($($name:ident = $code:literal,)*) => {
        $(
            #[doc = concat!("Event ", stringify!($code), ".")]
            pub const $name: Event = Event::new(Some(stringify!($name)), $code);
        )*

        /// Every common event, in the order of their codes.
        pub const ALL: &[Event] = &[$($name,)*];

        pub(crate) const LIST: $crate::event::List = $crate::event::list!($($name = $code,)*);
    };
}

/// Names and codes, which take less flash than a table of events would.
#[derive(Clone, Copy, Debug)]
pub(crate) struct List {
    /// A space follows each.
    pub names: &'static str,
    pub codes: &'static [u16],
}

impl List {
    pub fn events<F: Family>(self) -> impl Iterator<Item = CpuEvent<F>> {
        (self.names.split_ascii_whitespace().zip(self.codes))
            .map(|(name, &code)| CpuEvent::new(Some(name), code.into()))
    }
}

macro_rules! list {
    ($($name:ident = $code:literal,)*) => {
        $crate::event::List { names: concat!($(stringify!($name), " ",)*), codes: &[$($code),*] }
    };
}
pub(crate) use {common_events, list};

/// Something that a CPU counts. Use it as [`Event`](crate::Event) or [`cortex_m::Event`], which
/// give some codes different meanings.
#[derive(Clone, Copy, Debug)]
pub struct CpuEvent<F: Family> {
    pub(crate) name: Option<&'static str>,
    pub(crate) code: u32,
    /// The core whose own event it is, or zero.
    pub(crate) core: u32,
    pub(crate) peak_per_cycle: u16,
    /// Not two `bool`s: an `Option` would hide in one, and the odd-sized rest of each event would
    /// then be copied by a call where accesses must be aligned.
    flags: u16,
    family: PhantomData<F>,
}

impl<F: Family> CpuEvent<F> {
    pub(crate) const fn new(name: Option<&'static str>, code: u32) -> Self {
        let peak_per_cycle = match code {
            0x11 | 0x23 | 0x24 | 0x3C => 1,
            // Two instructions, or the four beats of a vector.
            _ if F::IS_CORTEX_M => 4,
            // Instructions, operations and accesses. No core with 32-bit counters is wider.
            ..0xC0 => 16,
            // These may add up lanes or queue depths. Arm's thresholds on one step have 12 bits.
            _ => 4095,
        };
        Self { name, code, core: 0, peak_per_cycle, flags: 0, family: PhantomData }
    }

    pub(crate) const fn of_core(mut self, id: u32) -> Self {
        self.core = id;
        self
    }

    pub(crate) const COMMON: List =
        if F::IS_CORTEX_M { cortex_m::events::LIST } else { events::LIST };

    /// The event with this number. Outside a `const`, this links all the common events' names.
    pub const fn raw(code: u32) -> Self {
        const fn name<Any: Family>(table: &[CpuEvent<Any>], code: u32) -> Option<&'static str> {
            let mut rest = table;
            while let [known, others @ ..] = rest {
                if known.code == code {
                    return known.name;
                }
                rest = others;
            }
            None
        }
        let name = if F::IS_CORTEX_M {
            name(cortex_m::events::ALL, code)
        } else {
            name(events::ALL, code)
        };
        Self::new(name, code)
    }

    /// The event, with your word that this core counts it, so that zero is reported as zero.
    ///
    /// A PMUv3 can vouch only for events 0x00 to 0x3F and 0x4000 to 0x403F, and this does not
    /// override its word on those. It does let one core's own event be counted on another.
    pub const fn assume_supported(mut self) -> Self {
        self.flags |= ASSUMED;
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
        if self.code == CPU_CYCLES {
            self.flags |= AVOIDS_CYCLE_COUNTER;
        }
        self
    }

    #[doc(hidden)]
    pub const fn is_assumed(&self) -> bool {
        self.flags & ASSUMED != 0
    }

    const fn avoids_cycle_counter(&self) -> bool {
        self.flags & AVOIDS_CYCLE_COUNTER != 0
    }

    /// See `OverflowTrigger::shortest_period`.
    pub(crate) const fn shortest_period(&self) -> u32 {
        match self.code {
            // Refills, misses and mispredictions, of which a handler that runs often has few.
            0x01..=0x03 | 0x05 | 0x10 | 0x17 | 0x22 | 0x2A | 0x2D | 0x2E | 0x37 | 0x39 => 50,
            // Operations and slots, of which there are several in each cycle.
            0x1B | 0x3A | 0x3B | 0x3D..=0x3F | 0x8008 => 4000,
            _ => 500,
        }
    }

    const fn unit(&self) -> Unit {
        match self.code {
            0x08 | 0x1B => Unit::Instructions,
            0x200 | 0x201 if F::IS_CORTEX_M => Unit::Instructions,
            0x11 | 0x1D | 0x23 | 0x24 | 0x3C => Unit::Cycles,
            0x2B8 | 0x2CC..=0x2D4 if F::IS_CORTEX_M => Unit::Cycles,
            0x4004 | 0x4005 | 0x8158..=0x816D if !F::IS_CORTEX_M => Unit::Cycles,
            _ => Unit::Events,
        }
    }
}

impl<F: Family> PartialEq for CpuEvent<F> {
    fn eq(&self, other: &Self) -> bool {
        (self.code, self.avoids_cycle_counter()) == (other.code, other.avoids_cycle_counter())
    }
}

impl<F: Family> Eq for CpuEvent<F> {}

impl<F: Family> PmuEvent for CpuEvent<F> {
    const IS_CATALOGUED: bool = true;

    fn from_code(code: u32) -> Self {
        Self::raw(code)
    }

    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.code, name: self.name, unit: self.unit() }
    }

    /// For a core's own event, the [`id`](crate::CoreTable::id) of the core that gives it meaning.
    fn variant(&self) -> u32 {
        self.core
    }

    #[inline]
    fn key(&self) -> Option<NonZeroU16> {
        let key = u16::try_from(self.code).ok()?.checked_add(1);
        NonZeroU16::new(key?).filter(|_| !self.avoids_cycle_counter())
    }

    fn is_cycles(&self) -> bool {
        self.code == CPU_CYCLES && !self.avoids_cycle_counter()
    }
}

impl<F: Family> fmt::Display for CpuEvent<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)?;
        if self.avoids_cycle_counter() {
            f.write_str(" on an event counter")?;
        }
        Ok(())
    }
}

#[cfg(feature = "defmt")]
impl<F: Family> defmt::Format for CpuEvent<F> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}
