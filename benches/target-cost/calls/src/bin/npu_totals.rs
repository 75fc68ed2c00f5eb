//! The hooks of Arm's driver, keeping totals and recording nothing.
#![no_std]
#![no_main]

use calls::{Global, NPU_EVENTS, OnU55, npu_bus, start_stream, times, trace, work};
use ethosu_pmu::{Count, Counters, Counts, EthosU, Event};

static COUNTERS: Global<Counters<OnU55, 5>> = Global::new();
static TOTALS: Global<Counts<Event, 5>> = Global::new();

calls::image!(|| {
    COUNTERS.set(Counters::new(EthosU::probe_beside_driver(npu_bus()).ok()?, NPU_EVENTS).ok()?);
    TOTALS.set(Counts::new(NPU_EVENTS.map(|event| (event, Count::Exact(0)))));
    for stream in times(20) {
        start_stream();
        let key = if stream == 0 { c"first_begin" } else { c"hooks.begin" };
        trace(key, || _ = COUNTERS.with(Counters::begin));
        work();
        trace(c"hooks.end", || {
            if let Ok(counts) = COUNTERS.with(Counters::end) {
                TOTALS.with(|totals| *totals += counts);
            }
        });
    }
    matches!(TOTALS.with(|totals| totals.to_array()[1]), Count::Exact(20_000..21_000)).then_some(())
});
