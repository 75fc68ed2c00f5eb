//! The CPUs and PMUs that sysfs shows.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::OsError;

/// More than any kernel's `NR_CPUS`.
const MOST_CPUS: u32 = 1 << 16;

/// A directory of `/sys/bus/event_source/devices`: one type of core, or an uncore PMU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pmu {
    pub(crate) name: String,
    pub(crate) directory: PathBuf,
    pub(crate) perf_type: u32,
    pub(crate) is_core: bool,
    /// The cores of this type, or the CPUs through which an uncore PMU is read. Empty if it has
    /// no such list.
    pub(crate) cpus: Vec<u32>,
    /// The numbers of the events that a core says it has. Armv7's list is the same for many cores,
    /// whatever they have, so it is not read.
    pub(crate) listed: Vec<u64>,
    /// That of its cores, on arm64.
    midr: Option<u32>,
}

impl Pmu {
    fn read(root: &Path, directory: PathBuf) -> Option<Self> {
        let name = directory.file_name()?.to_str()?.to_owned();
        let cores = cpu_list(&directory.join("cpus")).ok();
        let mut pmu = Self {
            perf_type: text(&directory.join("type")).ok()?.parse().ok()?,
            // Where all cores are alike, other architectures name it so and give it no list.
            is_core: cores.is_some() || name == "cpu",
            cpus: cores.or_else(|| cpu_list(&directory.join("cpumask")).ok()).unwrap_or_default(),
            listed: Vec::new(),
            midr: None,
            name,
            directory,
        };
        if pmu.is_arm_core() && !pmu.is_armv7() {
            pmu.midr = pmu.cpus.iter().find_map(|&cpu| midr(root, cpu));
            let files = entries(&pmu.directory.join("events"));
            let number = |file| crate::names::number(text(file).ok()?.strip_prefix("event=")?);
            pmu.listed = files.iter().map(PathBuf::as_path).filter_map(number).collect();
        }
        Some(pmu)
    }

    /// Its name in sysfs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a CCI.
    pub fn is_cci(&self) -> bool {
        self.name.starts_with("CCI_")
    }

    /// Arm's table of this core's events.
    pub(crate) fn table(&self) -> Option<&'static armv8_pmu::Core> {
        armv8_pmu::Core::from_midr(self.midr?)
    }

    pub(crate) fn cci_model(&self) -> Option<cci_pmu::Model> {
        let name = Self::device_name(&self.name);
        cci_pmu::Model::ALL.into_iter().find(|model| model.name() == name)
    }

    /// Whether it takes the architecture's event numbers, which began with Armv7.
    pub(crate) fn is_arm_core(&self) -> bool {
        self.is_core && self.name.starts_with("arm") && !self.name.starts_with("armv6")
    }

    pub(crate) fn is_armv7(&self) -> bool {
        self.name.starts_with("armv7")
    }

    /// What a capture calls the PMU that sysfs calls `name`, if it is no core.
    pub fn device_name(name: &str) -> String {
        match name {
            "CCI_400" => "cci-400-r0".to_owned(),
            _ if name.starts_with("CCI_") => name.to_lowercase().replace('_', "-"),
            _ => name.to_owned(),
        }
    }
}

/// A Linux system's CPUs and PMUs.
#[derive(Clone, Debug)]
pub struct System {
    root: PathBuf,
    pub(crate) pmus: Vec<Pmu>,
    has_arm_pmu: bool,
}

impl System {
    /// The system that this runs on.
    pub fn this() -> Result<Self, OsError> {
        if cfg!(target_os = "linux") { Ok(Self::at("/")) } else { Err(OsError::NotLinux) }
    }

    /// The system whose `sys` and `proc` are in `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        let directories = entries(&root.join("sys/bus/event_source/devices"));
        let pmus: Vec<_> = directories.into_iter().filter_map(|it| Pmu::read(&root, it)).collect();
        Self { has_arm_pmu: pmus.iter().any(Pmu::is_arm_core), pmus, root }
    }

    pub(crate) fn reread(&self) -> Self {
        Self::at(&self.root)
    }

    /// The ids of the CPUs that are online now. They may have gaps.
    pub fn online_cpus(&self) -> Result<Vec<u32>, OsError> {
        self.cpus("online")
    }

    /// The ids of all CPUs, online or not.
    pub fn present_cpus(&self) -> Result<Vec<u32>, OsError> {
        self.cpus("present")
    }

    fn cpus(&self, list: &str) -> Result<Vec<u32>, OsError> {
        let path = self.root.join("sys/devices/system/cpu").join(list);
        cpu_list(&path).map_err(|cause| OsError::Sysfs { path, cause })
    }

    /// The PMU of each type of core.
    pub fn core_types(&self) -> impl Iterator<Item = &Pmu> {
        self.pmus.iter().filter(|pmu| pmu.is_core)
    }

    /// What a capture calls the cores.
    #[inline]
    pub fn core_device(&self) -> &'static str {
        if self.has_arm_pmu { "pmuv3" } else { "linux" }
    }

    /// The MIDR of an online CPU, on arm64.
    pub fn midr(&self, cpu: u32) -> Option<u32> {
        midr(&self.root, cpu)
    }

    /// The MIDR that all online CPUs share, if they do.
    pub fn common_midr(&self) -> Option<u32> {
        let mut all = self.online_cpus().ok()?.into_iter().map(|cpu| self.midr(cpu));
        all.next()?.filter(|&first| all.all(|midr| midr == Some(first)))
    }

    pub(crate) fn sysctl(&self, name: &str) -> Option<i32> {
        text(&self.root.join("proc/sys/kernel").join(name)).ok()?.parse().ok()
    }
}

fn midr(root: &Path, cpu: u32) -> Option<u32> {
    let path = format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
    crate::names::number(&text(&root.join(path)).ok()?)?.try_into().ok()
}

pub(crate) fn text(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim().to_owned())
}

/// What a directory holds, in order. A kernel leaves out those that it has nothing for.
pub(crate) fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

fn cpu_list(path: &Path) -> io::Result<Vec<u32>> {
    number_list(&text(path)?, MOST_CPUS).ok_or_else(|| io::Error::other("it is no list of CPUs"))
}

/// The numbers in a list such as `0-3,6`, if all are below `limit`.
pub(crate) fn number_list(list: &str, limit: u32) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in list.split(',').filter(|range| !range.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        numbers.extend((last < limit).then_some(first..=last)?);
    }
    Some(numbers)
}
