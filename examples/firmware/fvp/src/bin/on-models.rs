//! What the FVP images do, on simulated NPUs and CCIs: `cargo xtask qemu fvp`.
#![no_std]
#![no_main]

use core::num::NonZeroU32;

use cci_pmu::events::{SI_RRQ_HS_ANY, cci5xx};
use cci_pmu::{Cci, Cci5xx, Slave, Timing};
use ethosu_pmu::{EthosU, FnClock, RegisterAccess, Summary};
use fvp::dma::command::*;
use fvp::dma::register::*;
use fvp::{Failure, finish, interconnect, npu};
use pmu_mock::{BusError, Cci5xxModel, Cci400Config, Cci400Model, CciSecurity, EthosUModel};
use pmu_profile::{Options, Recorder, ring};
use workload::Saved;

ring!(static SIMULATED: 16384 words);

static NPUS: [EthosUModel; 3] = [EthosUModel::u55(), EthosUModel::u65(), EthosUModel::u85()];

/// The model has registers and no DMA engine, so this carries out the stream when it is started.
struct WithDma(&'static EthosUModel);

impl RegisterAccess for WithDma {
    type Error = BusError;

    fn read(&mut self, offset: usize) -> Result<u32, BusError> {
        if offset == STATUS {
            self.0.advance(50);
        }
        self.0.bus().read(offset)
    }

    fn write(&mut self, offset: usize, value: u32) -> Result<(), BusError> {
        if offset != CMD || value & CMD_RUN == 0 {
            return self.0.bus().write(offset, value);
        }
        let (stream, length) = (self.0.peek(QBASE), self.0.peek(QSIZE));
        let bytes = self.carry_out(stream, length);
        let identity = EthosU::probe(self.0.bus()).unwrap().identity();
        let beats = |bytes: u32| u64::from(bytes).div_ceil(identity.product().beat_bytes());
        let &[_, _, reads, writes, ..] = Summary::events(identity) else { unreachable!() };
        self.0.start_inference(stream.into(), length, 1000);
        self.0.run(200, &[(reads, beats(length) + beats(bytes)), (writes, beats(bytes))]);
        Ok(())
    }
}

impl WithDma {
    /// Returns how many bytes it copied.
    fn carry_out(&self, stream: u32, length: u32) -> u32 {
        let pointer =
            |address: u32| core::ptr::with_exposed_provenance_mut::<u32>(address as usize);
        // SAFETY: like an NPU, it trusts the addresses that it is given.
        let mut words =
            (stream..stream + length).step_by(4).map(|at| unsafe { pointer(at).read_volatile() });
        let region = |word: u32| self.0.peek(BASEP + 8 * (word >> 16) as usize);
        let (mut source, mut target, mut bytes, mut copied) = (0, 0, 0, 0);
        loop {
            let word = words.next().expect("the stream ends with a stop");
            match word & 0xFFFF {
                DMA_SOURCE_REGION => source = region(word),
                DMA_TARGET_REGION => target = region(word),
                DMA_SOURCE => source += words.next().unwrap(),
                DMA_TARGET => target += words.next().unwrap(),
                DMA_LENGTH => bytes = words.next().unwrap(),
                DMA_START => {
                    // SAFETY: as above.
                    unsafe { pointer(source).copy_to(pointer(target), bytes as usize / 4) };
                    copied += bytes;
                }
                STOP => return copied,
                _ => panic!("unknown command {word:#010x}"),
            }
        }
    }
}

fn measure(recorder: Recorder<impl ethosu_pmu::Clock + Copy>) -> Result<(), Failure<BusError>> {
    NPUS.iter().try_for_each(|model| npu::measure(|| WithDma(model), recorder))?;

    let config = Cci400Config { security: CciSecurity::Secure, ..Cci400Config::R1 };
    let (model, event) = (Cci400Model::new(config), SI_RRQ_HS_ANY.on(Slave::S3));
    let timing = Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
    let cci = Cci::probe_secure(model.bus(), timing)?;
    interconnect::measure(cci, event, recorder, || model.occur(event, 400))?;

    let model = Cci5xxModel::cci550(CciSecurity::Secure);
    let event = cci5xx::SI_RRQ_HS_ARVALID.on(Slave::S5);
    let timing = Timing { clock: model.clock(), max_interconnect_hz: model.interconnect_hz() };
    let cci = Cci5xx::probe_secure(model.bus(), timing)?;
    interconnect::measure(cci, event, recorder, || model.occur(event, 550))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let cycles = || NPUS.iter().map(|model| model.cycles() as u64).sum();
    let clock = FnClock::new(NonZeroU32::new(500_000_000).unwrap(), cycles);
    let recorder = SIMULATED.open_with(clock, Options { simulated: true, ..Options::default() });
    let mut saved = Saved::create(c"on-models.pmu", &recorder);
    let outcome = measure(recorder);
    saved.catch_up();
    finish(outcome)
}
