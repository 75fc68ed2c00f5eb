//! The Ethos-U driver on a Cortex-M55: `cargo xtask qemu cortex-m`.
//!
//! QEMU's Corstone-300 has no NPU, so the same code runs first on its address and then on a model.
#![no_std]
#![no_main]

use cortex_m_firmware as _;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN};
use ethosu_pmu::{Count, Error, EthosU, Mmio, PmuCounters, RegisterAccess, Summary, platform};
use pmu_mock::{Commands, EthosUModel};
use semihosting::println;

static MODEL: EthosUModel = EthosUModel::u55();

fn profile<B: RegisterAccess>(bus: B, infer: impl FnOnce()) -> Result<Summary, Error<B::Error>> {
    let mut npu = EthosU::probe(bus)?;
    npu.self_test()?;
    let identity = npu.identity();
    let ((), counts) = npu.count_summary()?.measure(infer)?;
    println!("{identity}");
    Ok(Summary::new(identity, &counts))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: this is the NPU's address on Corstone-300, and nothing else drives it.
    let bus = unsafe { Mmio::new(platform::CORSTONE_300_NON_SECURE) };
    let missing = profile(bus, || ()).expect_err("QEMU has no NPU");
    println!("Memory-mapped: {missing}");
    assert!(matches!(missing, Error::Absent { register: "CONFIG", value: 0, .. }));

    println!("Simulated:");
    // Long enough for the active cycles and the read beats to pass 2^32.
    let traffic = [(AXI0_RD_DATA_BEAT_RECEIVED, 4_500_000_000), (AXI0_WR_DATA_BEAT_WRITTEN, 128)];
    let summary = profile(MODEL.bus(), || {
        MODEL.advance(500);
        MODEL.infer(5_000_000_000, &traffic);
    })
    .unwrap();
    println!("{summary}");
    assert_eq!([summary.active, summary.idle], [5_000_000_000, 500].map(Count::Exact));
    assert_eq!(summary.axi0_read.bytes, Count::Exact(8 * 4_500_000_000));
    assert_eq!(summary.axi0_write.beats, Count::Exact(128));
    assert_eq!(MODEL.commands(), Commands::NONE);
    semihosting::process::exit(0)
}
