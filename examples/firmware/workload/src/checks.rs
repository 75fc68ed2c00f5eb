//! What must hold on any CPU's PMU under QEMU. With `-icount shift=0`, it counts instructions
//! exactly, and one cycle for each.

use pmu_traits::Count::Exact;
use pmu_traits::{Count, Counters, Placement, PmuCounters, PmuResult};
use semihosting::println;

use crate::spin;

/// The count of `event` in a loop of 2002 instructions, after calibration.
pub fn count_in_loop<P: PmuCounters>(pmu: &mut P, event: P::Event) -> PmuResult<Count, P> {
    let mut counters = pmu.count([event])?;
    counters.calibrate()?;
    Ok(counters.measure(spin::<1000>)?.1[event])
}

/// Counts `cycles`, and `instructions` on six counters.
pub fn calibrated_counts_are_exact<P: PmuCounters>(
    pmu: &mut P,
    cycles: P::Event,
    instructions: P::Event,
) -> PmuResult<(), P> {
    let mut events = [instructions; 7];
    events[0] = cycles;
    let mut counters = Counters::<_, 7>::placed(pmu, &events, Placement::Separate)?;
    counters.calibrate()?;
    assert_eq!(counters.measure(|| ())?.1.to_array(), [Exact(0); 7]);
    assert_eq!(counters.measure(spin::<1000>)?.1.to_array(), [Exact(2002); 7]);
    println!("ok: an empty region reads 0 and 2002 instructions read 2002, on 7 counters");
    Ok(())
}
