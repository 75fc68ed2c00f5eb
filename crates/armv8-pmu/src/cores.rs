//! The events of each PMUv3 core, from Arm's machine-readable data, ARM-software/data (Apache-2.0).
//!
//! A core's module holds its own events and all the [common ones](crate::events). Where a name is
//! in both, it is the core's: `cortex_a55::STALL_BACKEND_ST` is 0xE8.

mod cortex_a;
mod cortex_r_x;
mod neoverse;

pub use self::{cortex_a::*, cortex_r_x::*, neoverse::*};
use crate::Core;

/// Every core.
pub const ALL: &[Core] = &[
    cortex_a32::CORE,
    cortex_a34::CORE,
    cortex_a35::CORE,
    cortex_a510::CORE,
    cortex_a520::CORE,
    cortex_a53::CORE,
    cortex_a55::CORE,
    cortex_a57::CORE,
    cortex_a65::CORE,
    cortex_a65ae::CORE,
    cortex_a710::CORE,
    cortex_a715::CORE,
    cortex_a72::CORE,
    cortex_a720::CORE,
    cortex_a73::CORE,
    cortex_a75::CORE,
    cortex_a76::CORE,
    cortex_a76ae::CORE,
    cortex_a77::CORE,
    cortex_a78::CORE,
    cortex_a78c::CORE,
    cortex_r52::CORE,
    cortex_r82::CORE,
    cortex_x1::CORE,
    cortex_x1c::CORE,
    cortex_x2::CORE,
    cortex_x3::CORE,
    cortex_x4::CORE,
    neoverse_e1::CORE,
    neoverse_n1::CORE,
    neoverse_n2::CORE,
    neoverse_n3::CORE,
    neoverse_v1::CORE,
    neoverse_v2::CORE,
    neoverse_v3::CORE,
    neoverse_v3ae::CORE,
    rainier::CORE,
];
