//! Records a CCI's counter round some work.

use cci_pmu::{Clock, Event, Interconnect, PmuCounters, RegisterAccess, Series};
use pmu_profile::{Recorder, Sampler};
use semihosting::println;

use crate::Failure;

/// Prints and records `event`. Arm does not say whether an FVP's CCI counts, so no value fails.
pub fn measure<B: RegisterAccess, C: Clock, S: Series>(
    mut cci: Interconnect<B, C, S>,
    event: Event,
    recorder: Recorder<impl Clock>,
    work: impl Fn(),
) -> Result<(), Failure<B::Error>> {
    let device = cci.capabilities().device;
    let ((), counts) = cci.count([event])?.measure(&work)?;
    println!("{device}:\n{counts}");
    let mut sampler = Sampler::new(cci, [event], recorder)?;
    sampler.start()?;
    work();
    Ok(sampler.stop()?)
}
