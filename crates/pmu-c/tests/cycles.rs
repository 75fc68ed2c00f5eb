//! Regions on the DWT, through the C API.
#![allow(unsafe_code)]

mod support;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pmu_c::Status::PmuOk;
use pmu_c::*;
use support::*;

const CORE_HZ: u32 = 400_000_000;

static MILLISECONDS: AtomicU64 = AtomicU64::new(0);

extern "C" fn milliseconds() -> u64 {
    MILLISECONDS.load(Relaxed)
}

#[test]
fn ticks_keep_a_region_exact_across_wraps() {
    pmu_model_replace_cpu();
    // SAFETY: the CPU is a model, and the configuration is valid.
    unsafe {
        assert_eq!(
            pmu_init(&Config { clock: Some(milliseconds), clock_hz: 1000, ..CONFIG }),
            PmuOk
        );
        assert_eq!(pmu_regions_count_cycles(CORE_HZ), PmuOk);
    }
    let half_a_minute = |name: &'static std::ffi::CStr, tick: fn()| {
        let mut region = RegionHandle::default();
        // SAFETY: both are valid.
        assert_eq!(unsafe { pmu_region_begin(&mut region, name.as_ptr()) }, PmuOk);
        for _ in 0..30 {
            pmu_model_cpu_run(CORE_HZ.into(), 0);
            MILLISECONDS.fetch_add(1000, Relaxed);
            tick();
        }
        assert_eq!(pmu_region_end(&mut region), PmuOk);
        region_total(name, c"CPU_CYCLES").unwrap()
    };
    let polled = half_a_minute(c"polled", || pmu_sample());
    assert_eq!(polled.kind, CountKind::PmuExact);
    // Each reading lets a cycle or two pass on the model.
    assert!((0..200).contains(&(polled.value - 30 * u64::from(CORE_HZ))), "{polled:?}");
    assert_eq!(half_a_minute(c"unpolled", || ()).kind, CountKind::PmuAtLeast);
}
