//! Which PMUs count an event, and in what encoding.

use std::ops::RangeInclusive;

use pmu_traits::wrap::Width;
use pmu_traits::{CounterSpec, PmuEvent};

use crate::event::Family;
use crate::kernel::Request;
use crate::{Event, OsError, Pmu, System, events};

pub(crate) const TYPE_HARDWARE: u32 = 0;
pub(crate) const TYPE_SOFTWARE: u32 = 1;

/// Every kernel lists these if a core has them, apart from CHAIN, which it refuses. Of later events
/// it lists only those that it is new enough to know.
const ALWAYS_LISTED: RangeInclusive<u64> = 0x01..=0x26;

/// The highest event number of Armv8.0, whose cores ignore any further bits.
const TEN_BITS: u64 = 0x3FF;

/// The number that the Armv7 and CCI-400 drivers give to the cycle counter.
const CYCLE_COUNTER: u64 = 0xFF;

/// The Armv7 cores whose generic events are Armv8's. On a Cortex-A9, `instructions` is 0x68.
const LIKE_ARMV8: [&str; 4] =
    ["armv7_cortex_a7", "armv7_cortex_a12", "armv7_cortex_a15", "armv7_cortex_a17"];

/// Whose events are counted. An uncore PMU counts for the whole system, whichever this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The thread that begins the measurement.
    Thread,
    /// The programs which that thread starts during it, from their `exec`, with their descendants.
    Children,
    /// The thread with this id, and the threads and processes that it starts from now on.
    Task(u32),
    /// Everything that runs on this CPU.
    Cpu(u32),
}

/// Whether a zero can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// The event is known to be counted.
    Confirmed,
    /// The kernel takes the event, and cannot say whether the core has it or the CCI may count.
    Unconfirmed,
}

/// The kernel keeps every count in 64 bits.
impl From<Support> for CounterSpec {
    fn from(support: Support) -> Self {
        Self { width: Width::BITS_64, peak: None, confirmed: support == Support::Confirmed }
    }
}

/// One descriptor to open.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    /// The event's position in the caller's list.
    pub lane: usize,
    /// Parts can share a group only if this, and the request's target, are equal.
    pub pmu: u32,
    pub is_uncore: bool,
    /// A CCI's event. Debug authentication stops all of them, though not the cycle counter.
    pub may_be_gated: bool,
    pub request: Request,
}

impl System {
    /// Whether `event` can be counted for `target`, as far as sysfs shows.
    pub fn support(&self, event: Event, target: Target) -> Result<Support, OsError> {
        self.place(0, event, target, true).map(|(_, support)| support)
    }

    /// The uncore PMU that counts `event`, unless a core or the kernel does.
    pub fn uncore_of(&self, event: Event) -> Result<Option<&Pmu>, OsError> {
        Ok(self.named_by(event)?.filter(|pmu| !pmu.is_core && !pmu.cpus.is_empty()))
    }

    /// Whether `event` is meant for `cpu`, as one that names another type of core is not.
    pub(crate) fn applies_to(&self, event: Event, cpu: u32) -> bool {
        !matches!(self.named_by(event), Ok(Some(pmu)) if !pmu.covers(cpu))
    }

    fn named_by(&self, event: Event) -> Result<Option<&Pmu>, OsError> {
        match event.family {
            Family::Cci(_) => self.pmu_named("cci").map(Some),
            Family::Pmu(number) => (self.pmus.iter().find(|pmu| pmu.perf_type == number).map(Some))
                .ok_or_else(|| OsError::UnknownEvent(event.to_string())),
            _ => Ok(None),
        }
    }

