//! Random programs, whose figures on the target and on the host must agree with the truth.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give longer and other runs.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pmu_mock::{Action, Model, ModelClock};
use pmu_profile::{Drain, Keep, Recorder, Regions, Tracer};
use pmu_traits::{Count, Counter, CounterSet, PmuCounters, Shared};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use crate::boards::{Board, M33, M33WithRingsClock, M55, U55, leak, ring};
use crate::host::{Figures, Host};
use crate::truth::{Log, Truth, holds};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Work that is short enough for every board to prove that a counter wrapped at most once.
const LAP: u64 = 1 << 26;

#[derive(Clone, Debug)]
enum Step {
    Enter(&'static str),
    /// Ends the running context's innermost call.
    Return,
    /// Ends any open call, of any task.
    End(Index),
    /// A call with only this work inside it.
    Leaf(&'static str, u64),
    Switch(usize),
    Interrupt(Vec<Step>),
    Work(u64),
    /// This many of [`LAP`], with a poll on each side of each.
    Laps(u64),
    Unpolled(u64),
    Poll,
    Drain,
    /// Reads the table, and compares it with the truth so far.
    Read,
    Forget,
    Fault(Action),
    /// A fault just before this access from now.
    FaultAt(u64, Action),
    Zero(Action),
}

/// What programs may do, beyond nested and recursive calls, switches, interrupts and timely polls.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Nested,
    /// Calls also end in any order.
    Overlapping,
    /// They also outnumber the rows and the frames, and the table is reset.
    Crowded,
    /// Polls are also late, the PMU is disturbed, and the ring may be too small.
    Hostile,
}

#[derive(Clone, Debug)]
struct Program {
    steps: Vec<Step>,
    /// The seed of events that occur between any two accesses.
    restless: Option<u64>,
    /// What the ring keeps, if it is small.
    small_ring: Option<Keep>,
}

fn programs(level: Level) -> impl Strategy<Value = Program> {
    let from = |least, weight| if level >= least { weight } else { 0 };
    let work = || prop_oneof![3 => 0..100u64, 1 => 0..1u64 << 18];
    let long =
        prop_oneof![0..1u64 << 32, 0..1u64 << 34, (0..200u64).prop_map(|n| (1 << 32) - 100 + n)];
    let faults = [
        Action::Reset,
        Action::PowerLoss,
        Action::DisableGlobally,
        Action::DisableCounters,
        Action::FailOnce,
    ];
    let cycles = CounterSet::from_bits(1 << Counter::CYCLES.index());
    let all = CounterSet::from_bits(u32::MAX);
    let zeroings = [
        Action::Zero(all),
        Action::Zero(cycles),
        Action::Zero(all - cycles),
        Action::ResetAndRestore,
    ];
    let fault_at = (0..30u64, select(vec![Action::Reset, Action::FailOnce]));
    let weighted = [
        (24, select(&NAMES).prop_map(Step::Enter).boxed()),
        (16, Just(Step::Return).boxed()),
        (from(Level::Overlapping, 8), any::<Index>().prop_map(Step::End).boxed()),
        (16, (select(&NAMES), work()).prop_map(|(name, work)| Step::Leaf(name, work)).boxed()),
        (8, select(vec![0, 1, 0x2000_0100]).prop_map(Step::Switch).boxed()),
        (24, work().prop_map(Step::Work).boxed()),
        (2, (1..70u64).prop_map(Step::Laps).boxed()),
        (from(Level::Hostile, 3), long.prop_map(Step::Unpolled).boxed()),
        (3, Just(Step::Poll).boxed()),
        (2, Just(Step::Drain).boxed()),
        (2, Just(Step::Read).boxed()),
        (from(Level::Crowded, 2), Just(Step::Forget).boxed()),
        (from(Level::Hostile, 1), select(faults.to_vec()).prop_map(Step::Fault).boxed()),
        (from(Level::Hostile, 1), fault_at.prop_map(|(at, it)| Step::FaultAt(at, it)).boxed()),
        (from(Level::Hostile, 2), select(zeroings.to_vec()).prop_map(Step::Zero).boxed()),
    ];
    let allowed = weighted.into_iter().filter(|(weight, _)| *weight != 0).collect();
    let plain = prop::strategy::Union::new_weighted(allowed).boxed();
    let or_handler = |body: BoxedStrategy<Step>| {
        let handler = prop::collection::vec(body, 0..5).prop_map(Step::Interrupt);
        prop_oneof![15 => plain.clone(), 1 => handler].boxed()
    };
    let steps = prop::collection::vec(or_handler(or_handler(plain.clone())), 0..90);
    let small_ring = prop::option::of(select(vec![Keep::Newest, Keep::Oldest]));
    (steps, prop::option::weighted(0.25, any::<u64>()), small_ring).prop_map(
        move |(steps, restless, small_ring)| Program {
            steps,
            restless,
            small_ring: small_ring.filter(|_| level == Level::Hostile),
        },
    )
}

/// `Regions` or a `Tracer`. The defaults are those of a tracer, which knows no tasks and no table.
trait Subject {
    fn enter(&self, name: &'static str) -> Box<dyn Any>;
    fn poll(&self);

    /// `NAMES` and `OPEN`, if it has a table.
    fn room(&self) -> Option<(usize, usize)> {
        None
    }

    fn switch_to(&self, _task: usize) {}

    fn interrupt(&self, handler: &mut dyn FnMut()) {
        handler();
    }

    fn reset(&self) {}

    fn figures(&self, _name: &str) -> Vec<Figures> {
        Vec::new()
    }
}

impl<P, const N: usize, const ROWS: usize, const OPEN: usize, C: pmu_traits::Clock> Subject
    for (&'static Shared<P, N>, &'static Regions<Shared<P, N>, N, ROWS, OPEN, C>)
where
    P: PmuCounters,
{
    fn enter(&self, name: &'static str) -> Box<dyn Any> {
        Box::new(self.1.enter(name))
    }

    fn poll(&self) {
        // It fails if a program has asked for a bus error.
        let _ = self.0.poll();
    }

    fn room(&self) -> Option<(usize, usize)> {
        Some((ROWS, OPEN))
    }

    fn switch_to(&self, task: usize) {
        self.1.switch_to(task);
    }

    fn interrupt(&self, handler: &mut dyn FnMut()) {
        self.1.interrupt(handler);
    }

    fn reset(&self) {
        self.1.reset();
    }

    fn figures(&self, name: &str) -> Vec<Figures> {
        let Some(it) = self.1.get(name) else { return Vec::new() };
        let all = [it.total(), it.own(), it.min(), it.max(), it.mean()].map(|it| it.to_array());
        let column = |at: usize| {
            let [total, own, min, max, mean] = all.map(|counts| counts[at]);
            [Count::Exact(it.calls()), total, own, min, max, mean]
        };
        (0..N).map(column).collect()
    }
}

impl<P: PmuCounters, const N: usize, const ROWS: usize, C: pmu_traits::Clock> Subject
    for &'static Tracer<P, N, ROWS, C>
{
    fn enter(&self, name: &'static str) -> Box<dyn Any> {
        Box::new(Tracer::enter(*self, name))
    }

    fn poll(&self) {
        Tracer::poll(self);
    }
}

type ModelOf<B, const N: usize> = &'static Model<<B as Board<N>>::Device>;
type Clock<B, const N: usize> = ModelClock<'static, <B as Board<N>>::Device>;
type Start<B, const N: usize> = fn(ModelOf<B, N>, Recorder<Clock<B, N>>) -> &'static dyn Subject;

fn regions<B: Board<N>, const N: usize, const ROWS: usize, const OPEN: usize>(
    model: ModelOf<B, N>,
    recorder: Recorder<Clock<B, N>>,
) -> &'static dyn Subject
where
    Shared<B::Pmu, N>: Sync,
    Regions<Shared<B::Pmu, N>, N, ROWS, OPEN, Clock<B, N>>: Sync,
{
    let (shared, regions) = (leak(Shared::new()), leak(Regions::<_, N, ROWS, OPEN, _>::new()));
    shared.start(B::counters(model)).unwrap();
    regions.count(shared);
    regions.switch_to(0);
    regions.record_spans(recorder);
    leak((shared, regions))
}

fn tracer<B: Board<N>, const N: usize>(
    model: ModelOf<B, N>,
    recorder: Recorder<Clock<B, N>>,
) -> &'static dyn Subject
where
    Tracer<B::Pmu, N, 3, Clock<B, N>>: Sync,
{
    let tracer = leak(Tracer::<_, N, 3, _>::new());
    tracer.start(B::counters(model), recorder).unwrap();
    leak(tracer)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Context {
    Task(usize),
    /// A handler that has interrupted this many others.
    Handler(usize),
}

struct Call {
    name: &'static str,
    context: Context,
    guard: Option<Box<dyn Any>>,
    has_row: bool,
    has_frame: bool,
    /// Whether the table should have it now. One with no frame is counted when it is entered.
    is_in_table: bool,
    /// The times between which it ended.
    end: Option<RangeInclusive<u128>>,
}

struct Run<B: Board<N>, const N: usize> {
    level: Level,
    model: ModelOf<B, N>,
    subject: &'static dyn Subject,
    has_small_ring: bool,
    drain: Drain,
    capture: Vec<u8>,
    task: usize,
    interrupts: usize,
    calls: Vec<Call>,
    rows: BTreeSet<&'static str>,
    log: Log<N>,
    /// Cycles, which pass in every task at once.
    times: Log<1>,
    /// The model's events up to the end of the log.
    logged: [u128; N],
    was_reset: bool,
    /// Whether unpolled work, or a zeroing, may not have been checked yet.
    is_late: bool,
    is_zeroed: bool,
    /// What it has come across, which shows that the programs reach the hard cases.
    seen: BTreeSet<&'static str>,
}

impl<B: Board<N>, const N: usize> Run<B, N> {
    fn context(&self) -> Context {
        match self.interrupts.checked_sub(1) {
            _ if self.subject.room().is_none() => Context::Task(0),
            Some(others) => Context::Handler(others),
            None => Context::Task(self.task),
        }
    }

    fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<usize> {
        (0..self.calls.len()).filter(|&call| wanted(&self.calls[call])).collect()
    }

    fn open(&self) -> Vec<usize> {
        self.calls_where(|call| call.end.is_none())
    }

    fn running(&self) -> Vec<usize> {
        self.calls_where(|call| call.end.is_none() && call.context == self.context())
    }

    /// The open calls of each context.
    fn stacks(&self) -> Vec<Vec<usize>> {
        let (mut open, context) = (self.open(), |&call: &usize| self.calls[call].context);
        open.sort_by_key(context);
        open.chunk_by(|a, b| context(a) == context(b)).map(<[_]>::to_vec).collect()
    }

    fn unlogged(&mut self) -> [u128; N] {
        let now = B::EVENTS.map(|event| self.model.truth(event).unwrap());
        let before = std::mem::replace(&mut self.logged, now);
        std::array::from_fn(|column| now[column] - before[column])
    }

    fn note_slack(&mut self) {
        let events = self.unlogged();
        self.log.slack(events, self.open());
        for calls in self.stacks() {
            self.times.slack([events[0]], calls);
        }
    }

    fn work(&mut self, events: u64) {
        self.note_slack();
        self.model.run(events, &[(B::EVENTS[N - 1], events)]);
        let events = self.unlogged();
        self.log.work(events, self.running());
        for calls in self.stacks() {
            self.times.work([events[0]], calls);
        }
    }

    fn enter(&mut self, name: &'static str) {
        self.note_slack();
        let (rows, frames) = self.subject.room().unwrap_or((0, usize::MAX));
        let is_rowless = |call: &Call| call.name == name && call.has_frame && !call.has_row;
        let stays_rowless = self.open().iter().any(|&call| is_rowless(&self.calls[call]));
        if self.rows.len() < rows && !stays_rowless {
            self.rows.insert(name);
        }
        let has_row = self.rows.contains(name);
        let has_frame = self.calls_where(|it| it.end.is_none() && it.has_frame).len() < frames;
        let (context, guard) = (self.context(), Some(self.subject.enter(name)));
        let is_in_table = has_row && !has_frame;
        self.calls.push(Call { name, context, guard, has_row, has_frame, is_in_table, end: None });
    }

    fn end(&mut self, call: usize) {
        // A cycle between any two ends lets a span's time identify its call.
        self.model.advance(1);
        self.note_slack();
        let before = self.model.cycles();
        self.calls[call].guard = None;
        self.note_slack();
        let call = &mut self.calls[call];
        call.end = Some(before..=self.model.cycles());
        call.is_in_table |= call.has_row && call.has_frame;
    }

    /// A poll that cannot fail.
    fn check(&mut self) {
        self.model.cancel();
        self.model.apply(Action::Repair);
        self.subject.poll();
        (self.is_late, self.is_zeroed) = (false, false);
    }

    /// A zeroing shows only as a counter that has gone back since the last check, further than a
    /// wrap explains. So none is made near a wrap, or with long work in the same interval.
    fn zero(&mut self, action: Action) {
        if self.is_late {
            self.check();
        }
        if B::words(self.model).iter().all(|word| (LAP..(1 << 32) - LAP).contains(word)) {
            self.model.apply(action);
            self.is_zeroed = true;
            self.seen.insert("a zeroing");
        }
    }

    fn play(&mut self, step: &Step) {
        let subject = self.subject;
        match *step {
            Step::Enter(name) => self.enter(name),
            Step::Return => self.running().last().into_iter().for_each(|&call| self.end(call)),
            Step::End(index) => {
                let open = self.open();
                if !open.is_empty() {
                    self.end(*index.get(&open));
                }
            }
            Step::Leaf(name, work) => {
                self.enter(name);
                self.work(work);
                self.end(self.calls.len() - 1);
            }
            Step::Switch(task) => {
                subject.switch_to(task);
                self.task = task;
            }
            Step::Interrupt(ref steps) => {
                self.interrupts += 1;
                subject.interrupt(&mut || steps.iter().for_each(|step| self.play(step)));
                self.interrupts -= 1;
            }
            Step::Work(events) => self.work(events),
            Step::Laps(laps) => {
                self.check();
                for _ in 0..laps {
                    self.work(LAP);
                    self.check();
                }
            }
            Step::Unpolled(events) => {
                if self.is_zeroed {
                    self.check();
                }
                self.work(events);
                self.is_late = true;
            }
            Step::Poll => subject.poll(),
            Step::Drain => _ = self.drain.write_to(&mut self.capture).unwrap(),
            Step::Read => drop(self.compare_table()),
            Step::Forget => {
                subject.reset();
                let needed = self.calls_where(|it| it.end.is_none() && it.has_row && it.has_frame);
                self.rows = needed.into_iter().map(|call| self.calls[call].name).collect();
                self.calls.iter_mut().for_each(|call| call.is_in_table = false);
                self.was_reset = true;
            }
            Step::Fault(action) => self.model.apply(action),
            Step::FaultAt(access, action) => self.model.before_access(access, action),
            Step::Zero(action) => self.zero(action),
        }
    }

    #[track_caller]
    fn compare(&mut self, what: &str, counts: &[Count], truths: &[Truth], must_be_exact: bool) {
        for (count, truth) in counts.iter().zip(truths) {
            let is_good = holds(*count, truth) && (count.exact().is_some() || !must_be_exact);
            assert!(is_good, "{what}: {counts:?}, but the truth is {truths:?}");
            self.seen.insert(match count {
                Count::Exact(_) => "an exact count",
                Count::AtLeast(_) => "a lower bound",
                Count::Estimated { .. } => "an estimate",
                Count::Unavailable(_) => "an unavailable count",
            });
        }
    }

    /// Gives the figures of each of [`NAMES`].
    fn compare_table(&mut self) -> [Vec<Figures>; NAMES.len()] {
        NAMES.map(|name| {
            let lines = self.subject.figures(name);
            self.note_slack();
            let calls = self.calls_where(|call| call.name == name && call.is_in_table);
            assert_eq!(lines.is_empty(), calls.is_empty(), "the table's row for {name}");
            let fits = calls.iter().all(|&call| self.calls[call].has_frame);
            for (column, figures) in lines.iter().enumerate() {
                let what = format!("column {column} of {name} in the table");
                let truths = self.log.figures(&calls, column);
                self.compare(&what, figures, &truths, self.level <= Level::Overlapping);
                let has_exact_total = self.level == Level::Crowded && fits && !self.was_reset;
                self.compare(&what, &figures[..2], &truths, has_exact_total);
            }
            lines
        })
    }

    fn compare_spans(&mut self, host: &Host) {
        let measured = self.calls_where(|call| call.has_frame).len();
        assert!(self.has_small_ring || host.spans.len() == measured, "spans are missing");
        let mut last = None;
        for span in &host.spans {
            let ends_then = |call: &Call| call.end.as_ref().unwrap().contains(&span.end.into());
            let [call] = self.calls_where(ends_then)[..] else { panic!("no call is {span:?}") };
            assert!(last.replace(span.end) < Some(span.end), "repeated or out of order: {span:?}");
            let task = match self.calls[call].context {
                Context::Task(task) => task as u32,
                Context::Handler(others) => u32::MAX - others as u32,
            };
            assert_eq!(span.task, task);
            let lost_its_name = span.is_nameless && self.has_small_ring;
            assert!(span.name == self.calls[call].name || lost_its_name, "{span:?}");

            let wholes = Vec::from_iter((0..N).map(|column| self.log.total(&[call], column)));
            let is_benign = self.level <= Level::Overlapping && self.can_be_exact(call);
            let counts = Vec::from_iter(span.counts.iter().map(|(_, count)| *count));
            assert_eq!(counts.len(), N);
            self.compare(&format!("call {call}"), &counts, &wholes, is_benign);
            if let Some(own) = &span.own {
                let truths = Vec::from_iter((0..N).map(|column| self.log.own(&[call], column)));
                self.compare(&format!("the self of call {call}"), own, &truths, is_benign);
            }
        }
    }

    /// A trace has only the low words of the counters, so it cannot prove a long call.
    fn can_be_exact(&self, call: usize) -> bool {
        self.subject.room().is_some() || *self.log.total(&[call], 0).end() < LAP.into()
    }

    fn compare_report(&mut self, host: &Host, table: &[Vec<Figures>]) {
        let exact_up_to =
            if self.subject.room().is_some() { Level::Overlapping } else { Level::Nested };
        let is_benign =
            self.level <= exact_up_to && (0..self.calls.len()).all(|call| self.can_be_exact(call));
        for (name, on_target) in NAMES.into_iter().zip(table) {
            let (lines, calls) = (host.figures(name), self.calls_where(|call| call.name == name));
            let has_spans = host.spans.iter().any(|span| span.name == name);
            assert_eq!(lines.len(), if has_spans { N } else { 0 }, "the report's rows for {name}");
            for (column, figures) in lines.iter().enumerate() {
                let what = format!("column {column} of {name} in the report");
                self.compare(&what, figures, &self.log.figures(&calls, column), is_benign);
            }
            if let Some(time) = host.time(name) {
                let (what, truths) = (format!("the time of {name}"), self.times.figures(&calls, 0));
                self.compare(&what, &time, &truths, self.level == Level::Nested);
            }
            if calls.iter().all(|&call| self.calls[call].is_in_table) {
                for (host, target) in lines.as_flattened().iter().zip(on_target.as_flattened()) {
                    let both = host.exact().zip(target.exact());
                    assert!(both.is_none_or(|(a, b)| a == b), "{name}: {lines:?}, {on_target:?}");
                }
            }
        }
    }
}

/// Gives what the program came across.
fn run<B: Board<N>, const N: usize>(
    level: Level,
    start: Start<B, N>,
    program: &Program,
) -> BTreeSet<&'static str> {
    let model = leak(B::model());
    let recorder = match program.small_ring {
        Some(keep) => ring::<256, _>(model, keep),
        None => ring::<4096, _>(model, Keep::Newest),
    };
    let subject = start(model, recorder);
    // A first event shows that the device implements it.
    model.occur(B::EVENTS[N - 1], 1);
    subject.poll();
    program.restless.into_iter().for_each(|seed| model.move_before_every_access(seed));
    let mut run = Run::<B, N> {
        level,
        model,
        subject,
        has_small_ring: program.small_ring.is_some(),
        drain: Drain::new(&recorder),
        capture: Vec::new(),
        task: 0,
        interrupts: 0,
        calls: Vec::new(),
        rows: BTreeSet::new(),
        log: Log::default(),
        times: Log::default(),
        logged: [0; N],
        was_reset: false,
        is_late: false,
        is_zeroed: false,
        seen: BTreeSet::new(),
    };
    program.steps.iter().for_each(|step| run.play(step));
    run.open().into_iter().rev().for_each(|call| run.end(call));

    run.play(&Step::Drain);
    let (table, host) = (run.compare_table(), Host::read(&run.capture));
    run.compare_spans(&host);
    run.compare_report(&host, &table);
    assert_eq!((host.statistics.damaged, host.statistics.restarts), (0, 0));
    let measured = run.calls_where(|call| call.has_frame).len();
    run.seen.extend((host.spans.len() < measured).then_some("a lost span"));
    run.seen
}

fn check<B: Board<N>, const N: usize>(level: Level, start: Start<B, N>) {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = if level == Level::Hostile { 64 } else { 16 };
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let seen = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(config).run(&programs(level), |program| {
        let own = run::<B, N>(level, start, &program);
        seen.borrow_mut().extend(own);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    let wanted =
        ["an exact count", "a lower bound", "an unavailable count", "a zeroing", "a lost span"];
    let wanted = if level == Level::Hostile { &wanted[..] } else { &wanted[..1] };
    assert!(wanted.iter().all(|case| seen.borrow().contains(case)), "{seen:?}");
}

macro_rules! on {
    ($module:ident, $board:ty, $n:literal) => {
        mod $module {
            use super::*;

            #[test]
            fn benign_regions_are_exact_on_both_sides() {
                check::<$board, $n>(Level::Nested, regions::<$board, $n, 5, 64>);
                check::<$board, $n>(Level::Overlapping, regions::<$board, $n, 5, 64>);
            }

            #[test]
            fn crowded_regions_are_never_wrong() {
                check::<$board, $n>(Level::Crowded, regions::<$board, $n, 3, 5>);
            }

            #[test]
            fn hostile_regions_are_never_wrong() {
                check::<$board, $n>(Level::Hostile, regions::<$board, $n, 5, 64>);
            }

            #[test]
            fn hostile_and_crowded_regions_are_never_wrong() {
                check::<$board, $n>(Level::Hostile, regions::<$board, $n, 3, 5>);
            }

            #[test]
            fn benign_traces_are_exact() {
                check::<$board, $n>(Level::Nested, tracer::<$board, $n>);
                check::<$board, $n>(Level::Overlapping, tracer::<$board, $n>);
            }

            #[test]
            fn hostile_traces_are_never_wrong() {
                check::<$board, $n>(Level::Hostile, tracer::<$board, $n>);
            }
        }
    };
}

on!(ethos_u, U55, 2);
on!(cortex_m_pmu, M55, 2);
on!(dwt, M33, 1);
on!(dwt_timed_by_the_ring, M33WithRingsClock, 1);
