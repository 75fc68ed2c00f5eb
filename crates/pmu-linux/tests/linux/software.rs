//! Software events on this host's kernel. Where it forbids them, the refusal must say so.

use std::hint::black_box;
use std::process::Command;

use pmu_linux::events::{PAGE_FAULTS, TASK_CLOCK};
use pmu_linux::{Count, Error, LinuxPmu, Omission, OsError, PmuCounters, Target};

/// Page faults and nanoseconds.
fn measure(target: Target, work: impl FnOnce()) -> Option<[u64; 2]> {
    let mut pmu = LinuxPmu::new(target).unwrap();
    match pmu.count([PAGE_FAULTS, TASK_CLOCK]).unwrap().measure(work).map_err(Error::from) {
        Ok(((), counts)) => Some(counts.to_array().map(|count| count.exact().unwrap())),
        Err(Error::System(refusal @ (OsError::Paranoid { .. } | OsError::Forbidden { .. }))) => {
            crate::forbidden::not_tested(refusal);
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// Takes a fault for each 2 MiB, however large the pages are.
fn touch_64_mib() {
    black_box(&mut vec![0_u8; 64 << 20]).iter_mut().step_by(2 << 20).for_each(|byte| *byte = 1);
}

#[test]
fn a_thread_counts_its_own_faults_and_no_others() {
    let Some([faults, time]) = measure(Target::Thread, touch_64_mib) else { return };
    assert!((32..64).contains(&faults) && time > 0, "{faults} faults in {time} ns");
    let elsewhere = || std::thread::spawn(touch_64_mib).join().unwrap();
    let [faults, _] = measure(Target::Thread, elsewhere).unwrap();
    assert!(faults < 32, "{faults} faults");
}

#[test]
fn children_are_counted_and_their_parent_is_not() {
    let Some(counts) = measure(Target::Children, touch_64_mib) else { return };
    assert_eq!(counts, [0, 0]);
    let run = || assert!(Command::new("true").status().unwrap().success());
    let [one, time] = measure(Target::Children, run).unwrap();
    let [twenty, _] = measure(Target::Children, || (0..20).for_each(|_| run())).unwrap();
    assert!(one > 0 && time > 0 && twenty > 15 * one, "{one} and {twenty} faults");
}

#[test]
fn a_running_process_is_counted() {
    use std::process::Stdio;
    let mut shell = Command::new("sh");
    let mut child = shell.args(["-c", "cat; true"]).stdin(Stdio::piped()).spawn().unwrap();
    // Waiting closes its input.
    let counts = measure(Target::Task(child.id()), || assert!(child.wait().unwrap().success()));
    assert!(counts.is_none_or(|[_, time]| time > 0), "{counts:?}");
}

#[test]
fn a_descendant_that_loses_its_counters_leaves_lower_bounds() {
    use std::process::Stdio;
    let Some(_) = measure(Target::Children, || ()) else { return };
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "read line; \"$0\"; true"])
        .arg(crate::uncountable::program(directory.path()));
    let expect_partial = |target, work: &mut dyn FnMut() -> bool| {
        let mut pmu = LinuxPmu::new(target).unwrap();
        let mut counters = pmu.count([TASK_CLOCK]).unwrap();
        let (succeeded, counts) = counters.measure(work).unwrap();
        assert!(succeeded && matches!(counts[TASK_CLOCK], Count::AtLeast(1..)), "{counts}");
        assert_eq!(counters.pmu().omission(), Some(Omission::Dropped));
    };
    expect_partial(Target::Children, &mut || {
        shell.stdin(Stdio::null()).status().unwrap().success()
    });
    let mut child = shell.stdin(Stdio::piped()).spawn().unwrap();
    expect_partial(Target::Task(child.id()), &mut || child.wait().unwrap().success());
}

#[test]
fn more_records_than_a_ring_holds_leave_counts_exact() {
    // Each rename makes 48 bytes of records, and costs far less than a program.
    let script = "for i in $(seq 40); do for i in $(seq 400); do printf 0123456789 >/proc/self/comm; done; sleep .01; done";
    let run = || assert!(Command::new("sh").args(["-c", script]).status().unwrap().success());
    assert!(measure(Target::Children, run).is_none_or(|[faults, _]| faults > 0));
}
