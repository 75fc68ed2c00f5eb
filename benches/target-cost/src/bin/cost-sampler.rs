//! What a sample costs on the Cortex-M55. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use ethosu_pmu::{EthosU, Mmio, Shared, Summary};
use pmu_profile::{Drain, Inferences, Keep, Options, Sampler, Tap, ring};
use semihosting::println;
use target_cost::cortex_m::{
    CYCLES_AND_EVENTS, NPU, instructions, ram_u55, ram_u85, report, report_stack, start_shared,
    start_timing,
};
use target_cost::{CALLS, Discard, RamClock, U55_EVENTS, U85_EVENTS, repeat};

// The timed loop fills more than the TCM holds, so this one lies in the board's SRAM.
ring!(#[unsafe(link_section = ".sram")] static LARGE: 524288 words);
ring!(static OLDEST: 16384 words);
ring!(static SMALL: 256 words);

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    sample_cost();
    inference_stack();
    tap_cost();
    drain_cost();
    sample_stack();
    sample_bytes();
    semihosting::process::exit(0)
}

fn sample_cost() {
    let recorder = LARGE.open(RamClock);
    let mut sampler =
        Sampler::new(EthosU::probe(ram_u55()).unwrap(), U55_EVENTS, recorder).unwrap();
    sampler.start().unwrap();
    NPU.set(0x1A0, 1);
    report("ethosu_sample_instructions", || sampler.sample());
    assert_eq!(recorder.samples(), CALLS + 1);
    let stored = Drain::new(&recorder).write_to(&mut Discard).unwrap();
    assert!(stored > 36 * CALLS as usize, "only {stored} bytes were stored");
    drop(sampler);

    let mut sampler =
        Sampler::new(EthosU::probe(ram_u55()).unwrap(), U55_EVENTS, SMALL.open(RamClock)).unwrap();
    sampler.start().unwrap();
    NPU.set(0x1A0, 1);
    report("ethosu_sample_1k_ring_instructions", || sampler.sample());
    drop(sampler);

    let mut sampler =
        Sampler::new(EthosU::probe(ram_u85()).unwrap(), U85_EVENTS, recorder).unwrap();
    sampler.start().unwrap();
    NPU.set(0x11A0, 1);
    report("ethosu85_sample_instructions", || sampler.sample());
}

/// Set up as the C API's default.
fn inference_stack() {
    ring!(static USUAL: 4096 words);
    static INFERENCES: Inferences<EthosU<Mmio>, { Summary::EVENTS }, RamClock> = Inferences::new();
    let recorder = USUAL.open(RamClock);
    report_stack("inference_setup_stack_bytes", || {
        let npu = EthosU::probe_beside_driver(ram_u55()).unwrap();
        let events = Summary::events(npu.identity());
        INFERENCES.start(npu, events, recorder).unwrap();
    });
    INFERENCES.begin().unwrap();
    NPU.set(0x1A0, 1);
    report_stack("inference_hooks_stack_bytes", || {
        INFERENCES.end().and(INFERENCES.begin()).unwrap()
    });
}

fn tap_cost() {
    static PMU: Shared<EthosU<Mmio>, 5> = Shared::new();
    start_shared(&PMU);
    let recorder = LARGE.open(RamClock);
    let before = recorder.samples();
    let mut sampler = Sampler::new(Tap::new(&PMU).unwrap(), CYCLES_AND_EVENTS, recorder).unwrap();
    sampler.start().unwrap();
    report("tap_sample_instructions", || sampler.sample());
    assert_eq!(recorder.samples() - before, CALLS + 1);
    report_stack("tap_sample_stack_bytes", || repeat(|| sampler.sample()));
}

/// Of a ring that is full of samples.
fn drain_cost() {
    let (mut drain, mut bytes) = (Drain::new(&LARGE.open(RamClock)), 0);
    let whole = instructions(|| bytes = drain.write_to(&mut Discard).unwrap());
    assert!(bytes > 2_000_000, "only {bytes} bytes were drained");
    println!("drain_word_instructions {:.2}", whole * 4.0 / bytes as f64);
    let mut drain = Drain::new(&SMALL.open(RamClock));
    report_stack("drain_stack_bytes", || drain.write_to(&mut Discard).unwrap());
}

/// With each rare path: descriptions, an overflow flag, and a new run after a reset.
fn sample_stack() {
    let mut sampler = report_stack("sampler_setup_stack_bytes", || {
        let npu = EthosU::probe(ram_u55()).unwrap();
        let mut sampler = Sampler::new(npu, U55_EVENTS, SMALL.open(RamClock)).unwrap();
        sampler.start().unwrap();
        sampler
    });
    report_stack("ethosu_sample_stack_bytes", || {
        for (register, value) in [(0x1A0, 1), (0x18C, 1), (0x18C, 0), (0x180, 0)] {
            NPU.set(register, value);
            (0..100).for_each(|_| sampler.sample());
        }
    });
}

fn sample_bytes() {
    const SAMPLES: u32 = 1000;
    let recorder = OLDEST.open_with(RamClock, Options { keep: Keep::Oldest, ..Options::default() });
    let mut sampler =
        Sampler::new(EthosU::probe(ram_u55()).unwrap(), U55_EVENTS, recorder).unwrap();
    sampler.start().unwrap();
    for step in 1..SAMPLES - 1 {
        RamClock::set(step * 32_000);
        for register in [0x004, 0x018, 0x1A0, 0x300, 0x304, 0x308, 0x30C] {
            NPU.set(register, step * (register as u32 + 4000));
        }
        sampler.sample();
    }
    sampler.stop().unwrap();
    assert_eq!(recorder.samples(), SAMPLES);
    let bytes = Drain::new(&recorder).write_to(&mut Discard).unwrap();
    println!("ethosu_sample_bytes {:.2}", bytes as f64 / f64::from(SAMPLES));
}
