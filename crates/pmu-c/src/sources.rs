//! What regions count. Each source has statics of its own, so a linker drops those never chosen.

use core::cell::Cell;
use core::ffi::c_char;
use core::num::NonZeroU32;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::events::CPU_CYCLES;
use armv8_pmu::cortex_m::{self, Core, Dwt, Pmu};
use critical_section::Mutex;
use pmu_profile::StreamSums;
use pmu_traits::{Counters, Error, Placement, PmuCounters, Shared};

use crate::arguments::{self, setting};
use crate::devices::{Bus, bus};
use crate::npu::{INFERENCES, NPU_EVENTS, Npu};
use crate::regions::{AnyRegions, Table};
use crate::session::{CClock, recorder};
use crate::status::{Status, status};

/// The most events, with cycles. Four is as many as can be chained to 32 bits.
const CPU_EVENTS: usize = 1 + setting(option_env!("PMU_CPU_EVENTS"), 4);

static CHOSEN: Mutex<Cell<Option<&dyn AnyRegions>>> = Mutex::new(Cell::new(None));
static CAN_WRAP: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn chosen() -> Result<&'static dyn AnyRegions, Status> {
    critical_section::with(|section| CHOSEN.borrow(section).get()).ok_or(Status::PmuErrorNotReady)
}

#[inline(always)]
pub(crate) fn poll() {
    if CAN_WRAP.load(Relaxed)
        && let Ok(regions) = chosen()
    {
        regions.poll();
    }
}

fn choose<P: PmuCounters, const N: usize>(
    table: &'static Table<P, N>,
    pmu: P,
    events: &[P::Event],
) -> Result<(), Status>
where
    Table<P, N>: Sync,
    Status: From<Error<P::BusError>>,
{
    if chosen().is_ok() {
        return Err(Status::PmuErrorAlready);
    }
    table.shared.start(Counters::placed(pmu, events, Placement::Packed)?)?;
    table.regions.record_spans(recorder()?);
    critical_section::with(|section| CHOSEN.borrow(section).set(Some(table)));
    Ok(())
}

fn this_core(max_core_hz: u32) -> Result<(Bus, Timing<CClock>), Status> {
    let max_core_hz = NonZeroU32::new(max_core_hz).ok_or(Status::PmuErrorInvalid)?;
    let timing = Timing { clock: *recorder()?.clock(), max_core_hz };
    // SAFETY: every Cortex-M has its private peripheral bus there, and our callers vouch for one.
    Ok((unsafe { bus(cortex_m::BASE) }, timing))
}

/// Makes regions count the NPU's events, summed over the command streams that end inside them.
/// Choose one of the three sources, once.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_regions_count_npu() -> Status {
    type Sums = StreamSums<'static, Npu, NPU_EVENTS, CClock>;
    static SHARED: Shared<Sums, NPU_EVENTS> = Shared::new();
    static NPU_REGIONS: Table<Sums, NPU_EVENTS> =
        Table::new(&SHARED, || INFERENCES.totals().is_ok_and(|totals| totals.streams != 0));
    status(|| {
        let counted = INFERENCES.totals()?.counts;
        let mut events = [ethosu_pmu::events::CYCLE; NPU_EVENTS];
        let places = events.iter_mut().zip(counted.iter());
        let used = places.fold(0, |used, (place, (event, _))| {
            *place = event;
            used + 1
        });
        choose(&NPU_REGIONS, INFERENCES.sums()?, events.get(..used).unwrap_or_default())
    })
}

/// Makes regions count cycles and these events, such as "INST_RETIRED", on the PMU of a
/// Cortex-M52, M55 or M85. `max_core_hz` is the highest frequency that the core runs at.
///
/// # Safety
///
/// It runs privileged on a Cortex-M, and `names` is null or an array of `count` strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_regions_count_cpu(
    max_core_hz: u32,
    names: *const *const c_char,
    count: usize,
) -> Status {
    static SHARED: Shared<Pmu<Bus, CClock>, CPU_EVENTS> = Shared::new();
    static CPU_REGIONS: Table<Pmu<Bus, CClock>, CPU_EVENTS> = Table::new(&SHARED, || true);
    status(|| {
        let (bus, timing) = this_core(max_core_hz)?;
        let pmu = Pmu::probe(bus, timing)?;
        let core = Core::from_cpuid(pmu.cpuid());
        let find = |name: &str| core?.event_named(name);
        let place = &mut [CPU_CYCLES; CPU_EVENTS];
        // SAFETY: the caller vouches for the names.
        let events = unsafe { arguments::events(names, count, CPU_CYCLES, find, place) }?;
        choose(&CPU_REGIONS, pmu, events).map(|()| CAN_WRAP.store(true, Relaxed))
    })
}

/// Makes regions count "CPU_CYCLES" on the DWT, which a Cortex-M3, M4, M7 or M33 has too.
///
/// # Safety
///
/// It runs privileged on a Cortex-M.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_regions_count_cycles(max_core_hz: u32) -> Status {
    static SHARED: Shared<Dwt<Bus, CClock>, 1> = Shared::new();
    static DWT_REGIONS: Table<Dwt<Bus, CClock>, 1> = Table::new(&SHARED, || true);
    status(|| {
        let (bus, timing) = this_core(max_core_hz)?;
        choose(&DWT_REGIONS, Dwt::probe(bus, timing)?, &[CPU_CYCLES])
            .map(|()| CAN_WRAP.store(true, Relaxed))
    })
}
