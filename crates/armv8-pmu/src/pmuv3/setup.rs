//! A measurement's settings.

use super::{El0Access, Levels};
use crate::layout::Layout;

/// What the next measurement is to use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub layout: Layout,
    pub levels: Levels,
    pub may_chain: bool,
    pub start_value: Option<u32>,
    pub interrupts: bool,
    pub el0_access: El0Access,
}

impl Setup {
    pub fn new(levels: Levels) -> Self {
        Self {
            layout: Layout::CYCLES_ONLY,
            levels,
            may_chain: true,
            start_value: None,
            interrupts: false,
            el0_access: El0Access::None,
        }
    }
}
