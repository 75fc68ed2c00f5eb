//! Base addresses of the NPU on known platforms, from their vendors' software. Real chips need the
//! NPU's clock and power domain switched on first.

/// Corstone-300 (U55 or U65), Secure alias.
pub const CORSTONE_300_SECURE: usize = 0x5810_2000;
/// Corstone-300, Non-secure alias.
pub const CORSTONE_300_NON_SECURE: usize = 0x4810_2000;
/// Corstone-310 (U55 or U65), Secure alias.
pub const CORSTONE_310_SECURE: usize = 0x5000_4000;
/// Corstone-310, Non-secure alias.
pub const CORSTONE_310_NON_SECURE: usize = 0x4000_4000;
/// Corstone-315 (U65), Secure alias.
pub const CORSTONE_315_SECURE: usize = 0x5000_4000;
/// Corstone-315, Non-secure alias.
pub const CORSTONE_315_NON_SECURE: usize = 0x4000_4000;
/// Corstone-320 (U85), Secure alias.
pub const CORSTONE_320_SECURE: usize = 0x5000_4000;
/// Corstone-320, Non-secure alias.
pub const CORSTONE_320_NON_SECURE: usize = 0x4000_4000;
/// Alif Ensemble: the U55 beside each Cortex-M55.
pub const ALIF_ENSEMBLE_U55: usize = 0x400E_1000;
/// Alif Ensemble parts with a U85.
pub const ALIF_ENSEMBLE_U85: usize = 0x4904_2000;
/// Himax WE2 (U55), Secure alias.
pub const HIMAX_WE2_SECURE: usize = 0x5302_0000;
/// Himax WE2, Non-secure alias.
pub const HIMAX_WE2_NON_SECURE: usize = 0x4302_0000;
/// NXP i.MX93 (U65), as the Cortex-A sees it.
pub const NXP_IMX93: usize = 0x4A90_0000;
/// Renesas RA8P1 (U55), Secure alias. Renesas has the aliases the other way round.
pub const RENESAS_RA8P1_SECURE: usize = 0x4014_0000;
/// Renesas RA8P1, Non-secure alias.
pub const RENESAS_RA8P1_NON_SECURE: usize = 0x5014_0000;
