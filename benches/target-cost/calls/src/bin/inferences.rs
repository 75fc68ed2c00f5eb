//! The hooks of Arm's driver and the tick, recorded.
#![no_std]
#![no_main]

use calls::{NPU_EVENTS, OnU55, clock, npu_bus, start_stream, times, trace, trace_each, work};
use ethosu_pmu::{Count, EthosU};
use pmu_profile::{Inferences, ring};

static INFERENCES: Inferences<OnU55, 5> = Inferences::new();
ring!(static RING: 4096 words);

calls::image!(|| {
    let begin = || _ = INFERENCES.begin();
    let npu = EthosU::probe_beside_driver(npu_bus()).ok()?;
    INFERENCES.start(npu, &NPU_EVENTS, RING.open(clock())).ok()?;
    trace(c"first_begin", begin);
    for _ in times(20) {
        work();
        trace(c"hooks.end", || _ = INFERENCES.end());
        start_stream();
        trace(c"hooks.begin", begin);
    }
    let active = INFERENCES.totals().ok()?.counts.to_array()[1];
    trace_each(c"tick", 1000, || INFERENCES.sample());
    matches!(active, Count::Exact(20_000..21_000)).then_some(())
});
