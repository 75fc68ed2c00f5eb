//! The hooks of Arm's driver, keeping totals and recording nothing.
#![no_std]
#![no_main]

use calls::{NPU_EVENTS, npu_bus, start_stream, times, trace, work};
use ethosu_pmu::{Count, Counters, Counts, EthosU};

calls::image!(|| {
    let npu = EthosU::probe_beside_driver(npu_bus()).ok()?;
    let mut counters = Counters::new(npu, NPU_EVENTS).ok()?;
    let mut totals = Counts::new(NPU_EVENTS.map(|event| (event, Count::Exact(0))));
    for stream in times(21) {
        start_stream();
        trace(if stream == 0 { c"first_begin" } else { c"hooks.begin" }, || _ = counters.begin());
        work();
        trace(c"hooks.end", || {
            if let Ok(counts) = counters.end() {
                totals += counts;
            }
        });
    }
    matches!(totals.to_array()[1], Count::Exact(21_000..22_000)).then_some(())
});
