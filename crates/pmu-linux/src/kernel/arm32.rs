//! The system calls on 32-bit Arm, for which `perf-event2` has no bindings.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use pmu_traits::{Counter, TimedValue};

use super::{DUMMY, Kernel, Linux, Request, Watch};
use crate::Target;
use crate::placement::TYPE_SOFTWARE;
use crate::watch::{HEADER_BYTES, Record, Ring, WAKING_BYTES};

// From `uapi/linux/perf_event.h`.
const DISABLED: u64 = 1 << 0;
const INHERIT: u64 = 1 << 1;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const WATERMARK: u64 = 1 << 14;
const MMAP_COMM_AND_TASK: u64 = 1 << 8 | 1 << 9 | 1 << 13 | 1 << 24;
const SAMPLE_ID_ALL_WITH_CLOCK: u64 = 1 << 18 | 1 << 25;
const SAMPLE_TIME: u64 = 1 << 2;
/// The offset of `data_head`, `data_tail`, `data_offset` and `data_size` in the mapped page.
const RING_FIELDS: usize = 1024;
const GROUP_WITH_TIMES: u64 = 1 << 0 | 1 << 1 | 1 << 3;
const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
const ENABLE: u16 = 0x2400;
const DISABLE: u16 = 0x2401;

/// The fourth version of `perf_event_attr`, which every later kernel takes.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    perf_type: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_watermark: u32,
    breakpoint_type: u32,
    config1: u64,
    config2: u64,
    branches_registers_and_stack: [u32; 5],
    clock: libc::clockid_t,
}

const _: () = assert!(size_of::<Attributes>() == 96);

impl Attributes {
    fn open(mut self, task: i32, cpu: i32, leader: Option<&mut File>) -> io::Result<File> {
        self.size = size_of::<Self>() as u32;
        let (call, group) = (libc::SYS_perf_event_open, leader.map_or(-1, |it| it.as_raw_fd()));
        // SAFETY: the kernel touches only the attributes, up to the size that they state.
        match unsafe { libc::syscall(call, &raw mut self, task, cpu, group, CLOSE_ON_EXEC) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(unsafe { File::from_raw_fd(descriptor as _) }),
        }
    }
}

impl Kernel for Linux {
    type Descriptor = File;

    fn open(&self, request: &Request, leader: Option<&mut File>) -> io::Result<File> {
        let (task, cpu, flags): (i32, i32, _) = match request.target {
            Target::Thread => (0, -1, 0),
            Target::Children if leader.is_none() => (0, -1, INHERIT | DISABLED | ENABLE_ON_EXEC),
            Target::Children => (0, -1, INHERIT),
            Target::Task(id) => (id.cast_signed(), -1, INHERIT),
            Target::Cpu(cpu) => (-1, cpu.cast_signed(), 0),
        };
        let [config, config1, config2] = request.config;
        let attributes = Attributes {
            perf_type: request.perf_type,
            config,
            read_format: GROUP_WITH_TIMES,
            flags: flags | if request.with_kernel { 0 } else { EXCLUDE_KERNEL_AND_HYPERVISOR },
            config1,
            config2,
            ..Attributes::default()
        };
        attributes.open(task, cpu, leader)
    }

    fn set_enabled(&self, leader: &mut File, enabled: bool) -> io::Result<()> {
        let request = if enabled { ENABLE } else { DISABLE };
        // SAFETY: neither request takes a pointer.
        match unsafe { libc::ioctl(leader.as_raw_fd(), request.into(), 0_usize) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    fn read(&self, leader: &mut File, into: &mut Vec<TimedValue>) -> io::Result<()> {
        // No PMU has more counters, and there are fewer software events.
        let mut words = [[0; 8]; 3 + 2 * Counter::MAX_EVENT_COUNTERS];
        let length = leader.read(words.as_flattened_mut())?;
        let [_members, enabled, running, values @ ..] = &words[..length / 8] else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let [enabled, running] = [*enabled, *running].map(u64::from_ne_bytes);
        let values = values.iter().copied().map(u64::from_ne_bytes);
        into.extend(values.map(|value| TimedValue { value, enabled, running }));
        Ok(())
    }

    fn watch(&self, target: Target, cpus: &[u32]) -> Watch {
        Watch::start::<Mapped>(target, cpus)
    }
}

/// An event's page and ring, and the event.
struct Mapped(MmapRaw, File);

impl Ring for Mapped {
    fn open(task: u32, cpu: u32, bytes: usize) -> io::Result<Self> {
        // With larger pages this is rounded up to one page more than the ring, or refused.
        const PAGE_BYTES: usize = 4096;
        let attributes = Attributes {
            perf_type: TYPE_SOFTWARE,
            config: DUMMY,
            sample_type: SAMPLE_TIME,
            flags: INHERIT
                | WATERMARK
                | EXCLUDE_KERNEL_AND_HYPERVISOR
                | MMAP_COMM_AND_TASK
                | SAMPLE_ID_ALL_WITH_CLOCK,
            wakeup_watermark: WAKING_BYTES,
            clock: libc::CLOCK_MONOTONIC,
            ..Attributes::default()
        };
        let event = attributes.open(task.cast_signed(), cpu.cast_signed(), None)?;
        Ok(Self(MmapOptions::new().len(PAGE_BYTES + bytes).map_raw(&event)?, event))
    }

    fn descriptor(&self) -> i32 {
        self.1.as_raw_fd()
    }

    fn next(&mut self) -> Option<Record> {
        // SAFETY: the mapping is whole pages, and lives as long as `self`. Atomics let the kernel
        // write it meanwhile.
        let words: &[AtomicU64] =
            unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) };
        let [head, tail, offset, size] = words[RING_FIELDS / 8..].first_chunk()?;
        let [start, offset, size] = [tail, offset, size].map(|it| it.load(Ordering::Relaxed));
        if head.load(Ordering::Acquire) == start {
            return None;
        }
        let word = |at: usize| {
            let place = offset + (start + at as u64) % size;
            words[place as usize / 8].load(Ordering::Relaxed).to_ne_bytes()
        };
        let [kind @ .., m0, m1, s0, s1] = word(0);
        let length = u16::from_ne_bytes([s0, s1]);
        let body = (HEADER_BYTES..length.into()).step_by(8).flat_map(word).collect();
        tail.store(start + u64::from(length), Ordering::Release);
        Some(Record { kind: u32::from_ne_bytes(kind), misc: u16::from_ne_bytes([m0, m1]), body })
    }
}
