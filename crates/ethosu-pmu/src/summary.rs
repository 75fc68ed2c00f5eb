//! The preset that answers the first question: how busy was the NPU, and what did it move?

use core::fmt;

use pmu_traits::driver::{ensure_fit, write_table};
use pmu_traits::{
    Count, Counter, CounterSet, Counters, Counts, Placement, PmuEvent, RegisterAccess, Selection,
    Unit,
};

use crate::device::NpuResult;
use crate::events::*;
use crate::{EthosU, Event, Identity, Product};

/// What Arm's ML evaluation kit reports for an inference, with each count's kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Summary {
    /// The product, which decides the ports' names.
    pub product: Product,
    /// All cycles.
    pub total: Count,
    /// Cycles in which a command stream ran, stalls included.
    pub active: Count,
    /// The other cycles.
    pub idle: Count,
    /// Reads on AXI0, or on a U85's SRAM ports.
    pub axi0_read: Traffic,
    /// Writes on AXI0, or on a U85's SRAM ports.
    pub axi0_write: Traffic,
    /// Reads on AXI1, or on a U85's EXT ports.
    pub axi1_read: Traffic,
    /// Writes on a U85's EXT ports. The others have no counter left for it.
    pub axi1_write: Option<Traffic>,
}

/// Data moved in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Traffic {
    /// Beats on the bus.
    pub beats: Count,
    /// Beats times the bus width. A beat can be partly filled, so useful bytes may be fewer.
    pub bytes: Count,
}

const U55_PORTS: [Event; 3] =
    [AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN, AXI1_RD_DATA_BEAT_RECEIVED];
const U85_PORTS: [Event; 3] =
    [SRAM_RD_DATA_BEAT_RECEIVED, SRAM_WR_DATA_BEAT_WRITTEN, EXT_RD_DATA_BEAT_RECEIVED];

impl Summary {
    /// The most events that the preset has.
    pub const EVENTS: usize = 6;

    /// The preset's events for this NPU. Early U55 silicon has no `NPU_ACTIVE`, and counts
    /// `NPU_IDLE` instead.
    pub fn events(identity: Identity) -> &'static [Event] {
        const U55: [Event; 3] = U55_PORTS;
        const U85: [Event; 3] = U85_PORTS;
        match identity.product() {
            Product::U85 => &[CYCLE, NPU_ACTIVE, U85[0], U85[1], U85[2], EXT_WR_DATA_BEAT_WRITTEN],
            _ if identity.implements(NPU_ACTIVE.code) => {
                &[CYCLE, NPU_ACTIVE, U55[0], U55[1], U55[2]]
            }
            _ => &[CYCLE, NPU_IDLE, U55[0], U55[1], U55[2]],
        }
    }

    /// Summarises counts of the preset's events. What was not measured is unavailable.
    pub fn new<const N: usize>(identity: Identity, counts: &Counts<Event, N>) -> Self {
        let product = identity.product();
        let is_u85 = product == Product::U85;
        let traffic = |event: Event| Traffic {
            beats: counts[event],
            bytes: counts[event] * product.beat_bytes(),
        };
        let [axi0_read, axi0_write, axi1_read] =
            if is_u85 { U85_PORTS } else { U55_PORTS }.map(traffic);
        let total = counts[CYCLE];
        let (active, idle) = if counts.iter().any(|(event, _)| event == NPU_ACTIVE) {
            (counts[NPU_ACTIVE], total - counts[NPU_ACTIVE])
        } else {
            (total - counts[NPU_IDLE], counts[NPU_IDLE])
        };
        let axi1_write = is_u85.then(|| traffic(EXT_WR_DATA_BEAT_WRITTEN));
        Self { product, total, active, idle, axi0_read, axi0_write, axi1_read, axi1_write }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = [("total", self.total), ("active", self.active), ("idle", self.idle)];
        let labels = match self.product {
            Product::U85 => ["SRAM read", "SRAM write", "EXT read", "EXT write"],
            _ => ["AXI0 read", "AXI0 write", "AXI1 read", "AXI1 write"],
        };
        let ports = [self.axi0_read, self.axi0_write, self.axi1_read];
        let traffic = labels.into_iter().zip(ports.into_iter().chain(self.axi1_write)).flat_map(
            |(label, moved)| [(label, moved.beats, Unit::Beats), (label, moved.bytes, Unit::Bytes)],
        );
        let unit = CYCLE.descriptor().unit;
        write_table(f, cycles.into_iter().map(|(label, count)| (label, count, unit)).chain(traffic))
    }
}

impl<B: RegisterAccess> EthosU<B> {
    /// Chooses the events of a [`Summary`].
    pub fn count_summary(&mut self) -> NpuResult<Counters<&mut Self, { Summary::EVENTS }>, B> {
        let events = Summary::events(self.identity);
        Counters::placed(self, events, Placement::Packed)
    }

    /// Gives a driver that has no events the same ones by their codes, in far less flash than
    /// [`Selection::new`].
    #[doc(hidden)]
    #[inline(always)]
    pub fn select_summary<const N: usize>(
        &mut self,
        events: &mut Selection<Event, N>,
    ) -> NpuResult<(), B> {
        let state = if self.identity.implements(NPU_ACTIVE.code) { NPU_ACTIVE } else { NPU_IDLE };
        let count = if self.is_u85() { 5 } else { 4 };
        ensure_fit(count + 1, N)?;
        // A U85's ports have the same codes.
        let [first, second, third] =
            const { [U55_PORTS[0].code, U55_PORTS[1].code, U55_PORTS[2].code] };
        let last = if self.is_u85() { EXT_WR_DATA_BEAT_WRITTEN.code } else { 0 };
        self.setup.selectors = [state.code, first, second, third, last, 0, 0, 0];
        self.setup.in_use = CounterSet::first_events(count).with(Counter::CYCLES);
        self.name_events(count, events);
        Ok(())
    }
}
