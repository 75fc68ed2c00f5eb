//! Samples a simulated NPU from SysTick, for `pmu monitor gdb`: `cargo xtask qemu record`.
//!
//! A second NPU goes into a ring that is far too small, to show that losses are counted.
#![no_std]
#![no_main]

use core::cell::RefCell;

use cortex_m_firmware::{SystemCounter, count_tick, start_ticking, ticks};
use critical_section::Mutex;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN, NPU_ACTIVE};
use ethosu_pmu::{EthosU, Event};
use pmu_mock::{Bus, EthosUModel};
use pmu_profile::{Options, Sampler, ring};
use semihosting::println;

const EVENTS: [Event; 3] = [NPU_ACTIVE, AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN];
const LAST_TICK: u64 = 1500;

ring!(static AMPLE: 16384 words);
ring!(static TINY: 128 words);

type NpuSampler = Sampler<EthosU<Bus<'static, pmu_mock::EthosU>>, SystemCounter, 3>;

static NPUS: [EthosUModel; 2] = [EthosUModel::u55(), EthosUModel::u55()];
static SAMPLERS: Mutex<RefCell<Option<[NpuSampler; 2]>>> = Mutex::new(RefCell::new(None));

#[cortex_m_rt::exception]
fn SysTick() {
    count_tick();
    critical_section::with(|section| {
        SAMPLERS.borrow_ref_mut(section).iter_mut().flatten().for_each(Sampler::sample);
    });
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let options = |core| Options { core, simulated: true, ..Options::default() };
    let clock = SystemCounter::start();
    let recorders = [AMPLE.open_with(clock, options(0)), TINY.open_with(clock, options(1))];
    let samplers = [0, 1].map(|index| {
        let npu = EthosU::probe(NPUS[index].bus()).unwrap();
        let mut sampler = Sampler::new(npu, EVENTS, recorders[index]).unwrap();
        sampler.start().unwrap();
        sampler
    });
    critical_section::with(|section| SAMPLERS.replace(section, Some(samplers)));
    start_ticking();

    // The model runs far faster than an NPU, so that each counter wraps.
    while ticks() < LAST_TICK {
        let traffic = [(EVENTS[1], 7_000_000 + ticks()), (EVENTS[2], 3_500_001)];
        NPUS.iter().for_each(|npu| npu.infer(9_000_000, &traffic));
        cortex_m::asm::wfi();
    }
    for mut sampler in critical_section::with(|section| SAMPLERS.take(section)).unwrap() {
        sampler.stop().unwrap();
    }

    for event in EVENTS {
        println!("total 0 {} {event}", NPUS[0].truth(event).unwrap());
    }
    println!("samples 0 {}", recorders[0].samples());
    println!("overflowing 1 {}", recorders[1].samples());
    println!("done");
    loop {
        cortex_m::asm::wfi();
    }
}
