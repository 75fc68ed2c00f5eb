//! A list of events, opened in as few groups as will fit.

use std::io;

use pmu_traits::TimedValue;

use crate::kernel::{DUMMY, Kernel, Request};
use crate::page::GroupPages;
use crate::placement::{Part, TYPE_SOFTWARE};
use crate::watch::Watch;
use crate::{Event, OsError, System, Target};

// Linux's numbers, which are the same on every architecture.
const ECHILD: i32 = 10;
const ENODEV: i32 = 19;
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;

/// The bit of `config1` that asks arm64 for reads from user space.
const USER_ACCESS: u64 = 1 << 1;

struct Group<D> {
    first: Part,
    leader: D,
    followers: Vec<D>,
    /// The position of each member's event in the caller's list.
    lanes: Vec<usize>,
}

/// Open events. Dropping this closes them.
pub(crate) struct Groups<K: Kernel> {
    groups: Vec<Group<K::Descriptor>>,
    /// Stopped events that children do not inherit. Without one beside each group, the kernel may
    /// swap the thread's events with a child's copies, and later children then go uncounted.
    anchors: Vec<K::Descriptor>,
    members: Vec<TimedValue>,
    /// The lanes of a CCI's events, each with its first value once that has been read.
    gated: Vec<(usize, Option<u64>)>,
    has_seen_traffic: bool,
    pub pages: Option<GroupPages>,
    pub watch: Watch,
}

impl<K: Kernel> Groups<K> {
    /// Opens `events`, and leaves them stopped. Their values start from no particular number.
    pub fn open(
        kernel: &K,
        system: &System,
        events: &[Event],
        target: Target,
        with_kernel: bool,
    ) -> Result<Self, OsError> {
        let mut parts = Vec::new();
        for (lane, &event) in events.iter().enumerate() {
            parts.extend(system.place(lane, event, target, with_kernel)?.0);
        }
        let direct = target == Target::Thread && allows_direct_reads(system, &parts);
        let is_inherited = matches!(target, Target::Children | Target::Task(_))
            && parts.iter().any(|part| !part.is_uncore);
        let mut this = Self {
            groups: Vec::new(),
            anchors: Vec::new(),
            members: Vec::new(),
            gated: parts.iter().filter(|it| it.may_be_gated).map(|it| (it.lane, None)).collect(),
            has_seen_traffic: false,
            pages: None,
            // First, so that its thread inherits no counter.
            watch: match is_inherited {
                true => kernel.watch(target, &system.present_cpus()?),
                false => Watch::default(),
            },
        };
        for mut part in parts {
            part.request.config[1] |= if direct { USER_ACCESS } else { 0 };
            let explain = |cause| explain(system, events[part.lane], &part.request, cause);
            this.add(kernel, part).map_err(explain)?;
        }
        for group in &mut this.groups {
            let Part { lane, request, .. } = group.first;
            let explain = |cause| explain(system, events[lane], &request, cause);
            group.add_witness(kernel).map_err(explain)?;
            if request.target == Target::Children {
                let own = Request { target: Target::Thread, ..request };
                // Before Linux 6.2, the watch's software events are kept apart from hardware's.
                for own in [own, dummy(own)] {
                    let mut anchor = kernel.open(&own, None).map_err(explain)?;
                    kernel.set_enabled(&mut anchor, false).map_err(OsError::Failed)?;
                    this.anchors.push(anchor);
                }
            } else {
                kernel.set_enabled(&mut group.leader, false).map_err(OsError::Failed)?;
            }
        }
        if let (true, [group]) = (direct, &this.groups[..]) {
            let members = [&group.leader].into_iter().chain(&group.followers);
            this.pages =
                members.map(|it| kernel.map(it)).collect::<Option<_>>().map(GroupPages::new);
        }
        Ok(this)
    }

    /// Only the kernel knows what fits, and it says so by refusing a member.
    fn add(&mut self, kernel: &K, part: Part) -> io::Result<()> {
        for group in self.groups.iter_mut().filter(|group| group.first.pmu == part.pmu) {
            match kernel.open(&part.request, Some(&mut group.leader)) {
                Ok(follower) => {
                    group.followers.push(follower);
                    group.lanes.push(part.lane);
                    return Ok(());
                }
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                Err(error) => return Err(error),
            }
        }
        let leader = kernel.open(&part.request, None)?;
        self.groups.push(Group {
            first: part,
            leader,
            followers: Vec::new(),
            lanes: vec![part.lane],
        });
        Ok(())
    }

