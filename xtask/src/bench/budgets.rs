//! Each cost, its budget, and its peer's figure. docs/figures.md says what they measure.

use std::fmt;

use Budget::{AtLeast, AtMost, Open};

pub struct Cost {
    pub key: &'static str,
    pub budget: Budget,
    pub peer: &'static str,
}

#[derive(Clone, Copy)]
pub enum Budget {
    AtMost(u32),
    AtLeast(u32),
    /// Reported, with no budget.
    Open,
}

impl Budget {
    pub fn allows(self, figure: f64) -> bool {
        match self {
            AtMost(ceiling) => figure <= ceiling.into(),
            AtLeast(floor) => figure >= floor.into(),
            Open => true,
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AtMost(ceiling) => write!(f, "<= {ceiling}"),
            AtLeast(floor) => write!(f, ">= {floor}"),
            Open => Ok(()),
        }
    }
}

const fn cost(key: &'static str, budget: Budget, peer: &'static str) -> Cost {
    Cost { key, budget, peer }
}

pub const COSTS: &[Cost] = &[
    cost("ethosu_snapshot_instructions", AtMost(28), "Arm's C driver: 57; 20 with LTO"),
    cost("ethosu_snapshot_bus_accesses", AtMost(9), "Arm's C driver: 7, and it can tear"),
    cost("cci_snapshot_instructions", AtMost(26), "floor: 10 loads and their stores"),
    cost("pmuv3_probe_instructions", AtMost(5), "floor: 5 with memory barriers"),
    cost("decode_samples_per_second", AtLeast(5_000_000), "ethosu_monitor.py: about 95,000"),
    cost("capture_decode_samples_per_second", Open, ""),
    cost("ethosu85_snapshot_instructions", Open, ""),
    cost("ethosu_poll_instructions", Open, ""),
    cost("ethosu_span_instructions", Open, ""),
    cost("pmuv3_snapshot_instructions", Open, ""),
    cost("pmuv3_poll_instructions", Open, ""),
    cost("pmuv3_span_instructions", Open, ""),
    cost("pmuv3_measure_instructions", Open, ""),
];
