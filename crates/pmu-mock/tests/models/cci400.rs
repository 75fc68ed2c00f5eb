use pmu_mock::{Action, BusError, Cci400Config, Cci400Model, CciSecurity};
use pmu_traits::{Clock, Counter, RegisterAccess};

use crate::code::Code;
use crate::{counter, counts, write_all};

pub const READS: Code = Code(0x63);

/// An r1 that is counting cycles, and `READS` on counter 0.
pub fn counting() -> Cci400Model {
    let model = Cci400Model::r1();
    write_all(&model, &[(0xA000, READS.0), (0xA008, 1), (0x9008, 1), (0x100, 1)]);
    model
}

#[test]
fn a_wrap_raises_a_flag_that_only_writing_one_clears() {
    let model = counting();
    model.set_counter(counter(0), u64::MAX - 1);
    model.occur(READS, 1);
    assert!(!model.interrupt());
    model.occur(READS, 3);
    assert_eq!(counts(&model), [2]);
    write_all(&model, &[(0xA00C, 0), (0x100, 0b011)]);
    assert_eq!((counts(&model), model.peek(0x9004), model.peek(0xA00C)), ([0], 4, 1));
    write_all(&model, &[(0xA00C, 1)]);
    assert!(!model.interrupt());
}

#[test]
fn the_divider_carries_its_remainder() {
    let model = counting();
    write_all(&model, &[(0x100, 0b1001)]);
    model.advance(100);
    model.advance(28);
    assert_eq!(model.counter(Counter::CYCLES), 2);
}

#[test]
fn debug_gating_stops_cycles_only_with_dp() {
    let model = counting();
    model.apply(Action::Gate);
    model.occur(READS, 10);
    write_all(&model, &[(0x100, 0x21)]);
    model.occur(READS, 10);
    assert_eq!((model.counter(Counter::CYCLES), counts(&model)), (10, [0]));
}

#[test]
fn each_revision_has_its_own_master_events() {
    for (model, expected) in [(Cci400Model::r0(), [5, 0]), (Cci400Model::r1(), [0, 5])] {
        write_all(&model, &[(0xA000, 0xB4), (0xA008, 1), (0xB000, 0xA0), (0xB008, 1), (0x100, 1)]);
        model.apply(Action::Burst(5));
        assert_eq!(counts(&model), expected);
    }
}

#[test]
fn identification_is_secure_only_until_firmware_opens_it() {
    for (security, pid2) in [
        (CciSecurity::Secure, Ok(0x3B)),
        (CciSecurity::NonSecureFaults, Err(BusError::SecureOnly)),
        (CciSecurity::NonSecureReadsZero, Ok(0)),
    ] {
        let model = Cci400Model::new(Cci400Config { security, ..Cci400Config::R0 });
        assert_eq!((model.bus().read(0xFE8), model.bus().read(0x100)), (pid2, Ok(0x2000)));
        model.poke(0x008, 1);
        assert_eq!(model.bus().read(0xFE8), Ok(0x3B));
    }
}

#[test]
fn coherency_controls_are_out_of_bounds() {
    let model = Cci400Model::r1();
    assert_eq!([0x000, 0x4000].map(|at| model.bus().write(at, 0)), [Err(BusError::Unmapped); 2]);
}

#[test]
fn the_clock_has_its_own_rate() {
    let model = Cci400Model::r1();
    model.advance(3 * u64::from(model.interconnect_hz().get()));
    assert_eq!((model.clock().now(), model.clock().hz().get()), (72_000_000, 24_000_000));
}
