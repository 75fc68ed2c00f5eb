//! Regions of cycles, in a ring and in no table.
#![no_std]
#![no_main]

use pmu_profile::{Drain, Tracer, ring};

static TRACER: Tracer<calls::OnDwt, 1> = Tracer::new();
ring!(static RING: 4096 words);

calls::image!(|| {
    let empty = || drop(TRACER.enter("empty"));
    let recorder = RING.open(calls::clock());
    TRACER.start(calls::dwt()?, recorder).ok()?;
    calls::trace_each(c"first_region", 1, empty);
    calls::trace_each(c"region", 300, empty);
    let mut bytes = [0; 8192];
    // A span of cycles has five words.
    (Drain::new(&recorder).write_to(&mut &mut bytes[..]).ok()? > 300 * 20).then_some(())
});
