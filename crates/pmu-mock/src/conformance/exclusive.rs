//! Choosing events, and measuring with `Counters`.

use std::vec;
use std::vec::Vec;

use pmu_traits::{Counter, Counters, Error, Placement, PmuCounters, PmuEvent};

use super::judge::{Judge, brief};
use super::player::{Holding, play};
use super::sequences::{Widths, steps};
use super::{Bench, Check, Outcome, Rig, ensure};
use crate::Action;
use crate::strategies::Operation::{Begin, End, Measure, Poll, Read, Suffer, Work};
use crate::strategies::{self, EVENTS};

pub fn checks<R: Rig>() -> Vec<Check<R>> {
    vec![
        ("ordinary measurements are exact", ordinary_use),
        ("polling keeps a long measurement exact", polling),
        ("duplicates share a counter unless they are placed apart", duplicates),
        ("too many events are refused", too_many_events),
        ("a bad event is refused and changes nothing", bad_event),
        ("the closure's output survives a bus error", output_survives),
        ("a silent PMU gives no exact zero", silent_device),
        ("dropping running counters stops them", drop_stops),
    ]
}

fn ordinary_use<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let work = Work(brief(700));
    let uses = [Measure(brief(0)), Measure(brief(1000)), Begin(0), work, Poll, work, Read(0), work];
    let uses = [&uses[..], &[End(0), work, Measure(brief(300))]].concat();
    play(&bench.rig(), Holding::Exclusive, &steps(&uses)).map(drop)
}

fn polling<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let peak = rig.events().into_iter().map(|event| rig.peak(event)).fold(1, u64::max);
    let cycles = Widths::of(bench)?.wrap() / 5 * 2 / peak;
    let lap = [Work(strategies::Work { cycles, loads: [u8::MAX; EVENTS] }), Poll];
    let uses = [vec![Begin(0)], lap.repeat(12)].concat();
    [Holding::Exclusive, Holding::Shared]
        .into_iter()
        .try_for_each(|holding| play(&bench.rig(), holding, &steps(&uses)).map(drop))
}

/// An event for an event counter, or cycles on a device that has nothing else.
fn plain_event<R: Rig>(rig: &R) -> Outcome<R::Event> {
    Ok(rig.events().into_iter().min_by_key(PmuEvent::is_cycles).ok_or("the rig names no event")?)
}

fn duplicates<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let room = rig.pmu().capabilities().event_counters.min(EVENTS);
    let event = plain_event(&rig)?;
    for (placement, copies, expected) in
        [(Placement::Packed, EVENTS, 1), (Placement::Separate, room, room)]
    {
        let (judge, mut counters) = Judge::with_counters(&rig, &vec![event; copies], placement)?;
        let mut taken: Vec<_> = counters.events().map(|(_, counter)| counter).collect();
        taken.dedup();
        ensure!(taken.len() == expected, "{placement:?} gave {copies} copies {taken:?}");
        judge.brief_measurement(|work| Ok(counters.measure(work)?.1))?;
    }
    Ok(())
}

fn too_many_events<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let (mut pmu, event) = (rig.pmu(), plain_event(&rig)?);
    let capabilities = pmu.capabilities();
    let room =
        capabilities.event_counters + usize::from(event.is_cycles() && capabilities.cycle_counter);
    let writes = rig.writes();
    let refusal = Counters::<_, { Counter::MAX_EVENT_COUNTERS + 1 }>::placed(
        &mut pmu,
        &vec![event; room + 1],
        Placement::Separate,
    )
    .err();
    let refused = matches!(refusal, Some(Error::TooManyEvents { .. }));
    ensure!(refused, "{} events gave {refusal:?}", room + 1);
    ensure!(rig.writes() == writes, "refusing them wrote to the device");
    Ok(())
}

fn bad_event<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let (judge, mut counters) = Judge::of(&rig)?;
    let bad = rig.bad_event();
    let (mut refusal, mut writes) = (None, 0);
    judge.brief_measurement(|work| {
        counters.begin()?;
        work();
        let before = rig.writes();
        refusal = counters.reconfigure(&[bad], Placement::Packed).err();
        writes = rig.writes() - before;
        Ok(counters.end()?)
    })?;
    let named = match refusal {
        Some(Error::UnknownEvent(event) | Error::UnsupportedEvent { event, .. }) => {
            Some(event.code)
        }
        _ => None,
    };
    ensure!(named == Some(bad.descriptor().code), "{bad} gave {refusal:?}");
    ensure!(writes == 0, "refusing {bad} wrote to the device");
    Ok(())
}

fn output_survives<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let faults = rig.faults();
    let Some(injector) = rig.injector().filter(|_| faults.contains(&Action::FailAlways)) else {
        return Ok(());
    };
    let (_, mut counters) = Judge::of(&rig)?;
    // The bus fails during the first measurement, and is already down for the second.
    for output in [1, 2] {
        let measured = counters.measure(|| {
            injector.apply(Action::FailAlways);
            output
        });
        let failure = measured.err().ok_or("a measurement succeeded on a dead bus")?;
        ensure!(failure.output == output, "the output became {}", failure.output);
        let names_cause = matches!(failure.error, Error::Bus { .. } | Error::System(_));
        ensure!(names_cause, "the error is: {failure}");
    }
    Ok(())
}

fn silent_device<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let uses = [Suffer(Action::Silence), Measure(brief(1000))];
    play(&bench.rig(), Holding::Exclusive, &steps(&uses)).map(drop)
}

fn drop_stops<R: Rig>(bench: &Bench<'_, R>) -> Outcome {
    let rig = bench.rig();
    let (_, mut counters) = Judge::of(&rig)?;
    counters.begin()?;
    ensure!(rig.is_counting(), "no counter is enabled after begin");
    drop(counters);
    ensure!(!rig.is_counting(), "a counter is still enabled");
    Ok(())
}
