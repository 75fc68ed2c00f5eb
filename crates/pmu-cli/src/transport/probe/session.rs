//! A probe-rs session.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pmu_capture::TargetMemory;
use probe_rs::config::Registry;
use probe_rs::probe::list::Lister;
use probe_rs::{
    BreakpointCause, CoreStatus, HaltReason, MemoryInterface, Permissions, RegisterId, Session,
    Target,
};

use super::Options;
use crate::input::read_at_most;
use crate::terminal;
use crate::transport::{Stops, Transport, TransportError, WriteMemory};

/// A Cortex-M's halting control, and the value that ends halting debug and lets the core run.
const DHCSR: u64 = 0xE000_EDF0;
const DEBUG_OFF: u32 = 0xA05F_0000;

/// Reads through the chip's first core.
pub struct Probe {
    /// Present until this is dropped.
    session: Option<Session>,
    is_cortex_m: bool,
    /// When the core was last known to run.
    running_at: Option<Instant>,
    stops: Stops,
}

impl Probe {
    pub fn attach(options: &Options) -> Result<Self> {
        let (registry, target) = describe_chip(options)?;
        let probe = match Lister::new().list_all().as_slice() {
            [] => bail!("no debug probe was found; check its cable and its udev rule or driver"),
            [only] => only.open().with_context(|| format!("cannot open {only}"))?,
            many => bail!("{} debug probes are connected; leave only the one to use", many.len()),
        };
        let session = probe
            .attach_with_registry(target, Permissions::new(), &registry)
            .with_context(|| format!("cannot attach to {}", options.target))?;
        let mut this = Self::new(session);
        if this.halts_for_access() {
            terminal::note("a probe reads this core's memory by halting it for each read");
        }
        if options.reset {
            this.core()?.reset().context("cannot reset the target")?;
        }
        Ok(this)
    }

    fn new(session: Session) -> Self {
        let is_cortex_m = session.list_cores().first().is_some_and(|(_, kind)| kind.is_cortex_m());
        Self { session: Some(session), is_cortex_m, running_at: None, stops: Stops::default() }
    }

    fn core(&mut self) -> Result<probe_rs::Core<'_>, TransportError> {
        self.session.as_mut().expect("only dropping takes it").core(0).map_err(lost)
    }
}

/// Lets a halted core run, and says whether it was halted.
fn resume(core: &mut probe_rs::Core<'_>) -> Result<bool, probe_rs::Error> {
    let CoreStatus::Halted(reason) = core.status()? else { return Ok(false) };
    if let HaltReason::Breakpoint(BreakpointCause::Semihosting(_)) = reason {
        // The call fails, as it does behind a GDB stub.
        core.write_core_reg(RegisterId(0), u32::MAX)?;
    }
    core.run().map(|()| true)
}

/// A session that is dropped zeroes each Cortex-M's DEMCR, which stops the firmware's DWT, PMU and
/// profiler. So this ends halting debug itself, and the probe is closed when the process ends.
impl Drop for Probe {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else { return };
        let cores = session.list_cores();
        for &(index, kind) in &cores {
            // These fail only for a core that is out of reach, and then nothing more can be done.
            let Ok(mut core) = session.core(index) else { continue };
            let _ = resume(&mut core);
            if kind.is_cortex_m() {
                let _ = core.write_word_32(DHCSR, DEBUG_OFF).and_then(|()| core.flush());
            }
        }
        if cores.iter().any(|(_, kind)| kind.is_cortex_m()) {
            std::mem::forget(session);
        }
    }
}

fn lost(error: probe_rs::Error) -> TransportError {
    TransportError::Lost(format!("lost the probe: {:#}", anyhow::Error::new(error)))
}

fn describe_chip(options: &Options) -> Result<(Registry, Target)> {
    let mut registry = Registry::from_builtin_families();
    if let Some(path) = &options.chip_description {
        let failure = || format!("{} is not a probe-rs target description", path.display());
        let yaml = String::from_utf8(read_at_most(path, 64)?).with_context(failure)?;
        registry.add_target_family_from_yaml(&yaml).with_context(failure)?;
    }
    // probe-rs has no MPS boards, and reading memory needs only the kind of core.
    let generic = match options.target.as_str() {
        "mps3_an540" | "mps3_an547" | "mps3_an552" => "Cortex-M55",
        "mps2_an521" | "mps3_an522" => "Cortex-M33",
        name => name,
    };
    let target = registry.get_target_by_name(&options.target);
    let target = target.or_else(|_| registry.get_target_by_name(generic)).with_context(|| {
        format!("cannot use --target {}; try Cortex-M55 or --chip-description", options.target)
    })?;
    Ok((registry, target))
}

