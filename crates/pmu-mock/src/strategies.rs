//! [`proptest`] strategies that favour the places where counters go wrong.

use std::vec::Vec;

use pmu_traits::wrap::Width;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::{collection, option, sample};

use crate::Action;

/// How many events a [`Work`] describes.
pub const EVENTS: usize = 5;
/// How many spans the [`Operation`]s keep open at once.
pub const SPANS: usize = 3;

/// A stretch of measured code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// How long it takes.
    pub cycles: u64,
    /// How busy each event is: from 0 for never to 255 for its peak rate.
    pub loads: [u8; EVENTS],
}

/// One thing that a user of a PMU does. Spans are numbered from 0 to below [`SPANS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Opens this span, abandoning it if it was open.
    Begin(usize),
    /// Reads this span, if it is open.
    Read(usize),
    /// Closes this span, if it is open.
    End(usize),
    /// Polls the counters.
    Poll,
    /// Measures a closure that does this work.
    Measure(Work),
    /// Does work without touching the PMU.
    Work(Work),
    /// Does the work that brings running counters of up to this many bits close to their wrap.
    ApproachWrap(u8),
    /// Brings those of more than this many bits close to a carry out of them. The others are kept
    /// far from their wrap, because a flag would have a torn value read again.
    ApproachCarry(u8),
    /// Chooses the events again.
    Reconfigure,
    /// Suffers an action between two calls.
    Suffer(Action),
    /// Closes every span, then ends the faults that last, such as gating.
    Recover,
}

/// An operation, and what happens in the middle of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// What the user does.
    pub operation: Operation,
    /// An action, and the operation's access that it comes before, if there are that many.
    pub interruption: Option<(u64, Action)>,
}

impl From<Operation> for Step {
    fn from(operation: Operation) -> Self {
        Self { operation, interruption: None }
    }
}

/// Within 16 of one of `points`, modulo 2^64.
fn near(points: Vec<u64>) -> impl Strategy<Value = u64> {
    (sample::select(points), -16..=16_i64).prop_map(|(point, by)| point.wrapping_add_signed(by))
}

/// A value of a counter: mostly next to its wrap, its half-way point or a 16 or 32-bit carry.
pub fn counter_value(width: Width) -> impl Strategy<Value = u64> {
    let max = width.max_value();
    prop_oneof![3 => near(Vec::from([0, 0, max / 2, 1 << 16, 1 << 32])), 1 => any::<u64>()]
        .prop_map(move |value| value & max)
}

/// How far a counter moves: a little, about half a wrap, about one, two or three wraps, or anything
/// up to four. What does not fit 64 bits is cut to `u64::MAX`.
pub fn distance(width: Width) -> impl Strategy<Value = u64> {
    let half = width.max_value() / 2 + 1;
    let halves = move |halves| half.saturating_mul(halves);
    prop_oneof![
        3 => 0..=half.min(1000),
        2 => 0..half,
        3 => (sample::select(&[1, 2, 4, 6][..]), -16..=16_i64)
            .prop_map(move |(count, by)| halves(count).saturating_add_signed(by)),
        1 => 0..=halves(8),
    ]
}

/// Work whose length is a [`distance`], with events that are often idle or flat out.
pub fn work(width: Width) -> impl Strategy<Value = Work> {
    let load = prop_oneof![1 => Just(0), 2 => Just(u8::MAX), 2 => any::<u8>()];
    (distance(width), proptest::array::uniform(load))
        .prop_map(|(cycles, loads)| Work { cycles, loads })
}

/// An [`Action::Burst`] of a [`distance`], or one of `faults`.
pub fn action(width: Width, faults: &[Action]) -> impl Strategy<Value = Action> + use<> {
    let faults = faults.to_vec();
    // Half of the choices, and one more, fall beyond the faults.
    (0..=2 * faults.len(), distance(width)).prop_map(move |(choice, cycles)| {
        faults.get(choice).copied().unwrap_or(Action::Burst(cycles))
    })
}

/// Any operation but [`Operation::Suffer`].
pub fn operation(width: Width) -> impl Strategy<Value = Operation> {
    prop_oneof![
        4 => (0..SPANS).prop_map(Operation::Begin),
        4 => (0..SPANS).prop_map(Operation::Read),
        2 => (0..SPANS).prop_map(Operation::End),
        2 => Just(Operation::Poll),
        1 => work(width).prop_map(Operation::Measure),
        8 => work(width).prop_map(Operation::Work),
        2 => Just(Operation::ApproachWrap(width.bits())),
        1 => Just(Operation::ApproachCarry(width.bits())),
        1 => Just(Operation::Reconfigure),
        1 => Just(Operation::Recover),
    ]
}

/// Up to 24 operations, with nothing going wrong.
pub fn steps(width: Width) -> impl Strategy<Value = Vec<Step>> {
    collection::vec(operation(width).prop_map(Step::from), 1..=24)
}

/// Up to 24 operations, with bursts and `faults` between them and in the middle of them.
pub fn hostile_steps(width: Width, faults: &[Action]) -> impl Strategy<Value = Vec<Step>> + use<> {
    let operation =
        prop_oneof![12 => operation(width), 1 => action(width, faults).prop_map(Operation::Suffer)];
    let interruption = option::weighted(0.2, (0..32_u64, action(width, faults)));
    let step = (operation, interruption)
        .prop_map(|(operation, interruption)| Step { operation, interruption });
    collection::vec(step, 1..=24)
}
