//! The products, and what differs between their two register maps.

/// A product and revision, which decide the event codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Model {
    /// CCI-400 r0: `arm,cci-400-pmu,r0` in a device tree.
    Cci400R0,
    /// CCI-400 r1: `arm,cci-400-pmu,r1` in a device tree.
    Cci400R1,
    /// CCI-500: `arm,cci-500-pmu,r0` in a device tree.
    Cci500,
    /// CCI-550: `arm,cci-550-pmu,r0` in a device tree.
    Cci550,
}

impl Model {
    /// Every model.
    pub const ALL: [Self; 4] = [Self::Cci400R0, Self::Cci400R1, Self::Cci500, Self::Cci550];

    /// Its name, such as `cci-400-r1`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cci400R0 => "cci-400-r0",
            Self::Cci400R1 => "cci-400-r1",
            Self::Cci500 => "cci-500",
            Self::Cci550 => "cci-550",
        }
    }

    /// Whether its driver is [`Cci5xx`](crate::Cci5xx) and not [`Cci`](crate::Cci).
    pub const fn is_5xx(self) -> bool {
        matches!(self, Self::Cci500 | Self::Cci550)
    }

    pub(crate) const fn part_number(self) -> u32 {
        match self {
            Self::Cci400R0 | Self::Cci400R1 => 0x420,
            Self::Cci500 => 0x422,
            Self::Cci550 => 0x423,
        }
    }
}

/// A set of models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Models(u8);

impl Models {
    pub const NONE: Self = Self(0);
    pub const R0: Self = Self::of(Model::Cci400R0);
    pub const R1: Self = Self::of(Model::Cci400R1);
    pub const CCI_400: Self = Self(Self::R0.0 | Self::R1.0);
    pub const CCI_550: Self = Self::of(Model::Cci550);
    pub const CCI_5XX: Self = Self(Self::of(Model::Cci500).0 | Self::CCI_550.0);
    pub const ALL: Self = Self(Self::CCI_400.0 | Self::CCI_5XX.0);

    const fn of(model: Model) -> Self {
        Self(1 << model as u8)
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn contains(self, model: Model) -> bool {
        self.and(Self::of(model)).0 != 0
    }
}

/// A register map: [`Series400`] or [`Series5xx`]. It is a type so that reading never branches on it.
pub trait Series: sealed::Map {}

/// The register map of the CCI-400.
#[derive(Clone, Copy, Debug)]
pub enum Series400 {}

/// The register map of the CCI-500 and CCI-550.
#[derive(Clone, Copy, Debug)]
pub enum Series5xx {}

impl Series for Series400 {}
impl Series for Series5xx {}

mod sealed {
    pub trait Map {
        const NAME: &'static str;
        const IS_5XX: bool;
        const EVENT_COUNTERS: usize;
        const CYCLE_COUNTER: bool;
        /// The registers of event counter 0, and the distance to those of the next.
        const FIRST_BLOCK: usize;
        const BLOCK_STRIDE: usize;
        /// Held by counters that are not in use. It is not the reset value, so a reset shows.
        const IDLE_SELECTOR: u16;
    }

    impl Map for super::Series400 {
        const NAME: &'static str = "CCI-400";
        const IS_5XX: bool = false;
        const EVENT_COUNTERS: usize = 4;
        const CYCLE_COUNTER: bool = true;
        const FIRST_BLOCK: usize = 0xA000;
        const BLOCK_STRIDE: usize = 0x1000;
        const IDLE_SELECTOR: u16 = 0x01;
    }

    impl Map for super::Series5xx {
        const NAME: &'static str = "CCI-500 or CCI-550";
        const IS_5XX: bool = true;
        const EVENT_COUNTERS: usize = 8;
        const CYCLE_COUNTER: bool = false;
        const FIRST_BLOCK: usize = 0x1_0000;
        const BLOCK_STRIDE: usize = 0x1_0000;
        /// A reserved code on M0, which never fires.
        const IDLE_SELECTOR: u16 = 0x11F;
    }
}
