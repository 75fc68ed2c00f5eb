//! The JSON file that says where a host sees a target's memory.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::input::read_at_most;
use crate::values::hexadecimal;

/// Far more than any map, so that a wrong file is not read whole.
const MAX_MIB: u64 = 1;

/// Memory that the host and the target both see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Its address for the host, which is its offset in the device.
    pub host: u64,
    /// Its address for the target.
    pub device: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// Reads `{"memoryMap": [{"host": "0x…", "device": "0x…", "size": "0x…"}]}`.
pub fn read(path: &Path) -> Result<Vec<Window>> {
    String::from_utf8(read_at_most(path, MAX_MIB)?)
        .context("it is not UTF-8 text")
        .and_then(|text| parse(text.trim_start_matches('\u{FEFF}')))
        .with_context(|| format!("{} is not a memory map", path.display()))
}

fn parse(text: &str) -> Result<Vec<Window>> {
    let map: Value = serde_json::from_str(text)?;
    let entries = map["memoryMap"].as_array().context("it has no `memoryMap` list")?;
    ensure!(!entries.is_empty(), "its `memoryMap` list is empty");
    let numbered = entries.iter().zip(1..);
    numbered
        .map(|(entry, number)| window(entry).with_context(|| format!("entry {number}")))
        .collect()
}

fn window(entry: &Value) -> Result<Window> {
    // A JSON number is refused: beside strings that are hexadecimal, its base would be a guess.
    let field = |key| {
        entry[key].as_str().map(str::trim).and_then(hexadecimal).with_context(|| {
            let found = entry[key].to_string();
            format!("`{key}` is {found:.40}, not a hexadecimal string such as \"0x1000\"")
        })
    };
    let (host, device, size) = (field("host")?, field("device")?, field("size")?);
    ensure!((host | device) % 4 == 0, "`host` and `device` must be multiples of 4");
    ensure!(size != 0, "`size` is zero");
    ensure!(host.max(device).checked_add(size).is_some(), "it runs past the end of memory");
    Ok(Window { host, device, size })
}
