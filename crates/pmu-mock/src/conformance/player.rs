//! Plays steps on a driver, and keeps account of what each open span is owed.

use core::marker::PhantomData;
use std::format;
use std::vec::Vec;

use pmu_traits::wrap::Width;
use pmu_traits::{Count, Counter, Error, PmuCounters, Shared};

use super::judge::{Call, Channel, Due, Judge};
use super::subject::{Spans, Subject};
use super::{Outcome, Problem, Rig, ensure};
use crate::Action;
use crate::bank::ones;
use crate::strategies::{Operation, SPANS, Step, Work};

/// How far short of a wrap or a carry an approach to it stops.
pub const CARRY_MARGIN: u64 = 400;

/// How the PMU is held.
#[derive(Clone, Copy, Debug)]
pub enum Holding {
    Exclusive,
    Shared,
}

/// Plays `steps` on a fresh driver, and says whether any interruption came to pass.
pub fn play<R: Rig>(rig: &R, holding: Holding, steps: &[Step]) -> Outcome<bool> {
    let (judge, counters) = Judge::of(rig)?;
    let history = match holding {
        Holding::Exclusive => Player::new(judge, counters).play(steps),
        Holding::Shared => {
            let shared = Shared::new();
            shared.start(counters)?;
            Player::new(judge, Spans::of(&shared)).play(steps)
        }
    }
    .and_then(|history| {
        ensure!(history.meddled || !rig.is_counting(), "a counter is still enabled after drop");
        Ok(history)
    });
    match history {
        Ok(history) => Ok(history.interrupted),
        Err(Problem(problem)) => Err(Problem(format!("{problem}\n{holding:?}: {}", list(steps)))),
    }
}

fn list(steps: &[Step]) -> std::string::String {
    let line = |(index, step): (usize, &Step)| match step.interruption {
        Some((access, action)) => {
            format!("\n  {index}. {:?}, with {action:?} before access {access}", step.operation)
        }
        None => format!("\n  {index}. {:?}", step.operation),
    };
    steps.iter().enumerate().map(line).collect()
}

#[derive(Clone, Copy, Default)]
struct History {
    interrupted: bool,
    /// Whether other software has had its hands on the PMU, and so may have left it enabled.
    meddled: bool,
}

#[derive(Clone, Copy)]
struct Open {
    began: Call,
    due: Due,
    reconfigured: bool,
}

struct Player<'a, R: Rig, P, S> {
    judge: Judge<'a, R>,
    subject: S,
    spans: [Option<Open>; SPANS],
    /// The time just before the last reading.
    last_reading: u128,
    /// The current step's interruption, until it is known whether it came to pass.
    scripted: Option<Action>,
    /// Whether a fault is in force that lasts until [`Operation::Recover`].
    impaired: bool,
    /// Whether there has been a fault since a measurement last began without one.
    shaken: bool,
    history: History,
    pmu: PhantomData<P>,
}

impl<'a, R: Rig, P: PmuCounters<Event = R::Event>, S: Subject<P>> Player<'a, R, P, S> {
    fn new(judge: Judge<'a, R>, subject: S) -> Self {
        Self {
            last_reading: judge.rig.cycles(),
            judge,
            subject,
            spans: [None; SPANS],
            scripted: None,
            impaired: false,
            shaken: false,
            history: History::default(),
            pmu: PhantomData,
        }
    }

    fn play(mut self, steps: &[Step]) -> Outcome<History> {
        for (index, step) in steps.iter().chain([&Operation::Recover.into()]).enumerate() {
            if let Some((injector, (access, action))) =
                self.judge.rig.injector().zip(step.interruption)
            {
                injector.before_access(access, action);
                self.scripted = Some(action);
            }
            self.perform(step.operation)
                .map_err(|Problem(problem)| Problem(format!("at step {index}, {problem}")))?;
            self.settle();
        }
        Ok(self.history)
    }

    fn perform(&mut self, operation: Operation) -> Outcome {
        let slot = |span: usize| if S::IS_EXCLUSIVE { 0 } else { span % SPANS };
        match operation {
            Operation::Begin(span) => self.begin(slot(span))?,
            Operation::Read(span) => self.read(slot(span), false)?,
            Operation::End(span) => self.read(slot(span), true)?,
            Operation::Measure(work) => self.measure(work)?,
            Operation::Work(work) => self.judge.work(work),
            Operation::Poll | Operation::ApproachWrap(_) | Operation::ApproachCarry(_)
                if !self.is_running() => {}
            Operation::Poll => drop(self.reading(S::poll)?),
            Operation::ApproachWrap(bits) => self.approach(|width| {
                (width.bits() <= bits).then_some((width.max_value(), CARRY_MARGIN))
            })?,
            Operation::ApproachCarry(bits) => self.approach(|width| {
                let half_way = (width.max_value(), width.max_value() / 2);
                Some(if width.bits() > bits { (ones(bits.into()), CARRY_MARGIN) } else { half_way })
            })?,
            Operation::Reconfigure => self.reconfigure()?,
            Operation::Suffer(action) => self.inject(action),
            Operation::Recover => {
                (0..SPANS).try_for_each(|span| self.read(span, true))?;
                if core::mem::take(&mut self.impaired) {
                    self.inject(Action::Ungate);
                    self.inject(Action::Repair);
                }
            }
        }
        Ok(())
    }

    fn is_running(&self) -> bool {
        !S::IS_EXCLUSIVE || self.spans.iter().any(Option::is_some)
    }

    fn inject(&mut self, action: Action) {
        if let Some(injector) = self.judge.rig.injector() {
            injector.apply(action);
            self.note(action);
        }
    }

