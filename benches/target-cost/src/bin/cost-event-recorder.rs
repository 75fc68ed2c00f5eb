//! What a sample in Event Recorder format costs on the Cortex-M55. Each line of output is a key
//! and a figure.
#![no_std]
#![no_main]

use ethosu_pmu::{EthosU, Product};
use pmu_profile::EventRecorderSampler;
use pmu_profile::capture::event_recorder;
use target_cost::cortex_m::{NPU, ram_u55, report, start_timing};
use target_cost::{CALLS, RamClock, U55_EVENTS};

/// The timed loop laps it. A full ring overwrites, so every sample is still stored.
const SLOTS: usize = 1024;

event_recorder!(static EVENTS: SLOTS slots, 4 counters);

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    let npu = EthosU::probe(ram_u55()).unwrap();
    let ordinal = |event: &ethosu_pmu::Event| event.ordinal(Product::U55);
    let mut sampler =
        EventRecorderSampler::new(npu, &U55_EVENTS, ordinal, EVENTS.open(RamClock)).unwrap();
    sampler.start().unwrap();
    // The counters start at 2^30, so this is a count with its top bit set.
    NPU.set(0x30C, 0xC000_0004);
    let mut cycles = 0;
    // A cycle counter that stands still is not the usual path. Moving it is counted as our cost.
    report("event_recorder_sample_instructions", || {
        cycles += 1;
        NPU.set(0x1A0, cycles);
        sampler.sample().unwrap();
    });
    check_ring();
    semihosting::process::exit(0)
}

/// Follows the exported info block, as a debugger would.
fn check_ring() {
    let read = |address: u32, word: u32| {
        let pointer = core::ptr::with_exposed_provenance::<u32>((address + 4 * word) as usize);
        // SAFETY: these are words of the info block and of the ring's memory, and nothing else runs.
        unsafe { pointer.read_volatile() }
    };
    let info = core::ptr::from_ref(&EVENTS).expose_provenance() as u32;
    let (ring, status) = (read(info, 2), read(info, 4));
    assert_eq!((size_of_val(&EVENTS), read(info, 0), read(info, 1)), (24, 0x0101_0001, 1024));
    // The recorder's two events, the run's first sample, and the timed ones.
    let records = 2 + 6 * (CALLS + 1);
    assert_eq!((read(status, 1), read(status, 2)), (records, records));
    let untoggled = |index: u32, word| read(ring, 4 * (index % SLOTS as u32) + word) << 1 >> 1;
    for age in 0..SLOTS as u32 / 6 {
        let end = records - 6 * age;
        assert_eq!((untoggled(end - 6, 1), untoggled(end - 1, 2)), (CALLS - age, 4));
        assert_eq!(untoggled(end - 1, 3) & 0x7F00_FFFF, 0x4A00_0805);
    }
}
