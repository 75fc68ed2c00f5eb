//! The system calls, behind a trait so that tests can stand in for them.

use std::io;

use pmu_traits::TimedValue;

use crate::Target;
pub use crate::page::Page;
pub use crate::watch::Watch;

/// The software event that counts nothing.
pub(crate) const DUMMY: u64 = 9;

/// One event to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// `perf_event_attr.type`.
    pub perf_type: u32,
    /// `config`, `config1` and `config2`.
    pub config: [u64; 3],
    /// Whose events it counts.
    pub target: Target,
    /// Whether it counts in the kernel and the hypervisor too.
    pub with_kernel: bool,
}

/// `perf_event_open`, and what can be done with its descriptors.
pub trait Kernel {
    /// An open event, which is closed when it is dropped.
    type Descriptor;

    /// Opens an event in the group of `leader`, or as a leader.
    ///
    /// A leader is enabled at once, or for [`Target::Children`] at their `exec`. The kernel leaves
    /// any other leader out when it checks that a group fits, and the group may then never run.
    fn open(
        &self,
        request: &Request,
        leader: Option<&mut Self::Descriptor>,
    ) -> io::Result<Self::Descriptor>;

    /// Starts or stops a group.
    fn set_enabled(&self, leader: &mut Self::Descriptor, enabled: bool) -> io::Result<()>;

    /// Reads a whole group at one moment, and adds each member's reading to `into`.
    fn read(&self, leader: &mut Self::Descriptor, into: &mut Vec<TimedValue>) -> io::Result<()>;

    /// Maps the page through which the calling thread can read its own counter.
    fn map(&self, _descriptor: &Self::Descriptor) -> Option<Page> {
        None
    }

    /// Starts to look, on each of `cpus`, for programs of `target` that lose their counters.
    fn watch(&self, _target: Target, _cpus: &[u32]) -> Watch {
        Watch::default()
    }
}

/// The kernel that this runs on. On another system it refuses everything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linux;

#[cfg(all(target_os = "linux", target_arch = "arm"))]
mod arm32;

#[cfg(all(target_os = "linux", not(target_arch = "arm")))]
mod calls {
    use std::os::fd::AsRawFd;

    use perf_event::events::Software;
    use perf_event::{Builder, Clock, Counter, ReadFormat, SampleFlag, Sampler};

    use super::*;
    use crate::watch::{Record, Ring, WAKING_BYTES};

    impl Kernel for Linux {
        type Descriptor = Counter;

        fn open(&self, request: &Request, leader: Option<&mut Counter>) -> io::Result<Counter> {
            let mut builder = Builder::new(Software::DUMMY);
            let attributes = builder.attrs_mut();
            attributes.type_ = request.perf_type;
            [attributes.config, attributes.config1, attributes.config2] = request.config;
            let waits_for_exec = leader.is_none() && request.target == Target::Children;
            let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
            builder
                .read_format(ReadFormat::GROUP | times)
                .exclude_kernel(!request.with_kernel)
                .exclude_hv(!request.with_kernel)
                .enabled(!waits_for_exec)
                .enable_on_exec(waits_for_exec);
            match request.target {
                Target::Thread => &mut builder,
                Target::Children => builder.inherit(true),
                Target::Task(id) => builder.inherit(true).observe_pid(id.cast_signed()),
                Target::Cpu(cpu) => builder.any_pid().one_cpu(cpu as usize),
            };
            match leader {
                Some(leader) => builder.build_with_group(leader),
                None => builder.build(),
            }
        }

        fn set_enabled(&self, leader: &mut Counter, enabled: bool) -> io::Result<()> {
            if enabled { leader.enable() } else { leader.disable() }
        }

        fn read(&self, leader: &mut Counter, into: &mut Vec<TimedValue>) -> io::Result<()> {
            let group = leader.read_group()?;
            let [enabled, running] = [group.time_enabled(), group.time_running()]
                .map(|time| time.unwrap_or_default().as_nanos() as u64);
            into.extend(group.iter().map(|it| TimedValue { value: it.value(), enabled, running }));
            Ok(())
        }

        fn map(&self, descriptor: &Counter) -> Option<Page> {
            Page::map(descriptor)
        }

        fn watch(&self, target: Target, cpus: &[u32]) -> Watch {
            Watch::start::<Sampler>(target, cpus)
        }
    }

    impl Ring for Sampler {
        fn open(task: u32, cpu: u32, bytes: usize) -> io::Result<Self> {
            let mut builder = Builder::new(Software::DUMMY);
            builder.observe_pid(task.cast_signed()).one_cpu(cpu as usize).inherit(true);
            builder.comm(true).comm_exec(true).mmap(true).task(true).enabled(true);
            builder.sample_id_all(true).sample(SampleFlag::TIME).clockid(Clock::MONOTONIC);
            builder.wakeup_watermark(WAKING_BYTES as usize).build()?.sampled(bytes)
        }

        fn descriptor(&self) -> i32 {
            self.as_raw_fd()
        }

        fn next(&mut self) -> Option<Record> {
            let record = self.next_record()?;
            Some(Record { kind: record.ty(), misc: record.misc(), body: record.to_vec() })
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Kernel for Linux {
    type Descriptor = std::convert::Infallible;

    fn open(&self, _: &Request, _: Option<&mut Self::Descriptor>) -> io::Result<Self::Descriptor> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn set_enabled(&self, leader: &mut Self::Descriptor, _: bool) -> io::Result<()> {
        match *leader {}
    }

    fn read(&self, leader: &mut Self::Descriptor, _: &mut Vec<TimedValue>) -> io::Result<()> {
        match *leader {}
    }
}
