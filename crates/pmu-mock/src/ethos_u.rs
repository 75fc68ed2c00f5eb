//! The Ethos-U55, U65 and U85: what a test sees.

mod control;
mod device;
mod events;
mod pmu;

use pmu_traits::PmuEvent;

pub use self::device::EthosU;
use crate::Model;
use crate::tally::Source;

/// A model of an Ethos-U's PMU, and of as much of the NPU as its driver can see or disturb.
///
/// - `CMD` starts at 0xC, which lets an idle NPU lose its clock and power. Until bit 2 is cleared
///   idle cycles are not counted, and until bit 3 is cleared they wipe the PMU.
/// - While the PMU's global enable is clear, writes to its other registers are dropped.
/// - A write to `RESET` takes effect at once, and then hides the registers for two accesses or
///   until time passes.
/// - `CYCLE`, `NPU_IDLE` and the ports' enabled cycles follow time, so making one of them
///   [`occur`](Model::occur) only lets cycles pass. `NPU_ACTIVE` follows the running state, and
///   making it occur keeps the NPU busy for that long without touching `STATUS`.
pub type EthosUModel = Model<EthosU>;

/// Which Ethos-U to model. Start from a constant: `EthosUConfig { id, ..EthosUConfig::U55 }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EthosUConfig {
    /// The `ID` register. Before architecture 1.0.1 there is no `NPU_ACTIVE`, and before 1.0.6
    /// there are no ECC events.
    pub id: u32,
    /// The `CONFIG` register, which gives the product and a U85's ports.
    pub config: u32,
    /// Whether the chip really takes clock and power away when `CMD` permits it.
    pub saves_power: bool,
    /// Whether the driver's accesses are Secure. If `PROT` asks for more, they reach nothing.
    pub secure: bool,
    /// Whether they are privileged, with the same rule.
    pub privileged: bool,
}

impl EthosUConfig {
    /// An Ethos-U55 with 128 MACs.
    pub const U55: Self =
        Self { id: 0x1010_4201, config: 0x1807, saves_power: true, secure: true, privileged: true };
    /// An Ethos-U55 of architecture 1.0.0, which has no `NPU_ACTIVE` event.
    pub const EARLY_U55: Self = Self { id: 0x1000_4001, ..Self::U55 };
    /// An Ethos-U65 with 256 MACs.
    pub const U65: Self = Self { id: 0x1006_6001, config: 0x1000_3008, ..Self::U55 };
    /// An Ethos-U85 with 256 MACs, two SRAM ports and one EXT port.
    pub const U85: Self = Self { id: 0x2000_7001, config: 0x2000_0118, ..Self::U55 };
    /// An Ethos-U85 with 1024 MACs, two SRAM ports and two EXT ports.
    pub const U85_1024: Self = Self { config: 0x2000_251A, ..Self::U85 };
    /// An Ethos-U85 with 2048 MACs, four SRAM ports and two EXT ports.
    pub const U85_2048: Self = Self { config: 0x2000_261B, ..Self::U85 };

    const fn product(self) -> u32 {
        self.config >> 28
    }

    const fn is_u85(self) -> bool {
        self.product() == 2
    }
}

/// What writes on the bus have done to the NPU's work. The test's own inferences are not in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    /// Writes to `CMD` that started an inference.
    pub started: u64,
    /// Writes to `CMD` that stopped one.
    pub stopped: u64,
    /// Writes to `CMD` that cleared the interrupt of a finished one.
    pub acknowledged: u64,
    /// Writes to `RESET`.
    pub resets: u64,
}

impl Commands {
    /// The NPU's work was left alone.
    pub const NONE: Self = Self { started: 0, stopped: 0, acknowledged: 0, resets: 0 };
}

impl EthosUModel {
    /// An idle NPU, just powered up.
    pub const fn new(config: EthosUConfig) -> Self {
        Self::of(EthosU::new(config))
    }

    /// A model of [`EthosUConfig::U55`].
    pub const fn u55() -> Self {
        Self::new(EthosUConfig::U55)
    }

    /// A model of [`EthosUConfig::U65`].
    pub const fn u65() -> Self {
        Self::new(EthosUConfig::U65)
    }

    /// A model of [`EthosUConfig::U85`].
    pub const fn u85() -> Self {
        Self::new(EthosUConfig::U85)
    }

    /// Runs a whole inference, which is as [`run`](Model::run) with the NPU active.
    pub fn infer<E: PmuEvent>(&self, cycles: u64, events: &[(E, u64)]) {
        self.with(|engine| engine.device.registers.control.launch(u64::MAX));
        self.run(cycles, events);
        self.finish_inference();
    }

    /// Starts an inference whose command stream is `bytes` long and lies at `address`. `QREAD`
    /// moves evenly through it as time passes, and it finishes after `cycles`.
    pub fn start_inference(&self, address: u64, bytes: u32, cycles: u64) {
        self.poke(control::QBASE, address as u32);
        self.poke(control::QBASE_HIGH, (address >> 32) as u32);
        self.poke(control::QSIZE, bytes);
        self.with(|engine| engine.device.registers.control.launch(cycles));
    }

    /// Puts `QREAD` at `offset`. For the rest of this inference, time does not move it.
    pub fn set_qread(&self, offset: u32) {
        self.with(|engine| engine.device.registers.control.steer(offset));
    }

    /// Brings the running inference to the end of its stream, and raises the interrupt. One that
    /// a write to `CMD` started runs until this is called.
    pub fn finish_inference(&self) {
        self.with(|engine| engine.device.registers.control.finish());
    }

    /// Whether an inference is running.
    pub fn is_inferring(&self) -> bool {
        self.with(|engine| engine.device.registers.control.is_running())
    }

    /// What writes to `CMD` and `RESET` have done so far.
    pub fn commands(&self) -> Commands {
        self.with(|engine| engine.device.commands)
    }

    /// As [`occur`](Model::occur), on one AXI `channel` and `route` (on a U85, 0 for SRAM and 1
    /// for EXT). A bus event that names none is on whichever `PMCAXI_CHAN` selects.
    pub fn occur_on_channel(&self, channel: u8, route: u8, event: impl PmuEvent, count: u64) {
        let path = Some(u16::from(route) << 8 | u16::from(channel));
        let source = Source { code: event.descriptor().code, path };
        self.with(|engine| engine.run(0, [(source, count)].into_iter()));
    }

    /// Executes the stream command that turns counting on or off, if `PMCR` bit 3 lets it.
    pub fn mask_command(&self, counting: bool) {
        self.with(|engine| engine.device.registers.pmu.unmasked = counting);
    }
}