    /// Takes account of the step's interruption, if it came to pass.
    fn settle(&mut self) {
        if let Some((action, injector)) = self.scripted.take().zip(self.judge.rig.injector())
            && injector.cancel().is_none()
        {
            self.history.interrupted = true;
            self.note(action);
        }
    }

    fn note(&mut self, action: Action) {
        match action {
            Action::Advance(_) | Action::Burst(_) | Action::Occur { .. } => return,
            Action::Ungate | Action::Repair => return,
            Action::Gate | Action::FailOnce | Action::FailAlways | Action::Silence => {
                self.impaired = true;
            }
            // A driver cannot know that its writes were dropped.
            Action::Vanish => (self.impaired, self.history.meddled) = (true, true),
            _ => self.history.meddled = true,
        }
        self.shaken = true;
        self.spans.iter_mut().flatten().for_each(|span| span.due = Due::Honesty);
    }

    /// A call's output, or `None` if it failed and a fault excuses that.
    fn excuse<T>(&mut self, result: Result<T, Error<P::BusError>>) -> Outcome<Option<T>> {
        self.settle();
        match result {
            Ok(output) => Ok(Some(output)),
            Err(_) if self.shaken => Ok(None),
            Err(error) => Err(Problem(format!("the call failed with no fault: {error}"))),
        }
    }

    /// Makes a call that reads the counters.
    fn reading<T>(
        &mut self,
        call: impl FnOnce(&mut S) -> Result<T, Error<P::BusError>>,
    ) -> Outcome<Option<(T, Call)>> {
        let (result, call) = self.judge.call(|| call(&mut self.subject));
        self.note_reading(call);
        Ok(self.excuse(result)?.map(|output| (output, call)))
    }

    fn note_reading(&mut self, call: Call) {
        let gap = call.after.cycles - self.last_reading;
        self.last_reading = call.before.cycles;
        for span in self.spans.iter_mut().flatten() {
            if let Due::Exactness { longest_gap } = &mut span.due {
                *longest_gap = gap.max(*longest_gap);
            }
        }
    }

    /// Readies the account for a call that sets the PMU up again if it has to.
    fn start_afresh(&mut self) {
        self.shaken = self.impaired;
        if S::IS_EXCLUSIVE {
            self.spans = [None; SPANS];
        }
    }

    fn due(&self, longest_gap: u128) -> Due {
        if self.shaken { Due::Honesty } else { Due::Exactness { longest_gap } }
    }

    fn set_span(&mut self, span: usize, open: Option<Open>) {
        if let Some(slot) = self.spans.get_mut(span) {
            *slot = open;
        }
    }

    fn begin(&mut self, span: usize) -> Outcome {
        self.start_afresh();
        let began = self.reading(|subject| subject.begin(span))?;
        let due = self.due(0);
        self.set_span(span, began.map(|((), began)| Open { began, due, reconfigured: false }));
        Ok(())
    }

    fn read(&mut self, span: usize, closing: bool) -> Outcome {
        if !matches!(self.spans.get(span), Some(Some(_))) {
            return Ok(());
        }
        let read =
            self.reading(|subject| if closing { subject.end(span) } else { subject.read(span) })?;
        let open = self.spans.get(span).copied().flatten();
        self.set_span(span, open.filter(|_| !closing));
        let Some(((counts, ended), open)) = read.zip(open) else { return Ok(()) };
        if open.reconfigured {
            let spoiled = counts.iter().all(|(_, count)| matches!(count, Count::Unavailable(_)));
            ensure!(spoiled, "a span outlived reconfiguring:\n{counts}");
            return Ok(());
        }
        self.judge.counts(&counts, open.began, ended, open.due)
    }

    fn measure(&mut self, work: Work) -> Outcome {
        self.start_afresh();
        let Self { judge, subject, .. } = self;
        // The closure's output is the truth around its work, so it is needed after an error too.
        let ((inner, result), outer) =
            judge.call(|| subject.measure(|| judge.call(|| judge.work(work)).1));
        self.note_reading(outer);
        let Some(counts) = self.excuse(result)? else { return Ok(()) };
        let (began, ended) = outer.around(inner);
        self.judge.counts(&counts, began, ended, self.due(outer.cycles()))
    }

    fn reconfigure(&mut self) -> Outcome {
        self.start_afresh();
        let events: Vec<_> = self.judge.events().collect();
        if self.reading(|subject| subject.reconfigure(&events))?.is_some() {
            self.spans.iter_mut().flatten().for_each(|span| span.reconfigured = true);
        }
        Ok(())
    }

    /// Moves the counters. For a counter's width, `target` gives a mask of its low bits and how far
    /// short of carrying out of them it is to stand, or nothing if that does not matter.
    fn approach(&mut self, target: impl Fn(Width) -> Option<(u64, u64)>) -> Outcome {
        let snapshot = self.subject.snapshot();
        let Some(snapshot) = self.excuse(snapshot)? else { return Ok(()) };
        // The events that take a counter to its target once it has counted `first` more.
        let distance = |channel: &Channel<_>, first: u64| {
            let value = snapshot.value(channel.counter).unwrap_or(0).wrapping_add(first);
            let (mask, margin) = target(channel.width).unwrap_or_default();
            value.wrapping_add(margin).wrapping_neg() & mask
        };
        let channels = &self.judge.channels;
        let needed = channels.iter().map(|channel| distance(channel, 0)).max().unwrap_or(0);
        // The cycle counter goes round once more if the events need the time.
        let timer = channels.iter().find(|channel| channel.counter == Counter::CYCLES);
        let cycles = needed.saturating_add(timer.map_or(0, |timer| distance(timer, needed)));
        self.judge.make_happen(cycles, |_, channel| distance(channel, 0));
        Ok(())
    }
}
