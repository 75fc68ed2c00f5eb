//! A measurement's settings.

use super::{El0Access, Levels};
use crate::layout::Layout;

/// What the PMU's registers hold during a measurement.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub layout: Layout,
    /// `levels` as they were when armed, and their bits.
    pub armed_levels: Levels,
    pub filter: u64,
    pub levels: Levels,
    pub may_chain: bool,
    pub start_value: u32,
    pub interrupts: bool,
    pub el0_access: El0Access,
}

impl Setup {
    pub fn new(levels: Levels) -> Self {
        Self {
            layout: Layout::CYCLES_ONLY,
            armed_levels: levels,
            filter: 0,
            levels,
            may_chain: true,
            start_value: 0,
            interrupts: false,
            el0_access: El0Access::None,
        }
    }
}
