//! The Cortex-M model.

use pmu_mock::{BusError, CortexMConfig, CortexMModel};
use pmu_traits::RegisterAccess;

use crate::{counts, write_all};

const TRACE_ON: (usize, u32) = (0xEDFC, 1 << 24);
const CYCLES_IN_A_PAIR: [(usize, u32); 4] =
    [(0x3400, 0x11), (0x3404, 0x1E), (0x3C00, 3), (0x3E04, 1)];

#[test]
fn nothing_answers_or_counts_without_trcena() {
    let model = CortexMModel::m55();
    write_all(&model, &CYCLES_IN_A_PAIR);
    assert_eq!((model.bus().read(0x3E00), model.peek(0x3E04)), (Ok(0), 0));
    write_all(&model, &[&[TRACE_ON][..], &CYCLES_IN_A_PAIR].concat());
    model.advance(0x2_0001);
    write_all(&model, &[(0xEDFC, 0)]);
    model.advance(9);
    assert_eq!(counts(&model), [1, 2]);
}

#[test]
fn event_counters_are_hard_to_read_right() {
    let model = CortexMModel::m55();
    write_all(&model, &[&[TRACE_ON][..], &CYCLES_IN_A_PAIR, &[(0x1000, 1 << 17)]].concat());
    model.advance(5);
    assert_ne!(counts(&model), [5, 0], "a DWT profiling counter is on");
    assert!(model.bus().read(0x3000).unwrap() > 0xFFFF);
    assert_eq!(model.bus().read(0x3020), Err(BusError::Unmapped));
}

#[test]
fn a_locked_dwt_drops_writes() {
    let model = CortexMModel::new(CortexMConfig::M7);
    write_all(&model, &[TRACE_ON, (0x1000, 1)]);
    model.advance(5);
    write_all(&model, &[(0x1FB0, 0xC5AC_CE55), (0x1000, 1)]);
    model.advance(7);
    assert_eq!(model.peek(0x1004), 7);
}
