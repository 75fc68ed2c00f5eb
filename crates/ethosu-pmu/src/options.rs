//! Filters and truth tables, which shape what an event counts.

use crate::registers::PMCAXI_CHAN;

/// A stream of bus traffic inside the NPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Channel {
    /// Reads of the command stream.
    CommandReads = 0,
    /// Reads of the input feature map.
    InputReads = 1,
    /// Reads of weights.
    WeightReads = 2,
    /// Reads of scales and biases.
    ScaleBiasReads = 3,
    /// Reads by a memory copy.
    CopyReads = 4,
    /// Reads of a streamed input feature map. U85 only.
    StreamedInputReads = 5,
    /// Reads of a memory copy's index. U85 only.
    CopyIndexReads = 6,
    /// Writes of the output feature map.
    OutputWrites = 8,
    /// Writes by a memory copy.
    CopyWrites = 9,
}

/// A way out of the NPU. A U55 or U65 has four, one for each `AXI_LIMIT` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Route {
    /// U55 and U65: AXI0 under `AXI_LIMIT0`.
    Axi0Limit0 = 0,
    /// U55 and U65: AXI0 under `AXI_LIMIT1`.
    Axi0Limit1 = 1,
    /// U55 and U65: AXI1 under `AXI_LIMIT2`.
    Axi1Limit2 = 2,
    /// U55 and U65: AXI1 under `AXI_LIMIT3`.
    Axi1Limit3 = 3,
    /// U85: the SRAM ports.
    Sram = 4,
    /// U85: the EXT ports.
    Ext = 5,
}

impl Channel {
    pub(crate) fn is_of_u85(self) -> bool {
        matches!(self, Self::StreamedInputReads | Self::CopyIndexReads)
    }
}

impl Route {
    pub(crate) fn is_of_u85(self) -> bool {
        matches!(self, Self::Sram | Self::Ext)
    }
}

/// The traffic that a [filtered](crate::Event::filtered) event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AxiFilter {
    /// The channel.
    pub channel: Channel,
    /// The route.
    pub route: Route,
}

impl AxiFilter {
    /// As a capture stores it.
    pub(crate) const fn to_byte(self) -> u8 {
        self.channel as u8 | (self.route as u8) << 4
    }

    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        use {Channel::*, Route::*};
        let reads = [CommandReads, InputReads, WeightReads, ScaleBiasReads, CopyReads];
        let others = [StreamedInputReads, CopyIndexReads, OutputWrites, CopyWrites];
        let routes = [Axi0Limit0, Axi0Limit1, Axi1Limit2, Axi1Limit3, Sram, Ext];
        Some(Self {
            channel: reads.into_iter().chain(others).find(|&own| own as u8 == byte & 0xF)?,
            route: routes.into_iter().find(|&own| own as u8 == byte >> 4)?,
        })
    }

    /// The value for PMCAXI_CHAN, whose two bits of route make `Sram` 0 and `Ext` 1.
    pub(crate) fn register(self, bus_events_too: bool) -> u32 {
        let value = PMCAXI_CHAN::CHANNEL.val(self.channel as u32)
            + PMCAXI_CHAN::ROUTE.val(self.route as u32)
            + PMCAXI_CHAN::BANDWIDTH_TOO.val(bus_events_too.into());
        value.value
    }
}

/// A U85's truth table of four events, for [`Event::combined`](crate::Event::combined).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Lut(pub(crate) u16);

impl Lut {
    /// Counts a cycle if `counts` is true of whether each of the four events occurred in it.
    ///
    /// ```
    /// let first_without_second = ethosu_pmu::Lut::from_fn(|[a, b, _, _]| a && !b);
    /// ```
    pub fn from_fn(mut counts: impl FnMut([bool; 4]) -> bool) -> Self {
        let occurred = |row: u16| core::array::from_fn(|event| row >> event & 1 != 0);
        Self((0..16).filter(|&row| counts(occurred(row))).fold(0, |table, row| table | 1 << row))
    }

    /// The inputs that make a difference.
    pub(crate) fn inputs(self) -> impl Iterator<Item = usize> {
        let matters =
            move |input: usize, row: usize| (self.0 >> row ^ self.0 >> (row ^ 1 << input)) & 1 != 0;
        (0..4).filter(move |&input| (0..16).any(|row| matters(input, row)))
    }
}
