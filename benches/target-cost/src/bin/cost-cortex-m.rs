//! Costs on the Cortex-M55, timed by SysTick. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::convert::Infallible;
use core::hint::black_box;

use ethosu_pmu::events::{AO_ACTIVE, CYCLE, MAC_ACTIVE, NPU_IDLE, WD_ACTIVE};
use ethosu_pmu::{Count, EthosU, Event, Mmio, PmuCounters, RegisterAccess, Shared, Snapshot};
use pmu_profile::{CciLog, Multiplexer, measure_repeated};
use pmu_traits::Unit;
use semihosting::println;
use target_cost::cortex_m::{
    NPU, instructions, ram_u55, ram_u85, report, report_stack, start_shared, start_timing,
};
use target_cost::{Discard, RamClock, U55_EVENTS, U85_EVENTS, snapshot};

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    u55_snapshot();
    u55_bus_accesses();
    u55_spans();
    u55_multiplexing();
    cci_log();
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
    static SHARED: Shared<EthosU<Mmio>, 5> = Shared::new();
    let shared = &SHARED;
    report_stack("shared_setup_stack_bytes", || start_shared(shared));
    shared.poll().unwrap();
    report("ethosu_poll_instructions", || shared.poll().unwrap());
    report("ethosu_span_instructions", || {
        assert!(shared.begin().unwrap().end().unwrap().all_exact());
    });
    // With a flag raised, a poll takes its longest path.
    NPU.set(0x18C, 1);
    report_stack("ethosu_poll_stack_bytes", || shared.poll().unwrap());
    NPU.set(0x18C, 0);
}

/// RAM that also counts cycles as they are read, and stops, as whole measurements need.
struct Live(Mmio, u32);

impl RegisterAccess for Live {
    type Error = Infallible;

    #[inline(always)]
    fn read(&mut self, offset: usize) -> Result<u32, Infallible> {
        if offset != 0x1A0 {
            return self.0.read(offset);
        }
        self.1 += 1;
        Ok(self.1)
    }

    #[inline(always)]
    fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
        if offset == 0x188 { self.0.write(0x184, 0) } else { self.0.write(offset, value) }
    }
}

/// Cycles and eight events, which make two groups.
fn u55_multiplexing() {
    let others = [MAC_ACTIVE, AO_ACTIVE, WD_ACTIVE, NPU_IDLE];
    let events = with_cycles::<9>([U55_EVENTS, others].as_flattened());
    let mut npu = EthosU::probe(Live(ram_u55(), 0)).unwrap();
    let mut repeated = || assert!(measure_repeated(&mut npu, events, || ()).is_ok());
    println!("measure_repeated_instructions {:.0}", instructions(&mut repeated));
    report_stack("measure_repeated_stack_bytes", repeated);

    let mut multiplexer = report_stack("multiplexer_setup_stack_bytes", || {
        Multiplexer::new(&mut npu, events, RamClock).unwrap()
    });
    multiplexer.start().unwrap();
    report("multiplexer_rotate_instructions", || multiplexer.rotate().unwrap());
    report_stack("multiplexer_rotate_stack_bytes", || multiplexer.rotate().unwrap());
    RamClock::set(1);
    multiplexer.rotate().unwrap();
    RamClock::set(2);
    let counts = multiplexer.stop().unwrap();
    assert!(counts.iter().all(|(_, count)| matches!(count, Count::Estimated { .. })), "{counts}");
}

fn cci_log() {
    let mut log = CciLog::start_with_codes(&mut Discard, Unit::Cycles, [0; 4]).unwrap();
    report("cci_log_line_instructions", || {
        log.write_sample(&mut Discard, black_box([Count::Exact(0x12_3456); 5])).unwrap();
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
