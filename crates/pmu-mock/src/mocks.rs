//! [`mockall`] mocks, for tests about the order of accesses and barriers.
//!
//! ```
//! use pmu_mock::{BusError, mocks::MockRegisters};
//! use pmu_traits::RegisterAccess;
//!
//! let mut bus = MockRegisters::new();
//! bus.expect_read().withf(|&offset| offset == 0x100).return_const(Err(BusError::Injected));
//! assert!(pmu_traits::driver::read(&mut bus, 0x100).is_err());
//! ```

// A mock reports a broken expectation by panicking.
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use core::num::NonZeroU32;

use pmu_traits::access::{Barrier, SystemRegister, SystemRegisterAccess};
use pmu_traits::{Clock, RegisterAccess};

use crate::BusError;

mockall::mock! {
    /// A mock of [`RegisterAccess`].
    #[derive(Debug)]
    pub Registers {}

    impl RegisterAccess for Registers {
        type Error = BusError;

        fn read(&mut self, offset: usize) -> Result<u32, BusError>;
        fn write(&mut self, offset: usize, value: u32) -> Result<(), BusError>;
        fn barrier(&mut self);
    }
}

mockall::mock! {
    /// A mock of [`SystemRegisterAccess`].
    #[derive(Debug)]
    pub SystemRegisters {}

    impl SystemRegisterAccess for SystemRegisters {
        type Error = BusError;

        fn read(&mut self, register: SystemRegister) -> Result<u64, BusError>;
        fn write(&mut self, register: SystemRegister, value: u64) -> Result<(), BusError>;
        fn barrier(&mut self, barrier: Barrier);
    }
}

mockall::mock! {
    /// A mock of [`Clock`].
    #[derive(Debug)]
    pub Clock {}

    impl Clock for Clock {
        fn now(&mut self) -> u64;
        fn hz(&self) -> NonZeroU32;
    }
}
