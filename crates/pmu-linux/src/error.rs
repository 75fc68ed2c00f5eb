//! What Linux refuses, each with its cause and a remedy.

use std::io;
use std::path::PathBuf;

/// Why events cannot be found, opened or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OsError {
    #[error("counting on this host needs Linux's perf events; run it on a Linux system")]
    NotLinux,
    #[error(
        "cannot count {event}: the kernel has no PMU for the CPUs; in a virtual machine turn on \
         its virtual PMU, on a board check the device tree's pmu node and CONFIG_HW_PERF_EVENTS, \
         or count software events such as task-clock"
    )]
    NoPmu { event: String },
    #[error(
        "the kernel has no CCI PMU; the device tree must have an enabled CCI node with a pmu \
         child, which many boards leave out, and the kernel needs CONFIG_ARM_CCI_PMU"
    )]
    NoCci,
    #[error("the kernel has no PMU named `{name}`; choose one of {known}")]
    UnknownPmu { name: String, known: String },
    #[error(
        "unknown event `{0}`; give a name from `pmu events` or `perf list`, a number such as \
         0x11, or PMU/EVENT/"
    )]
    UnknownEvent(String),
    #[error("cannot use event `{event}`: {problem}")]
    BadEvent { event: String, problem: String },
    #[error("{pmu} does not count {event}; choose an event from {}", .listing.display())]
    Unsupported { event: String, pmu: String, listing: PathBuf },
    #[error(
        "no permission to count {event}: kernel.perf_event_paranoid is {level}; run as root or \
         with CAP_PERFMON, or use `sysctl kernel.perf_event_paranoid={needed}`"
    )]
    Paranoid { event: String, level: i32, needed: i32 },
    #[error(
        "no permission to count {event}, although kernel.perf_event_paranoid allows it; allow \
         perf_event_open in the container or security policy, and count only your own processes"
    )]
    Forbidden { event: String },
    #[error(
        "too few file descriptors to open {event}: each event takes one on each CPU; raise the \
         limit with `ulimit -n`, or count fewer events"
    )]
    TooFewDescriptors { event: String },
    #[error("CPU {0} is offline or does not exist; see /sys/devices/system/cpu/online")]
    Offline(u32),
    #[error(
        "the kernel refuses to count {event}: {cause}; check the event with `perf list`, that \
         the process exists, and that the kernel has CONFIG_PERF_EVENTS"
    )]
    Refused { event: String, cause: io::Error },
    #[error("cannot read or control the open events: {0}; open them again")]
    Failed(io::Error),
    #[error("cannot read {}: {cause}; check that sysfs is mounted", .path.display())]
    Sysfs { path: PathBuf, cause: io::Error },
}

impl OsError {
    pub(crate) fn bad_event(event: impl ToString, problem: impl ToString) -> Self {
        Self::BadEvent { event: event.to_string(), problem: problem.to_string() }
    }
}