    /// The descriptors whose sum is the count of `event`.
    pub(crate) fn place(
        &self,
        lane: usize,
        event: Event,
        target: Target,
        with_kernel: bool,
    ) -> Result<(Vec<Part>, Support), OsError> {
        let part = |pmu, perf_type, config| {
            let request = Request { perf_type, config, target, with_kernel };
            Part { lane, pmu, is_uncore: false, may_be_gated: false, request }
        };
        let named = self.named_by(event)?;
        if event.family == Family::Software {
            let mut part = part(TYPE_SOFTWARE, TYPE_SOFTWARE, event.config);
            // These happen only in the kernel, and would otherwise read as zero.
            part.request.with_kernel |=
                [events::CONTEXT_SWITCHES, events::CPU_MIGRATIONS].contains(&event);
            return Ok((vec![part], Support::Confirmed));
        }
        if let Some(pmu) = named.filter(|pmu| !pmu.is_core) {
            // Such PMUs take no filter. Each CPU in the mask stands for one instance of the PMU.
            let mut part = part(pmu.perf_type, pmu.perf_type, event.config);
            part.request.with_kernel = true;
            let model = pmu.cci_model();
            if let Family::Cci(own) = event.family
                && !model.is_some_and(|model| own.exists_on(model))
            {
                return Err(pmu.lacks(event));
            }
            let is_cycles =
                model.is_some_and(|it| !it.is_5xx()) && event.config[0] == CYCLE_COUNTER;
            part.may_be_gated = pmu.is_cci() && !is_cycles;
            let is_doubted = part.may_be_gated && !event.assumed;
            let parts = match pmu.cpus[..] {
                [] => vec![part],
                [cpu] => {
                    let request = Request { target: Target::Cpu(cpu), ..part.request };
                    vec![Part { is_uncore: true, request, ..part }]
                }
                _ => {
                    return Err(OsError::bad_event(
                        event,
                        "its PMU has several instances; use perf",
                    ));
                }
            };
            return Ok((parts, if is_doubted { Support::Unconfirmed } else { Support::Confirmed }));
        }

        let runs_on = |pmu: &&Pmu| !matches!(target, Target::Cpu(cpu) if !pmu.covers(cpu));
        let cores: Vec<_> = self.core_types().filter(runs_on).collect();
        if let (Target::Cpu(cpu), []) = (target, &cores[..])
            && self.core_types().next().is_some()
            && !self.online_cpus()?.contains(&cpu)
        {
            return Err(OsError::Offline(cpu));
        }
        if cores.is_empty() {
            return Err(OsError::NoPmu { event: event.to_string() });
        }
        if named.is_some_and(|pmu| cores != [pmu]) {
            let problem = "it would miss the time on other types of core; leave out the PMU's name";
            return Err(OsError::bad_event(event, problem));
        }
        let (mut parts, mut support) = (Vec::new(), Support::Confirmed);
        for &pmu in &cores {
            let event = pmu.own_form(event);
            let [number, config1, config2] = event.config;
            parts.push(match event.family {
                Family::Generic => {
                    // Older kernels know no type here, so give one only where it is needed.
                    let only = if cores.len() > 1 { u64::from(pmu.perf_type) << 32 } else { 0 };
                    part(pmu.perf_type, TYPE_HARDWARE, [number | only, 0, 0])
                }
                _ => {
                    if pmu.support(event)? == Support::Unconfirmed {
                        support = Support::Unconfirmed;
                    }
                    let number =
                        if event.is_cycles() && pmu.is_armv7() { CYCLE_COUNTER } else { number };
                    part(pmu.perf_type, pmu.perf_type, [number, config1, config2])
                }
            });
        }
        Ok((parts, support))
    }
}

impl Pmu {
    fn covers(&self, cpu: u32) -> bool {
        self.cpus.is_empty() || self.cpus.contains(&cpu)
    }

    /// A generic event under Arm's number, where that is known to be what the kernel would count.
    pub(crate) fn own_form(&self, event: Event) -> Event {
        let is_usual = !self.is_armv7() || event.is_cycles() || LIKE_ARMV8.contains(&self.name());
        if self.is_arm_core() && is_usual { event.on_arm() } else { event }
    }

    /// Whether the core is known to have an event whose number needs more than ten bits.
    fn takes_long_numbers(&self) -> bool {
        let tabled = self.table().into_iter().flat_map(|core| core.events());
        let tabled = tabled.map(|event| event.descriptor().code.into());
        self.listed.iter().copied().chain(tabled).any(|number| number > TEN_BITS)
    }

    fn lacks(&self, event: Event) -> OsError {
        let (pmu, listing) = (self.name.clone(), self.directory.join("events"));
        OsError::Unsupported { event: event.to_string(), pmu, listing }
    }

    /// The kernel checks no number, and drops its high bits without a word.
    fn support(&self, event: Event) -> Result<Support, OsError> {
        let number = event.config[0];
        let most = if self.is_armv7() { 0xFF } else { 0xFFFF };
        let lacks = match self.is_arm_core() {
            false => event.family == Family::Arm,
            true if number > most => true,
            // Another core gives the number another meaning.
            true if self.table().is_some_and(|core| ![0, core.id()].contains(&event.core)) => true,
            true if event.assumed || event.is_cycles() || self.listed.contains(&number) => false,
            true if ALWAYS_LISTED.contains(&number) && !self.listed.is_empty() => true,
            true if number > TEN_BITS && !self.takes_long_numbers() => true,
            true => return Ok(Support::Unconfirmed),
        };
        if lacks { Err(self.lacks(event)) } else { Ok(Support::Confirmed) }
    }
}
