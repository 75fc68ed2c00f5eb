//! Events for tests that use no driver.

use std::fmt;

use pmu_traits::{EventDescriptor, PmuEvent, Unit};

/// An event that is nothing but its code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code(pub u32);

/// The CCI model's code for cycles, which no other model uses.
pub const CCI_CYCLES: Code = Code(0xFF);
/// The code for cycles on the other two.
pub const NPU_CYCLES: Code = Code(0x11);

impl PmuEvent for Code {
    fn from_code(code: u32) -> Self {
        Self(code)
    }

    fn descriptor(&self) -> EventDescriptor {
        EventDescriptor { code: self.0, name: None, unit: Unit::Events }
    }

    fn is_cycles(&self) -> bool {
        [CCI_CYCLES, NPU_CYCLES].contains(self)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor().fmt(f)
    }
}
