//! Base addresses on known platforms, from Linux device trees and Trusted Firmware-A. Each is of a
//! CCI-400 unless it says otherwise.
//!
//! Map 64 KiB from there, or 576 KiB for a CCI-500 or CCI-550: a device tree's `pmu` node covers
//! only the counters.

/// Versatile Express TC2 (r0). The Cortex-A15 cluster is on S3 and the Cortex-A7 on S4.
pub const VEXPRESS_TC2: usize = 0x2C09_0000;
/// Juno. Cluster 0 is on S4 and cluster 1 on S3.
pub const JUNO: usize = 0x2C09_0000;
/// The Base FVP. The clusters are on S3 and S4.
pub const BASE_FVP: usize = 0x2C09_0000;
/// Exynos 5420 and 5422. The Cortex-A7 cluster is on S3 and the Cortex-A15 on S4.
pub const EXYNOS_5420: usize = 0x10D2_0000;
/// Exynos 5260.
pub const EXYNOS_5260: usize = 0x10F0_0000;
/// HiKey (Hi6220). The clusters are on S3 and S4.
pub const HIKEY: usize = 0xF6E9_0000;
/// Zynq UltraScale+ (r1).
pub const ZYNQ_ULTRASCALE: usize = 0xFD6E_0000;
/// MediaTek MT6795, MT7622 and MT7629 (r1).
pub const MEDIATEK_MT7622: usize = 0x1039_0000;
/// Allwinner A80 (r1).
pub const ALLWINNER_A80: usize = 0x01C9_0000;
/// Allwinner A83T (r1).
pub const ALLWINNER_A83T: usize = 0x0179_0000;
/// Broadcom Northstar2 (r1).
pub const BROADCOM_NORTHSTAR2: usize = 0x6559_0000;
/// Rockchip RK3368.
pub const ROCKCHIP_RK3368: usize = 0xFFB9_0000;
/// The Base FVP with a CCI-500 or CCI-550. The clusters are on S5 and S6.
pub const BASE_FVP_5XX: usize = 0x2A00_0000;
/// Rockchip RK3399 (CCI-500).
pub const ROCKCHIP_RK3399: usize = 0xFFB0_0000;
/// Renesas R-Car (CCI-500).
pub const RENESAS_RCAR: usize = 0xF120_0000;
/// Socionext UniPhier (CCI-500).
pub const UNIPHIER: usize = 0x5FD0_0000;
