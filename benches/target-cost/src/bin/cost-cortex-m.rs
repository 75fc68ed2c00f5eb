//! Costs on the Cortex-M55, timed by SysTick. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::convert::Infallible;

use ethosu_pmu::events::CYCLE;
use ethosu_pmu::{Counters, EthosU, Event, Mmio, PmuCounters, RegisterAccess, Shared, Snapshot};
use semihosting::println;
use target_cost::cortex_m::{NPU, ram_u55, ram_u85, report, start_timing};
use target_cost::{U55_EVENTS, U85_EVENTS, snapshot};

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    u55_snapshot();
    u55_bus_accesses();
    u55_spans();
    u85_snapshot();
    semihosting::process::exit(0)
}

fn with_cycles<const N: usize>(events: &[Event]) -> [Event; N] {
    core::array::from_fn(|index| index.checked_sub(1).map_or(CYCLE, |index| events[index]))
}

fn u55_snapshot() {
    let mut npu = EthosU::probe(ram_u55()).unwrap();
    let mut counters = npu.count(with_cycles::<5>(&U55_EVENTS)).unwrap();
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
    let mut counters = npu.count(with_cycles::<5>(&U55_EVENTS)).unwrap();
    counters.begin().unwrap();
    accesses.set(0);
    counters.snapshot().unwrap();
    println!("ethosu_snapshot_bus_accesses {}", accesses.get());
}

fn u55_spans() {
    let shared = Shared::new();
    shared
        .start(
            Counters::new(EthosU::probe(ram_u55()).unwrap(), with_cycles::<5>(&U55_EVENTS))
                .unwrap(),
        )
        .unwrap();
    // RAM does not count by itself, and a PMU that has never counted is reported as silent.
    NPU.set(0x1A0, 1);
    shared.poll().unwrap();
    report("ethosu_poll_instructions", || shared.poll().unwrap());
    report("ethosu_span_instructions", || {
        assert!(shared.begin().unwrap().end().unwrap().all_exact());
    });
}

fn u85_snapshot() {
    let mut npu = EthosU::probe(ram_u85()).unwrap();
    let mut counters = npu.count(with_cycles::<9>(&U85_EVENTS)).unwrap();
    counters.begin().unwrap();
    NPU.set(0x131C, 8);
    let mut taken = Snapshot::default();
    report("ethosu85_snapshot_instructions", || snapshot(&mut counters, &mut taken));
    assert_eq!(taken.events[7], 8);
}
