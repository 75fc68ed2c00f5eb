//! The three models on one clock, and the firmware that profiles them.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use armv8_pmu::PmuV3;
use cci_pmu::{Cci, Timing};
use ethosu_pmu::EthosU;
use pmu_capture::{Drain, Options, Ring};
use pmu_mock::{Bus, Cci400Model, EthosUModel, PmuV3Model};
use pmu_profile::{Regions, Sampler, Tap};
use pmu_traits::{Clock, Counters, PmuEvent, Shared};

use super::firmware::Profiler;
use super::load::{self, CCI_EVENTS, CPU_EVENTS, Load, NPU_EVENTS};
use super::network;

/// The outermost region.
pub const FRAME: &str = "demo frame";

/// Every device, and the clock, runs at this rate.
const HZ: NonZeroU32 = NonZeroU32::new(500_000_000).unwrap();
const MICROSECOND: u64 = HZ.get() as u64 / 1_000_000;
const FRAMES: usize = 18;
const FRAME_PERIOD: u64 = 6_500 * MICROSECOND;
const NPU_PERIOD: NonZeroU32 = NonZeroU32::new(20 * MICROSECOND as u32).unwrap();
const SYSTEM_PERIOD: u64 = 50 * MICROSECOND;
const STREAM_ADDRESS: u64 = 0x7000_0400;

type Cpu = PmuV3<Bus<'static, pmu_mock::PmuV3>>;
type CpuRegions = Regions<Shared<Cpu, 5>, 5, 16, 8, Time>;

