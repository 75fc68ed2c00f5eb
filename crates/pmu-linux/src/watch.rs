//! Notices programs that lose their counters.
//!
//! Linux closes a task's events in the middle of the `exec` of a set-id or unreadable program. No
//! count shows that, but the task's records do: it seems to exit before any code has been mapped.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};

// From `uapi/linux/perf_event.h`.
const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const BY_EXEC: u16 = 1 << 13;
pub(crate) const HEADER_BYTES: usize = 8;

/// A mapping's record, with the longest path.
const LONGEST_RECORD: usize = 4096 + 64;
/// A program makes under 1 KiB of records. The smaller ring is for a user who is short of
/// locked memory.
const RING_BYTES: [usize; 2] = [256 << 10, 32 << 10];
/// A ring wakes its reader when it holds this much.
pub(crate) const WAKING_BYTES: u32 = 8 << 10;

/// Why some of a task's descendants were not counted, or may not have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Omission {
    /// One lost its counters.
    #[error(
        "the kernel dropped the counters of a program that changes its user, group or \
         capabilities or is not readable; count a plain copy, or the whole system"
    )]
    Dropped,
    /// Their records came faster than they were read.
    #[error(
        "programs started too fast to see that each kept its counters; try again, or count the \
         whole system"
    )]
    Overrun,
    /// Their records could not be had.
    #[error(
        "programs cannot be checked for keeping their counters ({0}); raise `ulimit -l` and \
         `ulimit -n`, or count the whole system"
    )]
    Unwatched(io::ErrorKind),
}

/// One CPU's records of the `exec`s, mappings of code and exits of a task and its descendants.
/// Each record ends in the time of the monotonic clock.
pub(crate) trait Ring: Send + 'static {
    /// Task 0 is the calling thread.
    fn open(task: u32, cpu: u32, bytes: usize) -> io::Result<Self>
    where
        Self: Sized;

    fn descriptor(&self) -> i32;

    fn next(&mut self) -> Option<Record>;
}

pub(crate) struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Vec<u8>,
}

impl Record {
    /// Its time, its thread and its kind, if it is a step in a program's life.
    fn step(&self) -> Option<(u64, u32, u32)> {
        let thread = match self.kind {
            COMM if self.misc & BY_EXEC != 0 => self.body.get(4..)?,
            MMAP => self.body.get(4..)?,
            EXIT => self.body.get(8..)?,
            _ => return None,
        };
        let time = u64::from_ne_bytes(*self.body.last_chunk()?);
        Some((time, u32::from_ne_bytes(*thread.first_chunk()?), self.kind))
    }
}

/// A watch on a task's descendants. The default one has nothing to look for.
#[derive(Default)]
pub struct Watch(Option<Arc<Mutex<Log>>>);

impl Watch {
    /// The kernel maps no inherited event that is for all CPUs, so each has its own ring.
    #[cfg(target_os = "linux")]
    pub(crate) fn start<R: Ring>(target: crate::Target, cpus: &[u32]) -> Self {
        let task = if let crate::Target::Task(id) = target { id } else { 0 };
        let open = |bytes| -> io::Result<Log> {
            let ring = |&cpu| Ok(Box::new(R::open(task, cpu, bytes)?) as Box<dyn Ring>);
            let rings = cpus.iter().map(ring).collect::<io::Result<_>>()?;
            Ok(Log { rings, bytes, ..Log::default() })
        };
        let log = open(RING_BYTES[0]).or_else(|_| open(RING_BYTES[1])).and_then(keep_reading);
        Self(Some(log.unwrap_or_else(|error| {
            let omission = Some(Omission::Unwatched(error.kind()));
            Arc::new(Mutex::new(Log { omission, ..Log::default() }))
        })))
    }

    /// What has been left out up to now.
    #[inline]
    pub(crate) fn omission(&self) -> Option<Omission> {
        self.0.as_deref().and_then(catch_up)
    }
}