fn failed(address: u64, words: &[u32], error: probe_rs::Error) -> TransportError {
    TransportError::unreachable(address, words, format_args!("{:#}", anyhow::Error::new(error)))
}

impl TargetMemory for Probe {
    type Error = TransportError;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), TransportError> {
        self.core()?.read_32(address, words).map_err(|error| failed(address, words, error))
    }
}

impl Transport for Probe {
    fn halts_for_access(&self) -> bool {
        !self.is_cortex_m
    }

    fn stops(&self) -> Stops {
        self.stops
    }

    fn release(&mut self) -> Result<(), TransportError> {
        let mut was_halted = resume(&mut self.core()?).map_err(lost)?;
        // Attaching lets every core halt. One that is out of reach is off, and not halted.
        if let Some(session) = &mut self.session {
            for (index, _) in session.list_cores().into_iter().skip(1) {
                was_halted |=
                    session.core(index).and_then(|mut core| resume(&mut core)).unwrap_or(false);
            }
        }
        if let (Some(running_at), true) = (self.running_at.replace(Instant::now()), was_halted) {
            self.stops.add(running_at.elapsed());
        }
        Ok(())
    }

    /// With a debugger attached, a `BKPT` halts the core, and only asking shows that.
    fn wait(&mut self, time: Duration) -> Result<(), TransportError> {
        std::thread::sleep(time);
        self.release()
    }
}

impl WriteMemory for Probe {
    fn write_words(&mut self, address: u64, words: &[u32]) -> Result<(), TransportError> {
        let mut core = self.core()?;
        let written = core.write_32(address, words).and_then(|()| core.flush());
        written.map_err(|error| failed(address, words, error))
    }
}

#[cfg(test)]
mod tests {
    use probe_rs::probe::fake_probe::FakeProbe;

    use super::*;

    fn mock_session() -> Session {
        FakeProbe::with_mocked_core().into_probe().attach("Cortex-M55", Permissions::new()).unwrap()
    }

    #[test]
    fn a_core_that_stops_is_counted_and_let_run_on() {
        let mut probe = Probe::new(mock_session());
        let halt = |probe: &mut Probe| drop(probe.core().unwrap().halt(Duration::from_secs(1)));
        // One that was halted before is no stop of ours.
        halt(&mut probe);
        probe.release().unwrap();
        probe.wait(Duration::ZERO).unwrap();
        assert_eq!((probe.stops().count, probe.halts_for_access()), (0, false));
        halt(&mut probe);
        probe.wait(Duration::ZERO).unwrap();
        assert_eq!(probe.stops().count, 1);
        assert!(!probe.core().unwrap().core_halted().unwrap());
    }

    /// The mock only prints what is written to it, so this runs itself and reads that.
    #[test]
    fn attaching_and_leaving_never_write_demcr() {
        const PART: &str = "PMU_TEST_PART";
        match std::env::var(PART).as_deref() {
            Ok("ours") => return drop(Probe::new(mock_session())),
            Ok(_) => return drop(mock_session()),
            Err(_) => {}
        }
        let [ours, plain] = ["ours", "plain"].map(|part| {
            let mut this = std::process::Command::new(std::env::current_exe().unwrap());
            let output = this.args(["never_write_demcr", "--nocapture"]).env(PART, part).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        });
        let demcr = "Write 0xe000edfc";
        assert!(plain.contains(demcr) && !ours.contains(demcr), "{ours}");
        let last = ours.lines().rfind(|line| line.starts_with("Write"));
        assert_eq!(last, Some("Write DHCSR = 0xa05f0000"));
    }

    #[test]
    fn the_default_target_of_arms_script_is_a_cortex_m55() {
        let options = Options { target: "mps3_an540".into(), chip_description: None, reset: false };
        assert_eq!(describe_chip(&options).unwrap().1.name, "Cortex-M55");
    }
}
