//! The system calls on 32-bit Arm, for which `perf-event2` has no bindings.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use pmu_traits::{Counter, TimedValue};

use super::{Kernel, Linux, Request};
use crate::Target;

// From `uapi/linux/perf_event.h`.
const DISABLED: u64 = 1 << 0;
const INHERIT: u64 = 1 << 1;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const GROUP_WITH_TIMES: u64 = 1 << 0 | 1 << 1 | 1 << 3;
const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
const ENABLE: u16 = 0x2400;
const DISABLE: u16 = 0x2401;

/// The second version of `perf_event_attr`, which every later kernel takes.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    perf_type: u32,
    size: u32,
    config: u64,
    sampling: [u64; 2],
    read_format: u64,
    flags: u64,
    wakeup_and_breakpoint: [u32; 2],
    config1: u64,
    config2: u64,
}

const _: () = assert!(size_of::<Attributes>() == 72);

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
        let mut attributes = Attributes {
            perf_type: request.perf_type,
            size: size_of::<Attributes>() as u32,
            config,
            read_format: GROUP_WITH_TIMES,
            flags: flags | if request.with_kernel { 0 } else { EXCLUDE_KERNEL_AND_HYPERVISOR },
            config1,
            config2,
            ..Attributes::default()
        };
        let (call, group) = (libc::SYS_perf_event_open, leader.map_or(-1, |it| it.as_raw_fd()));
        // SAFETY: the kernel touches only the attributes, up to the size that they state.
        match unsafe { libc::syscall(call, &raw mut attributes, task, cpu, group, CLOSE_ON_EXEC) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(unsafe { File::from_raw_fd(descriptor as _) }),
        }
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
}
