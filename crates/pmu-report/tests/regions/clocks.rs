//! Regions on the DWT, whose wraps only a clock can show, where a reading leaves that clock out.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use armv8_pmu::cortex_m::events::CPU_CYCLES;
use pmu_mock::{CortexM, CortexMModel, ModelClock};
use pmu_profile::{Regions, Ring};
use pmu_traits::Count::{self, AtLeast, Exact};
use pmu_traits::{Clock, Shared};

use crate::boards::{Board, M33, leak, timing};
use crate::host::Host;

type Pmu = Shared<<M33 as Board<1>>::Pmu, 1>;

const WRAP: u64 = 1 << 32;

/// The PMU's clock, until it is told to stand still.
#[derive(Clone, Copy)]
struct Stoppable {
    clock: ModelClock<'static, CortexM>,
    is_stopped: &'static AtomicBool,
}

impl Clock for Stoppable {
    fn now(&mut self) -> u64 {
        if self.is_stopped.load(Relaxed) { 0 } else { self.clock.now() }
    }

    fn hz(&self) -> std::num::NonZeroU32 {
        self.clock.hz()
    }
}

struct Rig {
    model: &'static CortexMModel,
    pmu: &'static Pmu,
    regions: &'static Regions<Pmu, 1, 4, 4, Stoppable>,
}

impl Rig {
    fn new() -> Self {
        let (model, pmu, regions) = (leak(M33::model()), leak(Pmu::new()), leak(Regions::new()));
        pmu.start(M33::counters(model)).unwrap();
        regions.count(pmu);
        regions.switch_to(0);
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
        let (rig, is_stopped) = (Rig::new(), leak(AtomicBool::new(false)));
        let clock = Stoppable { clock: timing(rig.model).clock, is_stopped };
        let recorder = leak(Ring::<1024>::new()).open(clock);
        rig.regions.record_spans(recorder);
        rig.work(WRAP);
        rig.regions.measure("short", || rig.work(2000));
        rig.pmu.poll().unwrap();
        rig.regions.measure("long", || ());
        is_stopped.store(stops, Relaxed);
        rig.regions.measure("long", || rig.work(WRAP + 1000));
        assert_eq!(["short", "long"].map(|name| rig.total(name)), [Exact(2000), AtLeast(1000)]);
        let [_, total, ..] = Host::drain(&recorder).figures("long")[0];
        assert!(matches!(total, AtLeast(1000..2000)), "{total}");
    }
}
