//! What regions count. Each source has statics of its own, so a linker drops those never chosen.

use core::ffi::c_char;
use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use armv8_pmu::Timing;
use armv8_pmu::cortex_m::events::CPU_CYCLES;
use armv8_pmu::cortex_m::{self, Core, Dwt, Pmu};
use pmu_traits::{Counters, Error, Placement, PmuCounters, Shared};

use crate::arguments::{self, CPU_EVENTS, NPU_EVENTS};
use crate::devices::{Bus, bus};
use crate::events::CpuEvent;
use crate::npus::{self, NpuInferences};
use crate::regions::{RegionsOf, Table};
use crate::session::{CClock, recorder};
use crate::status::{Status, status};
use crate::tick::{BEGIN_TURN, CPU_TICK};

/// A reference to a table, in one word.
pub(crate) type Slot = &'static &'static dyn Table;

pub(crate) struct TableSlot(AtomicPtr<&'static dyn Table>);

impl TableSlot {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn set(&self, table: Slot) {
        self.0.store(core::ptr::from_ref(table).cast_mut(), Release);
    }

    #[inline(always)]
    pub fn slot(&self) -> Result<Slot, Status> {
        // SAFETY: it is null, or `set` has stored a reference that lasts for ever.
        unsafe { self.0.load(Acquire).as_ref() }.ok_or(Status::PmuErrorNotReady)
    }

    #[inline(always)]
    pub fn get(&self) -> Result<&'static dyn Table, Status> {
        self.slot().copied()
    }
}

/// A table is reached only through this, so that it takes no RAM unless its source is chosen.
pub(crate) static CHOSEN: TableSlot = TableSlot::empty();

#[inline(always)]
pub(crate) fn chosen() -> Result<&'static dyn Table, Status> {
    CHOSEN.get()
}

/// Makes regions use `table`, once `start` has given it a source.
#[inline(always)]
fn choose(table: Slot, start: impl FnOnce() -> Result<(), Status>) -> Status {
    /// It has returned, with all that it needs on the stack, before the first region runs.
    #[inline(never)]
    fn apart(start: impl FnOnce() -> Result<(), Status>) -> Result<(), Status> {
        start()
    }
    status(|| {
        ensure_unchosen()?;
        apart(start)?;
        CHOSEN.set(table);
        table.record(true).inspect(|()| BEGIN_TURN.run())
    })
}

fn ensure_unchosen() -> Result<(), Status> {
    chosen().map_or(Ok(()), |_| Err(Status::PmuErrorAlready))
}

/// Starts a PMU of the CPU, whose counters `poll` must keep from wrapping unseen.
#[inline(always)]
fn start<P: PmuCounters, const N: usize>(
    (shared, table): (&'static Shared<P, N>, &'static RegionsOf<Shared<P, N>, N>),
    pmu: P,
    events: &[P::Event],
    poll: fn(),
) -> Result<(), Status>
where
    Status: From<Error<P::BusError>>,
    RegionsOf<Shared<P, N>, N>: Sync,
{
    shared.start(Counters::to_share(pmu, events, Placement::Packed)?)?;
    table.count(shared);
    CPU_TICK.set(poll);
    Ok(())
}

pub(crate) fn this_core(max_core_hz: u32) -> Result<(Bus, Timing<CClock>), Status> {
    let max_core_hz = NonZeroU32::new(max_core_hz).ok_or(Status::PmuErrorInvalid)?;
    let timing = Timing { clock: *{ *recorder()? }.clock(), max_core_hz };
    // SAFETY: every Cortex-M has its private peripheral bus there, and our callers vouch for one.
    Ok((unsafe { bus(cortex_m::BASE) }, timing))
}

/// Starts the NPU's table, once.
pub(crate) fn npu_table() -> Result<Slot, Status> {
    static TABLE: RegionsOf<NpuInferences, NPU_EVENTS> = RegionsOf::new();
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    let npu = npus::selected()?;
    if IS_STARTED.swap(true, Relaxed) {
        return Err(Status::PmuErrorAlready);
    }
    TABLE.count(&npu.inferences);
    Ok(const { &(&TABLE as _) })
}

/// Makes regions count the NPU's events, summed over the command streams that end inside them.
/// Choose one of the three sources, once.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_regions_count_npu() -> Status {
    status(|| {
        ensure_unchosen()?;
        CHOSEN.set(npu_table()?);
        chosen()?.record(true).inspect(|()| BEGIN_TURN.run())
    })
}

/// Makes regions count cycles on the CPU's PMU, and the events that `list` puts after them. It is
/// given CPUID.
#[inline(always)]
fn count_cpu(
    max_core_hz: u32,
    list: impl FnOnce(u32, &mut [cortex_m::Event]) -> Result<usize, Status>,
) -> Status {
    type Cpu = Shared<Pmu<Bus, CClock>, CPU_EVENTS>;
    static SHARED: Cpu = Shared::new();
    static TABLE: RegionsOf<Cpu, CPU_EVENTS> = RegionsOf::new();
    choose(const { &(&TABLE as _) }, || {
        let (bus, timing) = this_core(max_core_hz)?;
        let pmu = Pmu::probe(bus, timing)?;
        let place = &mut [CPU_CYCLES; CPU_EVENTS];
        let used = list(pmu.cpuid(), place)?;
        // A missed poll shows in the counts, as a lower bound.
        start((&SHARED, &TABLE), pmu, place.get(..used).unwrap_or_default(), || _ = SHARED.poll())
    })
}

/// Makes regions count cycles and these events, such as `&PMU_CPU_INST_RETIRED`, on the PMU of a
/// Cortex-M52, M55 or M85. `max_core_hz` is the highest frequency that the core runs at.
///
/// # Safety
///
/// It runs privileged on a Cortex-M, and `events` is null or an array of `count` pointers, each null
/// or the address of a constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_regions_count_events(
    max_core_hz: u32,
    events: *const *const CpuEvent,
    count: usize,
) -> Status {
    // SAFETY: the caller vouches for them.
    count_cpu(max_core_hz, |_, place| unsafe {
        arguments::constants(events, count, |it| it.0, place)
    })
}

/// The same by name, such as "INST_RETIRED", which also finds the events that are one core's own.
/// It links the names of all events.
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
    count_cpu(max_core_hz, |cpuid, place| {
        let core = Core::from_cpuid(cpuid);
        // SAFETY: the caller vouches for the names.
        unsafe { arguments::named(names, count, |name| core?.event_named(name), place) }
    })
}

/// Makes regions count "CPU_CYCLES" on the DWT, which a Cortex-M3, M4, M7 or M33 has too.
///
/// # Safety
///
/// It runs privileged on a Cortex-M.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_regions_count_cycles(max_core_hz: u32) -> Status {
    type Cycles = Shared<Dwt<Bus, CClock>, 1>;
    static SHARED: Cycles = Shared::new();
    static TABLE: RegionsOf<Cycles, 1> = RegionsOf::new();
    choose(const { &(&TABLE as _) }, || {
        let (bus, timing) = this_core(max_core_hz)?;
        let dwt = Dwt::probe(bus, timing)?;
        start((&SHARED, &TABLE), dwt, &[CPU_CYCLES], || _ = SHARED.poll())
    })
}
