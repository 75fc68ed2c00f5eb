//! A debugger that clears TRCENA, and a handle that moves to another core.

use armv8_pmu::{Counters, Shared};

use crate::*;

const VTOR: usize = 0xED08;

/// The cycles of a measurement that `disturb` interrupts, in each way of measuring. The measurement
/// after each must be exact again.
fn in_every_way<P: PmuCounters<Event = Event>>(
    model: &CortexMModel,
    pmu: P,
    disturb: impl Fn(),
) -> [Count; 4] {
    let plain = || model.advance(500);
    let disturbed = || (plain(), disturb(), plain()).0;
    let assert_whole = |[count]: [Count; 1]| assert!(matches!(count, Exact(500..510)), "{count:?}");
    let mut counters = Counters::new(pmu, [CPU_CYCLES]).unwrap();

    // The second finds the device programmed.
    let [first, repeated] = [(); 2].map(|()| {
        let count = counters.measure(disturbed).unwrap().1[CPU_CYCLES];
        assert_whole(counters.measure(plain).unwrap().1.to_array());
        count
    });

    counters.begin().unwrap();
    disturbed();
    let ended = counters.end().unwrap()[CPU_CYCLES];

    let shared = Shared::new();
    shared.start(counters).unwrap();
    let span = shared.measure(disturbed).unwrap().1[CPU_CYCLES];
    assert_whole(shared.measure(plain).unwrap().1.to_array());
    [first, repeated, ended, span]
}

#[test]
fn the_dwt_names_a_debugger_that_clears_trcena() {
    let model = CortexMModel::m33();
    let counts = in_every_way(&model, dwt(&model), || model.poke(DEMCR, 0));
    assert_eq!(counts, [Unavailable(Reason::TraceDisabled); 4]);
}

#[test]
fn the_pmu_names_a_debugger_that_clears_trcena() {
    let model = CortexMModel::m55();
    let leave = || model.poke(DEMCR, 0);
    assert_eq!(in_every_way(&model, pmu(&model), leave), [Unavailable(Reason::TraceDisabled); 4]);

    // With events there is a gate, whose enables then read as zero.
    let mut counters = Counters::new(pmu(&model), [CPU_CYCLES, STALL_BACKEND]).unwrap();
    let measured = counters.measure(leave).unwrap().1;
    counters.begin().unwrap();
    leave();
    for counts in [measured, counters.read().unwrap(), counters.end().unwrap()] {
        assert_eq!(counts.to_array(), [Unavailable(Reason::TraceDisabled); 2]);
    }
}

#[test]
fn a_dwt_measurement_that_ends_on_another_core_has_no_count() {
    let model = CortexMModel::m33();
    let migrate = || model.poke(VTOR, model.peek(VTOR) ^ 0x1000_0000);
    assert_eq!(in_every_way(&model, dwt(&model), migrate), [Unavailable(Reason::StateLost); 4]);
}

#[test]
fn a_pmu_measurement_that_ends_on_another_core_has_no_count() {
    let model = CortexMModel::m55();
    let migrate = || model.poke(VTOR, model.peek(VTOR) ^ 0x1000_0000);
    assert_eq!(in_every_way(&model, pmu(&model), migrate), [Unavailable(Reason::StateLost); 4]);
}

#[test]
fn a_measurement_that_begins_on_another_core_and_comes_back_has_no_count() {
    fn check(model: &CortexMModel, pmu: impl PmuCounters<Event = Event>) {
        let mut counters = Counters::new(pmu, [CPU_CYCLES]).unwrap();
        counters.measure(|| ()).unwrap();
        model.poke(VTOR, 0x1000_0000);
        let ((), counts) = counters.measure(|| model.poke(VTOR, 0)).unwrap();
        assert_eq!(counts[CPU_CYCLES], Unavailable(Reason::StateLost));
    }
    let model = CortexMModel::m55();
    check(&model, pmu(&model));
    check(&model, dwt(&model));
}
