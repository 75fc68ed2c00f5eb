//! Wrapping arithmetic, against counters that never wrap.

#[path = "wrap/exhaustive.rs"]
mod exhaustive;
#[path = "support/toy.rs"]
mod toy;

use std::num::NonZeroU32;

use pmu_traits::judge::{Evidence, Flag};
use pmu_traits::wrap::{Half, Rate, Width, read_split};
use pmu_traits::{Count, Reason};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const WIDTHS: [Width; 4] = [Width::BITS_16, Width::BITS_32, Width::BITS_48, Width::BITS_64];

fn judge(width: Width, earlier: u64, later: u64, flag: Flag, at_most: Option<u64>) -> Count {
    Evidence { flag, at_most, ..Evidence::new(width, earlier, later) }.judge()
}

/// Checks every helper on a counter that goes from `start` up by `events`, when at most `spare`
/// more could have happened.
fn assert_agrees_with_truth(width: Width, start: u128, events: u128, spare: u128) {
    let wrap = 1_u128 << width.bits();
    let (earlier, later) = ((start % wrap) as u64, ((start + events) % wrap) as u64);
    assert_eq!(u128::from(width.delta(earlier, later)), events % wrap);
    if events < wrap {
        assert_eq!(width.widen(start as u64, later), (start + events) as u64);
    }

    let wraps = (start % wrap + events) / wrap;
    let seen = if wraps == 0 { Flag::Clear } else { Flag::RaisedBetween };
    let bound = u64::try_from(events + spare).ok();
    for (flag, at_most) in
        [(seen, None), (seen, bound), (Flag::Unknown, None), (Flag::Unknown, bound)]
    {
        let accounted_for = if flag == Flag::Unknown { events < wrap } else { wraps <= 1 };
        let provable = flag == Flag::Clear || at_most.is_some() && accounted_for && spare < wrap;
        match judge(width, earlier, later, flag, at_most) {
            Count::Exact(value) => assert_eq!(u128::from(value), events, "{flag:?} {at_most:?}"),
            Count::AtLeast(value) => {
                assert!(!provable, "{flag:?} and {at_most:?} prove {events}");
                assert!((events % wrap..=events).contains(&value.into()), "{value} of {events}");
            }
            other => panic!("{other:?} for {events} events from {start}"),
        }
    }
}

#[test]
fn every_case_at_four_bits_agrees_with_the_truth() {
    for start in 0..32 {
        for events in 0..64 {
            for spare in 0..40 {
                assert_agrees_with_truth(Width::new(4).unwrap(), start, events, spare);
            }
        }
    }
}

/// Up to four wraps, mostly next to a multiple of half a wrap.
fn near_wraps(width: Width) -> impl Strategy<Value = u128> {
    let half = 1_u128 << (width.bits() - 1);
    prop_oneof![
        3 => (0..=8_u128, -3..=3_i128).prop_map(move |(n, by)| (n * half).saturating_add_signed(by)),
        1 => 0..8 * half,
    ]
}

fn interval() -> impl Strategy<Value = (Width, [u128; 3])> {
    prop::sample::select(&WIDTHS[..])
        .prop_flat_map(|width| (Just(width), [(); 3].map(|()| near_wraps(width))))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn real_widths_agree_with_the_truth((width, [start, events, spare]) in interval()) {
        assert_agrees_with_truth(width, start, events, spare);
    }

    #[test]
    fn bits_above_the_width_are_ignored(earlier: u64, later: u64) {
        let low = |value| value & 0xFFFF_FFFF_FFFF;
        let count = |from, to| judge(Width::BITS_48, from, to, Flag::RaisedBetween, None);
        prop_assert_eq!(count(earlier, later), count(low(earlier), low(later)));
    }

    #[test]
    fn a_rate_never_understates(events: u32, hz in 1..=u32::MAX, ticks in 0..1_u64 << 16) {
        let possible = (u128::from(ticks + 1) * u128::from(events)).div_ceil(hz.into());
        let most = Rate::per_second(events, NonZeroU32::new(hz).unwrap()).most_in(ticks).unwrap();
        prop_assert!((possible..=possible + 1).contains(&most.into()));
    }
}

#[test]
fn widths_run_from_1_to_64_bits() {
    let largest = [0xFFFF, 0xFFFF_FFFF, 0xFFFF_FFFF_FFFF, u64::MAX];
    assert_eq!(WIDTHS.map(Width::max_value), largest);
    assert_eq!([0, 1, 64, 65].map(|bits| Width::new(bits).is_some()), [false, true, true, false]);
}

#[test]
fn impossible_readings_give_no_number() {
    let went_back = judge(Width::BITS_32, 9, 3, Flag::Clear, None);
    assert_eq!(went_back, Count::Unavailable(Reason::StateLost));
    let too_fast = judge(Width::BITS_32, 0, 11, Flag::Unknown, Some(10));
    assert_eq!(too_fast, Count::Unavailable(Reason::RateExceeded));
}

#[test]
fn a_bound_past_64_bits_is_no_bound() {
    assert_eq!(Rate::per_tick(4).most_in(9), Some(40));
    assert_eq!(Rate::per_tick(4).most_in(1 << 62), None);
    assert_eq!(Rate::per_tick(1).most_in(u64::MAX), None);
}

#[test]
fn a_split_read_lies_between_its_first_and_last_access() {
    for low in [Width::BITS_16, Width::BITS_32] {
        let carry = low.max_value() + 1;
        let steps = [0, 1, 2, carry - 1, carry, 3 * carry + 1];
        for start in [0, carry - 2, carry - 1, carry, 7 * carry - 1] {
            for (first, second) in steps.into_iter().flat_map(|a| steps.map(|b| (a, b))) {
                let mut values = [start, start + first, start + first + second].into_iter();
                let read = read_split::<()>(low, |half| {
                    let value = values.next().expect("three accesses at most");
                    Ok(if half == Half::Low { value % carry } else { value / carry } as u32)
                });
                let range = start..=start + first + second;
                assert!(range.contains(&read.unwrap()), "{read:x?} is outside {range:x?}");
            }
        }
    }
}

#[test]
fn a_split_read_stops_at_an_error() {
    for failing in 1..=3 {
        let mut accesses = 0;
        let read = read_split(Width::BITS_32, |_| {
            accesses += 1;
            if accesses == failing { Err(failing) } else { Ok(0) }
        });
        assert_eq!((read, accesses), (Err(failing), failing));
    }
}
