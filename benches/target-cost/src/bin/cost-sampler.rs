//! What a sample costs on the Cortex-M55. Each line of output is a key and a figure.
#![no_std]
#![no_main]

use core::convert::Infallible;

use ethosu_pmu::{EthosU, Mmio, Summary};
use pmu_profile::{Drain, Inferences, Keep, Options, Sampler, ring};
use semihosting::println;
use target_cost::cortex_m::{NPU, ram_u55, ram_u85, report, start_timing};
use target_cost::{CALLS, RamClock, U55_EVENTS, U85_EVENTS};

// The timed loop fills more than the TCM holds, so this one lies in the board's SRAM.
ring!(#[unsafe(link_section = ".sram")] static LARGE: 524288 words);
ring!(static OLDEST: 16384 words);
ring!(static SMALL: 256 words);

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    sample_cost();
    inference_sample_cost();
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
    assert!(stored > 40 * CALLS as usize, "only {stored} bytes were stored");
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

/// With the lock that an interrupt needs to reach a `static`, and set up as the C API's default.
fn inference_sample_cost() {
    ring!(static USUAL: 4096 words);
    static INFERENCES: Inferences<EthosU<Mmio>, { Summary::EVENTS }, RamClock> = Inferences::new();
    #[inline(never)]
    fn tick() {
        INFERENCES.sample();
    }
    let (npu, recorder) = (EthosU::probe_beside_driver(ram_u55()).unwrap(), USUAL.open(RamClock));
    let events = Summary::events(npu.identity());
    INFERENCES.start(npu, events, recorder).unwrap();
    INFERENCES.begin().unwrap();
    NPU.set(0x1A0, 1);
    report("inference_sample_instructions", tick);
    assert_eq!(recorder.samples(), CALLS + 1);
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

struct Discard;

impl embedded_io::ErrorType for Discard {
    type Error = Infallible;
}

impl embedded_io::Write for Discard {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
