//! A board with two types of core, a gap in its CPU ids and a CCI, as sysfs shows it.

use std::fs;

use pmu_linux::System;
use tempfile::TempDir;

pub const LITTLE: u32 = 8;
pub const BIG: u32 = 9;
pub const CCI: u32 = 10;

const CPUS: &[(&str, &str)] = &[
    ("sys/devices/system/cpu/online", "0-1,4-5"),
    ("sys/devices/system/cpu/present", "0-1,4-5"),
    ("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd034"),
    ("sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x00000000410fd083"),
    ("proc/sys/kernel/perf_event_paranoid", "2"),
];

const PMUS: &[(&str, &str)] = &[
    ("software/type", "1"),
    ("armv8_cortex_a53/type", "8"),
    ("armv8_cortex_a53/cpus", "0-1"),
    ("armv8_cortex_a53/format/event", "config:0-15"),
    ("armv8_cortex_a53/events/l1d_cache_refill", "event=0x0003"),
    ("armv8_cortex_a53/events/l1d_cache", "event=0x0004"),
    ("armv8_cortex_a53/events/ld_retired", "event=0x0006"),
    ("armv8_cortex_a53/events/inst_retired", "event=0x0008"),
    ("armv8_cortex_a72/type", "9"),
    ("armv8_cortex_a72/cpus", "4-5"),
    ("armv8_cortex_a72/format/event", "config:0-15"),
    ("armv8_cortex_a72/events/l1d_cache_refill", "event=0x0003"),
    ("armv8_cortex_a72/events/l1d_cache", "event=0x0004"),
    ("armv8_cortex_a72/events/inst_retired", "event=0x0008"),
    ("CCI_400_r1/type", "10"),
    ("CCI_400_r1/cpumask", "1"),
    ("CCI_400_r1/format/event", "config:0-4"),
    ("CCI_400_r1/format/source", "config:5-7"),
    ("CCI_400_r1/events/cycles", "config=0xff"),
    ("CCI_400_r1/events/si_r_data_last_hs_snoop", "source=?,event=0xA"),
];

/// The board, less the PMUs whose names start with any of `without`.
pub fn board(without: &[&str]) -> (System, TempDir) {
    changed_board(without, &[])
}

/// The same, with further files for PMUs.
pub fn changed_board(without: &[&str], with: &[(&str, &str)]) -> (System, TempDir) {
    let root = TempDir::new().unwrap();
    let kept = PMUS.iter().filter(|(path, _)| !without.iter().any(|name| path.starts_with(name)));
    let pmus = kept
        .chain(with)
        .map(|&(path, text)| (format!("sys/bus/event_source/devices/{path}"), text));
    for (path, text) in pmus.chain(CPUS.iter().map(|&(path, text)| (path.to_owned(), text))) {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
    (System::at(root.path()), root)
}
