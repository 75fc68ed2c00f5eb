//! Settings that shape what the events count.

/// A stream of bus traffic inside the NPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Channel {
    /// Reads of the command stream.
    #[default]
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
pub enum Route {
    /// U55 and U65: AXI0 under `AXI_LIMIT0`.
    Axi0Limit0,
    /// U55 and U65: AXI0 under `AXI_LIMIT1`.
    Axi0Limit1,
    /// U55 and U65: AXI1 under `AXI_LIMIT2`.
    Axi1Limit2,
    /// U55 and U65: AXI1 under `AXI_LIMIT3`.
    Axi1Limit3,
    /// U85: the SRAM ports.
    Sram,
    /// U85: the EXT ports.
    Ext,
}

/// The traffic that the `AXI_LATENCY_*` events and [filtered](crate::Event::filtered) events watch.
/// Until one is set, that is command reads on the first route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AxiFilter {
    /// The channel.
    pub channel: Channel,
    /// The route.
    pub route: Route,
}

/// A U85's truth table of four events, for [`Event::combined`](crate::Event::combined). Inputs
/// beyond the chosen events never occur.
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
}
