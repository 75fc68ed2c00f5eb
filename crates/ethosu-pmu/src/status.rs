//! What the NPU is doing.

use crate::registers::STATUS;

/// The STATUS register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Status(pub u32);

impl Status {
    /// Whether a command stream is running.
    pub fn is_running(self) -> bool {
        STATUS::RUNNING.is_set(self.0)
    }

    /// Whether the stream has run to its end.
    #[inline]
    pub fn end_reached(self) -> bool {
        STATUS::END_REACHED.is_set(self.0)
    }

    /// Whether a reset is under way, during which every other register reads zero.
    pub fn is_resetting(self) -> bool {
        STATUS::RESETTING.is_set(self.0)
    }

    /// Whether the NPU's interrupt is raised.
    pub fn interrupt_raised(self) -> bool {
        STATUS::IRQ_RAISED.is_set(self.0)
    }

    /// Whether a counter's overflow has raised the interrupt.
    pub fn pmu_interrupt_raised(self) -> bool {
        STATUS::PMU_IRQ_RAISED.is_set(self.0)
    }

    /// Whether there was a bus, parse, weight decoder, ECC or branch fault.
    #[inline]
    pub fn has_fault(self) -> bool {
        use STATUS::{BRANCH_FAULT, BUS_ABORT, ECC_FAULT, PARSE_ERROR, WEIGHT_FAULT};
        let faults = BUS_ABORT::SET + PARSE_ERROR::SET + WEIGHT_FAULT::SET + ECC_FAULT::SET;
        self.0 & (faults + BRANCH_FAULT::SET).value != 0
    }
}
