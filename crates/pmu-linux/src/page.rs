//! Reads a thread's own counters without a system call, through perf's mapped page.
//!
//! The protocol is in Linux's `Documentation/arch/arm64/perf.rst` and `uapi/linux/perf_event.h`.

use pmu_traits::TimedValue;

#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
use arm64 as host;
#[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
use elsewhere as host;

/// The first page of an event's mapping.
#[derive(Debug)]
pub struct Page(host::Mapping);

impl Page {
    #[cfg(all(target_os = "linux", not(target_arch = "arm")))]
    pub(crate) fn map(event: &perf_event::Counter) -> Option<Self> {
        host::Mapping::new(event).map(Self)
    }
}

/// The pages of one group of the thread that made this, the leader's first.
#[derive(Debug)]
pub(crate) struct GroupPages {
    pages: Box<[Page]>,
    thread: usize,
}

impl GroupPages {
    pub fn new(pages: Box<[Page]>) -> Self {
        Self { pages, thread: host::thread_pointer() }
    }

    /// Gives what `read()` would, or says that it cannot: on another thread, whose core has other
    /// counters, while the group has no counters, or when the kernel changed a page meanwhile.
    #[inline]
    pub fn read<const N: usize>(&self, into: &mut [TimedValue; N]) -> bool {
        self.thread == host::thread_pointer() && host::read(&self.pages, into).is_some()
    }
}

#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
#[allow(unsafe_code)]
mod arm64 {
    use std::arch::asm;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::compiler_fence;

    use memmap2::{MmapOptions, MmapRaw};
    use perf_event_open_sys::bindings::perf_event_mmap_page;

    use super::{Page, TimedValue};

    /// `cap_user_rdpmc`, `cap_user_time` and `cap_user_time_short`, which arm64 sets with the time.
    const NEEDED: u64 = 1 << 2 | 1 << 3 | 1 << 5;

    #[derive(Debug)]
    pub struct Mapping(MmapRaw);

    macro_rules! field {
        ($page:expr, $($field:tt)+) => {{
            let page = $page.0.0.as_ptr().cast::<perf_event_mmap_page>();
            // SAFETY: the mapping is one aligned page with this layout, and lives as long as
            // `$page`. The kernel writes it, so the read is volatile and makes no reference.
            unsafe { (&raw const (*page).$($field)+).read_volatile() }
        }};
    }

    macro_rules! register {
        ($($name:tt)+) => {{
            let value: u64;
            // SAFETY: it only reads. Each use says why the kernel lets EL0 do so. Without `nomem`,
            // it stays between the two reads of a page's lock.
            unsafe { asm!(concat!("mrs {}, ", $($name)+), out(reg) value, options(nostack, preserves_flags)) };
            value
        }};
    }

    impl Mapping {
        pub fn new(event: &perf_event::Counter) -> Option<Self> {
            let length = size_of::<perf_event_mmap_page>();
            MmapOptions::new().len(length).map_raw_read_only(event).ok().map(Self)
        }
    }

    #[inline]
    pub fn thread_pointer() -> usize {
        // Always open to EL0.
        register!("tpidr_el0") as usize
    }

    #[inline(always)]
    pub fn read<const N: usize>(pages: &[Page], into: &mut [TimedValue; N]) -> Option<()> {
        let leader = pages.first()?;
        // A group is scheduled as one, so its leader's times and lock stand for all of it.
        let lock = field!(leader, lock);
        compiler_fence(SeqCst);
        if field!(leader, __bindgen_anon_1.capabilities) & NEEDED != NEEDED {
            return None;
        }
        let elapsed = since_update(leader);
        let enabled = field!(leader, time_enabled).wrapping_add(elapsed);
        let running = field!(leader, time_running).wrapping_add(elapsed);
        pmu_traits::unroll!(counter, reading in into, [
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
        ] => {
            if let Some(page) = pages.get(counter.index()) {
                *reading = TimedValue { value: count(page)?, enabled, running };
            }
        });
        compiler_fence(SeqCst);
        (field!(leader, lock) == lock).then_some(())
    }

    /// Nanoseconds since the kernel wrote the page's times.
    #[inline(always)]
    fn since_update(page: &Page) -> u64 {
        let epoch = field!(page, time_cycles);
        // Open to EL0, or emulated, whenever the page has `cap_user_time`.
        let ticks = register!("cntvct_el0").wrapping_sub(epoch) & field!(page, time_mask);
        let ticks = epoch.wrapping_add(ticks);
        let scaled = u128::from(ticks) * u128::from(field!(page, time_mult));
        field!(page, time_offset).wrapping_add((scaled >> (field!(page, time_shift) % 64)) as u64)
    }

    #[inline(always)]
    fn count(page: &Page) -> Option<u64> {
        // An overflow rewrites this page alone.
        let lock = field!(page, lock);
        compiler_fence(SeqCst);
        let raw = hardware_counter(field!(page, index))?;
        // The bits above the width are garbage, and the kernel counts up from a negative value.
        let spare = u32::from(field!(page, pmc_width)).wrapping_neg();
        let extended = raw.wrapping_shl(spare).cast_signed().wrapping_shr(spare);
        let value = field!(page, offset).wrapping_add(extended);
        compiler_fence(SeqCst);
        (field!(page, lock) == lock).then_some(value.cast_unsigned())
    }

    /// An index other than zero is the kernel's leave for this thread to read that counter.
    #[inline(always)]
    fn hardware_counter(index: u32) -> Option<u64> {
        macro_rules! by_number {
            ($($number:literal)*) => {
                match index.wrapping_sub(1) {
                    $($number => Some(register!("pmevcntr", $number, "_el0")),)*
                    31 => Some(register!("pmccntr_el0")),
                    _ => None,
                }
            };
        }
        by_number!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30)
    }
}

/// No page is ever mapped, and every read is a system call.
#[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
mod elsewhere {
    #[derive(Debug)]
    pub enum Mapping {}

    #[cfg(all(target_os = "linux", not(target_arch = "arm")))]
    impl Mapping {
        pub fn new(_: &perf_event::Counter) -> Option<Self> {
            None
        }
    }

    pub fn thread_pointer() -> usize {
        0
    }

    pub fn read(pages: &[super::Page], _: &mut [super::TimedValue]) -> Option<()> {
        match pages.first()?.0 {}
    }
}
