//! Two preempting tasks and an interrupt share one simulated NPU: `cargo xtask qemu record`.
//!
//! The main loop is one task, and PendSV is a more urgent one. SysTick preempts both.
#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::SCB;
use cortex_m_firmware::{count_tick, start_ticking, ticks};
use ethosu_pmu::events::AXI0_RD_DATA_BEAT_RECEIVED as READS;
use ethosu_pmu::{Count, Counters, EthosU, Shared};
use pmu_mock::{Bus, EthosUModel};
use pmu_profile::Regions;
use semihosting::println;

type Npu = EthosU<Bus<'static, pmu_mock::EthosU>>;

const BACKGROUND: usize = 0;
const URGENT: usize = 1;
// The reads in one step of each, large enough for the counter to wrap many times.
const BACKGROUND_READS: u64 = 100_000_007;
const URGENT_READS: u64 = 30_000_001;
const TICK_READS: u64 = 1_013;

static MODEL: EthosUModel = EthosUModel::u55();
static PMU: Shared<Npu, 1> = Shared::new();
static REGIONS: Regions<Shared<Npu, 1>, 1> = Regions::new();
static URGENT_CALLS: AtomicU32 = AtomicU32::new(0);

/// One step of work, and then a wait, during which the caller is preempted.
fn work_until_next_tick(reads: u64) {
    MODEL.occur(READS, reads);
    let now = ticks();
    while ticks() == now {}
}

#[cortex_m_rt::exception]
fn SysTick() {
    REGIONS.interrupt(|| {
        REGIONS.measure("tick", || MODEL.occur(READS, TICK_READS));
        if count_tick().is_multiple_of(5) {
            SCB::set_pendsv();
        }
    });
}

#[cortex_m_rt::exception]
fn PendSV() {
    REGIONS.switch_to(URGENT);
    REGIONS.measure("urgent", || (0..2).for_each(|_| work_until_next_tick(URGENT_READS)));
    URGENT_CALLS.fetch_add(1, Relaxed);
    REGIONS.switch_to(BACKGROUND);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    REGIONS.count(&PMU);
    PMU.start(Counters::new(EthosU::probe(MODEL.bus()).unwrap(), [READS]).unwrap()).unwrap();
    REGIONS.switch_to(BACKGROUND);
    start_ticking();
    REGIONS.measure("background", || (0..100).for_each(|_| work_until_next_tick(BACKGROUND_READS)));
    cortex_m::interrupt::disable();

    println!("Simulated:\n{REGIONS}");
    let (urgent_calls, ticks) = (u64::from(URGENT_CALLS.load(Relaxed)), ticks());
    assert!(urgent_calls > 20 && ticks > 100 + urgent_calls, "nothing was preempted");
    let expected = [
        ("background", 100 * BACKGROUND_READS),
        ("urgent", urgent_calls * 2 * URGENT_READS),
        ("tick", ticks * TICK_READS),
    ];
    for (name, reads) in expected {
        assert_eq!(REGIONS.get(name).unwrap().total()[READS], Count::Exact(reads), "{name}");
    }
    semihosting::process::exit(0)
}
