//! Measures a copy by the NPU, and then records some.

use core::num::NonZeroU32;

use ethosu_pmu::{Clock, EthosU, RegisterAccess, Summary};
use pmu_profile::{Recorder, Sampler};
use semihosting::println;

use crate::dma::{BYTES, Copier};
use crate::{Failure, expect};

/// The most that the NPU may read for its 40 bytes of commands, in whole bursts.
const FETCH_BYTES: u64 = 256;

/// Checks the beats of one copy, and records four more as inferences. `bus` gives the NPU's
/// registers, once for what runs it and once for what measures it.
pub fn measure<B: RegisterAccess>(
    bus: impl Fn() -> B,
    recorder: Recorder<impl Clock>,
) -> Result<(), Failure<B::Error>> {
    let mut npu = EthosU::probe(bus())?;
    let identity = npu.identity();
    let product = identity.product();
    let mut copier = Copier::new(bus(), product)?;

    let (copied, counts) = npu.count_summary()?.measure(|| copier.copy(|| ()))?;
    copied?;
    let summary = Summary::new(identity, &counts);
    println!("{} copies {BYTES} bytes:\n{summary}", product.name());
    let beats = u64::from(BYTES) / product.beat_bytes();
    expect("write beats", summary.axi0_write.beats, beats, 0)?;
    expect("read beats", summary.axi0_read.beats, beats, FETCH_BYTES / product.beat_bytes())?;

    let &[_cycles, active, reads, writes, ..] = Summary::events(identity) else { unreachable!() };
    let mut sampler = Sampler::new(npu, [active, reads, writes], recorder)?;
    for _ in 0..4 {
        // Polling takes the place of a timer, so there is none to arm.
        sampler.begin_inference(NonZeroU32::MIN)?;
        copier.copy(|| sampler.sample())?;
        sampler.end_inference()?;
    }
    Ok(())
}
