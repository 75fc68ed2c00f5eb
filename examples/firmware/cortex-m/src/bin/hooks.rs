//! Measures a simulated NPU that a C driver with weak hooks runs: `cargo xtask qemu c`.
#![no_std]
#![no_main]

use cortex_m_firmware::SystemCounter;
use ethosu_pmu::events::{CYCLE, NPU_ACTIVE};
use ethosu_pmu::{Count, EthosU, RegisterAccess};
use pmu_mock::{Bus, EthosUModel};
use pmu_profile::{Inferences, Options, ring};
use semihosting::println;

ring!(static RING: 1024 words);

static MODEL: EthosUModel = EthosUModel::u55();
static INFERENCES: Inferences<EthosU<Bus<'static, pmu_mock::EthosU>>, 2, SystemCounter> =
    Inferences::new();

ethosu_pmu::inference_hooks!(INFERENCES);

/// As in `examples/c/driver/npu_driver.h`.
#[repr(C)]
struct Driver {
    write: extern "C" fn(offset: usize, value: u32),
    execute: extern "C" fn(bytes: u32) -> bool,
}

unsafe extern "C" {
    safe fn npu_invoke(driver: &Driver, address: u32, bytes: u32) -> bool;
}

extern "C" fn write(offset: usize, value: u32) {
    MODEL.bus().write(offset, value).unwrap();
}

extern "C" fn execute(bytes: u32) -> bool {
    MODEL.advance(100 * u64::from(bytes));
    MODEL.finish_inference();
    true
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let options = Options { simulated: true, ..Options::default() };
    let recorder = RING.open_with(SystemCounter::start(), options);
    let npu = EthosU::probe_beside_driver(MODEL.bus()).unwrap();
    INFERENCES.start(npu, &[CYCLE, NPU_ACTIVE], recorder).unwrap();

    for bytes in [64, 32] {
        assert!(npu_invoke(&Driver { write, execute }, 0x2100_0000, bytes));
    }
    let totals = INFERENCES.totals().unwrap();
    println!("{totals}");
    assert_eq!(totals.counts[NPU_ACTIVE], Count::Exact(9600));
    semihosting::process::exit(0)
}