    /// Starts the groups, apart from those that wait for an `exec`.
    pub fn start(&mut self, kernel: &K) -> Result<(), OsError> {
        (self.groups.iter_mut().filter(|group| group.first.request.target != Target::Children))
            .try_for_each(|group| kernel.set_enabled(&mut group.leader, true))
            .map_err(OsError::Failed)
    }

    /// Stops them in reverse, so that each group's time lies within that of those before it.
    pub fn stop(&mut self, kernel: &K) -> Result<(), OsError> {
        (self.groups.iter_mut().rev())
            .try_for_each(|group| kernel.set_enabled(&mut group.leader, false))
            .map_err(OsError::Failed)
    }

    /// Reads as many events as `into` holds, and says whether all are still whole. They are not
    /// once their CPU has been offline.
    pub fn read(&mut self, kernel: &K, into: &mut [TimedValue]) -> Result<bool, OsError> {
        into.fill(TimedValue::default());
        for group in &mut self.groups {
            group.read(kernel, &mut self.members).map_err(OsError::Failed)?;
            if self.members.len() != 1 + group.followers.len() {
                return Ok(false);
            }
            for (&lane, member) in group.lanes.iter().zip(&self.members) {
                // Each type of core counts a share of the same time, so they are added before any
                // scaling, and measured against the innermost group's time.
                if let Some(sum) = into.get_mut(lane) {
                    sum.value = sum.value.wrapping_add(member.value);
                    sum.running = sum.running.wrapping_add(member.running);
                    sum.enabled = member.enabled;
                }
            }
        }
        for (lane, first) in &mut self.gated {
            let now = into.get(*lane).map(|reading| reading.value);
            self.has_seen_traffic |= now.is_some_and(|now| *first.get_or_insert(now) != now);
        }
        Ok(true)
    }

    /// Whether `lane` is an event of a CCI that has been seen to count, so that its zero is true.
    pub fn vouches_for(&self, lane: usize) -> bool {
        self.has_seen_traffic && self.gated.iter().any(|gated| gated.0 == lane)
    }
}

fn dummy(like: Request) -> Request {
    Request { perf_type: TYPE_SOFTWARE, config: [DUMMY, 0, 0], ..like }
}

impl<D> Group<D> {
    /// A CPU that goes offline breaks up its groups, and their counts freeze for good. That shows
    /// in a group's size, so an event on its own is given a companion.
    fn add_witness(&mut self, kernel: &impl Kernel<Descriptor = D>) -> io::Result<()> {
        let Part { request, is_uncore, .. } = self.first;
        if matches!(request.target, Target::Cpu(_)) && !is_uncore && self.followers.is_empty() {
            self.followers.push(kernel.open(&dummy(request), Some(&mut self.leader))?);
        }
        Ok(())
    }

    fn read(
        &mut self,
        kernel: &impl Kernel<Descriptor = D>,
        into: &mut Vec<TimedValue>,
    ) -> io::Result<()> {
        // A read is refused for the moment in which an exiting child's copy is taken apart.
        for _ in 0..1000 {
            into.clear();
            match kernel.read(&mut self.leader, into) {
                Err(error) if error.raw_os_error() == Some(ECHILD) => std::thread::yield_now(),
                read => return read,
            }
        }
        Err(io::Error::from_raw_os_error(ECHILD))
    }
}

/// With several types of core, the thread could be moved to one that traps the read.
fn allows_direct_reads(system: &System, parts: &[Part]) -> bool {
    let mut cores = system.core_types();
    let (Some(only), None) = (cores.next(), cores.next()) else { return false };
    cfg!(target_arch = "aarch64")
        && parts.iter().all(|part| part.pmu == only.perf_type)
        && system.sysctl("perf_user_access") == Some(1)
}

fn explain(system: &System, event: Event, request: &Request, cause: io::Error) -> OsError {
    let event = event.to_string();
    match (cause.raw_os_error(), request.target) {
        (Some(EMFILE | ENFILE), _) => OsError::TooFewDescriptors { event },
        (Some(ENODEV), Target::Cpu(cpu)) => OsError::Offline(cpu),
        (_, target) if cause.kind() == io::ErrorKind::PermissionDenied => {
            let needed = match target {
                Target::Cpu(_) => 0,
                _ if request.with_kernel => 1,
                _ => 2,
            };
            match system.sysctl("perf_event_paranoid") {
                Some(level) if level > needed => OsError::Paranoid { event, level, needed },
                _ => OsError::Forbidden { event },
            }
        }
        _ => OsError::Refused { event, cause },
    }
}