#[derive(Clone, Copy)]
struct Time(&'static AtomicU64);

impl Clock for Time {
    fn now(&mut self) -> u64 {
        self.0.load(Relaxed)
    }

    fn hz(&self) -> NonZeroU32 {
        HZ
    }
}

/// What firmware would keep in a `static`.
fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

struct Board {
    time: Time,
    models: (&'static PmuV3Model, &'static Cci400Model, &'static EthosUModel),
    cpu: Sampler<Tap<'static, Cpu, 5>, Time, 5>,
    cci: Sampler<Cci<Bus<'static, pmu_mock::Cci400>, Time>, Time, 4>,
    npu: Sampler<EthosU<Bus<'static, pmu_mock::EthosU>>, Time, 4>,
    regions: &'static CpuRegions,
    profiler: Profiler,
    /// When the two timers fire next.
    system_timer: u64,
    npu_timer: Option<u64>,
    noise: fastrand::Rng,
}

/// Runs the workload, and gives its capture.
pub fn record() -> Result<Vec<u8>> {
    let time = Time(forever(AtomicU64::new(0)));
    let options = Options { simulated: true, ..Options::default() };
    let recorder = forever(Ring::<16384>::new()).open_with(time, options);
    let models =
        (forever(PmuV3Model::v3()), forever(Cci400Model::r1()), forever(EthosUModel::u55()));

    let shared = forever(Shared::new());
    shared.start(Counters::new(PmuV3::probe(models.0.bus())?, CPU_EVENTS)?)?;
    let regions = forever(CpuRegions::new());
    regions.count(shared);
    regions.switch_to(1);
    regions.record_spans(recorder);
    let timing = Timing { clock: time, max_interconnect_hz: HZ };
    let cci = Cci::new(models.1.bus(), cci_pmu::Model::Cci400R1, timing)?;
    let npu = EthosU::probe(models.2.bus())?;
    let mut board = Board {
        time,
        models,
        cpu: Sampler::new(Tap::new(shared)?, CPU_EVENTS, recorder)?,
        cci: Sampler::new(cci, CCI_EVENTS, recorder)?,
        npu: Sampler::new(npu, pmu_metrics::layers::U55_U65[0], recorder)?,
        regions,
        profiler: Profiler::start(&recorder, HZ.get(), SYSTEM_PERIOD as u32)?,
        system_timer: SYSTEM_PERIOD,
        npu_timer: None,
        noise: fastrand::Rng::with_seed(1),
    };

    let (mut drain, mut capture) = (Drain::new(&recorder), Vec::new());
    board.cpu.start()?;
    board.cci.start()?;
    for frame in 0..FRAMES {
        board.frame(frame)?;
        let deadline = (frame as u64 + 1) * FRAME_PERIOD;
        board.spend(deadline.saturating_sub(time.0.load(Relaxed)), load::WAIT);
        drain.write_to(&mut capture)?;
    }
    board.cpu.stop()?;
    board.cci.stop()?;
    board.profiler.stop();
    drain.write_to(&mut capture)?;
    Ok(capture)
}

impl Board {
    fn frame(&mut self, number: usize) -> Result<()> {
        let regions = self.regions;
        let _frame = regions.enter(FRAME);
        self.step("camera", 900, load::CAMERA);
        regions.measure("preprocess", || {
            self.step("resize", 950, load::RESIZE);
            self.step("quantise", 420, load::QUANTISE);
        });
        regions.measure("inference", || self.infer(number))?;
        let candidates = self.noise.u64(250..700);
        self.step("postprocess", candidates, load::RANK);
        Ok(())
    }

    fn step(&mut self, region: &'static str, microseconds: u64, load: Load) {
        let _region = self.regions.enter(region);
        let cycles = self.vary(microseconds * MICROSECOND, 0.04);
        self.spend(cycles, load);
    }

    fn infer(&mut self, number: usize) -> Result<()> {
        let identity = self.npu.pmu().identity();
        self.npu.set_events(pmu_metrics::layers::group(identity, number))?;
        let delay = self.npu.begin_inference(NPU_PERIOD)?;
        self.npu_timer = Some(self.time.0.load(Relaxed) + u64::from(delay));
        self.spend(12 * MICROSECOND, load::DRIVER);

        let model = self.models.2;
        model.start_inference(STREAM_ADDRESS, network::STREAM_BYTES, u64::MAX);
        for (offset, layer, cycles) in network::operations() {
            model.set_qread(offset);
            let cycles = self.vary(cycles, 0.015);
            self.spend(cycles, Load::of_layer(layer.character));
        }
        model.finish_inference();

        self.spend(6 * MICROSECOND, load::DRIVER);
        self.npu_timer = None;
        Ok(self.npu.end_inference()?)
    }

    /// Lets `cycles` pass on every model, with the timers' interrupts in between.
    fn spend(&mut self, cycles: u64, load: Load) {
        let end = self.time.0.load(Relaxed) + cycles;
        while self.time.0.load(Relaxed) < end {
            let next = end.min(self.system_timer).min(self.npu_timer.unwrap_or(end));
            let cycles = next - self.time.0.swap(next, Relaxed);
            self.models.0.run(cycles, &self.amounts(CPU_EVENTS, load.cpu, cycles));
            self.models.1.run(cycles, &self.amounts(CCI_EVENTS, load.cci, cycles));
            self.models.2.run(cycles, &self.amounts(NPU_EVENTS, load.npu, cycles));
            if self.npu_timer == Some(next) {
                self.npu.sample();
                self.npu_timer = Some(next + u64::from(NPU_PERIOD.get()));
            }
            if self.system_timer == next {
                self.cpu.sample();
                self.cci.sample();
                self.profiler.hit(load.calls);
                self.system_timer += SYSTEM_PERIOD;
            }
        }
    }

    fn amounts<E: PmuEvent, const N: usize>(
        &mut self,
        events: [E; N],
        rates: [f64; N],
        cycles: u64,
    ) -> [(E, u64); N] {
        std::array::from_fn(|at| (events[at], self.vary((rates[at] * cycles as f64) as u64, 0.08)))
    }

    /// `amount`, give or take the share `spread`.
    fn vary(&mut self, amount: u64, spread: f64) -> u64 {
        (amount as f64 * (1.0 + spread * (2.0 * self.noise.f64() - 1.0))).round() as u64
    }
}
