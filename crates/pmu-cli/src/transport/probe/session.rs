//! A probe-rs session.

use std::io::read_to_string;

use anyhow::{Context, Result, bail};
use pmu_capture::TargetMemory;
use probe_rs::config::Registry;
use probe_rs::probe::list::Lister;
use probe_rs::{CoreType, MemoryInterface, Permissions, Session, Target};

use super::Options;
use crate::input::open_file;
use crate::terminal;
use crate::transport::{Transport, TransportError, WriteMemory};

/// Reads through the chip's first core.
pub struct Probe(Session);

impl Probe {
    pub fn attach(options: &Options) -> Result<Self> {
        let (registry, target) = describe_chip(options)?;
        let probe = match Lister::new().list_all().as_slice() {
            [] => bail!("no debug probe was found; check its cable and its udev rule or driver"),
            [only] => only.open().with_context(|| format!("cannot open {only}"))?,
            many => bail!("{} debug probes are connected; leave only the one to use", many.len()),
        };
        let mut session = probe
            .attach_with_registry(target, Permissions::new(), &registry)
            .with_context(|| format!("cannot attach to {}", options.target))?;
        let mut core = session.core(0)?;
        if matches!(core.core_type(), CoreType::Armv7a | CoreType::Armv8a) {
            terminal::note("a probe reads this core's memory by halting it for each read");
        }
        if options.reset {
            core.reset().context("cannot reset the target")?;
        }
        drop(core);
        Ok(Self(session))
    }

    fn core(&mut self) -> Result<probe_rs::Core<'_>, TransportError> {
        self.0.core(0).map_err(|error| TransportError::Lost(format!("lost the probe: {error}")))
    }
}

fn describe_chip(options: &Options) -> Result<(Registry, Target)> {
    let mut registry = Registry::from_builtin_families();
    if let Some(path) = &options.chip_description {
        let failure = || format!("{} is not a probe-rs target description", path.display());
        let yaml = read_to_string(open_file(path)?).with_context(failure)?;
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

impl Transport for Probe {}

impl WriteMemory for Probe {
    fn write_words(&mut self, address: u64, words: &[u32]) -> Result<(), TransportError> {
        let mut core = self.core()?;
        let written = core.write_32(address, words).and_then(|()| core.flush());
        written.map_err(|error| failed(address, words, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_target_of_arms_script_is_a_cortex_m55() {
        let options = Options { target: "mps3_an540".into(), chip_description: None, reset: false };
        assert_eq!(describe_chip(&options).unwrap().1.name, "Cortex-M55");
    }
}
