//! Holds counts against the truth.

use std::vec::Vec;

use pmu_traits::wrap::Width;
use pmu_traits::{Count, Counter, Counters, Counts, Placement, PmuCounters, PmuEvent, Reason};

use super::{Outcome, Rig, ensure};
use crate::strategies::{EVENTS, Work};

/// Work that is far shorter than half a 16-bit wrap, and that gives each event a different count.
pub const fn brief(cycles: u64) -> Work {
    Work { cycles, loads: [255, 200, 150, 100, 50] }
}

/// One measured event.
#[derive(Clone, Copy)]
pub struct Channel<E> {
    pub event: E,
    pub counter: Counter,
    pub width: Width,
}

/// The truth at one moment.
#[derive(Clone, Copy)]
pub struct Moment {
    pub cycles: u128,
    events: [u128; EVENTS],
}

/// The truth just before and just after a call.
#[derive(Clone, Copy)]
pub struct Call {
    pub before: Moment,
    pub after: Moment,
}

/// What a measurement may be asked to deliver.
#[derive(Clone, Copy)]
pub enum Due {
    /// Nothing went wrong, and no two readings were more than this many cycles apart.
    Exactness { longest_gap: u128 },
    /// There was a fault, so it need only not be wrong.
    Honesty,
}

/// A rig, with the events that are being measured on it.
pub struct Judge<'a, R: Rig> {
    pub rig: &'a R,
    pub channels: Vec<Channel<R::Event>>,
}

impl<'a, R: Rig> Judge<'a, R> {
    /// Counters for `events` on a fresh driver, and a judge for their counts.
    pub fn with_counters(
        rig: &'a R,
        events: &[R::Event],
        placement: Placement,
    ) -> Outcome<(Self, Counters<impl PmuCounters<Event = R::Event> + use<'a, R>, EVENTS>)> {
        let counters = Counters::placed(rig.pmu(), events, placement)?;
        let channels = (counters.events())
            .map(|(event, counter)| Channel {
                event,
                counter,
                width: counters.pmu().spec(counter).width,
            })
            .collect();
        Ok((Self { rig, channels }, counters))
    }

    /// The same for the rig's own events.
    pub fn of(
        rig: &'a R,
    ) -> Outcome<(Self, Counters<impl PmuCounters<Event = R::Event> + use<'a, R>, EVENTS>)> {
        Self::with_counters(rig, &rig.events(), Placement::Packed)
    }

    pub fn now(&self) -> Moment {
        let mut events = [0; EVENTS];
        for (truth, channel) in events.iter_mut().zip(&self.channels) {
            *truth = self.rig.truth(channel.event);
        }
        Moment { cycles: self.rig.cycles(), events }
    }

    pub fn call<T>(&self, call: impl FnOnce() -> T) -> (T, Call) {
        let before = self.now();
        let output = call();
        (output, Call { before, after: self.now() })
    }

    /// Lets `cycles` pass with the occurrences that `count_of` gives for each different event.
    pub fn make_happen(&self, cycles: u64, count_of: impl Fn(usize, &Channel<R::Event>) -> u64) {
        let mut events: Vec<(R::Event, u64)> = Vec::new();
        for (index, channel) in self.channels.iter().enumerate() {
            if !channel.event.is_cycles() && events.iter().all(|(seen, _)| *seen != channel.event) {
                events.push((channel.event, count_of(index, channel)));
            }
        }
        self.rig.work(cycles, &events);
    }

    pub fn work(&self, work: Work) {
        self.make_happen(work.cycles, |index, channel| {
            let at_peak = u128::from(work.cycles.saturating_mul(self.rig.peak(channel.event)));
            (at_peak * u128::from(work.loads.get(index).copied().unwrap_or(0)) / 255) as u64
        });
    }

    /// Judges the counts of a measurement that `began` and `ended` in those calls.
    pub fn counts(
        &self,
        counts: &Counts<R::Event, EVENTS>,
        began: Call,
        ended: Call,
        due: Due,
    ) -> Outcome {
        let same_events = counts.iter().map(|(event, _)| event).eq(self.events());
        ensure!(same_events, "the counts are not of the chosen events, in order:\n{counts}");
        let between = |from: Moment, to: Moment| {
            from.events.into_iter().zip(to.events).map(|(from, to)| to - from)
        };
        let idle = self.rig.needs_traffic() && between(began.after, ended.before).all(|by| by == 0);
        let truths = between(began.after, ended.before).zip(between(began.before, ended.after));
        for ((channel, (event, count)), (least, most)) in
            self.channels.iter().zip(counts.iter()).zip(truths)
        {
            let owed = matches!(due, Due::Exactness { longest_gap }
                if longest_gap * u128::from(self.rig.peak(event))
                    <= u128::from(channel.width.max_value() / 2));
            let (honest, sufficient) = match count {
                Count::Exact(value) => ((least..=most).contains(&value.into()), true),
                Count::AtLeast(value) => (u128::from(value) <= most, !owed),
                Count::Estimated { .. } => (self.rig.is_multiplexed(), true),
                Count::Unavailable(Reason::NeverScheduled) => (self.rig.is_multiplexed(), true),
                Count::Unavailable(Reason::Silent | Reason::EventUnconfirmed) if idle => {
                    (true, true)
                }
                Count::Unavailable(_) => (true, matches!(due, Due::Honesty)),
            };
            ensure!(honest, "{event} is wrong: {count:?}, where the truth is {least} to {most}");
            ensure!(sufficient, "{event} is too weak: {count:?} with no fault; truth {least}");
        }
        Ok(())
    }

    /// Has `measure` measure some brief work, and expects exact counts.
    pub fn brief_measurement(
        &self,
        measure: impl FnOnce(&dyn Fn()) -> Outcome<Counts<R::Event, EVENTS>>,
    ) -> Outcome {
        let inner = core::cell::Cell::new(None);
        let (counts, outer) =
            self.call(|| measure(&|| inner.set(Some(self.call(|| self.work(brief(1000))).1))));
        let (began, ended) = outer.around(inner.get().ok_or("the work did not run")?);
        self.counts(&counts?, began, ended, Due::Exactness { longest_gap: outer.cycles() })
    }

    pub fn events(&self) -> impl Iterator<Item = R::Event> {
        self.channels.iter().map(|channel| channel.event)
    }
}

impl Call {
    pub fn cycles(self) -> u128 {
        self.after.cycles - self.before.cycles
    }

    /// The parts of this call that come before and after `inner`.
    pub fn around(self, inner: Self) -> (Self, Self) {
        (Self { after: inner.before, ..self }, Self { before: inner.after, ..self })
    }
}
