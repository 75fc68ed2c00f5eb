//! A plain file stands in for the device.

use crate::support::board::{
    FLASH_BYTES, INFO, RAM, RAM_BYTES, RING, blank_ram, elf, recorded, sampled,
};
use crate::support::{Desk, arm_json};

const ARGUMENTS: &str = "memory --memory-map map.json --device device fw.elf";

/// RAM is mapped as two windows, which lie on no page boundary, and flash is not mapped.
fn desk(ram: &[u8]) -> Desk {
    let window = |start: usize, end: usize| {
        let (host, device, size) = (FLASH_BYTES + start, RAM + start as u64, end - start);
        format!(r#"{{"host": "{host:#x}", "device": "0X{device:X}", "size": "{size:x}"}}"#)
    };
    let map = format!(r#"{{"memoryMap": [{}, {}]}}"#, window(0x200, RAM_BYTES), window(0, 0x200));
    let device = [&[0xEE; FLASH_BYTES], ram].concat();
    Desk::new().with("map.json", map).with("device", device).with("fw.elf", elf(&[RING]))
}

#[test]
fn both_formats_are_read_from_a_device_that_cannot_be_written() {
    let once = format!("{ARGUMENTS} --duration 0s");
    let ours = desk(&sampled(&[0], 30));
    let mut permissions = ours.path("device").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(ours.path("device"), permissions).unwrap();
    assert_eq!(ours.succeed(&once).samples().len(), 30);
    let theirs = desk(&recorded(7)).with("fw.elf", elf(&[INFO]));
    assert_eq!(theirs.succeed(&once).text(), arm_json(0..7));
}

#[cfg(unix)]
#[test]
fn records_that_come_later_are_read_too() {
    use std::io::{Seek, SeekFrom, Write};

    use crate::support::{after_lines, signal};

    let desk = desk(&recorded(2)).with("fw.elf", elf(&[INFO]));
    let mut device = std::fs::OpenOptions::new().write(true).open(desk.path("device")).unwrap();
    let run = after_lines(desk.command(ARGUMENTS).spawn().unwrap(), 2, |child| {
        device.seek(SeekFrom::Start(FLASH_BYTES as u64)).unwrap();
        device.write_all(&recorded(9)).unwrap();
        signal(child, "TERM");
    });
    assert_eq!(run.succeeded().text(), arm_json(0..9));
}

#[test]
fn a_map_that_was_saved_on_windows_is_read() {
    let desk = desk(&sampled(&[0], 3));
    let map = [b"\xEF\xBB\xBF", &desk.read("map.json")[..], b"\r\n"].concat();
    let run = desk.with("map.json", map).succeed(&format!("{ARGUMENTS} --duration 0s"));
    assert_eq!(run.samples().len(), 3);
}

#[test]
fn a_bad_map_is_refused() {
    let map = |host: &str, device: &str, size: &str| {
        format!(r#"{{"memoryMap": [{{"host": {host}, "device": "{device}", "size": "{size}"}}]}}"#)
    };
    for (map, cause) in [
        ("{".into(), "map.json is not a memory map: EOF"),
        ("[".repeat(1000), "recursion limit exceeded"),
        (" ".repeat(1 << 20) + "{}", "map.json is over 1 MiB"),
        (map(&format!("{:?}", "x".repeat(100)), "0", "4"), "xxx, not a hexadecimal string"),
        ("[]".into(), "no `memoryMap` list"),
        (map("1024", "0x20000400", "0x4000"), "entry 1: `host` is 1024, not a hexadecimal string"),
        (map("\"2\"", "0x20000400", "0x100"), "multiples of 4"),
        (map("\"0\"", "0xfffffffffffffff0", "0x100"), "past the end of memory"),
        (map("\"0x400\"", "0x20000400", "0x8000"), "the file has only 0x4400 bytes"),
        (map("\"0\"", "0x30000000", "0x100"), "at 0x20000540: not in the memory map"),
    ] {
        desk(&blank_ram()).with("map.json", map).refuse(ARGUMENTS, cause);
    }
}
