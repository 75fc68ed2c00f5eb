//! Links only if no call here can panic, since the panic handler calls a function that does not
//! exist. It is never run. Formatting is left out: `core::fmt` has panics of its own.
#![no_std]
#![no_main]

use core::hint::black_box as any;
use core::num::NonZeroU32;

use armv8_pmu::cortex_m::{Dwt, Pmu};
use cci_pmu::{Cci, Cci5xx, Model};
use ethosu_pmu::{Counters, EthosU, FnClock, Mmio, PmuCounters, Shared};
use pmu_profile::{
    Drain, Histogram, Hits, Inferences, Multiplexer, Period, Profiler, Recorder, Regions, Sampler,
    Sink, Stacks, SysTick, ring,
};
use {cortex_m as _, ethosu_pmu::traits::PmuEvent};

ring!(static RING: 1024 words);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn target_code_can_panic() -> !;
    }
    target_code_can_panic()
}

fn bus() -> Mmio {
    // SAFETY: the image is never run.
    unsafe { Mmio::new(any(0)) }
}

fn clock() -> FnClock {
    FnClock::new(any(NonZeroU32::MIN), any(|| 0))
}

fn events<E: PmuEvent>() -> [E; 4] {
    any([0; 4]).map(E::from_code)
}

fn count<P: PmuCounters>(mut pmu: P, recorder: Recorder<FnClock>) -> Option<()> {
    any(pmu.self_test().is_ok());
    let mut counters = pmu.count(events()).ok()?;
    counters.calibrate().ok()?;
    any(counters.measure(|| ()).ok()?);
    counters.begin().ok()?;
    counters.poll().ok()?;
    any(counters.end().ok()?);
    drop(counters);

    let mut multiplexer = Multiplexer::new(&mut pmu, events(), clock()).ok()?;
    multiplexer.start().ok()?;
    multiplexer.rotate().ok()?;
    any(multiplexer.stop().ok()?);
    drop(multiplexer);

    let mut sampler = Sampler::new(pmu, events(), recorder).ok()?;
    any(sampler.begin_inference(any(NonZeroU32::MIN)).ok()?);
    sampler.sample();
    sampler.end_inference().ok()
}

fn count_regions(recorder: Recorder<FnClock>) -> Option<()> {
    static PMU: Shared<EthosU<Mmio>, 4> = Shared::new();
    static REGIONS: Regions<EthosU<Mmio>, 4> = Regions::new(&PMU);
    PMU.start(Counters::new(EthosU::probe(bus()).ok()?, events()).ok()?).ok()?;
    REGIONS.record_spans(recorder);
    REGIONS.switch_to(any(0));
    REGIONS.measure(any("region"), || REGIONS.interrupt(|| PMU.poll().is_ok()));
    any(REGIONS.get(any("region")));
    Some(())
}

fn count_inferences(recorder: Recorder<FnClock>) -> Option<()> {
    static INFERENCES: Inferences<EthosU<Mmio>, 4> = Inferences::new();
    INFERENCES.start(EthosU::probe_beside_driver(bus()).ok()?, &events(), recorder).ok()?;
    INFERENCES.begin().ok()?;
    INFERENCES.sample();
    INFERENCES.end().ok()?;
    any(INFERENCES.totals().ok()?);
    Some(())
}

fn profile(sink: impl Sink) -> Option<()> {
    let profiler = Profiler::new();
    profiler.start(SysTick::new(bus(), any(NonZeroU32::MIN)), any(Period::about(0)), sink).ok()?;
    profiler.hit(any(Default::default()));
    profiler.stop().ok().map(drop)
}

fn everything() -> Option<()> {
    static HISTOGRAM: Histogram<100> = Histogram::new();
    let recorder = RING.open_with(clock(), any(Default::default()));
    let hz = any(NonZeroU32::MIN);
    let cpu = || armv8_pmu::Timing { clock: clock(), max_core_hz: hz };
    let cci = || cci_pmu::Timing { clock: clock(), max_interconnect_hz: hz };
    count(EthosU::probe(bus()).ok()?, recorder)?;
    count(Pmu::probe(bus(), cpu()).ok()?, recorder)?;
    count(Dwt::probe(bus(), cpu()).ok()?, recorder)?;
    count(Cci::new(bus(), any(Model::Cci400R1), cci()).ok()?, recorder)?;
    count(Cci5xx::new(bus(), any(Model::Cci550), cci()).ok()?, recorder)?;
    count_regions(recorder)?;
    count_inferences(recorder)?;

    HISTOGRAM.set_map(any(&[])).ok()?;
    profile(&HISTOGRAM)?;
    HISTOGRAM.move_to(&mut Hits::new(&recorder).ok()?);
    // SAFETY: the image is never run.
    profile(Hits::with_stacks(&recorder, unsafe { Stacks::in_memory(any(0..0), any(0)) }).ok()?)?;
    Drain::new(&recorder).write_to(&mut Discard).ok().map(drop)
}

struct Discard;

impl embedded_io::ErrorType for Discard {
    type Error = embedded_io::ErrorKind;
}

impl embedded_io::Write for Discard {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        any(Ok(any(bytes).len()))
    }

    /// `embedded-io`'s own panics if a writer breaks its contract.
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Self::Error> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    loop {
        any(everything());
    }
}
