//! The same three calls on an NPU, an interconnect and a CPU, all simulated.

use std::error::Error;

use armv8_pmu::PmuV3;
use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED, L1D_CACHE_REFILL};
use cci_pmu::events::{CYCLES, SI_RRQ_HS_ANY, SI_WRQ_HS_ANY};
use cci_pmu::{Cci, Model, Slave, Timing};
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED, AXI1_RD_DATA_BEAT_RECEIVED, NPU_ACTIVE};
use ethosu_pmu::{EthosU, PmuCounters, Summary};
use pmu_mock::{Action, Cci400Model, EthosUModel, PmuV3Model};

fn main() -> Result<(), Box<dyn Error>> {
    println!("Every figure here is simulated.");
    npu()?;
    interconnect()?;
    cpu()
}

fn npu() -> Result<(), Box<dyn Error>> {
    let model = EthosUModel::u55();
    let mut npu = EthosU::probe(model.bus())?;
    let identity = npu.identity();

    let ((), counts) = npu.count_summary()?.measure(|| {
        model.advance(1_200);
        model.infer(
            90_000,
            &[(AXI0_RD_DATA_BEAT_RECEIVED, 21_000), (AXI1_RD_DATA_BEAT_RECEIVED, 6_500)],
        );
    })?;
    println!("\n{identity}, one inference:\n{}", Summary::new(identity, &counts));

    let mut counters = npu.count([NPU_ACTIVE])?;
    let ((), counts) = counters.measure(|| model.occur(NPU_ACTIVE, 10_000_000_000))?;
    println!("\nThe same NPU, when a counter wraps twice and nobody polls:\n{counts}");
    let ((), counts) = counters.measure(|| model.apply(Action::ResetAndEnable))?;
    println!("\nAnd when it is reset in mid-run:\n{counts}");
    Ok(())
}

fn interconnect() -> Result<(), Box<dyn Error>> {
    let model = Cci400Model::r1();
    let timing = Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
    let mut cci = Cci::new(model.bus(), Model::Cci400R1, timing)?;

    let (reads, writes) = (SI_RRQ_HS_ANY.on(Slave::S3), SI_WRQ_HS_ANY.on(Slave::S3));
    let mut counters = cci.count([CYCLES, reads, writes])?;
    let ((), counts) =
        counters.measure(|| model.run(50_000, &[(reads, 4_096), (writes, 1_024)]))?;
    println!("\nCCI-400:\n{counts}");
    Ok(())
}

fn cpu() -> Result<(), Box<dyn Error>> {
    let model = PmuV3Model::v3();
    let mut cpu = PmuV3::probe(model.bus())?;

    let mut counters = cpu.count([CPU_CYCLES, INST_RETIRED, L1D_CACHE_REFILL])?;
    let work = [(INST_RETIRED, 150_000), (L1D_CACHE_REFILL, 730)];
    let ((), counts) = counters.measure(|| model.run(100_000, &work))?;
    println!("\nPMUv3:\n{counts}");
    Ok(())
}
