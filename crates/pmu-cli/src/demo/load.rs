//! What each kind of work makes the three devices do. Every rate is made up.

use armv8_pmu::events::*;
use cci_pmu::Slave;
use cci_pmu::events::{SI_RRQ_HS_ANY, SI_WRQ_HS_ANY};
use ethosu_pmu::events::*;

use super::firmware::{self, Calls};
use super::network::Character;

pub const CPU_EVENTS: [armv8_pmu::Event; 5] =
    [CPU_CYCLES, INST_RETIRED, L1D_CACHE, L1D_CACHE_REFILL, STALL_BACKEND];

pub const CCI_EVENTS: [cci_pmu::Event; 4] = [
    SI_RRQ_HS_ANY.on(Slave::S3),
    SI_WRQ_HS_ANY.on(Slave::S3),
    SI_RRQ_HS_ANY.on(Slave::S1),
    SI_WRQ_HS_ANY.on(Slave::S1),
];

/// Who is on those interfaces, as `--port` takes it.
pub const PORTS: [&str; 2] = ["S3=cpu", "S1=camera"];

pub const NPU_EVENTS: [ethosu_pmu::Event; 8] = [
    MAC_ACTIVE,
    MAC_STALLED_BY_IB,
    MAC_STALLED_BY_WD,
    AXI0_RD_DATA_BEAT_RECEIVED,
    AXI0_WR_DATA_BEAT_WRITTEN,
    AXI1_RD_DATA_BEAT_RECEIVED,
    AXI0_RD_TRAN_REQ_STALLED,
    AXI1_RD_TRAN_REQ_STALLED,
];

/// Events in each cycle, in the order of the lists above. The CPU's cycles follow time.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub cpu: [f64; 5],
    pub cci: [f64; 4],
    pub npu: [f64; 8],
    /// Where the CPU is meanwhile.
    pub calls: Calls,
}

const fn software(calls: Calls, cpu: [f64; 4], cci: [f64; 4]) -> Load {
    Load { cpu: [0.0, cpu[0], cpu[1], cpu[2], cpu[3]], cci, npu: [0.0; 8], calls }
}

pub const WAIT: Load =
    software(firmware::WAIT, [0.02, 0.006, 0.0001, 0.01], [0.0002, 0.0001, 0.0, 0.0]);
pub const CAMERA: Load =
    software(firmware::CAMERA, [0.05, 0.015, 0.0003, 0.02], [0.0004, 0.0002, 0.0003, 0.021]);
pub const RESIZE: Load =
    software(firmware::RESIZE, [0.62, 0.31, 0.024, 0.47], [0.024, 0.006, 0.0, 0.0]);
pub const QUANTISE: Load =
    software(firmware::QUANTISE, [1.58, 0.42, 0.005, 0.08], [0.005, 0.004, 0.0, 0.0]);
pub const DRIVER: Load =
    software(firmware::DRIVER, [0.71, 0.24, 0.007, 0.22], [0.007, 0.002, 0.0, 0.0]);
pub const RANK: Load =
    software(firmware::RANK, [1.12, 0.35, 0.002, 0.13], [0.002, 0.001, 0.0, 0.0]);

impl Load {
    /// The CPU waits while the NPU runs a layer.
    pub fn of_layer(character: Character) -> Self {
        let npu = match character {
            Character::Dense => [0.91, 0.03, 0.02, 0.24, 0.08, 0.03, 0.01, 0.01],
            Character::Depthwise => [0.43, 0.46, 0.01, 0.58, 0.27, 0.01, 0.12, 0.005],
            Character::Streaming => [0.31, 0.02, 0.63, 0.09, 0.02, 0.19, 0.005, 0.41],
            Character::Elementwise => [0.0, 0.0, 0.0, 0.78, 0.38, 0.002, 0.09, 0.001],
        };
        Self { npu, calls: firmware::INFER, ..WAIT }
    }
}
