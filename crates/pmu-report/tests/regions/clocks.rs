//! Regions on the DWT, whose wraps only a clock can show, where a reading leaves that clock out.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use armv8_pmu::cortex_m::events::CPU_CYCLES;
use pmu_mock::{CortexM, CortexMModel, ModelClock};
use pmu_profile::{Regions, Ring};
use pmu_traits::Count::{self, AtLeast, Exact};
use pmu_traits::{Clock, Shared};

use crate::boards::{Board, M33, leak, timing};
use crate::host::Host;

type Pmu = Shared<<M33 as Board<1>>::Pmu, 1>;

const WRAP: u64 = 1 << 32;

/// The PMU's clock, less the time that it has `lost`.
#[derive(Clone, Copy)]
struct Lagging {
    clock: ModelClock<'static, CortexM>,
    lost: &'static AtomicU64,
}

impl Clock for Lagging {
    fn now(&mut self) -> u64 {
        self.clock.now().saturating_sub(self.lost.load(Relaxed))
    }

    fn hz(&self) -> std::num::NonZeroU32 {
        self.clock.hz()
    }
}

struct Rig {
    model: &'static CortexMModel,
    pmu: &'static Pmu,
    regions: &'static Regions<Pmu, 1, 4, 4, Lagging>,
}

impl Rig {
    fn new() -> Self {
        let rig = Self::without_tasks();
        rig.regions.switch_to(0);
        rig
    }

    fn without_tasks() -> Self {
        let (model, pmu, regions) = (leak(M33::model()), leak(Pmu::new()), leak(Regions::new()));
        pmu.start(M33::counters(model)).unwrap();
        regions.count(pmu);
        Self { model, pmu, regions }
    }

    fn work(&self, cycles: u64) {
        self.model.run(cycles, &[(CPU_CYCLES, 0); 0]);
    }

    /// The total, less the few cycles that readings take.
    fn total(&self, name: &str) -> Count {
        let round = |cycles| cycles / 1000 * 1000;
        match self.regions.get(name).unwrap().total()[CPU_CYCLES] {
            Exact(cycles) => Exact(round(cycles)),
            AtLeast(cycles) => AtLeast(round(cycles)),
            other => other,
        }
    }

    /// Runs `work` in task 0, with the regions "zero" and "one" open in tasks 0 and 1.
    fn in_two_tasks(&self, work: impl FnOnce()) -> [Count; 2] {
        let zero = self.regions.enter("zero");
        self.regions.switch_to(1);
        let one = self.regions.enter("one");
        self.regions.switch_to(0);
        work();
        drop((one, zero));
        ["zero", "one"].map(|name| self.total(name))
    }
}

#[test]
fn switches_alone_keep_busy_tasks_exact() {
    let rig = Rig::new();
    let totals = rig.in_two_tasks(|| {
        for task in [1, 0].repeat(20) {
            rig.work(500_000_000);
            rig.regions.switch_to(task);
        }
    });
    assert_eq!(totals, [Exact(10_000_000_000); 2]);
}

#[test]
fn a_wrap_before_a_switch_is_not_given_to_the_next_task() {
    // After the poll, the rest of the work is short enough for the clock to prove the whole lap.
    for polled in [0, 400_000_000] {
        let rig = Rig::new();
        let totals = rig.in_two_tasks(|| {
            rig.work(polled);
            rig.pmu.poll().unwrap();
            // The first reading after a poll takes a slow path, which reads the clock.
            rig.regions.measure("leaf", || ());
            rig.work(WRAP + 7000 - polled);
            rig.regions.switch_to(1);
            rig.work(3000);
        });
        assert_eq!(totals, [AtLeast(7000), AtLeast(3000)]);
    }
}

#[test]
fn a_wrap_while_a_task_is_switched_out_leaves_its_call_a_lower_bound() {
    let rig = Rig::new();
    rig.regions.measure("first", || ());
    rig.regions.measure("waits", || {
        rig.work(1000);
        rig.regions.switch_to(1);
        rig.work(5 << 30);
        rig.regions.switch_to(0);
    });
    let total = rig.regions.get("waits").unwrap().total()[CPU_CYCLES];
    assert!(matches!(total, AtLeast(1000..1100)), "{total}");
}

