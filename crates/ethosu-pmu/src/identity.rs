//! Which NPU this is, and what follows from that for its events.

use core::fmt;

use crate::registers::{CONFIG, ID};

/// An Ethos-U product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Product {
    /// Ethos-U55.
    U55,
    /// Ethos-U65.
    U65,
    /// Ethos-U85.
    U85,
}

impl Product {
    /// Every product.
    pub const ALL: [Self; 3] = [Self::U55, Self::U65, Self::U85];

    /// Its name, such as `ethos-u55`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::U55 => "ethos-u55",
            Self::U65 => "ethos-u65",
            Self::U85 => "ethos-u85",
        }
    }

    /// How many event counters it has.
    #[inline]
    pub const fn event_counters(self) -> usize {
        match self {
            Self::U55 | Self::U65 => 4,
            Self::U85 => 8,
        }
    }

    /// The bytes in one AXI beat, on any port.
    pub const fn beat_bytes(self) -> u64 {
        match self {
            Self::U55 => 8,
            Self::U65 | Self::U85 => 16,
        }
    }
}

/// What an NPU says about itself in its ID and CONFIG registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Identity {
    id: u32,
    config: u32,
    product: Product,
}

impl Identity {
    /// Decodes the two registers; `None` if CONFIG is not that of an Ethos-U.
    #[inline]
    pub fn from_registers(id: u32, config: u32) -> Option<Self> {
        let product = match CONFIG::PRODUCT.read(config) {
            0 => Product::U55,
            1 => Product::U65,
            2 => Product::U85,
            _ => return None,
        };
        // An absent device reads zero, which would otherwise pass for a U55.
        let has_macs = matches!(CONFIG::LOG2_MACS.read(config), 5..=11);
        has_macs.then_some(Self { id, config, product })
    }

    /// The ID and CONFIG registers.
    pub const fn registers(&self) -> (u32, u32) {
        (self.id, self.config)
    }

    /// The product.
    #[inline]
    pub const fn product(&self) -> Product {
        self.product
    }

    /// Multiply-accumulates in each cycle.
    #[inline]
    pub fn macs_per_cycle(&self) -> u32 {
        1 << CONFIG::LOG2_MACS.read(self.config)
    }

    /// The architecture version, as major, minor and patch.
    #[inline]
    pub fn architecture(&self) -> (u32, u32, u32) {
        (ID::ARCH_MAJOR.read(self.id), ID::ARCH_MINOR.read(self.id), ID::ARCH_PATCH.read(self.id))
    }

    /// The silicon revision, as the two numbers of `rNpN`.
    pub fn revision(&self) -> (u32, u32) {
        (ID::VERSION_MAJOR.read(self.id), ID::VERSION_MINOR.read(self.id))
    }

    /// How many ports are in the first group (AXI0 or SRAM) and in the second (AXI1 or EXT).
    #[inline]
    pub fn ports(&self) -> (u32, u32) {
        match self.product {
            Product::U55 | Product::U65 => (1, 1),
            Product::U85 => (
                1 << CONFIG::LOG2_SRAM_PORTS.read(self.config),
                1 << CONFIG::LOG2_EXT_PORTS.read(self.config),
            ),
        }
    }

    /// Whether the architecture is `version` or later, as in the top half of ID: 0x1006 is 1.0.6.
    #[inline]
    fn architecture_from(&self, version: u32) -> bool {
        self.id >> ID::ARCH_PATCH.shift >= version
    }

    /// NPU_ACTIVE came with architecture 1.0.1.
    #[inline]
    pub(crate) fn is_too_old_for(&self, code: u32) -> bool {
        code == 0x023 && !self.architecture_from(0x1001)
    }

    /// Whether this revision and configuration has an event that its product has.
    #[inline]
    pub(crate) fn implements(&self, code: u32) -> bool {
        let port = (code >> 4) & 7;
        match code {
            0x200..=0x27F => port < self.ports().0,
            0x280..=0x2FF => port < self.ports().1,
            _ => !self.is_too_old_for(code),
        }
    }

    /// Whether an event is known to count. Arm's headers name events that the U85's manual
    /// reserves, and only some of those count. The ECC events came by architecture 1.0.6.
    #[inline]
    pub(crate) fn vouches_for(&self, code: u32) -> bool {
        match (self.product, code) {
            (Product::U85, 0x21 | 0x34..=0x37 | 0x43..=0x48 | 0x53..=0x5B | 0x60..=0x7B) => false,
            (Product::U85, 0x80..=0x8F | 0x180..) => !matches!(code & 0xF, 5 | 6),
            (_, 0xB0 | 0xB1 | 0x1B1) => self.architecture_from(0x1006),
            _ => true,
        }
    }

    /// The most that an event can occur in one cycle. Where a unit comes in several copies and no
    /// source says whether their events are summed, this assumes that they are.
    #[inline]
    pub(crate) fn peak_per_cycle(&self, code: u32) -> u32 {
        match (self.product, code) {
            (Product::U65, 0x30..=0x7F) if self.macs_per_cycle() == 512 => 2,
            (Product::U55 | Product::U65, _) | (Product::U85, ..0x50 | 0x200..) => 1,
            (Product::U85, 0x080..=0x08F) => self.ports().0,
            (Product::U85, 0x180..=0x18F) => self.ports().1,
            (Product::U85, _) => 4,
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.revision();
        write!(f, "{}-{} r{major}p{minor}", self.product.name(), self.macs_per_cycle())
    }
}
