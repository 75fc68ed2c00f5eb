//! Ways in which other drivers for this PMU, and for PMUs like it, have gone wrong in public.

mod support;

use cci_pmu::Count::{Exact, Unavailable};
use cci_pmu::{Cci, Counters, Error, Event, Model, PmuCounters, Reason};
use pmu_mock::{Action, Cci400Config, Cci400Model, CciSecurity};
use support::{SNOOP_HITS, counters, measure, model_of, probe, timing};

// A patch to Linux's arm-cci, March 2015: PID2 is Secure-only, and reading it could be fatal.
#[test]
fn revision_probe_from_non_secure_state() {
    for security in [CciSecurity::NonSecureFaults, CciSecurity::NonSecureReadsZero] {
        let model = Cci400Model::new(Cci400Config { security, ..Cci400Config::R1 });
        let refusal = Cci::probe_secure(model.bus(), timing(&model));
        assert!(matches!(refusal, Err(Error::Bus { .. } | Error::Absent { .. })));

        let cci = Cci::new(model.bus(), Model::Cci400R1, timing(&model)).unwrap();
        let mut counters = Counters::new(cci, [SNOOP_HITS]).unwrap();
        assert_eq!(measure(&mut counters, || model.occur(SNOOP_HITS, 9)), [Exact(9)]);
    }
}

// A patch to Linux's arm-cci, March 2015: 0x1FF was masked before it was checked, and counted cycles.
#[test]
fn invalid_event_is_accepted() {
    let events: Vec<_> = (0..=0xFFFF).map(|id| (id, Event::raw(id))).collect();
    for (revision, slave_codes, master_codes) in
        [(Model::Cci400R0, 0..=0x13, 0x14..=0x1A), (Model::Cci400R1, 0..=0x14, 0..=0x11)]
    {
        let model = model_of(revision);
        let mut cci = probe(&model);
        for &(id, event) in &events {
            let valid = match id >> 5 {
                0..=4 => slave_codes.contains(&(id & 0x1F)),
                5..=7 => master_codes.contains(&(id & 0x1F)) || id == 0xFF,
                _ => false,
            };
            assert_eq!(cci.count([event]).is_ok(), valid, "{id:#x} on {revision:?}");
        }
    }
}

// Linux a737823d3766: a counter wrapped and passed its last value before the interrupt was taken.
#[test]
fn wrap_missed_because_the_interrupt_is_late() {
    let model = Cci400Model::r1();
    let mut counters = counters(&model, [SNOOP_HITS]);
    counters.begin().unwrap();
    model.occur(SNOOP_HITS, (1 << 32) + 5);
    assert!(model.interrupt());
    assert_eq!(counters.read().unwrap()[SNOOP_HITS], Exact((1 << 32) + 5));
    assert!(!model.interrupt());
}

// Linux cbbf2e6ed7c2: with a period near full range, the counter overtook its start value.
#[test]
fn period_near_full_range_loses_events() {
    for period in [1 << 31, (1 << 32) - 1, 1 << 32] {
        let model = Cci400Model::r1();
        let mut counters = counters(&model, [SNOOP_HITS]);
        counters.begin().unwrap();
        let totals = [1, 2, 3].map(|_| {
            model.occur(SNOOP_HITS, period + 100);
            counters.read().unwrap()[SNOOP_HITS]
        });
        assert_eq!(totals, [1, 2, 3].map(|periods| Exact(periods * (period + 100))));
    }
}

// sDDF issue 525: 32-bit counters wrapped, with flags neither cleared nor checked.
#[test]
fn stale_overflow_flag() {
    let model = Cci400Model::r1();
    model.poke(0xA00C, 1);
    let counts = measure(&mut counters(&model, [SNOOP_HITS]), || model.occur(SNOOP_HITS, 9));
    assert_eq!(counts, [Exact(9)]);
}

// Arm's cci_pmu_logger reads and then resets, which loses the events in between.
#[test]
fn events_lost_between_read_and_reset() {
    let model = Cci400Model::r1();
    let mut counters = counters(&model, [SNOOP_HITS]);
    counters.begin().unwrap();
    let before = model.truth(SNOOP_HITS).unwrap();
    model.move_before_every_access(1);
    (0..10).for_each(|_| counters.poll().unwrap());
    model.stand_still();
    let truth = model.truth(SNOOP_HITS).unwrap() - before;
    assert_eq!(counters.end().unwrap()[SNOOP_HITS], Exact(truth as u64));
}

// Arm's cci_pmu_logger logs zeros without a warning while NIDEN is low.
#[test]
fn zeros_from_a_locked_down_part() {
    let model = Cci400Model::r0();
    model.apply(Action::Gate);
    let counts = measure(&mut counters(&model, [SNOOP_HITS]), || model.occur(SNOOP_HITS, 9));
    assert_eq!(counts, [Unavailable(Reason::Prohibited)]);
    assert!(counts[0].to_string().contains("NIDEN"));
}
