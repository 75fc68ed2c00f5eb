//! Each file in `bin/` is an image that uses the API as the docs show it, on the devices of
//! `../src/bin/rig.rs`. `cargo xtask bench calls` finds and traces them all.
//!
//! An image `NAME` gives `NAME_flash_bytes` and `NAME_ram_bytes`, and the figures of [`trace`]. To
//! show one and hold it to a budget, add its row to xtask/src/bench/budgets.rs.
#![no_std]

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_void};
use core::hint::black_box;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::ops::Range;

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::{Dwt, Pmu, events as cpu};
use cortex_m as _;
use ethosu_pmu::{Counters, EthosU, FnClock, Mmio, events as npu};

include!("interface.rs");

unsafe extern "C" {
    static mut RIG: Rig;
}

/// Makes `$body` the image's entry point. `None` fails the run.
#[macro_export]
macro_rules! image {
    ($body:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn run() -> bool {
            let body: fn() -> Option<()> = $body;
            body().is_some()
        }
    };
}

/// Traces one `call`. The calls under a key give `NAME_KEY_instructions`, which is their mean, and
/// `_worst_instructions`, `_masked_instructions`, `_inside_instructions`, `_bus_accesses` and
/// `_stack_bytes`. The keys `KEY.one` and `KEY.other` are also added up as `KEY`.
pub fn trace<F: FnMut()>(key: &CStr, mut call: F) {
    extern "C" fn invoke<F: FnMut()>(call: *mut c_void) {
        // SAFETY: the rig passes on the pointer below, while its closure lives.
        unsafe { (*call.cast::<F>())() }
    }
    // SAFETY: the rig fills `RIG` before the image starts, and changes only its time.
    (unsafe { RIG.trace })(key.as_ptr(), invoke::<F>, (&raw mut call).cast());
}

/// Gives the figure `NAME_KEY`.
#[inline]
pub fn report(key: &CStr, value: u32) {
    // SAFETY: as in `trace`.
    (unsafe { RIG.report })(key.as_ptr(), value);
}

/// Lets 1,000 cycles pass, with every event in each.
#[inline]
pub fn work() {
    // SAFETY: as in `trace`.
    (unsafe { RIG.work })();
}

/// Resets the NPU, as Arm's driver does before each command stream, and starts one.
#[inline]
pub fn start_stream() {
    // SAFETY: as in `trace`.
    (unsafe { RIG.start_stream })();
}

/// A range that the compiler does not unroll, which would add to the image's flash.
#[inline]
pub fn times(count: u32) -> Range<u32> {
    0..black_box(count)
}

/// Traces `count` calls, with [`work`] before each.
pub fn trace_each(key: &CStr, count: u32, call: impl FnMut() + Copy) {
    for _ in times(count) {
        work();
        trace(key, call);
    }
}

const HZ: NonZeroU32 = NonZeroU32::new(400_000_000).unwrap();

/// A clock that is a function, which reads a variable.
#[inline]
pub fn clock() -> FnClock {
    // SAFETY: the rig changes the time only while the image stands still.
    FnClock::new(HZ, || unsafe { (&raw const RIG.time).read_volatile() })
}

#[inline]
fn core() -> (Mmio, Timing<FnClock>) {
    // SAFETY: the rig plays each access there on a model.
    (unsafe { Mmio::new(CPU_BASE) }, Timing { clock: clock(), max_core_hz: HZ })
}

/// The registers of an Ethos-U55.
#[inline]
pub fn npu_bus() -> Mmio {
    // SAFETY: as in `core`.
    unsafe { Mmio::new(NPU_BASE) }
}

/// Cycles, and an event for each counter of the U55.
pub const NPU_EVENTS: [ethosu_pmu::Event; 5] = [
    npu::CYCLE,
    npu::NPU_ACTIVE,
    npu::AXI0_RD_DATA_BEAT_RECEIVED,
    npu::AXI0_WR_DATA_BEAT_WRITTEN,
    npu::AXI1_RD_DATA_BEAT_RECEIVED,
];

/// The DWT's driver.
pub type OnDwt = Dwt<Mmio, FnClock>;
/// The M55's.
pub type OnM55 = Pmu<Mmio, FnClock>;
/// The U55's.
pub type OnU55 = EthosU<Mmio>;

