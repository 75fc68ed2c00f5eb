//! The `layers` preset: the NPU events that tell a compute-bound layer from a memory-bound one.
//!
//! Count one group in each inference, in turn. The cycle counter runs beside every group.

use ethosu_pmu::events::*;
use ethosu_pmu::{Event, Identity, Product, Summary};

/// The groups that take turns on the four counters of a U55 or U65.
pub const U55_U65: [[Event; 4]; 3] = rotation(NPU_ACTIVE);

/// The one group of a U85. It has none of the events that the manual reserves.
pub const U85: [Event; 8] = [
    NPU_ACTIVE,
    MAC_ACTIVE,
    SRAM_RD_DATA_BEAT_RECEIVED,
    SRAM_WR_DATA_BEAT_WRITTEN,
    EXT_RD_DATA_BEAT_RECEIVED,
    EXT_WR_DATA_BEAT_WRITTEN,
    SRAM_RD_TRAN_REQ_STALLED,
    EXT_RD_TRAN_REQ_STALLED,
];

/// Early U55 silicon has no `NPU_ACTIVE`.
const EARLY_U55: [[Event; 4]; 3] = rotation(NPU_IDLE);

const fn rotation(state: Event) -> [[Event; 4]; 3] {
    [
        [state, MAC_ACTIVE, AXI0_RD_DATA_BEAT_RECEIVED, AXI1_RD_DATA_BEAT_RECEIVED],
        [state, AXI0_WR_DATA_BEAT_WRITTEN, MAC_STALLED_BY_IB, MAC_STALLED_BY_WD],
        [state, AXI1_WR_DATA_BEAT_WRITTEN, AXI0_RD_TRAN_REQ_STALLED, AXI1_RD_TRAN_REQ_STALLED],
    ]
}

/// The groups for this NPU.
pub fn groups(identity: Identity) -> &'static [&'static [Event]] {
    match identity.product() {
        Product::U85 => &[&U85],
        _ if has_npu_active(identity) => &[&U55_U65[0], &U55_U65[1], &U55_U65[2]],
        _ => &[&EARLY_U55[0], &EARLY_U55[1], &EARLY_U55[2]],
    }
}

/// The group to count in the inference with this number.
pub fn group(identity: Identity, inference: usize) -> &'static [Event] {
    let groups = groups(identity);
    inference.checked_rem(groups.len()).and_then(|turn| groups.get(turn)).copied().unwrap_or(&[])
}

pub(crate) fn has_npu_active(identity: Identity) -> bool {
    Summary::events(identity).contains(&NPU_ACTIVE)
}
