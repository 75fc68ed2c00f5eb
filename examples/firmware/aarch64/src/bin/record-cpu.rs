//! Samples the core's PMU and a simulated CCI into one ring, for `pmu monitor gdb`:
//! `cargo xtask qemu record`.
#![no_std]
#![no_main]

use core::cell::RefCell;
use core::num::NonZeroU32;

use aarch64_firmware::{every, probe_pmu, spin};
use aarch64_rt::entry;
use armv8_pmu::events::INST_RETIRED;
use armv8_pmu::{Clock, Counter, GenericTimer, PmuV3, SystemRegister, ThisCore};
use cci_pmu::events::SI_RRQ_HS_ANY;
use cci_pmu::{Cci, Model, Slave, Timing};
use critical_section::Mutex;
use pmu_mock::{Bus, Cci400, Cci400Model};
use pmu_profile::{Options, Sampler, ring};
use semihosting::println;

const READS: cci_pmu::Event = SI_RRQ_HS_ANY.on(Slave::S3);
/// Far faster than a real interconnect, so that its counters wrap within the run.
const INTERCONNECT_HZ: NonZeroU32 = NonZeroU32::new(4_000_000_000).unwrap();

ring!(static RING: 32768 words);

struct Samplers {
    cpu: Sampler<PmuV3<ThisCore>, GenericTimer, 1>,
    cci: Sampler<Cci<Bus<'static, Cci400>, GenericTimer>, GenericTimer, 1>,
}

static CCI: Cci400Model = Cci400Model::r1();
static SAMPLERS: Mutex<RefCell<Option<Samplers>>> = Mutex::new(RefCell::new(None));

fn tick() {
    critical_section::with(|section| {
        if let Some(samplers) = SAMPLERS.borrow_ref_mut(section).as_mut() {
            samplers.cpu.sample();
            samplers.cci.sample();
        }
    });
}

entry!(main);
fn main(_: u64, _: u64, _: u64, _: u64) -> ! {
    aarch64_firmware::init();
    let clock = GenericTimer::new().unwrap();
    let recorder = RING.open_with(clock, Options { simulated: true, ..Options::default() });
    let mut cpu = probe_pmu();
    cpu.set_start_value(u32::MAX - 500_000_000);
    let timing = Timing { clock, max_interconnect_hz: INTERCONNECT_HZ };
    let cci = Cci::new(CCI.bus(), Model::Cci400R1, timing).unwrap();
    let mut samplers = Samplers {
        cpu: Sampler::new(cpu, [INST_RETIRED], recorder).unwrap(),
        cci: Sampler::new(cci, [READS], recorder).unwrap(),
    };
    samplers.cpu.start().unwrap();
    samplers.cci.start().unwrap();
    critical_section::with(|section| SAMPLERS.replace(section, Some(samplers)));
    every(u64::from(clock.hz().get() / 1000), tick);

    for _ in 0..1200 {
        spin::<500_000>();
        CCI.occur(READS, 3_900_001);
    }
    let mut samplers = critical_section::with(|section| SAMPLERS.take(section)).unwrap();
    samplers.cpu.stop().unwrap();
    samplers.cci.stop().unwrap();

    // The counter has wrapped once, so where it started and ended give the truth.
    let ended_at = probe_pmu().read_register(SystemRegister::Count(Counter::FIRST)).unwrap();
    assert!(ended_at < 1 << 31);
    println!("total 0 {} {INST_RETIRED}", ended_at + 500_000_001);
    println!("total 0 {} {READS}", CCI.truth(READS).unwrap());
    println!("samples 0 {}", recorder.samples());
    println!("done");
    loop {
        core::hint::spin_loop();
    }
}