/// Cycles on the DWT.
#[inline]
pub fn dwt() -> Option<Counters<OnDwt, 1>> {
    let (bus, timing) = core();
    Counters::new(Dwt::probe(bus, timing).ok()?, [cpu::CPU_CYCLES]).ok()
}

/// Cycles and four events on the M55.
#[inline]
pub fn m55() -> Option<Counters<OnM55, 5>> {
    use cpu::*;
    let (bus, timing) = core();
    let events = [CPU_CYCLES, INST_RETIRED, MEM_ACCESS, L1D_CACHE_REFILL, STALL_BACKEND];
    Counters::new(Pmu::probe(bus, timing).ok()?, events).ok()
}

/// Cycles and four events on the U55.
#[inline]
pub fn u55() -> Option<Counters<OnU55, 5>> {
    Counters::new(EthosU::probe(npu_bus()).ok()?, NPU_EVENTS).ok()
}

/// A `static` with no lock, so that none is counted. Code reaches it as a hook would, by its address.
pub struct Global<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: an image has one thread, and no interrupts.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    /// One with no value yet.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    /// Gives it a value. It must not be in use.
    pub fn set(&self, value: T) {
        // SAFETY: the images call nothing of this `Global` from within `with`.
        unsafe { self.0.get().write(MaybeUninit::new(value)) }
    }

    /// Uses its value. It must have one, and must not be in use.
    pub fn with<R>(&self, call: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: as in `set`, which the images call first.
        call(unsafe { (*self.0.get()).assume_init_mut() })
    }
}

/// An image that traces an empty `measure` on `$counters`.
#[macro_export]
macro_rules! measure {
    ($counters:expr, $driver:ty, $events:literal) => {
        use ethosu_pmu::{Count, Counters};
        static COUNTERS: $crate::Global<Counters<$driver, $events>> = $crate::Global::new();
        static LAST: $crate::Global<[Count; $events]> = $crate::Global::new();

        $crate::image!(|| {
            COUNTERS.set($counters?);
            LAST.set([Count::AtLeast(0); $events]);
            $crate::trace_each(c"measure", 20, || {
                COUNTERS.with(|counters| {
                    if let Ok(((), counts)) = counters.measure(|| ()) {
                        LAST.set(counts.to_array());
                    }
                });
            });
            LAST.with(|last| last.iter().all(|it| matches!(it, Count::Exact(_)))).then_some(())
        });
    };
}

/// An image that traces empty regions on `$counters`, and switches between tasks that are in one.
#[macro_export]
macro_rules! regions {
    ($counters:expr, $driver:ty, $events:literal, recorded: $recorded:literal) => {
        type Pmu = ethosu_pmu::Shared<$driver, $events>;
        static PMU: Pmu = Pmu::new();
        static REGIONS: pmu_profile::Regions<Pmu, $events> = pmu_profile::Regions::new();
        pmu_profile::ring!(static RING: 4096 words);

        $crate::image!(|| {
            use $crate::{times, trace, trace_each};
            let empty = || drop(REGIONS.enter("empty"));
            let (to_0, to_1) = (|| REGIONS.switch_to(0), || REGIONS.switch_to(1));
            PMU.start($counters?).ok()?;
            REGIONS.count(&PMU);
            trace(c"first_switch", to_0);
            if $recorded {
                REGIONS.record_spans(RING.open($crate::clock()));
            }
            trace_each(c"first_region", 1, empty);
            // Enough records to include the descriptions that repeat.
            trace_each(c"region", if $recorded { 300 } else { 50 }, empty);

            trace(c"first_switch", to_1);
            let _in_task_1 = REGIONS.enter("task");
            trace(c"first_switch", to_0);
            let _in_task_0 = REGIONS.enter("task");
            for _ in times(10) {
                trace(c"switch_back", to_0);
                trace(c"switch", to_1);
            }
            let total = REGIONS.get("empty")?.total();
            (total.all_exact() && total.to_array()[0] != ethosu_pmu::Count::Exact(0)).then_some(())
        });
    };
}

/// The rig reports the fault. A message would link formatting, and hide its cost in flash.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cortex_m::asm::udf()
}
