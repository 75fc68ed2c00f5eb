//! What regions count. Each source has statics of its own, so a linker drops those never chosen.

use core::cell::Cell;
use core::ffi::c_char;
use core::num::NonZeroU32;

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::events::CPU_CYCLES;
use armv8_pmu::cortex_m::{self, Core, Dwt, Pmu};
use critical_section::Mutex;
use pmu_traits::{Counters, Error, Placement, PmuCounters, Shared};

use crate::arguments::{self, CPU_EVENTS, EVENTS};
use crate::devices::{Bus, bus};
use crate::erased::{AnySource, Erased};
use crate::npu::{self, INFERENCES};
use crate::regions::Table;
use crate::session::{CClock, recorder};
use crate::status::{Status, status};
use crate::tick::CPU_TICK;

/// The table is reached only through this, so that it takes no RAM unless a source is chosen.
static CHOSEN: Mutex<Cell<Option<&Table>>> = Mutex::new(Cell::new(None));

#[inline(always)]
pub(crate) fn chosen() -> Result<&'static Table, Status> {
    critical_section::with(|section| CHOSEN.borrow(section).get()).ok_or(Status::PmuErrorNotReady)
}

/// Makes regions count `source`, once `start` has succeeded.
#[inline(always)]
fn choose(
    source: &'static AnySource,
    start: impl FnOnce() -> Result<(), Status>,
) -> Result<(), Status> {
    static TABLE: Table = Table::new();
    if chosen().is_ok() {
        return Err(Status::PmuErrorAlready);
    }
    start()?;
    TABLE.count(source);
    TABLE.record_spans(recorder()?);
    critical_section::with(|section| CHOSEN.borrow(section).set(Some(&TABLE)));
    Ok(())
}

/// Starts a PMU of the CPU, whose counters `poll` must keep from wrapping unseen.
#[inline(always)]
fn start<P: PmuCounters>(
    shared: &Shared<P, EVENTS>,
    pmu: P,
    events: &[P::Event],
    poll: fn(),
) -> Result<(), Status>
where
    Status: From<Error<P::BusError>>,
{
    shared.start(Counters::placed(pmu, events, Placement::Packed)?)?;
    CPU_TICK.set(poll);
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
    status(|| {
        choose(const { &Erased(&INFERENCES) }, || {
            npu::is_attached().then_some(()).ok_or(Status::PmuErrorNotReady)
        })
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
    static SHARED: Shared<Pmu<Bus, CClock>, EVENTS> = Shared::new();
    status(|| {
        let (bus, timing) = this_core(max_core_hz)?;
        let pmu = Pmu::probe(bus, timing)?;
        let core = Core::from_cpuid(pmu.cpuid());
        let find = |name: &str| core?.event_named(name);
        let place = &mut [CPU_CYCLES; CPU_EVENTS];
        // SAFETY: the caller vouches for the names.
        let events = unsafe { arguments::events(names, count, CPU_CYCLES, find, place) }?;
        // A missed poll shows in the counts, as a lower bound.
        choose(const { &Erased(&SHARED) }, || start(&SHARED, pmu, events, || _ = SHARED.poll()))
    })
}

/// Makes regions count "CPU_CYCLES" on the DWT, which a Cortex-M3, M4, M7 or M33 has too.
///
/// # Safety
///
/// It runs privileged on a Cortex-M.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_regions_count_cycles(max_core_hz: u32) -> Status {
    static SHARED: Shared<Dwt<Bus, CClock>, EVENTS> = Shared::new();
    status(|| {
        let (bus, timing) = this_core(max_core_hz)?;
        let dwt = Dwt::probe(bus, timing)?;
        choose(const { &Erased(&SHARED) }, || {
            start(&SHARED, dwt, &[CPU_CYCLES], || _ = SHARED.poll())
        })
    })
}