/// Starts a thread that empties the rings until the log is dropped. It wakes only when they fill,
/// since each switch to it would be counted as the program's work.
#[cfg(target_os = "linux")]
fn keep_reading(mut log: Log) -> io::Result<Arc<Mutex<Log>>> {
    use std::os::fd::AsRawFd;

    use mio::unix::SourceFd;
    use mio::{Events, Interest, Poll, Token};

    let (mut poll, (closing, alive)) = (Poll::new()?, io::pipe()?);
    for descriptor in log.rings.iter().map(|ring| ring.descriptor()).chain([closing.as_raw_fd()]) {
        poll.registry().register(&mut SourceFd(&descriptor), Token(0), Interest::READABLE)?;
    }
    log.alive = Some(alive);
    let shared = Arc::new(Mutex::new(log));
    let weak = Arc::downgrade(&shared);
    std::thread::Builder::new().name("pmu-watch".into()).spawn(move || {
        let (_closing, mut events) = (closing, Events::with_capacity(16));
        while weak.upgrade().is_some_and(|log| log.lock().is_ok_and(|mut log| log.advance())) {
            // It fails only if a signal interrupts it.
            let _ = poll.poll(&mut events, None);
        }
    })?;
    Ok(shared)
}

fn catch_up(log: &Mutex<Log>) -> Option<Omission> {
    let Ok(mut log) = log.lock() else { return Some(Omission::Overrun) };
    // The second pass judges what the first has read.
    log.advance();
    log.advance();
    log.omission
}

#[derive(Default)]
struct Log {
    rings: Vec<Box<dyn Ring>>,
    bytes: usize,
    /// Those that have been read and not yet judged.
    steps: Vec<(u64, u32, u32)>,
    /// The threads whose `exec` has mapped no code yet.
    starting: HashSet<u32>,
    omission: Option<Omission>,
    /// Its closing wakes the thread, which then ends.
    alive: Option<io::PipeWriter>,
}

impl Log {
    /// Makes one pass over the rings, and says whether another can tell more.
    fn advance(&mut self) -> bool {
        self.omission = self.omission.or_else(|| self.pass().err());
        self.omission.is_none()
    }

    fn pass(&mut self) -> Result<(), Omission> {
        // A thread's records are spread over the rings. All that are older than one which has been
        // read will be found in this pass, so only those are judged.
        let horizon = self.steps.last().map_or(0, |step| step.0);
        for ring in &mut self.rings {
            let mut bytes = 0;
            while let Some(record) = ring.next() {
                bytes += HEADER_BYTES + record.body.len();
                // The kernel tells of a loss only with its next record, which may never come.
                if record.kind == LOST || bytes + LONGEST_RECORD >= self.bytes {
                    return Err(Omission::Overrun);
                }
                self.steps.extend(record.step());
            }
        }
        self.steps.sort_by_key(|step| step.0);
        let ready = self.steps.partition_point(|step| step.0 <= horizon);
        for (_, thread, kind) in self.steps.drain(..ready) {
            if kind == COMM {
                self.starting.insert(thread);
            } else if self.starting.remove(&thread) && kind == EXIT {
                return Err(Omission::Dropped);
            }
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// A ring that is empty once at each `None`.
    impl Ring for std::vec::IntoIter<Option<Record>> {
        fn open(_: u32, _: u32, _: usize) -> io::Result<Self> {
            Err(io::ErrorKind::PermissionDenied.into())
        }

        fn descriptor(&self) -> i32 {
            -1
        }

        fn next(&mut self) -> Option<Record> {
            Iterator::next(self)?
        }
    }

    fn at(time: u64, kind: u32) -> Option<Record> {
        let body = [&[7; 16][..], &time.to_ne_bytes()].concat();
        Some(Record { kind, misc: BY_EXEC, body })
    }

    fn verdict<const N: usize>(rings: [Vec<Option<Record>>; N]) -> Option<Omission> {
        let rings = rings.map(|ring| Box::new(ring.into_iter()) as Box<dyn Ring>).into();
        catch_up(&Mutex::new(Log { rings, bytes: RING_BYTES[1], ..Log::default() }))
    }

    #[test]
    fn a_thread_is_followed_from_ring_to_ring() {
        let late_mapping = vec![None, at(2, MMAP)];
        assert_eq!(verdict([late_mapping, vec![at(1, COMM), at(3, EXIT)]]), None);
        let second_exec = [vec![at(2, MMAP), at(4, EXIT)], vec![at(1, COMM), at(3, COMM)]];
        assert_eq!(verdict(second_exec), Some(Omission::Dropped));
    }

    #[test]
    fn a_ring_that_was_full_or_cannot_be_opened_proves_nothing() {
        let full = (0..1000).map(|time| at(time, MMAP)).collect();
        assert_eq!(verdict([full]), Some(Omission::Overrun));
        let watch = Watch::start::<std::vec::IntoIter<_>>(crate::Target::Children, &[0]);
        assert_eq!(watch.omission(), Some(Omission::Unwatched(io::ErrorKind::PermissionDenied)));
    }
}
