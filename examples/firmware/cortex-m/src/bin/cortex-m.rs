//! The Ethos-U, PMU and DWT drivers on a Cortex-M55: `cargo xtask qemu cortex-m`.
//!
//! QEMU's Corstone-300 has none of the three, so the same code runs first on their addresses and
//! then on models.
#![no_std]
#![no_main]

use core::num::NonZeroU32;

use armv8_pmu::cortex_m::events::{CPU_CYCLES, MVE_INST_RETIRED};
use armv8_pmu::cortex_m::{BASE, Core, Dwt, Pauses, Pmu, SysTickClock};
use armv8_pmu::{Clock, Timing};
use cortex_m_firmware::CORE_HZ;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN};
use ethosu_pmu::{Count, Error, EthosU, Mmio, PmuCounters, RegisterAccess, Summary, platform};
use pmu_mock::{Commands, CortexMModel, EthosUModel};
use semihosting::println;

static MODEL: EthosUModel = EthosUModel::u55();
static CORE_MODEL: CortexMModel = CortexMModel::m55();

const HZ: NonZeroU32 = NonZeroU32::new(CORE_HZ).unwrap();
// SAFETY: this is the private peripheral bus, and nothing else drives SysTick.
static CLOCK: SysTickClock<Mmio> = SysTickClock::new(unsafe { Mmio::new(BASE) }, HZ, Pauses::Never);

#[cortex_m_rt::exception]
fn SysTick() {
    CLOCK.tick();
}

/// The reference is the board's own counter, which QEMU runs at 20 MHz.
fn the_clock_keeps_time() {
    const FPGA_COUNTER: usize = 0x4930_2018;
    const PERIOD: u32 = 1 << 24;
    // SAFETY: this is the address of that counter, which is only read.
    let mut counter = unsafe { Mmio::new(FPGA_COUNTER) };
    let mut both = || ((&CLOCK).now() as u32, counter.read(0).unwrap());
    CLOCK.start().unwrap();
    let start = both();
    for periods in 1..=2 {
        // The first reading finds the tick pending, and the second comes after its handler.
        let masked = cortex_m::interrupt::free(|_| {
            cortex_m::asm::wfi();
            both()
        });
        for (ours, reference) in [masked, both()] {
            let (ours, reference) = (ours - start.0, (reference - start.1) * 8 / 5);
            assert!(ours.abs_diff(reference) <= 4, "{ours} ticks for {reference}");
            assert!(ours > periods * (PERIOD - 1000));
        }
    }
    println!("SysTick: {} ticks, {} gaps", (&CLOCK).now(), CLOCK.gaps());
}

fn profile<B: RegisterAccess>(bus: B, infer: impl FnOnce()) -> Result<Summary, Error<B::Error>> {
    let mut npu = EthosU::probe(bus)?;
    npu.self_test()?;
    let identity = npu.identity();
    let ((), counts) = npu.count_summary()?.measure(infer)?;
    println!("{identity}");
    Ok(Summary::new(identity, &counts))
}

fn core_counters_are_absent() {
    let timing = Timing { clock: &CLOCK, max_core_hz: HZ };
    // SAFETY: this is the private peripheral bus, and nothing else drives the PMU or the DWT.
    let bus = || unsafe { Mmio::new(BASE) };
    let pmu = Pmu::probe(bus(), timing).expect_err("QEMU has no PMU");
    let dwt = Dwt::probe(bus(), timing).expect_err("QEMU has no DWT");
    println!("Memory-mapped: {pmu}\nMemory-mapped: {dwt}");
    assert!(matches!(pmu, Error::Absent { register: "PMU_TYPE", value: 0, .. }));
    assert!(matches!(dwt, Error::Absent { register: "DWT_CTRL", value: 0, .. }));
    let Ok(cpuid) = bus().read(0xED00);
    assert_eq!(Core::from_cpuid(cpuid).map(Core::name), Some("cortex-m55"));
}

fn core_counters_count_on_a_model() {
    let timing = Timing { clock: CORE_MODEL.clock(), max_core_hz: CortexMModel::CORE_HZ };
    let work = || CORE_MODEL.run(3_000_000, &[(MVE_INST_RETIRED, 1_000_000)]);
    let mut pmu = Pmu::probe(CORE_MODEL.bus(), timing).unwrap();
    let ((), counts) = pmu.count([CPU_CYCLES, MVE_INST_RETIRED]).unwrap().measure(work).unwrap();
    println!("Simulated PMU:\n{counts}");
    assert_eq!(counts.to_array(), [3_000_000, 1_000_000].map(Count::Exact));
    let mut dwt = Dwt::probe(CORE_MODEL.bus(), timing).unwrap();
    let ((), counts) = dwt.count([CPU_CYCLES]).unwrap().measure(work).unwrap();
    println!("Simulated DWT:\n{counts}");
    // On a model, the second of two reads of the cycle counter takes a cycle.
    assert_eq!(counts[CPU_CYCLES], Count::Exact(3_000_001));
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

    the_clock_keeps_time();
    core_counters_are_absent();
    core_counters_count_on_a_model();
    semihosting::process::exit(0)
}
