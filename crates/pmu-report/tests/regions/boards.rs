//! The models that programs run on, each with its driver.

use std::num::NonZeroU32;

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::cortex_m::{Dwt, Pmu};
use ethosu_pmu::EthosU;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as BEATS, CYCLE};
use pmu_mock::{Bus, CortexM, CortexMModel, Device, EthosUModel, Model, ModelClock};
use pmu_profile::{Keep, Options, Recorder, Ring};
use pmu_traits::{Counter, Counters, PmuCounters};

/// The rate of every model, at which a cycle is a nanosecond.
const HZ: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

/// A model, and `N` events to count on it. The first is cycles, and work causes the last.
pub trait Board<const N: usize>: 'static {
    type Device: Device;
    type Pmu: PmuCounters<Event: Send, Value: Send + 'static> + Send + 'static;
    const EVENTS: [<Self::Pmu as PmuCounters>::Event; N];

    fn model() -> Model<Self::Device>;
    fn counters(model: &'static Model<Self::Device>) -> Counters<Self::Pmu, N>;
    /// The values of the 32-bit counters in use.
    fn words(model: &Model<Self::Device>) -> Vec<u64>;
}

pub struct U55;

impl Board<2> for U55 {
    type Device = pmu_mock::EthosU;
    type Pmu = EthosU<Bus<'static, pmu_mock::EthosU>>;
    const EVENTS: [ethosu_pmu::Event; 2] = [CYCLE, BEATS];

    fn model() -> EthosUModel {
        EthosUModel::u55()
    }

    fn counters(model: &'static EthosUModel) -> Counters<Self::Pmu, 2> {
        Counters::new(EthosU::probe(model.bus()).unwrap(), Self::EVENTS).unwrap()
    }

    fn words(model: &EthosUModel) -> Vec<u64> {
        vec![model.counter(event_counter(0))]
    }
}

pub struct M55;

impl Board<2> for M55 {
    type Device = CortexM;
    type Pmu = Pmu<Bus<'static, CortexM>, ModelClock<'static, CortexM>>;
    const EVENTS: [armv8_pmu::cortex_m::Event; 2] = [CPU_CYCLES, INST_RETIRED];

    fn model() -> CortexMModel {
        CortexMModel::m55()
    }

    fn counters(model: &'static CortexMModel) -> Counters<Self::Pmu, 2> {
        Counters::new(Pmu::probe(model.bus(), timing(model)).unwrap(), Self::EVENTS).unwrap()
    }

    fn words(model: &CortexMModel) -> Vec<u64> {
        let chained = model.counter(event_counter(1)) << 16 | model.counter(event_counter(0));
        vec![model.counter(Counter::CYCLES), chained]
    }
}

/// A core that has only the DWT, and a clock of this rate.
pub struct OnlyDwt<const CLOCK_HZ: u32>;

pub type M33 = OnlyDwt<SLOW_HZ>;
/// Its clock has the rate of a [`ring`]'s, which then stands in for it.
pub type M33WithRingsClock = OnlyDwt<{ HZ.get() }>;

const SLOW_HZ: u32 = 32_000_000;

impl<const CLOCK_HZ: u32> Board<1> for OnlyDwt<CLOCK_HZ> {
    type Device = CortexM;
    type Pmu = Dwt<Bus<'static, CortexM>, ModelClock<'static, CortexM>>;
    const EVENTS: [armv8_pmu::cortex_m::Event; 1] = [CPU_CYCLES];

    fn model() -> CortexMModel {
        CortexMModel::m33()
    }

    fn counters(model: &'static CortexMModel) -> Counters<Self::Pmu, 1> {
        let clock = model.clock_at(HZ, NonZeroU32::new(CLOCK_HZ).unwrap());
        let dwt = Dwt::probe(model.bus(), Timing { clock, max_core_hz: HZ }).unwrap();
        Counters::new(dwt, Self::EVENTS).unwrap()
    }

    fn words(model: &CortexMModel) -> Vec<u64> {
        vec![model.counter(Counter::CYCLES)]
    }
}

fn event_counter(index: usize) -> Counter {
    Counter::event(index).unwrap()
}

pub fn timing(model: &CortexMModel) -> Timing<ModelClock<'_, CortexM>> {
    Timing { clock: model.clock_at(HZ, NonZeroU32::new(SLOW_HZ).unwrap()), max_core_hz: HZ }
}

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// A new ring, whose times are the model's cycles.
pub fn ring<const WORDS: usize, D: Device>(
    model: &'static Model<D>,
    keep: Keep,
) -> Recorder<ModelClock<'static, D>> {
    let options = Options { keep, ..Options::default() };
    leak(Ring::<WORDS>::new()).open_with(model.clock_at(HZ, HZ), options)
}
