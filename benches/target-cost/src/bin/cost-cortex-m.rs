//! Costs on the Cortex-M55, timed by SysTick. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::convert::Infallible;

use cortex_m::peripheral::SYST;
use cortex_m_firmware::{CORE_HZ, start_systick};
use ethosu_pmu::events::*;
use ethosu_pmu::{Counters, EthosU, Event, Mmio, PmuCounters, RegisterAccess, Shared, Snapshot};
use semihosting::println;
use target_cost::{CALLS, RamDevice, repeat, snapshot};

const SYSTICK_PERIOD: u32 = 1 << 24;
const U55_EVENTS: [Event; 5] = [
    CYCLE,
    NPU_ACTIVE,
    AXI0_RD_DATA_BEAT_RECEIVED,
    AXI0_WR_DATA_BEAT_WRITTEN,
    AXI1_RD_DATA_BEAT_RECEIVED,
];

static NPU: RamDevice<0x800> = RamDevice::new();

#[cortex_m_rt::entry]
fn main() -> ! {
    start_systick(&mut cortex_m::Peripherals::take().unwrap().SYST, SYSTICK_PERIOD);
    u55_snapshot();
    u55_bus_accesses();
    u55_spans();
    u85_snapshot();
    semihosting::process::exit(0)
}

/// An instruction takes one nanosecond.
fn report(key: &str, call: impl FnMut()) {
    fn ticks(work: impl FnOnce()) -> u32 {
        let start = SYST::get_current();
        work();
        start.wrapping_sub(SYST::get_current()) % SYSTICK_PERIOD
    }
    let extra = ticks(|| repeat(call)) - ticks(|| repeat(|| ()));
    println!("{key} {:.2}", f64::from(extra) * 1e9 / f64::from(CORE_HZ) / f64::from(CALLS));
}

fn ram_npu(id: u32, config: u32, pmcr_offset: usize, pmcr: u32) -> Mmio {
    NPU.set(0x000, id);
    NPU.set(0x028, config);
    NPU.set(pmcr_offset, pmcr);
    // SAFETY: the block is as large as an NPU, and is only accessed through cells.
    unsafe { Mmio::new(NPU.base()) }
}

fn ram_u55() -> Mmio {
    ram_npu(0x1010_4201, 0x1807, 0x180, 0x2000)
}

fn u55_snapshot() {
    let mut npu = EthosU::probe(ram_u55()).unwrap();
    let mut counters = npu.count(U55_EVENTS).unwrap();
    counters.begin().unwrap();
    for (offset, value) in [(0x1A0, 7), (0x1A4, 1), (0x300, 1), (0x30C, 4), (0x18C, 2)] {
        NPU.set(offset, value);
    }
    let mut taken = Snapshot::default();
    report("ethosu_snapshot_instructions", || snapshot(&mut counters, &mut taken));
    assert_eq!((taken.cycles, taken.events[0], taken.events[3]), (0x1_0000_0007, 1, 4));
    assert!(taken.overflow.bits() == 2 && !taken.state_lost());
    NPU.set(0x18C, 0);
}

fn u55_bus_accesses() {
    struct Counted<'a>(Mmio, &'a Cell<u32>);
    impl RegisterAccess for Counted<'_> {
        type Error = Infallible;

        fn read(&mut self, offset: usize) -> Result<u32, Infallible> {
            self.1.update(|accesses| accesses + 1);
            self.0.read(offset)
        }

        fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
            self.1.update(|accesses| accesses + 1);
            self.0.write(offset, value)
        }
    }

    let accesses = Cell::new(0);
    let mut npu = EthosU::probe(Counted(ram_u55(), &accesses)).unwrap();
    let mut counters = npu.count(U55_EVENTS).unwrap();
    counters.begin().unwrap();
    accesses.set(0);
    counters.snapshot().unwrap();
    println!("ethosu_snapshot_bus_accesses {}", accesses.get());
}

fn u55_spans() {
    let shared = Shared::new();
    shared.start(Counters::new(EthosU::probe(ram_u55()).unwrap(), U55_EVENTS).unwrap()).unwrap();
    // RAM does not count by itself, and a PMU that has never counted is reported as silent.
    NPU.set(0x1A0, 1);
    shared.poll().unwrap();
    report("ethosu_poll_instructions", || shared.poll().unwrap());
    report("ethosu_span_instructions", || {
        assert!(shared.begin().unwrap().end().unwrap().all_exact());
    });
}

fn u85_snapshot() {
    let mut npu = EthosU::probe(ram_npu(0x2000_7001, 0x2000_0118, 0x1180, 0x4000)).unwrap();
    let mut counters = npu
        .count([
            CYCLE,
            NPU_ACTIVE,
            MAC_ACTIVE,
            AO_ACTIVE,
            WD_ACTIVE,
            SRAM_RD_DATA_BEAT_RECEIVED,
            SRAM_WR_DATA_BEAT_WRITTEN,
            EXT_RD_DATA_BEAT_RECEIVED,
            EXT_WR_DATA_BEAT_WRITTEN,
        ])
        .unwrap();
    counters.begin().unwrap();
    NPU.set(0x131C, 8);
    let mut taken = Snapshot::default();
    report("ethosu85_snapshot_instructions", || snapshot(&mut counters, &mut taken));
    assert_eq!(taken.events[7], 8);
}
