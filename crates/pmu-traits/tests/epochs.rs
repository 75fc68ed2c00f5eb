//! When a fast path may subtract the low words of the counters, and when it must poll.

#[path = "support/toy.rs"]
mod toy;

use pmu_traits::ledger::{Lap, Mark};
use pmu_traits::source::{Edge, Listener, RegionSource};
use pmu_traits::wrap::Width;
use pmu_traits::{Counters, Health, Kind, Shared};
use toy::{TICKS, Timer, Toy};

const WORD: u64 = 1 << 32;

/// A toy that has just been checked, and the epoch that a fast path has for it.
struct Rig {
    shared: &'static Shared<Toy, 1>,
    mark: Mark<u64, 1>,
    epoch: u32,
}

impl Rig {
    fn new(toy: Toy) -> Self {
        let mut rig = Self { shared: Box::leak(Box::default()), mark: Mark::ORIGIN, epoch: 0 };
        rig.shared.start(Counters::new(toy, [TICKS]).unwrap()).unwrap();
        rig.lap();
        rig
    }

    fn lap(&mut self) -> Lap<1> {
        let (values, kinds, health) = ([0], [Kind::EXACT], Health::LOST);
        let mut lap =
            Lap { values, kinds, health, reconfigured: false, low_words: [0], in_use: 0, epoch: 0 };
        let hold = &mut self.shared.hold(&Unasked).unwrap();
        Shared::check(hold, true).and(Shared::lap(hold, &mut self.mark, &mut lap)).unwrap();
        self.epoch = lap.epoch;
        lap
    }

    /// What an entry and an exit read at the time `now`.
    fn peek_at(&self, now: u64) -> [Option<u32>; 2] {
        self.shared.with_pmu(|toy| toy.now = now).unwrap();
        [Edge::Entry, Edge::Untimed].map(|edge| {
            let mut hold = self.shared.hold(&Unasked)?;
            Shared::enter_epoch(&mut hold, self.epoch).then_some(())?;
            let [word] = Shared::peek(&mut hold, edge)?;
            (edge == Edge::Entry || Shared::rules_out_wraps(&mut hold)).then_some(word)
        })
    }
}

/// A holder that keeps nothing between readings, and leaves polls to the PMU.
struct Unasked;

impl Listener for Unasked {
    fn check(&self) -> bool {
        false
    }
}

fn toy(width: Width, has_flag: bool, timer: Timer) -> Toy {
    Toy { width, has_flag, ..Toy::new(timer) }
}

#[test]
fn a_lap_gives_the_words_from_which_a_fast_path_goes_on() {
    let mut rig = Rig::new(Toy { now: 50, cycles_from: 20, ..Toy::new(Timer::Cycles) });
    assert_eq!(rig.peek_at(57), [Some(57); 2]);
    let epoch = rig.epoch;
    let lap = rig.lap();
    assert_eq!((lap.values, lap.low_words, lap.epoch), ([7], [57], epoch));
    assert_eq!((lap.health, lap.reconfigured), (Health::Counting, false));
}

#[test]
fn a_wrap_ends_the_epoch_even_after_a_poll_has_cleared_its_flag() {
    for timer in [Timer::None, Timer::Clock, Timer::Cycles] {
        let mut rig = Rig::new(Toy { now: 250, ..Toy::new(timer) });
        assert_eq!(rig.peek_at(260), [None; 2]);
        rig.shared.poll().unwrap();
        assert_eq!(rig.peek_at(260), [None; 2]);
        rig.lap();
        assert_eq!(rig.peek_at(261), [Some(5); 2]);
    }
}

#[test]
fn a_wide_counter_ends_the_epoch_at_each_multiple_of_a_word() {
    // The event counter alone, the cycle counter alone, and both pass it.
    let cases = [
        (Timer::None, WORD - 9, 0),
        (Timer::Cycles, WORD - 9, 1000),
        (Timer::Cycles, WORD + 991, 1000),
        (Timer::Cycles, WORD - 9, 0),
    ];
    for (timer, now, cycles_from) in cases {
        let mut rig = Rig::new(Toy { now, cycles_from, ..toy(Width::BITS_64, true, timer) });
        assert_eq!(rig.peek_at(now + 8), [Some((now + 8) as u32); 2]);
        assert_eq!(rig.peek_at(now + 9), [None; 2]);
        rig.shared.poll().unwrap();
        assert_eq!(rig.peek_at(now + 9), [None; 2]);
        assert_eq!(rig.lap().values, [9]);
        assert_eq!(rig.peek_at(now + 10), [Some((now + 10) as u32); 2]);
    }
}

#[test]
fn with_flags_an_entry_needs_a_poll_within_a_quarter_of_a_wrap() {
    for timer in [Timer::Clock, Timer::Cycles] {
        let mut rig = Rig::new(Toy { now: 10, ..Toy::new(timer) });
        assert_eq!(rig.peek_at(41), [Some(41); 2]);
        assert_eq!(rig.peek_at(42), [None, Some(42)]);
        rig.lap();
        assert_eq!(rig.peek_at(73), [Some(73); 2]);
    }
}

#[test]
fn without_flags_the_epoch_ends_at_a_deadline_that_earlier_polls_do_not_move() {
    const DEADLINE: u64 = 1 << 29;
    let mut rig = Rig::new(toy(Width::BITS_32, false, Timer::Clock));
    for end in [DEADLINE, 2 * DEADLINE] {
        let epoch = rig.epoch;
        assert_eq!(rig.peek_at(end - 1), [Some(end as u32 - 1); 2]);
        assert_eq!(rig.lap().epoch, epoch);
        assert_eq!(rig.peek_at(end), [None; 2]);
        assert_ne!(rig.lap().epoch, epoch);
    }
}

#[test]
fn without_flags_a_narrow_or_untimed_counter_has_no_fast_path() {
    for (width, timer) in [(Width::BITS_16, Timer::Clock), (Width::BITS_32, Timer::None)] {
        assert_eq!(Rig::new(toy(width, false, timer)).peek_at(1), [None; 2]);
    }
}

#[test]
fn a_pmu_that_may_pause_has_no_fast_path() {
    let mut rig = Rig::new(Toy::new(Timer::Cycles));
    rig.shared.with_pmu(|toy| toy.health = Health::MayPause).unwrap();
    assert_eq!(rig.lap().health, Health::MayPause);
    assert_eq!(rig.peek_at(1), [None; 2]);
}

#[test]
fn a_poll_that_ends_an_epoch_notes_its_time() {
    let mut rig = Rig::new(Toy { now: WORD - 9, ..toy(Width::BITS_64, true, Timer::Clock) });
    assert_eq!(rig.peek_at(WORD), [None; 2]);
    rig.lap();
    assert_eq!(rig.peek_at(WORD + 1), [Some(1); 2]);
}