#[test]
fn polls_keep_a_call_exact_across_a_long_wait() {
    let rig = Rig::new();
    let totals = rig.in_two_tasks(|| {
        rig.work(5000);
        rig.regions.switch_to(2);
        for _ in 0..8 {
            rig.work(WRAP / 2);
            rig.pmu.poll().unwrap();
        }
        rig.regions.switch_to(1);
        rig.work(3000);
    });
    assert_eq!(totals, [Exact(5000), Exact(3000)]);
}

#[test]
fn a_rings_clock_stands_in_for_the_pmus_only_while_it_keeps_up() {
    for stops in [false, true] {
        let (rig, lost) = (Rig::new(), leak(AtomicU64::new(0)));
        let clock = Lagging { clock: timing(rig.model).clock, lost };
        let recorder = leak(Ring::<1024>::new()).open(clock);
        rig.regions.record_spans(recorder);
        rig.work(WRAP);
        rig.regions.measure("short", || rig.work(2000));
        rig.pmu.poll().unwrap();
        rig.regions.measure("long", || ());
        lost.store(if stops { u64::MAX } else { 0 }, Relaxed);
        rig.regions.measure("long", || rig.work(WRAP + 1000));
        assert_eq!(["short", "long"].map(|name| rig.total(name)), [Exact(2000), AtLeast(1000)]);
        let [_, total, ..] = Host::drain(&recorder).figures("long")[0];
        assert!(matches!(total, AtLeast(1000..2000)), "{total}");
    }
}

#[test]
fn a_wrap_that_the_rings_clock_missed_is_not_given_to_a_later_call() {
    let (rig, lost) = (Rig::without_tasks(), leak(AtomicU64::new(0)));
    let clock = Lagging { clock: timing(rig.model).clock, lost };
    rig.regions.record_spans(leak(Ring::<1024>::new()).open(clock));
    rig.regions.measure("outer", || {
        rig.work(400_000_000);
        rig.pmu.poll().unwrap();
        rig.regions.measure("leaf", || ());
        let sleep = WRAP + 7000 - 400_000_000;
        rig.work(sleep);
        lost.store(sleep, Relaxed);
        rig.regions.measure("short", || rig.regions.measure("leaf", || rig.work(3000)));
    });
    assert_eq!(rig.total("short"), AtLeast(3000));
}

#[test]
fn polls_by_a_span_keep_a_call_with_no_switch_exact() {
    let rig = Rig::new();
    let mut span = rig.pmu.begin().unwrap();
    rig.regions.measure("long", || {
        for _ in 0..10 {
            rig.work(1_000_000_000);
            span.lap().unwrap();
        }
    });
    assert_eq!(rig.total("long"), Exact(10_000_000_000));
}

#[test]
fn new_counters_inside_an_inner_call_take_nothing_from_the_outer_ones_self() {
    let rig = Rig::without_tasks();
    rig.regions.measure("outer", || {
        rig.work(2_000_000_000);
        rig.pmu.poll().unwrap();
        rig.regions.measure("inner", || {
            rig.regions.measure("leaf", || ());
            rig.pmu.stop().unwrap();
            rig.pmu.start(M33::counters(rig.model)).unwrap();
        });
    });
    let own = rig.regions.get("outer").unwrap().own()[CPU_CYCLES];
    assert!(matches!(own, Exact(2_000_000_000..2_000_001_000) | Count::Unavailable(_)), "{own}");
}

#[test]
fn other_regions_that_interrupt_a_call_leave_the_pmu_usable() {
    let rig = Rig::without_tasks();
    let others: &Regions<Pmu, 1, 4, 4> = leak(Regions::new());
    others.count(rig.pmu);
    rig.regions.measure("first", || ());
    // As an NMI would, while the regions are locked and have the hold.
    rig.regions.line(0, 0, |_| others.measure("other", || ())).unwrap();
    assert_eq!(rig.pmu.begin().map(drop), Ok(()));
}
