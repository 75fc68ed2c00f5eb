//! Which NPUs are measured. Only the first takes RAM unless `pmu_npu_add` is linked.

use core::ffi::c_void;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use ethosu_pmu::EthosU;
use pmu_profile::Inferences;

use crate::arguments::NPU_EVENTS;
use crate::devices::{Bus, bus};
use crate::session::{CClock, recorder};
use crate::status::{Status, status};
use crate::tick::NPU_TICK;

pub(crate) type NpuInferences = Inferences<EthosU<Bus>, NPU_EVENTS, CClock>;

// With its lock first, the hooks need one pointer for all of it.
#[repr(C)]
pub(crate) struct Npu {
    pub inferences: NpuInferences,
    /// The address of the driver, whose layout changes between releases and so is never read.
    driver: AtomicUsize,
    base: AtomicUsize,
    next: Link,
}

/// An NPU that has been attached, if any.
struct Link(AtomicPtr<Npu>);

static FIRST: Npu = Npu::new();
static SELECTED: Link = Link::none();

impl Link {
    const fn none() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }

    fn set(&self, npu: &'static Npu) {
        self.0.store(core::ptr::from_ref(npu).cast_mut(), Release);
    }

    fn get(&self) -> Option<&'static Npu> {
        // SAFETY: it is null, or `set` has stored a reference that lasts for ever.
        unsafe { self.0.load(Relaxed).as_ref() }
    }
}

impl Npu {
    const fn new() -> Self {
        let (driver, base) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self { driver, base, next: Link::none(), inferences: Inferences::new() }
    }

    /// A new handle to its registers.
    pub fn probe(&self) -> Result<EthosU<Bus>, Status> {
        // SAFETY: whoever attached the NPU vouched for its address.
        Ok(EthosU::probe_beside_driver(unsafe { bus(self.base.load(Acquire)) })?)
    }

    /// # Safety
    ///
    /// `base` is null or the address of an Ethos-U's registers.
    #[inline(never)]
    unsafe fn attach(&self, driver: *const c_void, base: usize) -> Result<(), Status> {
        match base {
            _ if driver.is_null() || base == 0 => return Err(Status::PmuErrorNull),
            _ if !base.is_multiple_of(4) => return Err(Status::PmuErrorInvalid),
            _ if self.driver.load(Relaxed) != 0 => return Err(Status::PmuErrorAlready),
            _ => {}
        }
        let recorder = *recorder()?;
        // SAFETY: the caller vouches for it.
        let bus = unsafe { bus(base) };
        self.inferences.start_selected::<Status>(
            #[inline(always)]
            || EthosU::probe_beside_driver(bus),
            #[inline(always)]
            |npu, events| npu.select_summary(events),
            recorder,
        )?;
        self.base.store(base, Relaxed);
        self.driver.store(driver.addr(), Release);
        Ok(())
    }
}

pub(crate) fn attached() -> impl Iterator<Item = &'static Npu> {
    core::iter::successors(SELECTED.get().and(Some(&FIRST)), |npu| npu.next.get())
}

/// The NPU of the calls that take no driver.
pub(crate) fn selected() -> Result<&'static Npu, Status> {
    SELECTED.get().ok_or(Status::PmuErrorNotReady)
}

#[inline(always)]
pub(crate) fn of_driver(driver: *const c_void) -> Result<&'static Npu, Status> {
    let mut npu = &FIRST;
    if driver.is_null() {
        return Err(Status::PmuErrorNull);
    }
    while npu.driver.load(Relaxed) != driver.addr() {
        npu = npu.next.get().ok_or_else(not_attached)?;
    }
    Ok(npu)
}

#[cold]
#[inline(never)]
fn not_attached() -> Status {
    selected().err().unwrap_or(Status::PmuErrorOtherNpu)
}

unsafe extern "C" {
    /// Measures every inference of the NPU at `base`, which Arm's driver runs as `driver`. Call it
    /// after `ethosu_init`. It counts total and active cycles, and beats on each port.
    ///
    /// It is in one object file with `ethosu_inference_begin` and `ethosu_inference_end`, so calling
    /// it links them in place of the driver's weak ones.
    pub fn pmu_npu_attach_hooks(driver: *const c_void, base: usize) -> Status;

    /// The same beside an ML framework that has hooks of its own, which the build has renamed to
    /// `pmu_framework_begin` and `pmu_framework_end`. CMake's `pmu_rename_hooks` does that.
    pub fn pmu_npu_attach_beside(driver: *const c_void, base: usize) -> Status;
}

/// The same for an application that defines the two hooks itself. They must call
/// `pmu_inference_begin` and `pmu_inference_end`.
///
/// # Safety
///
/// `base` is null or the address of an Ethos-U's registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_npu_attach_manual(driver: *const c_void, base: usize) -> Status {
    status(|| {
        // SAFETY: the caller vouches for it.
        unsafe { FIRST.attach(driver, base) }?;
        NPU_TICK.set(|| FIRST.inferences.sample());
        SELECTED.set(&FIRST);
        Ok(())
    })
}

/// Measures a second, third or fourth NPU, of any product, through the hooks of the first.
///
/// # Safety
///
/// `base` is null or the address of an Ethos-U's registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmu_npu_add(driver: *const c_void, base: usize) -> Status {
    static OTHERS: [Npu; 3] = [const { Npu::new() }; 3];
    status(|| {
        let (before, last) = attached().enumerate().last().ok_or(Status::PmuErrorNotReady)?;
        if of_driver(driver).is_ok() || attached().any(|npu| npu.base.load(Relaxed) == base) {
            return Err(Status::PmuErrorAlready);
        }
        let npu = OTHERS.get(before).ok_or(Status::PmuErrorTooManyNpus)?;
        // SAFETY: the caller vouches for it.
        unsafe { npu.attach(driver, base) }?;
        last.next.set(npu);
        NPU_TICK.set(|| attached().for_each(|npu| npu.inferences.sample()));
        Ok(())
    })
}

/// Makes the calls that take no driver act on this NPU, in place of the first.
#[unsafe(no_mangle)]
pub extern "C" fn pmu_npu_select(driver: *const c_void) -> Status {
    status(|| of_driver(driver).map(|npu| SELECTED.set(npu)))
}
