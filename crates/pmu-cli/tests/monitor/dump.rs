use crate::support::board::{
    FLASH, INFO, RAM, RING, RING_OFFSETS, SECOND_RING, Symbol, blank_ram, elf, elf_of, flash,
    memory, put, recorded, sampled,
};
use crate::support::{Desk, arm_json};

fn desk(ram: &[u8], symbols: &[Symbol]) -> Desk {
    Desk::new().with("ram", ram).with("all", memory(ram)).with("fw.elf", elf(symbols))
}

fn of_ram(rest: &str) -> String {
    format!("dump ram --base {RAM:#x} {rest}")
}

#[test]
fn a_ring_is_found_with_symbols_without_them_and_without_an_elf_file() {
    let ram = sampled(&[0], 300);
    let by_symbol = desk(&ram, &[RING, SECOND_RING]).succeed(&of_ram("fw.elf"));
    let summary = by_symbol.summary();
    let [kept, lost] = ["samples", "lost_samples"].map(|key| summary[key].as_u64().unwrap());
    assert!(kept > 80 && kept + lost == 300, "{summary}");

    let stripped = desk(&ram, &[]).with("odd", &ram[3..]);
    for arguments in [of_ram("fw.elf"), of_ram(""), format!("dump odd --base {}", RAM + 3)] {
        assert_eq!(stripped.succeed(&arguments).stdout, by_symbol.stdout);
    }
}

#[test]
fn an_event_recorder_is_found_in_the_same_ways() {
    for (samples, kept) in [(3, 0..3), (25, 15..25)] {
        for (symbols, rest) in [(&[INFO][..], "fw.elf"), (&[], "fw.elf"), (&[], "")] {
            let run = desk(&recorded(samples), symbols).succeed(&of_ram(rest));
            assert_eq!(run.text(), arm_json(kept.clone()));
        }
    }
}

#[test]
fn what_straddles_two_reads_of_a_large_image_is_found() {
    const FIRST_READ: usize = 32 << 20;
    let ring = (sampled(&[0], 20), RAM + RING_OFFSETS[0] as u64 + 4, "20 samples");
    for (ram, boundary, found) in [ring, (recorded(3), INFO.1 + 12, "3 samples")] {
        let base = boundary - FIRST_READ as u64;
        let image = [vec![0; (FLASH - base) as usize], memory(&ram)].concat();
        let run = Desk::new().with("all", image).succeed(&format!("dump all --base {base}"));
        assert!(run.last_note().starts_with(&format!("pmu: {found}")), "{}", run.stderr);
    }
}

#[test]
fn the_rings_of_two_cores_are_merged_and_their_binary_output_decodes_the_same() {
    let desk = desk(&sampled(&[0, 1], 20), &[]);
    let run = desk.succeed(&of_ram(""));
    let samples = run.samples();
    assert!(samples.iter().map(|sample| &sample["core"]).eq([0, 1].repeat(20)));
    assert!(samples.is_sorted_by_key(|sample| sample["time"].as_u64()));
    desk.succeed(&of_ram("--output-format binary -o out"));
    assert_eq!(desk.succeed("file out").stdout, run.stdout);
}

#[test]
fn firmware_with_both_formats_lets_the_user_choose() {
    let mut ram = recorded(4);
    put(&mut ram, 0, &sampled(&[0], 5)[..RING_OFFSETS[1]]);
    let desk = desk(&ram, &[RING, INFO]);
    for elf in ["fw.elf", ""] {
        assert_eq!(desk.succeed(&of_ram(elf)).samples().len(), 5);
        let chosen = desk.succeed(&of_ram(&format!("{elf} --ring-format event-recorder")));
        assert_eq!(chosen.text(), arm_json(0..4));
    }
}

#[test]
fn stray_magic_words_do_not_hide_a_ring() {
    let mut ram = sampled(&[0], 5);
    ram.copy_within(RING_OFFSETS[0]..RING_OFFSETS[0] + 8, 0);
    assert_eq!(desk(&ram, &[]).succeed(&of_ram("")).samples().len(), 5);
}

#[test]
fn two_rings_of_one_core_are_refused() {
    desk(&sampled(&[3, 3], 5), &[]).refuse(&of_ram(""), "both belong to core 3");
}

#[test]
fn rings_that_overlap_are_refused() {
    let mut ram = sampled(&[0, 1], 5);
    ram.copy_within(RING_OFFSETS[1]..RING_OFFSETS[1] + 64, RING_OFFSETS[0] + 2048);
    desk(&ram, &[]).refuse(&of_ram(""), "overlap");
}

#[test]
fn a_ring_that_is_absent_newer_or_impossible_is_refused() {
    desk(&blank_ram(), &[]).refuse(&of_ram(""), "no open ring");
    desk(&blank_ram(), &[INFO]).refuse(&of_ram("fw.elf"), "no open ring (EventRecorderInfo");
    for (word, value, cause) in
        [(2, 9_u32, "version 9"), (6, u32::MAX, "not a power of two"), (6, 1 << 24, "cannot reach")]
    {
        let mut ram = sampled(&[0], 5);
        put(&mut ram, RING_OFFSETS[0] + 4 * word, &value.to_le_bytes());
        // The end of the last record, and of the one being written.
        put(&mut ram, RING_OFFSETS[0] + 4 * 10, [(1_u32 << 24).to_le_bytes(); 2].as_flattened());
        desk(&ram, &[]).refuse(&of_ram(""), cause);
    }
}

#[test]
fn an_elf_file_that_is_none_or_lacks_the_symbol_is_refused() {
    let desk = desk(&sampled(&[0], 5), &[("main", FLASH, 4)]).with("cut", &elf(&[RING])[..300]);
    desk.refuse(&of_ram("fw.elf"), "fw.elf has no symbol PMU_RING_* or EventRecorderInfo");
    desk.refuse(&of_ram("all"), "all is not an intact ELF file");
    desk.refuse(&of_ram("cut"), "cut is not an intact ELF file");
}

#[test]
fn an_elf_file_of_other_firmware_is_refused() {
    let ram = sampled(&[0], 5);
    let larger = (RING.0, RING.1, 2 * RING.2);
    desk(&ram, &[larger]).refuse(&of_ram("fw.elf"), "is not the target's firmware");
    desk(&ram, &[RING]).refuse("dump ram --base 0 fw.elf", "the dump holds only 0x0 to");

    let mut other = flash();
    // The time source in the info block.
    other[(INFO.1 - FLASH) as usize + 20] = 1;
    let whole = format!("dump all --base {FLASH} fw.elf");
    let ours = desk(&ram, &[]).with("fw.elf", elf_of(other.clone(), &[RING]));
    ours.refuse(&whole, "they differ at 0x20000114");
    assert_eq!(ours.succeed(&format!("{whole} --no-elf-check")).samples().len(), 5);
    let theirs = desk(&recorded(3), &[]).with("fw.elf", elf_of(other, &[INFO]));
    theirs.refuse(&of_ram("fw.elf"), "initialised by other firmware");
}
