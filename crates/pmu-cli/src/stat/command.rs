//! Counts a command on Linux.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use pmu_linux::kernel::Linux;
use pmu_linux::recording::Plan;
use pmu_linux::{Counter, Error, Event, LinuxPmu, OsError, PmuCounters, System, Target};
use pmu_report::catalogue;

use super::Arguments;
use crate::linux::capture::Writer;
use crate::linux::command::Running;
use crate::{interrupt, linux};

const DEFAULT_EVENTS: &str = "cycles,instructions,task-clock,page-faults";

pub struct Counted {
    pub capture: Vec<u8>,
    pub notes: Vec<String>,
    /// That of the last run.
    pub status: u8,
}

pub fn count(arguments: &Arguments) -> Result<Counted> {
    let (system, mut notes) = (System::this()?, Vec::new());
    let events = match (&arguments.preset, &arguments.events[..]) {
        (Some(preset), _) => preset_events(&system, preset, &mut notes)?,
        (None, []) => linux::named_events(&system, &[DEFAULT_EVENTS.to_owned()])?,
        (None, lists) => linux::named_events(&system, lists)?,
    };
    let (plans, mut writer) = plan(&system, &events, arguments.user_only, &mut notes)?;
    #[cfg(target_os = "linux")]
    if plans.iter().any(|plan| plan.uncore.is_none()) {
        super::credentials::ensure_countable(&arguments.command[0])?;
    }
    let events: Vec<_> = plans.iter().flat_map(|plan| plan.events.clone()).collect();
    let most = Counter::MAX_EVENT_COUNTERS;
    ensure!(
        (1..=most).contains(&events.len()),
        "give from 1 to {most} events, not {}",
        events.len()
    );
    let mut pmu = LinuxPmu::on(Linux, system, Target::Children).with_kernel(!arguments.user_only);
    pmu.configure(None, &events)?;
    notes.extend(arguments.user_only.then(|| "The kernel's work is left out.".to_owned()));

    interrupt::catch()?;
    let origin = Instant::now();
    let mut sample = |pmu: &mut LinuxPmu, is_last| -> Result<()> {
        let snapshot = pmu.snapshot::<{ Counter::MAX_EVENT_COUNTERS }>()?;
        let (time, mut rest) = (origin.elapsed(), &snapshot.events[..]);
        for (source, plan) in plans.iter().enumerate() {
            let own;
            (own, rest) = rest.split_at(plan.events.len());
            writer.sample(source, time, own)?;
            if is_last {
                writer.stop(source)?;
            }
        }
        Ok(())
    };
    let (mut status, repeats) = (0, arguments.repeat.get());
    for run in 1..=repeats {
        pmu.arm().map_err(with_remedy)?;
        sample(&mut pmu, false)?;
        let (ran, controlled) = pmu.bracket(|| Running::start(&arguments.command)?.wait());
        status = ran?;
        controlled?;
        sample(&mut pmu, true)?;
        if status != 0 || interrupt::requested() {
            notes.push(format!(
                "Run {run} of {repeats} ended with status {status}, and was the last."
            ));
            break;
        }
    }
    Ok(Counted { capture: writer.bytes, notes, status })
}

/// The command's events and then each uncore PMU's, each as a source of the capture.
fn plan(
    system: &System,
    events: &[Event],
    user_only: bool,
    notes: &mut Vec<String>,
) -> Result<(Vec<Plan>, Writer)> {
    let mut plans = vec![Plan { cpu: 0, uncore: None, events: Vec::new() }];
    for &event in events {
        if system.uncore_of(event)?.is_none() {
            plans[0].include(event);
        }
    }
    plans.extend(Plan::everywhere(system, &[], events)?);
    plans.retain(|plan| !plan.events.is_empty());
    let mut writer = Writer::with_scope(user_only);
    for plan in &plans {
        let support = plan.events.iter().map(|&event| system.support(event, Target::Children));
        writer.add(system, plan, system.common_midr(), support.collect::<Result<_, _>>()?)?;
        notes.extend(plan.uncore.iter().map(|name| format!("{name} counts for the whole system.")));
    }
    Ok((plans, writer))
}

/// The events of a preset's metrics, less the metrics that these cores cannot give.
fn preset_events(system: &System, typed: &str, notes: &mut Vec<String>) -> Result<Vec<Event>> {
    let metrics = pmu_metrics::cpu::metrics(system.common_midr().unwrap_or(0));
    let mut presets: Vec<_> = metrics.clone().map(|metric| metric.preset).collect();
    presets.sort_by_key(|preset| preset.name());
    presets.dedup();
    let preset = catalogue::choose("preset", typed, presets, |preset| preset.name().into())?;
    let (mut events, mut lacking) = (Vec::new(), Vec::new());
    for metric in metrics.filter(|metric| metric.preset == preset) {
        let needed = || metric.events().map(Event::from);
        match needed().try_for_each(|event| system.support(event, Target::Children).map(drop)) {
            Ok(()) => events.extend(needed()),
            Err(OsError::Unsupported { event, .. }) => lacking.push(event),
            Err(error) => return Err(error.into()),
        }
    }
    lacking.sort();
    lacking.dedup();
    let lacking = lacking.join(", ");
    ensure!(!events.is_empty(), "the cores do not count {lacking}; choose another preset");
    if !lacking.is_empty() {
        notes.push(format!("Some metrics are left out, as the cores do not count {lacking}."));
    }
    Ok(events)
}

fn with_remedy(error: Error<OsError>) -> anyhow::Error {
    match error {
        Error::System(OsError::Paranoid { level: 2, needed: 1, .. }) => {
            anyhow!("{error}; --user-only counts most events without that")
        }
        _ => error.into(),
    }
}
